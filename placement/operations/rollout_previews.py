"""What an abort, an undo, or a restart of a service or of one instance would do."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from django.db import transaction

from placement import clock
from placement.access.actors import Actor
from placement.access.plans import hide_other_projects
from placement.engine.admission.changes import Change
from placement.engine.admission.impact import with_dependents
from placement.engine.planning.answers import FieldWarning, Plan
from placement.engine.planning.plans import plan
from placement.engine.state.values import Key
from placement.models import AppRelease, Rollout
from placement.operations.instances import restart_instance
from placement.operations.warnings import warn_of_freezes, warn_of_held_scheduling, warn_of_routes
from placement.store.cache import fleet_now

T = TypeVar("T")


def preview(operation: Callable[..., Rollout], *, actor: Actor, key: Key, **options: Any) -> Plan:
    rollout, forecast = _dry_run(actor, key, lambda: operation(actor=actor, key=key, **options))
    if not rollout.going_back:
        warn_of_freezes(forecast)
    elif forecast["changes"]:
        forecast["changes"][0].setdefault("warnings", []).extend(_release_warnings(rollout))
    return forecast


def preview_instance_restart(*, actor: Actor, key: Key, name: str) -> Plan:
    restart = partial(restart_instance, actor=actor, project=key.project, name=name)
    return _dry_run(actor, key, restart)[1]


def _dry_run(actor: Actor, key: Key, operation: Callable[[], T]) -> tuple[T, Plan]:
    """Runs the real operation in a transaction that is rolled back, so the two cannot differ.

    It raises what the operation raises. The forecast is made after the lock is released.
    """
    fleet_now()  # so that the shared cache catches up before the lock is taken
    with transaction.atomic():
        before = fleet_now()
        result = operation()
        after = fleet_now()
        transaction.set_rollback(True)
    old, new = before.service(key), after.service(key)
    change = Change(before, after, affected=with_dependents(after, [key]))
    if (old.document, old.facts.revision) != (new.document, new.facts.revision):
        change.documents, change.replaced = [new.document], {old.document.ref: old.document}
    forecast = plan(change, clock.now())
    hide_other_projects(actor, forecast)
    warn_of_routes(after, forecast["services"])
    warn_of_held_scheduling(forecast)
    return result, forecast


def _release_warnings(rollout: Rollout) -> list[FieldWarning]:
    """When one service of an unfinished release goes back, the others follow."""
    releases = AppRelease.objects.filter(
        members__service=rollout.service_id, ended_at=None, cause=""
    )
    return [
        {"field": "", "message": f"This also rolls back the rest of release {id_} of {app}."}
        for id_, app in releases.values_list("id", "app")
    ]
