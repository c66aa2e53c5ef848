"""The few asyncio patterns that the agent needs, alike on every Python from 3.9."""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
log = logging.getLogger("berth.agent")
_running: set[asyncio.Future[Any]] = set()  # the loop itself holds tasks only weakly


def background(work: Coroutine[Any, Any, T] | asyncio.Future[T]) -> asyncio.Future[T]:
    task = asyncio.ensure_future(work)
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Future[Any]) -> None:
    _running.discard(task)
    error = None if task.cancelled() else task.exception()
    if error:
        log.error("%s", error, exc_info=None if isinstance(error, OSError) else error)


async def first(*works: Awaitable[T], timeout: float | None = None) -> T:
    """The outcome of whichever ends first. The others are cancelled.

    Before Python 3.12, `asyncio.wait_for` can swallow a cancellation, which would lose a stop.
    """
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
    if not done:
        raise TimeoutError(f"no answer within {timeout:g}s")
    return next(task for task in tasks if task in done).result()


def in_thread(function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    """A thread for each call, so that slow downloads cannot keep a quick write waiting."""
    result: concurrent.futures.Future[T] = concurrent.futures.Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(function(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(result)
