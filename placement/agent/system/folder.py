"""The agent's folder.

Other users may pass through it to their own files, but can list and read nothing else.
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
        """Tells this agent from a copy that has the same credential. It changes at each boot."""
        return name_for(f"{boot_id()} {self.path}")

    def place(self) -> str:
        """The machine's id and the folder's path, by which a copy of the folder is recognised."""
        machine = Path("/etc/machine-id")
        return f"{machine.read_text().strip() if machine.exists() else ''}:{self.path}"

    def discard(self, path: Path) -> None:
        """Move it to the trash, which is quick whatever its size. `empty_trash` deletes it."""
        if os.path.lexists(path):
            os.rename(path, f"{self.trash}/{os.urandom(8).hex()}")

    def empty_trash(self) -> None:
        if paths := list(self.trash.iterdir())[:1000]:
            delete_trees(*paths)


def name_for(text: str) -> str:
    """A short hash that is safe as a file's name, such as for the folder of an order's id."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
