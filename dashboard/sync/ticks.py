"""Timers that expire together."""

import asyncio
from collections.abc import Callable

TICK = 0.25  # seconds


def call_within(seconds: float, callback: Callable[..., object], *args: object) -> asyncio.Handle:
    """As `call_later`, but up to a tick early.

    Waking the event loop costs more than a write does, so an idle fleet's timers share wake-ups.
    """
    loop = asyncio.get_running_loop()
    return loop.call_later(seconds - loop.time() % TICK, callback, *args)
