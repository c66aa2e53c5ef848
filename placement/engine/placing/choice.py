"""Which hosts new instances go to.

The order of choice is packed into one integer for each host, so that the best is the smallest:

    instances of this service | PreferNoSchedule | 100 - score | place of its name
"""

from functools import lru_cache
from heapq import heapify, heappop, heappush, heapreplace
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import NO_ROWS, UNLIMITED, Ints, Mask, count
from placement.engine.placing.free_capacity import FreeCapacity
from placement.engine.placing.scarce import penalties
from placement.engine.placing.scores import total_score
from placement.engine.wording import counted

SCORE_SHIFT, SOFT_TAINT_SHIFT, INSTANCES_SHIFT = 20, 41, 42
NAME = (1 << SCORE_SHIFT) - 1
ONE_MORE = 1 << INSTANCES_SHIFT
SCORE_STEPS = 20_000  # for each point; finer differences, such as rounding errors, are ties
# Scores are worked out again once a round, unless the round was a sliver of the job.
SLIVER = 50


class Choice(NamedTuple):
    hosts: Ints
    reasons: list[str]


def choose(capacity: FreeCapacity, revision: int, wanted: int) -> Choice:
    """Hosts for up to `wanted` more instances, whose room is set aside."""
    rounds, reasons = [NO_ROWS], list[str]()
    by_name = capacity.hosts.order.slots
    while len(reasons) < wanted and (fitting := count(fits := capacity.fits(revision))):
        extra = penalties(capacity, revision)
        by_host = _keys(capacity, revision, fits, extra)
        keys = _round(capacity, revision, by_host, wanted - len(reasons), fitting)
        if not keys:
            break
        rounds.append(np.array([by_name[key & NAME] for key in keys]))
        if extra is not None:  # a reason tells the instances that the host really ran
            keys = (keys - ONE_MORE * extra[rounds[-1]]).tolist()
        reasons += [_reason(key >> SCORE_SHIFT, fitting) for key in keys]
        capacity.take(rounds[-1], capacity.service.requests(revision))
    return Choice(np.concatenate(rounds), reasons)


def ranked(capacity: FreeCapacity, revision: int) -> Ints:
    """Every host that fits, skew aside, the best first."""
    fits = capacity.fits(revision)
    if not fits.any():
        return NO_ROWS
    return _keys(capacity, revision, fits, penalties(capacity, revision)).argsort()[: count(fits)]


def _keys(capacity: FreeCapacity, revision: int, fits: Mask, extra: Ints | None) -> Ints:
    score = total_score(capacity, revision, fits)
    score *= fits  # that of a host that does not fit may be far out of range
    keys = ((100 + 0.5 / SCORE_STEPS - score) * SCORE_STEPS).astype(np.int64)
    keys <<= SCORE_SHIFT
    keys |= capacity.hosts.order.ranks
    if count(soft_tainted := capacity.eligibility.taints.soft_tainted):
        keys[soft_tainted] |= 1 << SOFT_TAINT_SHIFT
    if len(capacity.staying):
        np.add.at(keys, capacity.staying, ONE_MORE)
    if extra is not None:
        keys += ONE_MORE * extra
    keys[~fits] = UNLIMITED
    return keys


def _round(
    capacity: FreeCapacity, revision: int, keys: Ints, wanted: int, fitting: int
) -> list[int]:
    """The keys of the chosen hosts, in order, until one would be chosen on an outdated score."""
    enough = max(wanted, fitting) // SLIVER
    if not capacity.service.placement.spread:
        best = _best(keys, wanted)
        least_loaded = best[best >> INSTANCES_SHIFT == best[0] >> INSTANCES_SHIFT]
        if len(least_loaded) >= min(wanted, enough):
            return least_loaded.tolist()
    return _Queues(capacity, revision, keys, wanted).interleave(enough)


def _best(keys: Ints, limit: int) -> Ints:
    best = keys.copy()
    if limit < len(best):
        best.partition(limit)
        best = best[:limit]
    best.sort()
    return best


def _begins_a_round(key: int, chosen: list[int]) -> bool:
    return bool(chosen) and key >> INSTANCES_SHIFT > chosen[-1] >> INSTANCES_SHIFT


class _Queues:
    """Deals instances one by one, each to the best host among the cells that skew allows."""

    def __init__(self, capacity: FreeCapacity, revision: int, keys: Ints, wanted: int) -> None:
        self.capacity, self.revision, self.wanted = capacity, revision, wanted
        self.cells = capacity.eligibility.domains.cells
        self.keys = keys[self.cells.hosts]
        self.skews = capacity.skews()
        # Heaps of keys: the best host of each cell, and each cell's own hosts once it is used.
        heads = np.minimum.reduceat(self.keys, self.cells.starts)
        self.heads: list[int] = heads[heads < UNLIMITED].tolist()
        heapify(self.heads)
        self.queues: dict[int, list[int]] = {}
        # The heads of cells that each rule holds back until its emptiest domains have grown.
        self.parked: list[list[int]] = [[] for _ in self.skews]
        self.slots: list[int] = []

    def interleave(self, enough: int) -> list[int]:
        chosen: list[int] = []
        taken: dict[int, int] = {}
        heads, by_name = self.heads, self.capacity.hosts.order.slots
        rules = list(zip(self.skews, self.parked, strict=True))
        while heads and len(chosen) < self.wanted:
            key = heappop(heads)
            host = by_name[key & NAME]
            for skew, parked in rules:
                if skew.totals[skew.codes.item(host)] >= skew.full:
                    parked.append(key)
                    break
            else:
                if len(chosen) >= enough and (host in taken or _begins_a_round(key, chosen)):
                    break
                queue = self._queue(self.cells.of_host.item(host))
                if host in taken and taken[host] >= self._slots(host):
                    heappop(queue)
                else:
                    chosen.append(key)
                    taken[host] = taken.get(host, 0) + 1
                    heapreplace(queue, key + ONE_MORE)
                    for skew, parked in rules:
                        if skew.add(skew.codes.item(host)):
                            while parked:
                                heappush(heads, parked.pop())
                if queue and queue[0] < UNLIMITED:
                    heappush(heads, queue[0])
        return chosen

    def _queue(self, cell: int) -> list[int]:
        if cell not in self.queues:
            keys = self.keys[self.cells.starts[cell] : self.cells.ends[cell]]
            self.queues[cell] = _best(keys, self.wanted).tolist()
        return self.queues[cell]

    def _slots(self, host: int) -> int:
        self.slots = self.slots or self.capacity.slots(self.revision).tolist()
        return self.slots[host]


@lru_cache(maxsize=1024)
def _reason(key: int, fitting: int) -> str:
    running, rest = divmod(key, 1 << INSTANCES_SHIFT - SCORE_SHIFT)
    soft_tainted, penalty = divmod(rest, 1 << SOFT_TAINT_SHIFT - SCORE_SHIFT)
    if fitting == 1:
        return "The only host that fits"
    reason = (
        f"Next best of {counted(fitting, 'host')} that fit: ran {running or 'none'} of this "
        f"service, scored {100 - penalty / SCORE_STEPS:.0f}"
    )
    return f"{reason}, despite a PreferNoSchedule taint" if soft_tainted else reason
