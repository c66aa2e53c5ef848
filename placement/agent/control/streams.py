"""The agent's end of streams: output for one client, and that client's input."""

from __future__ import annotations

import asyncio
import base64
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Optional

from ..backoff import retry_delay
from ..tasks import background
from ..values import START_ERRORS, Failure, Json
from .client import Connection, Refused, Server

log = logging.getLogger("berth.agent")
INPUT_TIMEOUT = 30.0  # seconds without the server, after which nobody can be giving input any more

Post = Callable[[Connection, str, Json], Awaitable[Json]]
Handler = Callable[["Channel"], Awaitable[Optional[int]]]  # gives an exit status


class Closed(Exception):
    """The client has left."""


class Channel:
    def __init__(self, server: Server, post: Post, token: str, request: Json) -> None:
        self.request = request
        self.is_resumed = False  # an earlier agent on this host took up the same request
        self.positions: dict[str, int] = {}  # what that agent last passed to `send`
        self._post, self._token = post, token
        self._output, self._input = Connection(server), Connection(server)
        self._sequence = self._received = 0
        self._sending = asyncio.Lock()

    async def open(self) -> None:
        """Once this returns, the server knows that the request was taken up."""
        known = await self._ask(self._output, "output", {"sequence": 0})
        self._sequence, self.positions = known["sequence"], known["positions"]
        self.is_resumed = self._sequence > 0
        await self.send([], self.positions)

    def close(self) -> None:
        self._output.close()
        self._input.close()

    async def send(self, frames: list[Json], positions: Mapping[str, int] | None = None) -> None:
        """Waits while the client is behind, so that nothing is lost."""
        async with self._sending:
            self._sequence += 1
            message = {"sequence": self._sequence, "frames": frames, "positions": positions or {}}
            for attempt in itertools.count(1):
                if not (await self._ask(self._output, "output", message))["full"]:
                    return
                await asyncio.sleep(min(0.02 * attempt, 1.0))

    async def send_bytes(
        self, kind: str, data: bytes, positions: Mapping[str, int] | None = None
    ) -> None:
        await self.send([{"type": kind, "data": base64.b64encode(data).decode()}], positions)

    async def receive(self) -> list[Json]:
        """The client's next frames, or none after a second."""
        answer = await self._ask(self._input, "input", {"after": self._received}, INPUT_TIMEOUT)
        self._received = answer["next"]
        frames: list[Json] = answer["frames"]
        return frames

    async def _ask(
        self, connection: Connection, route: str, message: Json, timeout: float = float("inf")
    ) -> Json:
        began, attempts = time.monotonic(), 0
        while True:
            try:
                answer = await self._post(connection, route, {"stream": self._token, **message})
            except (OSError, Refused) as error:
                if isinstance(error, Refused) and error.status in (400, 413):
                    raise Failure(f"The server refused its output: {error}") from None
                if time.monotonic() - began > timeout:
                    raise Failure(f"Its host lost touch with the server: {error}") from None
                attempts += 1
                await asyncio.sleep(min(retry_delay(attempts), 1.0))
                continue
            if not answer["open"]:
                raise Closed
            return answer


class Streams:
    """Serves each stream that the orders list, until it ends or they no longer do."""

    def __init__(self, server: Server, post: Post, handlers: Mapping[str, Handler]) -> None:
        self._server, self._post, self._handlers = server, post, handlers
        self._tasks: dict[str, asyncio.Future[None]] = {}

    def obey(self, orders: list[Json]) -> None:
        wanted = {order["id"]: order["request"] for order in orders}
        for token in self._tasks.keys() - wanted.keys():
            self._tasks.pop(token).cancel()
        for token in wanted.keys() - self._tasks.keys():
            channel = Channel(self._server, self._post, token, wanted[token])
            self._tasks[token] = background(self._serve(channel))

    async def _serve(self, channel: Channel) -> None:
        try:
            await channel.open()
            await channel.send([{"type": "end", **await self._outcome(channel)}])
        except Closed:
            pass
        finally:
            channel.close()

    async def _outcome(self, channel: Channel) -> Json:
        if not (handler := self._handlers.get(channel.request["kind"])):
            return {"text": "Its host is simulated, or its agent is too old for this."}
        try:
            return {"status": await handler(channel)}
        except START_ERRORS as problem:
            return {"text": str(problem)}
