"""Commands about documents: apply, plan, delete and get."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dashboard.cli import plans, terminal, uploads
from dashboard.cli.client import Json, segment
from dashboard.cli.errors import Failure, Status
from dashboard.cli.files import SUFFIXES, Batch, read_batch, read_files
from dashboard.cli.following import conclude
from dashboard.cli.kinds import Kind, KindName
from dashboard.cli.session import Session, changes, connects, together, with_session
from dashboard.cli.variables import escaped, read_variables
from placement.spec import limits
from placement.spec.errors import Invalid

Words = tuple[str, ...]
MOST_RESULTS = 40
RECENT_EVENTS = 100
# These kinds are numbered, so a name after one filters the list by this parameter.
NAME_FILTERS = {"rollouts": "service", "releases": "app", "runs": "name"}

FILE = click.Path(allow_dash=True, readable=False)
files_option = click.option(
    "-f", "--file", "files", multiple=True, type=FILE, help="A file, a folder, or - for stdin."
)
more_files = click.argument("more", nargs=-1, type=FILE, metavar="[FILE]...")
batch_options = together(
    files_option,
    more_files,
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="[NAME:]PATH=VALUE",
        help="Change one field first, such as run.image=app:2.",
    ),
    click.option(
        "--var", "variables", multiple=True, metavar="NAME=VALUE", help="Fill in ${var:NAME}."
    ),
    click.option(
        "--var-file",
        "variable_files",
        multiple=True,
        type=FILE,
        help="A YAML mapping of such values.",
    ),
    click.option("--source", metavar="NAME", help="A name for this set of documents."),
    click.option(
        "--prune", is_flag=True, help="Delete what the source held before, and now lacks."
    ),
)
plan_option = click.option(
    "--plan", "plan_id", metavar="ID", help="Only if this is still its plan."
)
freeze_option = click.option(
    "--override-freeze",
    "reason",
    metavar="REASON",
    help="Its rollouts pass freezes, for this reason.",
)


@click.command()
@batch_options
@plan_option
@freeze_option
@changes
@with_session
def apply(
    session: Session,
    plan_id: str | None,
    reason: str | None,
    source: str | None,
    prune: bool,
    **given: Words,
) -> None:
    """Store all of the documents, or none.

    Exit status: 0 done, 1 a rollout failed or is blocked, 2 invalid, 3 needs --yes or the plan
    is stale, 4 awaits approval.
    """
    if not given["files"] + given["more"]:
        raise click.UsageError("Give the documents with -f FILE.")
    check_freeze_reason(reason)
    batch, query = _read(session, **given), _source_query(session, source, prune)
    if not batch.documents:  # as when the step before it in a pipeline has failed
        raise Failure("The input holds no documents, so nothing was applied.", Status.INVALID)
    with uploads.packed(batch) as needed:
        uploads.upload(session.api, needed)
    applied = session.confirmed(
        lambda id_: _send(session, "apply/", batch, confirm=id_, **query), plan_id
    )
    override_freezes(session, applied, reason)
    conclude(session, applied, tell_results)


@click.command()
@batch_options
@click.option("--state", type=FILE, help="Plan from this snapshot, with no server.")
@click.option("--explain", is_flag=True, help="Say why each host would refuse one more instance.")
@connects
@with_session
def plan(
    session: Session,
    state: str | None,
    explain: bool,
    source: str | None,
    prune: bool,
    **given: Words,
) -> None:
    """Forecast what applying would do, step by step. With no files: what is still to happen."""
    if state == "-" and "-" in given["files"] + given["more"] + given["variable_files"]:
        raise click.UsageError("Only one of --state and -f can read standard input.")
    if state and prune:
        raise click.UsageError("--prune needs a server: a snapshot does not hold sources.")
    batch, query = _read(session, **given), _source_query(session, source, prune)
    with uploads.packed(batch):
        if state:
            forecast = _offline(state, batch, explain)
        else:
            forecast = _send(session, "plan/", batch, explain=explain or None, **query)
    session.show(forecast, plans.show)


@click.command()
@click.argument("kind", type=KindName())
@click.argument("name")
@plan_option
@changes
@with_session
def delete(session: Session, kind: Kind, name: str, plan_id: str | None) -> None:
    """Delete one object of a KIND."""
    if not kind.document:
        hint = " Use `berth token revoke`." if kind.route == "tokens" else ""
        raise click.UsageError(f"Berth keeps {kind.route} itself, so they cannot be deleted.{hint}")

    def send(confirm: str | None) -> Any:
        path = f"{kind.route}/{segment(name)}/"
        return session.api.call("DELETE", path, project=session.project, confirm=confirm)

    conclude(session, session.confirmed(send, plan_id), tell_results)


@click.command()
@click.argument("kind", type=KindName())
@click.argument("name", required=False)
@click.option("-l", "--selector", metavar="SELECTOR", help="Hosts with such labels.")
@click.option("--service", metavar="NAME", help="Only those of this service.")
@click.option("--host", metavar="NAME", help="Only those of this host.")
@click.option("--group", metavar="NAME", help="Hosts in this group.")
@click.option("--state", metavar="STATE", help="Only those in this state.")
@click.option("--limit", type=click.IntRange(1), help=f"Default: all, or {RECENT_EVENTS} events.")
@click.option("--yaml", "as_yaml", is_flag=True, help="Print every field, as YAML.")
@connects
@with_session
def get(
    session: Session, kind: Kind, name: str | None, limit: int | None, as_yaml: bool, **filters: Any
) -> None:
    """List objects of a KIND, or show one."""
    filters["project"] = session.project
    if name and kind.route in NAME_FILTERS and not name.isdecimal():
        name, filters[NAME_FILTERS[kind.route]] = None, name
    if name:
        rows = [session.api.get(f"{kind.route}/{segment(name)}/", **filters)]
    else:
        limit = limit or (RECENT_EVENTS if kind.route == "events" else None)
        rows = session.api.first(f"{kind.route}/", limit, **filters)
    session.show(rows, (lambda found: print_yaml(escaped(found))) if as_yaml else kind.table)


def check_freeze_reason(reason: str | None) -> None:
    if reason is not None and not 0 < len(reason.strip()) <= limits.LABEL_VALUE:
        raise click.UsageError(
            f"--override-freeze needs a reason of up to {limits.LABEL_VALUE:,} characters."
        )


def override_freezes(session: Session, applied: Json, reason: str | None) -> None:
    for watch in applied["services"] if reason else ():
        if watch["rollout"]:
            path = f"services/{watch['name']}/override-freeze/"
            session.api.post(path, {"reason": reason}, project=watch["project"])


def _read(
    session: Session,
    *,
    files: Words,
    more: Words,
    settings: Words,
    variables: Words,
    variable_files: Words,
) -> Batch:
    if "-" in files + more and "-" in variable_files:
        raise click.UsageError("Only one of --var-file and -f can read standard input.")
    values = read_variables(read_files(variable_files, SUFFIXES), variables)
    return read_batch(files + more, settings=settings, project=session.project, variables=values)


def _source_query(session: Session, source: str | None, prune: bool) -> Json:
    if prune and not source:
        raise click.UsageError("--prune needs --source NAME, to know what earlier applies made.")
    return {"source": source, "prune": prune or None, "project": session.project} if source else {}


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """For making millions of objects that all stay in use, which collections would only walk."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def _offline(state: str, change: Batch, explain: bool) -> Json:
    from placement.engine.planning.plans import offline_plan
    from placement.engine.planning.snapshots import load_snapshot
    from placement.spec.documents import parse_documents

    with _without_garbage_collection():
        snapshot = read_batch([state])
        with snapshot.locating_errors():
            stored = parse_documents(snapshot.documents)
    with change.locating_errors():
        submitted = parse_documents(change.documents)
    try:
        return dict(offline_plan(stored, submitted, explain=explain))
    except Invalid as error:
        with snapshot.locating_errors():
            load_snapshot(stored)  # if the fault is here, this says so
        raise change.located(error) from None


def _send(session: Session, route: str, batch: Batch, **query: Any) -> Json:
    with batch.locating_errors():
        return session.api.post(route, batch.documents, **query)


def print_yaml(documents: list[Json]) -> None:
    from placement.spec.writing import to_yaml

    terminal.print_file(to_yaml(documents))


def tell_results(applied: Json) -> None:
    results = applied["results"]
    for line in plans.warning_lines(results):
        terminal.note(line)
    if not results:
        terminal.note("There was nothing to change.")
    elif len(results) <= MOST_RESULTS:
        for each in results:
            terminal.say(f"{each['kind']} {terminal.qualified(each)} {each['outcome']}")
    else:
        for (kind, outcome), count in Counter((r["kind"], r["outcome"]) for r in results).items():
            terminal.say(f"{kind}: {count:,} {outcome}")
