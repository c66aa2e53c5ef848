"""--wait: follows a change to its end, and turns that end into an exit status."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from dashboard.cli import terminal
from dashboard.cli.client import Json, Unavailable, Unreachable
from dashboard.cli.errors import Failure, Status
from dashboard.cli.session import Session
from dashboard.cli.terminal import qualified

HOLD = 0.5  # the server answers the moment that it is over, and otherwise after this long
BUSY = 0.1  # between questions to a server that holds no more requests
OUTAGE = 300.0
MOST_BARS = 20
STATUSES = {
    "done": Status.DONE,
    "approval": Status.AWAITS_APPROVAL,
    "paused": Status.AWAITS_APPROVAL,
}
NEXT = {
    "approval": "berth rollout promote {}",
    "paused": "berth rollout resume {}",
    "blocked": "berth why {}",
    "failed": "berth rollout status {}",
    "rolled_back": "berth rollout history {}",
    "superseded": "berth rollout status {}",
}
NEXT_FOR_RELEASE = {"approval": "berth release approve {}"}
HELD = "Scheduling is held after a restore or a failover. Next: berth scheduling --resume"
WORDS = {"approval": "awaits approval", "rolled_back": "rolled back"}


def conclude(
    session: Session,
    answer: Json,
    tell: Callable[[Any], None],
    *,
    services: Sequence[Json] | None = None,
    hosts: Sequence[str] = (),
    expected: str = "done",
) -> None:
    """Print a change's answer, and follow it with --wait. The outcome `expected` succeeds too."""
    if not session.wait:
        session.show(answer, tell)
        return
    if not session.json:
        tell(answer)
    watched = {"services": answer["services"] if services is None else services, "hosts": hosts}
    progress = _follow(session, watched)
    session.show(answer | {"outcome": progress["outcome"], "progress": progress}, lambda _: None)
    _end(session, progress, expected)


def _follow(session: Session, watched: Json) -> Json:
    give_up = session.deadline()
    with _bars() if sys.stderr.isatty() else _lines() as draw:
        while True:
            asked = time.monotonic()
            hold = f"{min(HOLD, max(0, give_up - asked)) * 1000:.0f}ms"
            progress = retrying(partial(session.api.post, "wait/", watched, timeout=hold), give_up)
            if progress["done"] or time.monotonic() >= give_up:
                return progress
            draw(_rows(progress))
            time.sleep(max(0, asked + BUSY - time.monotonic()))


def retrying(
    ask: Callable[[], Json], give_up: float = float("inf"), *, wait_if_unavailable: bool = True
) -> Json:
    """Ask again while the server is out of reach. A restart of it loses nothing."""
    lost_at, said = None, ""
    while True:
        try:
            return ask()
        except Unreachable as error:
            if isinstance(error, Unavailable) and not wait_if_unavailable:
                raise
            lost_at = lost_at or time.monotonic()
            if (cause := _cause(error)) != said:
                terminal.note(f"{cause} Waiting for it to come back.")
                said = cause
            if time.monotonic() > min(give_up, lost_at + OUTAGE):
                raise Failure(f"{error} What was stored goes on when it is back.") from None
            time.sleep(0.25)


def _cause(error: Unreachable) -> str:
    if isinstance(error, Unavailable):
        return str(error).removesuffix(" Try again.")
    return "The server is out of reach."


Row = tuple[str, int, int | None, str]  # a name, how far it is, of how many, and a message
Draw = Callable[[list[Row]], None]


def _rows(progress: Json) -> list[Row]:
    hosts = [
        (each["name"], 0, None, f"{each['remaining']:,} left. {each['message']}")
        for each in progress["hosts"]
        if each["outcome"] == "running"
    ]
    services = [
        (qualified(each), each["updated_available"], each["wanted"], each["message"])
        for each in progress["services"]
        if each["outcome"] == "running"
    ]
    return [*hosts, *services][:MOST_BARS]


@contextmanager
def _lines() -> Iterator[Draw]:
    """For logs: a line whenever there is news."""
    said: dict[str, str] = {}

    def draw(rows: list[Row]) -> None:
        for name, done, total, message in rows:
            line = f"{name}: {f'{done}/{total} ' if total else ''}{message}"
            if said.get(name) != line:
                terminal.note(line)
                said[name] = line

    yield draw


@contextmanager
def _bars() -> Iterator[Draw]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    name, message = (
        TextColumn(f"{{task.{f}}}", markup=False) for f in ("description", "fields[says]")
    )
    columns = name, BarColumn(24), MofNCompleteColumn(), message
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:

        def draw(rows: list[Row]) -> None:
            for task in bars.task_ids:
                bars.remove_task(task)
            for label, done, total, text in rows:
                bars.add_task(label, completed=done, total=total, says=terminal.one_line(text))

        yield draw


def _end(session: Session, progress: Json, expected: str) -> None:
    if not progress["done"]:
        raise Failure("Gave up waiting. The change is stored, and goes on.")
    hosts, services = progress["hosts"], [] if progress["hosts"] else progress["services"]
    ends = [(each["name"], each) for each in hosts] + [(qualified(each), each) for each in services]
    ends += (
        (f"{qualified(each, 'app')}, release {each['id']}", each) for each in progress["releases"]
    )
    troubles = [(name, each) for name, each in ends if each["outcome"] not in ("done", expected)]
    fine = [(name, each) for name, each in ends if each["outcome"] in ("done", expected)]
    for name, each in [] if session.json else fine[:MOST_BARS]:
        terminal.say(f"{name}: {_word(each)}. {each['message']}", "green")
    if not session.json and (rest := fine[MOST_BARS:]):
        words = " or ".join(dict.fromkeys(_word(each) for _, each in rest))
        terminal.say(f"And {len(rest):,} more: {words}.", "green")
    if troubles:
        is_held = progress.get("scheduling_held")
        held = [name for name, each in troubles if is_held and each["outcome"] == "blocked"]
        lines = [_trouble(name, each) for name, each in troubles if name not in held]
        lines += [*(f"{name}: blocked." for name in held), HELD] if held else []
        raise Failure("\n".join(lines), STATUSES.get(progress["outcome"], Status.FAILED))


def _trouble(name: str, progress: Json) -> str:
    message = progress["message"].removesuffix(".")  # an agent's message has no full stop
    return f"{name}: {_word(progress)}. {message}. {_next(progress, progress['outcome'])}".strip()


def _word(progress: Json) -> str:
    return WORDS.get(progress["outcome"]) or progress["outcome"]


def _next(progress: Json, outcome: str) -> str:
    if "project" not in progress:
        return f"Next: berth get instances --host {progress['name']}"
    project = terminal.project_option(progress)
    if "release" in progress and outcome in ("approval", "rolled_back", "superseded"):
        return ""  # the release's own line says what to do
    if "app" in progress:
        command = NEXT_FOR_RELEASE.get(outcome, "berth release status {}")
        return f"Next: {command.format(progress['app'] + project)}"
    return f"Next: {NEXT[outcome].format(progress['name'] + project)}"
