"""Values that are legal, but are probably not what their author meant. Plans warn of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import filter as matching
from itertools import pairwise
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from placement.agent.system.shell_names import SHELLS
from placement.engine.admission.changes import Change
from placement.engine.placing.quota import totals
from placement.engine.planning.answers import FieldWarning
from placement.engine.reconcile.budget import share_of
from placement.engine.state.fleet import Fleet
from placement.engine.wording import counted, quantity
from placement.spec.budgets import Budget
from placement.spec.errors import nearest
from placement.spec.events import EVENT_TYPES
from placement.spec.fields import NAME, Document, Ref
from placement.spec.freezes import Freeze
from placement.spec.inventory import Host, Project
from placement.spec.jobs import Job
from placement.spec.outbound import Webhook
from placement.spec.policies import Placement, RolloutStrategy
from placement.spec.run import Run
from placement.spec.services import Secret, Service
from placement.spec.units import format_duration

Found = Iterator[tuple[str, str]]  # a field's path, and what is odd about its value

MOST_WARNINGS = 10  # about one document
LEAST_MEMORY = 2**20
SHORTEST_FREEZE = 300
SHELL_OPERATORS = {"&&", "||", "|", "&", ">", ">>", "<", "2>", "2>&1"}
BARE_VARIABLE = re.compile(r"(?<!\$)\$([A-Z_][A-Z0-9_]*)")
SERVICE_PART = re.compile(rf"\$\{{({NAME})\.(\w{{1,20}})\}}")
ADDRESS_PARTS = ("host", "port", "address", "addresses")


def likely_mistakes(change: Change, now: float) -> dict[Ref, list[FieldWarning]]:
    """Those that the change brings in. One that was stored already is not repeated."""
    warnings = {}
    for document in change.documents:
        if not (found := list(_in_document(document, change.fleet, now))):
            continue
        stored = change.replaced.get(document.ref)
        known = set(_in_document(stored, change.before, now)) if stored else set()
        if new := [each for each in found if each not in known][:MOST_WARNINGS]:
            warnings[document.ref] = [FieldWarning(field=f, message=m) for f, m in new]
    return warnings


def _in_document(document: Document, fleet: Fleet, now: float) -> Found:
    match document:
        case Service():
            yield from _service(document, fleet)
        case Job():
            yield from _job(document, fleet)
        case Placement():
            yield from _spread(document, fleet)
        case RolloutStrategy():
            yield from _steps(document, None)
        case Budget():
            yield from _budget(document, fleet)
        case Host():
            yield from _memory("capacity", document.capacity)
        case Project() if document.quota:
            yield from _quota(document, fleet)
        case Freeze():
            yield from _freeze(document, now)
        case Webhook():
            yield from _webhook(document)
        case Secret(value=str(value)) if value.endswith("\n") and value.count("\n") == 1:
            yield "value", "It ends with a line break, which becomes part of the secret."


def _service(service: Service, fleet: Fleet) -> Found:
    yield from _memory("resources", service.resources)
    if service.run:
        yield from _inside("run", _run(service.run, service.needs))
    if isinstance(service.placement, Placement):
        yield from _inside("placement", _spread(service.placement, fleet))
    if isinstance(service.rollout, RolloutStrategy):
        yield from _inside("rollout", _steps(service.rollout, service.count))


def _job(job: Job, fleet: Fleet) -> Found:
    yield from _memory("resources", job.resources)
    for field, message in _run(job.own_run, job.needs):
        yield job.run_prefix + field, message
    if isinstance(job.placement, Placement):
        yield from _inside("placement", _spread(job.placement, fleet))
    if job.schedule and job.schedule.startswith("* ") and job.schedule.split()[1] != "*":
        yield "schedule", "This is every minute of those hours. For once, give the minute: 0."


def _inside(parent: str, found: Found) -> Found:
    return ((f"{parent}.{field}", message) for field, message in found)


def _memory(field: str, resources: Mapping[str, int]) -> Found:
    if 0 < (size := resources.get("memory", 0)) < LEAST_MEMORY:
        advice = "A bare number is bytes, and m is thousandths of one. Write it like 512Mi or 2Gi."
        yield f"{field}.memory", f"This is {counted(size, 'byte')}. {advice}"


def _run(run: Run, needs: Sequence[str]) -> Found:
    yield from _memory("limits", run.limits or {})
    yield from _misspelt_addresses(run, needs)
    commands = {
        "command": run.command and [*filter(None, [run.entrypoint]), *run.command],
        "ok_to_stop": run.ok_to_stop,
        "health.command": run.health and run.health.command,
        "active.command": run.active and run.active.command,
        "release.command": run.release and run.release.command,
        **{f"hooks.{name}": words for name, words in run.hooks or ()},
    }
    for field, words in commands.items():
        if words and (message := _shell_syntax(words)):
            yield field, message


def _misspelt_addresses(run: Run, needs: Sequence[str]) -> Found:
    """These are no error, since a program may have such placeholders of its own."""
    for field, text in run.texts() if needs else ():
        found = (each for each in SERVICE_PART.finditer(text) if each[1] in needs)
        if odd := next((each for each in found if each[2] not in ADDRESS_PARTS), None):
            hint = nearest(odd[2], ADDRESS_PARTS)
            yield field, f"{odd[0]} is not filled in, so it stays as it is.{hint}"


def _shell_syntax(words: Sequence[str]) -> str:
    if any(PurePosixPath(word).name in SHELLS for word in words):
        return ""
    if operator := next((word for word in words if word in SHELL_OPERATORS), None):
        return (
            f"No shell reads this command, so the program gets {operator} as an argument. "
            "To use a shell, run sh -c with the whole line as one argument."
        )
    if variable := BARE_VARIABLE.search(" ".join(words)):
        name = variable[1][:80]
        return f"No shell reads this command, so ${name} stays as it is. Write ${{{name}}}."
    return ""


def _spread(placement: Placement, fleet: Fleet) -> Found:
    yield from _unknown_label("waves.per", placement.waves.per if placement.waves else None, fleet)
    if not placement.spread or not fleet.hosts.exists.any():
        return
    keys = fleet.label_keys()
    for index, spread in enumerate(placement.spread):
        if spread.key not in keys:
            hint = nearest(spread.key, keys) if index < MOST_WARNINGS else ""
            yield f"spread[{index}].key", f"No host has the label {spread.key}.{hint}"


def _unknown_label(field: str, label: str | None, fleet: Fleet) -> Found:
    if label and fleet.hosts.exists.any() and label not in (keys := fleet.label_keys()):
        yield field, f"No host has the label {label}.{nearest(label, keys)}"


def _budget(budget: Budget, fleet: Fleet) -> Found:
    yield from _unknown_label("per", budget.per, fleet)
    known = {key.name for key in fleet if key.project == budget.project and fleet.wants(key)}
    unknown = [(index, name) for index, name in enumerate(budget.services) if name not in known]
    for index, name in unknown[:MOST_WARNINGS]:
        yield f"services[{index}]", f"There is no service {name}.{nearest(name, known)}"


def _quota(project: Project, fleet: Fleet) -> Found:
    yield from _memory("quota", project.quota)
    asked = totals(fleet, project.name)
    for resource, most in project.quota.items():
        if asked[resource] > most:
            total = quantity(resource, asked[resource])
            message = f"The project already asks for {total}. Nothing stops, but it cannot grow."
            yield f"quota.{resource}", message


def _steps(rollout: RolloutStrategy, count: int | None) -> Found:
    for index, (earlier, later) in enumerate(pairwise(step.to for step in rollout.steps), 1):
        if type(earlier) is type(later):
            shrinks = int(str(later).rstrip("%")) < int(str(earlier).rstrip("%"))
        else:  # a number and a percentage can only be compared for a known count
            shrinks = bool(count) and share_of(later, count or 0) < share_of(earlier, count or 0)
        if shrinks:
            message = (
                f"{later} is less than the {earlier} of the step before, so this step updates "
                "nothing. Each step gives the total that is updated by then."
            )
            yield f"steps[{index}].to", message


def _freeze(freeze: Freeze, now: float) -> Found:
    if freeze.end and freeze.end.timestamp() <= now:
        yield "end", "This is in the past, so the freeze holds nothing."
    if freeze.weekly and freeze.weekly.duration < SHORTEST_FREEZE:
        lasts = format_duration(freeze.weekly.duration)
        yield "weekly.duration", f"It lasts only {lasts}. For hours or days, write 8h or 2d."


def _webhook(webhook: Webhook) -> Found:
    for index, glob in enumerate(webhook.events):
        if not matching(EVENT_TYPES, glob):
            hint = nearest(glob, EVENT_TYPES) if index < MOST_WARNINGS else ""
            yield "events", f'No event has the type "{glob[:80]}".{hint}'
    address = urlsplit(webhook.url or "")
    if address.hostname in ("discord.com", "discordapp.com"):
        expected = "slack" if address.path.endswith("/slack") else "discord"
        if webhook.format != expected:
            yield "format", f"Discord accepts only the format {expected} at this address."
