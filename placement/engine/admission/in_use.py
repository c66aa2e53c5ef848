"""Which secrets, services and revisions are in use, so that nothing they need is taken away."""

from collections.abc import Iterator

from placement.engine.placing.jobs import jobs_of
from placement.engine.state.fleet import Fleet, StoredService
from placement.engine.state.values import Key, Revision
from placement.spec.fields import Document, Ref
from placement.spec.jobs import Job
from placement.spec.policies import Gate, RolloutStrategy
from placement.spec.scaling_target import ScalingTarget
from placement.spec.services import Service


def callers_of(document: Document) -> Iterator[tuple[str, Gate | ScalingTarget]]:
    """The gates and the scaling target that are written in this document, each after its path."""
    if isinstance(document, Service) and document.scaling_target:
        yield "scaling.target", document.scaling_target
    if isinstance(document, RolloutStrategy):
        yield from document.gate_fields()
    elif isinstance(document, Service) and isinstance(document.rollout, RolloutStrategy):
        yield from ((f"rollout.{path}", gate) for path, gate in document.rollout.gate_fields())


def secrets_of(document: Document) -> Iterator[tuple[str, str]]:
    """The path of each field that names a secret, and that name."""
    if isinstance(document, Service) and document.run:
        yield from ((f"run.{path}", name) for path, name in document.run.secret_fields())
    if isinstance(document, Job):
        fields = document.own_run.secret_fields()
        yield from ((document.run_prefix + path, name) for path, name in fields)
    for prefix, caller in callers_of(document):
        yield from ((f"{prefix}.{path}", name) for path, name in caller.auth.secret_fields())


def other_revisions(fleet: Fleet, service: StoredService) -> Iterator[tuple[Revision, str]]:
    """The revisions besides its document's that it may still start, each with the reason."""
    facts, table = service.facts, fleet.instance_table(service.key)
    running = {*table.revision.tolist(), *table.previous.tolist()}
    for number, revision in sorted(facts.revisions.items()):
        if number != facts.revision and number in running:
            yield revision, f"revision {number}, which still runs"
        elif number != facts.revision and number == facts.last_good:
            yield revision, f"revision {number}, which a rollback would return to"


def secret_users(fleet: Fleet, project: str) -> dict[str, dict[Ref, str]]:
    """For each secret, the documents that use it. The text names the revision that does, if the
    document itself no longer names the secret."""
    services = [s for s in fleet.services() if s.key.project == project and not s.facts.deleted]
    policies = [each for each in fleet.documents("RolloutPolicy") if each.ref.project == project]
    users: dict[str, dict[Ref, str]] = {}
    for document in [
        *(service.document for service in services),
        *policies,
        *jobs_of(fleet, project),
    ]:
        for _, name in secrets_of(document):
            users.setdefault(name, {})[document.ref] = ""
    for service in services:
        for revision, reason in other_revisions(fleet, service):
            for name in revision.secrets:
                users.setdefault(name, {}).setdefault(service.document.ref, reason)
    return users


def earlier_uses(fleet: Fleet) -> dict[Key, list[tuple[Revision, str]]]:
    """For each service, the running and last good revisions that needed it, each with its name."""
    uses: dict[Key, list[tuple[Revision, str]]] = {}
    for user in fleet.services():
        if user.facts.earlier_needs and not user.facts.deleted:
            for revision, reason in other_revisions(fleet, user):
                for name in user.facts.earlier_needs.get(revision.number, ()):
                    use = revision, f"{user.key.name} ({reason})"
                    uses.setdefault(Key(user.key.project, name), []).append(use)
    return uses
