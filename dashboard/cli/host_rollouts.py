"""Commands that patch hosts, upgrade their agents, and steer such a rollout."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from dashboard.cli import plans, terminal
from dashboard.cli.client import Json
from dashboard.cli.errors import Failure, Status
from dashboard.cli.following import BUSY, HOLD, STATUSES, retrying
from dashboard.cli.questions import hosts_argument, selector_option
from dashboard.cli.session import Session, changes, connects, dry_run, together, with_session
from dashboard.cli.terminal import one_line, say

MOST_LINES = 20
WORDS = {"rolled_back": "aborted"}
NEXT = {
    "approval": "approve",
    "paused": "resume",
    "blocked": "status",
    "failed": "status",
}

pace_options = together(
    hosts_argument,
    selector_option,
    click.option("--all", is_flag=True, help="Every host."),
    click.option("--max-hosts", metavar="N", help="The most at once, such as 3. Default: 25%."),
    click.option("--canary", metavar="HOST", help="The first host. Default: Berth chooses."),
    click.option(
        "--wave",
        "waves",
        metavar="N",
        multiple=True,
        help="End a wave once this many are done. May be repeated. Default: 10%.",
    ),
    click.option(
        "--by", metavar="LABEL", help="Finish one value, such as a zone, before the next."
    ),
    click.option(
        "--step-timeout", metavar="DURATION", help="For each step on a host. Default: 30m."
    ),
    click.option("--override-freeze", metavar="REASON", help="Go on during a freeze."),
    dry_run,
    changes,
)
id_option = click.option("--id", "rollout_id", type=click.IntRange(1), help="Default: the latest.")


@click.command()
@click.option("--command", metavar="TEXT", help="Run by /bin/sh, as the agent's user.")
@click.option("--reboot", is_flag=True, help="Reboot each host, after the command.")
@pace_options
@with_session
def patch(session: Session, **given: Any) -> None:
    """Empty hosts within every budget, run a command on them, and reboot them."""
    _start(session, **given)


@click.command()
@pace_options
@with_session
def upgrade(session: Session, **given: Any) -> None:
    """Upgrade agents to the server's version. Their instances keep running."""
    _start(session, upgrade_agent=True, **given)


def _start(session: Session, preview: bool, **given: Any) -> None:
    body = {name: value for name, value in given.items() if value not in (None, ())}
    if preview:
        session.show(session.api.post("host-rollouts/preview/", body), plans.show_host_rollout)
        return
    session.show_plan = plans.show_host_rollout
    started = session.confirmed(lambda id_: session.api.post("host-rollouts/", body, confirm=id_))
    if not (session.json or session.asked):
        # With --yes, the losses were printed when they were confirmed.
        plans.show_host_rollout(started["plan"] | {"losses": []})
    _conclude(session, session.api.get(f"host-rollouts/{started['id']}/") | started)


@click.group()
def rollout() -> None:
    """Watch and steer the patching of hosts, or the upgrade of their agents."""


@rollout.command()
@id_option
@changes
@with_session
def status(session: Session, rollout_id: int | None) -> None:
    """Show how far it is, and each host that is under way, has failed or was skipped."""
    shown = session.api.get(_path(session, rollout_id))
    _conclude(session, shown, partial(_tell_with_hosts, session))


@rollout.command()
@connects
@with_session
def history(session: Session) -> None:
    """List the host rollouts, newest first."""
    session.show(
        list(session.api.each("host-rollouts/")),
        lambda found: terminal.table(
            ("id", "state", "author", "started", "message"),
            (
                (e["id"], _state(e), e["author"], terminal.moment(e["started_at"]), e["message"])
                for e in found
            ),
        ),
    )


@rollout.command()
@click.argument("host")
@id_option
@connects
@with_session
def output(session: Session, host: str, rollout_id: int | None) -> None:
    """Print the end of what the command printed on a host."""
    turns = session.api.each(f"{_path(session, rollout_id)}hosts/", host=host)
    if not (turn := next(turns, None)):
        raise Failure(f"{host} is not among its hosts.")
    session.show(turn, lambda _: terminal.print_file(turn["output"]))


def _control(verb: str, summary: str, expected: str, *parameters: Any) -> None:
    @rollout.command(verb, help=summary)
    @together(*parameters, id_option, changes)
    @with_session
    def steer(session: Session, rollout_id: int | None, **given: Any) -> None:
        shown = session.api.post(f"{_path(session, rollout_id)}{verb}/", given)
        _conclude(session, shown, expected=expected)


_control("pause", "Begin no more commands, and put waiting hosts back in service.", "paused")
_control("resume", "Go on after a pause, or with the other hosts after a failure.", "done")
_control("abort", "End it, once the hosts whose command has begun are back.", "rolled_back")
_control("approve", "Let the services that it waits for go down.", "done")
_control("skip", "Leave a host out.", "done", click.argument("host"))
_control("override-freeze", "Go on during a freeze.", "done", click.argument("reason"))


def _path(session: Session, rollout_id: int | None) -> str:
    if not rollout_id:
        if not (latest := next(session.api.each("host-rollouts/", limit=1), None)):
            raise Failure("There is no host rollout yet. See `berth host patch --help`.")
        rollout_id = latest["id"]
    return f"host-rollouts/{rollout_id}/"


def _state(shown: Json) -> str:
    return WORDS.get(shown["state"]) or shown["state"]


def _headline(shown: Json) -> str:
    return one_line(f"Host rollout {shown['id']}: {_state(shown)}. {shown['message']}")


def _tell(shown: Json) -> None:
    say(_headline(shown), bold=True)


def _tell_with_hosts(session: Session, shown: Json) -> None:
    _tell(shown)
    path = f"host-rollouts/{shown['id']}/hosts/"
    rows = [
        (each["name"], each["stage"], each["note"])
        for stage in sorted(shown["stages"].keys() - {"pending", "done"})
        for each in session.api.first(path, MOST_LINES, stage=stage)
    ]
    if rows:
        terminal.table(("host", "stage", "note"), rows, "  ")


def _conclude(
    session: Session, shown: Json, tell: Callable[[Json], None] = _tell, expected: str = "done"
) -> None:
    if not session.wait:
        session.show(shown, tell)
        return
    shown |= _follow(session, shown["id"])
    fine = shown["outcome"] in ("done", expected)
    session.show(shown, tell if fine else partial(_tell_failed_output, session))
    if not shown["done"]:
        raise Failure("Gave up waiting. The host rollout goes on.")
    if not fine:
        verb = NEXT.get(shown["outcome"])
        advice = f" Next: berth host rollout {verb}" if verb else ""
        raise Failure(_headline(shown) + advice, STATUSES.get(shown["outcome"], Status.FAILED))


def _tell_failed_output(session: Session, shown: Json) -> None:
    failed = session.api.each(f"host-rollouts/{shown['id']}/hosts/", stage="failed", limit=1)
    if (turn := next(failed, None)) and turn["output"]:
        say(f"The output on {turn['name']} ended with:", bold=True)
        say("\n".join(turn["output"].splitlines()[-MOST_LINES:]))


def _follow(session: Session, rollout_id: int) -> Json:
    give_up = session.deadline()
    ask = partial(session.api.get, f"host-rollouts/{rollout_id}/wait/", timeout=f"{HOLD}s")
    said = ""
    while not (shown := retrying(ask, give_up))["done"] and time.monotonic() < give_up:
        if shown["message"] != said:
            terminal.note(one_line(said := shown["message"]))
        time.sleep(BUSY)
    return shown
