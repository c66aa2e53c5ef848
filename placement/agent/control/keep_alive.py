"""Keep-alives, by which an agent tells a server that stands still from one that is only slow."""

from __future__ import annotations

import asyncio

HEADER = "Berth-Keep-Alive"  # asks for them
DELAYED_TYPE = b"application/x-berth-delayed"  # of an answer that began with one
INTERVAL = 4.0  # seconds between two
SILENCE = 9.0  # seconds without a byte, after which the agent may ask again


class SilenceTimer:
    """`expired` is set once the server has sent nothing for `SILENCE` seconds."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.expired = asyncio.Event()
        self._timer = self._loop.call_later(SILENCE, self.expired.set)

    def restart(self) -> None:
        self._timer.cancel()
        self._timer = self._loop.call_later(SILENCE, self.expired.set)

    def close(self) -> None:
        self._timer.cancel()


def delayed_answer(content: bytes) -> tuple[int, bytes]:
    """The real status and body. Raises `ValueError`."""
    status, _, body = content.partition(b"\n")
    return int(status), body
