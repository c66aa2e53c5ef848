"""Running a host rollout's command at most once."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from ..system import linux, marks
from ..system.files import read_json, write_json
from ..system.processes import Launcher, Process, read_status
from ..system.stopping import end_all
from ..tasks import in_thread
from ..values import Failure, Json, describe_exit

OUTPUT_BYTES = 16 * 2**10
OUTPUT_EVERY = 2.0
KILL_AFTER = 10.0
# Only a parent learns an exit status, so a shell that outlives the agent runs the command. It
# writes the status to its own standard input, which is the file `status`.
_KEEP_STATUS = '/bin/sh -c "$1" </dev/null; echo $? >&0'


async def run_command(home: Path, order: Json, host: str, show: Callable[[str], None]) -> None:
    """Raises `Failure` unless it exits with 0. `show` gets the end of its output as that grows.

    `begun.json` reaches the disk before the command starts. An agent that finds it there only
    watches the command, if that still runs.
    """
    if begun := read_json(home / "begun.json"):
        process = Process.find(marks.main_process(begun["token"]))
    else:
        begun = {
            "token": marks.new_token(),
            "boot": linux.boot_id(),
            "deadline": time.monotonic() + order["timeout"],
        }
        await in_thread(write_json, home / "begun.json", begun)
        process = _spawn(home, order["command"], host, begun["token"])
    while process and not await process.wait(
        min(begun["deadline"] - time.monotonic(), OUTPUT_EVERY)
    ):
        show(tail_of(home / "output"))
        if time.monotonic() >= begun["deadline"]:
            await end_all(begun["token"], process, signal.SIGTERM, KILL_AFTER, group=True)
            raise Failure(f"The command did not finish within {order['timeout']:g}s.")
    status = read_status(home / "status")
    if status is None:
        cause = "the host rebooted" if begun["boot"] != linux.boot_id() else "it was interrupted"
        raise Failure(f"The command's result is unknown, since {cause}. It is not run again.")
    if status:
        raise Failure(f"The command {describe_exit(status)}.")


def _spawn(home: Path, command: str, host: str, token: int) -> Process:
    # The agent's own variables may hold a join token.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}
    launcher = Launcher({**inherited, "BERTH_HOST": host}, "/", token)
    with open(home / "output", "ab") as output, open(home / "status", "wb") as status:
        words = ["/bin/sh", "-c", _KEEP_STATUS, "host-command", command]
        return launcher.spawn(words, output.fileno(), main=True, stdin=status.fileno())


def tail_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - OUTPUT_BYTES))
            return file.read(OUTPUT_BYTES).decode(errors="replace")
    except OSError:
        return ""
