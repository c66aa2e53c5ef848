"""Running a command to completion, at most once: a release command, or a task of a job."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from ..runtimes.command import Runtime
from ..runtimes.containers.arguments import container_name
from ..runtimes.hooks import Hooks
from ..runtimes.selection import fetch_with_retries, runtime_for
from ..runtimes.workspace import HostContext, Workspace
from ..system import marks
from ..system.files import read_json, sync, write_json
from ..system.folder import name_for
from ..system.processes import read_status
from ..tasks import first, in_thread
from ..values import START_ERRORS, Failure, Json
from .past_logs import mask_files

# Only a parent learns an exit status, so a shell that outlives the agent runs the command. It
# writes the status to its own standard input, which is the file `status`.
_KEEP_STATUS = '(exec "$@") </dev/null; echo $? >&0'
# While a host is silent, the server counts on its jobs ending by their timeout. This subshell
# kills the job even if the agent is dead. Its arguments are the seconds, and the command to do so.
_WATCHDOG = '(sleep "$1" && eval "$2") </dev/null >/dev/null 2>&1 & shift 2; '
_END_WATCHDOG = "; kill -s KILL 0"  # with the rest of its process group
_RECORDED_FIELDS = ("project", "service", "job", "task")
POLL_EVERY = 0.1  # seconds, for whether it has been cancelled
CANCELLED = "It was cancelled."


def home_of(context: HostContext, release_id: str) -> Path:
    return context.folder.releases / name_for(release_id)


class ReleaseRun:
    """`begun.json` reaches the disk before the command starts, and `result.json` after it ends."""

    def __init__(self, context: HostContext, home: Path, revision: Json) -> None:
        self.home = home
        self.begun = read_json(home / "begun.json")
        self.space = Workspace(
            context, home, revision, self.begun.get("token", marks.new_token()), ""
        )
        runtime = runtime_for(self.space)
        self.runtime = Runtime(self.space) if isinstance(runtime, Hooks) else runtime

    async def result(self, retrying: Callable[[str], bool], cancelled: Callable[[], bool]) -> Json:
        if result := read_json(self.home / "result.json"):
            return result
        try:
            if self.begun:
                self.runtime.adopt({})
            else:
                await self._begin(retrying, cancelled)
        except START_ERRORS as problem:
            result = {
                "state": "cancelled" if cancelled() else "failed",
                "exit": None,
                "output": self.space.masker.text(str(problem)),
            }
        else:
            result = await self._outcome(cancelled)
        with contextlib.suppress(*START_ERRORS):
            await self.runtime.halt("KILL", 0)
        self.space.log.close()
        if self.begun:
            with contextlib.suppress(OSError):
                # Its secrets are forgotten with its order, and the log may be read after that.
                await mask_files(self.home, self.space.masker)
                result["masked"] = True
            with contextlib.suppress(OSError):
                await in_thread(write_json, self.home / "result.json", result)
        with contextlib.suppress(OSError):
            self.space.context.folder.discard(self.space.work)
        return result

    async def interrupt(self) -> None:
        self.runtime.adopt({})
        await self.runtime.halt("KILL", 0)

    async def enforce_deadline(self) -> None:
        """For one that an earlier agent began, since the orders may no longer name it."""
        self.runtime.adopt({})
        self.space.log.maintain()
        # One second later than `result` would, so that `result` can report the timeout first.
        process, latest = self.runtime.process, self.begun["deadline"] + self.begun.get("grace", 0)
        if process and not await process.wait(latest + 1 - time.monotonic()):
            await self.interrupt()
        self.space.log.close()

    async def _fetch(self, retrying: Callable[[str], bool], cancelled: Callable[[], bool]) -> float:
        """Returns how long the command may then run."""
        release, began = self.space.run["release"], time.monotonic()

        async def until_cancelled() -> None:
            while not cancelled():
                await asyncio.sleep(POLL_EVERY)

        # The server relies on this limit to know when a silent host has stopped a job.
        limit = release["timeout"] if release.get("is_job") else None
        try:
            await first(
                until_cancelled(), fetch_with_retries(self.runtime, retrying), timeout=limit
            )
        except TimeoutError:
            raise Failure(f"Its download did not finish within {release['timeout']:g}s.") from None
        if cancelled():
            raise Failure(CANCELLED)
        return float(release["timeout"] - (time.monotonic() - began if limit else 0))

    async def _begin(self, retrying: Callable[[str], bool], cancelled: Callable[[], bool]) -> None:
        space, release = self.space, self.space.run["release"]
        timeout = await self._fetch(retrying, cancelled)
        self.home.mkdir(0o711, exist_ok=True)
        await space.prepare_in_thread()
        launcher, command = self.runtime.main_command(release["command"])
        # Enough of the revision to find and end the command, and none of its secrets.
        recorded = {
            name: space.revision[name] for name in _RECORDED_FIELDS if name in space.revision
        }
        begun = {
            "token": space.token,
            "deadline": time.monotonic() + timeout,
            "grace": space.run["stop"]["timeout"],
            "revision": {**recorded, "run": {"image": space.run.get("image")}},
        }
        await in_thread(write_json, self.home / "begun.json", begun)
        await in_thread(sync, self.home.parent)
        self.begun = begun
        with open(os.open(self.home / "status", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as status:
            self.runtime.process = self.runtime.spawn(
                launcher, self._wrapped(command, timeout), status.fileno()
            )

    def _wrapped(self, command: list[str], timeout: float) -> list[str]:
        run = self.space.run
        if not run["release"].get("is_job"):
            return ["/bin/sh", "-c", _KEEP_STATUS, "release", *command]
        kill = ["kill", "-s", "KILL", "0"]  # its own process group
        if run.get("image"):
            kill = [command[0], "kill", container_name(self.space)]
        after = str(math.ceil(timeout + run["stop"]["timeout"]) + 2)
        script = _WATCHDOG + _KEEP_STATUS + _END_WATCHDOG
        return ["/bin/sh", "-c", script, "job", after, shlex.join(kill), *command]

    async def _outcome(self, cancelled: Callable[[], bool]) -> Json:
        stopped_as = await self._wait(cancelled)
        status = read_status(self.home / "status")
        if status is not None:
            state, note = "failed" if status else "succeeded", ""
        elif stopped_as:
            state, note = stopped_as
            stop = self.space.run["stop"]
            with contextlib.suppress(*START_ERRORS):
                await self.runtime.halt(stop["signal"], stop["timeout"])
        else:
            state, note = "unknown", "It was interrupted, and is not run again."
        output = self.space.log.tail()["text"]
        if note:
            output = f"{output.rstrip()}\n{note}".lstrip()
        return {"state": state, "exit": status, "output": output}

    async def _wait(self, cancelled: Callable[[], bool]) -> tuple[str, str] | None:
        """Until it has exited, or else must be stopped. Then it gives the state and the reason."""
        process, deadline = self.runtime.process, self.begun["deadline"]
        while process and not await process.wait(min(deadline - time.monotonic(), POLL_EVERY)):
            if cancelled():
                return "cancelled", CANCELLED
            if time.monotonic() >= deadline:
                timeout = self.space.run["release"]["timeout"]
                return "failed", f"It did not finish within {timeout:g}s."
            self.space.log.maintain()
        return None


def unfinished(context: HostContext) -> list[ReleaseRun]:
    homes = [
        each for each in context.folder.releases.iterdir() if not (each / "result.json").exists()
    ]
    records = {home: read_json(home / "begun.json") for home in homes}
    return [
        ReleaseRun(context, home, begun["revision"]) for home, begun in records.items() if begun
    ]
