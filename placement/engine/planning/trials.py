"""Trying things on a copy of the fleet: losing or draining hosts, and placing instances at once."""

from collections.abc import Iterable
from dataclasses import replace

from placement.engine.admission.host_events import lost_long_ago
from placement.engine.admission.merging import with_fields
from placement.engine.placing.choice import choose
from placement.engine.placing.conditions import missing_policies
from placement.engine.placing.hardest_first import hardest_first
from placement.engine.reconcile.returning import returning_instances
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Instance, Key


def is_managed(fleet: Fleet, key: Key) -> bool:
    service = fleet.service(key)
    idle = service.facts.deleted or service.document.unmanaged
    return not (idle or missing_policies(fleet, service))


def placing_order(fleet: Fleet, keys: Iterable[Key]) -> list[Key]:
    """The hardest first, but those with `beside` last: they fit only once the other is placed."""
    return sorted(
        hardest_first(fleet, keys), key=lambda key: bool(fleet.service(key).placement.beside)
    )


def place_pending(fleet: Fleet, key: Key, now: float) -> int:
    """Place as many of the service's pending instances as fit. Returns how many are left."""
    sets, revision = instance_sets(fleet, key, now), fleet.service(key).facts.revision
    free_to_place = sets.unplaced - len(returning_instances(sets))
    hosts = fleet.hosts.names_of(choose(sets.capacity(), revision, free_to_place).hosts)
    first = int(sets.table.order.max(initial=0)) + 1
    added = [Instance(f"+{n}", host, revision, n) for n, host in enumerate(hosts, first)]
    fleet.put_instances(key, added)
    return sets.unplaced - len(hosts)


def lose_hosts(fleet: Fleet, slots: Iterable[int], now: float) -> None:
    """Make them silent for longer than any `when_lost`."""
    hosts, since = fleet.hosts, lost_long_ago(now)
    for slot in slots:
        facts = replace(hosts.facts[slot], reachable=False, lost_at=since)
        fleet.put_host(hosts.documents[slot], facts)


def drain_hosts(fleet: Fleet, slots: Iterable[int]) -> None:
    hosts = fleet.hosts
    for slot in slots:
        fleet.put_host(with_fields(hosts.documents[slot], state="draining"), hosts.facts[slot])
