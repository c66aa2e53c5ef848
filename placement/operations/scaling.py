"""Changing how many instances a service has, and where they are, without a rollout."""

from collections.abc import Callable
from math import ceil
from typing import Any

from placement import clock
from placement.access.actors import Actor
from placement.engine.admission import adjustments
from placement.engine.admission.changes import Change
from placement.engine.planning.plans import rebalance_plan
from placement.engine.state.values import Key
from placement.errors import Conflict, NotFound
from placement.models import Service
from placement.operations import documents
from placement.operations.rollouts import operating
from placement.spec.errors import nearest
from placement.spec.fields import Ref
from placement.spec.services import Service as ServiceDocument
from placement.spec.units import format_duration
from placement.store.cache import fleet_now
from placement.store.writing import Write

AskIf = Callable[[Change], bool] | None


def stops_every_instance(change: Change) -> bool:
    return any(
        not (each.count or each.per_host)
        and len(change.before.instance_table(Key(each.project, each.name)))
        for each in change.documents
        if isinstance(each, ServiceDocument)
    )


def scale(
    *, actor: Actor, key: Key, count: int, confirm: str | None = None, ask_if: AskIf = None
) -> str:
    """Set the count, or for a `per_host` service the number on each host, and say the result."""
    scaled = _with_count(actor, key, count)
    documents.apply(actor=actor, documents=scaled, confirm=confirm, ask_if=ask_if)
    stored = actor.find(Ref("Service", *key))
    if stored.count is None:
        return f"Scaled to {stored.per_host:,} on each host."
    bounded = "" if stored.count == count else ", the limit of its scaling"
    return f"Scaled to {stored.count:,}{bounded}."


def preview_scale(*, actor: Actor, key: Key, count: int) -> documents.Plan:
    return documents.preview(actor=actor, documents=_with_count(actor, key, count))


def _with_count(actor: Actor, key: Key, count: int) -> documents.Documents:
    def scaled(_: documents.Lookup) -> list[dict[str, Any]]:
        document = actor.find(Ref("Service", *key)).document()
        return [document.plain() | {"count" if document.per_host is None else "per_host": count}]

    return scaled


def adjust(
    *, actor: Actor, key: Key, name: str, confirm: str | None = None, ask_if: AskIf = None
) -> str:
    """Make a named adjustment, as an alarm does, and say what came of it.

    During the cooldown nothing changes, and that is no error: alarms repeat themselves.
    """
    ref, outcome, cooldown = Ref("Service", *key), "", 0.0

    def adjusted(_: documents.Lookup) -> list[dict[str, Any]]:
        nonlocal outcome, cooldown
        service = actor.find(ref)
        actor.require_edit(ref)
        document = service.document()
        adjustment = _adjustment(document, name)
        count = adjustments.adjusted(document.count, adjustment, document.scaling)
        if (left := service.cooldown_until - clock.now()) > 0:
            outcome = (
                f"Unchanged at {document.count}: cooling down for {format_duration(ceil(left))}."
            )
        elif count == document.count:
            outcome = f"Unchanged at {count}."
        else:
            outcome = f"Scaled from {document.count} to {count}."
            own = adjustment.cooldown
            cooldown = document.scaling.cooldown if own is None else own
            return [document.plain() | {"count": count}]
        return []

    def cool_down(write: Write) -> None:
        if cooldown:
            service = Service.objects.filter(project__name=key.project, name=key.name)
            service.update(cooldown_until=write.now + cooldown)

    documents.apply(actor=actor, documents=adjusted, confirm=confirm, then=cool_down, ask_if=ask_if)
    return outcome


def _adjustment(service: Any, name: str) -> Any:
    named = {each.name: each for each in service.scaling.adjustments} if service.scaling else {}
    if name not in named:
        raise NotFound(f"{service.name} has no adjustment {name}.{nearest(name, named)}")
    return named[name]


def preview_rebalance(*, actor: Actor, key: Key) -> documents.Plan:
    actor.find(Ref("Service", *key))
    return documents.shown_to(actor, rebalance_plan(fleet_now(), key, clock.now()))


def rebalance(*, actor: Actor, key: Key) -> None:
    with operating(actor, key) as (write, service):
        if service.stateful or service.unmanaged:
            reason = "stateful" if service.stateful else "unmanaged"
            raise Conflict(f"{service.name} is {reason}, so nothing moves it.")
        if not service.rebalance:
            service.rebalance = True
            write.save(service, "rebalance")
            write.record("service.rebalancing", service.ref, f"Began to rebalance {service.name}.")
