"""A batch of documents and deletions, merged into a copy of the fleet and checked."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, cast

import orjson

from placement.engine.admission import merging
from placement.engine.admission.data_loss import data_losses
from placement.engine.admission.disruption import instance_losses
from placement.engine.admission.downtime import allow_downtime, downtime_losses
from placement.engine.admission.host_events import HostEvent, facts_after
from placement.engine.admission.impact import affected
from placement.engine.admission.instance_limit import require_bounded
from placement.engine.admission.jobs import job_losses
from placement.engine.admission.losses import Loss, LossKind
from placement.engine.admission.needs import cycle, cycle_message, lost_needs
from placement.engine.admission.references import problems_of, why_it_must_stay
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key, Revision
from placement.spec import limits
from placement.spec.documents import KINDS
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Document, Ref
from placement.spec.inventory import Host
from placement.spec.services import Instance, KeptData, Secret, Service

KIND_ORDER = {kind: index for index, kind in enumerate(KINDS)}


@dataclass
class Change:
    before: Fleet
    fleet: Fleet  # as it is after the change
    documents: list[Document] = field(default_factory=list)
    deletions: list[Ref] = field(default_factory=list)
    replaced: dict[Ref, Document] = field(default_factory=dict)  # what was stored under those names
    revised: dict[Key, Revision] = field(default_factory=dict)
    affected: list[Key] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    host_events: dict[str, HostEvent] = field(default_factory=dict)  # by the host's name
    kept: dict[Ref, str] = field(default_factory=dict)  # what pruning leaves for now, and why

    @property
    def empty(self) -> bool:
        return not (self.documents or self.deletions or self.host_events)

    @cached_property
    def plain_before(self) -> dict[Ref, dict[str, Any]]:
        return {ref: document.plain() for ref, document in self.replaced.items()}

    @cached_property
    def plain_after(self) -> dict[Ref, dict[str, Any]]:
        return {document.ref: document.plain() for document in self.documents}

    @cached_property
    def id(self) -> str:
        """Stays the same while the fleet is busy with other things."""
        covered = [
            [self._version(document) for document in self.documents],
            [list(ref) for ref in self.deletions],
            [self.plain_before[ref] for ref in sorted(self.replaced)],
            [[*loss.key, loss.message] for loss in self.losses],
            self.host_events,
        ]
        return hashlib.sha256(orjson.dumps(covered, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]

    def _version(self, document: Document) -> list[Any]:
        number = None
        if isinstance(document, Secret):
            number = self.fleet.secret_version(document.project, document.name)
        elif isinstance(document, Service):
            number = self.fleet.service(merging.key_of(document)).facts.revision
        return [self.plain_after[document.ref], number]


def submit(
    fleet: Fleet,
    documents: Sequence[Document],
    now: float,
    *,
    deletions: Sequence[Ref] = (),
    secrets: Mapping[Ref, int] | None = None,
    host_events: Mapping[str, HostEvent] | None = None,
) -> Change:
    """The change that these would make, or `Invalid`. `fleet` itself is left as it is.

    A server passes `secrets`, the version that each Secret document will have.
    """
    batch = _Batch(fleet, now, secrets)
    for index, document in sorted(enumerate(documents), key=lambda each: KIND_ORDER[each[1].kind]):
        batch.merge(document, index)
    batch.follow_secrets()
    batch.add_host_events(host_events or {})
    batch.delete(deletions)
    batch.check()
    return batch.change()


class _Batch:
    def __init__(self, fleet: Fleet, now: float, secrets: Mapping[Ref, int] | None) -> None:
        self.before, self.after, self.now, self.secrets = fleet, fleet.copy(), now, secrets
        self.changed: dict[Ref, Document] = {}
        self.submitted: dict[Ref, int] = {}  # the position of each document that differs
        self.deleted: list[Ref] = []
        self.given_secrets: set[tuple[str, str]] = set()  # with a value, by project and name
        self.host_events: dict[str, HostEvent] = {}
        self.problems: list[Problem] = []

    def stored(self, ref: Ref) -> Document | None:
        if ref.kind == "Service" and not self.before.wants(Key(ref.project, ref.name)):
            return None
        return self.before.get(ref)

    def merge(self, submitted: Document, index: int) -> None:
        ref = submitted.ref
        stored = self.stored(ref)
        document = merging.merged(submitted, stored)
        match submitted:
            case Instance() | KeptData():
                message = (
                    "Instances are placed by the scheduler. Only a snapshot can list them, "
                    "or their data."
                )
                self.problems.append(Problem(message, "kind", index, str(ref)))
                return
            case Host():
                differs = self._merge_host(submitted, cast(Host, document), stored)
            case Service():
                differs = self._merge_service(cast(Service, document))
            case Secret():
                differs = self._merge_secret(submitted, index)
            case _:
                if differs := document != stored:
                    self.after.put(document)
        if differs:
            self.changed[ref], self.submitted[ref] = document, index

    def _merge_host(self, submitted: Host, host: Host, stored: Document | None) -> bool:
        known = self.before.host_facts(host.name) if stored else None
        facts = merging.host_facts(submitted, known, self.now, on_server=self.secrets is not None)
        if host == stored and known and replace(facts, tainted_at=known.tainted_at) == known:
            return False
        self.after.put_host(host, facts)
        return True

    def _merge_service(self, service: Service) -> bool:
        stored = self.before.get(service.ref)
        known = self.before.service(merging.key_of(service)).facts if stored else None
        facts = merging.service_facts(
            self.after, service, known, secret_given=self._uses_given_secret(service)
        )
        if facts is known and service == stored:
            return False
        self.after.put_service(service, facts)
        return True

    def _merge_secret(self, secret: Secret, index: int) -> bool:
        known = self.before.secret_version(secret.project, secret.name)
        if secret.value is None:
            if known is None:
                message = "Is required for a new secret."
                self.problems.append(Problem(message, "value", index, str(secret.ref)))
            return False
        self.given_secrets.add((secret.project, secret.name))
        version = (self.secrets or {}).get(secret.ref, (known or 0) + 1)
        self.after.put_secret(secret.project, secret.name, version)
        return version != known

    def follow_secrets(self) -> None:
        """A changed secret is a new revision of each service that uses it."""
        for service in self.before.services() if self.given_secrets else ():
            document = service.document
            waits = not service.facts.deleted and document.ref not in self.changed
            if waits and self._uses_given_secret(document) and self._merge_service(document):
                self.changed[document.ref] = document

    def _uses_given_secret(self, service: Service) -> bool:
        if not (self.given_secrets and service.run):
            return False
        return any((service.project, name) in self.given_secrets for name in service.run.secrets)

    def add_host_events(self, events: Mapping[str, HostEvent]) -> None:
        for name, event in events.items():
            host, facts = self.after.get(Ref("Host", "", name)), self.after.host_facts(name)
            if (changed := facts_after(event, facts, self.now)) != facts:
                self.after.put_host(cast(Host, host), changed)
                self.host_events[name] = event

    def delete(self, refs: Sequence[Ref]) -> None:
        """Contents go before what holds them."""
        for ref in sorted(set(refs), key=lambda ref: (-KIND_ORDER[ref.kind], ref)):
            if ref in self.changed:
                self.problems.append(Problem("Is both changed and deleted.", subject=str(ref)))
            elif self.before.get(ref) is None:
                self.problems.append(Problem("Does not exist.", subject=str(ref)))
            elif self.stored(ref):
                self.deleted.append(ref)
        self.after.drop_hosts(ref.name for ref in self.deleted if ref.kind == "Host")
        for ref in self.deleted:
            if ref.kind == "Service":
                self.after.amend(Key(ref.project, ref.name), deleted=True)
            elif ref.kind != "Host":
                self.after.drop(ref)

    def check(self) -> None:
        found = (
            replace(problem, document=index, subject=str(ref))
            for ref, index in self.submitted.items()
            for problem in problems_of(self.after, self.changed[ref], self.stored(ref))
        )
        problems = [*self.problems, *islice(found, limits.PROBLEMS)]
        services = {Key(*ref[1:]): ref for ref in self.submitted if ref.kind == "Service"}
        if keys := cycle(self.after, services):
            ref = next(services[key] for key in keys if key in services)
            problems.append(Problem(cycle_message(keys), "needs", self.submitted[ref], str(ref)))
        for ref in self.deleted:
            if reason := why_it_must_stay(self.after, ref):
                problems.append(Problem(reason, subject=str(ref)))
        if problems:
            problems.sort(key=lambda problem: problem.document or 0)
            raise Invalid(*problems[: limits.PROBLEMS])
        require_bounded(self.before, self.after)  # first, since looking for losses takes a forecast

    def change(self) -> Change:
        hosts = (Ref("Host", "", name) for name in self.host_events)
        refs = list(dict.fromkeys([*self.changed, *self.deleted, *hosts]))
        keys = affected(self.before, self.after, refs)
        losses = self._losses(refs, keys)
        for loss in losses:
            if loss.kind is LossKind.DOWNTIME:  # the change is stored only if this is confirmed
                allow_downtime(self.after, loss.key)
        in_order = sorted(self.changed, key=lambda ref: (KIND_ORDER[ref.kind], ref))
        return Change(
            before=self.before,
            fleet=self.after,
            documents=[self.changed[ref] for ref in in_order],
            deletions=self.deleted,
            replaced={ref: stored for ref in refs if (stored := self.stored(ref))},
            revised=self._revised(),
            affected=keys,
            host_events=self.host_events,
            losses=losses,
        )

    def _losses(self, refs: list[Ref], keys: list[Key]) -> list[Loss]:
        """Those of one service stand together."""
        before, after = self.before, self.after
        found = [
            *data_losses(before, after, refs),
            *instance_losses(before, after, refs, keys, self.now),
            *downtime_losses(before, after, keys, self.now),
            *job_losses(before, after, refs),
            *lost_needs(before, after, refs),
        ]
        return sorted(found, key=lambda loss: loss.key)

    def _revised(self) -> dict[Key, Revision]:
        revised = {}
        for ref in self.changed:
            if ref.kind == "Service":
                service = self.after.service(key := Key(ref.project, ref.name))
                last = self.before.service(key).facts.last_revision if key in self.before else 0
                if service.facts.revision > last:
                    revised[key] = service.target
        return revised
