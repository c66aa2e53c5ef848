"""Which of the services that wait for room could use what has become free on some hosts."""

from collections.abc import Iterable
from functools import cache

from placement.engine.arrays import rows_of
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Key


def helped_by_room(fleet: Fleet, hosts: Iterable[str], waiting: Iterable[Key]) -> list[Key]:
    """It may name too many, but leaves out only those that none of the hosts has room for."""
    there = fleet.hosts.named(hosts)
    if not len(slots := rows_of(there)):
        return []

    @cache
    def has_room(needs: frozenset[tuple[str, int]]) -> bool:
        fitting = slots
        for name, amount in needs:
            reserved = fleet.allocated.reserved(name, len(there))
            fitting = fitting[fleet.hosts.capacity(name)[fitting] - reserved[fitting] >= amount]
        return len(fitting) > 0

    def is_helped(service: StoredService) -> bool:
        if service.facts.held or service.placement.disabled_filters:
            return True
        for revision in service.facts.revisions.values():
            if has_room(revision.amounts):
                return True
        # An instance that is there already needs only the difference, or waits for others to leave.
        in_use = fleet.instance_table(service.key).host
        return len(in_use) > 0 and bool(there.take(in_use).any())

    return [key for key in waiting if key in fleet and is_helped(fleet.service(key))]
