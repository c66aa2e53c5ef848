"""A plan of any size, as the few pieces that a page shows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from dashboard.display.edit_diffs import TitledDiff, of_edit
from dashboard.display.readable import readable
from placement.engine.wording import counted, listed

DIFFS, DIFF_LINES, LOSSES, WARNINGS = 12, 300, 20, 10
DETAILED, SERVICES = 6, 40  # services shown batch by batch, and shown at all
FIRST_BATCHES, LAST_BATCHES, ACTIONS = 6, 2, 4
ZONES = 12
VERBS = {
    "add": "start",
    "replace": "replace",
    "update": "resize",
    "remove": "stop",
    "halt": "halt",
    "resume": "resume",
}
NOUNS = {
    "HostGroup": "group",
    "PlacementPolicy": "placement policy",
    "RolloutPolicy": "rollout policy",
}

Plain = dict[str, Any]


class Edit(NamedTuple):
    """One change, and all the documents that get it."""

    verb: str
    noun: str
    names: str
    comparisons: tuple[TitledDiff, ...]
    has_secret: bool  # it may differ in a value that is never shown


class ActionGroup(NamedTuple):
    """The actions of one step that have the same verb."""

    verb: str
    actions: list[Plain]
    more: int


class Batch(NamedTuple):
    number: int
    skipped: int  # the batches before it that are not shown
    groups: list[ActionGroup]


@dataclass(frozen=True)
class Forecast:
    service: Plain
    totals: list[tuple[str, int]]
    batches: list[Batch]
    zones: list[tuple[str, int]]
    more_zones: int


@dataclass(frozen=True)
class Outline:
    summary: list[str]
    edits: list[Edit]
    more_edits: int
    forecasts: list[Forecast]
    more_forecasts: int
    losses: list[Plain]
    more_losses: int
    warnings: list[tuple[Plain, Plain]]  # each after the document or service that it is about
    more_warnings: int


def outline(plan: Plain) -> Outline:
    changes, losses = plan["changes"], plan["losses"]
    edits, shown = _edits(
        [each | {side: readable(each[side]) for side in ("before", "after")} for each in changes]
    )
    services = sorted(filter(_matters, plan["services"]), key=_urgency)
    forecasts = [_forecast(each, rank < DETAILED) for rank, each in enumerate(services[:SERVICES])]
    totals = Counter((each["action"], each["kind"]) for each in changes)
    warnings = [(each, warning) for each in changes for warning in each.get("warnings", ())]
    warnings += [(each, {"message": text}) for each in services for text in each["warnings"]]
    return Outline(
        summary=[f"{count_of(kind, number)} to {verb}" for (verb, kind), number in totals.items()],
        edits=edits,
        more_edits=len(changes) - shown,
        forecasts=forecasts,
        more_forecasts=len(services) - len(forecasts),
        losses=losses[:LOSSES],
        more_losses=len(losses[LOSSES:]),
        warnings=warnings[:WARNINGS],
        more_warnings=len(warnings[WARNINGS:]),
    )


def noun_of(kind: str) -> str:
    return NOUNS.get(kind, kind.lower())


def count_of(kind: str, number: int) -> str:
    return counted(number, noun_of(kind)).replace("policys", "policies")


def _edits(changes: list[Plain]) -> tuple[list[Edit], int]:
    """The first few distinct edits, and how many documents they cover."""
    alike: dict[tuple[str, str, tuple[TitledDiff, ...]], list[str]] = {}
    lines = 0
    for change in sorted(changes, key=lambda each: each["action"] == "create"):  # these can wait
        found = of_edit(change)
        key = change["action"], change["kind"], found
        if key not in alike:
            if len(alike) == DIFFS or lines > DIFF_LINES:
                break
            lines += sum(len(field.lines) for each in found for field in each.found.fields)
        alike.setdefault(key, []).append(change["name"])
    edits = [
        Edit(
            verb,
            count_of(kind, len(names)).removeprefix("1 "),
            listed(names),
            found,
            kind in ("Secret", "Webhook"),
        )
        for (verb, kind, found), names in alike.items()
    ]
    return edits, sum(map(len, alike.values()))


def _matters(service: Plain) -> bool:
    troubled = service["outcome"] != "settled" or service["unplaced"] or service["warnings"]
    return bool(troubled or any(service["steps"]))


def _urgency(service: Plain) -> tuple[bool, bool, bool, int]:
    calm = service["outcome"] != "blocked", not service["unplaced"], not service["warnings"]
    return *calm, -sum(map(len, service["steps"]))


def _forecast(service: Plain, detailed: bool) -> Forecast:
    steps = [step for step in service["steps"] if step]
    numbers = list(range(len(steps) if detailed else 0))
    if len(numbers) > FIRST_BATCHES + LAST_BATCHES + 1:
        numbers[FIRST_BATCHES:-LAST_BATCHES] = []
    batches = [
        Batch(number + 1, number - previous - 1, _groups(steps[number]))
        for previous, number in zip([-1, *numbers], numbers, strict=False)
    ]
    zones = list(service.get("zones", {}).items()) if steps else []
    return Forecast(service, _totals(steps), batches, zones[:ZONES], len(zones[ZONES:]))


def _totals(steps: list[list[Plain]]) -> list[tuple[str, int]]:
    """A move is a start and a stop, and counts once."""
    done = Counter((each["action"], each["cause"] == "move") for step in steps for each in step)
    moves = min(done["add", True], done["remove", True])
    totals = Counter(move=moves, start=-moves, stop=-moves)
    for (action, _), number in done.items():
        totals[VERBS[action]] += number
    return list((+totals).items())


def _groups(step: list[Plain]) -> list[ActionGroup]:
    by_verb = defaultdict(list)
    for action in step:
        by_verb[VERBS[action["action"]]].append(action)
    return [
        ActionGroup(verb, each[:ACTIONS], len(each[ACTIONS:])) for verb, each in by_verb.items()
    ]
