"""The only code that changes a host rollout's state, its hosts' stages, and with them the hosts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from placement.engine.admission.impact import affected
from placement.engine.patching.progress import StageChange
from placement.engine.patching.stages import (
    EMPTYING,
    ORDERED,
    UNDER_WAY,
    Former,
    Stage,
    enter,
    former_of,
)
from placement.engine.rollout.states import Event, Hold, RolloutState
from placement.engine.state.fleet import Fleet
from placement.models import Host, HostRollout, HostTurn
from placement.spec.fields import Ref
from placement.store import bulk
from placement.store.writing import Write

ENDINGS = {
    Stage.DONE: ("host.patched", "{} has had its turn in {}."),
    Stage.FAILED: ("host.patch_failed", "{} has failed its turn in {}."),
}


def under_way() -> HostRollout | None:
    """There is at most one, so that its choice of hosts knows of all that will stop."""
    return HostRollout.objects.filter(ended_at=None).first()


def fire(
    write: Write,
    rollout: HostRollout,
    event: Event,
    message: str,
    waiting_for: Hold = Hold.NONE,
    **changes: Any,
) -> None:
    """Move it through the state table that the rollouts of services follow."""
    before = rollout.current
    state = before.after(event, message, waiting_for, **changes)
    _store_state(write, rollout, state)
    entered = (state.phase, state.waiting_for) != (before.phase, before.waiting_for)
    if state.phase.final and state.aborted:
        announce(write, rollout, "aborted", f"was aborted. {message}")
    elif state.phase.final:
        announce(write, rollout, state.phase, f"{state.phase}. {message}")
    elif entered and state.needs_person:
        announce(write, rollout, state.phase, f"is {state.phase}. {message}")


def fail(write: Write, rollout: HostRollout, cause: str) -> None:
    """A failure pauses it. Hosts that have an order finish it, so one may fail during a pause."""
    if not rollout.paused:
        fire(write, rollout, Event.PAUSE, cause, cause=cause)
    elif not rollout.cause:
        _store_state(write, rollout, replace(rollout.current, message=cause, cause=cause))


def _store_state(write: Write, rollout: HostRollout, state: RolloutState) -> None:
    rollout.state, rollout.waiting_for = state.phase, state.waiting_for
    rollout.message, rollout.cause = state.message, state.cause
    rollout.ended_at = write.moment if state.phase.final else None
    write.save(rollout, "state", "waiting_for", "message", "cause", "ended_at")


def announce(write: Write, rollout: HostRollout, event: str, text: str) -> None:
    about = {"host_rollout": rollout.id, "state": str(rollout.state)}
    write.record(f"host.rollout_{event}", rollout.ref, f"{rollout} {text}", after=about)


def move(
    write: Write, fleet: Fleet, rollout: HostRollout, changes: Mapping[str, StageChange]
) -> None:
    """Send hosts to other stages. `fleet` is the stored one, and is left as it is."""
    after, edited = fleet.copy(), {}
    for names in bulk.chunks(changes):
        for turn in rollout.turns.filter(name__in=names).defer("output", "awaited"):
            stage, note = changes[turn.name]
            if turn.standing is Stage.PENDING and stage in UNDER_WAY:
                turn.former = list(former_of(fleet, turn.name))
            takes_host = rollout.asked.stops_instances and turn.host_id and turn.former
            if takes_host and enter(after, turn.name, stage, Former(*turn.former)):
                edited[turn.name] = turn.host_id
            _store_stage(write, rollout, turn, stage, note)
    if edited:
        _store_hosts(write, fleet, after, edited)
    rollout.progressed_at = write.now
    write.save(rollout, "progressed_at")


def _store_hosts(write: Write, before: Fleet, after: Fleet, ids: dict[str, int | None]) -> None:
    version = write.stamp(Host)
    rows = [
        (*former_of(after, name), after.host_facts(name).patching, version, host_id)
        for name, host_id in ids.items()
    ]
    bulk.update(Host, ["state", "halt", "patching", "version"], rows)
    write.mark_keys_due(affected(before, after, [Ref("Host", "", name) for name in ids]))


def _store_stage(
    write: Write, rollout: HostRollout, turn: HostTurn, stage: Stage, note: str
) -> None:
    order = f"{rollout.token}-{stage}" if stage in ORDERED else ""
    if (order or turn.order) and turn.host_id:
        write.send_orders([turn.host_id])
    turn.stage, turn.note, turn.since = stage, note, write.now if stage in UNDER_WAY else 0
    turn.order, turn.succeeded, turn.problem = order, False, ""
    turn.history.append([write.now, str(stage)])
    write.stamp(HostTurn)
    write.update(turn, "stage", "note", "since", "order", "succeeded", "problem")
    write.update(turn, "history", "former")
    if ending := ENDINGS.get(stage):
        # The note is left out: it may name services, and every project reads a host's events.
        message = ending[1].format(turn.name, str(rollout).lower())
        write.record(ending[0], Ref("Host", "", turn.name), message)


def hold_after_restore(write: Write, fleet: Fleet) -> None:
    """The hosts may have gone on since the backup, so an order from it could reboot one that is
    back in service. They begin their turns again, and agents repeat nothing that they have done."""
    if not (rollout := under_way()):
        return
    begun = rollout.turns.filter(stage__in=[*EMPTYING, *ORDERED])
    changes = dict.fromkeys(bulk.column(begun, "name"), StageChange(Stage.PENDING))
    move(write, fleet, rollout, changes)
    pause_after_restore(write)


def pause_after_restore(write: Write) -> None:
    write.flush()
    if (rollout := under_way()) and not (rollout.paused or rollout.current.aborted):
        fire(write, rollout, Event.PAUSE, "Paused, because the server was restored from a backup.")
