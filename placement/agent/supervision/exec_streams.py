"""Running a client's command inside an instance."""

from __future__ import annotations

import asyncio
import base64
import logging
from collections.abc import Mapping

from ..control.streams import Channel
from ..system.console import Console
from ..system.processes import Process
from ..tasks import background, first
from ..values import Attempt, Failure
from .supervisor import Supervisor

log = logging.getLogger("berth.agent")


async def run_command(channel: Channel, supervisors: Mapping[Attempt, Supervisor]) -> int | None:
    """Gives the exit status as a shell would. Nothing that the command started outlives it."""
    request, terminal = channel.request, channel.request["terminal"]
    if channel.is_resumed:
        raise Failure("The host's agent was restarted, which ended the command.")
    wanted = request["instance"], request["start"]
    found = (each for start, each in supervisors.items() if (start.instance, start.id) == wanted)
    supervisor = next(found, None)
    instance = request["instance"].rpartition("/")[2]
    if not supervisor or not supervisor.running or supervisor.start.stopping:
        raise Failure(f"{instance} is not running.")
    main = supervisor.runtime.process
    log.info("%s: running %r for a client", request["instance"], request["command"][0])
    console, exited = Console(terminal, supervisor.space.uid), asyncio.Event()
    tasks: list[asyncio.Future[None]] = []
    try:
        term = terminal["name"] if terminal else None
        launcher, words = supervisor.runtime.client_command(request["command"], term)
        stdin, stdout, stderr = console.theirs
        process = launcher.spawn(words, stdout, stdin=stdin, errors=stderr, terminal=bool(terminal))
        try:
            console.close_theirs()
            if not (request["stdin"] or terminal):
                await console.end_input()
            tasks += [
                asyncio.ensure_future(_copy_output(channel, console, name, exited))
                for name in console.outputs
            ]
            await first(_wait(process), _copy_input(channel, console))
        finally:
            assert launcher.clean_up
            launcher.clean_up(process.pid)
        exited.set()
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        background(_close(console, tasks))
    status = process.status
    if status != 0 and (supervisor.start.stopping or (main and not main.running)):
        raise Failure(f"{instance} has stopped, which ended the command.")
    return 128 - status if status and status < 0 else status


async def _wait(process: Process) -> None:
    await process.wait()


async def _copy_output(
    channel: Channel, console: Console, name: str, exited: asyncio.Event
) -> None:
    while True:
        is_last = exited.is_set()
        data = console.read_now(name)
        if data:
            await channel.send_bytes(name, data)
        elif data is None or is_last:
            return
        else:
            await first(console.readable(name), exited.wait())


async def _copy_input(channel: Channel, console: Console) -> None:
    """Ends only by raising, once the client or the server is gone."""
    while True:
        for frame in await channel.receive():
            if frame["type"] == "stdin":
                await console.write(base64.b64decode(frame["data"]))
            elif frame["type"] == "resize":
                console.resize(frame["rows"], frame["columns"])
            else:
                await console.end_input()


async def _close(console: Console, tasks: list[asyncio.Future[None]]) -> None:
    """Cancelled tasks must let go of the descriptors first, since their numbers are used again."""
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.sleep(0.1)
    console.close()
