"""Holds a read of a stream until there is something to read. Waiting costs no thread."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs

from dashboard.sync.batches import in_redis_thread
from placement.errors import Unavailable
from placement.spec.streams import LONG_POLL_SECONDS, TOKEN
from placement.store.buffers import Direction, buffers, topic

_READ = re.compile(f"/api/v1/streams/({TOKEN})/?")


class StreamReaders:
    def __init__(self) -> None:
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)

    def wake(self, name: str) -> None:
        for event in self._waiting.get(name, ()):
            event.set()

    async def hold(self, token: str, direction: Direction, after: int) -> None:
        name, event = topic(token, direction), asyncio.Event()
        self._waiting[name].add(event)
        try:
            with suppress(TimeoutError, Unavailable):
                if await in_redis_thread(buffers().is_idle, token, direction, after):
                    await asyncio.wait_for(event.wait(), LONG_POLL_SECONDS)
        finally:
            self._waiting[name].discard(event)
            if not self._waiting[name]:
                del self._waiting[name]

    async def hold_if_reading(self, scope: dict[str, Any]) -> None:
        """For a client's request. Django then checks who is asking, and answers it."""
        if scope["method"] == "GET" and (read := _READ.fullmatch(scope["path"])):
            after = parse_qs(scope["query_string"].decode("latin-1")).get("after", ["0"])[-1]
            if after.isdecimal() and len(after) < 19:
                await self.hold(read[1], "output", int(after))
