"""Writes a change that the engine has accepted to the rows that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from django.db import transaction
from django.db.models import Max, ProtectedError

from placement import models
from placement.engine.admission.changes import Change
from placement.engine.planning.answers import FieldWarning
from placement.engine.rollout.states import Phase
from placement.engine.state.fleet import Fleet
from placement.engine.state.values import Key
from placement.errors import Conflict, NotFound
from placement.models.secrets import encrypt
from placement.spec.fields import Document, Ref
from placement.store import (
    app_releases,
    bulk,
    cache,
    jobs,
    kept_data,
    project_folders,
    rollouts,
    runs,
)
from placement.store.edit_messages import describe_edit
from placement.store.fingerprints import Validated, fingerprint_of
from placement.store.queries import Names, Rows
from placement.store.rollouts import Target
from placement.store.writing import Write

EVENT_NAMES = {
    "HostGroup": "group",
    "PlacementPolicy": "placement_policy",
    "RolloutPolicy": "rollout_policy",
}


@dataclass
class Applied:
    plan_id: str
    # created, updated, unchanged or deleted: for every document sent, and any that it changed.
    # kept: for one that would be pruned, but is still used.
    outcomes: dict[Ref, str] = field(default_factory=dict)
    rollouts: list[int] = field(default_factory=list)  # the ids of those that it started
    releases: list[int] = field(default_factory=list)  # likewise
    services: list[Key] = field(default_factory=list)  # those that were sent or are affected
    named: set[Key] = field(default_factory=set)  # those that were sent, or whose secret was
    warnings: dict[Ref, list[FieldWarning]] = field(default_factory=dict)


def _ids_by_name(model: type[models.Stored]) -> Rows:
    project = ["project__name"] if hasattr(model, "project") else []
    return Rows(lambda names: model.objects.filter(name__in=names), "id", "name", *project)


_IDS = {kind: _ids_by_name(model) for kind, model in models.MODELS.items()}


class Ids(dict[Ref, int]):
    """The ids of rows, looked up when first asked for."""

    def __missing__(self, ref: Ref) -> int:
        self.load([ref])
        if ref not in self:
            raise NotFound(f"{ref} does not exist.")
        return self[ref]

    def load(self, refs: Sequence[Ref]) -> None:
        """All must be of one kind."""
        kind = refs[0].kind
        for row_id, name, *owner in _IDS[kind](Names(ref.name for ref in refs)):
            self[Ref(kind, "".join(owner), name)] = row_id


def store(write: Write, before: Fleet, change: Change, submitted: list[Document]) -> Applied:
    return _Storing(write, before, change, submitted).run()


class _Storing:
    def __init__(
        self, write: Write, before: Fleet, change: Change, submitted: list[Document]
    ) -> None:
        self.write, self.before, self.change, self.after = write, before, change, change.fleet
        self.submitted = {document.ref: document for document in submitted}
        self.ids = Ids()
        self.applied = Applied(change.id, dict.fromkeys(self.submitted, "unchanged"))

    def run(self) -> Applied:
        deleted = set(self.change.deletions)
        written = [each for each in self.change.documents if each.ref not in deleted]
        for kind, documents in groupby(written, key=lambda document: document.kind):
            self._put(models.MODELS[kind], list(documents))
        order = list(models.MODELS)
        for kind, refs in groupby(
            sorted(deleted, key=lambda ref: (-order.index(ref.kind), ref)), lambda ref: ref.kind
        ):
            self._delete(models.MODELS[kind], list(refs))
        self._revise()
        self.write.mark_keys_due(self.change.affected)
        if any(
            ref.kind == "Freeze" and outcome != "unchanged"
            for ref, outcome in self.applied.outcomes.items()
        ):
            under_way = models.Rollout.objects.under_way()
            self.write.mark_due(under_way.values_list("service_id", flat=True))
        sent = [Key(ref.project, ref.name) for ref in self.submitted if ref.kind == "Service"]
        self.applied.releases = app_releases.begin(
            self.write, self.after, self.applied.rollouts, sent
        )
        self.applied.services = sorted({*sent, *self.change.affected})
        self.applied.named = self._users_of_sent_secrets() | {
            Key(*ref[1:]) for ref in self.applied.outcomes if ref.kind == "Service"
        }
        return self.applied

    def _users_of_sent_secrets(self) -> set[Key]:
        """A secret that is sent again changes nothing, but its rollouts may still be under way."""
        sent = {(ref.project, ref.name) for ref in self.submitted if ref.kind == "Secret"}
        return {
            service.key
            for service in (self.after.services() if sent else ())
            if not service.facts.deleted
            and any((service.key.project, name) in sent for name in service.target.secrets)
        }

    def _put(self, model: type[models.Stored], documents: list[Any]) -> None:
        refs = [document.ref for document in documents]
        self.ids.load(refs)
        version = self.write.stamp(model)
        new, changed, validated = [], [], {}
        for ref, document in zip(refs, documents, strict=True):
            plain = self.change.plain_after[ref]
            columns = model.columns_for(document, plain, self.ids) | self._facts(document)
            columns["version"] = version
            if ref in self.ids:
                changed.append((*columns.values(), self.ids[ref]))
            else:
                new.append(columns)
            self._record(ref, plain)
            if model in (models.Host, models.Service):
                validated[ref] = Validated(fingerprint_of(model, columns), document)
        transaction.on_commit(partial(cache.remember_validated, validated))
        bulk.update(model, list(columns), changed)
        bulk.create(model, new)
        if model is not models.Host:
            if new:
                self.ids.load(refs)
            for document in documents:
                self._put_related(document)

    def _facts(self, document: Any) -> dict[str, Any]:
        """The columns that hold what is known beside the document."""
        if document.kind == "Host":
            facts = self.after.host_facts(document.name)
            return {
                "tainted_at": [facts.tainted_at[t] for t in document.taints],
                "halt": facts.halt,
            }
        if document.kind == "Service":
            service = self.after.service(Key(document.project, document.name))
            return models.Service.columns_for_facts(service.facts)
        if document.kind == "Secret":
            return {"number": self.after.secret_version(document.project, document.name)}
        return {}

    def _put_related(self, document: Any) -> None:
        row_id = self.ids[document.ref]
        old: Any = self.before.get(document.ref)
        if document.kind == "HostGroup":
            projects = [self.ids[Ref("Project", "", name)] for name in document.projects]
            models.HostGroup(id=row_id).projects.set(projects)
        elif document.kind == "Project" and not old:
            project_folders.note_created(document.name)
        elif document.kind == "Project" and ("root" in old.grants) != ("root" in document.grants):
            # Agents are told of this grant, which some hosts need for a container's mounts.
            instances = models.Instance.objects.filter(service__project_id=row_id)
            self.write.send_orders(instances.values_list("host_id", flat=True))
        elif document.kind == "Secret":
            self._put_secret(self.submitted[document.ref])
        elif document.kind == "Webhook" and not old:
            last = models.Event.objects.aggregate(last=Max("id"))["last"]
            models.Webhook.objects.filter(id=row_id).update(delivered=last or 0)
        elif document.kind == "Job":
            jobs.reschedule(self.write, row_id, document, old)
        elif document.kind == "Service":
            self.write.mark_due([row_id])
            if old and (bool(old.expose), old.stateful) != (
                bool(document.expose),
                document.stateful,
            ):
                instances = models.Instance.objects.filter(service_id=row_id)
                self.write.send_orders(instances.values_list("host_id", flat=True))
            if old and document.stateful and not old.stateful:
                key = Key(document.project, document.name)
                kept_data.assign_to_present(self.write, self.after, key)

    def _put_secret(self, secret: Any) -> None:
        models.SecretVersion.objects.get_or_create(
            project_id=self.ids[Ref("Project", "", secret.project)],
            name=secret.name,
            number=self.after.secret_version(secret.project, secret.name),
            defaults={"encrypted": encrypt(secret.value or "")},
        )

    def _revise(self) -> None:
        targets, revisions = {}, {}
        for key, revision in self.change.revised.items():
            service_id, edited = self.ids[Ref("Service", *key)], self._fields_before(key)
            document, before = self.after.service(key).document, self._revision_before(key)
            alone = not (document.app or document.needs)
            targets[service_id] = Target(key, revision.number, before, edited, needs_met=alone)
            revisions[service_id] = revision
        self._keep_later_edits()
        rollouts.store_revisions(self.write, revisions)
        started = rollouts.begin_all(self.write, targets) if targets else []
        self.applied.rollouts = started + [rollout.id for rollout in self._retry_releases()]

    def _fields_before(self, key: Key) -> dict[str, Any]:
        """What this change replaces in a service, other than what makes a revision."""
        if not (before := self.change.plain_before.get(ref := Ref("Service", *key))):
            return {}
        after = self.change.plain_after.get(ref, before)
        names = (before.keys() | after.keys()) - {"run", "resources"}
        return {name: before.get(name) for name in names if before.get(name) != after.get(name)}

    def _keep_later_edits(self) -> None:
        """A field that is changed during a rollout stays so if the rollout is rolled back."""
        edited = {
            self.ids[ref]: key
            for ref in self.change.replaced
            if ref.kind == "Service" and (key := Key(*ref[1:])) not in self.change.revised
        }
        if edited:
            fields = {id_: self._fields_before(key) for id_, key in edited.items()}
            app_releases.keep_later_edits(self.write, fields)
            under_way = models.Rollout.objects.under_way().filter(service__in=bulk.among(edited))
            for rollout in under_way.exclude(fields_before={}):
                for name in fields[rollout.service_id]:
                    rollout.fields_before.pop(name, None)
                self.write.update(rollout, "fields_before")

    def _retry_releases(self) -> list[models.Rollout]:
        """Sending a first deploy again, unchanged, retries it if it never got to start."""
        retried = []
        for ref, outcome in self.applied.outcomes.items():
            if ref.kind == "Service" and outcome == "unchanged":
                stored = self.after.service(Key(*ref[1:]))
                if stored.facts.held and stored.facts.last_good is None:
                    last = models.Rollout.objects.filter(service=self.ids[ref]).latest("id")
                    unstarted = (
                        rollouts.release_command_pending(last, stored.target) or not last.needs_met
                    )
                    if last.state == Phase.FAILED and unstarted:
                        retried.append(rollouts.retry(self.write, last.service, last))
        return retried

    def _revision_before(self, key: Key) -> int | None:
        known = self.before.get(Ref("Service", *key))
        return self.before.service(key).facts.revision if known else None

    def _delete(self, model: type[models.Stored], refs: list[Ref]) -> None:
        self.ids.load(refs)
        for ref in refs:
            self._record(ref, None)
        for ids in bulk.chunks(self.ids[ref] for ref in refs):
            rows = model.objects.filter(pk__in=ids)
            if model is models.Service:  # the scheduler deletes it once its instances are gone
                rows.update(deleted=True, held=False, version=self.write.stamp(model))
                rollouts.supersede(self.write, ids, "The service was deleted.")
                self.write.mark_due(ids)
                continue
            if model is models.Host:
                agents = models.Agent.objects.filter(host_id__in=ids)
                agents.update(orders_version=self.write.stamp(models.Agent))
                runs.give_up_hosts(self.write, models.Host.objects.filter(id__in=ids))
            elif model is models.Job:
                jobs.cancel_runs(self.write, ids)
            elif model is models.Project:
                groups = models.HostGroup.objects.filter(projects__in=ids)
                groups.update(version=self.write.stamp(models.HostGroup))
            try:
                rows.delete()
            except ProtectedError as error:
                user = next(iter(error.protected_objects))
                raise Conflict(f"{user.ref} still needs it, or is still stopping.") from None  # type: ignore[attr-defined]
        if model is models.Host:
            kept_data.note_agents_gone(self.write, [ref.name for ref in refs])
        elif model is models.Project:
            for ref in refs:
                project_folders.note_deleted(self.write, ref.name)
                kept_data.note_project_deleted(self.write, ref.name)
        if model is not models.Service:
            for ref in refs:
                self.write.tombstone(ref)

    def _record(self, ref: Ref, after: dict[str, Any] | None) -> None:
        before = self.change.plain_before.get(ref)
        outcome = "deleted" if not after else "updated" if before else "created"
        self.applied.outcomes[ref] = outcome
        event = f"{EVENT_NAMES.get(ref.kind, ref.kind.lower())}.{outcome}"
        self.write.record(event, ref, describe_edit(ref, before, after), before, after)
