"""Figures and names, as messages show them."""

from collections.abc import Sequence

from placement.spec.units import BINARY, format_quantity


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], limit: int = 3) -> str:
    """Such as: a and b; a, b and c; a, b, c and 4 more."""
    shown = [*names[:limit], f"{len(names) - limit:,} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quantity(resource: str, value: int) -> str:
    """Exact where that is short, and otherwise rounded to a binary unit."""
    text = format_quantity(resource, value)
    if resource == "cpu" or len(text) <= 7:
        return text
    suffix, scale = next(unit for unit in reversed(BINARY.items()) if value >= unit[1])
    return f"{value / scale:.2f}{suffix}"


def command(words: str, project: str) -> str:
    """A command line that a message suggests."""
    return f"`berth {words}`" if project == "default" else f"`berth {words} -p {project}`"


def name_of(key: tuple[str, str]) -> str:
    """Such as shop/web, or just web in the default project."""
    project, name = key
    return name if project in ("default", "") else f"{project}/{name}"
