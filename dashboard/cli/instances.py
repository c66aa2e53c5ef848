"""Commands about one instance."""

import shlex
import time
from functools import partial
from typing import Any

import click

from dashboard.cli import terminal
from dashboard.cli.client import Json, Refusal, segment
from dashboard.cli.errors import Failure
from dashboard.cli.following import conclude, retrying
from dashboard.cli.session import Session, changes, with_session

POLL = 0.2
AGENT_DELAY = 4.0  # an agent looks at its data folders once a second


@click.group()
def instance() -> None:
    """Act on one instance."""


@instance.command()
@click.argument("name", metavar="INSTANCE", type=segment)
@click.option("--to", metavar="HOST", help="Stop it, and say what to copy to this host.")
@click.option("--done", is_flag=True, help="The data has been copied: start it there.")
@click.option("--cancel", is_flag=True, help="Start it again where it was.")
@changes
@with_session
def move(session: Session, name: str, to: str | None, done: bool, cancel: bool) -> None:
    """Move a stateful instance. Without an option, show the move that is under way."""
    if cancel and (to or done):
        raise click.UsageError("--cancel cannot be combined with --to or --done.")
    post = partial(session.api.post, project=session.project)
    read = partial(session.api.get, f"instances/{name}/move/", project=session.project)
    if not (done or cancel):
        begun = post(f"instances/{name}/move/", {"to": to}) if to else read()
        session.show(_once_stopped(session, begun, read) if to else begun, _tell_steps)
        return
    if to and (target := read()["target"]["host"]) != to:
        raise Failure(f"{name} is being moved to {target}, not to {to}.")
    ended = post(f"instances/{name}/cancel-move/") if cancel else _finished(post, name)
    service = {"project": ended["project"], "name": ended["service"]}
    conclude(session, ended, terminal.say_message, services=[service])


@instance.command()
@click.argument("name", metavar="INSTANCE", type=segment)
@click.option("--cancel", is_flag=True, help="Withdraw a restart that is still waiting.")
@changes
@with_session
def restart(session: Session, name: str, cancel: bool) -> None:
    """Restart one instance, within its service's budget."""
    path = f"instances/{name}/restart/"
    asked = session.api.post(path, {"cancel": cancel}, project=session.project)
    conclude(session, asked, terminal.say_message)


def _once_stopped(session: Session, move: Json, read: Any) -> Json:
    began, told = time.monotonic(), ""
    while True:
        waited = time.monotonic() - began
        path_is_known = move["target"]["path"].startswith("/") or waited > AGENT_DELAY
        if move["state"] != "stopping" and path_is_known:
            return move
        if session.timeout is not None and waited > session.timeout:
            raise Failure(f"Gave up waiting. The move goes on. {move['message']}")
        if move["state"] == "stopping" and move["message"] != told:
            terminal.note(told := move["message"])
        time.sleep(POLL)
        move = retrying(read)


def _finished(post: Any, name: str) -> Any:
    """The agent may not have noticed a folder that was copied a moment ago."""
    give_up = time.monotonic() + AGENT_DELAY
    while True:
        try:
            return post(f"instances/{name}/finish-move/")
        except Refusal as refusal:
            if refusal.code != "conflict" or time.monotonic() > give_up:
                raise
        time.sleep(POLL)


def _tell_steps(move: Json) -> None:
    terminal.say(move["message"])
    if move["state"] != "copying":
        return
    source, target = move["source"], move["target"]
    if source["path"].startswith("/") and target["path"].startswith("/"):
        folders = f"{source['path']}/", f"{target['host']}:{target['path']}/"
        terminal.say(f"For example, as root on {source['host']}:")
        terminal.say(f"  rsync -aH --numeric-ids --delete --mkpath {shlex.join(folders)}")
    else:
        terminal.say("A path that begins with data/ is in the agent's own folder.")
    terminal.say("When the copy is complete, start it there:")
    terminal.say(f"  berth instance move {move['instance']} --done{terminal.project_option(move)}")
