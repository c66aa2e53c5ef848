"""Each service's part of a plan: its steps, how it ends, and its warnings."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from placement.engine.admission.changes import Change
from placement.engine.admission.impact import is_at_rest
from placement.engine.arrays import Ints, count, mask_of, rows_of
from placement.engine.placing.conditions import refusals
from placement.engine.placing.eligibility import eligibility_of
from placement.engine.placing.waves import waves
from placement.engine.planning import answers
from placement.engine.planning.address_moves import Moves, follow_new_ports, restart_warning
from placement.engine.planning.answers import (
    Eviction,
    ServicePlan,
)
from placement.engine.planning.evictions import evictions_of
from placement.engine.planning.explain import refusals_by_host
from placement.engine.planning.pending import already_pending
from placement.engine.reconcile.forecast import Forecast, ServiceForecast
from placement.engine.reconcile.step_builder import StepBuilder
from placement.engine.reconcile.stepper import step
from placement.engine.reconcile.summary import summarize
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Action, Decision, Key
from placement.engine.traffic import checks
from placement.engine.wording import counted


def service_plans(
    fleet: Fleet,
    keys: Iterable[Key],
    now: float,
    *,
    explain: bool,
    caused_by: Change | None = None,
    warned_of: Moves | None = None,
) -> tuple[list[ServicePlan], list[Eviction]]:
    """Those asked for, any other that lacks room and finds it once they have changed, and any
    that restarts because it uses the port of one of these."""
    asked = set(keys)
    others = [service for service in fleet.services() if service.key not in asked] if asked else []
    short = [service.key for service in others if _lacks_room(fleet, service, now)]
    forecast = Forecast(fleet, [*asked, *short], now)
    unrelated = already_pending(caused_by, forecast) if caused_by else set()
    steps_before = {key: len(forecast.services[key].steps) for key in unrelated}
    moves = follow_new_ports(forecast, forecast.services.keys() - unrelated)
    # Those that step again do so because of a restart.
    unrelated = {key for key, n in steps_before.items() if len(forecast.services[key].steps) == n}
    listed = sorted(
        key
        for key, predicted in forecast.services.items()
        if key in moves or ((key in asked or any(predicted.steps)) and key not in unrelated)
    )
    planned = {key: _service(forecast, key) for key in listed}
    for key, needs in moves.items():
        if untold := needs - (warned_of or {}).get(key, set()):
            planned[key]["warnings"].append(restart_warning(fleet, key, untold))
    for key in listed if explain else ():
        planned[key]["explain"] = refusals_by_host(fleet, key, now)
    return list(planned.values()), evictions_of(forecast, listed)


def _lacks_room(fleet: Fleet, service: StoredService, now: float) -> bool:
    """For a missing instance, or for a move or an update that is blocked."""
    if _is_short(fleet, service, now):
        return True
    return not is_at_rest(fleet, service) and step(fleet, service.key, now).wants_room


def _is_short(fleet: Fleet, service: StoredService, now: float) -> bool:
    hosts, per_host = fleet.instance_table(service.key).host, service.document.per_host
    if not per_host:
        return len(hosts) < (service.document.count or 0)
    accepts = eligibility_of(fleet, service, now).accepts
    return count(accepts.take(hosts)) < per_host * count(accepts)


def _service(forecast: Forecast, key: Key) -> ServicePlan:
    fleet, predicted, ending = forecast.fleet, forecast.services[key], forecast.ending(key)
    end, sets = summarize(ending), ending.sets
    outcome = _outcome(ending, end)
    warnings = _timing_warnings(forecast, key) + _warnings(predicted, ending, end, outcome)
    if ending.progress.position.size:
        warnings[:0] = checks.warnings(ending.service)
    remaining = ~(sets.stopping | sets.lost)
    rows = rows_of(remaining)
    rows = rows[np.argsort(sets.table.order[rows], kind="stable")]
    columns = (
        sets.table.names_of(rows),
        fleet.hosts.names_of(sets.table.host[rows]),
        sets.table.revision[rows].tolist(),
    )
    revision = ending.service.facts.revision
    planned: ServicePlan = {
        "name": key.name,
        "project": key.project,
        "revision": revision,
        "outcome": outcome,
        "message": warnings[-1] if predicted.cut_short else end.message,
        "cut_short": predicted.cut_short,
        "warnings": warnings,
        "budget": {
            "wanted": predicted.wanted,
            "floor": predicted.floor,
            "ceiling": predicted.ceiling,
        },
        "conditions": {name: each._asdict() for name, each in end.conditions.items()},
        "steps": [list(map(_action, step)) for step in predicted.steps]
        if any(predicted.steps)
        else [],
        "instances": [
            {"name": name, "host": host, "revision": number}
            for name, host, number in zip(*columns, strict=True)
        ],
        "unplaced": end.counts.unplaced,
        "refusals": refusals(ending.capacity, revision) if end.counts.unplaced else {},
        "waves": waves(fleet, key, mask_of(sets.table.host[rows], len(fleet.hosts))),
    }
    if zones := _zones(fleet, ending.service, sets.table.host[rows]):
        planned["zones"] = zones
    return planned


def _zones(fleet: Fleet, service: StoredService, hosts: Ints) -> dict[str, int]:
    """The instances on these hosts, by the label that the service spreads over, or else by zone."""
    label = service.placement.spread[0].key if service.placement.spread else "zone"
    _, firsts, sizes = np.unique(
        fleet.hosts.label(label)[hosts], return_index=True, return_counts=True
    )
    values = [fleet.hosts.documents[slot].labels.get(label) for slot in hosts[firsts].tolist()]
    names = [f"no {label}" if value is None else f"{label}={value}" for value in values]
    return {} if values == [None] else dict(sorted(zip(names, sizes.tolist(), strict=True)))


def _action(action: Action) -> answers.Action:
    verb, instance, host, revision, cause, why, _ = action
    shown: answers.Action = {
        "action": verb,
        "instance": instance,
        "host": host,
        "revision": revision,
        "cause": cause,
    }
    return shown | {"why": why} if why else shown


def _outcome(ending: StepBuilder, end: Decision) -> Literal["settled", "waiting", "blocked"]:
    """Instances that find no place are `unplaced`; only those that cannot change are blocked."""
    sets = ending.sets
    stuck = ending.obstacle or sets.n_leaving or count(sets.old & ~sets.deferred)
    if (end.state == "blocked" and stuck) or (ending.behind and sets.n_leaving):
        return "blocked"
    return "waiting" if end.state == "waiting" or ending.actions else "settled"


def _timing_warnings(forecast: Forecast, key: Key) -> list[str]:
    if not forecast.takes_freed_room(key):
        return []
    return [
        "It needs room that other services free as their instances exit. The order of those "
        "exits may change which instance goes to which host."
    ]


def _warnings(
    predicted: ServiceForecast, ending: StepBuilder, end: Decision, outcome: str
) -> list[str]:
    warnings = []
    if predicted.raised:
        warnings.append(f"max_unavailable is raised to 1, because {predicted.raised}.")
    for name in sorted(predicted.limited_by) if any(predicted.steps) else ():
        warnings.append(f"Budget {name} lets fewer of its instances stop at once than its own.")
    if outcome == "blocked":
        warnings.append(f"It cannot finish. {end.message}")
    if end.counts.unplaced and not predicted.cut_short:
        warnings.append(end.conditions["Satisfied"].message)
    sets = ending.sets
    down, lost_at = sets.live & sets.deferred & ~sets.ready, sets.eligibility.lost_at
    due = sets.nobody if lost_at is None else down & np.isfinite(lost_at[sets.table.host])
    if number := count(due):
        warnings.append(
            f"{counted(number, 'instance')} down, and replaced if the host stays silent."
        )
    if number := count(down & ~due):
        warnings.append(
            f"{counted(number, 'instance')} down until the host returns, and not replaced."
        )
    if predicted.cut_short:
        warnings.append(
            f"The forecast stops after {counted(len(predicted.steps), 'step')}, and shows the "
            "service at that point. The change itself goes on; larger batches would "
            "shorten it."
        )
    return warnings
