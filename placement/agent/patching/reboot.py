"""Rebooting the host at most once for an order."""

from __future__ import annotations

import asyncio
import functools
import subprocess
from pathlib import Path

from ..system import linux
from ..system.files import read_json, write_json
from ..tasks import in_thread
from ..values import Failure


async def reboot(home: Path) -> None:
    """Returns only in the agent of a later boot, which finds the earlier boot's id."""
    boot = read_json(home / "begun.json").get("boot")
    if boot and boot != linux.boot_id():
        return
    await in_thread(write_json, home / "begun.json", {"boot": linux.boot_id()})
    run = functools.partial(subprocess.run, capture_output=True, text=True)
    done = await in_thread(run, ["systemctl", "reboot"])
    # The shutdown may end systemctl with a signal, before it has heard the answer.
    if done.returncode > 0:
        raise Failure(f"systemctl reboot failed: {done.stderr.strip()}")
    await asyncio.Event().wait()
