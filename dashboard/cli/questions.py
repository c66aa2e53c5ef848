"""Commands that ask the engine: why, what if, and how many hosts."""

from collections import defaultdict

import click

from dashboard.cli import plans, terminal
from dashboard.cli.client import Json, segment
from dashboard.cli.session import Session, connects, with_session
from dashboard.cli.terminal import one_line, say, some
from placement.engine.wording import counted

HOSTS_IN_FULL = 25

hosts_argument = click.argument("hosts", nargs=-1, metavar="[HOST]...")
selector_option = click.option("-l", "--selector", help="Hosts with such labels, such as zone=a.")


@click.command()
@click.argument("service", type=segment)
@hosts_argument
@selector_option
@connects
@with_session
def why(session: Session, service: str, hosts: tuple[str, ...], selector: str | None) -> None:
    """Explain why each host would take or refuse one more instance."""
    path = f"services/{service}/why/"
    answer = session.api.get(path, project=session.project, host=hosts, selector=selector)
    session.show(answer, _tell_why)


@click.command("what-if")
@click.argument("event", type=click.Choice(["lose", "drain", "patch"]))
@hosts_argument
@selector_option
@click.option("--all", "every_host", is_flag=True, help="Every host. Only for patch.")
@connects
@with_session
def what_if(
    session: Session, event: str, hosts: tuple[str, ...], selector: str | None, every_host: bool
) -> None:
    """Forecast losing, draining or patching hosts, across all services. Nothing is changed."""
    if event == "patch":
        patching = {"hosts": hosts, "selector": selector, "all": every_host, "command": "true"}
        session.show(session.api.post("host-rollouts/preview/", patching), plans.show_host_rollout)
        return
    if every_host:
        raise click.UsageError(f"--all is only for patch. Name the hosts to {event}, or give -l.")

    def tell(plan: Json) -> None:
        chosen = f"{counted(len(plan['hosts']), 'host')}: {some(plan['hosts']) or 'none match'}"
        say(f"If you {event} {chosen}\n")
        for warning in plan["warnings"]:
            say(f"{warning}\n", "yellow")
        plans.show(plan)

    body = {"event": event, "hosts": hosts, "selector": selector}
    session.show(session.api.post("what-if/", body), tell)


@click.command()
@click.option("--like", metavar="HOST", help="Add only hosts of this kind.")
@connects
@with_session
def capacity(session: Session, like: str | None) -> None:
    """Show what is reserved, which hosts could be emptied, and which to add."""
    session.show(session.api.get("capacity/", like=like), _tell_capacity)


@click.command()
@connects
@with_session
def resilience(session: Session) -> None:
    """List the services that the loss of any one host or zone would hurt."""
    session.show(session.api.get("resilience/"), _tell_resilience)


def _tell_resilience(answer: Json) -> None:
    if not answer["risks"]:
        say("Every service would keep its floor, and fit again, without any one host or zone.")
    for risk in answer["risks"]:
        name = terminal.qualified(risk, "service")
        colour = "red" if not risk["left"] else "yellow" if risk["unplaced"] else None
        say(one_line(f"{name}: {risk['message']}"), colour)
    if not answer["complete"]:
        terminal.note("Whether instances would fit again was tried only for the likeliest losses.")


def _tell_why(answer: Json) -> None:
    say(one_line(answer["status"]["message"]), bold=True)
    say(", ".join(f"{stage['hosts']:,} {stage['label']}" for stage in answer["funnel"]) + "\n")
    if len(answer["hosts"]) <= HOSTS_IN_FULL:
        terminal.table(
            ("host", "instances", "score", "one more"),
            (
                (
                    name,
                    each["instances"],
                    each["score"],
                    plans.verdict(each["refusals"]) + _scores(each),
                )
                for name, each in answer["hosts"].items()
            ),
        )
        return
    alike = defaultdict(list)
    for name, each in answer["hosts"].items():
        alike[each["refusals"][0]["message"] if each["refusals"] else "fits"].append(name)
    rows = sorted(alike.items(), key=lambda pair: -len(pair[1]))
    terminal.table(
        ("one more", "hosts", "such as"), ((why, len(on), some(on, 3)) for why, on in rows)
    )
    terminal.note("Name a host to see every rule that it fails.")


def _scores(verdict: Json) -> str:
    scores = ", ".join(f"{name} {score:g}" for name, score in verdict["scores"].items())
    return f" ({scores})" if scores else ""


def _tell_capacity(advice: Json) -> None:
    from dashboard.display.amounts import amount

    terminal.table(
        ("resource", "reserved", "capacity", "share"),
        (
            (
                name,
                *(amount(use[part], name) for part in ("reserved", "capacity")),
                f"{use['reserved'] / use['capacity']:.0%}" if use["capacity"] else None,
            )
            for name, use in advice["totals"].items()
        ),
    )
    say(f"\nHosts that could be emptied together: {', '.join(advice['emptiable']) or 'none'}.")
    needed = advice["needed"]
    if not needed["pending"]:
        say("No instance lacks a host.")
        return
    more = counted(needed["hosts"], "more host") + (
        f" like {needed['like']}" if needed["like"] else ""
    )
    say(f"Pending: {counted(needed['pending'], 'instance')}. Add {more}.")
    for each in needed["add"]:
        say(one_line(each["message"]))
    for each in needed["unhelped"]:
        name = terminal.qualified(each, "service")
        say(one_line(f"{name} would still lack {each['unplaced']:,}. {each['reason']}"), "yellow")
