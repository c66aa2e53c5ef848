"""The transaction that every write goes through: lock, write, record, wake."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from django.db import connection, models, transaction
from django.db.models.functions import Coalesce, Greatest, Least

from placement import clock
from placement.access.actors import BERTH, Actor
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.models import MODELS, Agent, Event, Installation, Instance, Service, Tombstone
from placement.models.inventory import ANY_JOB
from placement.spec.fields import Ref
from placement.store import bulk, cache, lost_commits, notify, urgency
from placement.store.cached_tasks import RUN_CLAIMS
from placement.store.installation import check_key
from placement.store.queries import Names, Objects, Rows, Update
from placement.store.turns import foreground, give_way, in_foreground

EVENT_COLUMNS = (
    "type",
    "kind",
    "project",
    "name",
    "message",
    "before",
    "after",
    "actor",
    "at",
    "batch",
)
TOMBSTONE_COLUMNS = ("kind", "project", "name", "instances", "at", "version")

READS_OTHERS = "reads_others"  # in `Installation.changed`, once any service has had that set
# A service that depends on others gets a pass this many seconds after a change to these models.
# The delay keeps a busy fleet from giving it one after every report.
FLEET = {*MODELS, "Instance", "Tombstone", "Task", RUN_CLAIMS}
LOOK_AGAIN = 0.5
INSTALLATION = Ref("Installation", "", "berth")
VERSIONS_SKIPPED = 1_000_000  # more than any process can be behind another

log = logging.getLogger("berth.events")
# SQLite makes a second writer sleep and retry; threads that queue here go in at once, in turn.
_turn = threading.Lock()
# Background writers queue here first, so that one in the foreground waits for one of them at most.
_background_turn = threading.Lock()

_lock_installation = Objects(Installation, Installation.objects.select_for_update)
_services_named = Rows(
    lambda names: Service.objects.filter(name__in=names), "id", "project__name", "name"
)
_touch = Update(lambda ids, version: (Service.objects.filter(id__in=ids), {"touched": version}))
_send_orders = Update(
    lambda hosts, version: (Agent.objects.filter(host_id__in=hosts), {"orders_version": version})
)


@Update
def _mark_due(ids: Any, version: Any, now: Any, head_start: Any) -> Any:
    """One that is already owed a pass keeps its place in the queue."""
    return Service.objects.filter(id__in=ids), {
        "due_at": Least(Coalesce("due_at", now), now),
        "head_start": Greatest("head_start", head_start),
        "touched": version,
    }


@Update
def _mark_due_after_report(ids: Any, version: Any, now: Any, tick: Any, delays: Any) -> Any:
    """See `scheduler.pacing`. It waits one delay more if more reports about it are expected."""
    awaited = models.Q(goal="remove") | models.Q(goal="run", ready_at=None)
    more = models.Exists(Instance.objects.filter(awaited, service=models.OuterRef("id")))
    delay = models.F("ready_delay")
    soon = models.Case(
        models.When(ready_delay=0, then=now),
        models.When(more, then=tick + delay * (delays + 1)),
        default=tick + delay * delays,
    )
    return Service.objects.filter(id__in=ids), {
        "due_at": Least(Coalesce("due_at", soon), soon),
        "touched": version,
    }


@Update
def _wake_readers(soon: Any) -> Any:
    later = models.Q(due_at=None) | models.Q(due_at__gt=soon)
    return Service.objects.filter(later, reads_others=True), {"due_at": soon}


class Write:
    """One transaction, which holds the installation's lock and so sees nothing change."""

    def __init__(self, actor: Actor, *, nested: bool) -> None:
        self.actor = actor
        self.installation = _lock_installation()[0]
        check_key(self.installation.key_digest)  # it may have been replaced since the start
        self.version = self.installation.version + 1
        clock.follow(self.installation.clock_steps)
        self.now = clock.now()
        self.moment = clock.moment(self.now)
        self.wakes_agents = True  # see `notify.postpone_agents`
        self._nested = nested
        self._changed: set[str] = set()
        self._events: list[tuple[Any, ...]] = []
        self._updates: dict[int, tuple[models.Model, set[str]]] = {}
        self._tombstones: list[tuple[Any, ...]] = []
        self._due: set[int] = set()
        self._repairs: set[int] = set()
        self._with_ready: set[int] = set()
        self._with_exits: set[int] = set()
        self._touched: set[int] = set()
        self._ordered: set[int] = set()

    def cached(self) -> cache.Cache:
        """A copy of the stored state when this transaction began."""
        assert not self._changed, "a refresh would now read rows that may be rolled back"
        return cache.current(self.installation, shared=not self._nested)

    def fleet(self) -> Fleet:
        return self.cached().fleet

    def stamp(self, model: type[models.Model]) -> int:
        """The version for rows of this model that are being changed."""
        self._changed.add(model.__name__)
        return self.version

    def note_use(self, feature: str) -> None:
        """Lets others skip the queries of a feature that was not used since they last looked."""
        self._changed.add(feature)

    def save(self, row: Any, *fields: str) -> None:
        """Store some fields of a row that caches hold."""
        row.version = self.stamp(type(row))
        self.update(row, *fields, "version")

    def update(self, row: models.Model, *fields: str) -> None:
        """Store some fields of a row when the transaction ends, along with others like it."""
        self._updates.setdefault(id(row), (row, set()))[1].update(fields)

    def tombstone(self, ref: Ref, instances: Iterable[str] = ()) -> None:
        """Tell caches that a document is gone, or with `instances`, those of a service."""
        self._tombstones.append((*ref, list(instances), self.now, self.stamp(Tombstone)))

    def record(
        self, event: str, ref: Ref, message: str, before: Any = None, after: Any = None
    ) -> None:
        self.stamp(Event)
        self._events.append((event, *ref, message, before, after))

    def mark_due(self, service_ids: Iterable[int]) -> None:
        self._due.update(service_ids)

    def mark_for_repair(self, service_ids: Iterable[int]) -> None:
        """Mark them due, ahead of bulk work."""
        self._repairs.update(service_ids)
        self._due |= self._repairs

    def note_ready(self, service_id: int) -> None:
        """An instance has become ready, so its service is due after its `ready_delay`."""
        self._with_ready.add(service_id)

    def note_exit(self, service_id: int) -> None:
        """An instance that was told to stop is gone, so its service is due soon."""
        self._with_exits.add(service_id)

    def touch(self, service_ids: Iterable[int]) -> None:
        """What is shown about these services has changed, but nothing that the scheduler reads."""
        self._touched.update(service_ids)

    def mark_keys_due(self, keys: Iterable[Key]) -> None:
        if wanted := set(keys):
            found = _services_named(Names(key.name for key in wanted))
            self.mark_due(id_ for id_, project, name in found if (project, name) in wanted)

    def send_orders(self, host_ids: Iterable[int]) -> None:
        self._ordered.update(host_ids)

    def hold_orders(self, event: str, message: str) -> None:
        """The database may be behind the hosts, so it orders nothing until someone has looked."""
        Installation.objects.update(restored=True, listening_since=self.now)
        Agent.objects.update(
            sequence=0,
            address_when_held=models.F("address"),
            strays={},
            stray_jobs=[ANY_JOB],
            evicting=False,
            orders_version=self.stamp(Agent),
        )
        self.touch(Service.objects.values_list("id", flat=True))
        self.record(event, INSTALLATION, message)

    def finish(self) -> None:
        self.flush()
        if self._tombstones:
            bulk.insert(Tombstone, TOMBSTONE_COLUMNS, self._tombstones)
        if self._events:
            shared = (self.actor.name, self.moment, self.version)
            bulk.insert(Event, EVENT_COLUMNS, ((*event, *shared) for event in self._events))
            transaction.on_commit(self._log_events)
            if "Webhook" in self.installation.changed:
                transaction.on_commit(partial(notify.send_task, "placement.deliver"))
        self._queue_passes()
        if self._changed & FLEET and READS_OTHERS in {*self.installation.changed, *self._changed}:
            _wake_readers(self.now + LOOK_AGAIN)
        if touched := self._touched - self._due:
            _touch(touched, self.version)
        any_due = self._due or self._with_ready or self._with_exits
        if any_due or touched:
            self._changed.add("due")
        if self._ordered:
            _send_orders(self._ordered, self.stamp(Agent))
        if self._changed:
            changed = self.installation.changed | dict.fromkeys(self._changed, self.version)
            writers = lost_commits.writers_after(self.installation, self.version)
            row = self.version, changed, writers, self.installation.id
            bulk.update(Installation, ["version", "changed", "writers"], [row])
            transaction.on_commit(partial(lost_commits.note_commit, self.version))
        if "Agent" in self._changed:
            wake = notify.notify_agents if self.wakes_agents else notify.postpone_agents
            transaction.on_commit(wake)
        if any_due:
            transaction.on_commit(notify.notify_scheduler)
        transaction.on_commit(notify.notify_waiters)

    def _queue_passes(self) -> None:
        tick = urgency.next_tick(self.now)
        for reported, delays in ((self._with_exits, 0.0), (self._with_ready, 1.0)):
            if later := reported - self._due:
                _mark_due_after_report(later, self.version, self.now, tick, delays)
        by_client = self.actor.user or self.actor.token
        if by_client and 0 < len(self._due) <= urgency.FEW:
            _mark_due(self._due, self.version, self.now, urgency.REQUEST)
            transaction.on_commit(urgency.requested.set)
            return
        for ids, head_start in ((self._due - self._repairs, 0), (self._repairs, urgency.REPAIR)):
            if ids:
                _mark_due(ids, self.version, self.now, head_start)

    def flush(self) -> None:
        """Store what `update` and `save` have collected, for a query that must see it."""
        alike = defaultdict(list)
        for row, fields in self._updates.values():
            names = tuple(sorted(fields))
            alike[type(row), names].append([*(getattr(row, name) for name in names), row.pk])
        for (model, names), rows in alike.items():
            bulk.update(model, names, rows)
        self._updates = {}

    def _log_events(self) -> None:
        if log.isEnabledFor(logging.INFO):
            for event, kind, project, name, message, *_ in self._events:
                about = {
                    "event": event,
                    "actor": self.actor.name,
                    "subject": str(Ref(kind, project, name)),
                }
                log.info("%s", message, extra=about)


@contextmanager
def writing(actor: Actor = BERTH) -> Iterator[Write]:
    # Inside someone else's transaction, as in the admin, the lock may be ours already.
    nested = connection.in_atomic_block
    with nullcontext() if nested else _in_turn(actor), transaction.atomic():
        write = Write(actor, nested=nested)
        if lost := not nested and lost_commits.are_lost(write.installation):
            _hold_after_lost_commits(write)
        else:
            yield write
        write.finish()
    if lost:
        with writing(actor) as write:
            yield write


@contextmanager
def _in_turn(actor: Actor) -> Iterator[None]:
    if actor.user or actor.token or in_foreground():
        with foreground(), _turn:
            yield
    else:
        with _background_turn:
            give_way()
            with _turn:
                yield


def _hold_after_lost_commits(write: Write) -> None:
    # Caches and agents may know versions that were lost. None may take a new one for one of those.
    write.version = max(write.version, lost_commits.memory.seen) + VERSIONS_SKIPPED
    write.actor = BERTH
    Installation.objects.update(pruned=write.version)
    write.stamp(Agent)
    write.note_use(lost_commits.NOTICED)
    if not write.installation.restored:
        message = "The database has lost its last changes, as in a failover. Scheduling is held."
        write.hold_orders("installation.behind", message)
