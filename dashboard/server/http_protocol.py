"""uvicorn's HTTP protocol, with less memory for each connection. Each agent has up to two.

uvicorn makes three deques for a connection. They are nearly always empty, and even then each takes
760 bytes, where a list takes 56. This reaches into uvicorn, so pyproject.toml caps its version.
"""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.pipeline = _Pipeline()  # type: ignore[assignment]
        _list_waiters(self.flow._is_writable_event)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        _list_waiters(self.cycle.message_event)


class _Pipeline(list[Any]):
    """The requests that a client has sent before its earlier one was answered."""

    __slots__ = ()

    def appendleft(self, request: Any) -> None:
        self.insert(0, request)


def _list_waiters(new_event: asyncio.Event) -> None:
    new_event._waiters = []  # type: ignore[assignment]
