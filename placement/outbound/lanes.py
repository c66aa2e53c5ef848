"""Threads for tasks that call other servers. Each origin has a lane, so that one which does not
answer delays only the tasks that call it."""

import logging
import threading
from collections.abc import Callable, Hashable
from concurrent import futures
from dataclasses import dataclass, field
from typing import TypeVar

from django.db import close_old_connections, connections

THREADS = 16  # in each lane
TURNS = 16  # threads of all lanes together that may have a database connection
PATIENCE = 0.1  # seconds that a thread keeps its turn while it waits for an answer

Answer = TypeVar("Answer")
Task = tuple[Callable[..., object], tuple[Hashable, ...]]

log = logging.getLogger(__name__)
_this_thread = threading.local()


@dataclass
class _Lane:
    waiting: dict[Task, None] = field(default_factory=dict)  # in order, and each task once
    threads: int = 0


class Lanes:
    """A lane and its threads exist only while it has tasks."""

    def __init__(self) -> None:
        self._lanes: dict[Hashable, _Lane] = {}
        self._changed = threading.Condition()
        self._turns = threading.Semaphore(TURNS)

    def submit(self, key: Hashable, function: Callable[..., object], *args: Hashable) -> None:
        with self._changed:
            lane = self._lanes.setdefault(key, _Lane())
            lane.waiting[function, args] = None
            if lane.threads < THREADS:
                work = threading.Thread(
                    target=self._work, args=(key, lane), name="outbound", daemon=True
                )
                work.start()
                lane.threads += 1

    def finish(self, seconds: float) -> bool:
        """Waits until no task is left, and says whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._lanes, seconds)

    def _work(self, key: Hashable, lane: _Lane) -> None:
        _this_thread.turns = self._turns
        with self._turns:
            while task := self._next(key, lane):
                function, args = task
                try:
                    close_old_connections()
                    function(*args)
                except Exception:
                    log.exception("Work in the background failed.")
            connections.close_all()

    def _next(self, key: Hashable, lane: _Lane) -> Task | None:
        """With None, the calling thread has left the lane."""
        with self._changed:
            if task := next(iter(lane.waiting), None):
                del lane.waiting[task]
                return task
            lane.threads -= 1
            if not lane.threads:
                del self._lanes[key]
                self._changed.notify_all()
            return None


def wait_for(answer: futures.Future[Answer]) -> Answer:
    """If it takes long, a lane's thread gives up its turn and its database connection meanwhile."""
    turns = getattr(_this_thread, "turns", None)
    if turns and not futures.wait([answer], PATIENCE).done:
        connections.close_all()
        turns.release()
        futures.wait([answer])
        turns.acquire()
    return answer.result()
