"""A new project inherits no freeze or webhook from a deleted one of the same name.

The name stays in those documents when a project is deleted, since an empty list would mean
every project.
"""

from collections.abc import Iterator

from placement.engine.admission.changes import Change
from placement.engine.state.fleet import Fleet
from placement.operations.guards.violation import Violation
from placement.spec.inventory import Project


def violations(before: Fleet, change: Change) -> Iterator[Violation]:
    projects = (each for each in change.documents if isinstance(each, Project))
    new = {each.name: each.ref for each in projects if before.get(each.ref) is None}
    if not new:
        return
    submitted = {each.ref for each in change.documents}
    for document in (*change.fleet.documents("Freeze"), *change.fleet.documents("Webhook")):
        if document.ref in submitted:
            continue
        for name in sorted(new.keys() & set(getattr(document, "projects", ()))):
            message = (
                f"{document.ref} names a deleted project {name}, and would apply to this one. "
                "Delete it, or take the name out of its projects if it has others."
            )
            yield Violation(new[name], "name", message)
