"""Capacity advice: which hosts to add, so that every pending instance gets a place.

An estimate adds hosts for one service after another. A plan with those hosts then checks it, and
further plans take away the hosts that turn out not to be needed.
"""

from bisect import bisect_left
from collections import Counter
from functools import partial

from placement.engine.admission.references import require_host
from placement.engine.planning.answers import Addition, Needed
from placement.engine.planning.host_kinds import (
    Catalogue,
    HostKind,
    add_hosts,
    capacity_of,
    per_host_services,
)
from placement.engine.planning.trials import is_managed, place_pending, placing_order
from placement.engine.reconcile.forecast import Forecast
from placement.engine.reconcile.returning import returning_instances
from placement.engine.reconcile.stepper import instance_sets
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.engine.wording import counted, listed, quantity
from placement.spec import limits

ESTIMATES = 8  # how often hosts are added for what the last plan left without a place
SERVICE_EFFORT = 100  # planning a service takes about as long as placing this many instances


def hosts_needed(fleet: Fleet, like: str | None, now: float) -> Needed:
    """The hosts to add, and what they would not help. They are copies of `like`, or else of
    whichever of the fleet's hosts suit, in the domains where they are needed."""
    if like:
        require_host(fleet, like, "like")
    pending = _unplaced(fleet, [key for key in fleet if is_managed(fleet, key)], now)
    needed: Needed = {
        "like": like,
        "hosts": 0,
        "add": [],
        "pending": pending.total(),
        "unhelped": [],
    }
    if pending:
        search = _Search(fleet, pending, Catalogue(fleet, like, now), now)
        search.grow()
        search.trim()
        needed["hosts"] = search.hosts.total()
        needed["add"] = search.additions()
        needed["unhelped"] = [
            {"project": key.project, "service": key.name, "unplaced": n, "reason": search.why(key)}
            for key, n in sorted(search.left.items())
        ]
    return needed


def _unplaced(fleet: Fleet, keys: list[Key], now: float) -> Counter[Key]:
    return +Counter({key: instance_sets(fleet, key, now).unplaced for key in keys})


class _Search:
    """`left` is always what the plan with `hosts` leaves without a place."""

    def __init__(
        self, fleet: Fleet, pending: Counter[Key], catalogue: Catalogue, now: float
    ) -> None:
        self.fleet, self.catalogue, self.now = fleet.copy(), catalogue, now
        self.per_host = per_host_services(fleet)
        self.keys = sorted({*pending, *self.per_host})
        for key in self.keys:
            # A first deploy that is held places nothing, however many hosts there are.
            if fleet.service(key).facts.last_good is None:
                self.fleet.amend(key, held=False, skip_steps=True)
        effort = pending.total() + SERVICE_EFFORT * len(self.keys)
        self._trims_left = limits.ADVISED_EFFORT // effort
        self.hosts: Counter[HostKind] = Counter()
        self.planned, self.left = self._plan(self.hosts)

    def grow(self) -> None:
        hosts, planned, left = self.hosts, self.planned, self.left
        for _ in range(ESTIMATES):
            if not (more := self._estimate(planned, left, limits.ADVISED_HOSTS - hosts.total())):
                return
            planned, left = self._plan(hosts := hosts + more)
            if self._could_be_helped(left) < self._could_be_helped(self.left):
                self.hosts, self.planned, self.left = hosts, planned, left

    def trim(self) -> None:
        for kind, number in reversed(list(self.hosts.items())):
            if self._try_with(kind, number - 1):
                bisect_left(range(number - 1), True, key=partial(self._try_with, kind))

    def _try_with(self, kind: HostKind, number: int) -> bool:
        """Go on with only this many of the kind, if they place as much."""
        if not self._trims_left:
            return False
        self._trims_left -= 1
        hosts = +Counter({**self.hosts, kind: number})
        planned, left = self._plan(hosts)
        if enough := self._could_be_helped(left) <= self._could_be_helped(self.left):
            self.hosts, self.planned, self.left = hosts, planned, left
        return enough

    def _could_be_helped(self, left: Counter[Key]) -> int:
        """How many of these instances more hosts could place. That leaves out per_host services."""
        return left.total() - sum(left[key] for key in self.per_host)

    def _plan(self, hosts: Counter[HostKind]) -> tuple[Fleet, Counter[Key]]:
        grown = self.fleet.copy()
        add_hosts(grown, dict(sorted(hosts.items())))
        ending = Forecast(grown, self.keys, self.now).fleet
        return ending, _unplaced(ending, self.keys, self.now)

    def _estimate(self, trial: Fleet, left: Counter[Key], most: int) -> Counter[HostKind]:
        """Up to `most` more hosts. Large instances go first, and small ones fill the gaps."""
        trial, found = trial.copy(), Counter[HostKind]()
        keys = sorted(left.keys() - self.per_host, key=self._size, reverse=True)
        for key in placing_order(trial, keys):
            pending = place_pending(trial, key, self.now)
            while pending and (room := most - found.total()):
                more = _at_most(self.catalogue.next_hosts(trial, key, pending), room)
                grown = trial.copy()
                add_hosts(grown, more)
                for other in self.per_host if more else ():
                    place_pending(grown, other, self.now)
                if (after := place_pending(grown, key, self.now)) == pending:
                    break
                trial, found, pending = grown, found + more, after
        return found

    def _size(self, key: Key) -> tuple[int, int, int, Key]:
        resources = self.fleet.service(key).target.resources
        return len(resources), resources.get("cpu", 0), resources.get("memory", 0), key

    def additions(self) -> list[Addition]:
        spread = (
            rule.key for key in self.keys for rule in self.fleet.service(key).placement.spread
        )
        shown = {"zone", *spread}
        found = [_addition(self.fleet, kind, number, shown) for kind, number in self.hosts.items()]
        return sorted(found, key=lambda each: (each["labels"].get("zone", ""), each["like"]))

    def why(self, key: Key) -> str:
        if key in self.per_host:
            return "It runs on each host, and needs room on the present ones"
        if returning_instances(instance_sets(self.fleet, key, self.now)):
            return "It can start only on the host that has its data"
        return self.catalogue.why_none_helps(key) or (
            f"No plan with up to {limits.ADVISED_HOSTS:,} more hosts has a place for it"
        )


def _at_most(hosts: Counter[HostKind], most: int) -> Counter[HostKind]:
    """Each kind is cut by the same share."""
    total = max(most, hosts.total())
    return +Counter({kind: number * most // total for kind, number in hosts.items()})


def _addition(fleet: Fleet, kind: HostKind, number: int, shown_labels: set[str]) -> Addition:
    labels = {**fleet.hosts.documents[fleet.hosts.slots[kind.like]].labels, **dict(kind.labels)}
    capacity = capacity_of(fleet, kind.like)
    where = ", ".join(f"{key}={labels[key]}" for key in sorted(shown_labels & labels.keys()))
    sizes = [
        f"{quantity(name, n)} {name}"
        for name, n in sorted(capacity.items())
        if n and name != "instances"
    ]
    message = f"Add {counted(number, 'host')} like {kind.like}"
    message += f" in {where}" if where else ""
    message += f", with {listed(sizes, 5)}." if sizes else "."
    return {
        "like": kind.like,
        "hosts": number,
        "labels": labels,
        "capacity": capacity,
        "message": message,
    }
