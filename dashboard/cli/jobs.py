"""Commands about jobs, and running one command in a service's revision."""

import json

import click

from dashboard.cli import terminal
from dashboard.cli.client import Json, segment
from dashboard.cli.errors import Failure
from dashboard.cli.kinds import JOBS, RUNS
from dashboard.cli.run_following import Follower, print_kept_output
from dashboard.cli.session import Session, changes, connects, limit_option, with_session

name_argument = click.argument("name", type=segment)
id_option = click.option("--id", "run_id", type=click.IntRange(1), help="Default: the latest run.")


@click.command()
@click.argument("service", type=segment)
@click.argument("command", nargs=-1, required=True)
@click.option("--timeout", metavar="DURATION", help="Stop the command after this. Default: 1h.")
@click.option("-d", "--detach", is_flag=True, help="Start it, and do not wait.")
@connects
@with_session
def run(
    session: Session, service: str, command: tuple[str, ...], timeout: str | None, detach: bool
) -> int:
    """Run a COMMAND in the last good revision of a SERVICE, beside its instances.

    Put -- before the command. The exit status is the command's. Ctrl-C stops it.
    """
    wanted = {"service": service, "command": command, "timeout": timeout}
    started = session.api.post("runs/", wanted, project=session.project)
    if detach:
        session.show(started, _tell)
        return 0
    try:
        return Follower(session, started).follow()
    except KeyboardInterrupt:
        session.api.post(f"runs/{started['id']}/cancel/")
        terminal.note(f"Run {started['id']} is being stopped.")
        raise


@click.group()
def job() -> None:
    """Start, stop and look at jobs."""


@job.command("run")
@name_argument
@changes
@with_session
def run_job(session: Session, name: str) -> int:
    """Start it now. With --wait, show its output and exit with its status."""
    started = session.api.post("runs/", {"job": name}, project=session.project)
    if session.wait or started["finished"]:
        return Follower(session, started).follow()
    session.show(started, _tell)
    return 0


@job.command()
@name_argument
@limit_option
@connects
@with_session
def history(session: Session, name: str, limit: int | None) -> None:
    """List the runs of a job, or the commands that were run in a service, newest first."""
    session.show(_runs(session, name, limit), RUNS.table)


@job.command()
@name_argument
@id_option
@click.option("-f", "--follow", "following", is_flag=True, help="Until it ends, with its status.")
@connects
@with_session
def logs(session: Session, name: str, run_id: int | None, following: bool) -> int:
    """Show the output of a run."""
    chosen = _chosen(session, name, run_id)
    if following:
        return Follower(session, chosen).follow()
    print_kept_output(session, chosen)
    if not chosen["finished"]:
        terminal.note(f"Run {chosen['id']} has not ended. Pass --follow for what it prints now.")
    return 0


@job.command()
@name_argument
@id_option
@changes
@with_session
def cancel(session: Session, name: str, run_id: int | None) -> None:
    """Stop a run. With --wait, until its processes are gone."""
    chosen = _chosen(session, name, run_id)
    shown = session.api.post(f"runs/{chosen['id']}/cancel/")
    session.show(Follower(session, shown).until_finished() if session.wait else shown, _tell)


def _pausing(verb: str, summary: str) -> None:
    @job.command(verb, help=summary)
    @name_argument
    @connects
    @with_session
    def command(session: Session, name: str) -> None:
        patch = json.dumps({"paused": verb == "pause"}).encode()
        stored = session.api.call("PATCH", f"jobs/{name}/", patch, project=session.project)
        session.show([stored], JOBS.table)


_pausing("pause", "Start nothing on its schedule. A run that has begun goes on.")
_pausing("resume", "Follow its schedule again, from the next due time.")


def _runs(session: Session, name: str, limit: int | None) -> list[Json]:
    return session.history("runs/", limit, f"run of {name}. See `berth get jobs`.", name=name)


def _chosen(session: Session, name: str, run_id: int | None) -> Json:
    if run_id is None:
        return _runs(session, name, 1)[0]
    found: Json = session.api.get(f"runs/{run_id}/")
    if found["name"] != name:
        raise Failure(f"Run {run_id} is one of {found['name']}, not of {name}.")
    return found


def _tell(shown: Json) -> None:
    name, message = terminal.qualified(shown), terminal.one_line(shown["message"])
    terminal.say(f"{name}, run {shown['id']}: {shown['state']}. {message}".strip())
