"""Starting and steering host rollouts. They are for administrators only, even to read, since a
command and its output may hold secrets, and their messages name the services of every project."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from placement import clock
from placement.access.actors import Actor
from placement.access.lookups import first_or_not_found
from placement.agent.bundle import program_digest
from placement.agent.version import full_version
from placement.engine.admission.impact import runs_on
from placement.engine.patching import preview as previews
from placement.engine.patching.preview import HostRolloutPlan
from placement.engine.patching.progress import StageChange
from placement.engine.patching.stages import ORDERED, UNDER_WAY, Stage
from placement.engine.rollout.freezes import frozen
from placement.engine.rollout.states import Event, Hold
from placement.engine.wording import counted, listed
from placement.errors import Conflict, NeedsConfirmation, NotFound
from placement.models import Freeze, Host, HostRollout, HostTurn, Installation, Role
from placement.operations.restoring import require_scheduling
from placement.operations.rollouts import required_reason
from placement.operations.warnings import SCHEDULING_HELD
from placement.spec.patching import HostRolloutRequest
from placement.store import bulk, host_rollouts, notify
from placement.store.cache import fleet_now
from placement.store.host_rollouts import announce, fire
from placement.store.writing import Write, writing


def visible(actor: Actor) -> QuerySet[HostRollout]:
    actor.require(Role.ADMIN)
    return HostRollout.objects.all()


def find(actor: Actor, rollout_id: int) -> HostRollout:
    return first_or_not_found(visible(actor).filter(id=rollout_id), f"Host rollout {rollout_id}")


def preview(*, actor: Actor, request: HostRolloutRequest) -> HostRolloutPlan:
    actor.require(Role.ADMIN)
    plan = previews.preview(fleet := fleet_now(), request, clock.now(), full_version())
    if not (plan["hosts"] or plan["left_out"] or plan["up_to_date"]):
        raise NotFound(f"No host matches {request.selector}." if request.selector else "No hosts.")
    freezes = [] if request.override_freeze else Freeze.documents()
    now, zone = clock.moment(), timezone.get_current_timezone()
    there = fleet.hosts.named(plan["hosts"])
    for project in sorted({"", *(key.project for key in fleet if runs_on(fleet, key, there))}):
        if (hold := frozen(freezes, project, now, zone)) and hold.message not in plan["warnings"]:
            plan["warnings"].append(hold.message)
    if Installation.holds_scheduling():
        plan["warnings"].append(SCHEDULING_HELD)
    if other := host_rollouts.under_way():
        plan["warnings"].append(f"{other} is under way, and has to end first.")
    return plan


def start(
    *, actor: Actor, request: HostRolloutRequest, confirm: str | None = None
) -> tuple[HostRollout, HostRolloutPlan]:
    """`confirm` is the id of the plan that was seen."""
    actor.require(Role.ADMIN)
    _require_none_under_way()
    plan = preview(actor=actor, request=request)
    if plan["left_out"] and not plan["hosts"]:
        first = plan["left_out"][0]
        raise Conflict(f"None of these hosts can take part. {first['host']}: {first['reason']}")
    if confirm != plan["id"] and (confirm or plan["needs_confirmation"]):
        effect = "take services down" if plan["losses"] else "leave hosts out"
        raise NeedsConfirmation(plan, stale=bool(confirm), effect=effect)
    with writing(actor) as write:
        _require_none_under_way()
        rollout = HostRollout.objects.create(
            token=secrets.token_hex(16),
            request=request.plain(),
            program=program_digest() if request.upgrade_agent else "",
            author=actor.name,
            started_at=write.moment,
            message="Starting.",
            progressed_at=write.now,
            freeze_override=request.override_freeze,
            confirmed=[[each["project"], each["service"]] for each in plan["losses"]],
        )
        _add_turns(rollout, plan)
        what = "upgrade the agents of" if request.upgrade_agent else "patch"
        announce(
            write, rollout, "started", f"began to {what} {counted(len(plan['hosts']), 'host')}."
        )
        if request.override_freeze:
            _announce_override(write, rollout)
        transaction.on_commit(notify.notify_host_rollouts)
    return rollout, plan


def _require_none_under_way() -> None:
    if other := host_rollouts.under_way():
        raise Conflict(f"{other} is still under way. Let it end, or abort it.")


def _add_turns(rollout: HostRollout, plan: HostRolloutPlan) -> None:
    hosts = {name: ids for name, *ids in bulk.select(Host.objects.all(), "name", "id", "agent")}
    reasons = dict.fromkeys(plan["hosts"], "") | {e["host"]: e["reason"] for e in plan["left_out"]}
    turns = (
        HostTurn(
            rollout=rollout,
            name=name,
            host_id=hosts[name][0],
            agent_id=hosts[name][1],
            stage=Stage.SKIPPED if reason else Stage.PENDING,
            note=reason,
        )
        for name, reason in sorted(reasons.items())
        if name in hosts
    )
    HostTurn.objects.bulk_create(turns, batch_size=1_000)


@contextmanager
def _steering(actor: Actor, rollout_id: int) -> Iterator[tuple[Write, HostRollout]]:
    actor.require(Role.ADMIN)
    with writing(actor) as write:
        rollout = find(actor, rollout_id)
        if not rollout.under_way:
            raise Conflict(f"{rollout} has ended.")
        yield write, rollout
        transaction.on_commit(notify.notify_host_rollouts)


def pause(*, actor: Actor, rollout_id: int) -> HostRollout:
    """Hosts whose command has begun finish their turn. The others go back into service."""
    with _steering(actor, rollout_id) as (write, rollout):
        if rollout.current.aborted:
            raise Conflict(f"{rollout} is being aborted.")
        if not rollout.paused:
            fire(write, rollout, Event.PAUSE, f"Paused by {actor.name}.")
    return rollout


def resume(*, actor: Actor, rollout_id: int) -> HostRollout:
    """After a failure it goes on with the other hosts. No host is tried twice."""
    with _steering(actor, rollout_id) as (write, rollout):
        require_scheduling(write)
        if rollout.paused:
            _continue(write, rollout, Event.RESUME, "Resumed.", cause="")
            announce(write, rollout, "resumed", "was resumed.")
    return rollout


def abort(*, actor: Actor, rollout_id: int) -> HostRollout:
    """As a pause, but it then ends. Nothing that a command has done is undone."""
    with _steering(actor, rollout_id) as (write, rollout):
        if not rollout.current.aborted:
            cause = f"Aborted by {actor.name}."
            fire(write, rollout, Event.ROLL_BACK, cause, cause=cause)
    return rollout


def approve(*, actor: Actor, rollout_id: int, version: int | None = None) -> HostRollout:
    """Let the services go down that it names now. `version` is the one that was seen."""
    with _steering(actor, rollout_id) as (write, rollout):
        if rollout.waiting_for != Hold.APPROVAL:
            raise Conflict(f"{rollout} is not waiting for approval.")
        if version not in (None, rollout.version):
            raise Conflict(f"{rollout} has changed since you saw it. {rollout.message}")
        names = listed([name for _, name in rollout.unconfirmed], 20)
        rollout.confirmed, rollout.unconfirmed = rollout.confirmed + rollout.unconfirmed, []
        write.save(rollout, "confirmed", "unconfirmed")
        _continue(write, rollout, Event.PROMOTE, "Approved.")
        announce(write, rollout, "promoted", f"may take {names} down.")
    return rollout


def override_freeze(*, actor: Actor, rollout_id: int, reason: str) -> HostRollout:
    with _steering(actor, rollout_id) as (write, rollout):
        rollout.freeze_override = required_reason(reason)
        write.save(rollout, "freeze_override")
        _announce_override(write, rollout)
    return rollout


def skip(*, actor: Actor, rollout_id: int, host: str) -> HostRollout:
    """Leave a host out, and give it its former state back."""
    with _steering(actor, rollout_id) as (write, rollout):
        if not (turn := rollout.turns.filter(name=host).first()):
            raise NotFound(f"{host} is not among the hosts of {str(rollout).lower()}.")
        if turn.stage in ORDERED and turn.host and turn.host.reachable:
            raise Conflict(f"The agent of {host} has its order already. Wait for it to finish.")
        if turn.stage in (Stage.PENDING, *UNDER_WAY):
            change = StageChange(Stage.SKIPPED, f"Skipped by {actor.name}.")
            host_rollouts.move(write, write.fleet(), rollout, {host: change})
            if not rollout.paused:
                _continue(write, rollout, Event.ADVANCE, f"Skipped {host}.")
            announce(write, rollout, "skipped", f"skips {host}.")
    return rollout


def _continue(
    write: Write, rollout: HostRollout, event: Event, message: str, **changes: str
) -> None:
    """The time that it has waited for a person does not count as being stalled."""
    rollout.progressed_at = write.now
    write.save(rollout, "progressed_at")
    fire(write, rollout, event, message, Hold.NONE, **changes)


def _announce_override(write: Write, rollout: HostRollout) -> None:
    announce(write, rollout, "freeze_overridden", f"passes freezes: {rollout.freeze_override}")
