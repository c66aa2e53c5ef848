"""Starting, watching and ending processes that outlive the agent."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import fcntl
import functools
import os
import re
import select
import signal
import termios
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ..values import Failure, Json
from . import linux, marks, procfs
from .cgroups import Cgroup
from .users import User, closed_parent

# Python, a shell or nohup may have the agent ignore signals, which a child would inherit.
_INHERITED = ("PIPE", "XFSZ", "INT", "QUIT", "HUP", "TERM", "USR1", "USR2")
_RESET = [
    number
    for number in (signal.Signals[f"SIG{name}"] for name in _INHERITED)
    if signal.getsignal(number) == signal.SIG_IGN
]
_REALTIME = re.compile(r"RT(MIN|MAX)([+-]\d+)?")
# Several objects may watch one process, and only the one that reaps it learns its exit status.
# These process ids are reaped by the object that `Launcher.spawn` returned.
_spawned: set[int] = set()


class Process:
    """A child or an adopted process, watched through a pidfd so that a zombie counts as gone."""

    def __init__(self, pid: int, *, is_spawned: bool = False) -> None:
        self.pid = pid
        self.status: int | None = None
        self._pidfd = linux.pidfd_open(pid)
        self._reaps = is_spawned or pid not in _spawned
        if is_spawned:
            _spawned.add(pid)
        self._exited = asyncio.Event()
        asyncio.get_running_loop().add_reader(self._pidfd, self._reap)

    @classmethod
    def find(cls, pid: int | None) -> Process | None:
        try:
            process = cls(pid) if pid else None
        except ProcessLookupError:
            return None
        return process if process and process.running else None

    @classmethod
    def from_record(cls, record: Json) -> Process | None:
        """None unless the very process that `record` names still runs."""
        is_same = record.get("birth") and procfs.start_time(record["pid"]) == record["birth"]
        return cls.find(record["pid"]) if is_same else None

    @functools.cached_property
    def record(self) -> Json:
        """What a later agent needs to find it again during this boot."""
        return {"pid": self.pid, "birth": procfs.start_time(self.pid)}

    @property
    def running(self) -> bool:
        if not self._exited.is_set() and _readable(self._pidfd, 0):
            self._reap()
        return not self._exited.is_set()

    async def wait(self, timeout: float | None = None) -> bool:
        """Whether it has exited."""
        if self.running:
            waiting = asyncio.ensure_future(self._exited.wait())
            try:
                await asyncio.wait([waiting], timeout=timeout)
            finally:
                waiting.cancel()
        return not self.running

    def signal(self, number: int) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                linux.pidfd_send_signal(self._pidfd, number)

    def signal_group(self, number: int) -> None:
        if self.running:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _reap(self) -> None:
        asyncio.get_running_loop().remove_reader(self._pidfd)
        os.close(self._pidfd)
        if self._reaps:
            _spawned.discard(self.pid)
            with contextlib.suppress(ChildProcessError):
                self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self._exited.set()


@dataclass(frozen=True)
class Launcher:
    """Where, as whom and with what a command runs."""

    environment: dict[str, str]
    folder: str
    token: int
    user: User | None = None
    cgroup: Cgroup | None = None
    # For a check: called with its process id once it is over, to end what it has started.
    clean_up: Callable[[int], None] | None = None

    def spawn(
        self,
        command: list[str],
        output: int,
        *,
        main: bool = False,
        stdin: int | None = None,
        errors: int | None = None,
        terminal: bool = False,
    ) -> Process:
        """In a session of its own, whose `terminal` may be `stdin`. May raise `Failure`."""
        if "/" in command[0]:
            programs = [command[0]]
        else:
            programs = [
                os.path.join(each, command[0]) for each in os.get_exec_path(self.environment)
            ]
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0) as pipe:
            try:
                pid = os.fork()
                if pid == 0:
                    self._execute(
                        programs,
                        command,
                        (stdin, output, errors or output, writer),
                        main,
                        terminal,
                    )
            finally:
                os.close(writer)
            error_text = pipe.read(4096) if _readable(reader, 10.0) else b"it hung"
        try:
            if error_text:
                cause = error_text.decode(errors="replace") + self._hint(command[0])
                raise Failure(f"Cannot run {command[0]}: {cause}")
            return Process(pid, is_spawned=True)
        except (Failure, OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise

    def _execute(
        self,
        programs: list[str],
        command: list[str],
        files: tuple[int | None, int, int, int],
        main: bool,
        terminal: bool,
    ) -> NoReturn:
        stdin, output, errors, writer = files
        try:
            os.setsid()
            marks.mark_self(self.token, main=main, side=not main and bool(self.clean_up))
            if self.cgroup:
                self.cgroup.enter()
            for number in _RESET:
                signal.signal(number, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY) if stdin is None else stdin, 0)
            os.dup2(output, 1)
            os.dup2(errors, 2)
            if terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            if self.user:
                self.user.become(self.folder)
            else:
                os.chdir(self.folder)
            _execute_first(programs, command, self.environment)
        except BaseException as error:
            os.write(writer, str(getattr(error, "strerror", None) or error).encode())
        finally:
            os._exit(127)

    def _hint(self, name: str) -> str:
        """Explains a program that works for the operator, who is root, and not for the project."""
        if not self.user or ("/" in name and not os.path.isabs(name)):
            return ""
        for path in (os.path.join(folder, name) for folder in os.get_exec_path()):
            if os.path.isfile(path):
                closed = closed_parent(path)
                where = f", who may not enter {closed}" if closed else ""
                return (
                    f". It runs as the user {self.user.uid}{where}. Install it where "
                    "every user may run it, or set run.root"
                )
        return ""


def _execute_first(programs: list[str], command: list[str], environment: dict[str, str]) -> None:
    reason = OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    for program in programs:
        try:
            os.execve(program, command, environment)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            reason = error
    raise reason


def _readable(descriptor: int, timeout: float) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(timeout * 1000))


async def finish(process: Process, timeout: float) -> int | None:
    """Its exit status. It is killed, with its group, if it is late or the caller is cancelled."""
    try:
        if not await process.wait(timeout):
            raise TimeoutError(f"did not finish within {timeout:g}s")
    finally:
        process.signal_group(signal.SIGKILL)
    return process.status


async def capture(
    launcher: Launcher, command: list[str], timeout: float, keep: int
) -> tuple[int | None, bytes]:
    """A command's exit status and the last bytes of its output. Works on a full disk."""
    loop, output = asyncio.get_running_loop(), bytearray()
    source, sink = os.pipe()
    os.set_blocking(source, False)

    def read() -> None:
        with contextlib.suppress(BlockingIOError):
            output.extend(os.read(source, 2**16))
            del output[:-keep]

    try:
        if launcher.user:
            os.fchown(sink, launcher.user.uid, -1)  # so that it may open /dev/stdout
        loop.add_reader(source, read)
        process = launcher.spawn(command, sink)
        try:
            status = await finish(process, timeout)
        finally:
            if launcher.clean_up:
                launcher.clean_up(process.pid)
        read()
        return status, bytes(output)
    finally:
        loop.remove_reader(source)
        os.close(source)
        os.close(sink)


def read_status(path: Path) -> int | None:
    """The exit status that a wrapping shell wrote to a file. None if it wrote none."""
    try:
        with path.open() as file:
            return int(file.read(4))
    except (OSError, ValueError):
        return None


def signal_number(name: str) -> int:
    """From any spelling that STOPSIGNAL takes: QUIT, SIGQUIT, 3 or SIGRTMIN+3."""
    name = name.upper().removeprefix("SIG")
    if realtime := _REALTIME.fullmatch(name):
        return signal.Signals[f"SIGRT{realtime[1]}"] + int(realtime[2] or 0)
    return int(name) if name.isdigit() else getattr(signal, f"SIG{name}", signal.SIGTERM)
