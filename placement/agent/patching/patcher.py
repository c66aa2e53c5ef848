"""Carries out the orders of host rollouts, and remembers their results across restarts."""

from __future__ import annotations

import asyncio
import contextlib
import os
from functools import partial
from pathlib import Path

from ..control.session import ServerSession
from ..system.files import oldest_first, read_json, sync, write_json
from ..system.folder import Folder, name_for
from ..tasks import background, in_thread
from ..values import Failure, Json, Patch
from .command import run_command, tail_of
from .features import patching_features
from .reboot import reboot
from .trial import PASSED
from .upgrade import upgrade

NEEDS = {"command": "host_commands", "reboot": "reboot", "upgrade": "self_upgrade"}
# A restored server may repeat any order that its backup knows, so many results are kept.
KEPT_RESULTS = 1_000


class Patcher:
    def __init__(self, folder: Folder, name: str, session: ServerSession) -> None:
        self.folder, self.name, self.session = folder, name, session
        self._running: dict[str, asyncio.Future[Json]] = {}

    def begin(self, patch: Patch) -> None:
        """An order that is withdrawn meanwhile is still carried to its end."""
        if patch.id not in self._running:
            self._running[patch.id] = background(self._result(patch))
        background(self._report(patch, self._running[patch.id]))

    def pass_trial(self, patch: Patch) -> None:
        """Replaces `begin` in a new agent on trial, which passes once it has taken orders."""

        async def leave() -> None:
            await self.session.reported.wait()
            os._exit(PASSED)

        background(leave())

    async def _report(self, patch: Patch, running: asyncio.Future[Json]) -> None:
        result = await running
        patch.state = "failed" if result["problem"] else "succeeded"
        patch.message, patch.output = result["problem"], result["output"]
        self.session.host.changed()

    async def _result(self, patch: Patch) -> Json:
        home = self.folder.patches / name_for(patch.id)
        if result := read_json(home / "result.json"):
            return result
        try:
            await self._carry_out(patch, home)
            problem = ""
        except (Failure, OSError) as error:
            problem = str(error)
        except (LookupError, TypeError, ValueError) as error:
            problem = f"The order is malformed: {error!r}"
        result = {"problem": problem, "output": tail_of(home / "output")}
        # On a full disk the next agent works the result out again, from what is left.
        with contextlib.suppress(OSError):
            await in_thread(write_json, home / "result.json", result)
            for leftover in ("output", "berth-agent.pyz"):
                (home / leftover).unlink(missing_ok=True)
            for old in oldest_first(self.folder.patches)[:-KEPT_RESULTS]:
                self.folder.discard(old)
        return result

    async def _carry_out(self, patch: Patch, home: Path) -> None:
        action = patch.order["action"]
        if NEEDS.get(action) not in patching_features(self.folder):
            raise Failure(f"This agent refuses the order: {action}.")
        self.folder.patches.mkdir(0o700, exist_ok=True)
        home.mkdir(0o700, exist_ok=True)
        await in_thread(sync, self.folder.patches, self.folder.path)
        if action == "command":
            await run_command(home, patch.order, self.name, partial(self._show, patch))
        elif action == "reboot":
            await reboot(home)
        else:
            options = ["--server", self.session.server.url, "--data", str(self.folder.path)]
            await upgrade(home, patch.order, self.session.fetch_program, options)

    def _show(self, patch: Patch, output: str) -> None:
        patch.output = output
        self.session.host.changed()
