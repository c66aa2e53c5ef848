"""`berth exec`: a command, or a console, inside an instance."""

import base64
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from dashboard.cli import streams, terminal
from dashboard.cli.client import segment
from dashboard.cli.errors import Failure, Status
from dashboard.cli.session import Session, connects, with_session

INPUT_BYTES = 2**18


@click.command("exec")
@click.argument("name", metavar="SERVICE|INSTANCE", type=segment)
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("-i", "--stdin", is_flag=True, help="Pass this command's input on.")
@click.option("-t", "--tty", is_flag=True, help="Give it a terminal. -it opens a console.")
@connects
@with_session
def exec_command(
    session: Session, name: str, command: tuple[str, ...], stdin: bool, tty: bool
) -> int:
    """Run a command in an instance, and exit with its status."""
    if session.json:
        raise click.UsageError("exec prints the command's own output, so it takes no --json.")
    if stdin and tty and not sys.stdin.isatty():
        raise Failure("The input is not a terminal. Use -i without -t.", Status.INVALID)
    request = {"name": name, "command": command, "stdin": stdin, "terminal": tty and _terminal()}
    given = {key: value for key, value in request.items() if value}
    opened = session.api.post("streams/exec/", given, project=session.project)
    if opened["instance"] != name and sys.stderr.isatty():
        terminal.note(f"In {opened['instance']}:")
    sender = streams.Input(session.api, opened["stream"])

    def resize() -> None:
        sender.send({"type": "resize", **_size()})

    for number in (signal.SIGTERM, signal.SIGHUP):  # to close the stream and reset the terminal
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with ExitStack() as stack:
        if tty:
            signal.signal(signal.SIGWINCH, lambda *_: _in_background(resize))
        if tty and stdin:
            stack.enter_context(_raw_terminal())
        if stdin:
            _in_background(lambda: _copy_input(sender))
        return streams.copy_output(session.api, opened["stream"], raw=tty)


def _terminal() -> dict[str, Any]:
    name = os.environ.get("TERM", "")
    return _size() | ({"name": name} if re.fullmatch("[!-~]{1,64}", name) else {})


def _size() -> dict[str, int]:
    for descriptor in (1, 0, 2):
        with suppress(OSError):
            columns, rows = os.get_terminal_size(descriptor)
            return {"rows": rows, "columns": columns}
    return {"rows": 24, "columns": 80}


@contextmanager
def _raw_terminal() -> Iterator[None]:
    """Every key goes to the command, Ctrl-C included."""
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def _copy_input(sender: streams.Input) -> None:
    with suppress(OSError):
        while data := os.read(0, INPUT_BYTES):
            sender.send({"type": "stdin", "data": base64.b64encode(data).decode()})
    sender.send({"type": "eof"})


def _in_background(work: Callable[[], None]) -> None:
    def run() -> None:
        with suppress(Failure):  # reading the output fails too, and reports the error
            work()

    threading.Thread(target=run, daemon=True).start()
