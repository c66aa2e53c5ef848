"""The agent's folder.

Others may pass through it to what they own, but list and read nothing.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import time
from pathlib import Path

from ..values import Fatal
from .files import delete_trees
from .linux import boot_id


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.identity = self.path / "host.json"
        self.users = self.path / "users.json"
        self.program = self.path / "berth-agent.pyz"
        self.patches = self.path / "patches"
        self.starts = self.path / "starts"
        self.releases = self.path / "releases"
        self.data = self.path / "data"
        self.artifacts = self.path / "artifacts"
        self.finished = self.path / "finished"
        self.trash = self.path / "trash"

    def lock(self, timeout: float = 2.0) -> None:
        """Hold the folder until `unlock`, or until this process ends.

        A child keeps the lock until it executes its program. So whoever gets it next sees every
        process that the last holder started, even if that one crashed while starting it.
        """
        self.path.mkdir(0o711, parents=True, exist_ok=True)
        self._lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Fatal(f"Another agent is using {self.path}.") from None
                time.sleep(0.01)
        for folder in (self.starts, self.releases, self.data):
            folder.mkdir(0o711, exist_ok=True)
        for folder in (self.artifacts, self.finished, self.trash):
            folder.mkdir(0o700, exist_ok=True)

    def unlock(self) -> None:
        os.close(self._lock)

    def seat(self) -> str:
        return name_for(f"{boot_id()} {self.path}")

    def place(self) -> str:
        """Unlike the seat, it lasts across boots. A copy of the folder has another."""
        machine = Path("/etc/machine-id")
        return f"{machine.read_text().strip() if machine.exists() else ''}:{self.path}"

    def discard(self, path: Path) -> None:
        """Quick whatever its size: `empty_trash` does the deleting."""
        if os.path.lexists(path):
            os.rename(path, f"{self.trash}/{os.urandom(8).hex()}")

    def empty_trash(self) -> None:
        if paths := list(self.trash.iterdir())[:1000]:
            delete_trees(*paths)


def name_for(text: str) -> str:
    """A short name that any text can be given, such as an order's id for its folder."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
