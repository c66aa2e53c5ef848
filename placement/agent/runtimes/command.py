"""The `command` runtime, which is also the base class of the others."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from ..system import marks, ports, procfs
from ..system.cgroups import Cgroup
from ..system.masking import OUTPUT_BYTES
from ..system.processes import Launcher, Process, capture, signal_number
from ..system.stopping import end_all, kill_side_commands
from ..system.usage import Group
from ..values import Failure, Json, describe_exit
from . import probes
from .variables import fill_command
from .workspace import Workspace

PORT_TAKEN = "Port {} is held by another process"
UNHANDLED = "its main process has no handler for {}"
DEFAULT_PROCESSES = 4096  # threads count too


class Runtime:
    """Runs `run.command`. The runtimes for images and hooks override parts of it."""

    is_behind_proxy = False  # if so, its port accepts connections even when it does not listen
    own_address = ""  # a container's, on its engine's network

    def __init__(self, space: Workspace) -> None:
        self.space = space
        self.process: Process | None = None
        self.cgroup = Cgroup(space.token)

    async def fetch(self) -> None:
        await self.space.context.artifacts.fetch(self.space.revision)

    def handle(self) -> Json:
        """What `adopt` needs to find it again during this boot. Empty if it does not run."""
        return self.process.record if self.process else {}

    def adopt(self, handle: Json) -> bool:
        """Whether it still runs. Without a handle, the process is searched for by its mark."""
        kill_side_commands(self.space.token)  # checks that the last agent was waiting for
        self.process = Process.from_record(handle) or Process.find(
            marks.main_process(self.space.token)
        )
        return self.process is not None

    async def start(self) -> None:
        port = self.space.port
        if port and await probes.is_listening(self.space.probe_targets, port):
            raise Failure(PORT_TAKEN.format(port))
        self.process = self.spawn(*self.main_command(self.space.run.get("command") or []))

    async def wait(self) -> Failure:
        """Returns once it no longer runs."""
        assert self.process
        await self.process.wait()
        status = self.process.status
        if status != 0 and self.cgroup.ran_out_of_memory():
            limit = self.limits().get("memory")
            within = f", of which it may use {limit / 2**20:g} MiB" if limit else ""
            return Failure(f"The process ran out of memory{within}", status)
        return Failure(f"The process {describe_exit(status)}", status)

    async def halt(self, signal_name: str, timeout: float) -> None:
        """Returns once nothing of it is left."""
        group = self.space.run.get("stop", {}).get("send_to", "group") == "group"
        number, token = signal_number(signal_name), self.space.token
        await end_all(token, self.process, number, timeout, cgroup=self.cgroup, group=group)
        self.cgroup.remove()
        self.process = None

    def processes(self) -> Group | None:
        """Those whose usage is the instance's. None if the agent cannot see them."""
        return Group(self.cgroup.places, self.cgroup.pids() or marks.marked(self.space.token))

    async def send_signal(self, name: str) -> None:
        """To the main process, unless that would end it."""
        number = signal_number(name)
        if not (self.process and procfs.handles_signal(self.process.pid, number)):
            raise Failure(UNHANDLED.format(name))
        self.process.signal(number)

    async def update_names(self) -> None:
        """Only a container knows the services that it needs by name."""

    def limits(self) -> dict[str, int]:
        run, resources = self.space.run, self.space.revision.get("resources") or {}
        if run.get("default_limits"):
            return {"memory": resources.get("memory", 0), "processes": DEFAULT_PROCESSES}
        return run.get("limits") or {}

    def holds_port(self) -> bool:
        """Whether it is the one that listens. Another may have got to a fixed port first."""
        port = self.space.run.get("port")
        return not isinstance(port, int) or ports.is_held_by(port, marks.marked(self.space.token))

    def main_command(self, command: list[str]) -> tuple[Launcher, list[str]]:
        """How to run the instance itself, or a release."""
        limits, resources = self.limits(), self.space.revision.get("resources") or {}
        self.cgroup.create(limits, resources.get("cpu", 0) if limits else 0)
        return self.side_command(command)

    def side_command(self, command: list[str]) -> tuple[Launcher, list[str]]:
        """How to run a side command: a check, `ok_to_stop` or `reload`."""
        launcher = self._side_launcher()
        return launcher, fill_command(command, launcher.environment)

    def client_command(self, command: list[str], term: str | None) -> tuple[Launcher, list[str]]:
        """How to run what a person typed, with a terminal if `term` names one."""
        launcher = self._side_launcher()
        variables = {**launcher.environment, **({"TERM": term} if term else {})}
        return replace(launcher, environment=variables), command

    def _side_launcher(self) -> Launcher:
        clean_up = partial(kill_side_commands, self.space.token)
        return replace(self.space.launcher(), cgroup=self.cgroup, clean_up=clean_up)

    def spawn(self, launcher: Launcher, command: list[str], stdin: int | None = None) -> Process:
        output = self.space.log.open(self.space.uid)
        try:
            return launcher.spawn(command, output, main=True, stdin=stdin)
        finally:
            os.close(output)

    async def execute(self, command: list[str], timeout: float) -> None:
        """Raises `Failure`, with its output, unless it exits with 0."""
        await self.succeed(*self.side_command(command), timeout=timeout, name=command[0])

    async def succeed(
        self, launcher: Launcher, command: list[str], timeout: float, name: str
    ) -> None:
        masker = self.space.masker
        try:
            status, output = await capture(
                launcher, command, timeout, OUTPUT_BYTES + masker.longest
            )
        except TimeoutError as late:
            raise Failure(f"{name} {late}") from None
        if status != 0:
            said = masker.text(output).strip()[-500:]
            raise Failure(f"{name} {describe_exit(status)}" + (f": {said}" if said else ""), status)
