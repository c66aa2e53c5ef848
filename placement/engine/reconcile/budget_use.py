"""How much of a shared budget is in use, and which further stops it allows.

A service uses the budget while it has fewer available instances than its size, for any reason.
Example: max_unavailable 2 over meta (size 3, 2 available) and data (size 4, 5 available during a
surge). meta uses 1 and data none, so data may stop 2: its spare one, and 1 more.

With `per`, what counts is the domains (such as zones) in which those services have unavailable
instances. A host without the label is a domain of its own, and so are instances that have no host.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, Mask, count, mask_of, rows_of
from placement.engine.reconcile.instance_sets import InstanceSets
from placement.engine.reconcile.other_services import OtherServices
from placement.engine.state.instances import HALT
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed
from placement.spec.budgets import Budget
from placement.spec.units import amount_of

UNPLACED = 0  # the domain of instances that have no host

Stops = Mapping[Key, Ints]  # by service, the host of each available instance that is to stop


class BudgetMember:
    """One of a budget's services."""

    def __init__(self, sets: InstanceSets) -> None:
        self.sets, self.name = sets, sets.service.key.name
        self.size = sets.wanted - sets.extra
        self.serving = sets.live & sets.available
        self.spare = count(self.serving) - self.size  # negative while it uses the budget
        self.down = (sets.live | sets.lost) & ~sets.available
        self.unplaced = max(0, self.size - count(self.serving | self.down))

    def on(self, hosts: Mask) -> Ints:
        """The host of each available instance that runs on one of these."""
        slots = self.sets.table.host[self.serving]
        return slots[hosts[slots]]

    def recovers(self, others: OtherServices) -> bool:
        """Whether it is on its way to more available instances, with no person's help."""
        if self.sets.is_changing or self.sets.being_patched.any():
            return True
        return self.unplaced > 0 and others.would_add(self.sets)

    def __str__(self) -> str:
        down = sorted(self.sets.table.read(rows_of(self.down), self.sets.fleet.hosts.names))
        parts = [f"{each.name} on {each.host}" for each in down]
        unplaced = [f"{counted(self.unplaced, 'instance')} not placed"] if self.unplaced else []
        return f"{self.name} ({listed([*unplaced, *parts], 2)})"


class BudgetUse:
    def __init__(self, budget: Budget, services: OtherServices) -> None:
        self.budget, self.services, self.hosts = budget, services, services.fleet.hosts
        keys = (Key(budget.project, name) for name in budget.services)
        self.members = {
            key: BudgetMember(services[key]) for key in keys if services.fleet.wants(key)
        }
        self.users = [each for each in self.members.values() if each.spare < 0]
        self.domains: Ints | None = None  # by host
        if budget.per:
            codes = self.hosts.label(budget.per)
            self.domains = np.where(codes > 0, codes, -1 - np.arange(len(codes)))

    @cached_property
    def allowed(self) -> int:
        """A percentage rounds down, but only 0% allows none."""
        limit = self.budget.max_unavailable
        if isinstance(limit, int):
            return limit
        whole = sum(each.size for each in self.members.values())
        if self.budget.per:
            hosts = [each.sets.table.host[each.sets.live] for each in self.members.values()]
            whole = len(self._domains_of(np.concatenate([NO_ROWS, *hosts])))
        return max(amount_of(limit, whole, round_up=False), int(limit != "0%"))

    @property
    def used(self) -> int:
        return self._used_after({})

    @cached_property
    def recovers(self) -> bool:
        """Whether less of it will be in use, with no person's help."""
        return any(each.recovers(self.services) for each in self.users or self.members.values())

    def allows(self, stops: Stops) -> bool:
        """Stops that leave their services at full size are allowed, however much is in use."""
        return not self._draws(stops) or self._used_after(stops) <= self.allowed

    def allows_for_good(self, stops: Stops) -> bool:
        """For instances that will then have no host. Services stop theirs one after another, so
        with `per` the first one's count as a domain of their own when the next one stops."""
        in_turn = self.budget.per and len(self._among(stops)) > 1
        if in_turn and len(self._disrupted(stops) | {UNPLACED}) > self.allowed:
            return False
        return self.allows(stops)

    def allows_hosts(self, hosts: Mask) -> bool:
        """Whether all its instances on these hosts may stop now."""
        return self.allows({key: each.on(hosts) for key, each in self.members.items()})

    def ever_allows(self, hosts: Mask) -> bool:
        """Whether they could if nothing else were unavailable."""
        stops = np.concatenate([NO_ROWS, *(each.on(hosts) for each in self.members.values())])
        return len(self._domains_of(stops) if self.budget.per else stops) <= self.allowed

    def affordable(self, key: Key, taken: Ints, hosts: Ints) -> Mask:
        """Which of the service's instances on `hosts` may stop, in that order, after `taken`."""
        member = self.members[key]
        if self.domains is None:
            by_others = self.used + min(0, member.spare)
            return np.arange(len(hosts)) < self.allowed - by_others + member.spare - len(taken)
        disrupted = self._disrupted({key: taken}) | self._down_in(member)
        for domain in dict.fromkeys(self.domains[hosts].tolist()):
            if len(disrupted) < self.allowed:
                disrupted.add(domain)
        return np.isin(self.domains[hosts], list(disrupted)) & (len(disrupted) <= self.allowed)

    @cached_property
    def hosts_to_halt(self) -> list[int]:
        """Those of the hosts that are to stop in place whose turn it is. Services that each chose
        their own would use up the budget, and leave no host ready for its reboot."""
        members, size = self.members.values(), len(self.hosts)
        asked = self.hosts.halting & self.hosts.reachable
        left = np.concatenate([NO_ROWS, *(each.on(asked) for each in members)])
        halted = [each.sets.table.host[each.sets.table.goal == HALT] for each in members]
        waiting, begun = mask_of(left, size), mask_of(np.concatenate([NO_ROWS, *halted]), size)
        chosen: list[int] = []
        for group in (waiting & begun, waiting & ~begun):
            for host in self.hosts.sorted_slots(group).tolist():
                if self.allows_hosts(mask_of([*chosen, host], size)):
                    chosen.append(host)
        return chosen

    @property
    def rule(self) -> str:
        """To follow the word "allows"."""
        if not self.allowed:
            return "no instance to be unavailable"
        if self.budget.per:
            return f"disruption in {counted(self.allowed, self.budget.per)} at a time"
        return f"{counted(self.allowed, 'instance')} to be unavailable"

    @property
    def usage(self) -> str:
        """Who is using it, or nothing."""
        if not self.users:
            return ""
        where = ""
        if label := self.budget.per:
            slots = np.concatenate([each.sets.table.host[each.down] for each in self.users])
            labels = (self.hosts.documents[slot].labels for slot in np.unique(slots).tolist())
            values = sorted({f"{label}={each[label]}" for each in labels if label in each})
            where = f" in {listed(values)}" if values else ""
        return f"It is used{where} by {listed([str(each) for each in self.users])}."

    def _draws(self, stops: Stops) -> bool:
        return any(len(stops[key]) > max(0, self.members[key].spare) for key in self._among(stops))

    def _among(self, stops: Stops) -> list[Key]:
        return [key for key, hosts in stops.items() if len(hosts) and key in self.members]

    def _used_after(self, stops: Stops) -> int:
        if self.budget.per:
            return len(self._disrupted(stops))
        return sum(max(0, len(stops.get(key, ())) - m.spare) for key, m in self.members.items())

    def _disrupted(self, stops: Stops) -> set[int]:
        disrupted = set[int]().union(*map(self._down_in, self.users))
        for key in self._among(stops):
            disrupted |= self._domains_of(stops[key]) | self._down_in(self.members[key])
        return disrupted

    def _down_in(self, member: BudgetMember) -> set[int]:
        unplaced = {UNPLACED} if member.unplaced else set()
        return self._domains_of(member.sets.table.host[member.down]) | unplaced

    def _domains_of(self, hosts: Ints) -> set[int]:
        assert self.domains is not None
        return set(self.domains[hosts].tolist())
