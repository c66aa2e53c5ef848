"""Named resources, such as GPUs. They are wasted on a host that has no cpu or memory left to go
with them, and a large request finds no host once every host has given some away."""

from collections import Counter
from functools import cached_property, reduce

import numpy as np

from placement.engine.arrays import Floats, Ints, rows_of
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.state.allocated import USUAL_RESOURCES
from placement.engine.state.fleet import Fleet
from placement.engine.state.hosts import HostTable
from placement.engine.state.values import HostFacts
from placement.spec import limits
from placement.spec.inventory import Host

COMPANIONS = ("cpu", "memory")
KEPT_WHOLE = 16  # one in so many of the hosts that have the most of a resource
# A service may put one in so many more of its instances on another host:
TO_KEEP_WHOLE, TO_STRAND_NOTHING = 100, 200


class Scarce:
    """One named resource. Amounts are in units of the most of it that any host offers.

    A host's cpu and memory are converted to those units: all of its cpu is worth all of its GPUs.
    If it has more cpu for each GPU than is usual in the fleet, the rest is spare.
    """

    def __init__(self, hosts: HostTable, name: str) -> None:
        self.hosts, self.name = hosts, name
        offered = hosts.capacity(name).astype(np.float64)
        self.size = offered / offered.max()
        self.worth: dict[str, Floats] = {}
        self.spare: dict[str, Floats] = {}
        for each in (name, *COMPANIONS):
            whole = hosts.capacity(each).astype(np.float64)
            if (both := (whole > 0) & (offered > 0)).any():
                own = np.divide(self.size, whole, out=np.zeros(len(hosts)), where=both)
                usual = np.quantile(own[both], 0.5, weights=offered[both], method="inverted_cdf")
                self.worth[each] = np.maximum(own, usual) * both
                self.spare[each] = (self.worth[each] - own) * whole

    @cached_property
    def kept_whole(self) -> Ints:
        largest = self.hosts.sorted_slots(self.size == 1)
        return largest[::-1][: len(largest) // KEPT_WHOLE]

    def stranding(self, capacity: FreeCapacity, revision: int) -> Floats:
        """How much one more instance would add to the square of what is stranded.

        Example: a host with 8 GPUs has 75% of its cpu in use and 25% of its GPUs, so 4 GPUs are
        stranded. With squares, of two hosts that would lose as much the better off is chosen.
        """
        requests = capacity.service.requests(revision)
        now = [
            capacity.reserved(each).astype(np.float64) * by - self.spare[each]
            for each, by in self.worth.items()
        ]
        then = [
            in_use + float(requests[each]) * by if each in requests else in_use
            for in_use, (each, by) in zip(now, self.worth.items(), strict=True)
        ]
        before, after = (reduce(np.maximum, in_use) - in_use[0] for in_use in (now, then))
        return after * after - before * before


def scarce_resources(fleet: Fleet) -> list[Scarce]:
    """Those that the most hosts offer."""

    def find() -> list[Scarce]:
        hosts = fleet.hosts
        slots = rows_of(hosts.column("offers named", lambda *host: bool(_named(*host)), np.bool_))
        offers = Counter(
            name for slot in slots for name in _named(hosts.documents[slot], hosts.facts[slot])
        )
        names = sorted(offers, key=lambda name: (-offers[name], name))
        return [Scarce(hosts, name) for name in names[: limits.SCORED_RESOURCES]]

    return fleet.remember("scarce", find)


def _named(host: Host, facts: HostFacts) -> list[str]:
    offered = facts.capacity_with(host)
    return [name for name, amount in offered.items() if amount and name not in USUAL_RESOURCES]


def stranding(capacity: FreeCapacity, revision: int) -> Floats:
    total = np.zeros(len(capacity.hosts))
    for each in scarce_resources(capacity.fleet):
        total += each.stranding(capacity, revision)
    # Scores are scaled to the range that they have, which would magnify rounding errors.
    return np.rint(total * 1e9)


def penalties(capacity: FreeCapacity, revision: int) -> Ints | None:
    """By host: how many instances of the service it counts as having, beyond those that it has.

    A large service would otherwise start on every host, whatever their scores. It would strand
    what it need not, and leave no host for a large request.
    """
    size = capacity.service.document.count or 0
    if size < TO_KEEP_WHOLE or capacity.service.placement.prefer is not None:
        return None
    if not (scarce := scarce_resources(capacity.fleet)):
        return None
    extra = (stranding(capacity, revision) > 0) * (size // TO_STRAND_NOTHING)
    for each in scarce:
        unused = capacity.reserved(each.name)[each.kept_whole] == 0
        extra[each.kept_whole[unused]] = size // TO_KEEP_WHOLE
    return extra
