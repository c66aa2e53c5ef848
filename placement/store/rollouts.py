"""The only code that changes a rollout's state, and with it what the stepper is told to do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet

from placement.engine.rollout.states import TIMED, Event, Hold, Phase, RolloutState
from placement.engine.state import values as engine
from placement.models import Event as HistoryEvent
from placement.models import Instance, JobRun, Revision, Rollout, Service
from placement.models.jobs import RunState
from placement.spec.fields import Ref, plain_resources
from placement.store import bulk
from placement.store.digests import first_digests
from placement.store.queries import Objects, Rows, Update
from placement.store.writing import Write

STATE_COLUMNS = ("state", "waiting_for", "message", "cause", "reverting_to", "needs_person")
BEGAN: dict[str, str] = {
    Rollout.Kind.DEPLOY: "Began to roll out revision {revision} of {name}.",
    Rollout.Kind.RESTART: "Began to restart {name} as revision {revision}.",
    Rollout.Kind.UNDO: "Began to roll {name} back to revision {revision}.",
}

latest_rollouts = Objects(Rollout, Rollout.objects.latest_of)
_under_way = Rows(lambda ids: Rollout.objects.under_way().filter(service_id__in=ids), "id")
_running = Rows(
    lambda ids: Instance.objects.filter(service_id__in=ids).exclude(goal="remove").distinct(),
    *("service_id", "revision"),
)


@Update
def _stop_watching(service_ids: Any) -> Any:
    lingering = Q(needs_person=True) | Q(watch_until__isnull=False)
    rollouts = Rollout.objects.filter(lingering, service_id__in=service_ids)
    return rollouts, {"needs_person": False, "watch_until": None}


class Target(NamedTuple):
    """What a new rollout is to reach."""

    key: engine.Key
    revision: int
    from_revision: int | None
    fields_before: Mapping[str, Any] = {}
    needs_met: bool = True


def store_revisions(write: Write, revisions: Mapping[int, engine.Revision]) -> None:
    """`revisions` has a new one for each service's id."""
    digests = first_digests(revisions)
    rows = [
        {
            "service_id": service_id,
            "number": revision.number,
            "run": revision.run.plain() if revision.run else None,
            "resources": plain_resources(dict(revision.resources)),
            "secrets": dict(revision.secrets),
            "restarts": revision.restarts,
            "digest": digests.get(service_id),
            "author": write.actor.name,
            "created_at": write.moment,
        }
        for service_id, revision in revisions.items()
    ]
    bulk.create(Revision, rows)


def begin(
    write: Write, service: Service, target: Target, kind: str = Rollout.Kind.DEPLOY
) -> Rollout:
    begin_all(write, {service.id: target}, kind)
    return latest_rollouts([service.id])[0]


def begin_all(
    write: Write, targets: Mapping[int, Target], kind: str = Rollout.Kind.DEPLOY
) -> list[int]:
    """Start a rollout of each of these services, by id. Gives the rollouts' ids."""
    unfinished = supersede(write, list(targets), "A later rollout took its place.")
    write.mark_due(targets)
    rollouts, running = [], _running_revisions(list(targets))
    for service_id, (key, revision, previous, before, needs_met) in targets.items():
        message = BEGAN[kind].format(name=key.name, revision=revision)
        write.record("rollout.started", Ref("Service", *key), message, after={"revision": revision})
        rollouts.append(
            {
                "service_id": service_id,
                "kind": kind,
                "revision": revision,
                "from_revision": previous,
                "replaces": sorted(running[service_id] - {revision}),
                # A rollback goes past the rollouts that this one supersedes, and their edits too.
                "fields_before": {**before, **unfinished.get(service_id, {})},
                "batch": write.version,
                "needs_met": needs_met,
                "author": write.actor.name,
                "message": "Starting.",
                "started_at": write.moment,
                "failures_since": write.moment,
            }
        )
    bulk.create(Rollout, rollouts)
    return sorted(_under_way.column(targets))


def begin_restart(
    write: Write, service: Service, current: engine.Revision, *, skip_steps: bool, needs_met: bool
) -> Rollout:
    """Roll out a copy of the current revision that replaces every process."""
    number = service.last_revision + 1
    set_target_revision(write, service, current.restarted(number), skip_steps=skip_steps)
    target = Target(service.key, number, current.number, needs_met=needs_met)
    return begin(write, service, target, Rollout.Kind.RESTART)


def _running_revisions(service_ids: list[int]) -> dict[int, set[int]]:
    running = defaultdict(set)
    for service_id, number in _running(service_ids):
        running[service_id].add(number)
    return running


def retry(write: Write, service: Service, failed: Rollout) -> Rollout:
    """Roll out again a revision that failed with no good one to go back to."""
    service.asks.all().delete()
    steer(write, service, position={})
    target = Target(service.key, service.revision, failed.from_revision, {}, failed.needs_met)
    return begin(write, service, target)


def approve_step(write: Write, rollout: Rollout, by: str) -> None:
    service = rollout.service
    steer(write, service, position=service.position | {"approved": rollout.step + 1})
    rollout.approvals.append({"step": rollout.step, "by": by, "at": write.now})
    write.update(rollout, "approvals")
    news = "promoted", f"was promoted past step {rollout.step + 1}."
    # A step that a release has already approved does not come to wait.
    event = Event.ADVANCE if rollout.state == Phase.PROGRESSING else Event.PROMOTE
    fire(write, rollout, event, "Promoted.", news=news)
    write.mark_due([service.id])


def supersede(write: Write, service_ids: Sequence[int], message: str) -> dict[int, dict[str, Any]]:
    """End the services' rollouts. Returns the `fields_before` of each, by its service's id."""
    ended = []
    if ids := _under_way.column(service_ids):
        rollouts = Rollout.objects.filter(id__in=bulk.among(ids))
        ended = list(rollouts.select_related("service__project"))
    for rollout in ended:
        fire(write, rollout, Event.SUPERSEDE, message)
    write.flush()  # since a service can have only one rollout under way
    _stop_watching(service_ids)
    return {rollout.service_id: rollout.fields_before for rollout in ended}


def fire(
    write: Write,
    rollout: Rollout,
    event: Event,
    message: str,
    waiting_for: Hold = Hold.NONE,
    *,
    news: tuple[str, str] | None = None,
    **changes: Any,
) -> None:
    """Move a rollout through the state table. `news` is an event's type and text, for history.

    Without it, an event is recorded when the rollout ends or comes to need a person.
    """
    before = rollout.current
    state = before.after(event, message, waiting_for, **changes)
    if state == before:
        return
    values = (*vars(state).values(), state.needs_person)
    for column, value in zip(STATE_COLUMNS, values, strict=True):
        setattr(rollout, column, value)
    rollout.ended_at = write.moment if state.phase.final else None
    write.update(rollout, *STATE_COLUMNS, "ended_at")
    write.touch([rollout.service_id])
    if state.phase.final:
        news = state.phase, f"{state.phase.replace('_', ' ')}. {message}"
    elif state.needs_person and not news and _is_news(rollout, before, state):
        news = state.phase, f"is {state.phase}. {message}"
    if news:
        announce(write, rollout, *news)
    if state.phase is Phase.SUCCEEDED:  # deferred hosts catch up without steps
        steer(write, rollout.service, held=False, skip_steps=True)


def report_regression(write: Write, rollout: Rollout, finding: str) -> None:
    """The rollout has succeeded, and stays so. Whether to go back is for a person to decide."""
    rollout.regression, rollout.needs_person = finding, True
    write.update(rollout, "regression", "needs_person")
    announce(write, rollout, "regressed", f"has become worse than the one before. {finding}")


def _is_news(rollout: Rollout, before: RolloutState, state: RolloutState) -> bool:
    if (state.phase, state.waiting_for) == (before.phase, before.waiting_for):
        return False
    # Each move of a drain interrupts the wait for an approval, which is asked for only once.
    project, name = rollout.service.key
    events = HistoryEvent.objects.filter(kind="Service", project=project, name=name)
    last = events.filter(type__startswith="rollout.").order_by("-id").values_list("after").first()
    return state.phase is not Phase.WAITING or last != (_about(rollout),)


def _about(rollout: Rollout) -> dict[str, Any]:
    state = str(rollout.state)
    return {
        "rollout": rollout.id,
        "revision": rollout.revision,
        "state": state,
        "step": rollout.step,
    }


def announce(write: Write, rollout: Rollout, event: str, text: str) -> None:
    service = rollout.service
    message = f"Revision {rollout.revision} of {service.name} {text}"
    write.record(f"rollout.{event}", service.ref, message, after=_about(rollout))


def steer(write: Write, service: Service, **facts: Any) -> None:
    """Change facts that the stepper reads, such as `held`."""
    for name, value in facts.items():
        setattr(service, name, value)
    write.save(service, *facts)


def set_target_revision(
    write: Write, service: Service, revision: engine.Revision, *, skip_steps: bool
) -> None:
    """Make this the revision to reach. One with a new number is stored first."""
    others = [each for each in service.earlier_needs if each[0] != service.revision]
    left = [[service.revision, service.needs]] if service.needs else []
    steer(write, service, earlier_needs=others + left)
    if revision.number > service.last_revision:
        store_revisions(write, {service.id: revision})
        steer(write, service, last_revision=revision.number)
    run, resources = (
        revision.run and revision.run.plain(),
        plain_resources(dict(revision.resources)),
    )
    steer(write, service, revision=revision.number, run=run, resources=resources)
    steer(write, service, position={}, held=False, skip_steps=skip_steps)
    write.mark_due([service.id])


def release_command_pending(rollout: Rollout, revision: engine.Revision) -> bool:
    """Whether the revision being rolled out has a release command that has yet to succeed."""
    if not (revision.run and revision.run.release) or rollout.reverting_to:
        return False
    runs = JobRun.objects.filter(
        rollout__service=rollout.service_id, rollout__revision=revision.number
    )
    if rollout.kind != Rollout.Kind.DEPLOY or runs.filter(state=RunState.SUCCEEDED).exists():
        return False
    earlier = Rollout.objects.filter(service=rollout.service_id, id__lt=rollout.id)
    return not ran_before_rotation(earlier, revision)


def ran_before_rotation(earlier: QuerySet[Rollout], revision: engine.Revision) -> bool:
    """Whether this only gives new secrets to an unfinished rollout whose release command has
    succeeded. `earlier` are the service's rollouts before that of the revision."""
    for rollout in earlier.order_by("-id") if revision.run and revision.secrets else ():
        unfinished = rollout.under_way or rollout.state == Phase.SUPERSEDED
        if not unfinished or rollout.going_back or not revision.run:
            return False
        same = Revision.objects.filter(service=rollout.service_id, number=rollout.revision).first()
        if not same or same.run != revision.run.plain():
            return False
        if succeeded := rollout.runs.filter(state=RunState.SUCCEEDED).first():
            return bool(succeeded.secrets != revision.secrets)
    return False


def skip_time(write: Write, seconds: float) -> None:
    """Leave downtime, or a jump of the clock, out of every deadline, wait and pause."""
    under_way = Rollout.objects.under_way()
    under_way.update(deadline_at=F("deadline_at") + seconds)
    for service in Service.objects.filter(rollouts__in=under_way.filter(waiting_for__in=TIMED)):
        began = {name: service.position.get(name) for name in ("reached_at", "batch_at")}
        moved = {name: at + seconds for name, at in began.items() if at is not None}
        steer(write, service, position=service.position | moved)
