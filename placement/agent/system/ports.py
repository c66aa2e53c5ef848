"""Handing out ports, and telling whose they are."""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import itertools
import os
import random
import socket
from collections.abc import Iterable, Iterator

from ..values import Failure, Json
from . import procfs

AUTO = range(20_000, 32_768)  # below those that Linux gives to outgoing connections


def claim(port: int) -> socket.socket | None:
    """Keeps the machine's other agents off a port until closed, even while it is unused."""
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        held.bind(f"\0berth-port-{port}")
    except OSError:
        held.close()
        return None
    return held


def allocate() -> tuple[int, socket.socket]:
    offset = random.randrange(len(AUTO))
    for step in range(len(AUTO)):
        port = AUTO[(offset + step) % len(AUTO)]
        if _is_free(port) and (held := claim(port)):
            return port, held
    raise Failure(f"No port from {AUTO[0]} to {AUTO[-1]} is free")


class NamedPorts:
    """The numbers of one start's `run.ports`, and its claims on those that were `auto`."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._claims: list[socket.socket] = []

    def choose(self, wanted: Json) -> None:
        for name in wanted.keys() - self.numbers.keys():
            if wanted[name]["port"] == "auto":
                self.numbers[name], held = allocate()
                self._claims.append(held)
            else:
                self.numbers[name] = wanted[name]["port"]

    def replace_taken(self, wanted: Json) -> bool:
        """Choose again for each `auto` port that a program holds. Returns whether there was one."""
        taken = [
            name
            for name, number in self.numbers.items()
            if wanted[name]["port"] == "auto" and not can_listen(number, wanted[name]["protocol"])
        ]
        for name in taken:
            del self.numbers[name]
        self.choose(wanted)
        return bool(taken)

    def adopt(self, numbers: dict[str, int]) -> None:
        self.numbers.update(numbers)
        self._claims += filter(None, map(claim, numbers.values()))

    def release(self) -> None:
        while self._claims:
            self._claims.pop().close()


def can_listen(port: int, protocol: str = "tcp") -> bool:
    """Unlike `_is_free`, it ignores connections that are still closing."""
    if protocol != "tcp":
        return _is_free(port, [socket.SOCK_DGRAM])
    # Reading the kernel's table of sockets takes milliseconds, so try to bind first. That also
    # fails for the closing connections of a program that did not set SO_REUSEADDR.
    return _is_free(port, [socket.SOCK_STREAM], reuse=True) or not any(procfs.listeners(port))


def _is_free(
    port: int, kinds: Iterable[int] = (socket.SOCK_STREAM, socket.SOCK_DGRAM), reuse: bool = False
) -> bool:
    for family, kind in itertools.product((socket.AF_INET, socket.AF_INET6), kinds):
        try:
            with socket.socket(family, kind) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
                trial.bind(("", port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True


def is_held_by(port: int, pids: list[int]) -> bool:
    """True as well where the agent may not look."""
    listening = {each.inode for each in procfs.listeners(port)}
    try:
        return not listening.isdisjoint(_sockets_of(pids))
    except PermissionError:
        return True


def is_held_at(address: str, port: int, pids: list[int], former: list[str]) -> bool:
    """Whether a connection to an open port reaches the instance, rather than another program.

    The instance has these processes, and was started with the `former` IP addresses.
    """
    listeners, target = list(procfs.listeners(port)), ipaddress.ip_address(address)
    bound = [each for each in listeners if each.address == target]
    own: set[str] = set()
    with contextlib.suppress(PermissionError):
        own = {each.inode for each in listeners}.intersection(_sockets_of(pids))
    if not own:
        # A container's engine or a hook's daemon holds the socket, so judge by the addresses.
        # Linux lets no other program listen beside a socket that has every address.
        at_former = any(str(each.address) in former for each in listeners)
        return address in former or not (bound or at_former)
    # The kernel prefers a socket for that address, then one for all of its family, then `::`.
    everywhere = [each for each in listeners if each.address.is_unspecified]
    same_family = [each for each in everywhere if each.address.version == target.version]
    return all(each.inode in own for each in bound or same_family or everywhere)


def _sockets_of(pids: list[int]) -> Iterator[str]:
    """Their inodes."""
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    link = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                    if link.startswith("socket:["):
                        yield link[len("socket:[") : -1]
