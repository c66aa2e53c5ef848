"""Stopping what a folder's agent left running, and forgetting none of it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping

from ..control.client import Refused
from ..runtimes.workspace import HostContext
from ..values import Attempt
from .releases import unfinished
from .supervisor import Supervisor, recorded

log = logging.getLogger("berth.agent")


async def stop_in_order(
    context: HostContext, timeout: float | None, unlist: Callable[[list[Attempt]], Awaitable[None]]
) -> list[str]:
    """Stateful instances stop last, so that the others can finish their work with them.

    Returns what went wrong.
    """
    supervisors = recorded(context, lambda: None)
    listed = {each for each in supervisors if each.running and each.start.state == "ready"}
    try:
        await unlist([each.start for each in supervisors])
    except (OSError, Refused) as error:
        log.warning("Cannot tell the server, so the instances stop while listed: %s", error)
        listed = set()
    unlisted_at = time.monotonic()

    async def stop(supervisor: Supervisor) -> None:
        if supervisor in listed:
            delay = supervisor.space.run["stop"]["delay"]
            await asyncio.sleep(unlisted_at + delay - time.monotonic())
        await supervisor.suspend(timeout)
        log.info("%s: stopped", supervisor.start.instance)

    problems = []
    for stateful in (False, True):
        stops = {
            each.space.home.name: stop(each)
            for each in supervisors
            if bool(each.start.revision.get("stateful")) == stateful
        }
        if not stateful:
            stops.update({run.home.name: run.interrupt() for run in unfinished(context)})
        problems += await _gather(stops)
    return problems


async def stop_all(context: HostContext, timeout: float | None) -> list[str]:
    """Stop what the folder's agent left running, and forget nothing. Returns what went wrong."""
    stops = {
        each.space.home.name: each.suspend(timeout) for each in recorded(context, lambda: None)
    }
    stops.update({run.home.name: run.interrupt() for run in unfinished(context)})
    return await _gather(stops)


async def _gather(stops: Mapping[str, Awaitable[None]]) -> list[str]:
    results = await asyncio.gather(*stops.values(), return_exceptions=True)
    return [f"{name}: {result}" for name, result in zip(stops, results) if result]
