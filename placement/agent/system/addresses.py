"""This machine's own addresses, found without sending anything."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import ipaddress
import socket
from pathlib import Path

_SIOCGIFADDR = 0x8915


def default_address() -> str | None:
    """That of the interface with the default IPv4 route."""
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as any_socket:
        routes = map(str.split, Path("/proc/net/route").read_text().splitlines()[1:])
        defaults = [(int(each[6]), each[0]) for each in routes if each[7] == "00000000"]
        if defaults:
            request = min(defaults)[1].encode().ljust(40, b"\0")
            return socket.inet_ntoa(fcntl.ioctl(any_socket, _SIOCGIFADDR, request)[20:24])
    return None


def own_addresses(address: str) -> list[str]:
    """The IP addresses that the host's address stands for on this machine. None behind NAT."""
    return list(filter(_is_local, _resolve(address)))


def cached_own_addresses(address: str) -> list[str]:
    """For the event loop, which looking up a name each time would block."""
    return list(filter(_is_local, _resolve_once(address)))


def accepts_connections(own_address: str, port: int) -> bool:
    """The kernel answers at once, unless a firewall drops the attempt."""
    with socket.socket(family_of(own_address)) as trial:
        trial.settimeout(0.05)
        return trial.connect_ex((own_address, port)) == 0


def probe_targets(address: str) -> list[str]:
    """Where an instance may listen: the host's address if it is this machine's, and loopback."""
    return with_loopback(own_addresses(address))


def with_loopback(own: list[str]) -> list[str]:
    return list(dict.fromkeys([*own, *filter(_is_local, ("127.0.0.1", "::1"))]))


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def _resolve(address: str) -> tuple[str, ...]:
    try:
        found = socket.getaddrinfo(address, 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    return tuple(dict.fromkeys(str(each[4][0]) for each in found))


_resolve_once = functools.lru_cache(maxsize=16)(_resolve)


def _is_local(address: str) -> bool:
    try:
        with socket.socket(family_of(address), socket.SOCK_DGRAM) as trial:
            trial.bind((address, 0))
        if ipaddress.ip_address(address).is_loopback:
            return True
        # Some machines let anyone bind any address, so ask the routing table too. Nothing is sent.
        with socket.socket(family_of(address), socket.SOCK_DGRAM) as trial:
            trial.connect((address, 9))
            return bool(trial.getsockname()[0] == address)
    except (OSError, ValueError):
        return False
