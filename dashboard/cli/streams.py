"""The client's end of a stream: reading its frames, and sending it input."""

import base64
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, TextIO

from dashboard.cli import terminal
from dashboard.cli.client import Client, Json, Refusal, Unreachable
from dashboard.cli.errors import Failure
from dashboard.cli.following import retrying

KEEP_OPEN_EVERY = 10.0
TIMEOUT = 30.0


class KeptConnection(Client):
    """Sends all of one thread's requests over one connection. Each must be safe to repeat."""

    def __init__(self, api: Client) -> None:
        vars(self).update(vars(api))
        self._kept = super()._connection()
        self._kept.timeout = TIMEOUT

    def _connection(self) -> Any:
        """The caller closes what it gets, so it gets one that cannot be closed."""
        kept = self._kept
        return SimpleNamespace(
            request=kept.request, getresponse=kept.getresponse, close=lambda: None
        )

    def call(self, *arguments: Any, **query: Any) -> Any:
        with suppress(Unreachable):  # the server closes a connection that has been idle
            return super().call(*arguments, **query)
        self._kept.close()
        return super().call(*arguments, **query)


def batches(
    api: Client, token: str, *, wait_if_unavailable: bool = True
) -> Generator[list[Json], None, None]:
    """The frames of each answer. The stream is closed when the caller stops, for any reason."""
    path, reader, over = f"streams/{token}/", KeptConnection(api), threading.Event()

    def keep_open() -> None:
        """Keeps the stream from expiring while the caller is blocked, as by a pager."""
        while not over.wait(KEEP_OPEN_EVERY):
            with suppress(Failure):
                api.post(f"{path}input/")

    threading.Thread(target=keep_open, daemon=True).start()
    try:
        answer: Json = {"next": 0, "done": False}
        while not answer["done"]:
            read = partial(reader.get, path, after=answer["next"])
            answer = retrying(read, wait_if_unavailable=wait_if_unavailable)
            yield answer["frames"]
    finally:
        over.set()
        with suppress(Failure):
            api.call("DELETE", path)


def frames(api: Client, token: str) -> Iterator[Json]:
    """A command's frames. This client opened the stream, so "not found" means that it was lost."""
    try:
        for batch in batches(api, token):
            yield from batch
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        raise Failure(
            "The server has lost its connection to the command, as when it or its Redis restarts. "
            "The command is stopped, and its result is unknown. It is not run again."
        ) from None


def write_output(target: TextIO, data: bytes, *, raw: bool = False) -> None:
    """Unless it is `raw`, control codes in it do not reach a terminal."""
    if target.isatty() and not raw:
        data = terminal.plain(data.decode(errors="replace").replace("\r\n", "\n")).encode()
    target.buffer.write(data)
    target.buffer.flush()


def copy_output(api: Client, token: str, *, raw: bool = False) -> int:
    """Print a command's output, and give its exit status: of several, the first that is not 0."""
    status, problems = 0, []
    for frame in frames(api, token):
        if frame["type"] in ("stdout", "stderr"):
            target = sys.stdout if frame["type"] == "stdout" else sys.stderr
            write_output(target, base64.b64decode(frame["data"]), raw=raw)
        elif frame["type"] == "note":
            terminal.note(frame["text"], "yellow")
        elif frame["type"] == "end":
            status = status or frame.get("status", 0)
            problems += [frame["text"]] if "text" in frame else []
    if problems:
        raise Failure("\n".join(problems))
    return status


class Input:
    """Several threads may send. Frames arrive once each, and in order."""

    def __init__(self, api: Client, token: str) -> None:
        self._post = partial(KeptConnection(api).post, f"streams/{token}/input/")
        self._sequence = 0
        self._turn = threading.Lock()

    def send(self, frame: Json) -> None:
        with self._turn:
            self._sequence += 1
            message = {"sequence": self._sequence, "frames": [frame]}
            while not retrying(partial(self._post, message))["accepted"]:
                time.sleep(0.1)
