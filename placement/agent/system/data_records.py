"""Remembers which data folders have held files, so that an emptied one counts as gone.

A disk that is not mounted leaves an empty folder behind. The record is kept outside the folder,
because programs such as PostgreSQL's `initdb` refuse a folder that has anything in it.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


class DataRecords:
    """A folder is named by its place under `root`, such as `shop/db-1`."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root.with_name("filled")

    def is_intact(self, name: str) -> bool:
        """The folder exists, and has files if it ever had any."""
        folder = self._root / name
        return os.path.isdir(folder) and (has_files(folder) or not self._recorded(name))

    def observe(self, name: str, running: bool) -> None:
        """A running instance may empty its own folder, but another folder may not replace it."""
        folder, record = self._root / name, self._folder / name
        with contextlib.suppress(OSError):
            found = folder.stat()
            identity = f"{found.st_dev} {found.st_ino}"
            same = self._recorded(name) == identity
            if not has_files(folder):
                if running and same:
                    self.forget(name)
            elif not same:
                self._make_private()
                record.parent.mkdir(exist_ok=True)
                record.write_text(identity)

    def forget(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)
        self.volumes_record(name).unlink(missing_ok=True)

    def volumes_record(self, name: str) -> Path:
        """The file that lists the volumes which a container has had in the folder."""
        self._make_private()
        return self._folder / f"{name}.volumes"

    def _make_private(self) -> None:
        """The records name every project's stateful instances."""
        self._folder.mkdir(0o700, exist_ok=True)

    def _recorded(self, name: str) -> str:
        try:
            return (self._folder / name).read_text()
        except OSError:
            return ""


def has_only_folders(folder: Path) -> bool:
    """True for a copy that was interrupted before its first file."""
    unreadable: list[OSError] = []
    return not (
        any(files for _, _, files in os.walk(folder, onerror=unreadable.append)) or unreadable
    )


def has_files(folder: Path) -> bool:
    """A new file system has `lost+found`. A folder that cannot be read is not taken for empty."""
    try:
        with os.scandir(folder) as entries:
            return any(entry.name != "lost+found" for entry in entries)
    except OSError:
        return True
