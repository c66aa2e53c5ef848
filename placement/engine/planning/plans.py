"""What a change would do, step by step, as the JSON that the API and the command line show."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from placement.engine.admission.changes import Change, submit
from placement.engine.admission.impact import runs_on, with_dependents
from placement.engine.admission.instance_limit import require_bounded
from placement.engine.admission.merging import with_fields
from placement.engine.arrays import Mask, count
from placement.engine.autoscaling.counts import without_tracked_counts
from placement.engine.planning.address_moves import host_moves, restart_warning, with_restarts
from placement.engine.planning.answers import (
    Edit,
    FieldWarning,
    Json,
    Plan,
    Supposition,
)
from placement.engine.planning.host_selection import chosen_hosts
from placement.engine.planning.jobs import awaited_jobs, planned_jobs
from placement.engine.planning.likely_mistakes import likely_mistakes
from placement.engine.planning.releases import add_release_commands, planned_releases, warn_of_needs
from placement.engine.planning.revisions import revision_change
from placement.engine.planning.service_plans import service_plans
from placement.engine.planning.snapshots import load_snapshot
from placement.engine.planning.trials import drain_hosts, lose_hosts
from placement.engine.state.fleet import Fleet
from placement.engine.state.outage import is_outage
from placement.engine.state.values import Key
from placement.spec.fields import Document, Ref
from placement.spec.services import Secret
from placement.spec.url_logins import extract_logins


def plan(
    change: Change,
    now: float,
    *,
    explain: bool = False,
    every_service: bool = False,
    reported: Mapping[Key, str] | None = None,
) -> Plan:
    """`reported` has the addresses that agents report for services, which only a server knows."""
    moves = host_moves(change, reported or {})
    whole = with_restarts(change, moves)
    keys = whole.fleet.keys() if every_service else whole.affected
    mistakes = likely_mistakes(change, now)
    caused_by = None if every_service else whole
    services, evictions = service_plans(
        whole.fleet, keys, now, explain=explain, caused_by=caused_by, warned_of=moves
    )
    planned: Plan = {
        "id": change.id,
        "needs_confirmation": bool(change.losses),
        "losses": [
            {"project": key.project, "service": key.name, "message": message}
            for key, _, message in change.losses
        ],
        "changes": [
            *(
                _edit(change, ref, after, mistakes.get(ref))
                for ref, after in _written(change).items()
            ),
            *(_edit(change, ref, None) for ref in change.deletions),
        ],
        "services": services,
    }
    if evictions:
        planned["evictions"] = evictions
    for each in services if moves else ():
        if needs := moves.get(key := Key(each["project"], each["name"])):
            each["warnings"].append(restart_warning(change.fleet, key, needs))
    warn_of_needs(change, planned["services"])
    add_release_commands(change, planned["services"])
    if releases := planned_releases(change):
        planned["releases"] = releases
    if change.kept:
        planned["kept"] = [
            {"kind": kind, "project": project, "name": name, "message": why}
            for (kind, project, name), why in change.kept.items()
        ]
    if jobs := planned_jobs(change, now):
        planned["jobs"] = jobs
    return planned


def offline_plan(
    snapshot_documents: Sequence[Document], change_documents: Sequence[Document], *, explain: bool
) -> Plan:
    snapshot_documents = extract_logins(snapshot_documents)
    # A fleet holds no secret's value, so only here can one be seen to be the same as before.
    known = [each for each in snapshot_documents if isinstance(each, Secret)]
    without_value = {each.ref for each in known if each.value is None}
    documents = [
        with_fields(each, value=None) if each.kind == "Secret" and each in known else each
        for each in extract_logins(change_documents, without_value.__contains__)
    ]
    stored = load_snapshot(snapshot_documents)
    require_bounded(Fleet(), stored)
    change = submit(stored, without_tracked_counts(stored, documents), 0.0)
    return plan(change, 0.0, explain=explain, every_service=True)


def what_if(
    fleet: Fleet,
    now: float,
    *,
    hosts: Sequence[str] = (),
    selector: str | None = None,
    event: Literal["lose", "drain"],
) -> Supposition:
    """The plan for draining hosts, or for losing them for longer than any `when_lost`."""
    names = chosen_hosts(fleet, hosts, selector)
    after, slots = fleet.copy(), [fleet.hosts.slots[name] for name in names]
    if event == "drain":
        drain_hosts(after, slots)
    else:
        lose_hosts(after, slots, now)
    there = fleet.hosts.named(names)
    keys = [key for key in fleet if runs_on(fleet, key, there)]
    forecast = _what_if_plan(after, with_dependents(after, keys), now)
    if event == "drain" and (jobs := awaited_jobs(fleet, set(names))):
        forecast["jobs"] = jobs
    warnings = _outage_warnings(fleet, there) if event == "lose" else []
    return {**forecast, "hosts": names, "warnings": warnings}


def _outage_warnings(fleet: Fleet, falling_silent: Mask) -> list[str]:
    hosts = fleet.hosts
    counted_hosts = hosts.has_agent & (hosts.lost_at == np.inf)
    silent, total = count(counted_hosts & (falling_silent | ~hosts.reachable)), count(counted_hosts)
    if not is_outage(silent, total):
        return []
    return [
        f"{silent:,} of {total:,} hosts would be silent. If that happens at once, Berth takes it "
        "for a network fault, and replaces nothing until an administrator declares them lost. "
        "This plan shows what follows that."
    ]


def rebalance_plan(fleet: Fleet, key: Key, now: float) -> Plan:
    after = fleet.copy()
    after.amend(key, rebalance=True)
    return _what_if_plan(after, with_dependents(after, [key]), now)


def _what_if_plan(fleet: Fleet, keys: list[Key], now: float) -> Plan:
    services, evictions = service_plans(fleet, keys, now, explain=False)
    planned: Plan = {
        "id": "",
        "needs_confirmation": False,
        "losses": [],
        "changes": [],
        "services": services,
    }
    if evictions:
        planned["evictions"] = evictions
    return planned


def _written(change: Change) -> dict[Ref, Json]:
    hosts = (change.fleet.get(Ref("Host", "", name)) for name in change.host_events)
    return change.plain_after | {host.ref: host.plain() for host in hosts if host}


def _edit(
    change: Change, ref: Ref, after: Json | None, warnings: list[FieldWarning] | None = None
) -> Edit:
    before = change.plain_before.get(ref)
    event = change.host_events.get(ref.name) if ref.kind == "Host" else None
    edit: Edit = {
        "kind": ref.kind,
        "project": ref.project,
        "name": ref.name,
        "action": "delete" if after is None else "update" if before else "create",
        "before": before,
        "after": after | ({event: True} if event else {}) if after else None,
    }
    if warnings:
        edit["warnings"] = warnings
    if ref.kind == "Service" and after:
        key = Key(ref.project, ref.name)
        target = change.fleet.service(key).target
        if not before or target.number != change.before.service(key).facts.revision:
            edit["revision"] = revision_change(change.before, key, target)
    return edit
