"""Turning a rollout back: to which revision, and with which of the service's other fields."""

from dataclasses import replace
from typing import Any

from placement.engine.admission.data_loss import passed_over
from placement.engine.admission.impact import dependents
from placement.engine.admission.merging import with_fields
from placement.engine.admission.needs import cycle
from placement.engine.admission.references import problems_of
from placement.engine.rollout.states import Event, rolled_back_with
from placement.engine.state.addresses import needs_used_by, no_stable_address
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Key, Revision
from placement.engine.wording import listed
from placement.errors import Conflict
from placement.models import ReleaseMember, Rollout, Service
from placement.operations import guards
from placement.spec import services as spec
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid
from placement.spec.fields import plain_resources
from placement.store import rollouts
from placement.store.documents import Ids
from placement.store.kept_data import assign_to_present
from placement.store.writing import Write


def roll_back(write: Write, fleet: Fleet, service: Service, rollout: Rollout, cause: str) -> None:
    """Make the last good revision the target. The rollout stays under way until that is reached."""
    stored = fleet.service(service.key)
    target = good = stored.facts.revisions[service.last_good or 0]
    # With the same code on both sides it was the new secret that failed, so the old one stays.
    if (good.run, good.resources) != (stored.target.run, stored.target.resources):
        target = with_current_secrets(fleet, stored, good)
    go_back_to(write, fleet, service, target, rollout.fields_before, code_of=good.number)
    rollout.deadline_at, rollout.deadline_left, rollout.best = None, None, 0
    rollout.fields_before, rollout.failures_since = {}, write.moment
    write.update(rollout, "deadline_at", "deadline_left", "best", "fields_before", "failures_since")
    where = f"to revision {target.number}"
    if target is not good:
        where += f", which is revision {good.number} with the current secrets"
    news = "reverting", f"is rolling back {where}. {cause}"
    changes: dict[str, Any] = {"cause": cause, "reverting_to": target.number}
    rollouts.fire(write, rollout, Event.ROLL_BACK, f"Rolling back {where}.", news=news, **changes)


def take_member_back(write: Write, fleet: Fleet, member: ReleaseMember, rollout: Rollout) -> None:
    """Take the service to what it ran before the release. `rollout` is its latest."""
    service, release = rollout.service, member.release
    cause = rolled_back_with(release.id, release.app, release.cause)
    last_good_was_before = member.from_revision == service.last_good
    # A first deploy has nothing to go back to, even once it has been restarted.
    is_its_deploy = rollout.kind == Rollout.Kind.DEPLOY or member.from_revision is None
    if rollout.under_way and last_good_was_before and is_its_deploy:
        give_up(write, fleet, rollout, cause)
        return
    old = service.revisions.get(number=member.from_revision or 0).value()
    member.undo = begin_undo(write, fleet, service, old, member.fields_before)
    member.save(update_fields=["undo"])


def give_up(write: Write, fleet: Fleet, rollout: Rollout, cause: str) -> None:
    """End a rollout for another service's fault, whatever its own `on_failure` says."""
    service = rollout.service
    if service.last_good not in (None, service.revision):
        roll_back(write, fleet, service, rollout, cause)
        return
    if rollout.paused:
        rollouts.fire(write, rollout, Event.RESUME, "Resuming.")
    rollouts.fire(write, rollout, Event.FAIL, f"It was not started. {cause}", cause=cause)


def begin_undo(
    write: Write, fleet: Fleet, service: Service, old: Revision, fields: dict[str, Any]
) -> Rollout:
    """Start a new rollout, to the code of `old` with the current secrets.

    It refuses nothing, since the scheduler calls it too, with nobody there to answer. A person's
    undo adds its own checks of volumes, needs, grants and quota.
    """
    previous, target = (
        service.revision,
        with_current_secrets(fleet, fleet.service(service.key), old),
    )
    go_back_to(write, fleet, service, target, fields, code_of=old.number)
    if target is old:  # old code with new secrets is not good until its rollout succeeds
        rollouts.steer(write, service, last_good=old.number)
    undone = rollouts.Target(service.key, target.number, previous)
    return rollouts.begin(write, service, undone, Rollout.Kind.UNDO)


def with_current_secrets(fleet: Fleet, service: StoredService, old: Revision) -> Revision:
    """The old revision itself, or a new one if any of its secrets has changed since."""
    project, facts = service.key.project, service.facts
    secrets = {name: fleet.secret_version(project, name) or n for name, n in old.secrets.items()}
    if facts.revision == facts.last_good:  # a rotation that it has rolled back is not tried again
        secrets |= {name: n for name, n in service.target.secrets.items() if name in secrets}
    return (
        old
        if secrets == old.secrets
        else replace(old, number=facts.last_revision + 1, secrets=secrets)
    )


def go_back_to(
    write: Write,
    fleet: Fleet,
    service: Service,
    target: Revision,
    fields: dict[str, Any],
    *,
    code_of: int,
) -> None:
    """Aim at that revision, and restore those of `fields` that can still be restored.

    `target` is the revision `code_of`, or a copy of it. The needs that it uses come back with it.
    """
    stored = fleet.service(service.key)
    code = {
        "run": target.run and target.run.plain(),
        "resources": plain_resources(dict(target.resources)),
    }
    # A route needs a port. And only a person, after confirming, makes a service give up its data.
    routeless = {} if target.run and target.run.port else {"expose": None}
    plain = stored.document.plain() | code | routeless
    if not fields.get("stateful") or passed_over(fleet, service.key):
        fields = {name: old for name, old in fields.items() if name != "stateful"}
    document = parse_value(spec.Service, _without_nulls(plain))
    for some in [fields, *({name: old} for name, old in fields.items())] if fields else ():
        document = _if_valid(fleet, stored, document, some) or document
    document = _with_needs_of(fleet, stored, document, code_of)
    rollouts.set_target_revision(write, service, target, skip_steps=True)
    before, after = stored.document.plain(), document.plain()
    if restored := [n for n in before | after if before.get(n) != after.get(n) and n not in code]:
        columns = Service.columns_for(document, after, Ids()) | {"revision": target.number}
        rollouts.steer(write, service, **columns)
        if "stateful" in restored:
            assign_to_present(write, fleet, service.key)
        write.send_orders(service.instances.values_list("host_id", flat=True))
        write.mark_keys_due(dependents(fleet, service.key))
    also = f", and restored its {listed(restored, 10)}" if restored else ""
    message = f"Rolled back {service.name} to revision {target.number}{also}."
    write.record("service.updated", service.ref, message, before, after)


def _with_needs_of(
    fleet: Fleet, stored: StoredService, document: spec.Service, number: int
) -> spec.Service:
    """With the needs that this revision uses, and without those that came for the present one's
    placeholders. Needs that only set an order stay as they are."""
    had, leaving = stored.facts.earlier_needs.get(number, ()), stored.target.run
    unused = (leaving.addressed | leaving.listed).difference(had) if leaving else set()
    if document.run:
        unused -= document.run.addressed | document.run.listed
    document = with_fields(document, needs=tuple(n for n in document.needs if n not in unused))
    for name in needs_used_by(stored, number):
        if name not in document.needs:
            more = {"needs": [*document.needs, name]}
            document = _if_valid(fleet, stored, document, more) or document
    return document


def require_needs(fleet: Fleet, stored: StoredService, number: int) -> None:
    """A person's undo is refused if the old code would not find a service that it uses."""
    for name in needs_used_by(stored, number):
        key, subject = Key(stored.key.project, name), f"Revision {number} of {stored.key.name}"
        if not fleet.wants(key):
            raise Conflict(f"{subject} uses {name}, which was deleted. Apply {name} again first.")
        fault = no_stable_address(fleet.service(key).document)
        if fault and name in stored.revision(number).addressed:
            raise Conflict(f"{subject} uses the address of {name}, so that must {fault[1]}.")


def _if_valid(
    fleet: Fleet, stored: StoredService, base: spec.Service, fields: dict[str, Any]
) -> spec.Service | None:
    """None if these fields would name a policy that is gone, a route that is taken, or the like."""
    try:
        document = parse_value(spec.Service, _without_nulls(base.plain() | fields))
    except Invalid:
        return None
    if document.scaling and document.count is not None:
        document = document.model_copy(update={"count": document.scaling.clamp(document.count)})
    return (
        document if _problems(fleet, stored, document) <= _problems(fleet, stored, base) else None
    )


def _problems(fleet: Fleet, stored: StoredService, document: spec.Service) -> set[tuple[str, str]]:
    trial = fleet.copy()
    trial.put_service(document, stored.facts)
    circular = {("needs", "cycle")} if cycle(trial, [stored.key]) else set()
    too_much = {("", each) for each in guards.quotas.excess(fleet, trial, stored.key.project)}
    found = {(each.field, each.message) for each in problems_of(trial, document, stored.document)}
    return found | set(guards.findings(trial, document)) | circular | too_much


def _without_nulls(plain: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in plain.items() if value is not None}
