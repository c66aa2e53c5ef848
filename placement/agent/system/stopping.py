"""Ending a group of processes, until none is left."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable

from . import marks
from .cgroups import Cgroup
from .processes import Process
from .procfs import is_shell, parent_of

_SEARCHES = 100  # so that a machine which forks without pause cannot hold the agent up for good


async def end_all(
    token: int,
    main: Process | None,
    number: int,
    timeout: float,
    *,
    cgroup: Cgroup | None = None,
    group: bool = False,
) -> None:
    """Signal the main process, and the rest once it has exited. Kill what outlasts the timeout.

    With `group`, the main process's whole process group gets the first signal.
    """

    def find() -> list[Process]:
        found = _marked(lambda mark: marks.is_of_start(mark, token))
        return found + (_members(cgroup, {each.pid for each in found}) if cgroup else [])

    deadline = time.monotonic() + timeout
    if main and main.running:
        # Searching is slow, so it is left out when only the main process gets this signal.
        is_alone = not (group or is_shell(main.pid))
        await _signal([main] if is_alone else _first_to_stop(main, find(), group), number, deadline)
    while others := find():
        if cgroup and time.monotonic() >= deadline:
            cgroup.forbid_forks()
        await _signal(others, number, deadline)
        await asyncio.sleep(0)  # the waits above may all have returned without yielding


def kill_side_commands(token: int, pid: int | None = None) -> None:
    """Kill what the side command with this process id has left, or all of a start's."""
    for _ in range(_SEARCHES):
        found = _marked(lambda mark: marks.is_of_side_command(mark, token, pid))
        fresh = [each for each in found if not marks.is_being_killed(each.pid)]
        for process in fresh:
            process.signal(signal.SIGKILL)
        if not fresh:
            return


def _first_to_stop(main: Process, everyone: list[Process], group: bool) -> list[Process]:
    """A shell passes no signal on, so the programs that it runs get theirs from the agent."""
    others = [each for each in everyone if each.pid != main.pid]
    if group:
        return [main, *(each for each in others if _group_of(each.pid) == main.pid)]
    chosen, parents = [main], {each: parent_of(each.pid) for each in others}
    for process in chosen:
        if is_shell(process.pid):
            chosen += [each for each in others if parents[each] == process.pid]
    return chosen


def _group_of(pid: int) -> int | None:
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid)
    return None


async def _signal(processes: list[Process], number: int, deadline: float) -> None:
    for process in processes:
        process.signal(number)
    for process in processes:
        if time.monotonic() < deadline:
            await process.wait(deadline - time.monotonic())
    for process in processes:
        process.signal(signal.SIGKILL)
    for process in processes:
        await process.wait()


def _marked(wanted: Callable[[int], bool]) -> list[Process]:
    """A process that exits during a search may have forked first, so the search is repeated."""
    cleared: set[tuple[int, int]] = set()
    for _ in range(_SEARCHES):
        candidates = marks.candidates(wanted) - cleared
        found = (Process.find(pid) for pid, _ in candidates if wanted(marks.mark_of(pid)))
        # Checked again, because the id may have been reused before the pidfd was opened.
        alive = [each for each in found if each and wanted(marks.mark_of(each.pid))]
        if alive or not candidates:
            return alive
        cleared |= candidates
    return []


def _members(cgroup: Cgroup, known: set[int]) -> list[Process]:
    for _ in range(_SEARCHES):
        pids = cgroup.pids() - known
        found = [each for each in map(Process.find, pids) if each]
        still = cgroup.pids() if found else set()  # an id may have been reused before its pidfd
        if (alive := [each for each in found if each.pid in still]) or not pids:
            return alive
    return []
