"""Lets many requests share one trip to the database."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Generic, TypeVar

from django.db import close_old_connections

In = TypeVar("In")
Out = TypeVar("Out")

# A few shared threads, rather than a thread and a connection for each held request.
_threads = ThreadPoolExecutor(4, thread_name_prefix="sync")
# For work that calls Redis, so that no order or report waits while Redis hangs.
_redis_threads = ThreadPoolExecutor(4, thread_name_prefix="streams")


async def in_thread(function: Callable[..., Out], *args: Any) -> Out:
    return await _run_on(_threads, function, *args)


async def in_redis_thread(function: Callable[..., Out], *args: Any) -> Out:
    return await _run_on(_redis_threads, function, *args)


async def _run_on(threads: ThreadPoolExecutor, function: Callable[..., Out], *args: Any) -> Out:
    def call() -> Out:
        close_old_connections()
        return function(*args)

    return await asyncio.get_running_loop().run_in_executor(threads, call)


class Batches(Generic[In, Out]):
    """Work starts at once; what arrives in the meantime forms the next batch."""

    def __init__(self, work: Callable[[list[In]], Sequence[Out]], size: int) -> None:
        self.work, self.size = work, size
        self.waiting: dict[Hashable, tuple[In, list[asyncio.Future[Out]]]] = {}
        self.running: asyncio.Task[None] | None = None

    def submit(self, item: In, key: Hashable = None) -> asyncio.Future[Out]:
        """If an item with the same `key` is still waiting, this one gets its result."""
        future: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self.waiting.setdefault(future if key is None else key, (item, []))[1].append(future)
        if not self.running or self.running.done():
            self.running = asyncio.create_task(self._run())
        return future

    async def _run(self) -> None:
        while self.waiting:
            batch = [self.waiting.pop(key) for key in list(islice(self.waiting, self.size))]
            try:
                results = await in_thread(self.work, [item for item, _ in batch])
            except Exception as error:
                for _, futures in batch:
                    for future in _pending(futures):
                        future.set_exception(error)
            else:
                for (_, futures), result in zip(batch, results, strict=True):
                    for future in _pending(futures):
                        future.set_result(result)


def _pending(futures: list[asyncio.Future[Out]]) -> list[asyncio.Future[Out]]:
    return [future for future in futures if not future.done()]
