"""Knows the agents that talk to this process, and wakes those whose orders change."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from django.conf import settings

from dashboard.sync.batches import Batches, in_redis_thread, in_thread
from dashboard.sync.streams import StreamReaders
from dashboard.sync.ticks import call_within
from placement.access.actors import digest
from placement.agent_api import heartbeats, seats
from placement.agent_api.usage import take_usage
from placement.models import Agent, Installation
from placement.spec.messages import LONG_POLL_SECONDS, Sample
from placement.store import buffers, bulk, notify, timers
from placement.store.queries import Rows

PERIOD = 1.0
AGENTS_PER_BATCH = 100  # served without a break, while people's requests wait

Answer = TypeVar("Answer")

log = logging.getLogger(__name__)
_with_new_orders = Rows(
    lambda version: Agent.objects.filter(orders_version__gt=version), "id", "seat", "orders_version"
)


@dataclass(slots=True)
class ConnectedAgent:
    id: int
    seat: str = ""
    orders_version: int = 0
    uploads: tuple[int, frozenset[tuple[str, str]]] | None = None  # in the orders of a version
    held: list[asyncio.Future[None]] = field(default_factory=list)

    def release(self) -> None:
        for future in self.held:
            _resolve(future)


class Hub:
    def __init__(self) -> None:
        self.by_digest: dict[str, ConnectedAgent] = {}
        self.by_id: dict[int, ConnectedAgent] = {}
        self.usage: dict[int, dict[str, Sample]] = {}  # not yet stored
        self.heard: set[int] = set()
        self.waiting: Counter[int] = Counter()  # requests that wait for the database, by agent
        self.version = -1  # orders up to this one are known
        self.lookups = Batches(_look_up, 2_000)
        self.seats = Batches(seats.claim_seats, 2_000)
        self.readers = StreamReaders()
        self.woken = asyncio.Event()
        self.closing = False

    async def start(self) -> None:
        self.identity = (await in_thread(Installation.objects.get)).identity.hex
        in_loop: Callable[..., object] = asyncio.get_running_loop().call_soon_threadsafe
        self.wake = partial(in_loop, self.woken.set)
        notify.listeners.append(self.wake)
        self.wake_reader: Callable[[str], object] = partial(in_loop, self.readers.wake)
        buffers.listeners.append(self.wake_reader)
        await self._read_changes()
        jobs = [
            self._follow_orders,
            self._heartbeat,
            self._store_usage,
            *([self._listen] if settings.BROKER_URL else []),
        ]
        self.tasks = [asyncio.create_task(_forever(job)) for job in jobs]

    def close(self) -> None:
        """Answer every held request, so that the server can stop."""
        self.closing = True
        notify.listeners.remove(self.wake)
        buffers.listeners.remove(self.wake_reader)
        for task in self.tasks:
            task.cancel()
        for agent in self.by_id.values():
            agent.release()

    async def identify(self, credential: str) -> ConnectedAgent | None:
        key = digest(credential)
        if key not in self.by_digest and (agent_id := await self.lookups.submit(key)):
            self.by_digest[key] = self._known(agent_id)
        return self.by_digest.get(key)

    async def seated(
        self, agent: ConnectedAgent, seat: str, machine: str | None, address: str
    ) -> bool:
        """Whether the request comes from the one agent that may use this credential."""
        if agent.seat != seat:
            if not await self.seats.submit(seats.SeatRequest(agent.id, seat, machine, address)):
                return False
            agent.seat = seat
        self.heard.add(agent.id)
        return True

    async def answer(self, agent: ConnectedAgent, work: Awaitable[Answer]) -> Answer:
        """An agent that waits for an overloaded server cannot ask again, so it counts as heard."""
        self.waiting[agent.id] += 1
        try:
            return await work
        finally:
            self.heard.add(agent.id)
            if self.waiting[agent.id] == 1:
                del self.waiting[agent.id]
            else:
                self.waiting[agent.id] -= 1

    async def hold(self, agent: ConnectedAgent, seen: int) -> None:
        """Until the agent has other orders than those it has seen, or it is time to ask again."""
        if agent.orders_version != seen or self.closing:
            return
        future = asyncio.get_running_loop().create_future()
        timer = call_within(LONG_POLL_SECONDS, _resolve, future)
        agent.held.append(future)
        try:
            await future
        finally:
            timer.cancel()
            agent.held.remove(future)

    def _known(self, agent_id: int) -> ConnectedAgent:
        return self.by_id.get(agent_id) or self.by_id.setdefault(agent_id, ConnectedAgent(agent_id))

    async def _follow_orders(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.woken.wait(), PERIOD)
        self.woken.clear()
        await self._read_changes()

    async def _read_changes(self) -> None:
        rows = await in_thread(_with_new_orders, self.version)
        for batch in bulk.chunks(rows, AGENTS_PER_BATCH):
            for agent_id, seat, version in batch:
                if version > (agent := self._known(agent_id)).orders_version:
                    agent.seat, agent.orders_version = seat, version
                    agent.release()
            await asyncio.sleep(0)
        self.version = max((version for *_, version in rows), default=self.version)

    async def _heartbeat(self) -> None:
        heard, self.heard = self.heard | self.waiting.keys(), set()
        try:
            await in_thread(timers.keep_time)
            await in_thread(heartbeats.heartbeat, heard)
        except Exception:
            self.heard |= heard
            raise
        await asyncio.sleep(PERIOD)

    async def _store_usage(self) -> None:
        usage, self.usage = self.usage, {}
        if usage:
            await in_redis_thread(take_usage, usage)
        await asyncio.sleep(PERIOD)

    async def _listen(self) -> None:
        channels = {notify.CHANNEL: lambda _: self.wake(), buffers.CHANNEL: self.wake_reader}
        await asyncio.to_thread(notify.listen_to_other_processes, channels)
        await asyncio.sleep(PERIOD)


def _look_up(digests: list[str]) -> list[int | None]:
    agents = Agent.objects.filter(credential_digest__in=digests)
    found = {row[0]: row[1] for row in bulk.select(agents, "credential_digest", "id")}
    return [found.get(each) for each in digests]


def _resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


async def _forever(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log.warning(
                "Keeping in touch with the agents failed, and will be tried again: %r", error
            )
            await asyncio.sleep(PERIOD)
