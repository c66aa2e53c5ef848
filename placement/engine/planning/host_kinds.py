"""The kinds of host that could be added, and which of them a service needs next."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from placement.engine.admission.merging import with_fields
from placement.engine.arrays import UNLIMITED, Ints, Mask, count
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.placing.spread import TopologySpread
from placement.engine.planning.trials import is_managed, place_pending
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.allocated import USUAL_RESOURCES
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import HostFacts, Key

Labels = tuple[tuple[str, str], ...]


class HostKind(NamedTuple):
    """A copy of an existing host. It has other `labels` if it goes into another domain."""

    like: str
    labels: Labels = ()


def add_hosts(fleet: Fleet, numbers: Mapping[HostKind, int]) -> Ints:
    """Returns their slots. Each name still matches a pattern such as web-*, and no real host can
    have it."""
    slots = []
    for kind, number in numbers.items():
        model, known = (
            fleet.hosts.documents[fleet.hosts.slots[kind.like]],
            fleet.host_facts(kind.like),
        )
        labels = {**model.labels, **dict(kind.labels)}
        facts = HostFacts(agent=known.agent, capacity=known.capacity, root=known.root)
        for _ in range(number):
            name = f"{kind.like}+{len(fleet.hosts.slots)}"
            fleet.put_host(with_fields(model, name=name, state="active", labels=labels), facts)
            slots.append(fleet.hosts.slots[name])
    return np.array(slots, np.int64)


def per_host_services(fleet: Fleet) -> list[Key]:
    keys = (each.key for each in fleet.services() if each.document.per_host)
    return [key for key in keys if is_managed(fleet, key)]


def capacity_of(fleet: Fleet, name: str) -> dict[str, int]:
    host = fleet.hosts.documents[fleet.hosts.slots[name]]
    return fleet.host_facts(name).capacity_with(host)


class Catalogue:
    """One new host of each kind, on a copy of the fleet, with its share of the per_host services.
    The scheduler's own filters then say what such a host could hold."""

    def __init__(self, fleet: Fleet, like: str | None, now: float) -> None:
        self.models, self.now = [like] if like else _one_of_each_kind(fleet), now
        self.fleet = fleet.copy()
        self.slots = add_hosts(self.fleet, dict.fromkeys(map(HostKind, self.models), 1))
        for key in per_host_services(fleet):
            place_pending(self.fleet, key, now)
        self._capacities = [capacity_of(fleet, name) for name in self.models]
        self._out_of_service = ~_in_service(fleet)[[fleet.hosts.slots[n] for n in self.models]]

    def next_hosts(self, trial: Fleet, key: Key, pending: int) -> Counter[HostKind]:
        """Hosts for a service that has run out of room on `trial`. They may not be enough, since
        another of its domains may run out next."""
        capacity = self._capacity(key)
        revision, placement = capacity.service.facts.revision, capacity.service.placement
        holds = (capacity.fits(revision) * capacity.slots(revision))[self.slots]
        suitable = holds.nonzero()[0]
        found: Counter[HostKind] = Counter()
        if not len(suitable):
            return found
        domains, share = _lagging_domains(instance_sets(trial, key, self.now).capacity(), pending)
        ranked = self._ranked(capacity, suitable, -(-share // holds[suitable]))
        keys = [rule.key for rule in placement.spread]
        best = {self._labels(model, keys): model for model in reversed(ranked)}
        for labels in domains:
            model = best.get(labels, ranked[0])
            other = tuple(sorted({*labels} - {*self._labels(model, keys)}))
            found[HostKind(self.models[model], other)] += max(1, share // int(holds[model]))
        return found

    def why_none_helps(self, key: Key) -> str:
        """Why the kind of host that passes the most filters refuses the service, if all do."""
        capacity = self._capacity(key)
        left = self.slots
        for rule in capacity.filters(capacity.service.facts.revision) if len(left) else ():
            if not count(rule.passes[left]):
                _, message, detail = rule.why_not(int(left[0]))
                return f"{message}: {detail}"
            left = left[rule.passes[left]]
        return "" if len(left) else "There is no host yet for new ones to resemble"

    def _capacity(self, key: Key) -> FreeCapacity:
        return instance_sets(self.fleet, key, self.now).capacity()

    def _labels(self, model: int, keys: list[str]) -> Labels:
        labels = self.fleet.hosts.documents[self.slots[model]].labels
        return tuple((key, labels[key]) for key in keys)

    def _ranked(self, capacity: FreeCapacity, models: Ints, needed: Ints) -> list[int]:
        """The best first: a kind that is in service and not set aside for other work, by a taint
        or a resource such as a GPU. Then the one of which the fewest are needed, and the smallest.
        """
        asked = {*USUAL_RESOURCES, *capacity.service.target.resources}
        discouraged = capacity.eligibility.taints.soft_tainted[self.slots]

        def rank(pair: tuple[int, int]) -> tuple[int, ...]:
            model, number = pair
            has = self._capacities[model]
            unused = any(amount for name, amount in has.items() if name not in asked)
            set_aside = self._out_of_service[model], discouraged[model], unused
            return *set_aside, number, has.get("cpu", 0), has.get("memory", 0)

        pairs = zip(models.tolist(), needed.tolist(), strict=True)
        return [model for model, _ in sorted(pairs, key=rank)]


def _in_service(fleet: Fleet) -> Mask:
    return fleet.hosts.reachable & fleet.hosts.in_state("active")


def _one_of_each_kind(fleet: Fleet) -> list[str]:
    """Hosts are of one kind if no rule can tell a copy of one from a copy of the other."""
    hosts = fleet.hosts
    patterns = {service.placement.pattern or "" for service in fleet.services()} - {""}
    matches = [hosts.named_like(pattern) for pattern in patterns]
    slots = hosts.sorted_slots(hosts.exists)
    kinds: dict[object, str] = {}
    for slot in slots[(~_in_service(fleet)[slots]).argsort(kind="stable")].tolist():
        host, facts = hosts.documents[slot], hosts.facts[slot]
        kind = (
            frozenset(host.labels.items()),
            frozenset(capacity_of(fleet, host.name).items()),
            (host.group, host.taints, host.shared, facts.agent, facts.root),
            tuple(each[slot] for each in matches),
        )
        kinds.setdefault(kind, host.name)
    return list(kinds.values())


def _lagging_domains(capacity: FreeCapacity, pending: int) -> tuple[list[Labels], int]:
    """The domains that hold the service back, by their labels, and the fewest of the pending
    instances that each of them must take. A service without a spread has one, with no labels.

    Example: 30 are pending, and zones a, b and c run 4, 4 and 5. Then a and b lag, and each takes
    at least 30 // 3 = 10.
    """
    if not (skews := capacity.skews()):
        return [()], pending
    sizes = [count(domains) for domains in capacity.eligibility.counted_domains]
    finest = skews[sizes.index(max(sizes))]
    allowed = capacity.eligibility.spread_over & TopologySpread(capacity.hosts, skews).passes
    slots = capacity.hosts.sorted_slots(allowed)
    totals = finest.by_host()[slots]
    slots = slots[totals == totals.min(initial=UNLIMITED)]
    firsts = np.sort(np.unique(finest.codes[slots], return_index=True)[1])[:pending]
    hosts = (capacity.hosts.documents[slot] for slot in slots[firsts].tolist())
    domains = [tuple((s.rule.key, host.labels[s.rule.key]) for s in skews) for host in hosts]
    return domains, max(1, pending // max(1, *sizes))
