"""This process's copy of the fleet, kept up to date by reading only the rows that changed."""

import threading
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

from django.db import connection
from django.db.models import F, QuerySet

from placement import models
from placement.engine.placing.freed_room import WaitingForRoom
from placement.engine.state.fleet import Fleet
from placement.engine.state.kept_data import Kept
from placement.engine.state.values import Instance, Key, Revision
from placement.spec.fields import Document, Ref
from placement.store import bulk
from placement.store.cached_tasks import RUN_CLAIMS, load_run_claims, load_tasks
from placement.store.fingerprints import Validated, fingerprint_of
from placement.store.queries import Objects, Rows

INSTANCE_COLUMNS = (
    *("service_id", "name", "host_id", "revision", "id", "ready_at", "active"),
    *("goal", "previous", "refusing_until", "retires", "restart"),
)


def _changed(model: type[Any]) -> Callable[[int], QuerySet[Any]]:
    return lambda version: model.objects.filter(version__gt=version)


_installation = Objects(models.Installation, models.Installation.objects.all)
_new_tombstones = Rows(_changed(models.Tombstone), *Ref._fields, "instances")
_changed_hosts = Objects(models.Host, _changed(models.Host), *models.Host.related)
_changed_services = Objects(
    models.Service,
    _changed(models.Service),
    *models.Service.related,
    defer=("status", "traffic", "addresses", "lists", "cooldown_until", "due_at", "ready_delay"),
)
_changed_instances = Rows(_changed(models.Instance), *INSTANCE_COLUMNS)
_revision_numbers = Rows(
    lambda ids: models.Revision.objects.filter(service_id__in=ids),
    "id",
    "service_id",
    "number",
    "secrets",
)
_revisions = Objects(models.Revision, lambda ids: models.Revision.objects.filter(id__in=ids))


class Cache:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.fleet = Fleet()
        self.waiting = WaitingForRoom(self.fleet, ())
        self.identity: object = None
        self.version = -1
        self.host_names: dict[int, str] = {}
        self.host_ids: dict[str, int] = {}
        self.keys: dict[int, Key] = {}
        self.ids: dict[Key, int] = {}
        self.validated: MutableMapping[Ref, Validated] = {}  # hosts and services

    def copy(self) -> Self:
        """The names and ids are shared, since they are replaced and never written to."""
        other = copy(self)
        other.fleet, other.validated = self.fleet.copy(), ChainMap({}, self.validated)
        return other

    def refresh(self, installation: models.Installation) -> None:
        """Catch up. All queries must see one state of the database: that of `installation`."""
        if installation.identity != self.identity or not (
            installation.pruned <= self.version <= installation.version
        ):
            self.clear()
        if self.version == installation.version:
            return
        stale = {name for name, at in installation.changed.items() if at > self.version}
        # If a query fails halfway, the next refresh starts afresh.
        self.identity = None
        if self.version < 0:
            self._load_kept_data(None)
        elif "Tombstone" in stale:
            self._drop_tombstoned()
        for kind, model in models.MODELS.items():
            if kind in stale or self.version < 0:
                self._load(model)
        if "PlacementPolicy" in stale:
            self.waiting = WaitingForRoom(self.fleet, self.waiting.keys)
        if "Instance" in stale:
            self._load_instances()
        if "Task" in stale or self.version < 0:
            load_tasks(self.fleet)
        if RUN_CLAIMS in stale:
            load_run_claims(self.fleet)
        self.identity, self.version = installation.identity, installation.version

    def _drop_tombstoned(self) -> None:
        with_changed_data = set()
        for kind, project, name, instances in _new_tombstones(self.version):
            if kind == "KeptData":
                with_changed_data.add(Key(project, name))
            elif instances:
                self.fleet.drop_instances(Key(project, name), instances)
            elif self.fleet.get(ref := Ref(kind, project, name)):
                self.fleet.drop(ref)
                self.validated.pop(ref, None)
        for keys in bulk.chunks(with_changed_data):
            self._load_kept_data(keys)

    def _load_kept_data(self, keys: list[Key] | None) -> None:
        """All the data of these services, or with None, of every service."""
        rows = models.KeptData.objects.order_by(F("used_at").desc(nulls_last=True), "id")
        if keys is not None:
            rows = rows.filter(
                service__in={key.name for key in keys}, project__in={key.project for key in keys}
            )
        kept: dict[Key, list[Kept]] = defaultdict(list, {key: [] for key in keys or ()})
        for row in rows.only(
            "project", "service", "instance", "host", "role", "moving_to", "missing"
        ):
            kept[row.key].append(row.value())
        for key, folders in kept.items():
            self.fleet.put_kept(key, folders)

    def _load(self, model: type[models.Stored]) -> None:
        if model is models.Service:
            self._load_services()
        elif model is models.Host:
            self._load_hosts()
        else:
            for row in model.rows().filter(version__gt=self.version):
                if isinstance(row, models.Secret):
                    self.fleet.put_secret(row.project.name, row.name, row.number)
                else:
                    self.fleet.put(row.document())

    def _load_hosts(self) -> None:
        rows = _changed_hosts(self.version)
        if any(row.id not in self.host_names for row in rows):
            self.host_names = self.host_names | {row.id: row.name for row in rows}
            self.host_ids = self.host_ids | {row.name: row.id for row in rows}
        for row, document in zip(rows, self._documents_of(rows), strict=True):
            self.fleet.put_host(document, row.facts(document))

    def _load_services(self) -> None:
        rows = _changed_services(self.version)
        documents = self._documents_of(rows)
        revisions = self._revisions_of(rows, documents)
        if any(row.id not in self.keys for row in rows):
            self.keys = self.keys | {row.id: row.key for row in rows}
            self.ids = self.ids | {row.key: row.id for row in rows}
        for row, document in zip(rows, documents, strict=True):
            self.fleet.put_service(document, row.facts(revisions[row.id]))
        self.waiting = self.waiting.after(self.fleet, {row.key: row.wants_room for row in rows})

    def _documents_of(self, rows: Sequence[models.Stored]) -> list[Any]:
        """Most changes of a row leave its document as it was, so it is not validated again."""
        documents = []
        for row in rows:
            ref, fingerprint = row.ref, fingerprint_of(type(row), vars(row))
            known = self.validated.get(ref)
            if not known or known.fingerprint != fingerprint:
                known = self.validated[ref] = Validated(fingerprint, _compact(row.document()))
            documents.append(known.document)
        return documents

    def _revisions_of(
        self, rows: list[models.Service], documents: list[Any]
    ) -> dict[int, Mapping[int, Revision]]:
        """By the service's id. Only new revisions are read, and those whose secrets have changed.

        Nothing else in a revision changes, and its secrets only do during a rollout.
        """
        known: dict[int, Mapping[int, Revision]] = {}
        revised: dict[int, dict[int, Revision]] = {}
        for row in rows:
            facts = self.fleet.service(row.key).facts if row.id in self.keys else None
            known[row.id] = facts.revisions if facts else {}
            rolling = facts and (facts.revision != facts.last_good or row.revision != row.last_good)
            may_differ = rolling and any(each.secrets for each in known[row.id].values())
            if not facts or facts.last_revision != row.last_revision or may_differ:
                revised[row.id] = {}
        new = []
        for revision_id, service_id, number, secrets in (
            _revision_numbers(revised) if revised else ()
        ):
            if number in known[service_id] and known[service_id][number].secrets == secrets:
                revised[service_id][number] = known[service_id][number]
            else:
                new.append(revision_id)
        services = {row.id: (row, document) for row, document in zip(rows, documents, strict=True)}
        for revision in _revisions(new) if new else ():
            row, document = services[revision.service_id]
            as_in_document = (revision.run, revision.resources) == (row.run, row.resources)
            value = revision.value(document if as_in_document else None)
            revised[row.id][revision.number] = value
        return {**known, **revised}

    def _load_instances(self) -> None:
        by_service: dict[int, list[Instance]] = defaultdict(list)
        hosts = self.host_names
        for service, name, host, *rest in _changed_instances(self.version):
            by_service[service].append(Instance(name, hosts[host], *rest))
        for service, instances in by_service.items():
            self.fleet.put_instances(self.keys[service], instances)
        changed = self.waiting.keys.intersection(map(self.keys.get, by_service))
        self.waiting = self.waiting.after(self.fleet, dict.fromkeys(changed, True))


_field_sets: dict[frozenset[str], set[str]] = {}


def _compact(document: Document) -> Document:
    """pydantic keeps the names of the given fields with each document, in a set of 700 bytes.
    Documents never change, so they can share it."""
    given = document.model_fields_set
    shared = _field_sets.setdefault(frozenset(given), given)
    object.__setattr__(document, "__pydantic_fields_set__", shared)
    return document


_cache = Cache()
_lock = threading.Lock()


def current(installation: models.Installation, *, shared: bool) -> Cache:
    """A copy for a writer. Rows that may yet be rolled back must not reach the shared cache."""
    with _lock:
        cache = _cache if shared else _cache.copy()
        cache.refresh(installation)
        return cache.copy()


@contextmanager
def latest() -> Iterator[Cache]:
    """A copy for a reader."""
    with _lock:
        cache = _cache.copy() if connection.in_atomic_block else _cache
        with one_state():
            cache.refresh(_installation()[0])
        snapshot = cache.copy()
    yield snapshot


def fleet_now() -> Fleet:
    """A copy of the fleet as it is stored, for plans, explanations and pages."""
    with latest() as cache:
        return cache.fleet


def remember_validated(documents: Mapping[Ref, Validated]) -> None:
    """Documents that have just been stored, so that reading them back need not validate them."""
    with _lock:
        _cache.validated.update(documents)


@contextmanager
def one_state() -> Iterator[None]:
    """Queries see one state of the database, without the write lock that atomic() would take."""
    if connection.in_atomic_block:
        yield
        return
    isolation = " ISOLATION LEVEL REPEATABLE READ" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN{isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")
