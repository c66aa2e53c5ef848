"""Commands about hosts, and scheduling after a restore."""

from typing import Any

import click

from dashboard.cli import host_rollouts, terminal
from dashboard.cli.client import Json, segment
from dashboard.cli.following import conclude
from dashboard.cli.questions import hosts_argument, selector_option
from dashboard.cli.session import Session, changes, connects, together, with_session


@click.group()
def host() -> None:
    """Patch hosts, take them out of service, and put them back."""


for each in (host_rollouts.patch, host_rollouts.upgrade, host_rollouts.rollout):
    host.add_command(each)


def _action(verb: str, state: str, summary: str, *options: Any) -> None:
    @with_session
    def act(session: Session, **given: Any) -> None:
        body = {"action": verb, **given}
        applied = session.confirmed(
            lambda id_: session.api.post("host-actions/", body, confirm=id_)
        )
        hosts = [each["name"] for each in applied["results"] if each["kind"] == "Host"]
        told = f"{terminal.some(hosts)}: {state}."
        waited = hosts if verb in ("cordon", "drain", "activate", "maintain") else ()
        conclude(session, applied, lambda _: terminal.say(told), hosts=waited)

    command = together(hosts_argument, selector_option, *options, changes)(act)
    host.command(verb, help=summary)(command)


_action("cordon", "cordoned", "Take no more instances, and keep those that are there.")
_action("drain", "draining", "Move the instances elsewhere, within each service's budget.")
_action("activate", "active", "Put hosts back to work.")
_action(
    "dismiss", "without an agent", "Dismiss agents, so that reinstalled machines can join again."
)
_action("declare-lost", "lost", "Replace the instances of silent hosts now, even in an outage.")
_action("approve", "approved", "Give hosts the labels that they asked for beyond their join token.")
_action("reject", "rejected", "Turn down the labels that hosts asked for beyond their join token.")
_action(
    "maintain",
    "in maintenance",
    "Leave hosts alone: nothing is added, changed or removed.",
    click.option("--stop", is_flag=True, help="Stop their instances in turn, for a reboot."),
)


@host.command("stop-strays")
@click.argument("name", metavar="HOST", type=segment)
@connects
@with_session
def stop_strays(session: Session, name: str) -> None:
    """Stop what a host runs that no instance accounts for."""
    session.show(
        session.api.post(f"hosts/{name}/stop-strays/"),
        lambda shown: terminal.say(
            f"Stopping {', '.join(shown['status']['strays']) or 'nothing'}."
        ),
    )


def _decision(verb: str, outcome: str, summary: str) -> None:
    @host.command(verb, help=summary)
    @click.argument("name", metavar="HOST", type=segment)
    @click.option(
        "--machine", metavar="ID", help="From the host's status, to choose among several."
    )
    @connects
    @with_session
    def decide(session: Session, name: str, machine: str | None) -> None:
        answer = session.api.post(f"hosts/{name}/{verb}/", {"machine": machine})
        session.show(answer, lambda shown: terminal.say(f"{shown['name']}: {outcome}."))


_decision("hand-over", "handed over", "Let another machine that claims a host act as that host.")
_decision("refuse", "kept by its machine", "Keep refusing the other machines that claim a host.")


@click.command()
@click.option("--resume", is_flag=True, help="Accept what the hosts run, and go on from there.")
@connects
@with_session
def scheduling(session: Session, resume: bool) -> None:
    """After a restore: show how the hosts differ from the backup, or resume."""
    api = session.api
    session.show(api.post("restore/resume/") if resume else api.get("restore/"), _tell_held)


def _tell_held(answer: Json) -> None:
    held = "held after a restore. Go on with `berth scheduling --resume`"
    terminal.say(f"Scheduling is {held if answer['held'] else 'running'}.")
    if rows := answer["differences"]:
        columns = ("host", "heard", "unknown", "missing")
        cells = ([*(row[name] for name in columns), _new_address(row["address"])] for row in rows)
        terminal.table((*columns, "address"), cells)


def _new_address(change: Json | None) -> str:
    return f"{change['reported']} (was {change['backup']})" if change else ""
