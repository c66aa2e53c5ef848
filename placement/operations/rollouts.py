"""What people and scripts do to a rollout. Asking twice is harmless.

`revision` is the one that the caller saw. If the service has moved on, the request is refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from placement.access.actors import Actor
from placement.engine.admission.data_loss import dropped_volumes
from placement.engine.rollout.states import PROMOTABLE, Event, Phase, turned_back_by
from placement.engine.state.addresses import needs_used_by
from placement.engine.state.values import Key
from placement.engine.wording import listed
from placement.errors import Conflict
from placement.models import Revision, Role, Rollout, Service
from placement.models.jobs import UNSUCCESSFUL
from placement.operations import guards, rollback
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.store import rollouts
from placement.store.rollouts import fire
from placement.store.writing import Write, writing


@contextmanager
def operating(actor: Actor, key: Key) -> Iterator[tuple[Write, Service]]:
    """A write to one service by one of its operators."""
    with writing(actor) as write:
        service = actor.find(Ref("Service", *key))
        actor.require(Role.OPERATOR, key.project)
        yield write, service
        write.mark_due([service.id])


def pause(*, actor: Actor, key: Key, revision: int | None = None) -> Rollout:
    with operating(actor, key) as (write, service):
        rollout = _under_way(_latest(service, revision))
        if not rollout.paused:
            fire(
                write,
                rollout,
                Event.PAUSE,
                f"Paused by {actor.name}.",
                news=("paused", "was paused."),
            )
    return rollout


def resume(*, actor: Actor, key: Key, revision: int | None = None) -> Rollout:
    """After a failure this tries again: past failures of instances, gates and the release
    command no longer count."""
    with operating(actor, key) as (write, service):
        rollout = _latest(service, revision)
        if rollout.state == Phase.FAILED and service.last_good is None:
            return rollouts.retry(write, service, rollout)
        if _under_way(rollout).paused:
            if rollout.cause and not rollout.going_back:
                _clear_failures(write, rollout)
            cause = rollout.cause if rollout.going_back else ""
            fire(
                write,
                rollout,
                Event.RESUME,
                "Resuming.",
                news=("resumed", "was resumed."),
                cause=cause,
            )
    return rollout


def _clear_failures(write: Write, rollout: Rollout) -> None:
    rollout.failures_since = write.moment
    rollout.deadline_at = rollout.deadline_left = rollout.gates_due_at = None
    rollout.gates = [gate for gate in rollout.gates if gate["verdict"] != "failed"]
    write.update(rollout, "failures_since", "deadline_at", "deadline_left", "gates_due_at", "gates")
    rollout.runs.filter(state__in=UNSUCCESSFUL).update(rollout=None)
    rollout.service.asks.all().delete()


def promote(
    *, actor: Actor, key: Key, revision: int | None = None, step: int | None = None
) -> Rollout:
    """Approve the step that is waiting, or end its wait. Gates must still pass.

    `step`, from 0, is the one that the caller saw.
    """
    with operating(actor, key) as (write, service):
        rollout = _latest(service, revision)
        approved = [approval["step"] for approval in rollout.approvals]
        waiting = rollout.waiting_for in PROMOTABLE
        repeated = step in approved or (step is None and approved and not waiting)
        if repeated and not (rollout.cause or rollout.paused):
            return rollout
        if repeated or not waiting or step not in (None, rollout.step):
            raise Conflict(f"That step is not waiting to be promoted. {rollout.message}")
        rollouts.approve_step(write, rollout, actor.name)
    return rollout


def override_freeze(*, actor: Actor, key: Key, reason: str, revision: int | None = None) -> Rollout:
    """Let this one rollout go on during freezes. Its steps, gates and budget still hold."""
    with operating(actor, key) as (write, service):
        reason = required_reason(reason)
        rollout = _latest(service, revision)
        if rollout.under_way and not rollout.freeze_override:
            rollout.freeze_override = reason
            write.update(rollout, "freeze_override")
            rollouts.announce(write, rollout, "freeze_overridden", f"may pass freezes: {reason}")
    return rollout


def abort(*, actor: Actor, key: Key, revision: int | None = None) -> Rollout:
    with operating(actor, key) as (write, service):
        rollout = _latest(service, revision)
        if rollout.reverting_to is None:
            _abort(write, service, _under_way(rollout))
    return rollout


def undo(*, actor: Actor, key: Key, to: int | None = None, revision: int | None = None) -> Rollout:
    """Go to the last good code, or to that of `to`, past steps, gates and freezes."""
    with operating(actor, key) as (write, service):
        fleet, rollout = write.fleet(), _latest(service, None)
        if to == service.revision or (to is None and rollout.under_way and rollout.going_back):
            return rollout
        _require_revision(service.revision, revision)
        if (
            rollout.under_way
            and not rollout.going_back
            and service.last_good
            and to in (None, service.last_good)
        ):
            _abort(write, service, rollout)
            return rollout
        stored, old = fleet.service(key), _good_revision(service, to).value()
        target = rollback.with_current_secrets(fleet, stored, old)
        if target is not old and replace(target, number=service.revision) == stored.target:
            if rollout.kind == Rollout.Kind.UNDO:
                return rollout
            raise Conflict(
                f"Revision {old.number} differs only in its secrets, and undo keeps the current "
                "ones. To go back to an old value, apply the secret with that value."
            )
        if harm := dropped_volumes(fleet, key, old.run):
            raise Conflict(f"{harm} To accept that, apply the earlier document and confirm it.")
        rollback.require_needs(fleet, stored, old.number)
        fields = rollout.fields_before if rollout.under_way else {}
        started = rollback.begin_undo(write, fleet, service, old, fields)
        if lost := [n for n in needs_used_by(stored, old.number) if n not in service.needs]:
            raise Conflict(
                f"Revision {old.number} uses {listed(lost)}, which cannot go back into `needs`. "
                "That would form a cycle, or name a service without a port."
            )
        guards.grants.require(fleet, service.document())
        guards.quotas.require_room(fleet, service.document())
        return started


def restart(*, actor: Actor, key: Key, revision: int | None = None) -> Rollout:
    """Replace every process, as an update would, with nothing else changed."""
    with operating(actor, key) as (write, service):
        rollout = _latest(service, None)
        if rollout.under_way and rollout.kind == Rollout.Kind.RESTART and not rollout.going_back:
            return rollout
        _require_revision(service.revision, revision)
        current = service.revisions.get(number=service.revision).value()
        if not current.run:
            raise Conflict(f"{service.name} runs nothing, so there is nothing to restart.")
        if rollouts.release_command_pending(rollout, current):
            raise Conflict(f"The release command of revision {current.number} has not succeeded.")
        others = service.last_good or service.instances.exclude(revision=current.number).exists()
        if others and service.last_good != current.number:
            raise Conflict(
                f"Revision {current.number} is not rolled out yet, and a restart would put it on "
                "every instance. Finish or abort its rollout first."
            )
        needs_met = rollout.needs_met or bool(others)
        return rollouts.begin_restart(
            write, service, current, skip_steps=False, needs_met=needs_met
        )


def _abort(write: Write, service: Service, rollout: Rollout) -> None:
    if rollout.going_back:
        raise Conflict("This rollout is already going back to a good revision.")
    if service.last_good is None:
        raise Conflict(
            f"No revision of {service.name} has succeeded, so there is none to go back to. "
            "Deploy another, scale it to 0 or delete it."
        )
    cause = rollout.cause or turned_back_by("Aborted", write.actor.name)
    rollback.roll_back(write, write.fleet(), service, rollout, cause)


def _good_revision(service: Service, number: int | None) -> Revision:
    good = service.revisions.filter(good=True).order_by("number")
    if number is None and service.last_good != service.revision:
        number = service.last_good
    wanted = {"number__lt": service.revision} if number is None else {"number": number}
    if target := good.filter(**wanted).last():
        return target
    others = ", ".join(str(each.number) for each in good if each.number != service.revision)
    has = f"{service.name} has {others or 'no other'}"
    raise Conflict(f"Undo goes only to a revision that once succeeded. {has}.")


def _latest(service: Service, revision: int | None) -> Rollout:
    rollout = service.rollouts.latest("id")
    _require_revision(rollout.revision, revision)
    return rollout


def _under_way(rollout: Rollout) -> Rollout:
    if not rollout.under_way:
        raise Conflict(
            f"No rollout of {rollout.service.name} is under way. The last: {rollout.state}."
        )
    return rollout


def _require_revision(actual: int, seen: int | None) -> None:
    if seen not in (None, actual):
        raise Conflict(f"The revision is now {actual}, not {seen}. Look again before you decide.")


def required_reason(text: str) -> str:
    """For passing a freeze."""
    if not text.strip():
        raise Invalid(Problem("Say why it cannot wait. That is recorded.", "reason"))
    return text.strip()
