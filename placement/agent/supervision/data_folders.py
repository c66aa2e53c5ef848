"""The data folders of stateful instances: listing, measuring and deleting them."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import subprocess
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from ..system.data_records import DataRecords, has_only_folders
from ..system.files import delete_trees
from ..tasks import background, in_thread
from ..values import Json

log = logging.getLogger("berth.agent")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,119}/[A-Za-z0-9][A-Za-z0-9_.-]{0,99}-[0-9]{1,12}")
MOST_REPORTED = 10_000
# The pause between two measurements doubles, because a folder changes most when it is new.
FIRST_PAUSE, LONGEST_PAUSE = 2.0, 600.0


@dataclass
class _Known:
    in_use: bool
    size: int | None = None
    measure_at: float = 0.0
    pause: float = FIRST_PAUSE
    deleting: bool = False
    error: str = ""  # why it could not be deleted


class DataFolders:
    """A folder is named by its place under `root`, such as `shop/db-1`."""

    def __init__(self, root: Path, changed: Callable[[], None]) -> None:
        self.root = root
        self._records = DataRecords(root)
        self._changed = changed
        self._known: dict[str, _Known] = {}
        self._measuring = False

    def scan(self, in_use: Collection[str], running: Collection[str]) -> list[Json]:
        """Every folder, as a report lists it. Begins the measurements that are due."""
        names = (f"{path.parent.name}/{path.name}" for path in self.root.glob("*/*-*"))
        present = sorted(filter(_NAME.fullmatch, names), key=lambda n: (n not in in_use, n))
        before, self._known, listed = self._known, {}, []
        for name in present[:MOST_REPORTED]:
            self._records.observe(name, name in running)
            if not self._records.is_intact(name):
                continue
            known = self._known[name] = before.get(name) or _Known(name in in_use)
            if known.in_use != (name in in_use):
                known.in_use, known.measure_at, known.pause = name in in_use, 0.0, FIRST_PAUSE
            used_at = None if known.in_use else int((self.root / name).stat().st_mtime)
            size = 0 if not known.in_use and has_only_folders(self.root / name) else known.size
            listed.append({"name": name, "size": size, "used_at": used_at, "error": known.error})
        if not self._measuring and self._due():
            self._measuring = True
            background(self._measure())
        return listed

    def note_use(self, name: str) -> None:
        """The time of a folder's last use is kept as its modification time."""
        # An instance may delete its last file as it stops.
        self._records.observe(name, running=name in self._known)
        with contextlib.suppress(OSError):
            os.utime(self.root / name)

    def delete(self, name: str) -> None:
        """Only a folder that the last survey listed as unused, so no name can lead elsewhere."""
        known = self._known.get(name)
        if known and not (known.in_use or known.deleting):
            known.deleting = True
            background(self._delete(name, known))

    async def _delete(self, name: str, known: _Known) -> None:
        try:
            self._records.forget(name)
            known.error = await in_thread(delete_trees, self.root / name)
        except OSError as error:
            known.error = str(error)
        known.deleting, known.measure_at = False, 0.0
        log.info("%s: %s", self.root / name, known.error or "deleted")
        self._changed()

    def _due(self) -> list[tuple[str, _Known]]:
        now = time.monotonic()
        return [(name, known) for name, known in self._known.items() if known.measure_at <= now]

    async def _measure(self) -> None:
        """One folder at a time, to leave the disk to the instances."""
        try:
            for name, known in self._due():
                known.measure_at = time.monotonic() + known.pause
                known.pause = min(2 * known.pause, LONGEST_PAUSE)
                known.size = await in_thread(_disk_usage, self.root / name)
            self._changed()
        finally:
            self._measuring = False


def _disk_usage(folder: Path) -> int | None:
    # `du` still prints a total, and fails, when a running instance deletes a file meanwhile.
    words = subprocess.run(["du", "-skxH", str(folder)], capture_output=True).stdout.split()
    return int(words[0]) * 1024 if words else None
