"""Turns a step's actions into rows, and so into orders for agents."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from placement.engine.reconcile.effects import effect_of, last_number, processes, subjects
from placement.engine.state.fleet import StoredService
from placement.engine.state.values import Action
from placement.engine.state.values import Instance as Known
from placement.models import Instance, Service
from placement.store import bulk, kept_data
from placement.store.cache import Cache
from placement.store.writing import Write

NEW = (
    *("service_id", "host_id", "name", "revision", "retires", "why", "version"),
    *("start", "state", "ready_at"),
)
# What the agent reported about the process before, which a new start resets.
FRESH = {
    "active": False,
    "port": None,
    "ports": None,
    "former_address": "",
    "failures": 0,
    "message": "",
    "refusing_until": 0.0,
    "started_at": None,
}
VERBS = {
    "add": "added",
    "replace": "replaced",
    "update": "updated",
    "remove": "removed",
    "halt": "stopped",
    "resume": "started",
}


def store_actions(write: Write, cached: Cache, steps: Mapping[Service, list[Action]]) -> None:
    if not steps:
        return
    write.stamp(Instance)
    fleet = cached.fleet
    added: list[Iterable[tuple[Any, ...]]] = []
    # Rows by the columns that they set. One that sets none is deleted.
    updates: dict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
    for service, actions in steps.items():
        key, gone = service.key, []
        if adds := [action for action in actions if action.action == "add"]:
            added.append(_added(write, cached, service, adds))
        changes = subjects(fleet, key, actions)
        for action, instance in changes:
            columns = _columns(action, write.now, *processes(fleet, key, action, instance))
            # The cache orders instances by their ids.
            updates[tuple(columns)].append((*columns.values(), write.version, instance.order))
            if not columns:
                gone.append(instance.name)
        if service.stateful:
            _record_data(write, fleet.service(key), adds, changes)
        if gone:
            write.tombstone(service.ref, gone)
        if any(revision.run for revision in fleet.service(key).facts.revisions.values()):
            write.send_orders(cached.host_ids[action.host] for action in actions)
        if told := [action for action in actions if action.cause != "update"]:
            write.record("service.scheduled", service.ref, _summary(told))
    bulk.insert(Instance, NEW, chain.from_iterable(added))
    if deleted := [row[-1] for row in updates.pop((), ())]:
        Instance.objects.filter(id__in=bulk.among(deleted)).delete()
    for names, values in updates.items():
        bulk.update(Instance, [*names, "version"], values)


def _added(
    write: Write, cached: Cache, service: Service, adds: list[Action]
) -> Iterable[tuple[Any, ...]]:
    stored = cached.fleet.service(service.key)
    service.last_instance = last_number(stored, adds)
    write.save(service, "last_instance")
    revisions, batch = stored.facts.revisions, secrets.token_hex(8)
    return (
        (service.id, cached.host_ids[host], name, revision, retires, why, write.version)
        + (
            (f"{batch}{index:x}", "pending", None)
            if revisions[revision].run
            else ("", "ready", write.now)
        )
        for index, (_, name, host, revision, _, why, retires) in enumerate(adds)
    )


def _record_data(
    write: Write, service: StoredService, adds: list[Action], changes: list[tuple[Action, Known]]
) -> None:
    if adds:
        kept_data.assign(write, service.key, {action.instance: action.host for action in adds})
    stopping = (each for action, each in changes if action.stops)
    if service.target.run:
        healthy = [each.name for each in stopping if each.ready_at is not None]
        kept_data.note_stopping(write, service.key, healthy)


def _columns(action: Action, now: float, running: int | None, runs: bool) -> dict[str, Any]:
    """The action's effect, with the columns that only the instance's agent and the pages use."""
    effect = effect_of(action.action, action.revision, now, running, runs)
    if "goal" not in effect:
        return effect
    if effect["goal"] != "run":
        return effect | {"state": "stopping" if running else "gone"}
    if effect["ready_at"] is None:
        return effect | FRESH | {"start": secrets.token_hex(12), "state": "pending"}
    return effect | FRESH | {"start": "", "state": "ready"}


def _summary(actions: list[Action]) -> str:
    parts = []
    for kind, verb in VERBS.items():
        if some := [action for action in actions if action.action == kind]:
            listed = ", ".join(f"{action.instance} on {action.host}" for action in some[:3])
            more = f" and {len(some) - 3:,} more" if len(some) > 3 else ""
            parts.append(f"{verb} {listed}{more}")
    return f"Berth {'; '.join(parts)}."
