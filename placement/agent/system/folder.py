"""The agent's folder, and ways of writing to it that survive a crash.

Others may pass through it to what they own, but list and read nothing.
"""

from __future__ import annotations

import fcntl
import functools
import hashlib
import json
import logging
import os
import queue
import subprocess
import threading
import time
from pathlib import Path

from ..values import Fatal, Json
from .linux import boot_id

log = logging.getLogger("berth.agent")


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

    def lock(self, patience: float = 2.0) -> None:
        """Hold the folder until `unlock`, or until this process ends.

        A child keeps the lock until it executes its program. So whoever gets it next sees every
        process that the last holder started, even if that one crashed while starting it.
        """
        self.path.mkdir(0o711, parents=True, exist_ok=True)
        self._lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + patience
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
        return hashlib.sha256(os.fsencode(f"{boot_id()} {self.path}")).hexdigest()[:32]

    def place(self) -> str:
        """Unlike the seat, it lasts across boots. A copy of the folder has another."""
        machine = Path("/etc/machine-id")
        return f"{machine.read_text().strip() if machine.exists() else ''}:{self.path}"

    def discard(self, path: Path) -> None:
        """Quick whatever its size: `empty_trash` does the deleting."""
        if os.path.lexists(path):
            os.rename(path, f"{self.trash}/{os.urandom(8).hex()}")

    def empty_trash(self) -> None:
        # Unlike shutil, these cope with a tree of any depth. Neither follows a link inside it.
        paths = [str(path) for path in self.trash.iterdir()][:1000]
        if paths and os.geteuid() != 0:
            subprocess.run(["chmod", "-R", "u+rwX", *paths], capture_output=True)
        if paths:
            subprocess.run(["find", *paths, "-xdev", "-delete"], capture_output=True)


def read_json(path: Path) -> Json:
    """Empty if it is absent, or a power cut came before it reached the disk."""
    try:
        return dict(json.JSONDecoder().raw_decode(path.read_bytes().decode())[0])
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def write_json(path: Path, value: Json, *, durable: bool = True) -> None:
    """Whole or not at all. Even when not durable, it outlasts a crash of the agent."""
    draft = path.with_name(f"{path.name}.new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(json.dumps(value).encode())
    if durable:
        sync(draft)
    draft.replace(path)
    if durable:
        sync(path.parent)


def replace_file(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Whole or not at all, even if the power is cut."""
    draft = path.with_name(f".{path.name}.new")
    draft.touch(mode)
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def overwrite_json(path: Path, value: Json) -> None:
    """One write in place, which needs no new space. `read_json` ignores what is left behind it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(value).encode())
    finally:
        os.close(descriptor)


def sync(*paths: Path) -> None:
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync_later(*paths: Path) -> None:
    """For when nothing waits. One thread does all of these, since starting one each is slow."""
    _sync_queue().put(paths)


@functools.cache
def _sync_queue() -> queue.SimpleQueue[tuple[Path, ...]]:
    waiting: queue.SimpleQueue[tuple[Path, ...]] = queue.SimpleQueue()

    def work() -> None:
        while paths := waiting.get():
            try:
                sync(*paths)
            except OSError as error:
                log.error("Cannot write %s to the disk: %s", paths[0], error)

    threading.Thread(target=work, daemon=True).start()
    return waiting


def oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.lstat().st_mtime)
