"""The agents' route. It is bare ASGI, so that 10,000 held requests cost no thread each."""

import asyncio
import base64
import functools
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import orjson
from django.db import Error as DatabaseError
from pydantic import BaseModel, ValidationError

from dashboard.sync.batches import Batches, in_redis_thread, in_thread
from dashboard.sync.hub import AGENTS_PER_BATCH, ConnectedAgent, Hub
from dashboard.sync.reply import Reply, Send
from placement.agent.bundle import zipapp_bytes
from placement.agent.control import keep_alive
from placement.agent_api import heartbeats, joining, streams
from placement.agent_api.artifacts import uploads_in
from placement.agent_api.assignments import Orders, orders_for
from placement.agent_api.reports import take_reports
from placement.errors import Forbidden, Unavailable
from placement.models import Instance
from placement.spec.messages import (
    BYTES_PER_INSTANCE,
    MESSAGE_BYTES,
    PROTOCOL,
    Join,
    PartRequest,
    Poll,
    Report,
)
from placement.spec.streams import Receiving, Sending
from placement.store import uploads
from placement.store.turns import background

PREFIX = "/agent/v"
KEEP_ALIVE = keep_alive.HEADER.lower().encode()
REPORTS_TOGETHER = 250  # in one transaction
ACTIONS = ("join", "orders", "report", "artifact", "program", "output", "input")
SEAT_TAKEN = (
    "Another agent is using this credential. After a reboot, that ends within 20 s. A copy has to "
    "join with an empty folder, or be let in with `berth host hand-over`."
)

Json = dict[str, Any]
Receive = Callable[[], Awaitable[Json]]
Message = TypeVar("Message", bound=BaseModel)

log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class AgentRoute:
    def __init__(self) -> None:
        self.hub = Hub()
        self.joins = Batches(joining.join, 200)
        self.orders = Batches(_orders, AGENTS_PER_BATCH)
        self.reports = Batches(_reports, REPORTS_TOGETHER)
        # A whole fleet's reports may be waiting, and each takes five times the memory once parsed.
        self.parsed_reports = asyncio.Semaphore(2 * REPORTS_TOGETHER)

    async def __call__(self, scope: Json, receive: Receive, send: Send) -> None:
        reply = Reply(send, keep_alive=KEEP_ALIVE in dict(scope["headers"]))
        try:
            answering = await self._accept(scope, receive)
            _forget_request(scope)
            status, answer = 200, await answering
        except Refusal as refusal:
            status, answer = refusal.status, {"message": refusal.message}
        except Unavailable as error:
            status, answer = 503, {"message": str(error)}
        except DatabaseError:
            status, answer = 503, {"message": "The database is not available."}
        finally:
            reply.stop_keep_alives()
        if isinstance(answer, bytes):
            body, kind = answer, b"application/octet-stream"
        else:
            server = {"server": self.hub.identity} if status == 200 else {}
            body, kind = orjson.dumps(server | answer), b"application/json"
        await reply.send(status, kind, body)

    async def _accept(self, scope: Json, receive: Receive) -> Awaitable[Json | bytes]:
        """Reads the request and gives the work that answers it, which keeps only what it needs."""
        version, _, action = scope["path"].removeprefix(PREFIX).partition("/")
        secret = (
            dict(scope["headers"])
            .get(b"authorization", b"")
            .decode("latin-1")
            .removeprefix("Bearer ")
        )
        agent = await self.hub.identify(secret) if secret and action != "join" else None
        if not agent and not (secret and action == "join"):
            raise Refusal(401, "The credential is unknown.")
        if version != str(PROTOCOL):
            if agent:
                await in_thread(heartbeats.note_outdated, agent.id)
            raise Refusal(
                426, f"This server speaks version {PROTOCOL} of the protocol. Update the agent."
            )
        if scope["method"] != "POST" or action not in ACTIONS:
            raise Refusal(404, "There is no such request.")
        if not agent:
            return self._join(secret, await _read(receive, Join))
        if action == "program":
            return _program()
        address = (scope.get("client") or [""])[0][:64]
        if action == "orders":
            seen = await self._take_poll(agent, await _read(receive, Poll), address)
            return self._next_orders(agent, seen)
        if action == "artifact":
            return self._part(agent, await _read(receive, PartRequest), address)
        if action == "output":
            return self._output(agent, await _read(receive, Sending), address)
        if action == "input":
            return self._input(agent, await _read(receive, Receiving), address)
        return self._report(agent, await _body(receive, agent), address)

    async def _join(self, token: str, message: Join) -> Json:
        if refusal := await self.joins.submit((token, message)):
            raise Refusal(401 if isinstance(refusal, Forbidden) else 409, str(refusal))
        return {}

    async def _take_poll(self, agent: ConnectedAgent, poll: Poll, address: str) -> int:
        """Gives all that has to be kept of it while the request is held."""
        await self._require_seat(agent, poll.seat, None, address)
        if poll.usage:
            self.hub.usage[agent.id] = poll.usage
        return poll.seen

    async def _next_orders(self, agent: ConnectedAgent, seen: int) -> Json:
        if seen:
            await self.hub.hold(agent, seen)
        if seen and agent.orders_version == seen:
            return {"version": seen}
        # An agent that has given up on a poll, and asks again, keeps its place in the queue.
        orders = await self.hub.answer(agent, self.orders.submit(agent.id, key=agent.id))
        agent.orders_version = max(agent.orders_version, orders["version"])
        return orders

    async def _report(self, agent: ConnectedAgent, body: bytes, address: str) -> Json:
        async with self.parsed_reports:
            report = _parsed(Report, body)
            await self._require_seat(agent, report.seat, report.machine, report.address or address)
            await self.hub.answer(agent, self.reports.submit((agent.id, report)))
        return {}

    async def _part(self, agent: ConnectedAgent, asked: PartRequest, address: str) -> bytes:
        await self._require_seat(agent, asked.seat, None, address)
        wanted = asked.project, asked.sha256.lower()
        version, assigned = agent.uploads or (0, frozenset())
        # Another web process may have sent orders that this one has not heard of yet.
        if version != agent.orders_version or wanted not in assigned:
            orders = await self.orders.submit(agent.id)
            agent.uploads = orders["version"], (assigned := uploads_in(orders))
        if wanted in assigned:
            part = await in_thread(uploads.read_part, *wanted, asked.part)
            if part is not None:
                return part
        raise Refusal(404, "No such upload is assigned to this host.")

    async def _output(self, agent: ConnectedAgent, sending: Sending, address: str) -> Json:
        await self._require_seat(agent, sending.seat, None, address)
        return await in_redis_thread(streams.take_output, agent.id, sending)

    async def _input(self, agent: ConnectedAgent, receiving: Receiving, address: str) -> Json:
        await self._require_seat(agent, receiving.seat, None, address)
        await self.hub.readers.hold(receiving.stream, "input", receiving.after)
        return await in_redis_thread(streams.give_input, agent.id, receiving)

    async def _require_seat(
        self, agent: ConnectedAgent, seat: str, machine: str | None, address: str
    ) -> None:
        if not await self.hub.seated(agent, seat, machine, address):
            raise Refusal(409, SEAT_TAKEN)


def _forget_request(scope: Json) -> None:
    """Frees 1.4 kB, which uvicorn would keep until the connection's next request.

    It needs only the method to send the answer.
    """
    scope["headers"].clear()
    scope.clear()
    scope["method"] = "POST"


async def _read(receive: Receive, kind: type[Message]) -> Message:
    return _parsed(kind, await _body(receive))


async def _body(receive: Receive, reporter: ConnectedAgent | None = None) -> bytes:
    """A report may be longer than other messages, by what its host's instances need."""
    body, more, most = bytearray(), True, MESSAGE_BYTES
    while more:
        event = await receive()
        body += event.get("body", b"")
        more = event.get("more_body", False)
        if len(body) > most and reporter:
            instances = Instance.objects.filter(host__agent=reporter.id)
            most, reporter = most + BYTES_PER_INSTANCE * await in_thread(instances.count), None
        if len(body) > most:
            raise Refusal(413, f"A message has at most {most >> 20} MiB.")
    return bytes(body)


def _parsed(kind: type[Message], body: bytes) -> Message:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(400, f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}") from None


async def _program() -> Json:
    return {"program": _encoded_program()}


@functools.cache
def _encoded_program() -> str:
    return base64.b64encode(zipapp_bytes()).decode()


@background()
def _orders(agent_ids: list[int]) -> list[Orders]:
    orders = orders_for(agent_ids)
    return [orders[agent_id] for agent_id in agent_ids]


@background()
def _reports(reports: list[tuple[int, Report]]) -> list[None]:
    take_reports(dict(sorted(reports, key=lambda pair: pair[1].sequence)))
    return [None] * len(reports)
