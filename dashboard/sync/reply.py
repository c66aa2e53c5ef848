"""Sending the answer to an agent's request, with keep-alives while it is not ready."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from dashboard.sync.ticks import call_within
from placement.agent.control.keep_alive import DELAYED_TYPE, INTERVAL
from placement.agent.tasks import background

Send = Callable[[dict[str, Any]], Awaitable[None]]

_DELAYED_HEADERS = [(b"content-type", DELAYED_TYPE), (b"x-accel-buffering", b"no")]


class Reply:
    """The first keep-alive is the head of a 200, and each later one is a space.

    The real status then goes into the body, on a line before the answer.
    """

    __slots__ = ("_is_delayed", "_send", "_timer")

    def __init__(self, send: Send, *, keep_alive: bool) -> None:
        self._send, self._is_delayed = send, False
        self._timer: asyncio.Handle | None = None
        if keep_alive:
            self._set_timer()

    def stop_keep_alives(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def send(self, status: int, kind: bytes, body: bytes) -> None:
        """Keep-alives must have been stopped."""
        if self._is_delayed:
            body = b"%d\n%s" % (status, body)
        else:
            headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    def _set_timer(self) -> None:
        self._timer = call_within(INTERVAL, self._on_timer)

    def _on_timer(self) -> None:
        background(self._keep_alive())

    async def _keep_alive(self) -> None:
        if not self._timer:  # the answer became ready before this task began
            return
        self._set_timer()
        if self._is_delayed:
            await self._send({"type": "http.response.body", "body": b" ", "more_body": True})
        else:
            self._is_delayed = True
            head = {"type": "http.response.start", "status": 200, "headers": _DELAYED_HEADERS}
            await self._send(head)
