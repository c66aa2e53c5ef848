"""Commands about the releases of an app."""

from typing import Any

import click

from dashboard.cli import plans, terminal
from dashboard.cli.client import Json
from dashboard.cli.errors import Failure
from dashboard.cli.following import conclude
from dashboard.cli.kinds import RELEASES
from dashboard.cli.session import (
    Session,
    changes,
    connects,
    dry_run,
    limit_option,
    together,
    with_session,
)

app_argument = click.argument("app")
id_option = click.option(
    "--id", "release_id", type=click.IntRange(1), help="Refuse if the latest has become another."
)


@click.group()
def release() -> None:
    """Watch and steer an app's releases."""


@release.command()
@app_argument
@changes
@with_session
def status(session: Session, app: str) -> None:
    """Show the latest release. With --wait, the exit status is that of `apply --wait`."""
    _conclude(session, _history(session, app, limit=1)[0])


@release.command()
@app_argument
@limit_option
@connects
@with_session
def history(session: Session, app: str, limit: int | None) -> None:
    """List the releases, newest first."""
    session.show(_history(session, app, limit), RELEASES.table)


def _control(verb: str, summary: str, expected: str, *options: Any) -> None:
    @with_session
    def steer(session: Session, app: str, release_id: int | None, preview: bool = False) -> None:
        latest = _history(session, app, limit=1)[0]["id"]
        if release_id not in (None, latest):
            raise Failure(f"The latest release of {app} is now {latest}, not {release_id}.")
        path = f"releases/{latest}/{verb}/"
        if preview:
            session.show(session.api.get(path)["results"], _tell_preview)
        else:
            _conclude(session, session.api.post(path), expected)

    release.command(verb, help=summary)(together(app_argument, id_option, *options, changes)(steer))


_control("approve", "Approve the waiting step, for all of the release's services.", "done")
_control("abort", "Roll the unfinished release back, in reverse order.", "rolled_back", dry_run)
_control("undo", "Roll the latest release back, even after its success.", "rolled_back", dry_run)


def _history(session: Session, app: str, limit: int | None) -> list[Json]:
    missing = f"release of {app}. See `berth get releases`."
    return session.history("releases/", limit, missing, app=app)


def _conclude(session: Session, shown: Json, expected: str = "done") -> None:
    watched = [
        {"project": shown["project"], "name": member["name"], "rollout": member["rollout"]}
        for member in shown["members"]
        if member["rollout"] and member["state"] != "left"
    ]
    conclude(session, shown, _tell, services=watched, expected=expected)


def _tell(shown: Json) -> None:
    name = terminal.qualified(shown, "app")
    terminal.say(f"{name}, release {shown['id']}: {shown['state'].replace('_', ' ')}", bold=True)
    terminal.say(f"  {terminal.one_line(shown['message'])}")
    rows = (
        (each["stage"] + 1, each["name"], each["revision"], each["state"], each["note"])
        for each in shown["members"]
    )
    terminal.table(("order", "service", "revision", "state", "note"), rows, "  ")


def _tell_preview(members: list[Json]) -> None:
    for member in members:
        terminal.say(terminal.one_line(f"{member['name']}: {member['note']}"), bold=True)
        if member["edit"]:
            plans.show_edit(member["edit"])
    terminal.say("Nothing was changed.")
