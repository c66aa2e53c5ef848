"""Commands about proxies."""

import click

from dashboard.cli import terminal
from dashboard.cli.errors import Failure
from dashboard.cli.kinds import Kind
from dashboard.cli.session import Session, connects, with_session

PROXIES = Kind(
    "proxies",
    None,
    (
        *("id", "name", "project", "routes"),
        ("state", lambda row: "silent" if row["silent"] else "fetching"),
        ("last fetch", lambda row: terminal.moment(row["seen_at"])),
    ),
)


@click.group()
def proxy() -> None:
    """The proxies that stops and steps wait for."""


@proxy.command("list")
@connects
@with_session
def list_proxies(session: Session) -> None:
    """List each proxy token that has fetched routes."""
    session.show(list(session.api.each("proxies/")), PROXIES.table)


@proxy.command()
@click.argument("which", metavar="ID|NAME")
@connects
@with_session
def forget(session: Session, which: str) -> None:
    """Stop waiting for a proxy that is gone. It counts again when it next fetches."""
    named = [row for row in session.api.each("proxies/") if which in (str(row["id"]), row["name"])]
    if len(named) != 1:
        found = "Several proxies are" if named else "No proxy is"
        raise Failure(f"{found} named {which}. Give an id from `berth proxy list`.")
    forgotten = session.api.call("DELETE", f"proxies/{named[0]['id']}/")
    session.show(forgotten, lambda shown: terminal.say(f"Forgot the proxy {shown['name']}."))
