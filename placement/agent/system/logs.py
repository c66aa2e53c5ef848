"""One instance's log: opening it, and reading its end. `log_writer` describes the files."""

from __future__ import annotations

import bisect
import codecs
import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from ..values import Json
from . import linux
from .direct_logs import RESERVE, DirectLog
from .log_files import LogFiles
from .log_pipes import writer
from .log_writer import PIPE, PIPE_BYTES, Source
from .masking import OUTPUT_BYTES, Masker, printable

TAIL_BYTES = 64 * 2**10
MOST_TIMES = 2_000
_F_SETPIPE_SZ = 1031


class Log:
    def __init__(self, path: Path, masker: Masker) -> None:
        self.path = path
        self.masker = masker
        self.before = 0  # bytes that the instance logged before these files, under earlier starts
        self._source: Source | None = None
        self._files = LogFiles(path.parent)
        self._direct = DirectLog(path)
        self._position = 0  # up to which `_text` has been read, counted like `before`
        self._end = 0
        self._text = ""
        self._times: list[tuple[int, float]] = []  # places in the text, counted like `_end`

    def open(self, owner: int | None) -> int:
        """A descriptor for a process to print to."""
        pipe = self.path.with_name(PIPE)
        with contextlib.suppress(FileExistsError):
            os.mkfifo(pipe, 0o600)
        self._reserve_space("log", RESERVE)
        self._reserve_space("log.times", RESERVE // 64)
        # Opened for reading too, so that no write fails while the log writer is being replaced.
        descriptor = os.open(pipe, os.O_RDWR)
        try:
            if owner is not None:
                os.fchown(descriptor, owner, -1)  # so that it may open /dev/stdout
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, _F_SETPIPE_SZ, PIPE_BYTES)
            self._source = self._source or Source(str(self.path.parent))
            writer.serve(self.path.parent, again=True)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    def close(self) -> None:
        if self._source:
            self._source.copy()
            self._source.close()
            self._source = None
            writer.forget(self.path.parent)

    def maintain(self) -> None:
        """Called every second while the instance runs."""
        with contextlib.suppress(OSError):
            if self._piped():
                writer.serve(self.path.parent)
            else:
                self.before += self._direct.maintain()

    def size(self) -> int:
        with self._up_to_date():
            return self._files.size()

    def output(self) -> str:
        with self._up_to_date():
            size = self._files.size()
            data = self._files.read(size - OUTPUT_BYTES - self.masker.longest, size)
        return self.masker.text(data)

    def tail(self) -> Json:
        with self._up_to_date():
            size = self._files.size()
            unread = self._position - self.before
            first = max(unread, size - TAIL_BYTES, 0)
            margin = min(self.masker.longest, first)
            raw, writes = (
                self._files.read(first - margin, size),
                self._files.writes(first, size)[-MOST_TIMES:],
            )
        if first > unread:
            self._end, self._text = self._end + first - unread, ""
        lacking = size - first + margin - len(raw)  # dropped on a full disk
        first, margin = first + max(lacking - margin, 0), max(margin - lacking, 0)
        data = self.masker.mask(raw)[margin : len(raw) - self.masker.unfinished(raw)]
        starts = {0: None} | {max(at - first, 0): time for at, time in writes}
        done = 0
        for time, end in zip(starts.values(), [*list(starts)[1:], len(data)]):
            text, used = codecs.utf_8_decode(data[done:end], "replace", False)
            if text and time:
                self._times.append((self._end, time))
            done, self._end = done + used, self._end + len(text)
            self._text += printable(text)
        self._position, self._text = self.before + first + done, self._text[-TAIL_BYTES:]
        older = bisect.bisect(self._times, (self._end - len(self._text) + 1,)) - 1
        self._times = self._times[max(older, 0) :][-MOST_TIMES:]
        times = {"times": list(self._times)} if self._times else {}
        return {"end": self._end, "text": self._text, **times}

    def _reserve_space(self, name: str, length: int) -> None:
        """Allocate blocks in advance, so that the log can go on when the disk is full."""
        file = os.open(self.path.with_name(name), os.O_WRONLY | os.O_CREAT, 0o600)
        with contextlib.suppress(OSError):
            linux.reserve_space(file, 0, length)
        os.close(file)

    def _piped(self) -> Source | None:
        """None if nothing has run yet, or the process writes straight to the file."""
        if not self._source:
            with contextlib.suppress(OSError):
                self._source = Source(str(self.path.parent))
        return self._source

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[None]:
        """Inside, the files hold all that was printed so far, and do not change."""
        if source := self._piped():
            source.copy()
        else:
            self.before += self._direct.emptied()
        with source or contextlib.nullcontext():
            yield
