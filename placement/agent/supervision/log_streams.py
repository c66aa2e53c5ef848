"""Sending the log lines of a service's instances to a client."""

from __future__ import annotations

import asyncio
import contextlib
import heapq
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..control.streams import Channel
from ..system.folder import Folder
from ..system.log_reader import CHUNK, Line, LogReader
from ..system.masking import Masker
from ..tasks import in_thread
from ..values import Attempt, Json
from . import past_logs
from .supervisor import Supervisor

POLL_EVERY = 0.05
MOST_FRAMES = 2_000


@dataclass
class _Source:
    name: str  # of its folder
    instance: str
    reader: LogReader
    start: Attempt | None = None  # None: nothing more is written
    end: int | None = None
    tail: int | None = None  # until its first lines are sent


class LogStream:
    def __init__(
        self, channel: Channel, folder: Folder, supervisors: Mapping[Attempt, Supervisor]
    ) -> None:
        self._channel, self._request = channel, channel.request
        self._folder, self._supervisors = folder, supervisors
        self._search = self._request["search"].casefold()
        self._sources: dict[str, _Source] = {}
        self._positions: dict[str, int] = {}

    async def send(self) -> None:
        request = self._request
        self._add_previous() if request["previous"] else self._add_current()
        for source in self._sources.values():
            if source.name in self._channel.positions:
                source.reader.position = self._channel.positions[source.name]
            elif not (self._channel.positions and source.start):  # or it began meanwhile
                await in_thread(self._skip_unwanted, source)
        self._positions = {name: each.reader.position for name, each in self._sources.items()}
        await self._send_new_lines()
        await self._channel.send([], self._positions)
        while request["follow"] and (not request["instance"] or self._sources or self._running()):
            await asyncio.sleep(POLL_EVERY)
            self._add_running()
            await self._send_new_lines()

    def _running(self) -> list[Supervisor]:
        wanted = self._request["project"], self._request["service"]
        return [
            each
            for start, each in self._supervisors.items()
            if (start.revision["project"], start.revision["service"]) == wanted
            and self._request["instance"] in (None, each.space.instance)
        ]

    def _ended(self) -> dict[Path, Json]:
        request = self._request
        found = past_logs.of_service(self._folder, request["project"], request["service"])
        return {
            home: record
            for home, record in found.items()
            if request["instance"] in (None, record["instance"])
            and record["at"] >= (request["since"] or 0)
        }

    def _add(self, home: Path, instance: str, masker: Masker, **more: Any) -> None:
        with contextlib.suppress(FileNotFoundError):  # a start has no folder at its very beginning
            self._sources[home.name] = _Source(home.name, instance, LogReader(home, masker), **more)

    def _add_running(self) -> None:
        for each in self._running():
            if each.start.launched and each.space.home.name not in self._sources:
                self._add(each.space.home, each.space.instance, each.space.masker, start=each.start)

    def _add_current(self) -> None:
        for home, record in self._ended().items():
            if self._request["ended"] or home.name in self._channel.positions:
                self._add(home, record["instance"], Masker(()))
        self._add_running()

    def _add_previous(self) -> None:
        """For each instance, the last process that ended. Older revisions are left out."""
        ended = self._ended()
        last_revision = [record["number"] for record in ended.values()][-1:]
        homes = {r["instance"]: home for home, r in ended.items() if r["number"] in last_revision}
        for space in (each.space for each in self._running()):
            first, end = past_logs.last_exit(space.home)
            if end:
                homes.pop(space.instance, None)
                self._add(space.home, space.instance, space.masker, end=end)
                self._sources[space.home.name].reader.position = first
        for instance, home in homes.items():
            self._add(home, instance, Masker(()))

    def _skip_unwanted(self, source: _Source) -> None:
        since, tail, reader = self._request["since"], self._request["tail"], source.reader
        if since is not None:
            reader.skip_to_time(since)
        if tail and self._search:
            source.tail = tail
        elif tail is not None:
            reader.skip_to_last(tail, source.end or reader.size())

    async def _send_new_lines(self) -> None:
        over = [each for each in self._sources.values() if each.start not in self._supervisors]
        unread = [each for each in self._sources.values() if each.reader.has_more()]
        lines = heapq.merge(
            *(self._lines(each, final=each in over) for each in unread),
            key=lambda pair: pair[1].time,
        )
        while unread and (frames := await in_thread(self._next_frames, lines)):
            await self._channel.send(frames, self._positions)
        for source in over:
            del self._sources[source.name]
            self._positions.pop(source.name, None)

    def _lines(self, source: _Source, final: bool) -> Iterator[tuple[_Source, Line]]:
        end = source.end or source.reader.size()
        lines: Iterable[Line] = source.reader.lines(end, final=final)
        if self._search:
            lines = (line for line in lines if self._search in line.text.casefold())
        if source.tail:
            lines, source.tail = deque(lines, source.tail), None
        yield from ((source, line) for line in lines)

    def _next_frames(self, lines: Iterator[tuple[_Source, Line]]) -> list[Json]:
        frames: list[Json] = []
        size = 0
        for source, line in lines:
            about = {"type": "line", "instance": source.instance, "time": line.time or None}
            frames.append({**about, "text": line.text})
            self._positions[source.name] = line.end
            size += len(line.text)
            if size >= CHUNK or len(frames) >= MOST_FRAMES:
                break
        return frames
