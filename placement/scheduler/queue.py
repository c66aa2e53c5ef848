"""Works through the services that are due. The database is the queue."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator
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
from placement.store.bulk import Row
from placement.store.cache import fleet_now
from placement.store.notify import notify_postponed_agents, passes_wanted, scheduling
from placement.store.queries import Rows, earliest
from placement.store.turns import background, foreground, give_way

RETRY = 10.0  # seconds after a pass that raised

log = logging.getLogger(__name__)


class Due(NamedTuple):
    """A service in the queue. The fields are in the order by which the queue is sorted."""

    since: float  # when it became due, less its head start
    ease: float  # the negative of its difficulty
    project: str
    name: str
    id: int
    head_start: int


_due = Rows(
    lambda now: Service.objects.filter(due_at__lte=now),
    *("due_at", "head_start", "project__name", "name", "id"),
)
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
            notify_postponed_agents()
        finally:
            scheduling.release()
    return worked


def next_due() -> float | None:
    times = *_soonest.column(), jobs.next_due()
    return min((time for time in times if time is not None), default=None)


def _run_some() -> bool:
    urgency.requested.clear()
    if not (rows := _due(clock.now())) or _restored():
        return False
    queue = _sorted(rows)
    with _lock_some(_in_turn(queue)) as ids:
        wanted = set(ids)
        locked = [each for each in queue if each.id in wanted]
        # A request does not share its transaction with bulk work, which would delay it.
        requests = [each.id for each in locked if each.head_start >= urgency.REQUEST]
        if requests:
            with foreground():
                _try_passes(requests)
        if others := [each.id for each in locked if each.head_start < urgency.REQUEST]:
            with background():
                _try_passes(others)
    return bool(locked)


def _sorted(rows: list[Row]) -> list[Due]:
    """Difficulty only orders those that became due together. Without any, the fleet is not read."""
    fleet = None
    if len({due_at - head_start for due_at, head_start, *_ in rows}) < len(rows):
        give_way()
        fleet = fleet_now()
    queue = []
    for due_at, head_start, project, name, id_ in rows:
        ease = -difficulty(fleet, Key(project, name)) if fleet else 0
        queue.append(Due(due_at - head_start, ease, project, name, id_, head_start))
    return sorted(queue)


def _in_turn(queue: list[Due]) -> list[int]:
    """The most urgent first. Among those with the same head start, projects take turns.

    Example: project a has three services due before the one of project b, all with the same head
    start. The queue a1, a2, a3, b1 becomes a1, b1, a2, a3. A service with another head start
    keeps its position.
    """
    counters: dict[tuple[int, str], Iterator[int]] = defaultdict(count)
    turns = {each.id: next(counters[each.head_start, each.project]) for each in queue}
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
