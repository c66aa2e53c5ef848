"""A plan, for people: what changes, what each service then does, and what to beware of."""

import shlex
from collections import Counter, defaultdict

from dashboard.cli.client import Json
from dashboard.cli.terminal import one_line, qualified, say, some
from dashboard.display.diffs import Diff
from dashboard.display.edit_diffs import of_edit
from placement.engine.wording import counted

MOST_CHANGES, MOST_STEPS, MOST_ROUNDS = 30, 10, 20
SIGNS = {"removed": "-", "added": "+"}
MARKS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
OUTCOMES = {
    "settled": ("settles", None),
    "waiting": ("then waits", "yellow"),
    "blocked": ("is blocked", "red"),
}


def show(plan: Json) -> None:
    if held := plan.get("scheduling_held"):
        say(f"{held}\n", "yellow", bold=True)
    _changes(plan["changes"])
    for kept in plan.get("kept", ()):
        say(one_line(f"Not pruned: {kept['kind']} {qualified(kept)}: {kept['message']}"), "yellow")
    for release in plan.get("releases", ()):
        order = ", then ".join(" + ".join(stage) for stage in release["order"])
        say(f"Release of {qualified(release, 'app')}: {order}\n", bold=True)
    for line in warning_lines(plan["changes"]):
        say(line, "yellow")
    shown = [each for each in plan["services"] if _is_worth_showing(each)]
    for service in shown:
        _service(service)
    for job in plan.get("jobs", ()):
        say(one_line(f"{qualified(job)}: {job['message']}"))
        for warning in job["warnings"]:
            say(f"  warning {one_line(warning)}", "yellow")
    if quiet := len(plan["services"]) - len(shown):
        say(f"{counted(quiet, 'service')} with nothing to do.")
    _evictions(plan)
    for loss in plan["losses"]:
        say(loss_line(loss), "red", bold=True)
    if not plan["changes"]:
        say("No document changes." if plan["id"] else "Nothing was changed.")
    else:
        needs = " It needs confirmation." if plan["needs_confirmation"] else ""
        say(f"Plan {plan['id']}: {counted(len(plan['changes']), 'change')}.{needs}", bold=True)


def _evictions(plan: Json) -> None:
    for each in plan.get("evictions", ()):
        name = qualified(each, "instance")
        say(one_line(f"Evicts {name} from {each['host']}. {each['why']}."), "yellow")
    if hidden := plan.get("hidden_evictions"):
        say(f"Evicts {counted(hidden, 'instance')} of other projects.", "yellow")


def loss_line(loss: Json) -> str:
    return one_line(f"! {qualified(loss, 'service')}: {loss['message']}")


def warning_lines(documents: list[Json]) -> list[str]:
    """For the changes of a plan, or the results of an apply."""
    lines = [
        _warning_line(each, warning) for each in documents for warning in each.get("warnings", ())
    ]
    rest = len(lines[MOST_CHANGES:])
    return lines[:MOST_CHANGES] + ([f"And {counted(rest, 'more warning')}."] if rest else [])


def _warning_line(document: Json, warning: Json) -> str:
    parts = (
        f"Warning: {document['kind']} {qualified(document)}",
        warning["field"],
        warning["message"],
    )
    return one_line(": ".join(filter(None, parts)))


def _changes(changes: list[Json]) -> None:
    for change in changes[:MOST_CHANGES]:
        mark, colour = MARKS[change["action"]]
        say(f"{mark} {change['kind']} {qualified(change)}", colour)
        if change["action"] == "update":
            show_edit(change)
    rest = Counter((change["action"], change["kind"]) for change in changes[MOST_CHANGES:])
    for (action, kind), number in rest.items():
        say(f"{MARKS[action][0]} {counted(number, f'more {kind}')}", MARKS[action][1])
    if changes:
        say()


def show_edit(change: Json) -> None:
    for against, found in of_edit(change):
        if against:
            say(f"  {against}:")
        _fields(found)


def _fields(changed: Diff) -> None:
    for field, lines in changed.fields:
        sides = {line.change: line.text for line in lines}
        if len(sides) == len(lines) and sides.keys() <= {"removed", "added"}:
            old, new = (sides.get(side, "(unset)") for side in ("removed", "added"))
            say(one_line(f"    {field}: {old} -> {new}"))
            continue
        say(one_line(f"    {field}:"))
        for line in lines:
            say(one_line(f"      {SIGNS.get(line.change, ' ')} {line.text}"))
    if changed.more:
        say(f"    and {counted(changed.more, 'more field')}")


def _is_worth_showing(service: Json) -> bool:
    troubled = service["outcome"] != "settled" or service["conditions"]["Misconfigured"]["status"]
    parts = ("steps", "warnings", "release_command")
    return troubled or any(map(service.get, parts)) or "explain" in service


def _service(service: Json) -> None:
    steps, budget = service["steps"], service["budget"]
    ending, colour = OUTCOMES[service["outcome"]]
    heading = f"{qualified(service)}, revision {service['revision']}"
    say(f"{heading}: {counted(len(steps), 'step')}, {ending}", colour, bold=True)
    if steps and budget["wanted"]:
        floor, ceiling = budget["floor"], budget["ceiling"]
        say(f"  budget  at least {floor:,} available, at most {ceiling:,} in all")
    if command := service.get("release_command"):
        say(f"  first   run once: {one_line(shlex.join(command))}")
    for number, step in enumerate(steps, 1):
        if number < MOST_STEPS or number == len(steps):
            say(f"  {f'step {number}':<7} {_step(step)}")
        elif number == MOST_STEPS:
            say("  ...")
    hosts = Counter(instance["host"] for instance in service["instances"])
    where = [
        host if number == 1 else f"{host} ({number})" for host, number in sorted(hosts.items())
    ]
    say(f"  end     {counted(hosts.total(), 'instance')}{f' on {some(where)}' if hosts else ''}")
    if service["outcome"] == "waiting" or service["conditions"]["Misconfigured"]["status"]:
        say(f"  {one_line(service['message'])}", "yellow")
    for warning in service["warnings"]:
        say(f"  warning {one_line(warning)}", "yellow")
    for host, refusals in service.get("explain", {}).items():
        say(f"  {host}: {one_line(verdict(refusals))}")
    say()


def _step(step: list[Json]) -> str:
    by_verb = defaultdict(list)
    for action in step:
        by_verb[action["action"]].append(f"{action['instance']} on {action['host']}")
    return (
        one_line("; ".join(f"{verb} {some(each, 3)}" for verb, each in by_verb.items())) or "wait"
    )


def verdict(refusals: list[Json]) -> str:
    return "; ".join(f"{each['message']} ({each['detail']})" for each in refusals) or "fits"


def show_host_rollout(plan: Json) -> None:
    for number, each in enumerate(plan["rounds"][:MOST_ROUNDS], 1):
        wave = f"wave {each['wave']}" if each["wave"] else "canary"
        instances = [f"{each[verb]:,} {verb}" for verb in ("moved", "stopped") if each[verb]]
        effect = f" ({', '.join(instances)})" if instances else ""
        say(f"  {f'round {number}':<9} {wave:<7} {some(each['hosts'])}{effect}")
    if plan["cut_short"] or len(plan["rounds"]) > MOST_ROUNDS:
        say("  ...")
    if current := plan["up_to_date"]:
        say(f"Up to date: {some(current)}.")
    by_reason: dict[str, list[str]] = {}
    for each in plan["left_out"]:
        by_reason.setdefault(each["reason"], []).append(each["host"])
    for reason, names in by_reason.items():
        say(one_line(f"Left out: {some(names)}. {reason}"), "yellow")
    for warning in plan["warnings"]:
        say(one_line(f"Warning: {warning}"), "yellow")
    _evictions(plan)
    for loss in plan["losses"]:
        say(loss_line(loss), "red", bold=True)
    rounds = ("more than " if plan["cut_short"] else "") + counted(len(plan["rounds"]), "round")
    size = f"{counted(len(plan['hosts']), 'host')} in {rounds}"
    say(f"{size}, at most {plan['max_hosts']:,} at once.", bold=True)
