"""The hosts' free capacity, and the filters that depend on what is on them already."""

from copy import copy

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask
from placement.engine.placing.agents import agent_filters
from placement.engine.placing.eligibility import Eligibility
from placement.engine.placing.filters import Filter
from placement.engine.placing.spread import Skew, TopologySpread
from placement.engine.state.allocated import COUNTED, INSTANCES, USUAL_RESOURCES, Item, Requests
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Refusal
from placement.engine.wording import quantity


class FreeCapacity:
    """The hosts as one service sees them, with what its step has reserved so far."""

    def __init__(
        self, fleet: Fleet, service: StoredService, eligibility: Eligibility, staying: Ints
    ) -> None:
        self.fleet, self.hosts, self.service = fleet, fleet.hosts, service
        self.eligibility = eligibility
        self.allocated = fleet.allocated.copy()
        self.present = fleet.instance_table(service.key).host  # of each instance, even stopping
        self.staying = staying  # the host of each instance of the final layout
        self.barred: Mask | None = None  # hosts in waves that have not opened
        self._any_resources = "resources" in service.placement.disabled_filters
        self._unaccounted: list[tuple[Ints, Requests]] = []
        self._free: dict[Item, Ints] = {}  # replaced when it is outdated, so copies may share it
        if fleet.claims:  # room that others have claimed, unless this service outranks them
            for claimant, claim in fleet.claims_above(fleet.priority(service) - 1):
                if claimant != service.key and claim.host in self.hosts.slots:
                    self.grow(np.array([self.hosts.slots[claim.host]]), dict(claim.needs))

    def take(self, hosts: Ints, requested: Requests, *, replacing: bool = False) -> None:
        """Reserve capacity for new instances. Those `replacing` others change no layout."""
        self.grow(hosts, requested)
        self.present = np.concatenate([self.present, hosts])
        if not replacing:
            self.staying = np.concatenate([self.staying, hosts])

    def grow(self, hosts: Ints, more: Requests) -> None:
        self._unaccounted.append((hosts, more))
        self._free = {}

    def discount(self, hosts: Ints) -> None:
        """Leave one instance for each entry out of the final layout. It keeps what it holds."""
        layout = np.maximum(self.on_each(self.staying) - self.on_each(hosts), 0)
        self.staying = np.arange(len(layout)).repeat(layout)

    def copy(self) -> "FreeCapacity":
        other = copy(self)
        other.allocated, other._unaccounted = self.allocated.copy(), self._unaccounted.copy()
        return other

    def with_any_resources(self) -> "FreeCapacity":
        """As if no host were ever short of a resource."""
        other = self.copy()
        other._any_resources = True
        return other

    def on_each(self, hosts: Ints) -> Ints:
        return np.bincount(hosts, minlength=len(self.hosts))

    def reserved(self, item: Item) -> Ints:
        # Most steps never look again after they have chosen, so reserve only when one does.
        while self._unaccounted:
            self.allocated.reserve(*self._unaccounted.pop(), len(self.hosts))
        return self.allocated.reserved(item, len(self.hosts))

    def free(self, item: Item) -> Ints:
        """To read only."""
        if item not in self._free:
            whole = 1 if isinstance(item, int) else self.hosts.capacity(item)
            self._free[item] = whole - self.reserved(item)
        return self._free[item]

    def checked(self, needs: Requests) -> dict[Item, int]:
        """The requests that have to fit."""
        return {
            item: amount
            for item, amount in needs.items()
            if isinstance(item, int) or not (self._any_resources or item == COUNTED)
        }

    def skews(self) -> list[Skew]:
        rules, eligibility = self.service.placement.spread, self.eligibility
        if not rules:
            return []
        in_use = self.staying[eligibility.spread_over[self.staying]]
        parts = zip(rules, eligibility.domains.codes, eligibility.counted_domains, strict=True)
        return [Skew(*part, in_use) for part in parts]

    def filters(self, revision: int, *, overlapping: bool = False) -> list[Filter]:
        """Every filter, in the order in which refusals are counted."""
        needs = self.checked(self.service.requests(revision))
        return [
            *self.eligibility.filters,
            *agent_filters(self.fleet, self.service, revision),
            EnoughResources(self, needs),
            PortFree(self, needs),
            self.eligibility.affinity,
            BelowLimit(self, overlapping),
            TopologySpread(self.hosts, self.skews()),
        ]

    def fits(self, revision: int, *, overlapping: bool = False, among: Mask | None = None) -> Mask:
        """The hosts that pass every filter but the skew, which changes with each instance. `among`
        stands in for the hosts that accept the service."""
        needs = self.checked(self.service.requests(revision))
        accepting = self.eligibility.accepts if among is None else among
        fits = accepting & self.eligibility.domains.labelled
        for rule in agent_filters(self.fleet, self.service, revision):
            fits &= rule.passes
        for item, amount in needs.items():
            fits &= self.free(item) >= amount
        for limit, hosts in self.limits(overlapping):
            fits &= self.on_each(hosts) < limit
        return fits if self.barred is None else fits & ~self.barred

    def slots(self, revision: int, *, overlapping: bool = False) -> Ints:
        """How many more each host could hold, if it passes at all."""
        slots = self.holds(self.checked(self.service.requests(revision)))
        for limit, hosts in self.limits(overlapping):
            slots = np.minimum(slots, limit - self.on_each(hosts))
        return slots

    def holds(self, needs: Requests) -> Ints:
        """How many times each host has this much free."""
        times = np.full(len(self.hosts), UNLIMITED)
        for item, amount in needs.items():
            each = np.array(amount, object if amount > UNLIMITED else np.int64)
            times = np.minimum(times, np.maximum(self.free(item), 0) // each)
        return times.astype(np.int64, copy=False)

    def limits(self, overlapping: bool = False) -> list[tuple[int, Ints]]:
        """The limits for each host, with the instances that count. per_host allows an overlap."""
        document, most = self.service.document, self.service.placement.max_per_host
        limits = [(most, self.present)] if most else []
        if document.per_host is not None and not overlapping:
            limits.append((document.per_host, self.present if document.stateful else self.staying))
        return limits


class EnoughResources(Filter):
    name, label = "resources", "with room"

    def __init__(self, capacity: FreeCapacity, needs: Requests) -> None:
        self.hosts = capacity.hosts
        resources = sorted((item for item in needs if isinstance(item, str)), key=_usual_order)
        self.needs = [(name, needs[name], capacity.free(name)) for name in resources]
        # Reservations count: an instance that is still starting will soon use its share.
        enough = [free >= amount for _, amount, free in self.needs]
        self.passes = np.logical_and.reduce([capacity.hosts.exists, *enough])

    def why_not(self, host: int) -> Refusal:
        short = [(name, need, int(free[host])) for name, need, free in self.needs]
        short = [(name, need, max(free, 0)) for name, need, free in short if free < need]
        messages, details = [], []
        for name, need, free in short:
            if name == INSTANCES:
                messages.append("Too many instances")
                details.append(f"holds at most {self.hosts.capacity(name)[host]:,}")
            else:
                which = f"{name} " if len(short) > 1 else ""
                messages.append(f"Insufficient {name}")
                details.append(f"{which}needs {quantity(name, need)}, {quantity(name, free)} free")
        return Refusal(self.name, ", ".join(messages), "; ".join(details))

    def kinds(self) -> Ints:
        kinds = np.zeros(len(self.hosts), np.int64)
        for _, amount, free in self.needs:
            kinds = kinds * 3 + (free < amount)
        return kinds


def _usual_order(resource: str) -> tuple[int, str]:
    usual = USUAL_RESOURCES
    return usual.index(resource) if resource in usual else len(usual), resource


class PortFree(Filter):
    name, label = "ports", "with its port free"

    def __init__(self, capacity: FreeCapacity, needs: Requests) -> None:
        self.hosts = capacity.hosts
        self.free = {item: capacity.reserved(item) == 0 for item in needs if isinstance(item, int)}
        self.passes = np.logical_and.reduce([capacity.hosts.exists, *self.free.values()])

    def why_not(self, host: int) -> Refusal:
        port = next(port for port, free in self.free.items() if not free[host])
        name = f"UDP port {-port}" if port < 0 else f"Port {port}"
        return Refusal(self.name, f"{name} is taken", "another instance there has this fixed port")

    def kinds(self) -> Ints:
        kinds = np.zeros(len(self.hosts), np.int64)
        for port, free in reversed(self.free.items()):
            kinds[~free] = port
        return kinds


class BelowLimit(Filter):
    name, label = "max_per_host", "below the limit per host"

    def __init__(self, capacity: FreeCapacity, overlapping: bool) -> None:
        self.limits = [(most, capacity.on_each(on)) for most, on in capacity.limits(overlapping)]
        below = [running < limit for limit, running in self.limits]
        self.passes = np.logical_and.reduce([capacity.hosts.exists, *below])

    def why_not(self, host: int) -> Refusal:
        limit, running = next((limit, on[host]) for limit, on in self.limits if on[host] >= limit)
        return Refusal(self.name, f"Already runs {running}", f"at most {limit} on each host")

    def kinds(self) -> Ints:
        return np.select([on >= limit for limit, on in self.limits], [on for _, on in self.limits])
