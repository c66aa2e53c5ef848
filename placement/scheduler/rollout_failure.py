"""When a rollout fails, and what happens then."""

from placement.engine.rollout.states import COUNTS_TOWARD_DEADLINE, Event, Hold, Phase
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Decision
from placement.models import Rollout
from placement.operations.rollback import roll_back
from placement.outbound import gates
from placement.spec.units import format_duration
from placement.store.rollouts import fire
from placement.store.writing import Write


def too_many_failures(rollout: Rollout, allowed: int) -> str | None:
    """The first failure of a new instance beyond those that the policy allows."""
    service = rollout.service
    recent = service.failures.filter(revision=service.revision, at__gte=rollout.failures_since)
    return next(map(str, recent.order_by("at")[allowed : allowed + 1]), None)


def failed_gate(rollout: Rollout) -> str | None:
    return None if rollout.going_back else gates.failure(rollout)


def fail(write: Write, fleet: Fleet, rollout: Rollout, cause: str) -> None:
    service = rollout.service
    write.mark_for_repair([service.id])
    cause = f"{rollout.cause} {cause}".strip()
    if not rollout.going_back and fleet.service(service.key).rollout.on_failure == "pause":
        fire(write, rollout, Event.PAUSE, f"Paused after a failure. {cause}", cause=cause)
    elif service.last_good not in (None, service.revision):
        roll_back(write, fleet, service, rollout, cause)
    else:
        fire(write, rollout, Event.FAIL, cause, cause=cause)


def update_deadline(rollout: Rollout, step: Decision, deadline: float, now: float) -> None:
    """Progress gives the rollout its whole deadline again. Only time spent trying uses it up."""
    available = step.counts.updated_available
    if step.actions or available > rollout.best:
        rollout.deadline_at, rollout.deadline_left = None, deadline
        rollout.best = max(available, rollout.best)
    # No pass may follow a start that never becomes ready, so the time counts from the step itself.
    trying = rollout.waiting_for in COUNTS_TOWARD_DEADLINE or (
        step.actions and not rollout.waiting_for
    )
    if not trying or rollout.state == Phase.BLOCKED:
        if rollout.deadline_at is not None:
            rollout.deadline_left, rollout.deadline_at = rollout.deadline_at - now, None
    elif rollout.deadline_at is None:
        left = deadline if rollout.deadline_left is None else rollout.deadline_left
        rollout.deadline_at = now + left


def deadline_passed(rollout: Rollout, listening_at: float) -> bool:
    """Compared with the last heartbeat, not the clock: the first heartbeat after downtime extends
    every deadline."""
    # A check that a worker lost is no fault of the revision, so there is time for another.
    grace = 2 * gates.LEASE if gates.is_unanswered(rollout) else 0
    return rollout.deadline_at is not None and rollout.deadline_at + grace <= listening_at


def deadline_cause(rollout: Rollout, deadline: float) -> str:
    return f"No progress for {format_duration(deadline)}. {_what_is_stuck(rollout)}"


def _what_is_stuck(rollout: Rollout) -> str:
    service = rollout.service
    if rollout.waiting_for == Hold.GATES:
        for gate in rollout.gates:
            if gate["verdict"] != "passed":
                return f"The gate {gate['name']} did not pass: {gate['message']}"
    unready = service.instances.filter(ready_at=None).exclude(goal="halt").select_related("host")
    instance = unready.order_by("-revision", "-message", "id").first()
    if not instance or service.asks.exclude(message="").exists():
        return rollout.message
    detail = f": {instance.message}" if instance.message else "."
    return f"{instance.name} on {instance.host.name} is still {instance.state}{detail}"
