"""Gates, scaling targets and webhooks may name only listed origins, which then stay listed."""

from collections.abc import Iterator

from placement.engine.admission.changes import Change
from placement.engine.admission.in_use import callers_of
from placement.engine.state.fleet import Fleet
from placement.operations.guards.violation import Violation
from placement.spec.fields import Document, origin_of
from placement.spec.outbound import Origin, Webhook


def violations(before: Fleet, change: Change) -> Iterator[Violation]:
    fleet, documents = change.fleet, change.documents
    if _listed(before) - _listed(fleet):
        services = [each.document for each in fleet.services() if not each.facts.deleted]
        documents = [*services, *fleet.documents("RolloutPolicy"), *fleet.documents("Webhook")]
    for document in documents:
        if found := list(unlisted(fleet, document)):
            stored = before.get(document.ref)
            known = list(unlisted(before, stored)) if stored else []
            yield from (each for each in found if each not in known)


def unlisted(fleet: Fleet, document: Document) -> Iterator[Violation]:
    called = _called_by(document)
    listed = _listed(fleet) if called else set()
    for field, origin in called:
        if origin not in listed:
            message = f"Berth calls {origin} only while an administrator lists it as an Origin."
            yield Violation(document.ref, field, message)


def _listed(fleet: Fleet) -> set[str]:
    return {each.url for each in fleet.documents("Origin") if isinstance(each, Origin)}


def _called_by(document: Document) -> list[tuple[str, str]]:
    """Each origin that it names, after the field's path."""
    if isinstance(document, Webhook):
        return [("url", origin_of(document.url or ""))]
    return [(field, origin_of(url)) for field, each in callers_of(document) for url in each.urls]
