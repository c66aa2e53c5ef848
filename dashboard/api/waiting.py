"""Holding a request until a change has run its course."""

import threading
import time
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from django.conf import settings
from django.db.models import Subquery
from pydantic import Field
from rest_framework.decorators import action
from rest_framework.response import Response

from dashboard import shutdown
from dashboard.api import shapes
from dashboard.api.base import Routes, route
from dashboard.api.inputs import Id, InProject
from dashboard.api.progress import progress
from placement.access.actors import Actor
from placement.models import Installation, Role, Service
from placement.spec.fields import Duration, HostName, Name, Value
from placement.store import notify
from placement.store.queries import Rows
from placement.store.turns import give_way

LONGEST = 60.0
# Half of the web threads. Further waiters are answered at once, and ask again.
_waiter_slots = threading.BoundedSemaphore(8)
_waiting_threads: set[int] = set()


class WaitParams(InProject):
    timeout: Duration = Field(30.0, description="How long to hold the request, at most 60s.")


class Watched(Value):
    project: Name = "default"
    name: Name
    rollout: Id | None = Field(None, description="Absent: until the service has settled.")


class Waiting(WaitParams):
    services: tuple[Watched, ...] = Field(
        (), fail_fast=True, description="As a change's answer lists them."
    )
    hosts: tuple[HostName, ...] = Field(
        (), fail_fast=True, description="Until drained, stopped or back at work."
    )


class Waits(Routes):
    """Following a change to its end."""

    @action(["post"], detail=False)
    @route(shapes.Progress)
    def wait(self, given: Waiting) -> Response:
        """Wait until all of these services and hosts are done, or cannot go on by themselves."""
        watched: list[shapes.Watch] = [
            {"project": each.project, "name": each.name, "rollout": each.rollout}
            for each in given.services
        ]
        return wait_for(self.actor, watched, given.timeout, given.hosts)


def wait_for(
    actor: Actor, watched: Sequence[shapes.Watch], timeout: float, hosts: Sequence[str] = ()
) -> Response:
    for watch in watched:
        actor.require(Role.VIEWER, watch["project"])
    return hold_until(lambda: progress(actor, watched, hosts), itemgetter("done"), timeout)


def hold_until(look: Callable[[], Any], is_done: Callable[[Any], bool], timeout: float) -> Response:
    """Answers with what `look` gives, once that is done or the time is up."""
    if not _waiter_slots.acquire(blocking=False):
        give_way()
        return Response(look(), headers={"Retry-After": "1"})
    _waiting_threads.add(threading.get_ident())
    try:
        give_up = time.monotonic() + min(timeout, LONGEST)
        while True:
            give_way()
            seen, began = _change_marker(), time.thread_time()
            answer = look()
            # However many services and waiters there are, the scheduler keeps most of the CPU.
            rest = 4 * len(_waiting_threads) * (time.thread_time() - began)
            if is_done(answer) or not _wait_for_change(seen, rest, give_up):
                return Response(answer)
    finally:
        _waiting_threads.remove(threading.get_ident())
        _waiter_slots.release()


def _wait_for_change(seen: object, rest: float, give_up: float) -> bool:
    """Sleep until something is stored. False if the time is up first, or the server stops."""
    # Only a look at the database shows the commits of other processes.
    glance = 0.05 if settings.BROKER_URL else 0.25
    shutdown.begun.wait(min(rest, give_up - time.monotonic()))
    while not shutdown.begun.is_set():
        commit = notify.next_commit
        if (left := give_up - time.monotonic()) <= 0:
            break
        if _change_marker() != seen:
            return True
        commit.wait(min(glance, left))
    return False


# A pass that changes nothing raises no version, but it does clear what was due.
_change_marker = Rows(
    Installation.objects.all,
    "version",
    Subquery(Service.objects.filter(due_at__isnull=False).order_by("due_at").values("due_at")[:1]),
    exact=True,
)
