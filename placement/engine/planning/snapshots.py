"""A fleet to plain documents and back. In a snapshot, the time is 0."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from placement.engine.admission.merging import key_of, merged, pinned_secrets, with_fields
from placement.engine.admission.needs import cycle, cycle_message
from placement.engine.planning.answers import Json
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.kept_data import Kept
from placement.engine.state.values import (
    HostFacts,
    Instance,
    Key,
    Revision,
    RolloutPosition,
    ServiceFacts,
)
from placement.spec import limits
from placement.spec import services as spec
from placement.spec.documents import KINDS
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Document, Ref
from placement.spec.inventory import Host, HostGroup, HostSnapshot, Project

LONG_AGO = -2.0 * limits.DURATION  # longer than any min_ready


def load_snapshot(documents: Sequence[Document]) -> Fleet:
    """The documents count as stored, so a missing policy or secret is a condition, not an error."""
    fleet = Fleet(checks_grants=False)
    fleet.put(Project(name="default"))
    fleet.put(merged(HostGroup(name="all"), None))
    services: dict[Key, spec.Service] = {}
    for document in documents:
        match document:
            case Host():
                fleet.put_host(merged(document, None), _host_facts(document))  # type: ignore[arg-type]
            case spec.Secret():
                fleet.put_secret(document.project, document.name, 1)
            case spec.Service():
                services[key_of(document)] = document
            case spec.KeptData():
                kept = (Kept(each.instance, each.host, each.state) for each in document.folders)
                fleet.put_kept(Key(document.project, document.name), kept)
            case spec.Instance():
                pass
            case _:
                fleet.put(merged(document, None))
    instances = _instances(fleet, services, documents)
    for key, service in services.items():
        stored: Any = merged(service, None)
        if not stored.given("count", "per_host"):
            stored = with_fields(stored, count=len(instances[key]))
        fleet.put_service(stored, _service_facts(fleet, service, stored.count, instances[key]))
        fleet.put_instances(key, instances[key])
    if keys := cycle(fleet, services):
        raise Invalid(Problem(cycle_message(keys), "needs", subject=str(Ref("Service", *keys[0]))))
    return fleet


def _host_facts(host: Host) -> HostFacts:
    known = host.snapshot or HostSnapshot()
    return HostFacts(
        agent=host.agent is not False,
        reachable=host.reachable is not False,
        lost_at=None if host.reachable is not False or known.outage else -(known.lost_for or 0.0),
        capacity=known.capacity,
        tainted_at={
            taint: -age for taint, age in zip(host.taints, known.tainted_for, strict=False)
        },
        halt=known.halt,
        patching=known.patching,
        version=known.version,
        features=None if known.features is None else frozenset(known.features),
        root=known.root,
    )


def _instances(
    fleet: Fleet, services: dict[Key, spec.Service], documents: Sequence[Document]
) -> dict[Key, list[Instance]]:
    instances: dict[Key, list[Instance]] = defaultdict(list)
    for index, each in enumerate(documents):
        if not isinstance(each, spec.Instance):
            continue
        key = Key(each.project, each.service)
        if key not in services or fleet.hosts.find(each.host) is None:
            ref = Ref("Host", "", each.host) if key in services else Ref("Service", *key)
            message = f"The snapshot has no {ref}."
            raise Invalid(Problem(message, ref.kind.lower(), index, str(each.ref)))
        instances[key].append(
            Instance(
                name=each.name,
                host=each.host,
                revision=each.revision or services[key].revision or 1,
                order=index,
                ready_at=(0.0 if each.just_ready else LONG_AGO) if each.ready else None,
                active=each.active,
                goal=each.goal,
                previous=each.previous,
                retires=each.retires,
                restart=each.restart,
            )
        )
    return instances


def _service_facts(
    fleet: Fleet, service: spec.Service, count: int | None, instances: list[Instance]
) -> ServiceFacts:
    number = service.revision or 1
    in_use = Counter(instance.revision for instance in instances)
    known = service.snapshot or _assumed(number, count, in_use)
    secrets = pinned_secrets(fleet, service, {})
    # Unless the snapshot says more, other revisions differ in what they run, and in nothing else.
    revisions = {
        other: Revision(other, service.run, service.resources, secrets, restarts=other - number)
        for other in (number, *in_use, known.last_good or number)
    }
    for other in known.revisions:
        if other.number != number:
            revisions[other.number] = Revision(
                other.number, other.run, other.resources, secrets, other.restarts
            )
    numbered = re.compile(rf"{re.escape(service.name)}-([0-9]{{1,18}})").fullmatch
    numbers = [int(match[1]) for each in instances if (match := numbered(each.name))]
    return ServiceFacts(
        revision=number,
        revisions=revisions,
        last_revision=max(known.last_revision, *revisions),
        last_good=known.last_good,
        last_instance=max([known.last_instance, *numbers]),
        position=RolloutPosition(
            known.step,
            approved=known.approved,
            wave=known.wave,
            size=known.size,
            keep_serving=known.keep_serving,
        ),
        held=known.held,
        skip_steps=known.urgent,
        rebalance=known.rebalance,
        failed_hosts=known.failed_hosts,
    )


def _assumed(number: int, count: int | None, in_use: Counter[int]) -> spec.ServiceSnapshot:
    """With older instances it is in its first step, and most of them run the last good one."""
    older = [other for other in in_use if other < number]
    if not older:
        return spec.ServiceSnapshot(last_good=number)
    last_good = min(older, key=lambda other: (-in_use[other], other))
    return spec.ServiceSnapshot(last_good=last_good, size=count or 0)


def export(
    fleet: Fleet,
    *,
    instances: bool,
    projects: Collection[str] | None = None,
    now: float | None = None,
) -> list[Json]:
    """Every document, or with `projects` only those that their members need.

    With `instances` it is a snapshot. `now` adds how long hosts have been lost and tainted.
    """
    plain: list[Json] = []
    for kind in KINDS:
        for document in fleet.documents(kind):
            if not _is_shown(fleet, document, projects):
                continue
            if instances and isinstance(document, Host):
                document = _host_snapshot(document, fleet.host_facts(document.name), now)
            elif instances and isinstance(document, spec.Service):
                document = _service_snapshot(fleet, fleet.service(key_of(document)))
            plain.append(document.plain())
    for key in fleet.keys() if instances else ():
        if _is_shown(fleet, fleet.service(key).document, projects):
            plain += _plain_instances(fleet, key, now)
    for key in fleet.keys_with_data() if instances else ():
        project = fleet.get(Ref("Project", "", key.project))
        if project and _is_shown(fleet, project, projects):
            plain += _plain_data(fleet, key)
    return plain


def _is_shown(fleet: Fleet, document: Document, projects: Collection[str] | None) -> bool:
    if isinstance(document, spec.Service) and not fleet.wants(key_of(document)):
        return False
    if projects is None or document.kind in ("Host", "HostGroup"):
        return True
    return (document.name if isinstance(document, Project) else document.ref.project) in projects


def _host_snapshot(host: Host, facts: HostFacts, now: float | None) -> Host:
    known = HostSnapshot.model_construct(
        capacity=dict(facts.capacity),
        halt=facts.halt,
        patching=facts.patching,
        version=facts.version,
        features=None if facts.features is None else tuple(sorted(facts.features)),
        root=facts.root,
        outage=not facts.reachable and facts.lost_at is None,
    )
    if now is not None:
        ages = tuple(now - facts.tainted_at.get(taint, now) for taint in host.taints)
        lost_for = None if facts.lost_at is None else now - facts.lost_at
        known = known.model_copy(update={"tainted_for": ages, "lost_for": lost_for})
    return with_fields(
        host,
        reachable=facts.reachable and None,
        agent=facts.agent and None,
        snapshot=known if known.plain() else None,
    )


def _service_snapshot(fleet: Fleet, service: StoredService) -> spec.Service:
    facts, table, target = service.facts, fleet.instance_table(service.key), service.target
    needed = {*table.revision.tolist(), *table.previous.tolist(), facts.last_good}
    others = [
        spec.OtherRevision.model_construct(
            number=number,
            run=other.run,
            resources=dict(other.resources),
            restarts=int((other.secrets, other.restarts) != (target.secrets, target.restarts)),
        )
        for number, other in sorted(facts.revisions.items())
        if number in needed and number != facts.revision
    ]
    known = spec.ServiceSnapshot.model_construct(
        revisions=tuple(others),
        last_revision=facts.last_revision,
        last_good=facts.last_good,
        last_instance=facts.last_instance,
        step=facts.position.step,
        approved=facts.position.approved,
        wave=facts.position.wave,
        size=facts.position.size,
        keep_serving=facts.position.keep_serving and bool(others),
        held=facts.held,
        urgent=facts.skip_steps,
        rebalance=facts.rebalance,
        failed_hosts=dict(facts.failed_hosts),
    )
    return with_fields(service.document, revision=facts.revision, snapshot=known)


def _plain_instances(fleet: Fleet, key: Key, now: float | None) -> Iterator[Json]:
    # Not through the document class, which would take seconds for a large fleet.
    present, service = fleet.instance_table(key).rows, fleet.service(key)
    min_ready = service.rollout.min_ready if service.target.run else 0
    for each in fleet.instances(key):
        plain: Json = {"kind": "Instance", "name": each.name, "service": key.name}
        if key.project != "default":
            plain["project"] = key.project
        plain |= {"host": each.host, "revision": each.revision, "ready": each.ready_at is not None}
        unusual = {
            "just_ready": now is not None
            and each.ready_at is not None
            and each.ready_at + min_ready > now,
            "active": each.active,
            "goal": each.goal != "run" and each.goal,
            "previous": each.previous,
            "retires": each.retires in present and each.retires,
            "restart": each.restart,
        }
        yield plain | {name: value for name, value in unusual.items() if value}


def _plain_data(fleet: Fleet, key: Key) -> Iterator[Json]:
    """Without the data that the snapshot's instances already stand for."""
    listed = fleet.instances(key) if fleet.wants(key) else []
    in_use = {Kept(each.name, each.host) for each in listed}
    if listed and not fleet.service(key).document.stateful:
        in_use.clear()
    if folders := [each._asdict() for each in fleet.kept(key) if each not in in_use]:
        project = {} if key.project == "default" else {"project": key.project}
        yield {"kind": "KeptData", "name": key.name, **project, "folders": folders}
