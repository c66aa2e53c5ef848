"""Finds the Compose and Kamal files among an import's files, and what belongs to them."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress

from placement.importers.batch import Batch
from placement.importers.docker.attachments import (
    INCOMPLETE,
    Attachments,
    Fetch,
    File,
    joined,
    with_line_feeds,
)
from placement.importers.docker.compose import reader as compose
from placement.importers.docker.containers import Choices
from placement.importers.docker.kamal import reader as kamal
from placement.spec.errors import Invalid

OTHER_FORMATS = (".yaml", ".yml", ".json", ".csv", ".tsv", ".xlsx", ".ini")
START = 2**16  # a file's format shows within this many bytes


def project_folder(name: str, data: bytes, encoding: str) -> str | None:
    """The folder in which a Compose or Kamal file's paths start. None for any other file."""
    found = _format(name, data, encoding)
    return found and (kamal.root_of(name) if found == "Kamal" else posixpath.dirname(name))


def translate_apps(
    files: Sequence[File], encoding: str, choices: Choices, batch: Batch
) -> tuple[list[File], set[str]]:
    """Gives the files that are left for other readers, and the names that can take an image."""
    attachments = Attachments(files, encoding)
    services = _translate(attachments, choices, batch)
    if not attachments.used:
        return list(files), services
    left = []
    for name, data in files:
        if joined(name) in attachments.used:
            if data != attachments.files[joined(name)]:
                batch.reject(name, "Two files have this name. Use the command line for these.")
        elif name.lower().endswith(OTHER_FORMATS):
            left.append((name, data))
        else:
            batch.note(name, "", "Left out: no service uses it. Variables come only from .env.")
    return left, services


def with_named_files(
    files: Sequence[File], encoding: str, choices: Choices, fetch: Fetch
) -> list[File]:
    """These files, and those that they name. The import itself reports any mistake in them."""
    attachments = Attachments(files, encoding, fetch)
    with suppress(Invalid):
        _translate(attachments, choices, Batch(["all"]))
    given = {joined(name) for name, _ in files}
    named = [(name, attachments.files[name]) for name in attachments.used if name not in given]
    sent = {*given, *attachments.used}
    # Flag each folder that is sent only in part, or the server would mount that part as the whole.
    marks = [
        (f"{folder}/{INCOMPLETE}", b"")
        for folder in sorted(attachments.unfetched)
        if any(name.startswith(f"{folder}/") for name in sent)
    ]
    return [*files, *named, *marks]


def _translate(attachments: Attachments, choices: Choices, batch: Batch) -> set[str]:
    formats = {
        name: _format(name, d, attachments.encoding) for name, d in attachments.files.items()
    }
    of_compose, of_kamal = ([n for n in formats if formats[n] == f] for f in ("Compose", "Kamal"))
    services: set[str] = set()
    for paths in compose.projects(of_compose, attachments):
        services |= compose.translate(paths, attachments, choices, batch)
    for paths in kamal.projects(of_kamal):
        services |= kamal.translate(paths, attachments, choices, batch)
    return services


def _format(name: str, data: bytes, encoding: str) -> str | None:
    if posixpath.splitext(name)[1].lower() in (".csv", ".tsv", ".xlsx", ".ini"):
        return None
    text = data[:START].decode(encoding, errors="replace").removeprefix("\ufeff")
    if "\ufffd" in text[:-4] or "\0" in text:
        return None  # the reader of other formats says what is wrong with it
    text = with_line_feeds(text)
    if kamal.is_kamal(name, text):
        return "Kamal"
    return "Compose" if compose.is_compose(name, text) else None
