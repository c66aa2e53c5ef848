"""JSON over HTTP/1.1 to the server. The standard library's own client needs a thread a request."""

from __future__ import annotations

import asyncio
import contextlib
import json
import sys

from ..system.addresses import default_address
from ..tasks import first
from ..values import Json
from .keep_alive import DELAYED_TYPE, HEADER, SilenceTimer, Silent, delayed_answer
from .proxies import Proxy, proxy_for
from .server_url import ServerUrl, is_loopback

TIMEOUT = 30.0  # seconds for a whole answer, however many keep-alives come
IDLE = 2.0  # seconds that an unused connection stays open


class Refused(Exception):
    """The server answered, with something other than a result."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status


class Server(ServerUrl):
    def __init__(self, url: str, insecure: bool = False, ca_file: str | None = None) -> None:
        super().__init__(url, insecure, ca_file)
        self.proxy = None if is_loopback(self.host) else proxy_for(self.scheme, self.authority)


class Connection:
    """Carries one request at a time, and is opened when needed."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.local_address = ""
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._through: Proxy | None = None  # gets each request, because there is no tunnel
        self._idle: asyncio.TimerHandle | None = None
        self._was_silent = False  # at some point of the last request

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._streams is None:
            self._streams = await self._connect()
            self.local_address = self._streams[1].get_extra_info("sockname")[0]
            if self.server.proxy and is_loopback(self.local_address):
                self.local_address = default_address() or self.local_address
        return self._streams

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """A proxy that is meant for artifacts may not lead to the server, so both are tried."""
        server, proxy, self._through = self.server, self.server.proxy, None
        if not proxy:
            return await asyncio.open_connection(server.host, server.port, ssl=server.tls)
        try:
            opened = await (
                proxy.tunnel(server.host, server.port) if server.tls else proxy.connect()
            )
        except OSError as refusal:
            try:
                return await asyncio.open_connection(server.host, server.port, ssl=server.tls)
            except OSError as error:
                cause = f"through the proxy {proxy.host}: {refusal}; without it: {error}"
                raise ConnectionError(cause) from None
        self._through, name = (None, server.host) if server.tls else (proxy, None)
        return await asyncio.open_connection(sock=opened, ssl=server.tls, server_hostname=name)

    def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def post(self, route: str, token: str, body: bytes) -> Json:
        """Raises `Refused`, or `OSError` if there is no answer."""
        return _result(*await self._request(route, token, body, TIMEOUT))

    async def post_for_bytes(self, route: str, token: str, body: bytes, timeout: float) -> bytes:
        """As `post`, for a route whose answer is not JSON."""
        status, content = await self._request(route, token, body, timeout)
        if status != 200:
            _result(status, content)
        return content

    async def _request(
        self, route: str, token: str, body: bytes, timeout: float
    ) -> tuple[int, bytes]:
        if self._idle:
            self._idle.cancel()
        head = (
            f"{self.server.path}{route} HTTP/1.1\r\nHost: {self.server.authority}\r\n"
            f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
            f"{HEADER}: 1\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        answer = await self._send(head.encode() + body, timeout)
        self._idle = asyncio.get_running_loop().call_later(IDLE, self.close)
        return answer

    async def _send(self, request: bytes, timeout: float) -> tuple[int, bytes]:
        """Every request may be repeated. That happens at most once for each cause below."""
        while True:
            was_open = bool(self._streams)
            try:
                return await self._attempt(request, timeout)
            except Silent:
                pass  # another web process may get the next attempt
            except OSError as error:
                # The server may have closed the connection while it was idle.
                if not was_open or isinstance(error, TimeoutError):
                    raise

    async def _attempt(self, request: bytes, timeout: float) -> tuple[int, bytes]:
        """Raises `Silent` only if the last request met no silence.

        Silence that repeats comes from an overloaded server, or from a balancer that holds
        keep-alives back. Asking again would help with neither, so the agent then waits.
        """
        with contextlib.closing(SilenceTimer(raises=not self._was_silent)) as silence:
            try:
                return await first(self._exchange(request, silence), silence.alarm, timeout=timeout)
            except BaseException:
                self.close()
                raise
            finally:
                self._was_silent = silence.has_expired

    async def _exchange(self, request: bytes, silence: SilenceTimer) -> tuple[int, bytes]:
        reader, writer = await self.open()
        if self._through:
            start, rest = request.split(b"\r\n", 1)
            origin, login = f"http://{self.server.authority}", self._through.header
            request = origin.encode() + start + b"\r\n" + login.encode() + rest
        writer.write(b"POST " + request)
        try:
            first_line, *lines = (await reader.readuntil(b"\r\n\r\n")).lower().splitlines()
            headers = {k: v.strip() for k, _, v in (line.partition(b":") for line in lines)}
            status, content = int(first_line.split()[1]), await _read_body(reader, headers, silence)
            if headers.get(b"content-type") == DELAYED_TYPE:
                status, content = delayed_answer(content)
        except EOFError:
            raise ConnectionError("the connection was closed") from None
        except (ValueError, IndexError, asyncio.LimitOverrunError):
            raise ConnectionError("the answer is not HTTP") from None
        if headers.get(b"connection") == b"close" or reader.at_eof():
            self.close()
        return status, content


async def _read_body(
    reader: asyncio.StreamReader, headers: dict[bytes, bytes], silence: SilenceTimer
) -> bytes:
    silence.restart()
    if headers.get(b"transfer-encoding") == b"chunked":
        chunks = []
        while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
            chunks.append((await _read_exactly(reader, size + 2, silence))[:-2])
        while await reader.readuntil(b"\r\n") != b"\r\n":
            pass
        return b"".join(chunks)
    if b"content-length" in headers:
        return await _read_exactly(reader, int(headers[b"content-length"]), silence)
    return await _read_up_to(reader, sys.maxsize, silence)


async def _read_exactly(reader: asyncio.StreamReader, size: int, silence: SilenceTimer) -> bytes:
    if len(content := await _read_up_to(reader, size, silence)) != size:
        raise EOFError
    return content


async def _read_up_to(reader: asyncio.StreamReader, size: int, silence: SilenceTimer) -> bytes:
    """Fewer bytes only if the connection ends."""
    parts = []
    while size > 0 and (part := await reader.read(size)):
        silence.restart()
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _result(status: int, content: bytes) -> Json:
    try:
        answer = json.loads(content)
    except ValueError:
        answer = None
    if 300 <= status < 400:
        raise Refused(status, "The server redirects, and agents follow no redirect")
    if not isinstance(answer, dict) or (status == 200 and not answer.get("server")):
        raise Refused(status, "The answer is not from a Berth server")
    if status != 200:
        raise Refused(status, str(answer.get("message", "The server refused")))
    return answer
