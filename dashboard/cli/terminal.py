"""Everything that is printed passes through here, so users' text never acts on the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from placement.engine.wording import name_of

# Control codes other than tab and line feed, marks that reorder text, and halves of characters.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")


def say(text: object = "", colour: str | None = None, *, bold: bool | None = None) -> None:
    click.secho(plain(text), fg=colour, bold=bold)


def note(text: object, colour: str | None = None) -> None:
    click.secho(plain(text), fg=colour, err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2 if is_terminal() else None))


def print_file(text: str) -> None:
    """Redirected, it arrives unchanged, to be read back."""
    click.echo(plain(text.replace("\r\n", "\n")) if is_terminal() else text.encode(), nl=False)


def is_terminal() -> bool:
    return sys.stdout.isatty()


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    capitals = [heading.upper() for heading in headings]
    columns = [list(map(cell, column)) for column in zip(capitals, *rows, strict=True)]
    layout = "  ".join(f"%-{max(map(len, column))}s" for column in columns)
    lines = [indent + (layout % row).rstrip() for row in zip(*columns, strict=True)]
    click.secho(lines[0], bold=True)
    click.echo("".join(f"{line}\n" for line in lines[1:]), nl=False)


def cell(value: object) -> str:
    if isinstance(value, str):
        text = value
    elif isinstance(value, bool):
        text = "yes" if value else "no"
    elif isinstance(value, dict):
        text = ",".join(f"{name}={each}" for name, each in value.items())
    elif isinstance(value, list):
        text = ",".join(map(str, value))
    else:
        text = "" if value is None else str(value)
    return (text if text.isprintable() else one_line(text)) or "-"


def some(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def qualified(thing: dict[str, Any], field: str = "name") -> str:
    """The name in that field, after its project's unless that is the default."""
    return name_of((thing.get("project") or "", thing[field]))


def project_option(thing: dict[str, Any]) -> str:
    """For the end of a suggested command."""
    return "" if thing["project"] == "default" else f" -p {thing['project']}"


def moment(text: str | None) -> str | None:
    """A time from the API, to the second."""
    return text and text[:19].replace("T", " ")


def say_message(answer: dict[str, Any]) -> None:
    say(answer["message"])
