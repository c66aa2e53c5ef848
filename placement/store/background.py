"""A thread for work that the caller must not wait for."""

import logging
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

from django.db import close_old_connections

log = logging.getLogger(__name__)


class Background:
    """A call that is already waiting is not queued again, so slow work builds no long backlog."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._waiting: set[Hashable] = set()
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., object], *args: Hashable) -> None:
        with self._lock:
            if (function, args) in self._waiting:
                return
            self._waiting.add((function, args))
        self._thread.submit(self._run, function, args)

    def _run(self, function: Callable[..., object], args: tuple[Hashable, ...]) -> None:
        with self._lock:
            self._waiting.remove((function, args))
        try:
            close_old_connections()
            function(*args)
        except Exception:
            log.exception("Work in the background failed.")
