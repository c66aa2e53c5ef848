"""Export and import."""

import os
from itertools import groupby
from operator import itemgetter
from pathlib import PurePath
from typing import Any

import click

from dashboard.cli import plans, terminal
from dashboard.cli.client import Json
from dashboard.cli.documents import (
    Words,
    check_freeze_reason,
    files_option,
    freeze_option,
    more_files,
    override_freezes,
    plan_option,
    print_yaml,
    tell_results,
)
from dashboard.cli.following import conclude
from dashboard.cli.kinds import HOSTS, Kind, KindName
from dashboard.cli.session import Session, changes, connects, with_session
from dashboard.cli.variables import escaped
from placement.spec.errors import Invalid

Files = list[tuple[str, bytes]]


@click.command()
@click.argument("kind", type=KindName(), required=False)
@click.option("--instances", is_flag=True, help="A snapshot, for `berth plan --state`.")
@click.option("--csv", "as_csv", is_flag=True, help="The hosts, for a spreadsheet.")
@connects
@with_session
def export(session: Session, kind: Kind | None, instances: bool, as_csv: bool) -> None:
    """Print the documents, or those of one KIND. Applying them again changes nothing."""
    if as_csv and (instances or session.json or kind not in (None, HOSTS)):
        raise click.UsageError("--csv is for hosts, without --instances or --json.")
    if kind and (instances or not kind.document):
        raise click.UsageError("Give either --instances, or a KIND that has documents.")
    found = session.api.get(
        "export/",
        instances=instances or None,
        project=session.project,
        kind=HOSTS.document if as_csv else kind and kind.document,
    )
    if as_csv:
        from placement.importers.export import hosts_to_csv

        terminal.print_file(hosts_to_csv(found))
    else:
        session.show(escaped(found), print_yaml)


@click.command("import")
@more_files
@files_option
@click.option("--dry-run", is_flag=True, help="Print the documents. It needs no server.")
@click.option("--preview", is_flag=True, help="Show what would change on the server.")
@click.option(
    "--waive", multiple=True, metavar="NAME", help="Accept the harm that a refusal names."
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="HEADING=MEANING",
    help='Read a column as name, address, group, cpu, "memory (GiB)" or label, or ignore it.',
)
@click.option(
    "--no-header", is_flag=True, help='The first row is a host. Choose by "column B=name".'
)
@click.option("--encoding", default="utf-8", help="Of text files, such as windows-1252 or utf-16.")
@click.option("--app", default="", metavar="NAME", help="The app of the files' services and jobs.")
@click.option(
    "--image", "images", multiple=True, metavar="SERVICE=IMAGE", help="Run this image for it."
)
@click.option("--profile", "profiles", multiple=True, metavar="NAME", help="A Compose profile.")
@plan_option
@freeze_option
@changes
@with_session
def import_files(
    session: Session,
    files: Words,
    more: Words,
    dry_run: bool,
    preview: bool,
    waive: Words,
    columns: Words,
    no_header: bool,
    encoding: str,
    app: str,
    images: Words,
    profiles: Words,
    plan_id: str | None,
    reason: str | None,
) -> None:
    """Add and update what other tools' files describe. Nothing is deleted.

    It reads CSV, TSV, xlsx, Ansible inventories, Compose and Kamal files, Kubernetes, Argo Rollouts
    and Open Cluster Management objects, cephadm specifications, and Heat and CloudFormation
    templates.
    """
    from dashboard.cli.attaching import files_to_import
    from placement.importers.docker.containers import Choices

    if not more + files:
        raise click.UsageError("Give the files to import.")
    check_freeze_reason(reason)
    choices = Choices.parse(app, images, profiles)
    contents = files_to_import(more + files, encoding, choices)
    if dry_run:
        options: Json = {"columns": columns, "header": not no_header, "encoding": encoding}
        options |= {"waive": waive, "choices": choices}
        session.show(escaped(_translated(contents, session.project, **options)), print_yaml)
        return

    def send(route: str, confirm: str | None = None) -> Json:
        query: Json = {"waive": waive, "project": session.project, "confirm": confirm}
        query |= {"column": columns, "header": "false" if no_header else None, "encoding": encoding}
        query |= {"app": app or None, "image": images, "profile": profiles}
        answer = session.api.call("POST", route, *_multipart(contents), **query)
        _print_notes(answer["columns"], answer["notes"])
        return answer

    if preview:
        session.show(send("import/plan/"), plans.show)
        return
    applied = session.confirmed(lambda id_: send("import/", id_), plan_id)
    override_freezes(session, applied, reason)
    for freeze in () if reason else applied.get("freezes", ()):
        terminal.note(freeze, "yellow")
    conclude(session, applied, tell_results)


def _translated(contents: Files, project: str | None, **options: Any) -> list[Any]:
    from placement.importers import files, storing

    imported = files.import_files(contents, **options)
    _print_notes(imported.columns, imported.notes)
    pending = storing.PendingImport(imported, project)
    try:
        return pending.documents(lambda *_: None)
    except Invalid as error:
        raise pending.located(error) from None


def _print_notes(columns: list[Any], notes: list[str]) -> None:
    for source, of_table in groupby(columns, itemgetter("source")):
        meanings = ", ".join(f"{each['heading']}={each['meaning']}" for each in of_table)
        terminal.note(f"{source}: columns: {meanings}")
    for note in notes:
        terminal.note(note, "yellow")


def _multipart(contents: Files) -> tuple[bytes, str]:
    boundary = os.urandom(16).hex()
    body = b""
    for path, data in contents:
        path = terminal.one_line(path).replace('"', "'")
        names = f'name="{path}"; filename="{PurePath(path).name}"'
        head = f"--{boundary}\r\nContent-Disposition: form-data; {names}"
        body += f"{head}\r\n\r\n".encode() + data + b"\r\n"
    return body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"
