"""Keeps a start's lists of instances and names up to date, and has its program reload them."""

from __future__ import annotations

import asyncio
import hashlib
import itertools
import json
from collections.abc import Callable
from typing import NoReturn

from ..backoff import restart_delay
from ..runtimes.command import Runtime
from ..values import START_ERRORS, Attempt, Json

DELAY = 2.0  # for a program without `reload` to notice the change by itself
QUIET_ATTEMPTS = 4  # a program that has only just started may not be able to reload yet


class Reloader:
    def __init__(self, start: Attempt, runtime: Runtime, changed: Callable[[], None]) -> None:
        self.start, self.runtime, self.space = start, runtime, runtime.space
        self._changed = changed
        self._updated: asyncio.Event | None = None

    def before_start(self) -> None:
        """The files may be older than the orders, since they were written when it was fetched."""
        self.space.rewrite_live_files()
        self.start.list_version, self.start.list_digest = self._ordered()

    def after_exit(self) -> None:
        self.start.list_version, self.start.list_digest, self.start.reload_error = 0, "", ""

    def wake(self) -> None:
        if self._updated:
            self._updated.set()

    async def follow(self) -> NoReturn:
        """For as long as the process runs."""
        self._updated = updated = asyncio.Event()
        listeners = self.space.context.neighbours.listeners
        listeners.add(updated.set)
        try:
            while True:
                updated.clear()
                await self._catch_up()
                await updated.wait()
        finally:
            listeners.discard(updated.set)

    async def _catch_up(self) -> None:
        start = self.start
        for attempt in itertools.count(1):
            version, digest = self._ordered()
            try:
                if digest != start.list_digest:
                    await self._reload()
                break
            except START_ERRORS as problem:
                if attempt > QUIET_ATTEMPTS:
                    start.reload_error = self.space.masker.text(f"Its reload fails: {problem}")
                    self._changed()
            await asyncio.sleep(restart_delay(min(attempt, 6)))
        if (version, digest) != (start.list_version, start.list_digest) or start.reload_error:
            start.list_version, start.list_digest, start.reload_error = version, digest, ""
            self._changed()

    async def _reload(self) -> None:
        self.start.list_digest = "unknown"  # if this fails halfway, no list counts as loaded
        self._changed()
        self.space.rewrite_live_files()
        await self.runtime.update_names()
        reload: Json = self.space.run.get("reload") or {}
        if reload.get("command"):
            await self.runtime.execute(reload["command"], reload["timeout"])
        elif reload.get("signal"):
            await self.runtime.send_signal(reload["signal"])
        await asyncio.sleep(reload.get("delay", DELAY))

    def _ordered(self) -> tuple[int, str]:
        """The version of the lists in the orders, and a digest of what they make of this start."""
        version = self.space.revision.get("list_version", 0)
        contents = [self.space.live_files(), self.space.names()]
        if not any(contents):
            return version, ""
        return version, hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()
