"""One start, from its record on disk until nothing of it is left.

`start.json` says what to run. It is written before the process exists, and synced in the
background. `status.json` holds its state and its runtime's handle, under the key `trace`. That file
is never synced, since the next agent can find the process without it.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import socket
import time
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from ..backoff import STEADY_AFTER, restart_delay, retry_delay
from ..runtimes.hooks import Hooks
from ..runtimes.neighbours import Neighbour
from ..runtimes.selection import fetch_with_retries, runtime_for
from ..runtimes.workspace import HostContext, Workspace
from ..system import marks, ports
from ..system.data_records import DataRecords
from ..system.files import overwrite_json, read_json, sync, sync_later, write_json
from ..system.linux import boot_id
from ..tasks import background, first, in_thread
from ..values import START_ERRORS, Attempt, Failure, Json
from . import past_logs
from .health import HealthMonitor, Unhealthy
from .reloading import Reloader

log = logging.getLogger("berth.agent")
_STATUS = ("launched", "stopping", "state", "active", "failures", "message", "exit", "output")
_LISTS = ("list_version", "list_digest")  # what the process has loaded, so valid while it runs
POLL_DATA_EVERY = 0.5


class Supervisor:
    def __init__(self, start: Attempt, space: Workspace, rank: int, changed: Callable[[], None]):
        self.start = start
        self.space = space
        start.ports = space.ports.numbers
        self.rank = rank  # orders the starts of an instance
        self.runtime = runtime_for(space)
        self._reloader = Reloader(start, self.runtime, self._publish)
        self._changed = changed
        self.running = False
        self._was_listed = False
        self._needs_halt = False
        self._saved_log_start = 0
        self._claim: socket.socket | None = None
        self._task: asyncio.Future[None] | None = None
        self._preparing: asyncio.Future[None] | None = None

    @classmethod
    def new(
        cls, context: HostContext, start: Attempt, rank: int, changed: Callable[[], None]
    ) -> Supervisor:
        token = marks.new_token()
        home = context.folder.starts / f"{start.instance.replace('/', '.')}.{token:x}"
        space = Workspace(context, home, start.revision, token, start.instance)
        return cls(start, space, rank, changed)

    @classmethod
    def recorded(
        cls, context: HostContext, home: Path, changed: Callable[[], None]
    ) -> Supervisor | None:
        record = read_json(home / "start.json")
        if not record:
            return None
        start = Attempt(
            record["instance"], record["start"], record["revision"], port=record["port"]
        )
        start.has_data = record.get("has_data", False)
        space = Workspace(context, home, start.revision, record["token"], start.instance)
        space.ports.adopt(record.get("ports", {}))
        supervisor = cls(start, space, record["rank"], changed)
        supervisor._adopt(read_json(home / "status.json"))
        return supervisor

    def _adopt(self, status: Json) -> None:
        start, space = self.start, self.space
        for name in _STATUS:
            setattr(start, name, status.get(name, getattr(start, name)))
        # A status without `has_data` is an older agent's, which made the folder before launching.
        had_data = status.get("has_data", start.launched and bool(space.data_name))
        start.has_data = start.has_data or had_data
        space.port, space.log.before = start.port, status.get("logged", 0)
        if start.port and space.run.get("port") == "auto":
            self._claim = ports.claim(start.port)
        same_boot = status.get("boot") == boot_id()
        handle = status["trace"] if same_boot else {}
        hooks = isinstance(self.runtime, Hooks)
        if same_boot or hooks:  # otherwise nothing is left that has the address, not even a file
            space.first_address = status.get("address", space.first_address)
        if start.launched or not hooks:
            self.running = self.runtime.adopt(handle)
        start.launched = start.launched or self.running
        self._was_listed = self.running
        self._update_former_address()
        if not (self.running and handle and start.state in ("ready", "unhealthy")):
            start.state, start.active = "starting", False
        if self.running:
            for name in _LISTS:
                setattr(start, name, status.get(name, getattr(start, name)))
            self._tell_neighbours()
            space.log.maintain()
            return
        self._needs_halt = start.launched and (bool(handle) or not hooks)
        if handle and not start.stopping:
            self._fail(Failure("The process exited while the agent was away"))
        if not same_boot and not hooks:
            with contextlib.suppress(OSError):
                space.context.folder.discard(space.work)  # it was never synced, so may be torn

    def fetch(self, then: Callable[[], None]) -> None:
        async def work() -> None:
            for attempt in itertools.count(2):
                try:
                    await self._prepare()
                    break
                except START_ERRORS as problem:
                    self._fail(problem)
                await asyncio.sleep(restart_delay(attempt))
            self.start.state = "starting"
            then()

        self._switch_to(work())

    def launch(self) -> None:
        self._switch_to(self._keep_running())

    def stop(self, then: Callable[[], None]) -> None:
        async def work() -> None:
            if self.running and self._was_listed and (delay := self.space.run["stop"]["delay"]):
                with contextlib.suppress(TimeoutError):
                    await first(self.runtime.wait(), timeout=delay)
            await self._halt()
            await self._forget()
            then()

        self._save()
        self._tell_neighbours()
        self._switch_to(work())

    def update(self) -> None:
        self.space.revision = self.start.revision
        self._reloader.wake()
        if (self.space.home / "start.json").exists():
            try:
                self._record(durable=True)
            except OSError as error:
                log.warning("%s: cannot record its new revision: %s", self.start.instance, error)

    async def suspend(self, timeout: float | None) -> None:
        """Stop it, and leave it recorded as if it had not begun yet."""
        self.running = False
        self.start.state, self.start.active = "starting", False
        self._save()
        stop = self.space.run["stop"]
        await self.runtime.halt(stop["signal"], stop["timeout"] if timeout is None else timeout)

    def maintain_log(self) -> None:
        self.space.log.maintain()
        if self.space.log.before != self._saved_log_start:
            self._save()

    def note_address(self) -> None:
        """The host's address has changed."""
        self._update_former_address()
        if self.running:
            self._save()  # an older agent did not record the address
        self._changed()

    def _update_former_address(self) -> None:
        space = self.space
        if space.former_address and self.running and not space.needs_former_address():
            space.first_address = space.context.address
        self.start.former_address = space.former_address

    def _switch_to(self, work: Coroutine[Any, Any, None]) -> None:
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
        self._task = background(work)

    async def _prepare(self) -> None:
        start, space = self.start, self.space
        if not (space.home / "start.json").exists():
            if space.run.get("port") == "auto" and not start.port:
                start.port, self._claim = ports.allocate()
            space.port = start.port = start.port or space.run.get("port")
            space.ports.choose(space.run.get("ports") or {})
            space.home.mkdir(0o711, exist_ok=True)
            self._record(durable=False)
        if not space.work.exists():
            await fetch_with_retries(self.runtime, partial(self._may_fetch_again, time.monotonic()))
            if not start.failures:
                start.message = ""
        await self._wait_for_data()
        if space.is_quick_to_prepare():
            space.prepare()
        else:
            self._preparing = space.prepare_in_thread()
            await asyncio.shield(self._preparing)
        if space.data_name and not start.has_data:
            DataRecords(space.context.folder.data).forget(space.data_name)
            start.has_data = True

    def lacks_data(self) -> bool:
        name = self.space.data_name if self.start.has_data else None
        return bool(name) and not DataRecords(self.space.context.folder.data).is_intact(str(name))

    async def _wait_for_data(self) -> None:
        """A missing data folder does not count as a failure, so it causes no rollback."""
        if not self.lacks_data():
            return
        self.start.state = "starting"
        self._set_message(
            f"Its data folder {self.space.data} is gone, and it does not start without it."
        )
        log.warning("%s: %s", self.start.instance, self.start.message)
        while self.lacks_data():
            await asyncio.sleep(POLL_DATA_EVERY)
        self._set_message("")

    async def _keep_running(self) -> None:
        in_a_row = 0
        if self._needs_halt:
            await self._halt(gently=False)
            past_logs.note_exit(self.space.log)
        while True:
            began, monitor = (
                time.monotonic(),
                HealthMonitor(self.start, self.runtime, self._publish),
            )
            try:
                if not self.running:
                    await self._begin()
                problem: Exception = await first(
                    self.runtime.wait(), monitor.until_unhealthy(), self._reloader.follow()
                )
            except START_ERRORS as error:
                problem = error
            self._fail(problem)
            in_a_row = 1 if time.monotonic() - began > STEADY_AFTER else in_a_row + 1
            if isinstance(problem, Unhealthy) and monitor.unlisted_at:
                delay = self.space.run["stop"]["delay"]
                await asyncio.sleep(monitor.unlisted_at + delay - time.monotonic())
            await self._halt(gently=isinstance(problem, Unhealthy))
            past_logs.note_exit(self.space.log)
            await asyncio.sleep(restart_delay(in_a_row))

    async def _begin(self) -> None:
        self.space.first_address = self.space.address
        self.start.former_address = self.space.former_address
        if not self.space.is_prepared():
            await self._prepare()
        await self._wait_for_data()  # an emptied folder counts as prepared
        if self.space.data:  # not sooner, because the start that it replaces used the folder
            self._preparing = in_thread(self.space.take_over_data)
            await asyncio.shield(self._preparing)
        if self.start.failures:
            await self._replace_taken_ports()
        self.start.state = "starting"
        self._reloader.before_start()
        self._save()
        await self.runtime.start()
        self.running = True
        self._publish()
        log.info("%s: started revision %s", self.start.instance, self.start.revision["number"])

    async def _replace_taken_ports(self) -> None:
        """Nothing of this start runs, so whatever holds one of its ports now is another program."""
        start, space = self.start, self.space
        if space.run.get("hooks"):  # the listener may be the program that the hooks manage
            return
        changed = space.ports.replace_taken(space.run.get("ports") or {})
        if space.run.get("port") == "auto" and start.port and not ports.can_listen(start.port):
            changed, old_claim = True, self._claim
            start.port, self._claim = ports.allocate()
            space.port = start.port
            if old_claim:
                old_claim.close()
        if not changed:
            return
        log.warning("%s: another program has one of its ports, so it gets another", start.instance)
        self._record(durable=True)
        space.context.folder.discard(space.work)  # its files may name the port
        await self._prepare()

    async def _halt(self, gently: bool = True) -> None:
        stop = self.space.run["stop"]
        how = (stop["signal"], stop["timeout"]) if gently else ("KILL", 0)
        for attempt in itertools.count(1):
            try:
                await self.runtime.halt(*how)
                break
            except START_ERRORS as problem:
                self.start.stop_error = self.space.masker.text(f"Cannot stop it: {problem}")
                self._changed()
            await asyncio.sleep(retry_delay(attempt))
        self.running = self._was_listed = False
        self.start.stop_error = ""
        if self.start.list_digest:
            self._reloader.after_exit()
            self._changed()

    async def _forget(self) -> None:
        home, folder = self.space.home, self.space.context.folder
        if self._preparing:
            await asyncio.wait([self._preparing])
        if self._claim:
            self._claim.close()
        self.space.ports.release()
        self.space.log.before += self.space.log.size()
        self.space.log.close()
        try:
            (home / "start.json").unlink(missing_ok=True)
            # A stateful instance that is said to be gone must not come back after a power cut.
            if self.start.revision.get("stateful"):
                await asyncio.wait([background(in_thread(sync, home))])
            past_logs.move_to_finished(folder, home)
            sync_later(folder.finished / home.name)
            background(past_logs.keep(folder.finished / home.name, self.start, self.space.masker))
        except OSError as error:
            log.warning("%s: cannot clear its folder: %s", self.start.instance, error)
        log.info("%s: stopped", self.start.instance)

    def _fail(self, problem: Exception) -> None:
        start = self.start
        start.state, start.active, start.failures = "failed", False, start.failures + 1
        start.message = self.space.masker.text(str(problem))
        start.exit, start.output = getattr(problem, "exit", None), self.space.log.output()
        log.warning("%s: %s", start.instance, start.message)
        self._publish()

    def _may_fetch_again(self, began: float, problem: str) -> bool:
        self._set_message(problem)
        timeout = self.start.fetch_timeout
        return timeout is None or time.monotonic() < began + timeout

    def _set_message(self, message: str) -> None:
        self.start.message = self.space.masker.text(message)
        self._changed()

    def _publish(self) -> None:
        """After a change of state: save it, and tell the other containers and the server."""
        self._was_listed = self._was_listed or self.start.state == "ready"
        self._save()
        self._tell_neighbours()
        self._changed()

    def _tell_neighbours(self) -> None:
        start, space, address = self.start, self.space, self.runtime.own_address
        serves = address and start.state in ("ready", "unhealthy") and not start.stopping
        own = Neighbour(
            start.revision["project"], start.revision["service"], space.instance, address
        )
        space.context.neighbours.note(space.token, own if serves else None)

    def _record(self, durable: bool) -> None:
        start, home = self.start, self.space.home
        record: Json = {"instance": start.instance, "start": start.id, "revision": start.revision}
        record.update(port=start.port, token=self.space.token, rank=self.rank)
        record.update(has_data=start.has_data, ports=start.ports)
        write_json(home / "start.json", record, durable=durable)
        if not durable:
            sync_later(home / "start.json", home, home.parent)

    def _save(self) -> None:
        status = {name: getattr(self.start, name) for name in _STATUS + _LISTS}
        alive = self.running and self.start.state != "failed"
        status.update(trace=self.runtime.handle() if alive else {})
        status.update(boot=boot_id(), logged=self.space.log.before, has_data=self.start.has_data)
        status.update(address=self.space.first_address)
        self._saved_log_start = self.space.log.before
        with contextlib.suppress(OSError):
            overwrite_json(self.space.home / "status.json", status)


def recorded(context: HostContext, changed: Callable[[], None]) -> list[Supervisor]:
    """The starts in the folder, oldest first, each with its process if that still runs."""
    supervisors = []
    for home in context.folder.starts.iterdir():
        if supervisor := Supervisor.recorded(context, home, changed):
            supervisors.append(supervisor)
        else:
            with contextlib.suppress(OSError):
                past_logs.move_to_finished(context.folder, home)
    return sorted(supervisors, key=lambda supervisor: supervisor.rank)
