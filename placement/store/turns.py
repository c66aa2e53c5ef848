"""Decides which of a process's threads run, since Python runs only one at a time.

Left alone, it switches between busy threads thousands of times a second. That costs a fifth of the
CPU time, and a short request takes several times as long as it would alone. So batches of passes,
orders and reports take turns in the background, and pause for work in the foreground, which someone
is waiting for. An urgent read, such as a proxy's, does not even wait for the end of a batch. This
only saves time: every wait here is bounded, and nothing relies on it.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic
from typing import Any

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

LONGEST_PAUSE = 0.1  # seconds, for the foreground
LONGEST_WAIT = 0.5  # for a turn in the background

_changed = threading.Condition()
_foreground: list[int] = []  # threads, each as often as it has entered
_urgent: list[int] = []
_background: list[int] = []  # the first has its turn
_thread = threading.local()


def foreground() -> AbstractContextManager[None]:
    return _listed_in(_foreground)


def urgent() -> AbstractContextManager[None]:
    """Other threads pause at their next query, whatever locks they hold. So this is for reads."""
    return _listed_in(_urgent)


@contextmanager
def background() -> Iterator[None]:
    """With PostgreSQL, a batch spends much of its time waiting, and others may run meanwhile."""
    thread = threading.get_ident()
    with _listed_in(_background):
        if connection.vendor == "sqlite":
            with _changed:
                _changed.wait_for(lambda: _background[0] == thread, LONGEST_WAIT)
        give_way()
        yield


def in_foreground() -> bool:
    return threading.get_ident() in _foreground


def give_way() -> None:
    """Pause while other threads are in the foreground. Call it without holding the write lock."""
    _pause_for(_foreground)


def give_way_at_queries(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """For Django's `connection_created`, which a reconnection sends again."""
    if _query_in_turn not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _query_in_turn)


def _query_in_turn(execute: Callable[..., Any], *query: Any) -> Any:
    # With PostgreSQL, other processes may be waiting for a transaction's locks.
    if _urgent and (connection.vendor == "sqlite" or not connection.in_atomic_block):
        _pause_for(_urgent)
    return execute(*query)


def _pause_for(threads: list[int]) -> None:
    """A thread then works for half as long as it has paused, so it keeps a third of its time."""
    if not threads or threading.get_ident() in threads:
        return
    if (began := monotonic()) >= getattr(_thread, "works_until", 0):
        with _changed:
            _changed.wait_for(lambda: not threads, LONGEST_PAUSE)
        _thread.works_until = (now := monotonic()) + (now - began) / 2


@contextmanager
def _listed_in(threads: list[int]) -> Iterator[None]:
    threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            threads.remove(threading.get_ident())
            _changed.notify_all()
