"""Commands about tokens."""

from typing import Any

import click

from dashboard.cli import terminal
from dashboard.cli.client import segment
from dashboard.cli.errors import Failure
from dashboard.cli.kinds import TOKENS
from dashboard.cli.session import Session, connects, with_session
from placement.engine.wording import counted


@click.group()
def token() -> None:
    """Credentials for scripts, and for joining hosts."""


@token.command()
@click.option("--role", type=click.Choice(["viewer", "operator", "admin", "join"]))
@click.option("--name", help="To know it by, in lists and events.")
@click.option("--expires", metavar="DURATION", help="Such as 30d, or never. A person's: 90d.")
@click.option("--shared", is_flag=True, help="Belongs to nobody, so it outlasts you. For CI.")
@click.option("--proxy", is_flag=True, help="For a proxy: a shared viewer that never expires.")
@click.option("--group", metavar="NAME", help="For joining: the hosts' home group.")
@click.option("--label", multiple=True, metavar="K=V", help="For joining. With K=*, hosts choose.")
@click.option(
    "--max-uses", type=click.IntRange(1), metavar="N", help="For joining: how many hosts."
)
@connects
@with_session
def create(session: Session, role: str | None, label: tuple[str, ...], **given: Any) -> None:
    """Print a new token. It is not stored, and cannot be shown again."""
    if not (role or given["proxy"]):
        raise click.UsageError("Give --role, or --proxy.")
    wanted = {name: value for name, value in given.items() if value is not False}
    wanted["labels"] = dict(each.partition("=")[::2] for each in label) or None
    created = session.api.post(
        "tokens/", wanted | {"role": role or "viewer", "project": session.project}
    )
    for warning in created.get("warnings", ()):
        terminal.note(warning, "yellow")
    session.show(created, lambda shown: terminal.say(shown["token"]))


@token.command("list")
@connects
@with_session
def list_tokens(session: Session) -> None:
    """List the tokens, without their text."""
    session.show(list(session.api.each("tokens/", project=session.project)), TOKENS.table)


@token.command()
@click.argument("which", metavar="ID|NAME", type=segment)
@connects
@with_session
def revoke(session: Session, which: str) -> None:
    """End a token at once, and the tokens that it made."""
    if not which.isdecimal():
        named = list(session.api.each("tokens/", name=which, project=session.project))
        named = [each for each in named if each["valid"]] or named[:1]
        if len(named) != 1:
            found = counted(len(named), "token")
            raise Failure(f"Found {found} named {which}. Give an id from `berth token list`.")
        which = named[0]["id"]
    revoked = session.api.call("DELETE", f"tokens/{which}/")
    session.show(revoked, lambda shown: terminal.say(f"Revoked the token {shown['name']}."))
