"""uvicorn's HTTP protocol, with less memory for each connection. Each agent has up to two.

This reaches into uvicorn, so pyproject.toml caps its version.
"""

import asyncio
from typing import Any

from httptools import HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    """Lists replace three deques, which take 760 bytes even when empty. The parser and the last
    request take about 900 bytes each, so they are dropped while the connection has no use for them.
    """

    parser: Any
    pipeline: Any
    cycle: Any  # the last request whose headers have come

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.pipeline = _Pipeline()
        _keep_waiters_in_a_list(self.flow._is_writable_event)

    def data_received(self, data: bytes) -> None:
        if not self.parser:
            self.parser = HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        super().data_received(data)
        if self._between_requests() and self.cycle.keep_alive:
            self.parser = None

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        _keep_waiters_in_a_list(self.cycle.message_event)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._between_requests() and self.cycle.response_complete:
            self.cycle = self.scope = self.headers = None  # type: ignore[assignment]

    def _between_requests(self) -> bool:
        """Whether the last request has come in full, and nothing of a next one has."""
        return bool(self.cycle) and not self.cycle.more_body and self.cycle.scope is self.scope


class _Pipeline(list[Any]):
    """The requests that a client has sent before its earlier one was answered."""

    __slots__ = ()

    def appendleft(self, request: Any) -> None:
        self.insert(0, request)


def _keep_waiters_in_a_list(new_event: asyncio.Event) -> None:
    new_event._waiters = []  # type: ignore[assignment]
