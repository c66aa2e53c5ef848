"""Which of the services that wait for room could use what has become free on some hosts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, rows_of
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key


class WaitingForRoom:
    """Grouped by what they need, since every exit of an instance asks. It never changes."""

    def __init__(self, fleet: Fleet, keys: Iterable[Key]) -> None:
        self._keys = [key for key in keys if key in fleet]
        self.keys = frozenset(self._keys)
        self._any_room: set[Key] = set()
        self._by_need: dict[frozenset[tuple[str, int]], set[Key]] = defaultdict(set)
        for service in map(fleet.service, self._keys):
            if service.facts.held or service.placement.disabled_filters:
                self._any_room.add(service.key)
            for revision in service.facts.revisions.values():
                self._by_need[revision.amounts].add(service.key)
        # For each of their instances: its host, and its service's position in `_keys`.
        hosts = [fleet.instance_table(key).host for key in self._keys]
        self._hosts = np.concatenate([NO_ROWS, *hosts])
        self._owners = np.arange(len(hosts)).repeat([len(each) for each in hosts])

    def after(self, fleet: Fleet, changed: Mapping[Key, bool]) -> "WaitingForRoom":
        """`changed` has the services that have changed, and whether each waits now."""
        waiting = {key for key, waits in changed.items() if waits}
        if not waiting and self.keys.isdisjoint(changed):
            return self
        return WaitingForRoom(fleet, self.keys.difference(changed) | waiting)

    def helped_by(self, fleet: Fleet, hosts: Iterable[str]) -> set[Key]:
        """It may name too many, but leaves out only those that none of the hosts has room for."""
        there = fleet.hosts.named(hosts)
        if not self.keys or not len(slots := rows_of(there)):
            return set()

        @cache
        def free(name: str) -> tuple[Ints, int]:
            reserved = fleet.allocated.reserved(name, len(there))
            amounts = fleet.hosts.capacity(name)[slots] - reserved[slots]
            return amounts, int(amounts.max())

        def has_room(need: frozenset[tuple[str, int]]) -> bool:
            for name, amount in need:
                if amount > free(name)[1]:
                    return False
            return bool(np.all([free(name)[0] >= amount for name, amount in need], axis=0).any())

        # An instance that is there already needs only the difference, or waits for others to leave.
        present = {self._keys[owner] for owner in self._owners[there.take(self._hosts)].tolist()}
        fitting = (keys for need, keys in self._by_need.items() if has_room(need))
        return self._any_room.union(present, *fitting)
