"""Privileges need a grant on the project, and a grant stays while anything uses it."""

from collections.abc import Iterator

from placement.engine.admission.changes import Change
from placement.engine.admission.in_use import other_revisions
from placement.engine.placing.jobs import jobs_of
from placement.engine.state.fleet import Fleet
from placement.operations.guards.violation import Violation
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Document
from placement.spec.inventory import Project
from placement.spec.jobs import Job
from placement.spec.policies import Placement
from placement.spec.services import Service


def violations(before: Fleet, change: Change) -> Iterator[Violation]:
    found = [
        violation
        for document in change.documents
        for violation in ungranted(change.fleet, document)
        if _is_edited(violation.field, document, change.replaced.get(document.ref))
    ]
    for project in change.documents:
        if isinstance(project, Project) and (
            revoked := set(before.grants(project.name)) - set(project.grants)
        ):
            found += _users(change.fleet, project.name, revoked)
    return iter(dict.fromkeys(found))


def require(fleet: Fleet, service: Service) -> None:
    """For going back to an earlier revision, which is not an edit of a document."""
    for ref, field, message in ungranted(fleet, service):
        if field.startswith("run."):
            raise Invalid(Problem(message, field, subject=str(ref)))


def _needs(document: Document) -> dict[str, str]:
    """The grant that each of its fields needs, by the field's path."""
    if isinstance(document, Placement):
        return {"disabled_filters": "disabled_filters"} if document.disabled_filters else {}
    if not isinstance(document, Service | Job):
        return {}
    run, placement = document.run, document.placement
    needs = {f"run.{field}": grant for field, grant in run.grants.items()} if run else {}
    if isinstance(placement, Placement) and placement.disabled_filters:
        needs["placement.disabled_filters"] = "disabled_filters"
    return needs


def ungranted(fleet: Fleet, document: Document) -> Iterator[Violation]:
    for field, grant in _needs(document).items():
        if grant not in fleet.grants(document.ref.project):
            yield _violation(document, field, grant)


def _is_edited(field: str, document: Document, stored: Document | None) -> bool:
    """Whether the change touches the part of the document that holds this field."""
    part = field.partition(".")[0]
    return not stored or getattr(stored, part) != getattr(document, part)


def _users(fleet: Fleet, project: str, grants: set[str]) -> Iterator[Violation]:
    services = [s for s in fleet.services() if s.key.project == project and not s.facts.deleted]
    policies = [each for each in fleet.documents("PlacementPolicy") if each.ref.project == project]
    for document in [
        *(service.document for service in services),
        *policies,
        *jobs_of(fleet, project),
    ]:
        for field, grant in _needs(document).items():
            if grant in grants:
                yield _violation(document, field, grant)
    for service in services:
        told = _needs(service.document)
        for revision, reason in other_revisions(fleet, service):
            for field, grant in revision.run.grants.items() if revision.run else ():
                if grant in grants and f"run.{field}" not in told:
                    message = (
                        f'The grant "{grant}" is used by {reason}. '
                        "Finish a rollout without it first, or delete the service."
                    )
                    yield Violation(service.document.ref, "", message)


def _violation(document: Document, field: str, grant: str) -> Violation:
    project = document.ref.project
    message = f'Needs "{grant}" in the grants of project {project}. An administrator sets those.'
    return Violation(document.ref, field, message)
