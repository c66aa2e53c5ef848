"""The names of the services that a container needs, as entries of its /etc/hosts."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import random
import socket
from pathlib import Path

from ...control.server_url import is_loopback
from ...system.files import overwrite
from ...values import Json
from ..workspace import Workspace
from .engine import Engine

log = logging.getLogger("berth.agent")
MOST_ADDRESSES = 20  # for one name
HOSTS_BYTES = 2**20  # the container can write to the file too

Names = dict[str, list[str]]


async def resolve(space: Workspace) -> Names:
    """Most programs use a name's first address, so each start gets them in its own order."""
    names = {}
    for name, hosts in space.names().items():
        chosen = random.Random(space.token).sample(hosts, min(len(hosts), MOST_ADDRESSES))
        found = [await _ip_address(host) for host in chosen]
        # Inside a container, loopback is the container itself.
        names[name] = [each for each in found if each and not is_loopback(each)]
    names.pop("localhost", None)
    return names


async def _ip_address(host: str) -> str | None:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        log.warning("Cannot look up the host %s: %s", host, error)
        return None
    return str(min(found, key=lambda each: each[0] != socket.AF_INET)[4][0])


def own_address(inspected: Json) -> str:
    """Empty under a podman that is not root, where containers cannot reach each other."""
    networks = inspected.get("NetworkSettings", {}).get("Networks") or {}
    return next((each["IPAddress"] for each in networks.values() if each.get("IPAddress")), "")


def options(names: Names) -> list[str]:
    return [f"--add-host={name}:{each}" for name, addresses in names.items() for each in addresses]


async def rewrite(engine: Engine, container: str, names: Names) -> None:
    """The engine's own entries stay, such as that of the container's host name."""
    found = await engine.inspect("container", container)
    for path in _hosts_paths(found) if found and found.get("HostsPath") else ():
        with contextlib.suppress(PermissionError, FileNotFoundError), open(path, "rb") as file:
            text = file.read(HOSTS_BYTES).decode(errors="replace")
            overwrite(path, _with_names(text, names).encode())
            return
    # The agent is not root, or the engine keeps the file in a mount namespace of its own.
    as_root = ("exec", "--user=0", container)
    text = _with_names(await engine.call(*as_root, "cat", "/etc/hosts"), names)
    await engine.call(*as_root, "sh", "-c", 'printf %s "$0" >/etc/hosts', text)


def _hosts_paths(inspected: Json) -> list[Path]:
    """A read-only container cannot write the file itself, so it is also sought where podman is."""
    paths, monitor = [Path(inspected["HostsPath"])], inspected["State"].get("ConmonPid")
    if monitor and inspected["HostConfig"].get("ReadonlyRootfs"):
        paths.append(Path(f"/proc/{monitor}/root{inspected['HostsPath']}"))
    return paths


def _with_names(hosts: str, names: Names) -> str:
    kept = [line for line in hosts.splitlines() if " ".join(line.split()[1:]) not in names]
    ours = [f"{each}\t{name}" for name, addresses in names.items() for each in addresses]
    return "".join(f"{line}\n" for line in kept + ours)
