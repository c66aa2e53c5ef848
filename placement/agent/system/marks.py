"""Finding every process of a start, with no help from a file, a parent or a privilege.

Each is marked in its soft RLIMIT_LOCKS, which Linux has not enforced since 2.4. Children inherit it
through setsid, a changed user and a cleared environment, and anyone can read it in /proc. A mark
holds the start's random token and its main process's id, so a reused process id never matches.
"""

from __future__ import annotations

import os
import re
import resource
import secrets
import signal
from collections.abc import Callable

from . import procfs

_RLIMIT_LOCKS = 10
_PID_BITS = 22
_SIDE = 1 << 62  # set for a check, and for whatever it starts
_GONE = -1
_LIMIT = re.compile(r"Max file locks +(\d+)")

# A cache of marks, by process id and the inode of its folder in /proc. A later process with the
# same id has another inode.
_seen: dict[tuple[int, int], int] = {}


def new_token() -> int:
    return 2**39 + secrets.randbits(39)


def mark_self(token: int, *, main: bool, side: bool = False) -> None:
    mark = token << _PID_BITS | (os.getpid() if main or side else 0) | (_SIDE if side else 0)
    resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.getrlimit(_RLIMIT_LOCKS)[1]))


def can_mark() -> bool:
    return resource.getrlimit(_RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY


def is_of_start(mark: int, token: int) -> bool:
    return (mark & ~_SIDE) >> _PID_BITS == token


def is_of_side_command(mark: int, token: int, pid: int | None) -> bool:
    """Whether it is from the side command with this process id, or with None from any."""
    return is_of_start(mark, token) and bool(mark & _SIDE) and pid in (None, mark % 2**_PID_BITS)


def is_being_killed(pid: int) -> bool:
    pending = procfs.status(pid).get("ShdPnd")
    return not pending or bool(int(pending, 16) >> (signal.SIGKILL - 1) & 1)


def marked(token: int) -> list[int]:
    """The ids of a start's processes, zombies included."""
    return [pid for (pid, _), mark in _scan().items() if mark >> _PID_BITS == token]


def candidates(wanted: Callable[[int], bool]) -> set[tuple[int, int]]:
    """The id and /proc inode of each wanted process, and of each that exited before it was read."""
    return {key for key, mark in _scan().items() if mark == _GONE or wanted(mark)}


def main_process(token: int) -> int | None:
    return next((pid for pid in marked(token) if mark_of(pid) == token << _PID_BITS | pid), None)


def _scan() -> dict[tuple[int, int], int]:
    global _seen
    with os.scandir(b"/proc") as entries:
        present = [(int(entry.name), entry.inode()) for entry in entries if entry.name.isdigit()]
    _seen = {key: _seen[key] if key in _seen else mark_of(key[0]) for key in present}
    return _seen


def mark_of(pid: int) -> int:
    limits = procfs.read(f"/proc/{pid}/limits", procfs.NO_PROCESS)
    found = _LIMIT.search(limits)
    return int(found[1]) if found else 0 if limits else _GONE
