"""Finds the host on which the lowest and fewest evictions make room for one instance.

Hosts are compared by the highest priority that would be evicted there, then by the number of
evictions, then by the sum of their priorities, and then by how many would stop and not move.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, Floats, Ints, Mask, rows_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.reconcile.victims import (
    ChosenVictim,
    Victims,
    is_evictable,
    partners_to_spare,
)
from placement.engine.state.allocated import Requests
from placement.engine.state.fleet import StoredService
from placement.engine.state.instances import REMOVE
from placement.engine.state.values import Key, Victim

HOSTS_COMPARED = 5  # of those that need equally many evictions; trying one is slow


class Room(NamedTuple):
    host: int
    evictions: list[ChosenVictim]
    stopping: tuple[Victim, ...] = ()  # evicted earlier, and not yet gone


class RoomSearch:
    """The instances on `hosts` as columns, sorted by host. `holds` has what each one reserves of
    each thing that is needed."""

    def __init__(
        self, victims: Victims, needs: Requests, hosts: Mask, claimant: StoredService
    ) -> None:
        self.victims, self.fleet, self.needs = victims, victims.fleet, needs
        self.services = self.fleet.services()
        self.owner_of = {service.key: index for index, service in enumerate(self.services)}
        tables = [self.fleet.instance_table(service.key) for service in self.services]
        rows = [rows_of(hosts[table.host]) for table in tables]
        pairs = list(zip(tables, rows, strict=True))
        host = np.concatenate([NO_ROWS, *(table.host[each] for table, each in pairs)])
        order = host.argsort(kind="stable")
        self.host, self.row = host[order], np.concatenate(rows)[order]
        self.owner = np.arange(len(rows)).repeat([len(each) for each in rows])[order]
        self.holds = np.concatenate(list(map(self._held, self.services, rows)))[order]
        self.priority = np.array([*map(self.fleet.priority, self.services)])[self.owner]

        # What is going anyway will free its room, and nothing need be evicted for that.
        self.going = np.concatenate([table.goal[each] == REMOVE for table, each in pairs])[order]
        self.going[self._positions_of(self.fleet.victims())] = True
        self.going[self._positions([(each.key, each.row) for each in victims.chosen])] = True
        priority, spared = self.fleet.priority(claimant), partners_to_spare(self.fleet, claimant)
        evictable = [is_evictable(self.fleet, service, priority) for service in self.services]
        allowed = np.array(evictable) & [each.key not in spared for each in self.services]
        self.open = allowed[self.owner] & ~self.going

    def find(self, capacity: FreeCapacity, hosts: Mask) -> Room | None:
        short = self._short(capacity)
        tie_break = capacity.on_each(capacity.staying) * len(hosts) + capacity.hosts.order.ranks
        if len(free := rows_of(hosts & ~short.any(axis=1))):
            return Room(int(free[tie_break[free].argmin()]), [])
        for level in np.unique(self.priority[self.open & hosts[self.host]]).tolist():
            if rooms := list(self._rooms(hosts, short, level, tie_break)):
                return min(rooms, key=self._cost)
        return None

    def keep(self, capacity: FreeCapacity, host: int, victims: Sequence[Victim]) -> Room | None:
        """The room of an earlier claim, with those of its victims that it still needs."""
        found = self._positions_of(victims)
        candidates = found[self.open[found] & (self.host[found] == host)]
        return self._on(host, candidates, self._short(capacity)[host], under_way=True)

    def evict(self, room: Room) -> None:
        positions = self._positions([(each.key, each.row) for each in room.evictions])
        self.going[positions], self.open[positions] = True, False
        self.victims.chosen += room.evictions

    def _positions_of(self, victims: Iterable[Victim]) -> Ints:
        rows = ((v.key, self.fleet.instance_table(v.key).rows.get(v.instance)) for v in victims)
        return self._positions([(key, row) for key, row in rows if row is not None])

    def _rooms(self, hosts: Mask, short: Floats, level: int, tie_break: Ints) -> Iterator[Room]:
        """The best few that evict no priority above `level`."""
        candidates = self.open & (self.priority <= level)
        largest = np.zeros_like(short)
        np.maximum.at(largest, self.host[candidates], self.holds[candidates])
        possible = rows_of(hosts & (self._sum(candidates, len(hosts)) >= short).all(axis=1))
        # No host can do with fewer evictions than this, so most are never tried.
        at_least = np.ceil(short / np.maximum(largest, 1)).max(axis=1)
        sizes: list[int] = []
        for host in possible[np.lexsort((tie_break[possible], at_least[possible]))].tolist():
            if sizes and (at_least[host], len(sizes)) >= (min(sizes), HOSTS_COMPARED):
                return
            there = self._all_on(host)
            there = there[self.open[there] & candidates[there]]
            if room := self._on(host, there, short[host]):
                sizes.append(len(room.evictions))
                yield room

    def _on(self, host: int, among: Ints, short: Floats, *, under_way: bool = False) -> Room | None:
        """Takes the instance that covers most of what is lacking, until nothing is."""
        chosen: list[int] = []
        evictions: list[ChosenVictim] | None = []
        while (left := np.maximum(short - self.holds[chosen].sum(axis=0), 0)).any():
            if (self.holds[among].sum(axis=0) < left).any():
                return None
            covered = (np.minimum(self.holds[among], left) / np.maximum(short, 1)).sum(axis=1)
            size = (self.holds[among] / np.maximum(short, 1)).sum(axis=1)
            age = np.array([self._order(each) for each in among.tolist()])
            best = int(among[np.lexsort((age, size, self.priority[among], -covered))[0]])
            among = among[among != best]
            if evictions := self._try([*chosen, best], host, under_way):
                chosen.append(best)
            else:
                self._close_if_exhausted(int(self.owner[best]))
                among = among[self.open[among]]
        for each in chosen[:-1]:  # a later choice may have made an earlier one needless
            fewer = [other for other in chosen if other != each]
            enough = (self.holds[fewer].sum(axis=0) >= short).all()
            if enough and (without := self._try(fewer, host, under_way)):
                chosen, evictions = fewer, without
        return Room(host, evictions or [])

    def _try(self, positions: list[int], host: int, under_way: bool) -> list[ChosenVictim] | None:
        instances = [(self.services[self.owner[at]].key, int(self.row[at])) for at in positions]
        return self.victims.try_evicting(instances, host, under_way=under_way)

    def _order(self, position: int) -> int:
        """Among equals, an instance that is not ready is evicted first, and then the youngest."""
        table = self.fleet.instance_table(self.services[self.owner[position]].key)
        row = self.row[position]
        return -int(table.order[row]) - (2**62 if table.ready_at[row] == np.inf else 0)

    def _close_if_exhausted(self, owner: int) -> None:
        key = self.services[owner].key
        if self.victims.is_exhausted(key):
            own = rows_of(self.owner == owner)
            self.open[own[self.victims.others[key].available[self.row[own]]]] = False

    def _cost(self, room: Room) -> tuple[int, int, int]:
        services = (self.fleet.service(each.key) for each in room.evictions)
        stops = sum(each.to is None for each in room.evictions)
        return len(room.evictions), sum(map(self.fleet.priority, services)), stops

    def _short(self, capacity: FreeCapacity) -> Floats:
        """By host, how much of each need is lacking once what is going has gone."""
        lacking = [
            amount - capacity.free(item).astype(float) for item, amount in self.needs.items()
        ]
        return np.maximum(np.column_stack(lacking) - self._sum(self.going, len(capacity.hosts)), 0)

    def _sum(self, instances: Mask, size: int) -> Floats:
        hosts = self.host[instances]
        return np.column_stack([np.bincount(hosts, each, size) for each in self.holds[instances].T])

    def _held(self, service: StoredService, rows: Ints) -> Floats:
        numbers = self.fleet.instance_table(service.key).revision[rows]
        holds = np.zeros((len(rows), len(self.needs)))
        for number in set(numbers.tolist()):
            requests = service.requests(number)
            holds[numbers == number] = [requests.get(item, 0) for item in self.needs]
        return holds

    def _all_on(self, host: int) -> Ints:
        return np.arange(*self.host.searchsorted([host, host + 1]))

    def _positions(self, instances: Sequence[tuple[Key, int]]) -> Ints:
        found = [NO_ROWS]
        for key, row in instances:
            there = self._all_on(int(self.fleet.instance_table(key).host[row]))
            found.append(
                there[(self.owner[there] == self.owner_of[key]) & (self.row[there] == row)]
            )
        return np.concatenate(found)
