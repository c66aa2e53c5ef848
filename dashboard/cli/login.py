"""Commands that log the command line in through a browser, and out again."""

import os
import socket
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import click

from dashboard.cli import credentials, terminal
from dashboard.cli.client import Client, Refusal, server_of
from dashboard.cli.errors import Failure
from dashboard.cli.session import Session, connects, with_session
from dashboard.cli.users import roles_in_words
from placement.spec.token_text import digest, login_code, new_token_text

POLL = 1.0
TIMEOUT = 600.0


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@connects
@with_session
def login(session: Session, no_browser: bool) -> None:
    """Get a token for 12 hours, by signing in with a browser on any machine."""
    server, token = server_of(session.server), new_token_text()
    api = replace(session, url=server, token=token).api
    _caller(api)  # a wrong address fails here, before a browser opens
    link = f"{server}/login/cli/{digest(token)}/?{urlencode({'machine': socket.gethostname()})}"
    terminal.note(f"Open {link}\nand type the code {login_code(digest(token))}.")
    if not no_browser and _has_desktop():
        click.launch(link)
    caller = _await_approval(api)
    credentials.save_token(server, token)
    session.show(caller, _describe)
    if session.token:
        terminal.note("BERTH_TOKEN is used in place of this login while it is set.", "yellow")


@click.command()
@connects
@with_session
def logout(session: Session) -> None:
    """Revoke and forget the token that `berth login` saved."""
    server = replace(session, token="").server
    if not (token := credentials.saved_token(server)):
        terminal.note(f"Not logged in to {server}.")
        return
    api = replace(session, url=server, token=token).api
    with suppress(Refusal):  # it has already ended, or holds no role any more
        api.call("DELETE", f"me/tokens/{api.get('me/')['token_id']}/")
    credentials.save_token(server, None)
    terminal.note(f"Logged out of {server}.")


@click.command()
@connects
@with_session
def whoami(session: Session) -> None:
    """Say who the server takes you for, and with which roles."""
    session.show(session.api.get("me/"), _describe)


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal that shows the code."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _caller(api: Client) -> dict[str, Any] | None:
    """None while the server does not know the token."""
    try:
        return api.get("me/")
    except Refusal as refusal:
        if refusal.code != "unauthenticated":
            raise
    return None


def _await_approval(api: Client) -> dict[str, Any]:
    give_up = time.monotonic() + TIMEOUT
    while time.monotonic() < give_up:
        time.sleep(POLL)
        if caller := _caller(api):
            return caller
    raise Failure("Nobody typed the code in time. Run berth login again.")


def _describe(caller: dict[str, Any]) -> None:
    end = caller["expires_at"]
    until = f", until {end[:16].replace('T', ' ')} UTC" if end else ""
    terminal.say(f"Logged in as {caller['name']} ({roles_in_words(caller)}){until}.")
