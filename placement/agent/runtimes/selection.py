"""Choosing a revision's runtime, and fetching what it needs."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable

from ..backoff import retry_delay
from ..values import RetryableFailure
from .command import Runtime
from .containers.runtime import Container
from .hooks import Hooks
from .workspace import Workspace


def runtime_for(space: Workspace) -> Runtime:
    if space.run.get("image"):
        return Container(space)
    return Hooks(space) if space.run.get("hooks") else Runtime(space)


async def fetch_with_retries(runtime: Runtime, retrying: Callable[[str], bool]) -> None:
    """`retrying` is told of each download that fails, and says whether to try again."""
    for attempt in itertools.count(2):
        try:
            return await runtime.fetch()
        except RetryableFailure as failure:
            if not retrying(runtime.space.masker.text(str(failure))):
                raise
        await asyncio.sleep(retry_delay(attempt))
    return None
