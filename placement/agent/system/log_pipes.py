"""Keeping a log writer running, and telling it which pipes to read."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from pathlib import Path

# The folder may be inside the agent's zip file, so the module is imported and not run by its path.
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); import log_writer; log_writer.main()"


class LogWriter:
    """Each agent starts its own writer. The previous one exits once `pid_file` names another."""

    def __init__(self) -> None:
        self.pid_file = Path(os.devnull)
        self._process: subprocess.Popen[bytes] | None = None
        self._served: set[Path] = set()

    def serve(self, folder: Path, again: bool = False) -> None:
        """`again`: a new process has opened the pipe, which the writer may have closed."""
        if not self._process or self._process.poll() is not None:
            self._start()
        if again or folder not in self._served:
            self._served.add(folder)
            self._send(folder)

    def forget(self, folder: Path) -> None:
        self._served.discard(folder)

    def _start(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = subprocess.Popen(
            [sys.executable, "-ISB", "-c", _PROGRAM, os.path.dirname(__file__), self.pid_file],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        for folder in self._served:
            self._send(folder)
        with contextlib.suppress(OSError):
            if not self.pid_file.exists():
                self.pid_file.touch(0o600)
            self.pid_file.write_text(f"{self._process.pid}\n")

    def _send(self, folder: Path) -> None:
        assert self._process
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # the next call to `serve` replaces it
            self._process.stdin.write(os.fsencode(folder) + b"\0")


writer = LogWriter()
