"""Which services would fall below their floor, or not fit again, if one host or zone were lost.

The floor needs only counting. Whether the lost instances fit again is tried out on a copy of the
fleet: for every zone, and for those hosts whose loss the free room does not already decide.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest
from typing import Literal

import numpy as np

from placement.engine.arrays import NO_ROWS, Ints, count, rows_of
from placement.engine.placing.eligibility import replace_after
from placement.engine.planning.answers import Resilience, Risk
from placement.engine.planning.trials import is_managed, lose_hosts, place_pending, placing_order
from placement.engine.reconcile.budget import budget_of
from placement.engine.reconcile.forecast import Forecast
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.allocated import COUNTED
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import counted
from placement.spec import limits

ZONE = "zone"
Unit = Literal["host", "zone"]


class _Exposure:
    """What one service has to lose. A host is known by its slot, and a zone by its code."""

    def __init__(self, fleet: Fleet, key: Key, now: float) -> None:
        self.key, self.sets = key, (sets := instance_sets(fleet, key, now))
        service = sets.service
        # Instances that still start count, or the answer would change with every step of a rollout.
        up = sets.live & ~sets.down & (sets.staying | (sets.table.replacement_revision == 0))
        self.hosts: Ints = sets.table.host[up & ~sets.superseded]
        # A per_host service wants no instance on a host that is lost.
        size = sets.wanted - sets.extra if sets.per_host is None else 0
        budget = budget_of(service.rollout, size, stateful=sets.stateful)
        self.floor = max(0, size - budget.unavailable)
        self.replaced = replace_after(service) is not None and is_managed(fleet, key)
        self.may_evict = fleet.outranks_some(fleet.priority(service))
        self.unplaced: dict[Unit, dict[int, int]] = {"host": {}, "zone": {}}

    def note(self, unit: Unit, which: int, unplaced: int) -> None:
        if unplaced > 0:
            self.unplaced[unit][which] = unplaced

    def doubtful_hosts(self) -> Ints:
        """Those whose loss has to be tried out, the worst first. Notes those that surely leave
        instances without a place.

        Example: a host runs 12 instances of all services. Each takes room on one other host, so
        a service that has room on 12 others, in each of its domains, fits again in any case.
        """
        capacity, service = self.sets.capacity(), self.sets.service
        fits, rules = capacity.fits(service.facts.revision), capacity.eligibility
        with_room = [count(fits)]
        for codes, in_use in zip(rules.domains.codes, rules.counted_domains, strict=True):
            with_room += np.bincount(codes[fits], minlength=len(in_use))[rows_of(in_use)].tolist()
        hosts, own = np.unique(self.hosts, return_counts=True)
        displaced = capacity.reserved(COUNTED)[hosts]
        doubtful = displaced > min(with_room) - fits[hosts]
        if not count(doubtful):
            return NO_ROWS
        room = np.minimum(capacity.slots(service.facts.revision), len(self.hosts)) * fits
        lacking = own - (room.sum() - room[hosts])
        worst_first = np.lexsort((-displaced, -lacking))
        # Hosts that have no room now may get some, by eviction or when the service that it is
        # beside moves.
        may_get_room = service.placement.beside or self.may_evict
        if lacking[worst := worst_first[0]] > 0 and not may_get_room:
            self.note("host", int(hosts[worst]), int(lacking[worst]))
            return NO_ROWS
        return hosts[worst_first[doubtful[worst_first]]]


def resilience(fleet: Fleet, now: float) -> Resilience:
    return _Check(fleet, now).run()


class _Check:
    def __init__(self, fleet: Fleet, now: float) -> None:
        self.fleet, self.now = fleet, now
        every = (_Exposure(fleet, key, now) for key in fleet if fleet.wants(key))
        self.services = {each.key: each for each in every if len(each.hosts)}
        self.replaced = [each for each in self.services.values() if each.replaced]
        self.zones = fleet.hosts.label(ZONE)
        # In a fleet that is all in one zone, everyone knows what its loss would do.
        if len(np.unique(self.zones[fleet.hosts.exists])) == 1:
            self.zones = np.zeros_like(self.zones)

    def run(self) -> Resilience:
        complete = [self._try_zones(), self._try_hosts()]
        risks = [risk for each in self.services.values() for risk in self._risks(each)]
        risks.sort(key=lambda risk: (risk["left"] > 0, not risk["unplaced"], risk["lost"]))
        return {"risks": risks, "complete": all(complete)}

    def _try_zones(self) -> bool:
        """False if the limit left some untried."""
        in_zone = defaultdict(list)
        for each in self.replaced:
            for zone in set(self.zones[each.hosts].tolist()) - {0}:
                in_zone[zone].append(each.key)
        effort = 0
        for zone, keys in sorted(in_zone.items(), key=lambda pair: -len(pair[1])):
            if effort >= limits.ZONE_LOSS_TRIALS:
                return False
            effort += len(keys)
            self._try("zone", zone, rows_of(self.zones == zone), keys)
        return True

    def _try_hosts(self) -> bool:
        """Each service's worst host comes before any service's second worst."""
        doubtful = [each.doubtful_hosts().tolist() for each in self.replaced]
        tried, effort = set(), 0
        for hosts in zip_longest(*doubtful):
            for each, slot in zip(self.replaced, hosts, strict=True):
                if slot is None or slot in tried or each.unplaced["host"]:
                    continue
                if effort >= limits.HOST_LOSS_TRIALS:
                    return False
                tried.add(slot)
                keys = [self.replaced[n].key for n in self._services_on(slot)]
                effort += len(keys)
                self._try("host", slot, np.array([slot]), keys)
        return True

    def _services_on(self, slot: int) -> list[int]:
        hosts, owners = self._instances
        return np.unique(owners[hosts == slot]).tolist()

    @cached_property
    def _instances(self) -> tuple[Ints, Ints]:
        """The host of each instance that would be replaced, and its service's place in the list."""
        hosts = [each.hosts for each in self.replaced]
        return np.concatenate(hosts), np.arange(len(hosts)).repeat(list(map(len, hosts)))

    def _try(self, unit: Unit, which: int, slots: Ints, keys: list[Key]) -> None:
        trial = self.fleet.copy()
        lose_hosts(trial, slots.tolist(), self.now)
        placed = trial.copy()
        unplaced = {key: place_pending(placed, key, self.now) for key in placing_order(trial, keys)}
        if any(number and self.services[key].may_evict for key, number in unplaced.items()):
            forecast = Forecast(trial, keys, self.now)
            known = forecast.services.keys() & self.services.keys()
            unplaced = {key: forecast.ending(key).sets.unplaced for key in known}
        for key, number in unplaced.items():
            self.services[key].note(unit, which, number - self.services[key].sets.unplaced)

    def _risks(self, each: _Exposure) -> Iterator[Risk]:
        """For hosts and for zones: the loss that leaves the fewest, and the one after which the
        most have no place. These are often the same."""
        units: dict[Unit, Ints] = {"host": each.hosts, "zone": self.zones[each.hosts]}
        for unit, places in units.items():
            held = Counter(places.tolist())
            if unit == "zone":
                del held[0]  # hosts without the label
            unplaced = each.unplaced[unit]
            worst = set()
            if unplaced:
                worst.add(max(unplaced, key=lambda which: (unplaced[which], held[which])))
            if held:
                fullest = max(held, key=lambda which: (held[which], which in worst))
                if len(places) - held[fullest] < max(each.floor, 1):
                    worst.add(fullest)
            for which in sorted(worst):
                name = self._name(unit, which)
                yield _risk(each, unit, name, len(places) - held[which], unplaced.get(which, 0))

    def _name(self, unit: Unit, which: int) -> str:
        hosts = self.fleet.hosts
        if unit == "host":
            return hosts.names[which]
        return hosts.documents[int((self.zones == which).argmax())].labels[ZONE]


def _risk(each: _Exposure, unit: Unit, name: str, left: int, unplaced: int) -> Risk:
    effect = f"leave {left:,} of {counted(len(each.hosts), 'instance')}"
    if not left:
        effect = "take it down"
    elif left < each.floor:
        effect += f", below its floor of {each.floor:,}"
    if unplaced > len(each.hosts) - left:
        effect += f", and after evictions {unplaced:,} would find no other place"
    elif unplaced:
        effect += f", and {unplaced:,} would find no other place"
    elif not each.replaced:
        effect += f", until the {unit} returns"
    return {
        "project": each.key.project,
        "service": each.key.name,
        "lost": unit,
        "name": name,
        "instances": len(each.hosts),
        "left": left,
        "floor": each.floor,
        "unplaced": unplaced,
        "message": f"Losing {unit} {name} would {effect}.",
    }
