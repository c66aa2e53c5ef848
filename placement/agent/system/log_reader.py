"""Reading a log from some position on, with its secrets masked, while it is being written."""

from __future__ import annotations

import bisect
import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .log_files import LogFiles
from .masking import Masker

CHUNK = 2**17
LONGEST_LINE = 2**14  # a longer one comes in parts
UNFINISHED_LINE = 0.3  # seconds after which a line is given without its end


class Line(NamedTuple):
    time: float  # 0: its process was started by an agent that kept no times
    text: str
    end: int


class LogReader:
    """It keeps the log's folder open, and so goes on working when that is renamed."""

    def __init__(self, folder: Path, masker: Masker) -> None:
        self._folder = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._files = LogFiles(Path(f"/proc/self/fd/{self._folder}"))
        self._masker = masker
        self.position = 0

    def __del__(self) -> None:
        """The folder is closed only now, since a cancelled stream's thread may still read."""
        if hasattr(self, "_folder"):
            os.close(self._folder)

    def has_more(self) -> bool:
        return self._files.size() != self.position

    def size(self) -> int:
        with self._locked():
            return self._files.size()

    def skip_to_time(self, moment: float) -> None:
        with self._locked():
            self.position = max(self.position, self._files.position_at(moment))

    def skip_to_last(self, lines: int, end: int) -> None:
        """Go to the last so many lines before the position `end`."""
        with self._locked():
            lowest = max(self.position, self._files.oldest())
            at, lacking = end - 1, lines  # the last byte is the end of the last line
            while lacking and at > lowest:
                data = self._files.read(max(at - CHUNK, lowest), at)
                before, *after = data.rsplit(b"\n", lacking)
                lacking -= len(after)
                at -= (len(data) or at) if lacking else len(data) - len(before)
            self.position = lowest if lacking else max(at + 1, lowest)

    def read(self, *, final: bool) -> bytes:
        """The next bytes. Until the log is `final`, what may begin a secret is held back."""
        data, _ = self._peek(None, final)
        self.position += len(data)
        return data

    def lines(self, end: int, *, final: bool) -> Iterator[Line]:
        """The next lines, up to the position `end`."""
        while True:
            data, writes = self._peek(end, final)
            first, starts = self.position, [at for at, _ in writes]
            at_rest = not writes or abs(time.time() - writes[-1][1]) > UNFINISHED_LINE
            is_last = first + len(data) + self._masker.longest >= end
            for text, length in _split(data, with_rest=is_last and (final or at_rest)):
                write = bisect.bisect_right(starts, self.position) - 1
                self.position += length
                yield Line(writes[write][1] if write >= 0 else 0, text, self.position)
            if self.position == first:
                return

    def _peek(self, end: int | None, final: bool) -> tuple[bytes, list[tuple[int, float]]]:
        margin = self._masker.longest
        with self._locked():
            size, oldest = self._files.size(), self._files.oldest()
            # A process that writes straight to the file may have emptied it.
            first = self.position = max(self.position, oldest) if self.position <= size else oldest
            last = min(first + CHUNK, size, size if end is None else end)
            begin = max(first - margin, oldest)
            raw, writes = self._files.read(begin, last + margin), self._files.writes(first, last)
        if not final and last + margin >= size:
            last = min(last, begin + len(raw) - self._masker.unfinished(raw))
        return self._masker.mask(raw)[first - begin : last - begin], writes

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        fcntl.flock(self._folder, fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(self._folder, fcntl.LOCK_UN)


def _split(data: bytes, with_rest: bool) -> Iterator[tuple[str, int]]:
    """Each line's text, and how many bytes it takes."""
    at = 0
    while at < len(data):
        end = data.find(b"\n", at, at + LONGEST_LINE) + 1
        if not end and len(data) - at < LONGEST_LINE and not with_rest:
            return
        end = end or min(at + LONGEST_LINE, len(data))
        yield data[at:end].rstrip(b"\r\n").decode(errors="replace"), end - at
        at = end
