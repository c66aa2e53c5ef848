"""Who a host is and which server it answers to, as remembered in its folder."""

from __future__ import annotations

import functools
import logging
import secrets
import socket
from dataclasses import asdict, dataclass, field, fields, replace

from ..system import hardware, linux
from ..system.address_syntax import address_fault
from ..system.files import read_json, write_json
from ..system.folder import Folder
from ..values import Fatal
from ..version import about_agent
from .client import Server
from .session import Backoff, join

log = logging.getLogger("berth.agent")

_server = functools.cache(Server)  # each would hold its own copy of the system's certificates


@dataclass
class Identity:
    url: str = ""
    insecure: bool = False
    ca_file: str | None = None
    name: str = ""
    address: str = ""
    address_was_given: bool = False
    credential: str = ""
    place: str = ""  # where the folder was when the server last accepted it
    hardware: dict[str, list[str]] = field(default_factory=dict)  # of the machine, at that time
    machine: str = ""  # random, and made anew whenever the server accepts another place
    server_id: str = ""  # empty until it has joined

    @classmethod
    def load(cls, folder: Folder) -> Identity:
        stored = read_json(folder.identity)
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def save(self, folder: Folder) -> None:
        if asdict(self) != read_json(folder.identity):
            write_json(folder.identity, asdict(self))

    def has_moved(self, folder: Folder) -> bool:
        """A moved folder may be a copy, whose original still runs these instances."""
        return self.place != folder.place() or hardware.differs(
            self.hardware, hardware.identifiers()
        )

    def accept_machine(self, folder: Folder) -> None:
        """Record this machine and folder as the host's own."""
        if self.has_moved(folder) or not self.machine:
            self.machine = secrets.token_hex(16)
        self.place, self.hardware = folder.place(), hardware.identifiers()

    def server(self) -> Server:
        if not self.url:
            raise Fatal("Name the server with --server or BERTH_URL.")
        return _server(self.url, self.insecure, self.ca_file)


@dataclass
class Options:
    """The options of this run of the agent."""

    server: str | None
    join: str | None
    name: str | None
    address: str | None
    labels: dict[str, str]
    insecure: bool
    ca_file: str | None


async def load_or_join(folder: Folder, options: Options) -> Identity:
    """The stored identity, updated with the options. A new host joins first."""
    identity = Identity.load(folder)
    if options.server and (options.server != identity.url or not identity.server_id):
        identity = replace(identity, url=options.server, insecure=False)
    identity.insecure = options.insecure or (identity.insecure and not options.ca_file)
    identity.ca_file = options.ca_file or identity.ca_file
    if options.address:
        # An upgraded agent keeps its options, and must go on with what an earlier version took.
        is_in_use = identity.server_id and options.address == identity.address
        if not is_in_use and (fault := address_fault(options.address)):
            raise Fatal(f"--address: {fault}")
        identity.address, identity.address_was_given = options.address, True
    server = identity.server()
    if not identity.server_id:
        await _join(folder, identity, server, options)
        identity.save(folder)
        return identity
    if options.name and options.name != identity.name:
        log.warning("This folder joined as %s, so --name is ignored", identity.name)
    try_to_save(folder, identity)
    return identity


def try_to_save(folder: Folder, identity: Identity) -> None:
    """For changes that are not worth ending the agent over, on a full disk."""
    try:
        identity.save(folder)
    except OSError as error:
        log.warning("Cannot write %s: %s", folder.identity, error)


async def _join(folder: Folder, identity: Identity, server: Server, options: Options) -> None:
    if not options.join:
        raise Fatal("This host has not joined yet. Give a token with --join or BERTH_JOIN_TOKEN.")
    identity.name = options.name or identity.name or socket.gethostname()
    identity.accept_machine(folder)
    identity.credential = identity.credential or secrets.token_urlsafe(32)
    identity.save(folder)  # before asking: the server may accept it, and its answer be lost
    request = {
        "name": identity.name,
        "credential": identity.credential,
        "address": identity.address if identity.address_was_given else None,
        "labels": options.labels,
        "capacity": linux.capacity(),
        "machine": identity.machine,
        **about_agent(),
    }
    backoff = Backoff(f"reach {server.url}")
    identity.server_id, identity.address = await join(
        server, options.join.strip(), request, backoff
    )
    log.info("Joined %s as %s", server.url, identity.name)
