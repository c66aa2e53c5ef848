"""The files of one log, read as a whole. `log_writer` describes them.

A position counts the bytes since the log began, including those that were dropped.
"""

from __future__ import annotations

import bisect
import os
import struct
from pathlib import Path

from .log_writer import NUMBER_BYTES

NAMES = ("log.1", "log")
_ENTRY = struct.Struct("<QQ")


class LogFiles:
    """Use it under the folder's lock, or the log may be rotated between two reads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, name: str = "log") -> int:
        """How many bytes came before this file."""
        return int.from_bytes(self._bytes(f"{name}.times", 0, NUMBER_BYTES), "little")

    def oldest(self) -> int:
        return max(self.start() - self.length("log.1"), 0)

    def size(self) -> int:
        return self.start() + self.length("log")

    def read(self, first: int, end: int) -> bytes:
        first, start = max(first, 0), self.start()
        older = self.length("log.1") if first < start else 0
        span = (max(older - (start - at), 0) for at in (first, min(end, start)))
        return self._bytes("log.1", *span) + self._bytes("log", max(first - start, 0), end - start)

    def writes(self, first: int, end: int) -> list[tuple[int, float]]:
        """The position and time of each write, from the one that holds `first` up to `end`."""
        found: list[tuple[int, float]] = []
        for name in NAMES if first < self.start() else NAMES[1:]:
            start, positions = self.start(name), _Column(self, name, 0)
            low = max(bisect.bisect_right(positions, first - start) - 1, 0)
            data = self.entries(name, low, bisect.bisect_left(positions, end - start))
            found += [(start + at, micros / 1e6) for at, micros in data]
        return found[max(bisect.bisect(found, (first + 1,)) - 1, 0) :]

    def position_at(self, time: float) -> int:
        """Of the first write at that time or later. A log without times is wanted whole."""
        columns = {name: _Column(self, name, 1) for name in NAMES}
        for name, times in columns.items():
            if (index := bisect.bisect_left(times, time * 1e6)) < len(times):
                return self.start(name) + self.entries(name, index, index + 1)[0][0]
        return self.size() if any(columns.values()) else 0

    def entries(self, name: str, first: int, end: int) -> list[tuple[int, int]]:
        data = self._bytes(f"{name}.times", *(NUMBER_BYTES + n * _ENTRY.size for n in (first, end)))
        return list(_ENTRY.iter_unpack(data))

    def length(self, name: str) -> int:
        try:
            return os.stat(f"{self.folder}/{name}").st_size
        except OSError:
            return 0

    def _bytes(self, name: str, first: int, end: int) -> bytes:
        try:
            with open(f"{self.folder}/{name}", "rb", buffering=0) as file:
                return os.pread(file.fileno(), max(end - first, 0), first)
        except OSError:
            return b""


class _Column:
    """The positions or the times of one file's writes, for `bisect` to search on the disk."""

    def __init__(self, files: LogFiles, name: str, column: int) -> None:
        self._files, self._name, self._column = files, name, column

    def __len__(self) -> int:
        return max(self._files.length(f"{self._name}.times") - NUMBER_BYTES, 0) // _ENTRY.size

    def __getitem__(self, index: int) -> int:
        return self._files.entries(self._name, index, index + 1)[0][self._column]
