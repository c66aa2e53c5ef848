"""An agent cannot ask again while its request waits, so a slow server must count it as heard."""

import asyncio

from dashboard.sync import hub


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
