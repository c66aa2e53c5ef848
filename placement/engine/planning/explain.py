"""Why here, and why not there. The same filters and scores that decide give the answers."""

from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import Ints, count
from placement.engine.placing.conditions import passing
from placement.engine.placing.filters import Filter
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.placing.scores import scaled_scores, total_score
from placement.engine.planning.answers import FilterResult, Json, Refusal, Use, Verdict
from placement.engine.planning.host_kinds import capacity_of
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.allocated import INSTANCES
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key


def funnel(fleet: Fleet, key: Key, now: float) -> list[FilterResult]:
    """How many hosts are left after each filter. One that refuses none is listed only if usual."""
    left = fleet.hosts.exists
    noun = "host" if count(left) == 1 else "hosts"
    stages: list[FilterResult] = [{"filter": "", "label": noun, "hosts": count(left)}]
    for rule in _filters(_capacity(fleet, key, now)):
        left = left & rule.passes
        if rule.name in ("groups", "resources") or count(left) != stages[-1]["hosts"]:
            stages.append({"filter": rule.name, "label": rule.label, "hosts": count(left)})
    return stages


def refusals_by_host(fleet: Fleet, key: Key, now: float) -> dict[str, list[Refusal]]:
    """Why each host would refuse one more instance."""
    filters = _filters(_capacity(fleet, key, now))
    return {fleet.hosts.names[slot]: _refusals(filters, slot) for slot in _slots(fleet).tolist()}


def verdicts(
    fleet: Fleet, key: Key, now: float, hosts: Sequence[str] | None = None
) -> dict[str, Verdict]:
    """For each host, every rule that it fails, or else its scores."""
    capacity = _capacity(fleet, key, now)
    filters = _filters(capacity)
    revision = capacity.service.facts.revision
    passes, fits = passing(filters), capacity.fits(revision)
    scores, total = {}, np.zeros(len(fits))
    if passes.any():
        total = total_score(capacity, revision, fits)
        for preference, score in scaled_scores(capacity, revision, fits):
            scores[f"{preference.by} {preference.of or ''}".strip()] = np.broadcast_to(
                score, len(fits)
            )
    running = capacity.on_each(capacity.present)
    return {
        fleet.hosts.names[slot]: {
            "refusals": _refusals(filters, slot),
            "scores": {
                name: round(float(each[slot]), 1) for name, each in scores.items() if passes[slot]
            },
            "score": round(float(total[slot]), 1) if passes[slot] else None,
            "instances": int(running[slot]),
        }
        for slot in _slots(fleet, hosts).tolist()
    }


def host_loads(fleet: Fleet, hosts: Sequence[str] | None = None) -> dict[str, Json]:
    """{name: {"capacity": {resource: amount}, "reserved": {resource: amount}, "instances": n}}"""
    table, slots = fleet.hosts, _slots(fleet, hosts)
    reserved = {
        name: fleet.allocated.reserved(name, len(table))[slots].tolist()
        for name in _reserved(fleet)
    }
    running = fleet.allocated.reserved(INSTANCES, len(table))[slots].tolist()
    return {
        table.names[slot]: {
            "capacity": capacity_of(fleet, table.names[slot]),
            "reserved": {
                name: amounts[index] for name, amounts in reserved.items() if amounts[index]
            },
            "instances": running[index],
        }
        for index, slot in enumerate(slots.tolist())
    }


def totals(fleet: Fleet) -> dict[str, Use]:
    """Of each resource, over all hosts."""
    table = fleet.hosts
    offered = fleet.remember(
        "resources",
        lambda: set[str]().union(
            *(each.capacity for each in table.documents), *(each.capacity for each in table.facts)
        ),
    )
    return {
        name: {
            "capacity": sum(table.capacity(name).tolist()),
            "reserved": sum(fleet.allocated.reserved(name, len(table)).tolist()),
        }
        for name in sorted({*offered, *_reserved(fleet)} - {INSTANCES})
    }


def _reserved(fleet: Fleet) -> list[str]:
    items = fleet.allocated.columns.items()
    return sorted(
        item
        for item, column in items
        if isinstance(item, str) and item != INSTANCES and item[0] != " " and column.any()
    )


def _capacity(fleet: Fleet, key: Key, now: float) -> FreeCapacity:
    return instance_sets(fleet, key, now).capacity()


def _filters(capacity: FreeCapacity) -> list[Filter]:
    return capacity.filters(capacity.service.facts.revision)


def _refusals(filters: list[Filter], slot: int) -> list[Refusal]:
    return [rule.why_not(slot)._asdict() for rule in filters if not rule.passes[slot]]


def _slots(fleet: Fleet, hosts: Sequence[str] | None = None) -> Ints:
    """All hosts by name, or those of these that exist, in the order given."""
    if hosts is None:
        return fleet.hosts.sorted_slots(fleet.hosts.exists)
    return np.array([slot for slot in map(fleet.hosts.find, hosts) if slot is not None], np.int64)
