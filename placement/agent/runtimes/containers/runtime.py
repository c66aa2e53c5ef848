"""The `image` runtime.

What is supervised is the container's first process. The engine's client stays attached only to
copy the container's output to the log, and is replaced if it exits.

In the start's folder, `container.json` says which engine and image it uses. `env` exists from
before the engine is asked for a container until the engine has confirmed that it is gone.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import signal
import time
from dataclasses import asdict, replace

from ...backoff import probe_delay
from ...system import addresses, procfs
from ...system.data_records import DataRecords
from ...system.files import read_json, write_json
from ...system.processes import Launcher, Process, signal_number
from ...system.stopping import kill_side_commands
from ...system.usage import Group
from ...system.users import allocate_id
from ...tasks import first, in_thread
from ...values import Failure, Json, describe_exit
from ..command import UNHANDLED, Runtime
from ..variables import fill_command
from ..workspace import Workspace
from . import inside, names
from .arguments import RunOptions, container_name, split_environment
from .engine import Engine, installed_engines
from .image_files import ImageFiles
from .images import Image
from .output_hook import hook_options
from .owners import RANGES, has_user_namespaces, move_to_range
from .volume_guard import Layout, note_volumes, refuse_dropped_data, refuse_lost_data
from .volumes import kept_paths, listed_paths, prepare_volumes

ASK_EVERY = 1.0  # while no client is attached
LAST_OUTPUT = 5.0  # seconds for the client to copy it, once the container has exited
# Docker follows its error with a hint on usage, and at times with a line about its own wait.
_AFTER_ERROR = re.compile(r"(See|Run) '\w+ run --help'|.*error waiting for container: context can")


def refusal_in(output: str) -> str:
    """The line in which the engine's client says why it started no container."""
    lines = [line for line in output.splitlines() if line.strip() and not _AFTER_ERROR.match(line)]
    return lines[-1].strip() if lines else ""


class Container(Runtime):
    """`process` is the attached client, and `main` the container's first process."""

    is_behind_proxy = True

    def __init__(self, space: Workspace) -> None:
        super().__init__(space)
        self.name = container_name(space)
        self.main: Process | None = None
        self.engine: Engine | None = None
        self.image: Image | None = None
        self._addresses: list[str] = []
        self._names: names.Names = {}
        self._lacks_working_dir: dict[str, bool] = {}  # by the image's id
        self._checks: set[str] = set()
        self._preparing: asyncio.Future[None] | None = None
        self._env, self._id_file = space.home / "env", space.home / "container.id"
        self._oom_file = space.home / "oom"
        record = read_json(space.home / "container.json")
        if record.get("name") == self.name:
            self.engine = Engine(**record["engine"])
            self._use(Image(**record["image"]))

    async def fetch(self) -> None:
        space, run = self.space, self.space.run
        if not (self.engine and self.engine.is_installed):
            self.engine, self.image = await space.context.images.engine(), None
        exposed = run.get("mounts") and space.has_own_user and not self._first_id()
        if exposed and not (run["root"] or space.revision.get("root_granted")):
            raise Failure(
                f"{self.engine.name} gives it no user namespace on this host, so its users would "
                "be the host's own. Its mounts need the grant root too, or run.user: project"
            )
        stale_names = run.get("read_only") and space.revision.get("hosts") and space.instance
        if stale_names and not (self.engine.is_podman or os.geteuid() == 0):
            raise Failure(
                "Under Docker, only an agent that is root can keep the names of its needs up to "
                "date in a read_only container"
            )
        if not self.image:
            self._use(await space.context.images.fetch(self.engine, space.revision))
            if space.instance:  # a start, whose next agent must know the image before launching it
                self._record()
        if self.engine.is_podman and run.get("working_dir") not in (None, "/"):
            self._preparing = in_thread(self._look_for_working_dir, self.engine, self.image)
            await asyncio.shield(self._preparing)
        self._names = await names.resolve(space)

    def _look_for_working_dir(self, engine: Engine, image: Image) -> None:
        """Docker creates a working folder that the image lacks, but podman refuses to start."""
        if image.id not in self._lacks_working_dir:
            with contextlib.closing(ImageFiles(engine, image.id, f"{self.name}-files")) as files:
                self._lacks_working_dir[image.id] = not files.has(self.space.run["working_dir"])

    def _record(self) -> None:
        assert self.engine
        assert self.image
        record = {"name": self.name, "engine": asdict(self.engine), "image": asdict(self.image)}
        write_json(self.space.home / "container.json", record, durable=False)

    def _use(self, image: Image) -> None:
        self.image = image
        if self.space.run.get("image_health", "ignore") != "ignore":
            self.space.default_health = image.health()

    def handle(self) -> Json:
        main = self.main.record if self.main else None
        return {**super().handle(), "container": main, "address": self.own_address}

    def adopt(self, handle: Json) -> bool:
        attached = super().adopt(handle)
        self.own_address = handle.get("address", "")
        if not (main := handle.get("container")):
            return attached  # `wait` finds the container
        self.main = Process.from_record(main)
        self._kill_finished_checks()
        return self.main is not None

    async def start(self) -> None:
        space = self.space
        await self.fetch()
        if space.data:
            self._preparing = in_thread(self._prepare_volumes, self._first_id())
            await asyncio.shield(self._preparing)
        if space.run.get("publish", "all") != "all":
            self._addresses = await in_thread(addresses.own_addresses, space.address)
        self.process = self.spawn(*self.main_command(space.run.get("command") or []))
        began = time.monotonic()
        while not self._has_id():  # looking for the file is far cheaper than asking the engine
            if await self.process.wait(probe_delay(time.monotonic() - began, 0.02)):
                break
        state = await self._find()
        if not state or state["Status"] in ("created", "configured", "initialized"):
            self.image = None  # someone may have removed it, so the next start looks again
            said = refusal_in(space.log.output())
            raise Failure(f"The container did not start: {said[-500:]}", self.process.status)

    async def wait(self) -> Failure:
        while True:
            client = self.process if self.process and self.process.running else None
            if self.main and client:
                await first(self.main.wait(), client.wait())
            if self.main and not self.main.running:
                break
            try:
                state = await self._find()
            except Failure:  # Docker's daemon may be restarting, which `live-restore` survives
                await (self.main.wait(ASK_EVERY) if self.main else asyncio.sleep(ASK_EVERY))
                continue
            if not (state and state["Running"]):
                break
            if not (self.process and self.process.running):
                self.process = self.spawn(
                    *self._client("attach", "--no-stdin", "--sig-proxy=false")
                )
                await (self.main.wait(ASK_EVERY) if self.main else asyncio.sleep(ASK_EVERY))
            elif not self.main:
                await self.process.wait()
        return await self._cause_of_exit()

    async def halt(self, signal_name: str, timeout: float) -> None:
        """Raises `Failure` if the engine cannot tell that the container is gone."""
        if self._preparing:
            await asyncio.wait([self._preparing])
        if not self._env.exists():
            return
        if not self.engine:
            await self._find()
        if self._may_run():
            await self._stop(self._signal(signal_name), timeout)
        if self.process:
            await self.process.wait(LAST_OUTPUT)
            self.process.signal_group(signal.SIGKILL)
            await self.process.wait()
        if self.engine and self.engine.is_installed:
            await self._remove(self.engine)
        self.process = self.main = None
        self._env.unlink()

    def processes(self) -> Group | None:
        return inside.processes(self.main.pid) if self.main else None

    async def send_signal(self, name: str) -> None:
        number, main = signal_number(name), self.main
        if self.engine and not (main and inside.may_signal(main.pid)):
            await self.engine.call("kill", f"--signal={number}", self.name)
            return
        # A wrapper, such as a shell, passes no signal on, so its children get it.
        found = inside.receivers(main, number) if main else []
        if not (handlers := [each for each in found if procfs.handles_signal(each.pid, number)]):
            raise Failure(UNHANDLED.format(name))
        for process in handlers:
            process.signal(number)

    async def update_names(self) -> None:
        if self.engine and self.space.revision.get("hosts"):
            await names.rewrite(self.engine, self.name, await names.resolve(self.space))

    def holds_port(self) -> bool:
        """The engine's proxy accepts connections whether or not the container listens."""
        port = self.space.run.get("container_port") or self.space.port or 0
        if self.main and all(each.on_loopback for each in procfs.listeners(port, self.main.pid)):
            raise Failure(f"nothing in the container listens on port {port}, or only on loopback")
        return True

    def main_command(self, command: list[str]) -> tuple[Launcher, list[str]]:
        space, engine, image = self.space, self.engine, self.image
        assert engine
        assert image
        text, inherited = split_environment(space.environment())
        if space.has_own_user and os.geteuid() == 0:
            move_to_range(space.work, self._first_id())
        self._record()
        self._id_file.unlink(missing_ok=True)
        self._oom_file.unlink(missing_ok=True)
        with open(os.open(self._env, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode())
        stop_signal = self._signal(space.run["stop"]["signal"])
        lacks_folder = self._lacks_working_dir.get(image.id, False)
        options = RunOptions(
            space, engine, image, self._first_id(), self._addresses, stop_signal, lacks_folder
        )
        words = ["run", *options.words(), f"--cidfile={self._id_file}", f"--env-file={self._env}"]
        words += [f"--env={name}" for name in inherited] + names.options(self._names)
        entrypoint = [space.run["entrypoint"]] if space.run.get("entrypoint") else image.entrypoint
        filled = fill_command(command, space.environment(), entrypoint)
        if engine.is_podman and options.first_id:
            words = hook_options(space.home / "hooks") + words
        launcher = Launcher({**engine.environment(), **inherited}, str(space.home), space.token)
        return launcher, [engine.program, *words, image.id, *filled]

    async def execute(self, command: list[str], timeout: float) -> None:
        if not self.engine:
            await self._find()
        mark = os.urandom(8).hex()
        launcher, words = self._client("exec", f"--env={inside.CHECK_VARIABLE}={mark}")
        is_images_own = command is (self.space.default_health or {}).get("command")
        words += command if is_images_own else fill_command(command, self.space.environment())
        self._checks.add(mark)
        try:
            await self.succeed(launcher, words, timeout=timeout, name=command[0])
        finally:
            self._checks.remove(mark)
            self._kill_finished_checks()

    def client_command(self, command: list[str], term: str | None) -> tuple[Launcher, list[str]]:
        mark = os.urandom(8).hex()
        options = ["--interactive", f"--env={inside.CHECK_VARIABLE}={mark}"]
        options += ["--tty", f"--env=TERM={term}"] if term else []
        # By default both engines hold Ctrl-P back, as half of a sequence. Docker must have one.
        keys = "" if self.engine and self.engine.is_podman else "ctrl-^,ctrl-_,ctrl-^"
        launcher, words = self._client("exec", *options, f"--detach-keys={keys}")
        self._checks.add(mark)

        def clean_up(client: int) -> None:
            self._checks.discard(mark)
            self._kill_finished_checks()
            # The client gets time to clean up, and the engine may only now be starting the command.
            later = asyncio.get_running_loop().call_later
            later(LAST_OUTPUT, kill_side_commands, self.space.token, client)
            later(LAST_OUTPUT + 1, self._kill_finished_checks)

        return replace(launcher, clean_up=clean_up), words + command

    def _kill_finished_checks(self) -> None:
        if self.main and self.main.running:
            inside.kill_finished_checks(self.main.pid, self._checks)

    def _client(self, *arguments: str) -> tuple[Launcher, list[str]]:
        if not self.engine:
            raise Failure("No engine has its container")
        launcher = Launcher(self.engine.environment(), "/", self.space.token)
        return launcher, [self.engine.program, *arguments, self.name]

    def _first_id(self) -> int:
        """The host's id for the container's root."""
        assert self.engine
        space = self.space
        if not space.has_own_user or space.run["root"]:
            return 0
        if self.engine.is_podman and has_user_namespaces():
            register = space.context.folder.path / "ranges.json"
            return allocate_id(register, space.revision["project"], RANGES)
        return self.engine.remapped_root

    def _prepare_volumes(self, first_id: int) -> None:
        run, data, engine, image = self.space.run, self.space.data, self.engine, self.image
        assert data
        assert engine
        assert image
        paths = kept_paths(run, image) if self.space.has_own_user else []
        layout = Layout(self.space.revision["number"], image.id, paths, listed_paths(run))
        record = DataRecords(self.space.context.folder.data).volumes_record(
            str(self.space.data_name)
        )
        refuse_lost_data(data, paths, record)
        refuse_dropped_data(data, layout, record)
        if self.space.has_own_user:
            user = image.user if run["user"] in (None, "image") else run["user"]
            with contextlib.closing(ImageFiles(engine, image.id, f"{self.name}-files")) as files:
                prepare_volumes(data, paths, files, user, first_id)
        note_volumes(data, layout, record)

    def _signal(self, name: str) -> int:
        by_image = name != "KILL" and self.space.run["stop"].get("image_signal") and self.image
        return signal_number((by_image and by_image.stop_signal) or name)

    def _has_id(self) -> bool:
        return self._id_file.exists() and self._id_file.stat().st_size > 0

    def _may_run(self) -> bool:
        if self.main:
            return self.main.running
        # An engine that was uninstalled can no longer be asked, and has stopped what it ran.
        return self.engine is not None and self.engine.is_installed

    def _has_processes(self) -> bool:
        return any(process and process.running for process in (self.main, self.process))

    async def _find(self) -> Json | None:
        """The container's state. If a client is about to start it, this waits for that."""
        while True:
            starting = self.process if self.process and self.process.running else None
            found = await self._inspect()
            state = found["State"] if found else None
            if found and found["State"]["Running"] and not self.main:
                self.main = inside.first_process(found["State"]["Pid"], found["Id"])
                self.own_address = names.own_address(found)
            if not starting or (state and (state["Running"] or state["Status"] == "exited")):
                return state
            await starting.wait(0.05)

    async def _inspect(self) -> Json | None:
        if self.engine:
            return await self.engine.inspect("container", self.name)
        # An older agent's start has no recorded engine, so each one on the host is asked.
        engines = installed_engines()
        for engine in engines:
            try:
                found = await engine.inspect("container", self.name)
            except Failure:
                if engine is engines[0]:
                    raise
                continue  # such as Docker's client on a host that has no daemon
            if found:
                self.engine = engine
                return found
        if self._has_processes():
            raise Failure("It runs under an engine that this agent does not know")
        return None

    async def _stop(self, number: int, timeout: float) -> None:
        if not self.main:
            state = await self._find()
            if not (state and state["Running"]):
                return
        assert self.engine
        deadline, main = time.monotonic() + timeout, self.main
        if main and inside.may_signal(main.pid):
            receivers = inside.receivers(main, number)
            for process in receivers:
                process.signal(number)
            for process in receivers:
                await process.wait(max(deadline - time.monotonic(), 0))
            if main not in receivers and receivers:
                await main.wait(min(1.0, max(deadline - time.monotonic(), 0)))
            main.signal(signal.SIGKILL)
            await main.wait(LAST_OUTPUT)  # a paused one may exit only when `_remove` resumes it
            return
        with contextlib.suppress(Failure):  # it may have exited meanwhile, and `_remove` follows
            await self.engine.call("kill", f"--signal={number}", self.name)
            watched = main or self.process
            if not await (watched.wait(timeout) if watched else asyncio.sleep(timeout)):
                await self.engine.call("kill", self.name)

    async def _remove(self, engine: Engine) -> None:
        """`--volumes` takes only the anonymous ones, which hold nothing that is kept."""
        try:
            await engine.call_if_present("rm", "--force", "--volumes", self.name)
        except Failure:
            await asyncio.sleep(ASK_EVERY)  # one that was started with --rm may be going by itself
            await engine.call_if_present("rm", "--force", "--volumes", self.name)

    async def _cause_of_exit(self) -> Failure:
        if self.process:
            await self.process.wait(LAST_OUTPUT)
        found = None
        with contextlib.suppress(Failure):
            found = await self._inspect()
        state = found["State"] if found and not found["State"]["Running"] else {}
        status = state.get("ExitCode")
        # Podman 4.3 never says OOMKilled, but its monitor leaves this file in its working folder.
        if state.get("OOMKilled") or (status == 128 + signal.SIGKILL and self._oom_file.exists()):
            return Failure("The container ran out of memory, and was killed", status)
        return Failure(f"The container {describe_exit(status)}", status)
