"""Sending all that a task prints to a client, while it runs or after it has ended."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..control.streams import Channel
from ..runtimes.workspace import HostContext
from ..system.files import read_json
from ..system.log_reader import LogReader
from ..system.masking import Masker
from ..values import Failure, Json
from .log_streams import POLL_EVERY
from .releases import home_of


class Running(NamedTuple):
    masker: Masker
    result: asyncio.Future[Json]


async def send_task_output(
    channel: Channel, context: HostContext, running: Mapping[str, Running]
) -> None:
    token = channel.request["task"]
    home = home_of(context, token)
    channel.positions.setdefault(home.name, channel.request["position"])
    if token in running:
        await _send_output(channel, home, *running[token])
    elif read_json(home / "result.json").get("masked"):
        await _send_output(channel, home, Masker(()), None)
    else:
        raise Failure("Its host does not have its log.")


async def _send_output(
    channel: Channel, home: Path, masker: Masker, finished: asyncio.Future[Any] | None
) -> None:
    """All that is printed to the log in `home`, until `finished` is done."""
    reader, sent = None, channel.positions.get(home.name, 0)
    while True:
        final = not finished or finished.done()
        if not reader and home.exists():
            reader = LogReader(home, masker)
            reader.position = sent
        while reader and (data := reader.read(final=final)):
            if (skipped := reader.position - len(data) - sent) > 0:
                text = f"{skipped:,} bytes are left out here. The host keeps only a log's end."
                note = {"type": "note", "text": text, "skipped": skipped}
                await channel.send([note], {home.name: sent + skipped})
            sent = reader.position
            await channel.send_bytes("stdout", data, {home.name: sent})
        if final or not finished:
            return
        await asyncio.wait([finished], timeout=POLL_EVERY)
