"""Fetching and checking the server's agent. `trial` then lets it take this one's place."""

from __future__ import annotations

import base64
import functools
import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..bundle import program_digest
from ..system.files import read_json, replace_file, write_json
from ..tasks import in_thread
from ..values import Failure, Json, describe_exit
from .features import program

CHECK_TIMEOUT = 120.0
# The host is unreachable after 30 s of silence, so the old agent has to be back before then.
TRIAL = 20.0
_RUN_TRIAL = "import sys; sys.path.insert(0, sys.argv[1]); import {0}.trial; {0}.trial.main()"


async def upgrade(
    home: Path, order: Json, fetch: Callable[[], Awaitable[Json]], options: list[str]
) -> None:
    """Returns only in the new agent. `options` start an agent for this host."""
    if program_digest() == order["sha256"]:
        return
    if begun := read_json(home / "begun.json"):
        problem = begun.get("problem", "was interrupted")
        raise Failure(f"The new agent {problem}, so the old one took over again.")
    content = base64.b64decode((await fetch())["program"])
    if hashlib.sha256(content).hexdigest() != order["sha256"]:
        raise Failure("The agent that the server sent does not have the digest that it ordered.")
    candidate = home / "berth-agent.pyz"
    await in_thread(replace_file, candidate, content)
    loading = await _check(candidate, home / "output")
    await in_thread(write_json, home / "begun.json", {"problem": "was interrupted"})
    # A machine that is slow to load the program gets that much more time.
    arguments = [str(program()), str(candidate), str(TRIAL + 2 * loading), *options]
    os.execv(
        sys.executable, [sys.executable, "-I", "-c", _RUN_TRIAL.format(__package__), *arguments]
    )


async def _check(candidate: Path, log: Path) -> float:
    """Check that this host's Python can load the new agent. Returns the seconds that took."""
    began = time.monotonic()
    with log.open("wb") as errors:
        run = functools.partial(
            subprocess.run, stdout=subprocess.DEVNULL, stderr=errors, timeout=CHECK_TIMEOUT
        )
        try:
            status = (await in_thread(run, [sys.executable, "-I", candidate, "--help"])).returncode
        except subprocess.TimeoutExpired:
            raise Failure(f"The new agent did not load within {CHECK_TIMEOUT:g}s.") from None
    if status:
        raise Failure(f"The new agent cannot run here: it {describe_exit(status)}.")
    return time.monotonic() - began
