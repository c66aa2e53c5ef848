"""Previewing and applying documents. Every edit, from every way in, comes through here."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from placement import clock
from placement.access.actors import Actor
from placement.access.plans import hide_other_projects
from placement.engine.admission.changes import Change, submit
from placement.engine.admission.host_events import HostEvent
from placement.engine.admission.losses import LossKind
from placement.engine.autoscaling.counts import without_tracked_counts
from placement.engine.planning.address_moves import edited_addresses
from placement.engine.planning.answers import Plan
from placement.engine.planning.likely_mistakes import likely_mistakes
from placement.engine.planning.plans import plan
from placement.engine.rollout.states import ENDS_BY_ITSELF
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.errors import Conflict, NeedsConfirmation, NotFound, Outdated
from placement.models import MODELS, Role, Rollout
from placement.operations import guards, sources, uploads
from placement.operations.secrets import check_sizes, login_secrets, secret_versions
from placement.operations.warnings import (
    lost_access,
    warn_of_freezes,
    warn_of_held_scheduling,
    warn_of_routes,
)
from placement.spec.documents import parse_documents
from placement.spec.fields import Document, Ref
from placement.spec.url_logins import extract_logins
from placement.store.addresses import reported_addresses
from placement.store.cache import fleet_now
from placement.store.documents import Applied, store
from placement.store.host_events import store_host_events
from placement.store.rollouts import ran_before_rotation
from placement.store.writing import Write, writing

AnyPlan = TypeVar("AnyPlan", bound=Plan)
Lookup = Callable[[str, str, str], dict[str, Any] | None]  # kind, project, name
# Plain documents, or a function that makes them from the stored ones. That runs under the lock,
# so an edit of one field cannot undo someone else's edit of another.
Documents = Sequence[Any] | Callable[[Lookup], Sequence[Any]]
HostEvents = Mapping[str, HostEvent]  # by name. Each of these hosts must be among the documents
ABSENT, PRESENT = "absent", "*"


def preview(
    *,
    actor: Actor,
    documents: Documents = (),
    deletions: Sequence[Ref] = (),
    host_events: HostEvents | None = None,
    explain: bool = False,
    source: sources.Source | None = None,
) -> Plan:
    """What applying would do. With nothing to apply: what is still to happen to every service."""
    actor.require_somewhere(Role.VIEWER)
    fleet, now = fleet_now(), clock.now()
    parsed = _parse(actor, fleet, documents)
    for ref in [*(document.ref for document in parsed), *deletions]:
        if not actor.may_see(ref):
            actor.require_edit(ref)
    for document in parsed:  # or the answer would tell which projects exist
        for project in vars(document).get("projects", ()):
            actor.require(Role.VIEWER, project)
    # Someone who may only preview must not learn whether a guess at a login is right.
    parsed = extract_logins(parsed, lambda ref: bool(fleet.get(ref)) and not actor.may_edit(ref))
    change = _propose(actor, fleet, parsed, deletions, now, host_events, source)
    everything = not parsed and not deletions
    return _forecast(actor, change, explain=explain, every_service=everything)


def apply(
    *,
    actor: Actor,
    documents: Documents = (),
    deletions: Sequence[Ref] = (),
    host_events: HostEvents | None = None,
    confirm: str | None = None,
    expected: Mapping[Ref, str] | None = None,
    then: Callable[[Write], None] | None = None,
    ask_if: Callable[[Change], bool] | None = None,
    source: sources.Source | None = None,
) -> Applied:
    """Store all of the documents and deletions, or none.

    `confirm` is the id of the plan that was seen. `expected` holds the etags of the versions
    that the edit was based on, or ABSENT or PRESENT. `then` lets another operation add its own
    writes to the transaction. `ask_if` picks further changes that need confirmation.
    """
    actor.require_somewhere(Role.OPERATOR)
    parsed = None if callable(documents) else parse_documents(documents)
    with writing(actor) as write:
        fleet = write.fleet()
        if parsed is None:
            parsed = _parse(actor, fleet, documents)
        else:
            parsed = without_tracked_counts(fleet, parsed)
        for ref in [*(document.ref for document in parsed), *deletions]:
            actor.require_edit(ref)
        _check_versions(expected or {})
        parsed = extract_logins(parsed)
        change = _propose(actor, fleet, parsed, deletions, write.now, host_events, source)
        uploads.require_uploaded(parsed)  # a plan does not ask this, since it uploads nothing
        harmless = change.empty or not (change.losses or confirm or (ask_if and ask_if(change)))
        if harmless or confirm == change.id:
            applied = store(write, fleet, change, parsed)
            store_host_events(write, change, applied)
            applied.warnings = likely_mistakes(change, write.now)
            for ref, why in change.kept.items():
                applied.outcomes[ref] = "kept"
                applied.warnings[ref] = [{"field": "", "message": why}]
            sources.record(source, parsed, change.deletions)
            if then:
                then(write)
            return applied
    forecast = _forecast(actor, change)  # once the lock is released
    if source and source.prune and change.deletions:
        raise NeedsConfirmation(forecast, stale=bool(confirm), effect="delete documents")
    if {loss.kind for loss in change.losses} == {LossKind.ACCESS}:
        raise NeedsConfirmation(forecast, stale=bool(confirm), effect="end tokens or roles")
    raise NeedsConfirmation(forecast, stale=bool(confirm))


def _forecast(actor: Actor, change: Change, **options: bool) -> Plan:
    # A freeze or a release command ends by itself, so the plan shows what follows it.
    passing = Rollout.objects.under_way().filter(waiting_for__in=ENDS_BY_ITSELF)
    for key in map(Key._make, passing.values_list("service__project__name", "service__name")):
        if change.fleet.wants(key):
            change.fleet.amend(key, held=False)
    reported = reported_addresses(edited_addresses(change))
    forecast = plan(change, clock.now(), reported=reported, **options)
    for planned in (each for each in forecast["services"] if "release_command" in each):
        key = Key(planned["project"], planned["name"])
        earlier = Rollout.objects.filter(service__project__name=key.project, service__name=key.name)
        if ran_before_rotation(earlier, change.revised[key]):
            del planned["release_command"]
    warn_of_routes(change.fleet, forecast["services"])
    return shown_to(actor, forecast)


def shown_to(actor: Actor, forecast: AnyPlan) -> AnyPlan:
    """A plan without the projects that the actor may not see, and with freezes noted."""
    hide_other_projects(actor, forecast)
    for edit in forecast["changes"]:
        edit["before"], edit["after"] = map(actor.redacted, (edit["before"], edit["after"]))
    warn_of_held_scheduling(forecast)
    warn_of_freezes(forecast)
    return forecast


def _parse(actor: Actor, fleet: Fleet, documents: Documents) -> list[Document]:
    def stored(kind: str, project: str, name: str) -> dict[str, Any] | None:
        ref = Ref(kind, project if hasattr(MODELS.get(kind), "project") else "", name)
        document = fleet.get(ref) if actor.may_see(ref) else None
        return document.plain() if document and _exists(fleet, ref) else None

    if callable(documents):  # it has seen the present count, so it means any other that it gives
        return parse_documents(documents(stored))
    return without_tracked_counts(fleet, parse_documents(documents))


def _exists(fleet: Fleet, ref: Ref) -> bool:
    return (
        fleet.wants(Key(ref.project, ref.name)) if ref.kind == "Service" else bool(fleet.get(ref))
    )


def _propose(
    actor: Actor,
    fleet: Fleet,
    documents: list[Document],
    deletions: Sequence[Ref],
    now: float,
    host_events: HostEvents | None,
    source: sources.Source | None,
) -> Change:
    for ref in deletions:
        if not _exists(fleet, ref):
            raise NotFound(f"{ref} does not exist.")
    pruned = sources.to_prune(actor, fleet, source, documents)
    deletions = [*deletions, *pruned, *login_secrets(fleet, deletions)]
    versions = secret_versions(actor, documents)
    submitted = partial(submit, fleet, documents, now, secrets=versions, host_events=host_events)
    change = submitted(deletions=deletions)
    if kept := sources.still_used(change, pruned):
        change = submitted(deletions=[ref for ref in deletions if ref not in kept])
        change.kept = kept
    change.losses += sources.as_losses([ref for ref in pruned if ref not in kept])
    change.losses += lost_access(actor, change.deletions)
    guards.check(fleet, change, documents)
    check_sizes(change, documents)
    return change


def _check_versions(expected: Mapping[Ref, str]) -> None:
    for ref, etag in expected.items():
        row = MODELS[ref.kind].named(ref).first()
        if etag == ABSENT:
            if row:
                raise Conflict(f"{ref} already exists.")
        elif not row:
            raise NotFound(f"{ref} does not exist.")
        elif etag not in (PRESENT, row.etag):
            raise Outdated(
                f"{ref} has changed since you read it. Read it again, and redo the edit."
            )
