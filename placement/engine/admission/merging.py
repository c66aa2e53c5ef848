"""How a submitted document combines with the stored one: what it omits, and what it starts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from placement.engine.state.fleet import Fleet
from placement.engine.state.values import HostFacts, Key, Revision, RolloutPosition, ServiceFacts
from placement.spec.fields import Document
from placement.spec.inventory import Host, HostGroup
from placement.spec.kept_defaults import with_kept_defaults
from placement.spec.outbound import Webhook
from placement.spec.services import Service

D = TypeVar("D", bound=Document)


def with_fields(document: D, **fields: Any) -> D:
    known = vars(document).items()
    changed = {name: value for name, value in fields.items() if (name, value) not in known}
    return document.model_copy(update=changed) if changed else document


def merged(document: Document, stored: Document | None) -> Document:
    """As it is to be stored. Fields that only snapshots have are left out."""
    match document:
        case Host():
            state = document.state or (cast(Host, stored).state if stored else "active")
            return with_fields(document, state=state, reachable=None, agent=None, snapshot=None)
        case Service():
            sized = _sized(document, cast(Service | None, stored))
            run, before = document.run, cast(Service, stored).run if stored else None
            run = with_kept_defaults(run, before) if run and before else run
            return with_fields(sized, run=run, revision=None, snapshot=None)
        case HostGroup(name="all"):
            projects = tuple(sorted({*document.projects, "default"}))
            selector = ("",) if document.selector is None else document.selector
            return with_fields(document, projects=projects, selector=selector)
        case Webhook() if isinstance(stored, Webhook):
            secret = stored.secret if document.secret is None else document.secret
            return with_fields(document, url=document.url or stored.url, secret=secret)
    return document


def _sized(service: Service, stored: Service | None) -> Service:
    if service.per_host is not None:
        return service
    count = stored.count if service.count is None and stored else service.count
    if service.scaling:
        return with_fields(service, count=service.scaling.clamp(count or 0))
    per_host = stored.per_host if count is None and stored else None
    return with_fields(service, count=count, per_host=per_host)


def host_facts(
    submitted: Host, known: HostFacts | None, now: float, *, on_server: bool
) -> HostFacts:
    facts = known or HostFacts(agent=not on_server)
    if not on_server:
        said = {name: getattr(submitted, name) for name in submitted.given("reachable", "agent")}
        facts = replace(facts, **said)
        if not facts.reachable and (not known or known.reachable):
            facts = replace(facts, lost_at=now)
    tainted_at = {taint: facts.tainted_at.get(taint, now) for taint in submitted.taints}
    halt = facts.halt and submitted.state in (None, "maintenance")
    if (tainted_at, halt) == (facts.tainted_at, facts.halt):
        return facts
    return replace(facts, tainted_at=tainted_at, halt=halt)


def pinned_secrets(fleet: Fleet, service: Service, known: Mapping[str, int]) -> dict[str, int]:
    """The version of each secret that it uses. One that is gone keeps the version it had."""
    return {
        name: fleet.secret_version(service.project, name) or known.get(name, 0)
        for name in (service.run.secrets if service.run else ())
    }


def service_facts(
    fleet: Fleet, service: Service, known: ServiceFacts | None, *, secret_given: bool
) -> ServiceFacts:
    """With a new revision, if what it runs has changed.

    After a rollback a secret may be ahead of the revision. Only giving it again tries it again,
    so that scaling cannot.
    """
    current = known.revisions[known.revision] if known else None
    secrets = pinned_secrets(fleet, service, current.secrets if current else {})
    if not known or not current:
        return ServiceFacts(1, {1: Revision(1, service.run, service.resources, secrets)}, 1)
    if known.deleted:
        known = replace(known, deleted=False, last_good=None, rebalance=False)
    elif (service.run, service.resources) == (current.run, current.resources) and (
        secrets == current.secrets or not secret_given
    ):
        return known
    number = known.last_revision + 1
    revision = Revision(number, service.run, service.resources, secrets, current.restarts)
    return replace(
        known,
        earlier_needs=known.needs_on_leaving(fleet.service(key_of(service)).document.needs),
        revision=number,
        last_revision=number,
        revisions={**known.revisions, number: revision},
        position=RolloutPosition(keep_serving=True),
        skip_steps=False,
        held=False,
    )


def key_of(service: Service) -> Key:
    return Key(service.project, service.name)
