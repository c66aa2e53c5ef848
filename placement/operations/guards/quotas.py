"""A project's services and jobs may together ask for no more than its quota."""

from collections.abc import Iterator

from placement.engine.admission.changes import Change
from placement.engine.admission.instance_limit import asked_by
from placement.engine.admission.merging import key_of
from placement.engine.placing.jobs import resources_of
from placement.engine.placing.quota import each_counts, granted, quota_of, totals
from placement.engine.state.fleet import Fleet
from placement.engine.wording import listed, quantity
from placement.operations.guards.violation import Violation
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.spec.inventory import Project
from placement.spec.jobs import Job
from placement.spec.services import Service

# Every process uses these, so leaving them out of `resources` would get round a quota on them.
ALWAYS_USED = ("cpu", "memory")


def violations(before: Fleet, change: Change) -> Iterator[Violation]:
    """Only a project's own edits are refused, and only if they ask for more than before. So a
    lowered quota stops nothing, and a project that is over it can still shrink and deploy."""
    edited = {document.ref.project: document.ref for document in change.documents}
    for name, ref in edited.items():
        project = change.fleet.get(Ref("Project", "", name))
        if isinstance(project, Project) and project.quota:
            yield from (Violation(ref, "", each) for each in excess(before, change.fleet, name))
            yield from _unreserved(before, change, project)


def excess(before: Fleet, after: Fleet, project: str) -> list[str]:
    """A message for each resource of which the project would newly ask for too much."""
    quota = quota_of(after, project)
    messages: dict[str, str] = {}
    # The quota may already keep a per_host service below what it asks for. Asking for less then
    # frees nothing, so what is granted is compared too.
    for size in (asked_by, granted) if quota else ():
        asked, asked_before = totals(after, project, size), totals(before, project, size)
        for resource, most in quota.items():
            if asked[resource] > max(most, asked_before[resource]):
                total, limit = (quantity(resource, each) for each in (asked[resource], most))
                messages.setdefault(
                    resource,
                    f"Project {project} would ask for {total} {resource}, and its quota is {limit}."
                    f"{_kept_for_rollback(after, project, resource)} "
                    "An administrator can raise it.",
                )
    return list(messages.values())


def _kept_for_rollback(fleet: Fleet, project: str, resource: str) -> str:
    names = [
        each.key.name
        for each in fleet.services()
        if each.key.project == project
        and resource != "instances"
        and each_counts(each)[resource] > each.document.resources.get(resource, 0)
    ]
    rollback = f" That includes what a rollback of {listed(names)} would need."
    return rollback if names else ""


def require_room(before: Fleet, service: Service) -> None:
    """For going back to an earlier revision, which is not an edit of a document."""
    after = before.copy()
    after.put_service(service, before.service(key_of(service)).facts)
    for message in excess(before, after, service.project):
        raise Invalid(Problem(message, subject=str(service.ref)))


def _unreserved(before: Fleet, change: Change, project: Project) -> Iterator[Violation]:
    for ref in (each.ref for each in change.documents if each.ref.project == project.name):
        lacking = _lacking(change.fleet, ref) - _lacking(before, ref)
        for resource in sorted(lacking & project.quota.keys()):
            message = f"Is required, because project {project.name} has a quota on {resource}."
            yield Violation(ref, f"resources.{resource}", message)


def _lacking(fleet: Fleet, ref: Ref) -> set[str]:
    match document := fleet.get(ref):
        case Service() if document.run:
            return {name for name in ALWAYS_USED if not document.resources.get(name)}
        case Job():
            return {name for name in ALWAYS_USED if not resources_of(fleet, document).get(name)}
    return set()
