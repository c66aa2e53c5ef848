"""What a project's process sees of the host. All of it runs in the child, between fork and exec."""

from __future__ import annotations

import contextlib
import functools
import os

from . import linux

_SAFE = linux.MS_NOSUID | linux.MS_NODEV


def show_only(blocked: dict[str, str]) -> None:
    """Cover each closed folder with one that holds only the way to the folder that it blocks.

    That hides nothing which the user could have reached, and shows nothing but its own.
    """
    handles = {folder: os.open(folder, os.O_PATH) for folder in blocked}
    for closed in set(blocked.values()):
        linux.mount("tmpfs", closed, _SAFE, "mode=755,size=64k")
    for folder, handle in handles.items():
        os.makedirs(folder, exist_ok=True)
        linux.mount(f"/proc/self/fd/{handle}", folder, linux.MS_BIND | linux.MS_REC)


def add_account_and_hide_processes(name: str, uid: int, home: str) -> None:
    """Cover /etc/passwd and /etc/group with copies that also list this user, and replace /proc.

    The copies are made in a tmpfs, so that a full disk does not matter. It is mounted on /proc,
    where the new /proc then covers it. Unmounting it would wait a millisecond for the kernel.
    """
    lines = {"passwd": f"{name}:x:{uid}:{uid}::{home}:/bin/sh\n", "group": f"{name}:x:{uid}:\n"}
    try:
        linux.mount("tmpfs", "/proc", _SAFE, "mode=755")
    except OSError:
        hide_processes()
        return
    for file, line in lines.items():
        with contextlib.suppress(OSError):  # most programs run without a name
            with open(f"/etc/{file}", "rb") as real, open(f"/proc/{file}", "wb") as copy:
                copy.write(real.read().rstrip(b"\n") + b"\n" + os.fsencode(line))
            linux.mount(f"/proc/{file}", f"/etc/{file}", linux.MS_BIND)
    if not hide_processes():
        linux.unmount("/proc")


def hide_processes() -> bool:
    """Those of other users. Returns whether that worked. The host's page says if it does not."""
    try:
        # Linux before 5.8 refuses this word. It would apply a number to the host's /proc as well.
        linux.mount("proc", "/proc", _SAFE | linux.MS_NOEXEC, "hidepid=invisible")
    except OSError:
        return False
    return True


@functools.cache
def can_hide_processes() -> bool:
    if os.geteuid() != 0:
        return False
    if (pid := os.fork()) == 0:
        status = 1
        try:
            linux.unshare_mounts()
            status = 0 if hide_processes() else 1
        finally:
            os._exit(status)
    return os.waitpid(pid, 0)[1] == 0
