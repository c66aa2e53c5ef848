"""Keep-alives, by which an agent tells a server that stands still from one that is only slow."""

from __future__ import annotations

import asyncio
from typing import Any

HEADER = "Berth-Keep-Alive"  # asks for them
DELAYED_TYPE = b"application/x-berth-delayed"  # of an answer that began with one
INTERVAL = 4.0  # seconds between two
SILENCE = 9.0  # seconds without a byte, after which the agent may ask again


class Silent(Exception):
    """The server has sent neither an answer nor a keep-alive."""


class SilenceTimer:
    """Expires after `SILENCE` seconds without a byte. With `raises`, `alarm` then fails."""

    def __init__(self, *, raises: bool) -> None:
        self._raises = raises
        self._loop = asyncio.get_running_loop()
        self.alarm: asyncio.Future[Any] = self._loop.create_future()
        self.has_expired = False
        self._deadline = self._loop.time() + SILENCE
        self._timer = self._loop.call_at(self._deadline, self._check, self._deadline)

    def restart(self) -> None:
        self._deadline = self._loop.time() + SILENCE

    def close(self) -> None:
        self._timer.cancel()

    def _check(self, due: float) -> None:
        if self._deadline > due:
            self._timer = self._loop.call_at(self._deadline, self._check, self._deadline)
            return
        self.has_expired = True
        if self._raises and not self.alarm.done():
            self.alarm.set_exception(Silent())


def delayed_answer(content: bytes) -> tuple[int, bytes]:
    """The real status and body. Raises `ValueError`."""
    status, _, body = content.partition(b"\n")
    return int(status), body
