"""Reading the kernel's files in /proc and /sys. Any of them may be gone at any moment."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .shell_names import SHELLS

# What an error means if the process has ended, or belongs to another user.
NO_PROCESS = (FileNotFoundError, ProcessLookupError, PermissionError)
_LISTENING = "0A"


def read(path: str | Path, ignored: tuple[type[OSError], ...] = (OSError,)) -> str:
    """Empty after an ignored error. Every stop reads many files, so this avoids Python's `io`."""
    data = b""
    with contextlib.suppress(*ignored):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            while more := os.read(descriptor, 2**13):
                data += more
        finally:
            os.close(descriptor)
    return data.decode(errors="replace").strip()


def stat(pid: int, *fields: int) -> list[int]:
    """Fields of /proc/PID/stat, numbered as in proc(5). Empty if the process is gone."""
    after_name = read(f"/proc/{pid}/stat", NO_PROCESS).rpartition(")")[2].split()
    return [int(after_name[field - 3]) for field in fields] if after_name else []


def status(pid: int) -> dict[str, str]:
    """The first word of each field in /proc/PID/status."""
    return dict(re.findall(r"^(\w+):\s*(\S+)", read(f"/proc/{pid}/status", NO_PROCESS), re.M))


def parent_of(pid: int) -> int | None:
    return next(iter(stat(pid, 4)), None)


def start_time(pid: int) -> int | None:
    """In ticks since boot. It tells a process from a later one with the same id."""
    return next(iter(stat(pid, 22)), None)


def is_shell(pid: int) -> bool:
    """Also true while it runs a script with `#!`, since the kernel puts the shell's name first."""
    words = read(f"/proc/{pid}/cmdline").split("\0")
    names = [os.path.basename(word).lstrip("-") for word in words[:2]]
    return (names[-1] if names[0] == "busybox" else names[0]) in SHELLS


class Listener(NamedTuple):
    inode: str
    address: ipaddress.IPv4Address | ipaddress.IPv6Address

    @property
    def on_loopback(self) -> bool:
        return self.address.is_loopback


def listeners(port: int, pid: int | str = "self") -> Iterator[Listener]:
    """The sockets that listen on a TCP port, in the network namespace of a process."""
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(*NO_PROCESS), open(f"/proc/{pid}/net/{table}") as lines:
            next(lines, None)
            for fields in map(str.split, lines):
                if fields[3] != _LISTENING:
                    break  # the listeners come first, and the rest can be very many
                address, _, number = fields[1].partition(":")
                if int(number, 16) == port:
                    yield Listener(fields[9], _address(address))


def _address(digits: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """/proc prints an address as 32-bit words in the machine's byte order."""
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    return getattr(address, "ipv4_mapped", None) or address


def handles_signal(pid: int, number: int) -> bool:
    """Whether it handles, blocks or ignores the signal, or waits for signals as tini does."""
    for _ in range(3):  # it shows no blocked signals while it waits, and no wait while it runs
        fields = status(pid)
        masks = [int(fields.get(name, "0"), 16) for name in ("SigCgt", "SigBlk", "SigIgn")]
        is_waiting = "sigtimedwait" in read(f"/proc/{pid}/wchan")
        if is_waiting or any(mask >> (number - 1) & 1 for mask in masks):
            return True
    return False
