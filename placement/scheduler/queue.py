"""Works through the services that are due. The database is the queue."""

import logging
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from django.db import InterfaceError, OperationalError, connection

from placement import clock
from placement.engine.placing.hardest_first import difficulty
from placement.engine.state.values import Key
from placement.models import Installation, Service
from placement.scheduler import jobs
from placement.scheduler.passes import TOGETHER, run_passes
from placement.scheduler.status import save_failed_pass
from placement.store import urgency
from placement.store.cache import fleet_now
from placement.store.notify import passes_wanted, scheduling
from placement.store.queries import Rows, earliest
from placement.store.turns import background, foreground, give_way

RETRY = 10.0  # seconds after a pass that raised

log = logging.getLogger(__name__)


class Due(NamedTuple):
    """Columns of a service."""

    id: int
    due_at: float
    head_start: int
    project__name: str
    name: str
    difficulty: float = 0  # not a column

    @property
    def order(self) -> tuple[float, float, str, str]:
        return self.due_at - self.head_start, -self.difficulty, self.project__name, self.name


_due = Rows(lambda now: Service.objects.filter(due_at__lte=now), *Due._fields[:-1])
_restored = Rows(lambda: Installation.objects.filter(restored=True), "id")
_soonest = earliest(Service.objects.all, "due_at")


def run_due() -> bool:
    """One thread of a process does the work, and the others tell it to look once more.

    Says whether this one made any pass.
    """
    worked = False
    passes_wanted.set()
    while passes_wanted.is_set() and scheduling.acquire(blocking=False):
        try:
            passes_wanted.clear()
            while _run_some() | jobs.run_some():
                worked = True
        finally:
            scheduling.release()
    return worked


def next_due() -> float | None:
    times = *_soonest.column(), jobs.next_due()
    return min((time for time in times if time is not None), default=None)


def _run_some() -> bool:
    urgency.requested.clear()
    due = {row[0]: Due(*row) for row in _due(clock.now())}
    if not due or _restored():
        return False
    due |= _with_difficulties(due.values())
    with _lock_some(_in_turn(due.values())) as locked:
        locked.sort(key=lambda id_: due[id_].order)
        # A request does not share its transaction with bulk work, which would delay it.
        requests = [id_ for id_ in locked if due[id_].head_start >= urgency.REQUEST]
        if requests:
            with foreground():
                _try_passes(requests)
        if others := [id_ for id_ in locked if id_ not in requests]:
            with background():
                _try_passes(others)
    return bool(locked)


def _with_difficulties(due: Collection[Due]) -> dict[int, Due]:
    """It only orders services that became due together, so without those the fleet is not read."""
    if len({each.due_at - each.head_start for each in due}) == len(due):
        return {}
    give_way()
    fleet = fleet_now()
    return {
        each.id: Due(*each[:-1], difficulty(fleet, Key(each.project__name, each.name)))
        for each in due
    }


def _in_turn(due: Iterable[Due]) -> list[int]:
    """The most urgent first. Among those with the same head start, projects take turns.

    Example: project a has three services due before the one of project b, all with the same head
    start. The queue a1, a2, a3, b1 becomes a1, b1, a2, a3. A service with another head start
    keeps its position.
    """
    queue = sorted(due, key=lambda each: each.order)
    counters: dict[tuple[int, str], Iterator[int]] = defaultdict(count)
    turns = {each.id: next(counters[each.head_start, each.project__name]) for each in queue}
    dealt: dict[int, deque[int]] = defaultdict(deque)
    for each in sorted(queue, key=lambda each: turns[each.id]):
        dealt[each.head_start].append(each.id)
    return [dealt[each.head_start].popleft() for each in queue]


def _try_passes(ids: list[int]) -> None:
    try:
        run_passes(ids)
    except (OperationalError, InterfaceError):
        raise  # the database is away or full, which is no fault of these services
    except Exception:
        if len(ids) > 1:  # find the one at fault, and let the others go on
            for service_id in ids:
                _try_passes([service_id])
            return
        log.exception("The pass over service %s failed, and will be tried again.", *ids)
        save_failed_pass(ids[0], RETRY)


@contextmanager
def _lock_some(ids: list[int]) -> Iterator[list[int]]:
    """The first services that no other worker is working on. This only saves work: the checks at
    commit are what keeps two workers from conflicting."""
    if connection.vendor != "postgresql":
        yield ids[:TOGETHER]
        return
    with connection.cursor() as cursor:
        query = "SELECT id FROM unnest(%s::bigint[]) AS id WHERE pg_try_advisory_lock(id) LIMIT %s"
        cursor.execute(query, [ids, TOGETHER])
        try:
            yield [service_id for (service_id,) in cursor.fetchall()]
        finally:
            cursor.execute("SELECT pg_advisory_unlock_all()")
