"""The `hooks` runtime: the user's own commands manage something that the agent cannot see."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import time

from ..backoff import probe_delay
from ..system import marks
from ..system.processes import finish
from ..system.stopping import end_all
from ..system.usage import Group
from ..values import Failure, Json, describe_exit
from .command import Runtime
from .workspace import Workspace

CHECK_TIMEOUT = 10.0


class Hooks(Runtime):
    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        health = space.run.get("health") or {}
        self.interval = health.get("interval", 5.0)
        self.start_period = health.get("start_period", 300.0)
        self.running = False
        self.may_run = False  # the start hook was begun, and no stop hook has succeeded since

    def handle(self) -> Json:
        return {"running": True} if self.running else {}

    def adopt(self, handle: Json) -> bool:
        super().adopt({})  # a start hook may still be at work
        self.running, self.may_run = bool(handle), True
        return self.running

    async def start(self) -> None:
        began = time.monotonic()
        await self._finish_hook(self.start_period)
        if not self.may_run or await self._check():
            self.may_run = True
            await self._run_hook("start", self.start_period)
        while failure := await self._check():
            waited = time.monotonic() - began
            if waited > self.start_period:
                raise failure
            await asyncio.sleep(probe_delay(waited, self.interval))
        self.running = True

    async def wait(self) -> Failure:
        unanswered = 0  # a check that is slow, or cannot be run, does not say that it is down
        while True:
            failure = await self._check()
            unanswered = unanswered + 1 if failure else 0
            if failure and (failure.exit is not None or unanswered >= 3):
                return failure
            await asyncio.sleep(self.interval)

    async def halt(self, signal_name: str, timeout: float) -> None:
        """Raises `Failure` if the stop hook fails and the check still passes."""
        self.running = False
        await self._finish_hook(0)
        if not self.may_run:
            return
        try:
            await self._run_hook("stop", timeout or self.space.run["stop"]["timeout"] or 1.0)
        except Failure:
            if not await self._check():
                raise
        if self.space.run["hooks"].get("leftovers", "keep") != "keep":
            await end_all(self.space.token, None, signal.SIGTERM, timeout)
        self.may_run = False

    def processes(self) -> Group | None:
        """What the start hook left running. It may have handed the work to systemd instead."""
        pids = marks.marked(self.space.token)
        return Group({}, pids) if pids else None

    def holds_port(self) -> bool:
        return True  # the agent cannot see the process, and relies on the check hook

    async def _finish_hook(self, timeout: float) -> None:
        if self.process:
            with contextlib.suppress(TimeoutError):
                await finish(self.process, timeout)
            await self.process.wait()

    async def _run_hook(self, name: str, timeout: float) -> None:
        self.process = self.spawn(*self.side_command(self.space.run["hooks"][name]))
        try:
            status = await finish(self.process, timeout)
        except TimeoutError as late:
            raise Failure(f"The {name} hook {late}") from None
        if status != 0:
            raise Failure(f"The {name} hook {describe_exit(status)}", status)

    async def _check(self) -> Failure | None:
        """None if the check hook passes."""
        try:
            await self.execute(self.space.run["hooks"]["check"], CHECK_TIMEOUT)
        except (Failure, OSError) as error:
            return Failure(f"The check hook failed: {error}", getattr(error, "exit", None))
        return None
