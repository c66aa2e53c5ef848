"""Follows each service's scaling target: measures the load when it is due, and sets the count."""

from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, QuerySet

from placement import clock
from placement.access.actors import BERTH
from placement.engine.autoscaling.load import Load
from placement.engine.autoscaling.tracking import History, describe, track
from placement.engine.placing.quota import most_instances
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.errors import NeedsConfirmation, Refused
from placement.models import Autoscaler, Installation, Service
from placement.operations import documents
from placement.scheduler.target_loads import measure
from placement.spec import services as spec
from placement.spec.errors import Invalid
from placement.spec.fields import origin_of
from placement.store import bulk, notify
from placement.store.cache import fleet_now
from placement.store.writing import Write, writing

TASK = "placement.autoscale"
LEASE = 30.0  # if no result is stored by then, the task was lost and is sent again
AUTOSCALER = replace(BERTH, name="autoscaler")
HISTORY = [field.name for field in fields(History)]
RESULT = ("due_at", "asked", "measured_at", "figures", "message", "no_data_since", *HISTORY)


def send_due() -> None:
    """One task for all cpu targets, and one for each query, since a server may be slow."""
    if not _due(clock.now()).exists():
        return
    with writing() as write:
        due: dict[int, Any] = dict(_due(write.now).values_list("id", "scaling"))
        asked = [Autoscaler(service_id=id_, due_at=write.now + LEASE, asked=True) for id_ in due]
        Autoscaler.objects.bulk_create(
            asked,
            update_conflicts=True,
            unique_fields=["service"],
            update_fields=["due_at", "asked"],
        )
        by_cpu = [id_ for id_, scaling in due.items() if "cpu" in scaling["target"]]
        for ids in [*bulk.chunks(by_cpu), *([id_] for id_ in sorted(due.keys() - by_cpu))]:
            transaction.on_commit(partial(notify.send_task, TASK, *ids))


def _due(now: float) -> QuerySet[Service]:
    """After a restore the stored instances may be out of date, so nothing is due."""
    restored = Exists(Installation.objects.filter(restored=True))
    return Service.objects.filter(
        ~restored, scaling__has_key="target", deleted=False, unmanaged=False
    ).exclude(autoscaler__due_at__gt=now)


def origins(*service_ids: int) -> frozenset[str]:
    """Those that measuring these services calls."""
    services = Service.objects.filter(id__in=service_ids)
    urls = services.values_list("scaling__target__prometheus", flat=True)
    return frozenset(origin_of(url) for url in urls if url)


def autoscale(*service_ids: int) -> None:
    """Measure without holding the lock, store the results, then make the changes."""
    asked = Autoscaler.objects.filter(service__in=service_ids, asked=True)
    names = asked.values_list("service", "service__project__name", "service__name")
    fleet = fleet_now()
    keys = {id_: key for id_, *name in names if fleet.wants(key := Key(*name))}
    if not (loads := measure(fleet, keys)):
        return
    with writing() as write:
        rows = list(asked.filter(service__in=loads))
        for row in rows:
            _evaluate(row, fleet, keys[row.service_id], loads[row.service_id], write.now)
            write.update(row, *RESULT)
    for row in rows:
        if row.figures and row.last_count != row.figures["count"]:
            _resize(row, fleet.service(keys[row.service_id]).document)


def _evaluate(row: Autoscaler, fleet: Fleet, key: Key, load: Load | str, now: float) -> None:
    document = fleet.service(key).document
    scaling, target, count = document.scaling, document.scaling_target, document.count or 0
    assert scaling
    assert target
    if row.measured_at is None or now - row.measured_at > target.interval + 2 * LEASE:
        row.low_since = row.no_data_since = None  # nobody knows what the load was meanwhile
    row.asked, row.measured_at, row.due_at = False, now, now + target.interval
    if isinstance(load, str):
        row.figures, row.message, row.low_since = None, load, None
        row.no_data_since = row.no_data_since or now
        return
    history = History(*(getattr(row, name) for name in HISTORY))
    quota = most_instances(fleet, fleet.service(key))
    verdict = track(scaling, count, load, history, now, quota=quota)
    vars(row).update(asdict(verdict.history))
    row.message, row.no_data_since = describe(target, load, verdict), None
    row.figures = {
        "count": count,
        "target": target.value,
        "load": load.total,
        "measured": load.measured,
        "unmeasured": load.unmeasured,
        "needed": verdict.needed,
    }


def _resize(row: Autoscaler, measured: spec.Service) -> None:
    """Like any other edit, so that it passes the same checks. If someone has changed the count or
    the scaling since the measurement, the next one decides."""
    resized = False

    def edited(stored: documents.Lookup) -> list[dict[str, Any]]:
        nonlocal resized
        now, then = stored(*measured.ref) or {}, measured.plain()
        resized = all(now.get(name) == then.get(name) for name in ("count", "scaling", "unmanaged"))
        return [now | {"count": row.last_count}] if resized else []

    def record(write: Write) -> None:
        if resized:
            message = f"From {measured.count:,} to {row.last_count:,}. {row.message}"
            after = {"count": row.last_count, "figures": row.figures}
            before = {"count": measured.count}
            write.record("service.autoscaled", measured.ref, message, before, after)

    try:
        documents.apply(actor=AUTOSCALER, documents=edited, then=record)
    except (Refused, Invalid) as refusal:
        # The losses may be in other projects, so they are not named.
        why = "It would stop other instances, so a person must confirm it."
        why = why if isinstance(refusal, NeedsConfirmation) else str(refusal)
        with writing() as write:
            row.message += f" Scaling to {row.last_count:,} was refused. {why}"
            write.update(row, "message")
