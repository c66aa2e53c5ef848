"""An edit as diffs. A new revision is compared with each one that instances run now."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dashboard.display.diffs import Diff, diff

Plain = dict[str, Any]
REVISED = ("run", "resources")  # the fields of a service that make a revision


class TitledDiff(NamedTuple):
    against: str  # empty for the stored document
    found: Diff


def of_edit(edit: Mapping[str, Any]) -> tuple[TitledDiff, ...]:
    before, after, revision = edit["before"], edit["after"], edit.get("revision")
    if not after:
        return ()
    if not (before and revision and revision["replaces"]):
        return _of_documents(before, after)
    [first, *others] = revision["replaces"]
    if not others and all(first["content"].get(name) == before.get(name) for name in REVISED):
        return _of_documents(before | first["content"], after | revision["content"])
    old, new = ({k: v for k, v in each.items() if k not in REVISED} for each in (before, after))
    return *of_revision(revision), *_of_documents(old, new, "Its other settings")


def of_revision(revision: Any) -> list[TitledDiff]:
    return [
        TitledDiff(
            against(each["number"], each["instances"]), diff(each["content"], revision["content"])
        )
        for each in revision["replaces"]
    ]


def against(number: int, instances: int) -> str:
    running = "1 instance runs" if instances == 1 else f"{instances:,} instances run"
    return f"From revision {number}" + (f", which {running}" if instances else "")


def _of_documents(before: Plain | None, after: Plain, against: str = "") -> tuple[TitledDiff, ...]:
    found = diff(before, after)
    return (TitledDiff(against, found),) if found.fields else ()
