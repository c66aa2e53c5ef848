"""A container's processes and sockets, as the host's /proc shows them."""

from __future__ import annotations

import contextlib
import os
import re
import signal

from ...system import cgroups, procfs
from ...system.processes import Process
from ...system.usage import Group, container_cgroup

CHECK_VARIABLE = "BERTH_CHECK"  # marks a check's processes, with a value for each run
_CHECK_MARK = re.compile(f"(?:^|\0){CHECK_VARIABLE}=([^\0]*)")


def first_process(pid: int, container_id: str) -> Process | None:
    """None if the engine's process ids are not this machine's, or the agent may not look."""
    process = Process.find(pid)
    described = procfs.read(f"/proc/{pid}/cgroup") + procfs.read(f"/proc/{pid}/mountinfo")
    return process if process and container_id in described else None


def may_signal(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def receivers(first: Process, number: int) -> list[Process]:
    """The processes that must get a stop signal. After them, the rest may be killed.

    Linux drops a signal that a container's first process has no handler for. If that process is
    a wrapper, the signal is meant for its children. If it has none, the signal would have ended it.
    """
    if procfs.handles_signal(first.pid, number):
        return [first]
    parents = {pid: procfs.parent_of(pid) for pid in _members(first.pid)}
    chosen = [first.pid]
    for wrapper in chosen:
        if not procfs.handles_signal(wrapper, number):
            chosen += [pid for pid, parent in parents.items() if parent == wrapper]
    return [process for process in map(Process.find, chosen[1:]) if process]


def kill_finished_checks(first: int, running: set[str]) -> None:
    """An engine leaves a check's processes running when its client is killed."""
    sessions = {pid: procfs.status(pid).get("NSsid") for pid in _members(first)}
    finished = {
        pid
        for pid in sessions
        if (mark := _CHECK_MARK.search(procfs.read(f"/proc/{pid}/environ")))
        and mark[1] not in running
    }
    # A child that has cleared its environment is still in its parent's session.
    theirs = {sessions[pid] for pid in finished} - {None, sessions.get(first)}
    for pid in finished.union(pid for pid in sessions if sessions[pid] in theirs) - {first}:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def processes(first: int) -> Group:
    cgroup = container_cgroup(first)
    return Group(cgroup, cgroups.members(cgroup.values()) or _members(first) or [first])


def _members(first: int) -> list[int]:
    own = _namespace(first)
    if not own or own == _namespace(os.getpid()):
        return []
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and _namespace(name) == own]


def _namespace(pid: int | str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/pid")
    except OSError:
        return None
