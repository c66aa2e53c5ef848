"""Commands about the data that hosts keep for stateful instances."""

import click

from dashboard.cli import terminal
from dashboard.cli.client import segment
from dashboard.cli.errors import Failure
from dashboard.cli.kinds import DATA
from dashboard.cli.session import Session, connects, with_session


@click.group()
def data() -> None:
    """The folders that hosts keep for stateful instances."""


@data.command("list")
@click.option("--service", metavar="NAME", help="Only those of this service.")
@click.option("--host", metavar="NAME", help="Only those on this host.")
@connects
@with_session
def list_data(session: Session, **filters: str | None) -> None:
    """List them, each with its host, path, size and last use."""
    session.show(list(session.api.each("data/", project=session.project, **filters)), DATA.table)


@data.command()
@click.argument("which", metavar="INSTANCE|ID", type=segment)
@click.option("--host", metavar="NAME", help="Which one, if several hosts have a copy.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@connects
@with_session
def delete(session: Session, which: str, host: str | None, yes: bool) -> None:
    """Delete a folder from its host, or give up on one that is gone."""
    session.yes = yes
    path = f"data/{which if which.isdecimal() else _id_of(session, which, host)}/"
    deleted = session.confirmed(lambda id_: session.api.call("DELETE", path, confirm=id_))
    session.show(deleted, terminal.say_message)


def _id_of(session: Session, instance: str, host: str | None) -> int:
    project = session.project or "default"
    found = list(session.api.each("data/", project=project, instance=instance, host=host))
    if not found:
        where = f" on {host}" if host else ""
        raise Failure(f"Project {project} has no data of {instance}{where}. See `berth data list`.")
    if len(found) > 1:
        hosts = ", ".join(f"{each['host']} ({each['state'].replace('_', ' ')})" for each in found)
        raise Failure(f"Several hosts have data of {instance}: {hosts}. Choose one with --host.")
    return int(found[0]["id"])
