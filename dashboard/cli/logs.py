"""`berth logs`: what a service's instances print."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click

from dashboard.cli import streams, terminal
from dashboard.cli.client import Json, Refusal, segment
from dashboard.cli.errors import Failure
from dashboard.cli.following import retrying
from dashboard.cli.session import Session, connects, with_session

POLL, TIMEOUT = 0.25, 30.0
OVERLAP = 10.0  # seconds that are read twice after a restart of the server, for unequal clocks
GONE = "{} is gone or out of reach, so this is all that was kept."


@click.command()
@click.argument("name", metavar="SERVICE|INSTANCE", type=segment)
@click.option("-f", "--follow", is_flag=True, help="Go on printing, from new instances too.")
@click.option("--since", metavar="WHEN", help="Such as 15m or 03:00. Includes replaced instances.")
@click.option("--previous", is_flag=True, help="The processes that crashed or were replaced.")
@click.option("-n", "--tail", type=click.IntRange(0), metavar="N", help="Each log's last N lines.")
@click.option("--search", metavar="TEXT", help="Only lines that hold this, in either case.")
@click.option("-t", "--timestamps", is_flag=True, help="Put the time before one instance's lines.")
@connects
@with_session
def logs(session: Session, name: str, follow: bool, timestamps: bool, **options: Any) -> None:
    """Print the logs of a service's instances, with names and times, or of one instance."""
    if options["since"]:
        options["since"] = _with_zone(options["since"])
    chosen = {k: v for k, v in options.items() if v is not None and v is not False}
    reported = partial(_print_reported, session, name, follow, timestamps)
    if session.json and not chosen and _has_reported_log(session, name):
        return reported()
    printer = _Printer(session, {"name": name, "follow": follow, **chosen}, timestamps)
    try:
        printer.open()
    except Refusal as refusal:
        # An old agent still reports the end of a log, and the server keeps that of a failure.
        if chosen or refusal.code != "conflict" or not _has_reported_log(session, name):
            raise
        return reported()
    printer.print_all()
    if printer.instance and not (chosen or follow or printer.printed_until):
        return reported()
    if printer.instance and follow:
        terminal.note(GONE.format(name))
    elif not (printer.printed_until or printer.is_incomplete):
        ended = "No process that has ended left any lines."
        terminal.note(ended if options["previous"] else "No lines.")
    if printer.is_incomplete and not follow:
        raise Failure("Not every host sent its logs.")
    return None


class _Printer:
    def __init__(self, session: Session, request: Json, timestamps: bool) -> None:
        self._session, self._request, self._timestamps = session, request, timestamps
        self.printed_until: dict[str, float] = {}  # by instance
        self.is_incomplete = False
        self._width = 0

    def open(self) -> Json:
        api, project = self._session.api, self._session.project
        opened: Json = api.post("streams/logs/", self._request, project=project)
        self._token, self.instance = opened["stream"], opened["instance"]
        return opened

    def print_all(self) -> None:
        if self._request["follow"]:
            for lines in self._followed():
                self._print(lines)
        else:
            self._print([line for lines in self._batches() for line in lines])

    def _followed(self) -> Iterator[list[Json]]:
        """A restart of the server can end the stream. The next one goes on where it stopped."""
        printed: dict[str, float] = {}
        while True:
            try:
                for lines in self._batches():
                    yield [
                        each
                        for each in lines
                        if each.get("time", float("inf")) > printed.get(each["instance"], 0)
                    ]
                return
            except Refusal as refusal:
                if refusal.code != "not_found":
                    raise
            if printed := dict(self.printed_until):
                since = datetime.fromtimestamp(max(printed.values()) - OVERLAP, UTC)
                self._request |= {"since": since.isoformat(), "tail": None}
            retrying(self.open)

    def _batches(self) -> Iterator[list[Json]]:
        for frames in streams.batches(self._session.api, self._token):
            for frame in frames:
                if frame["type"] != "line" and "text" in frame:
                    terminal.note(frame["text"], "yellow")
                    self.is_incomplete = True
            yield [frame for frame in frames if frame["type"] == "line"]

    def _print(self, lines: list[Json]) -> None:
        lines.sort(key=lambda line: line.get("time", 0))
        for line in lines:
            self.printed_until[line["instance"]] = line.get("time") or time.time()
            self._width = max(self._width, len(line["instance"]))
        click.echo("".join(f"{self._shown(line)}\n" for line in lines), nl=False)

    def _shown(self, line: Json) -> str:
        text, moment = line.get("text", ""), _iso(line["time"]) if "time" in line else None
        if self._session.json:
            about = {"instance": line["instance"], "host": line["host"]}
            return json.dumps({"time": moment, **about, "text": text})
        if self.instance:
            return terminal.plain(f"{moment} {text}" if moment and self._timestamps else text)
        return terminal.plain(f"{moment or '-':24} {line['instance']:{self._width}} {text}")


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _with_zone(text: str) -> str:
    """A time without a zone is this machine's, and one without a date is the last such time."""
    now = datetime.now()
    if ":" not in text and "-" not in text:
        return text
    try:
        has_date = "-" in text.partition(":")[0]
        moment = datetime.fromisoformat(text if has_date else f"{now:%Y-%m-%d}T{text}").astimezone()
    except (ValueError, OverflowError):
        return text  # the server says what it takes
    is_yesterday = not has_date and moment.timestamp() > now.timestamp()
    return _iso(moment.timestamp() - 86_400 * is_yesterday)


def _has_reported_log(session: Session, name: str) -> bool:
    try:
        session.api.get(f"instances/{name}/logs/", project=session.project)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return False
    return True


def _print_reported(session: Session, instance: str, follow: bool, timestamps: bool) -> None:
    """The end of one log, as it comes with an agent's reports."""

    def read(after: int) -> Any:
        asked = {"after": after, **({"timestamps": "true"} if timestamps else {})}
        return session.api.get(f"instances/{instance}/logs/", project=session.project, **asked)

    def tell(log: Json) -> None:
        click.echo(terminal.plain(log["text"].replace("\r\n", "\n")), nl=False)

    log, give_up = read(0), time.monotonic() + TIMEOUT
    while log["pending"]:
        if time.monotonic() > give_up:
            raise Failure(f"The host of {instance} has not sent its log. See `berth get hosts`.")
        time.sleep(POLL / 5)
        log = read(0)
    session.show(log, tell)
    while follow and log["live"]:
        time.sleep(POLL)
        try:
            log = retrying(partial(read, log["end"]))
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            break
        if log["text"]:
            session.show(log, tell)
    if follow or not log["live"]:
        terminal.note(GONE.format(instance))
