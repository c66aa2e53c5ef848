"""What this agent may do to its own host, when a host rollout asks."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..system.files import write_json
from ..system.folder import Folder
from ..units import AGENT

REFUSES = "refuses_host_commands"


def record_choice(folder: Folder, choice: str | None) -> None:
    """The owner's choice is a file in the folder, so it holds until the other one is made."""
    if choice == "refuse":
        write_json(folder.path / REFUSES, {})
    elif choice == "allow":
        (folder.path / REFUSES).unlink(missing_ok=True)


def patching_features(folder: Folder) -> list[str]:
    """The names that the agent reports as features."""
    if (folder.path / REFUSES).exists():
        return [REFUSES]
    file = program()
    able = {
        "host_commands": True,
        "reboot": _is_system_service(folder),
        "self_upgrade": file and os.access(file.parent, os.W_OK),
    }
    return [name for name in able if able[name]]


def program() -> Path | None:
    """The one file that the agent runs from. None if it runs from an installed package."""
    archive = getattr(sys.modules[__name__].__loader__, "archive", None)
    return Path(archive).resolve() if archive else None


def _is_system_service(folder: Folder) -> bool:
    """Only that agent is sure to start again after a reboot, and to have the machine to itself."""
    if os.geteuid() != 0 or os.getppid() != 1 or program() != folder.program:
        return False
    groups = Path("/proc/self/cgroup").read_text().splitlines()
    return any(line.endswith(f":/system.slice/{AGENT}") for line in groups)
