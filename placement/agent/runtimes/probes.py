"""HTTP, gRPC and TCP checks, of this machine only."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import functools
import re
import socket
import ssl
from collections.abc import Awaitable, Callable
from urllib.parse import urljoin, urlsplit

from ..system.addresses import family_of
from ..tasks import first
from ..values import Failure
from . import grpc_health

MOST_REDIRECTS = 10
_HEAD = re.compile(rb"HTTP/\d\.\d ([2-9]\d\d)(.*?)(?:\r?\n\r?\n|\Z)", re.DOTALL)
_LOCATION = re.compile(rb"^location:[ \t]*([!-~]+)", re.IGNORECASE | re.MULTILINE)
_END_OF_HEAD = (b"\n\n", b"\r\n\r\n")

Read = Callable[[int], Awaitable[bytes]]


async def connect(targets: list[str], port: int) -> socket.socket | None:
    """A connection to the first of the targets that listens."""
    for target in targets:
        connection = socket.socket(family_of(target))
        connection.setblocking(False)
        try:
            # This machine usually answers at once. The second call then finds the outcome
            # without a trip through the event loop.
            connection.connect_ex((target, port))
            await asyncio.get_running_loop().sock_connect(connection, (target, port))
            # With nothing listening, a socket that was given this very port connects to itself.
            if connection.getsockname() != connection.getpeername():
                return connection
        except OSError:
            pass
        except asyncio.CancelledError:
            connection.close()
            raise
        connection.close()
    return None


async def is_listening(targets: list[str], port: int) -> bool:
    """Does not yield to the event loop if every target refuses at once, as is usual."""
    for target in targets:
        with socket.socket(family_of(target)) as trial:
            trial.setblocking(False)
            trial.connect_ex((target, port))
            if trial.connect_ex((target, port)) == errno.ECONNREFUSED:
                continue
        if connection := await first(connect([target], port), timeout=5.0):
            connection.close()
            return True
    return False


class NotListening(Failure):
    pass


class Probe:
    def __init__(self, targets: list[str], port: int) -> None:
        self.targets = targets
        self.port = port

    async def tcp(self) -> None:
        (await self._connect()).close()

    async def http(self, path: str, headers: dict[str, str], tls: bool, follow: bool) -> None:
        """A redirect to another site cannot be checked from here, and passes."""
        headers, asked = {name.title(): value for name, value in headers.items()}, path
        for _ in range(MOST_REDIRECTS + 1):
            status, location, host = await self._get(path, headers, tls)
            if status >= 400:
                led = f" leads to {path}, which" if path != asked else ""
                raise Failure(f"GET {asked}{led} answered {status}")
            if not (follow and status >= 300 and location):
                return
            scheme = "https" if tls else headers.get("X-Forwarded-Proto", "http")
            here = urlsplit(f"{scheme}://{host}{path}")
            there = urlsplit(urljoin(here.geturl(), location))
            if there.hostname != here.hostname or there.port not in (None, here.port, self.port):
                return
            path = (there.path or "/") + (f"?{there.query}" if there.query else "")
            if there.scheme == "https" and not tls:
                if scheme == "https" and there[2:4] == here[2:4]:
                    return  # it wants TLS itself, on a port that this check does not know
                headers["X-Forwarded-Proto"] = "https"  # as a proxy that ends TLS would say
        raise Failure(f"GET {asked} redirects more than {MOST_REDIRECTS} times")

    async def grpc(self, service: str, host: str | None, tls: bool) -> None:
        with await self._connect() as connection:
            host = host or self._own_host(connection)
            reader, writer = await _open_for_http2(connection, host, tls)
            try:
                await grpc_health.Call(reader, writer).check(service, host, tls)
            finally:
                writer.transport.abort()

    def _own_host(self, connection: socket.socket) -> str:
        address = connection.getpeername()[0]
        return f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"

    async def _connect(self) -> socket.socket:
        if connection := await connect(self.targets, self.port):
            return connection
        raise NotListening(f"nothing listens on port {self.port}")

    async def _get(self, path: str, headers: dict[str, str], tls: bool) -> tuple[int, str, str]:
        """The status, the location if there is one, and the host that was asked for."""
        with await self._connect() as connection:
            own = self._own_host(connection)
            sent = {"Host": own, "User-Agent": "berth-agent", **headers, "Connection": "close"}
            if not all(value.isascii() and value.isprintable() for value in sent.values()):
                raise Failure("the value of a header is not one line of ASCII text")
            lines = [f"GET {path} HTTP/1.1", *(f"{k}: {v}" for k, v in sent.items()), "", ""]
            request = "\r\n".join(lines).encode()
            head = await (
                _ask_with_tls(connection, request, sent["Host"])
                if tls
                else _ask(connection, request)
            )
        if not head:
            raise Failure(f"GET {path} got no HTTP answer")
        location = _LOCATION.search(head[2])
        return int(head[1]), location[1].decode() if location else "", sent["Host"]


async def _ask(connection: socket.socket, request: bytes) -> re.Match[bytes] | None:
    """Uses the bare socket, since setting up asyncio's streams costs more than the request."""
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(connection, request)
    return await _read_head(functools.partial(loop.sock_recv, connection))


async def _ask_with_tls(
    connection: socket.socket, request: bytes, host: str
) -> re.Match[bytes] | None:
    name = urlsplit(f"//{host}").hostname or ""
    reader, writer = await asyncio.open_connection(
        sock=connection.dup(), ssl=_unverified_tls(), server_hostname=name
    )
    try:
        writer.write(request)
        return await _read_head(reader.read)
    finally:
        writer.transport.abort()


async def _open_for_http2(
    connection: socket.socket, host: str, tls: bool
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if not tls:
        return await asyncio.open_connection(sock=connection.dup())
    name = urlsplit(f"//{host}").hostname or ""
    try:
        reader, writer = await asyncio.open_connection(
            sock=connection.dup(), ssl=_unverified_tls("h2"), server_hostname=name
        )
    except OSError as error:
        raise Failure(f"the TLS handshake failed: {str(error) or 'the server hung up'}") from None
    if writer.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
        writer.transport.abort()
        raise Failure("the server's TLS does not offer HTTP/2, which gRPC needs")
    return reader, writer


@functools.cache
def _unverified_tls(protocol: str | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if protocol:
        context.set_alpn_protocols([protocol])
    return context


async def _read_head(read: Read) -> re.Match[bytes] | None:
    """Only a redirect's headers are waited for."""
    answer, head = b"", None
    while len(answer) <= 2**16 and (more := await read(2**16)):
        answer += more
        head = _HEAD.search(answer)
        if head and (not head[1].startswith(b"3") or head[0].endswith(_END_OF_HEAD)):
            break
    if head:
        await _drain(read)
    return head


async def _drain(read: Read) -> None:
    """Hanging up in mid-answer would put a broken pipe into the instance's log at every check."""

    async def drain() -> None:
        for _ in range(16):
            if not await read(2**16):
                return

    with contextlib.suppress(OSError):
        await first(drain(), timeout=0.05)
