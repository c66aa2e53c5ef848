"""Everything that the engine reasons about, kept ready for it and updated piece by piece."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np

from placement.engine.arrays import Ints, Mask, count, mask_of, rows_of
from placement.engine.state.allocated import (
    COUNTED,
    INSTANCES,
    NO_PROCESS,
    Allocated,
    Item,
    growth,
    processes_of,
    requests,
)
from placement.engine.state.hosts import HostTable
from placement.engine.state.instances import REMOVE, RUN, InstanceTable
from placement.engine.state.kept_data import Kept, with_stopped
from placement.engine.state.tasks import Task
from placement.engine.state.values import (
    Claim,
    HostFacts,
    Instance,
    Key,
    Revision,
    ServiceFacts,
    Victim,
)
from placement.spec.budgets import Budget
from placement.spec.fields import Document, Ref
from placement.spec.inventory import Host, HostGroup
from placement.spec.policies import Placement, RolloutStrategy
from placement.spec.run import PROJECT_USER
from placement.spec.services import Secret, Service

T = TypeVar("T")
NO_INSTANCES = InstanceTable()
KEPT_ANSWERS = 10_000
POLICIES = {"PlacementPolicy": "placement", "RolloutPolicy": "rollout"}
DEFAULT_PLACEMENT, DEFAULT_ROLLOUT = Placement(), RolloutStrategy()


@dataclass(frozen=True, slots=True)
class StoredService:
    """A service with its policies looked up. The defaults stand in for one that is gone."""

    key: Key
    document: Service
    facts: ServiceFacts
    placement: Placement
    rollout: RolloutStrategy
    signature: str  # equal for services whose policies judge all hosts alike
    target: Revision = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", self.facts.revisions[self.facts.revision])

    @property
    def min_ready(self) -> float:
        """An instance that runs nothing is available at once."""
        return self.rollout.min_ready if self.target.run else 0.0

    def revision(self, number: int) -> Revision:
        return self.facts.revisions.get(number) or self.target

    def features(self, number: int) -> frozenset[str]:
        """What an agent must support to run this revision as an instance of the service."""
        run = self.revision(number).run
        keeps_volumes = self.document.stateful and run and run.image and run.user != PROJECT_USER
        features = self.revision(number).features
        if (needs := self.document.needs) and run and (run.image or run.listed.intersection(needs)):
            features |= {"addresses"}
        return features | {"containers"} if keeps_volumes else features

    def requests(self, *numbers: int) -> dict[Item, int]:
        requested = requests(*map(self.revision, filter(None, numbers)))
        if self.document.per_host is None:
            requested[COUNTED] = 1
        return requested

    def growth_from(self, number: int) -> dict[Item, int]:
        """What an instance of that revision needs in addition, to become one of the target."""
        return growth(requests(self.revision(number)), requests(self.target))


def signature_of(project: str, placement: Placement) -> str:
    return f"{project} {placement.model_dump_json(exclude_defaults=True)}"


class Fleet:
    def __init__(self, *, checks_grants: bool = True) -> None:
        self.checks_grants = checks_grants  # a snapshot need not hold its projects
        self.hosts = HostTable()
        self.allocated = Allocated()
        self.tasks: Mapping[int, Task] = {}  # those that run, by id. Replaced, never written to
        self._documents: dict[str, dict[Ref, Document]] = {}
        self._secrets: dict[Ref, int] = {}
        self._services: dict[Key, StoredService] = {}
        self._tables: dict[Key, InstanceTable] = {}
        self._kept: dict[Key, tuple[Kept, ...]] = {}
        self._answers: dict[Hashable, Any] = {}
        # Filled in on first use. Copies share it until one of them changes a service's references.
        self._referring: dict[str, dict[Key, list[Key]]] = {}
        self._budgets: dict[Key, tuple[Budget, ...]] | None = None
        # These two are replaced and never written to, so copies share them.
        self.prioritized: frozenset[Key] = frozenset()  # the services whose priority is not 0
        self.claims: Mapping[Key, tuple[Claim, ...]] = {}  # by service, or by a job's run
        # What no copy shares, and so may be changed in place.
        self._own_hosts = True
        self._own_tables: set[Key] = set()

    def copy(self) -> Self:
        """An independent fleet. The two share hosts and instances until one changes them."""
        self._own_hosts, self._own_tables = False, set()
        other = copy(self)
        other._own_tables = set()
        other.allocated = self.allocated.copy()
        other._documents = {kind: each.copy() for kind, each in self._documents.items()}
        other._secrets = self._secrets.copy()
        other._services, other._tables = self._services.copy(), self._tables.copy()
        other._kept = self._kept.copy()
        return other

    # Reading

    def get(self, ref: Ref) -> Document | None:
        if ref.kind == "Host":
            slot = self.hosts.find(ref.name)
            return None if slot is None else self.hosts.documents[slot]
        if ref.kind == "Service":
            service = self._services.get(Key(ref.project, ref.name))
            return service.document if service else None
        return self._documents.get(ref.kind, {}).get(ref)

    def documents(self, kind: str) -> list[Document]:
        """By project and name."""
        if kind == "Host":
            slots = self.hosts.sorted_slots(self.hosts.exists)
            return [self.hosts.documents[slot] for slot in slots.tolist()]
        if kind == "Service":
            return [self._services[key].document for key in self.keys()]
        stored = self._documents.get(kind, {})
        return [stored[ref] for ref in sorted(stored)]

    def groups(self) -> list[HostGroup]:
        return cast(list[HostGroup], self.documents("HostGroup"))

    def label_keys(self) -> set[str]:
        def collect() -> set[str]:
            return set().union(*(host.labels for host in self.hosts.documents))

        return self.remember("label keys", collect)

    def host_facts(self, name: str) -> HostFacts:
        return self.hosts.facts[self.hosts.slots[name]]

    def secret_version(self, project: str, name: str) -> int | None:
        return self._secrets.get(Ref("Secret", project, name))

    def grants(self, project: str) -> tuple[str, ...]:
        return getattr(self.get(Ref("Project", "", project)), "grants", ())

    def missing_grants(self, service: StoredService, revision: int) -> list[str]:
        """Those that the revision needs and its project lacks. No process of it may then start."""
        needed = service.revision(revision).grants if self.checks_grants else ()
        return [grant for grant in needed if grant not in self.grants(service.key.project)]

    def keys(self) -> list[Key]:
        return sorted(self._services)

    def services(self) -> list[StoredService]:
        return [self._services[key] for key in self.keys()]

    def service(self, key: Key) -> StoredService:
        return self._services[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys())

    def __contains__(self, key: Key) -> bool:
        return key in self._services

    def wants(self, key: Key) -> bool:
        """Whether there is such a service, and it is not being deleted."""
        return key in self._services and not self._services[key].facts.deleted

    def instance_table(self, key: Key) -> InstanceTable:
        """To read only."""
        return self._tables.get(key, NO_INSTANCES)

    def instances(self, key: Key) -> list[Instance]:
        """Oldest first."""
        table = self.instance_table(key)
        return table.read(table.order.argsort(kind="stable"), self.hosts.names)

    def kept(self, key: Key) -> tuple[Kept, ...]:
        """It outlives the service. The data of an instance that exists need not be listed."""
        return self._kept.get(key, ())

    def keys_with_data(self) -> list[Key]:
        stateful = (key for key, each in self._services.items() if each.document.stateful)
        return sorted({*stateful, *(key for key, kept in self._kept.items() if kept)})

    def ready(self, key: Key) -> Mask:
        """The rows of its instance table that are healthy, meant to run, and within reach."""
        table, service = self.instance_table(key), self._services.get(key)
        in_reach = self.hosts.connected if service and service.target.run else self.hosts.reachable
        healthy = (table.goal == RUN) & (table.ready_at < np.inf)
        if len(table) > len(in_reach) and in_reach.all():  # faster than looking up each host
            return healthy
        return healthy & in_reach[table.host]

    def hosts_running(self, key: Key, *, stopping: bool = False) -> Mask:
        table = self.instance_table(key)
        slots = table.host if stopping else table.host[table.goal != REMOVE]
        return mask_of(slots, len(self.hosts))

    def naming(self, key: Key) -> list[Key]:
        """The services that have this one in `beside` or `avoid`."""
        return self._referrers(key, "ties", lambda s: (*s.placement.beside, *s.placement.avoid))

    def is_tied(self, key: Key) -> bool:
        """Whether it names another service in `beside` or `avoid`, or is named by one."""
        placement = self._services[key].placement
        return bool(placement.beside or placement.avoid or self.naming(key))

    def needing(self, key: Key) -> list[Key]:
        """The services that have this one in `needs`."""
        return self._referrers(key, "needs", lambda service: service.document.needs)

    def _referrers(
        self, key: Key, how: str, names: Callable[[StoredService], Iterable[str]]
    ) -> list[Key]:
        if how not in self._referring:
            index: dict[Key, list[Key]] = {}
            for service in self.services():
                for name in set(names(service)):
                    index.setdefault(Key(service.key.project, name), []).append(service.key)
            self._referring[how] = index
        return self._referring[how].get(key, [])

    def budgets_of(self, key: Key) -> tuple[Budget, ...]:
        """The shared budgets that name this service."""
        if self._budgets is None:
            named: dict[Key, tuple[Budget, ...]] = {}
            for budget in cast(list[Budget], self.documents("Budget")):
                for member in (Key(budget.project, name) for name in budget.services):
                    named[member] = (*named.get(member, ()), budget)
            self._budgets = named
        return self._budgets.get(key, ())

    def priority(self, service: StoredService) -> int:
        return self.capped(service.key.project, service.document.priority)

    def capped(self, project: str, priority: int) -> int:
        """Within the project's ceiling, which may have been lowered since."""
        if priority <= 0 or not self.checks_grants:
            return priority
        return min(priority, getattr(self.get(Ref("Project", "", project)), "max_priority", 0))

    def outranks_some(self, priority: int) -> bool:
        """Whether some service has a lower priority."""
        if priority > 0 and len(self.prioritized) < len(self._services):
            return True
        return any(self.priority(self.service(k)) < priority for k in self.prioritized)

    def claims_above(self, priority: int) -> Iterator[tuple[Key, Claim]]:
        """The claims that have a higher priority than this, each after its claimant."""
        for key, claims in self.claims.items():
            # A claim may be older than an edit that lowered its service's priority.
            most = self.service(key).document.priority if key in self else claims[0].priority
            if self.capped(key.project, min(most, claims[0].priority)) > priority:
                yield from ((key, claim) for claim in claims)

    def victims(self) -> set[Victim]:
        return {v for claims in self.claims.values() for claim in claims for v in claim.victims}

    def remember(self, question: Hashable, answer: Callable[[], T]) -> T:
        """An answer that depends only on hosts and groups, worked out once until they change."""
        known = self._answers.get(question)
        if known is None:
            if len(self._answers) > KEPT_ANSWERS:
                self._answers = {}
            known = self._answers[question] = answer()
        return cast(T, known)

    # Writing

    def put(self, document: Document) -> None:
        """Any kind but Host, Service, Secret and Instance."""
        self._documents.setdefault(document.kind, {})[document.ref] = document
        self._follow(document.ref)

    def put_host(self, document: Host, facts: HostFacts) -> None:
        self._edit_hosts().put(document.name, document, facts)

    def put_secret(self, project: str, name: str, version: int) -> None:
        self.put(secret := Secret(project=project, name=name))
        self._secrets[secret.ref] = version

    def put_service(self, document: Service, facts: ServiceFacts) -> None:
        key = Key(document.project, document.name)
        before = self._services.get(key)
        placement = self._policy(document, "PlacementPolicy") or DEFAULT_PLACEMENT
        rollout = self._policy(document, "RolloutPolicy") or DEFAULT_ROLLOUT
        if before and (before.placement is placement or before.placement == placement):
            signature = before.signature
        else:
            signature = signature_of(key.project, placement)
            self._referring = {}
        if document.needs != (before.document.needs if before else ()):
            self._referring = {}
        after = StoredService(key, document, facts, placement, rollout, signature)
        self._services[key] = after
        if bool(document.priority) != (key in self.prioritized):
            self.prioritized ^= {key}
        self._index_claims(after)
        if before and _requests_differ(before, after):
            everyone = np.arange(len(self.instance_table(key)))
            self._account(before, everyone, -1)
            self._account(after, everyone, +1)

    def amend(self, key: Key, **facts: Any) -> None:
        """Change some facts of a service, other than its revisions."""
        service = self._services[key]
        self._services[key] = replace(service, facts=replace(service.facts, **facts))
        self._index_claims(self._services[key])

    def put_claims(self, key: Key, claims: tuple[Claim, ...]) -> None:
        """A service's come from its facts."""
        if claims != self.claims.get(key, ()):
            changed = {**self.claims, key: claims}
            self.claims = {each: changed[each] for each in sorted(changed) if changed[each]}

    def _index_claims(self, service: StoredService) -> None:
        if service.facts.claims or self.claims:
            inactive = service.facts.deleted or service.document.unmanaged
            self.put_claims(service.key, () if inactive else service.facts.claims)

    def put_instances(self, key: Key, instances: Iterable[Instance]) -> None:
        service = self._services[key]
        by_name = {instance.name: instance for instance in instances}
        if not by_name:
            return
        for host in [each.host for each in by_name.values() if each.host not in self.hosts.slots]:
            self._edit_hosts().put(host)
        table, slots = self._edit_table(key), self.hosts.slots
        resized = [name for name, each in by_name.items() if not table.reserves_like(each, slots)]
        self._account(service, table.find(resized), -1)
        rows = table.put(by_name, slots)
        self._account(service, rows if len(resized) == len(rows) else table.find(resized), +1)

    def update_instances(self, key: Key, names: list[str], fields: dict[str, Any]) -> None:
        if names:
            service, table = self._services[key], self._edit_table(key)
            self._account(service, rows := table.find(names), -1)
            table.update(rows, fields)
            self._account(service, rows, +1)

    def put_kept(self, key: Key, kept: Iterable[Kept]) -> None:
        """Of two found folders with one name, the one to prefer comes first."""
        self._kept[key] = tuple(kept)

    def put_tasks(self, started: Mapping[int, Task], ended: Iterable[int] = ()) -> None:
        tasks = dict(self.tasks)
        self._account_tasks([tasks.pop(id_) for id_ in ended], -1)
        self._account_tasks(started.values(), +1)
        self.tasks = tasks | dict(started)

    def make_ready(self, key: Key, since: float) -> None:
        """Take every instance that is meant to run as healthy, from that time or earlier."""
        table = self.instance_table(key)
        late = (table.ready_at > since) & (table.goal == RUN)
        if count(late):
            self._edit_table(key).ready_at[late] = since

    def drop_instances(self, key: Key, names: Iterable[str]) -> None:
        self._drop_rows(key, self.instance_table(key).find(set(names)))

    def drop(self, ref: Ref) -> None:
        if ref.kind == "Host":
            self.drop_hosts([ref.name])
        elif ref.kind == "Service":
            key = Key(ref.project, ref.name)
            self._drop_rows(key, np.arange(len(self.instance_table(key))))
            self._services.pop(key, None)
            self._tables.pop(key, None)
            self._own_tables.discard(key)
            self._referring = {}
            self.prioritized -= {key}
            self.put_claims(key, ())
        else:
            self._documents.get(ref.kind, {}).pop(ref, None)
            self._secrets.pop(ref, None)
            self._follow(ref)

    def drop_hosts(self, names: Iterable[str]) -> None:
        slots = self.hosts.slots
        known = {name: slots[name] for name in names if name in slots}
        self.put_tasks({}, [id_ for id_, task in self.tasks.items() if task.host in known])
        going = mask_of(list(known.values()), len(self.hosts))
        if self.allocated.reserved(INSTANCES, len(going))[going].any():
            for key, table in list(self._tables.items()):
                self._drop_rows(key, rows_of(going.take(table.host)))
        for name in known:
            self._edit_hosts().drop(name)

    def _drop_rows(self, key: Key, rows: Ints) -> None:
        if not len(rows):
            return
        service, table = self._services[key], self._edit_table(key)
        if service.document.stateful:
            stopped = map(Kept, table.names_of(rows), self.hosts.names_of(table.host[rows]))
            self._kept[key] = with_stopped(self.kept(key), stopped)
        self._account(service, rows, -1)
        table.drop(rows)

    def _follow(self, ref: Ref) -> None:
        """Bring up to date what was derived from a document that changed."""
        if ref.kind == "HostGroup":
            self._answers = {}
        elif ref.kind == "Budget":
            self._budgets = None
        elif name := POLICIES.get(ref.kind):
            for key, service in list(self._services.items()):
                named = getattr(service.document, name)
                if isinstance(named, str) and (key.project, named) == (ref.project, ref.name):
                    self.put_service(service.document, service.facts)

    def _policy(self, document: Service, kind: str) -> Any:
        policy = getattr(document, POLICIES[kind])
        return self.get(Ref(kind, document.project, policy)) if isinstance(policy, str) else policy

    def _edit_hosts(self) -> HostTable:
        if not self._own_hosts:
            self.hosts, self._own_hosts = self.hosts.copy(), True
        self._answers = {}
        return self.hosts

    def _edit_table(self, key: Key) -> InstanceTable:
        if key not in self._own_tables:
            self._tables[key] = self._tables[key].copy() if key in self._tables else InstanceTable()
            self._own_tables.add(key)
        return self._tables[key]

    def _account_tasks(self, tasks: Iterable[Task], sign: int) -> None:
        alike = defaultdict(list)
        for task in tasks:
            alike[tuple(task.requests.items())].append(self.hosts.slots[task.host])
        for requested, slots in alike.items():
            self.allocated.reserve(np.array(slots), dict(requested), len(self.hosts), sign)

    def _account(self, service: StoredService, rows: Ints, sign: int) -> None:
        """Allocate what these instances request, or with a sign of -1 release it."""
        if not len(rows):
            return
        table = self._tables[service.key]
        self.reserve(service, table.host[rows], table.revision[rows], table.previous[rows], sign)

    def reserve(
        self, service: StoredService, hosts: Ints, revisions: Any, previous: Any, sign: int
    ) -> None:
        """The columns have an entry for each instance. `previous` is 0 where there is none."""
        kinds = set(zip(revisions.tolist(), previous.tolist(), strict=True))
        for number, replaced in kinds:
            requested = service.requests(number, replaced)
            runs = replaced or service.revision(number).run
            requested[processes_of(service.key.project) if runs else NO_PROCESS] = 1
            alike = hosts
            if len(kinds) > 1:
                alike = hosts[(revisions == number) & (previous == replaced)]
            self.allocated.reserve(alike, requested, len(self.hosts), sign)


def _requests_differ(before: StoredService, after: StoredService) -> bool:
    return (
        (before.document.per_host is None) != (after.document.per_host is None)
        or before.facts.revision != after.facts.revision
        or before.facts.revisions != after.facts.revisions
    )
