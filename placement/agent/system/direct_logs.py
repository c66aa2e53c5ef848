"""The log of a process that an agent without log pipes started: it appends to the file itself.

Such a process may run for months after an upgrade, and its log must stay bounded meanwhile.
"""

from __future__ import annotations

import contextlib
import errno
import os
from pathlib import Path

from . import linux
from .log_writer import ROTATE_AT

RESERVE = 2**20
_KEPT = 2**17
_BLOCK = 2**16


class DirectLog:
    """Each method returns how many bytes have left the start of the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = 0
        self._reserved = 0  # the size up to which the file can grow on a full disk

    def emptied(self) -> int:
        """By the process, as `echo > /dev/stdout` does."""
        try:
            size = self.path.stat().st_size
        except OSError:
            size = 0
        gone, self._size = self._size if size < self._size else 0, size
        if gone:
            self._reserved = 0
        return gone

    def maintain(self) -> int:
        gone = self.emptied()
        with contextlib.suppress(OSError), self.path.open("r+b", buffering=0) as file:
            if self._size >= ROTATE_AT:
                gone += self._rotate(file.fileno())
            if self._reserved - self._size < RESERVE * 3 // 4:
                gone += self._reserve(file.fileno())
        return gone

    def _reserve(self, file: int) -> int:
        """Many programs die of a failed write, so space is set aside ahead of them.

        If the disk has none, the log is emptied to make room.
        """
        size = os.fstat(file).st_size
        try:
            linux.reserve_space(file, size, RESERVE)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                if not size or os.fstat(file).st_blocks * 512 - size > RESERVE // 2:
                    return 0
                self.path.with_name("log.1").unlink(missing_ok=True)
                os.ftruncate(file, 0)
                self._size = self._reserved = 0
                return size + self._reserve(file)
        self._reserved = size + RESERVE
        return 0

    def _rotate(self, file: int) -> int:
        """Move all but the end to `log.1`. On a full disk it is dropped instead."""
        cut = (self._size - _KEPT) // _BLOCK * _BLOCK
        older = self.path.with_name("log.1")
        _copy(file, max(self._size - 2 * ROTATE_AT, 0), cut, older, os.O_TRUNC)
        try:
            linux.cut_start_of_file(file, cut)
        except OSError:
            # Here, what is written between the next two lines is lost.
            _copy(file, cut, cut + ROTATE_AT, older, os.O_APPEND)
            cut = os.fstat(file).st_size
            os.ftruncate(file, 0)
        self._size = self._reserved = 0
        return cut


def _copy(source: int, first: int, end: int, target: Path, flag: int) -> None:
    with (
        contextlib.suppress(OSError),
        open(os.open(target, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb") as file,
    ):
        while first < end and (data := os.pread(source, min(end - first, 2**18), first)):
            first += file.write(data)
