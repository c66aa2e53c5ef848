"""System calls that Python 3.9 lacks, or has only in some builds, and facts about this machine."""

from __future__ import annotations

import ctypes
import functools
import os
import resource
import signal
from pathlib import Path
from typing import Any

from ..values import Json
from . import cgroups, procfs

MOST_INSTANCES = 110  # so that a mistyped count cannot bring a machine down

MS_NOSUID, MS_NODEV, MS_BIND, MS_REC, MS_SLAVE = 0x2, 0x4, 0x1000, 0x4000, 0x80000
MS_NOEXEC = 0x8
_MNT_DETACH = 0x2
_CLONE_NEWNS = 0x20000
_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_M_ARENA_MAX = -8
_FALLOC_FL_KEEP_SIZE, _FALLOC_FL_COLLAPSE_RANGE = 0x1, 0x8
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: Any) -> int:
    widened = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, name)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def pidfd_open(pid: int) -> int:
    return _call("syscall", _PIDFD_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, number: int) -> None:
    _call("syscall", _PIDFD_SEND_SIGNAL, pidfd, number, None, 0)


def unshare_mounts() -> None:
    _call("unshare", _CLONE_NEWNS)
    mount("none", "/", MS_REC | MS_SLAVE)  # or our mounts would spread back to the host


def mount(source: str, target: str, flags: int, options: str = "") -> None:
    kind = os.fsencode(source)
    _call("mount", kind, os.fsencode(target), kind, flags, options.encode())


def unmount(target: str) -> None:
    _call("umount2", os.fsencode(target), _MNT_DETACH)


def forbid_new_privileges() -> None:
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def die_with_parent() -> None:
    """Have this process killed when its parent exits. Its children do not inherit that."""
    _call("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def cut_start_of_file(descriptor: int, length: int) -> None:
    """Atomic towards writers that append. Only ext4 and XFS can, and only whole blocks."""
    _fallocate(descriptor, _FALLOC_FL_COLLAPSE_RANGE, 0, length)


def reserve_space(descriptor: int, offset: int, length: int) -> None:
    _fallocate(descriptor, _FALLOC_FL_KEEP_SIZE, offset, length)


def _fallocate(descriptor: int, mode: int, offset: int, length: int) -> None:
    name = "fallocate64" if hasattr(_libc, "fallocate64") else "fallocate"
    _call(name, descriptor, mode, ctypes.c_int64(offset), ctypes.c_int64(length))


def hide_argument(secret: str) -> None:
    """Overwrite a secret in the agent's command line, which every user can read."""
    first, end = procfs.stat(os.getpid(), 48, 49)  # where its arguments are
    if first:
        word = os.fsencode(secret) + b"\0"
        line = ctypes.string_at(first, end - first)
        for before in (b"\0", b"="):
            line = line.replace(before + word, before + b"*" * (len(word) - 1) + b"\0")
        ctypes.memmove(first, line, len(line))


def release_memory() -> None:
    """glibc keeps what compiling the agent and large messages have freed, unless it is asked."""
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)


def share_one_heap() -> None:
    """glibc would give each thread a heap of its own, which `release_memory` cannot shorten."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


@functools.cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def capacity() -> Json:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    found = {"cpu": len(os.sched_getaffinity(0)) * 1000, "memory": memory}
    for within in (cgroups.places(), cgroups.parents()):
        for name, limit in cgroups.lowest_limits(within).items():
            found[name] = min(found[name], limit)
    return {**found, "instances": MOST_INSTANCES}


def raise_file_limit(wanted: int) -> int:
    """The limit that holds afterwards."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    return limit
