"""Commands about one service: its rollouts and its size."""

from typing import Any

import click

from dashboard.cli import plans, terminal
from dashboard.cli.client import Json, segment
from dashboard.cli.following import conclude
from dashboard.cli.kinds import ROLLOUTS
from dashboard.cli.session import (
    Session,
    changes,
    connects,
    dry_run,
    limit_option,
    together,
    with_session,
)

FAILURES_SHOWN, LINES_SHOWN = 3, 10

service_argument = click.argument("service", type=segment)
revision_option = click.option(
    "--revision", type=click.IntRange(1), metavar="N", help="Refuse if it has become another."
)


@click.group()
def rollout() -> None:
    """Watch and steer a service's rollouts."""


@rollout.command()
@service_argument
@changes
@with_session
def status(session: Session, service: str) -> None:
    """Show the latest rollout. With --wait, the exit status is that of `apply --wait`."""
    (latest,) = _history(session, service, limit=1)
    if session.wait:
        conclude(session, latest, _tell_rollout, services=[_watch(latest)])
        return
    session.show(latest, _tell_rollout)
    if not session.json:
        _tell_trouble(session, latest)
    if latest["cause"] and not session.json:
        _tell_failures(session, latest)


@rollout.command()
@service_argument
@limit_option
@connects
@with_session
def history(session: Session, service: str, limit: int | None) -> None:
    """List the rollouts, newest first."""
    session.show(_history(session, service, limit), ROLLOUTS.table)


def _control(verb: str, summary: str, *options: Any) -> None:
    @with_session
    def steer(session: Session, service: str, preview: bool = False, **given: Any) -> None:
        path = f"services/{service}/{verb}/"
        if preview:
            session.show(session.api.get(path, project=session.project, **given), plans.show)
            return
        steered = session.api.post(path, given, project=session.project)
        expected = {"pause": "paused", "abort": "rolled_back", "undo": "rolled_back"}.get(
            verb, "done"
        )
        conclude(session, steered, _tell_rollout, services=[_watch(steered)], expected=expected)

    command = together(service_argument, revision_option, *options, changes)(steer)
    rollout.command(verb, help=summary)(command)


_control("pause", "Hold the rollout. Repair and scaling go on.")
_control("resume", "Let a paused rollout go on. After a failure, it tries again.")
_control("promote", "Approve the step that is waiting.")
_control(
    "override-freeze",
    "Let the rollout go on during a freeze.",
    click.option("--reason", required=True, help="Why it cannot wait. It is recorded."),
)
_control("abort", "Turn the rollout back to the last good revision.", dry_run)
_control("restart", "Replace every process, as an update would.", dry_run)
_control(
    "undo",
    "Go to the last good revision, past steps, gates and freezes, within the budget.",
    click.option("--to", type=click.IntRange(1), metavar="N", help="Another that once succeeded."),
    dry_run,
)


@click.command()
@service_argument
@click.argument("size", metavar="[N|ADJUSTMENT]", type=segment, required=False)
@dry_run
@changes
@with_session
def scale(session: Session, service: str, size: str | None, preview: bool) -> None:
    """Set the count, or make one of the adjustments that the service's `scaling` names.

    With neither, show what its scaling target has measured and changed.
    """
    if preview:
        if not (size and size.isdecimal()):
            raise click.UsageError("--dry-run needs a count, such as `berth scale web 5`.")
        path = f"services/{service}/scale/"
        session.show(session.api.get(path, project=session.project, count=size), plans.show)
        return
    if size is None:
        answer = session.api.get(f"services/{service}/autoscaling/", project=session.project)
        session.show(answer, _tell_autoscaling)
        return
    action, body = ("scale", {"count": size}) if size.isdecimal() else (f"adjustments/{size}", {})

    def send(confirm: str | None) -> Any:
        path = f"services/{service}/{action}/"
        return session.api.post(path, body, project=session.project, confirm=confirm)

    conclude(session, session.confirmed(send), terminal.say_message)


@click.command()
@service_argument
@dry_run
@changes
@with_session
def rebalance(session: Session, service: str, preview: bool) -> None:
    """Make the fewest moves that restore the spread and even out the hosts."""
    path = f"services/{service}/rebalance/"
    if preview:
        session.show(session.api.get(path, project=session.project), plans.show)
    else:
        conclude(session, session.api.post(path, project=session.project), terminal.say_message)


def _history(session: Session, service: str, limit: int | None) -> list[Json]:
    missing = f"service {service}. See `berth get services`."
    return session.history("rollouts/", limit, missing, service=service)


def _watch(shown: Json) -> Json:
    return {"project": shown["project"], "name": shown["service"], "rollout": shown["id"]}


def _tell_autoscaling(shown: Json) -> None:
    if not shown["has_target"]:
        terminal.say("It has no scaling target. Give a count or an adjustment to scale it.")
    else:
        terminal.say(f"The count is {shown['count']:,}.", bold=True)
        last = shown["last"] or {"message": "Nothing has been measured yet."}
        terminal.say(terminal.one_line(last["message"]))
    if changes := shown["changes"]:
        rows = ([terminal.moment(each["at"]), each["message"]] for each in changes)
        terminal.table(["when", "change"], rows)


def _tell_rollout(shown: Json) -> None:
    name = terminal.qualified(shown, "service")
    state = shown["state"].replace("_", " ")
    if shown["reverting_to"] and state == "progressing":
        state = "rolling back"
    terminal.say(f"{name}, revision {shown['revision']}: {state}", bold=True)
    terminal.say(f"  {terminal.one_line(shown['message'])}")
    if shown["cause"] not in shown["message"]:
        terminal.say(f"  {terminal.one_line(shown['cause'])}")
    if traffic := shown["traffic"]:
        shares = (f"{share:g}% to revision {n}" for n, share in traffic["shares"].items())
        terminal.say(f"  traffic: {', '.join(shares) or 'none'}")
        if traffic["preview_url"]:
            terminal.say(f"  preview: {traffic['preview_url']}")
    if shown["regression"]:
        terminal.say(f"  It has become worse since. {shown['regression']}")
    for gate in shown["gates"]:
        terminal.say(
            terminal.one_line(f"  gate {gate['name']}: {gate['verdict']}. {gate['message']}")
        )


def _tell_trouble(session: Session, shown: Json) -> None:
    """A service can be in trouble after its rollout has ended, however well that went."""
    if shown["ended_at"]:
        found = session.api.get("services/", name=shown["service"], project=shown["project"])
        for service in found["results"]:  # none while it is being deleted
            now = service["status"]
            if now["needs_person"] or now["ready"] < now["wanted"]:
                colour = "red" if now["needs_person"] else "yellow"
                terminal.say(f"  Now: {terminal.one_line(now['reason'])}", colour)


def _tell_failures(session: Session, shown: Json) -> None:
    api, path = session.api, f"services/{shown['service']}/failures/"
    failures = api.get(path, project=shown["project"], limit=FAILURES_SHOWN)["results"]
    releases = api.get(f"rollouts/{shown['id']}/releases/", limit=1)["results"]
    outputs = [
        *((each["instance"], each) for each in failures if each["revision"] == shown["revision"]),
        *(("the release command", each) for each in releases if each["state"] != "succeeded"),
    ]
    for name, each in outputs:
        if lines := each["output"].splitlines()[-LINES_SHOWN:]:
            terminal.say(f"Last lines of {name} on {each['host']}:", bold=True)
            terminal.say("\n".join(f"  {line}" for line in lines))
