"""Agents whose requests wait for a slow server."""

import asyncio

from dashboard.sync import hub
from dashboard.sync.batches import Batches


def test_an_agent_is_heard_for_as_long_as_its_request_waits(monkeypatch):
    beats = []
    monkeypatch.setattr(hub, "PERIOD", 0)
    monkeypatch.setattr(hub.timers, "keep_time", lambda: None)
    monkeypatch.setattr(hub.heartbeats, "heartbeat", beats.append)

    async def overloaded():
        server, answered = hub.Hub(), asyncio.Event()
        request = asyncio.create_task(server.answer(hub.ConnectedAgent(7), answered.wait()))
        await asyncio.sleep(0)
        await server._heartbeat()
        await server._heartbeat()
        answered.set()
        await request
        await server._heartbeat()
        await server._heartbeat()

    asyncio.run(overloaded())

    assert beats == [{7}, {7}, {7}, set()]


def test_a_poll_that_is_sent_again_keeps_its_place_and_is_worked_out_once():
    batches = []

    def orders(agents):
        batches.append(agents)
        return [f"orders {len(batches)} of {agent}" for agent in agents]

    async def overloaded():
        queue = Batches(orders, 2)
        polls = [queue.submit(agent, key=agent) for agent in (7, 8, 9, 7)]
        await asyncio.sleep(0)  # the first batch has begun, so its orders may be out of date
        return await asyncio.gather(*polls, queue.submit(8, key=8))

    answers = asyncio.run(overloaded())

    assert batches == [[7, 8], [9, 8]]
    assert answers == [f"orders {n} of {a}" for n, a in ((1, 7), (1, 8), (2, 9), (1, 7), (2, 8))]
