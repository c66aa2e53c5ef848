"""What each pass stores about a service. Pages, the API, the CLI and metrics only look it up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from placement.engine.rollout.states import Hold, Labelled, Outcome, Phase, RolloutState
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Condition, Decision, ReplicaCounts
from placement.engine.wording import counted, listed

# An instance is in a crash loop after this many failures, each within that many seconds of the
# one before. The loop is over once it has not failed for as long.
LOOP_FAILURES, LOOP_SECONDS = 3, 300.0


class ServicePhase(Labelled):
    """A service is in the first of these that applies."""

    UNMANAGED = "unmanaged", "Unmanaged", "quiet"
    SCHEDULING = "scheduling", "Scheduling", "accent"
    PASS_FAILED = "pass_failed", "Scheduler error", "bad", "running", True
    MISCONFIGURED = "misconfigured", "Misconfigured", "bad", "running", True
    CRASH_LOOP = "crash_loop", "Crash loop", "bad", "failed", True
    UNPLACED = "unplaced", "Short of hosts", "bad", "blocked", True
    BLOCKED = "blocked", "Blocked", "bad", "blocked", True
    OLD_SECRET = "old_secret", "Uses an old secret", "warn", "running", True
    DEGRADED = "degraded", "Not all ready", "warn"
    CHANGING = "changing", "Changing", "accent"
    SCALED_TO_ZERO = "scaled_to_zero", "Scaled to zero", "quiet"
    HEALTHY = "healthy", "Healthy", "good"


class Restarted(NamedTuple):
    """An instance whose present start has failed."""

    name: str
    restarts: int
    down: bool
    streak: int  # failures in a row, each within LOOP_SECONDS of the one before
    at: float  # of the last one
    message: str

    def loops(self, now: float) -> bool:
        return self.streak >= LOOP_FAILURES and now < self.at + LOOP_SECONDS


UNSCHEDULED: dict[str, Any] = dict.fromkeys((*ReplicaCounts._fields, "restarts"), 0) | {
    "revisions": {},
    "state": "progressing",
    "message": "Starting.",
    "conditions": {},
    "phase": ServicePhase.SCHEDULING,
    "reason": "Starting.",
    "outcome": "running",
    "troubles": [],
    "settled": False,
    "needs_person": False,
}


def stored_counts(step: Decision) -> dict[str, Any]:
    return step.counts._asdict() | {
        "revisions": {str(n): size for n, size in step.revisions.items()},
        "budget_floor": step.budget_floor,
    }


def service_status(
    fleet: Fleet,
    service: StoredService,
    step: Decision,
    rollout: RolloutState,
    restarted: Sequence[Restarted],
    now: float,
) -> dict[str, Any]:
    conditions = {
        **step.conditions,
        "CrashLoop": _crash_loop([each for each in restarted if each.loops(now)]),
        "OldSecret": _old_secret(fleet, service),
    }
    # Scaling and drains go on while an update is held or blocked. An instance that has failed
    # may never start, so it does not count as movement.
    state, message = step.state, step.message
    if moving := len(step.in_flight - {each.name for each in restarted if each.down}):
        state = "progressing"
        message = f"Waiting for {counted(moving, 'instance')} to start or stop. {message}"
    phase, reason = _phase(service, step, state, conditions)
    outcome = _outcome(service, step, state, phase, rollout)
    return stored_counts(step) | {
        "restarts": sum(each.restarts for each in restarted),
        "state": state,
        "message": message,
        "conditions": {name: each._asdict() for name, each in conditions.items()},
        "phase": phase,
        "reason": reason or message,
        "outcome": outcome,
        "settled": state == "settled",
        "needs_person": phase.needs_person or (rollout.needs_person and not rollout.phase.final),
    }


def _crash_loop(looping: list[Restarted]) -> Condition:
    if not looping:
        return Condition(False, "Stable", "No instance keeps failing.")
    worst = max(looping, key=lambda each: each.restarts)
    message = f"{worst.name} keeps failing: {worst.message}"
    if len(looping) > 1:
        message = f"{message.rstrip('. ')}. In all, {len(looping):,} instances do."
    return Condition(True, "KeepsFailing", message)


def _old_secret(fleet: Fleet, service: StoredService) -> Condition:
    pinned, project = service.target.secrets, service.key.project
    old = [name for name in pinned if pinned[name] < (fleet.secret_version(project, name) or 0)]
    if not old:
        return Condition(False, "Current", "It uses the current value of each of its secrets.")
    message = (
        f"It still uses an old value of {listed(old)}, because the new one was rolled back. "
        "Apply the secret again to retry."
    )
    return Condition(True, "RotationFailed", message)


def _phase(
    service: StoredService, step: Decision, state: str, conditions: dict[str, Condition]
) -> tuple[ServicePhase, str]:
    """With the message of the condition that causes it, if one does."""
    counts, satisfied = step.counts, conditions["Satisfied"]
    # More hosts would not help an instance that waits for its data, or whose room is being freed.
    waits = satisfied.reason in ("WaitingForData", "WaitingForRoom", "WaitingForStops")
    short = not (satisfied.status or waits)
    if satisfied.reason == "NotAllPlaced":
        # There may be room for instances that wait for their batch, or for a held first deploy.
        in_turn = state == "progressing" and counts.wanted == counts.asked
        short = not (in_turn or (service.facts.held and not counts.placed))
    tests = (
        (ServicePhase.UNMANAGED, service.document.unmanaged, None),
        (ServicePhase.MISCONFIGURED, conditions["Misconfigured"].status, "Misconfigured"),
        (ServicePhase.CRASH_LOOP, conditions["CrashLoop"].status, "CrashLoop"),
        (
            ServicePhase.UNPLACED,
            short and counts.asked + (service.document.per_host or 0),
            "Satisfied",
        ),
        (ServicePhase.BLOCKED, state == "blocked", None),
        (ServicePhase.OLD_SECRET, conditions["OldSecret"].status, "OldSecret"),
        (ServicePhase.DEGRADED, counts.ready < counts.wanted, None),
        (ServicePhase.CHANGING, state != "settled", None),
        (ServicePhase.SCALED_TO_ZERO, not counts.wanted, None),
        (ServicePhase.HEALTHY, True, None),
    )
    phase, condition = next((phase, name) for phase, holds, name in tests if holds)
    return phase, conditions[condition].message if condition else ""


def _places_after_hold(service: StoredService, rollout: RolloutState) -> bool:
    """Whether unplaced instances only wait for a hold that ends without a person. With a good
    revision to start, a service does not wait for a freeze, so there it is room that they lack."""
    if not service.facts.held or rollout.phase.final or rollout.phase is Phase.PAUSED:
        return False
    return service.facts.last_good is None or rollout.waiting_for is Hold.RELEASE_COMMAND


def _outcome(
    service: StoredService, step: Decision, state: str, phase: ServicePhase, rollout: RolloutState
) -> Outcome:
    """How `--wait` ends for a change that started no rollout, such as scaling or a drain."""
    if service.facts.deleted:
        return "running" if state == "progressing" else "blocked"
    if phase is ServicePhase.CRASH_LOOP:
        return "failed"
    if state == "progressing" or step.waiting_for in (Hold.PAUSE, Hold.BUDGET, Hold.ROOM):
        return "running"
    if state == "blocked":
        return "blocked"
    if step.counts.unplaced and phase is not ServicePhase.UNMANAGED:
        return "running" if _places_after_hold(service, rollout) else "blocked"
    if state == "waiting" and rollout.phase.final:  # on another service, or for its turn to stop
        return "running" if step.due_at else "blocked"
    return "done"
