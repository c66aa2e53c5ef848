"""A host's conversation with its server: joining, orders and reports."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import ssl
import time
from collections.abc import Callable, Mapping

from ..backoff import retry_delay
from ..tasks import first
from ..values import Fatal, Json
from .client import Connection, Refused, Server
from .reconciler import Machine, Reconciler
from .streams import Handler, Streams

log = logging.getLogger("berth.agent")
REPORT_BYTES = 4 * 2**20


class Backoff:
    """Paces attempts that keep failing, and logs each new cause once."""

    def __init__(self, what: str, quiet: bool = False) -> None:
        self.what = what
        self.level = logging.DEBUG if quiet else logging.WARNING
        self.attempts = 0
        self.cause = ""

    def delay(self, cause: object) -> float:
        if str(cause) != self.cause:
            self.cause = str(cause)
            log.log(self.level, "Cannot %s, and will keep trying: %s", self.what, cause)
        self.attempts += 1
        return retry_delay(self.attempts)

    def reset(self) -> bool:
        """Call it after a success. Returns whether attempts had been failing."""
        if not self.attempts:
            return False
        log.log(self.level, "Can %s again", self.what)
        self.attempts, self.cause = 0, ""
        return True


async def join(server: Server, token: str, request: Json, backoff: Backoff) -> tuple[str, str]:
    """The server's id and the host's address, which by default is the one that reaches it."""
    if not (token.isascii() and token.isprintable()):
        raise Fatal("The join token has characters that no token has. Copy it again.")
    connection = Connection(server)
    while True:
        try:
            await first(connection.open(), timeout=10.0)
            address = request.get("address") or connection.local_address
            body = _encode({**request, "address": address})
            return (await connection.post("join", token, body))["server"], address
        except ssl.SSLCertVerificationError as error:
            raise Fatal(
                f"The TLS certificate of {server.url} is not trusted: {error.verify_message}. "
                "Name its authority with --ca-file, or pass --insecure."
            ) from None
        except (OSError, Refused) as error:
            if _is_final(error):
                raise Fatal(f"Cannot join {server.url}: {error}") from None
            delay = backoff.delay(error)
        finally:
            connection.close()
        await asyncio.sleep(delay)


def _is_final(error: Exception) -> bool:
    if isinstance(error, Refused):
        return error.status < 500 and error.status not in (408, 429)
    return isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)


class ServerSession:
    """Feeds a host its orders and sends its reports, until the host is dismissed."""

    def __init__(
        self,
        server: Server,
        machine: Machine,
        *,
        server_id: str,
        credential: str,
        seat: str,
        facts: Callable[[str], Json],
        usage: Callable[[], Json] = dict,
        stream_handlers: Mapping[str, Handler] | None = None,
        quiet: bool = False,
    ) -> None:
        """`facts` gives the host's address and capacity, from the connection's local address."""
        self.server = server
        self.server_id = server_id
        self.credential = credential
        self.seat = seat
        self.facts = facts
        self.usage = usage
        self.quiet = quiet
        self.reported = asyncio.Event()  # set once the server has accepted a report
        self._changed = asyncio.Event()
        self._sent: Json | None = None
        self._sequence = 0
        self.host = Reconciler(machine, self._changed.set)
        self.streams = Streams(server, self._post_from_seat, stream_handlers or {})

    async def run(self, report_first: bool = True) -> None:
        """Without `report_first`, the first report waits for the first orders."""
        if report_first:
            self._changed.set()
        await first(self._take_orders(), self._send_reports())

    async def wait_for_seat(self) -> None:
        """Until an administrator lets this machine act as the host. It must send no report
        before then, because the server takes a report for a sign of the same machine."""
        asked = {"seat": self.seat, "seen": 0}
        await self._post_until_answered("orders", asked, Backoff("take this host's place"))

    async def report_once(self) -> None:
        connection = Connection(self.server)
        try:
            await first(self._report(connection), timeout=10.0)
        finally:
            connection.close()

    async def fetch_program(self) -> Json:
        """The server's own version of the agent. It waits for a server that is away."""
        return await self._post_until_answered("program", {}, Backoff("fetch the new agent"))

    async def _post_until_answered(self, route: str, message: Json, backoff: Backoff) -> Json:
        with contextlib.closing(Connection(self.server)) as connection:
            while True:
                try:
                    return await self._post(connection, route, _encode(message))
                except (OSError, Refused) as error:
                    await asyncio.sleep(backoff.delay(error))

    async def _post(self, connection: Connection, route: str, body: bytes) -> Json:
        answer = await connection.post(route, self.credential, body)
        if answer["server"] != self.server_id:
            raise Refused(200, "This is not the server that the host joined")
        return answer

    async def _post_from_seat(self, connection: Connection, route: str, message: Json) -> Json:
        return await self._post(connection, route, _encode({"seat": self.seat, **message}))

    async def _take_orders(self) -> None:
        connection, seen = Connection(self.server), 0
        backoff = Backoff("get orders", self.quiet)
        while True:
            asked = time.monotonic()
            try:
                body = _encode({"seat": self.seat, "seen": seen, "usage": self.usage()})
                orders = await self._post(connection, "orders", body)
                version = orders["version"]
                if orders.keys() - {"server", "version"}:
                    self.host.obey(orders)
                    self.streams.obey(orders.get("streams", []))
                    self._report_again()
            except (OSError, Refused) as error:
                await asyncio.sleep(backoff.delay(error))
                continue
            except (LookupError, TypeError, AttributeError) as error:
                await asyncio.sleep(backoff.delay(f"The orders are malformed: {error!r}"))
                continue
            if backoff.reset():
                self._report_again()
            if version == seen and time.monotonic() - asked < 0.1:
                await asyncio.sleep(retry_delay(1))  # a server that is shutting down holds nothing
            seen = version

    def _report_again(self) -> None:
        """Send the report even if it is unchanged, since new orders may give it a new meaning."""
        self._sent = None
        self._changed.set()

    async def _send_reports(self) -> None:
        connection, backoff = Connection(self.server), Backoff("report", self.quiet)
        while True:
            await self._changed.wait()
            try:
                await self._report(connection)
                backoff.reset()
            except (OSError, Refused) as error:
                self._sent = None
                if not (self._finished() and backoff.attempts >= 3):
                    with contextlib.suppress(TimeoutError):
                        await first(self._changed.wait(), timeout=backoff.delay(error))
                    self._changed.set()
                    continue
            if self._finished() and not self._changed.is_set():
                return

    def _finished(self) -> bool:
        return self.host.dismissed and not self.host.starts

    async def _report(self, connection: Connection) -> None:
        self._changed.clear()
        if not connection.local_address:
            await first(connection.open(), timeout=10.0)
        report = {**self.facts(connection.local_address), **self.host.report()}
        if report == self._sent:
            return
        # A seat lasts for one boot, and so does this clock: a restarted agent counts on upwards.
        self._sequence = max(self._sequence + 1, time.monotonic_ns() // 1000)
        body = _encode_within_limit({"seat": self.seat, "sequence": self._sequence, **report})
        self._sent = report
        await self._post(connection, "report", body)
        self.reported.set()


def _encode(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def _encode_within_limit(report: Json) -> bytes:
    """If the server would refuse it as too large, logs and messages are cut, and states kept."""
    body = _encode(report)
    if len(body) > REPORT_BYTES and report["releases"]:
        share = REPORT_BYTES // 16 // len(report["releases"])  # a character can take 12 bytes
        shorter = [{**each, "output": each["output"][-share:]} for each in report["releases"]]
        report = {**report, "releases": shorter}
        body = _encode(report)
    for text in ("log", "output", "message"):
        if len(body) > REPORT_BYTES:
            kept = [{k: v for k, v in each.items() if k != text} for each in report["instances"]]
            report = {**report, "instances": kept}
            body = _encode(report)
    return body
