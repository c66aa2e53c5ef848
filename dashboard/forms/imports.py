"""What the import page and the API share: refusals that name the document that needs a role."""

from placement.access.actors import Actor
from placement.errors import Forbidden
from placement.importers.batch import Plain
from placement.importers.storing import PendingImport
from placement.models import Role
from placement.operations.documents import Documents, Lookup
from placement.spec.batches import IN_PROJECTS
from placement.spec.fields import Ref


def operated_projects(actor: Actor) -> list[str]:
    names = actor.rows("Project").order_by("name").values_list("name", flat=True)
    return [name for name in names if actor.may(Role.OPERATOR, name)]


def checked_documents(actor: Actor, pending: PendingImport, *, to_store: bool) -> Documents:
    """The operation checks roles too, but cannot say which file a document came from."""
    is_allowed = actor.may_edit if to_store else actor.may_see

    def make(stored: Lookup) -> list[Plain]:
        documents = pending.documents(stored)
        for index, document in enumerate(documents):
            kind = document["kind"]
            project = (document.get("project") or "default") if kind in IN_PROJECTS else ""
            if not is_allowed(ref := Ref(kind, project, document["name"])):
                place = "".join(f"{each}: " for each in pending.sources[index : index + 1])
                raise Forbidden(place + _refusal(actor, ref))
        return documents

    return make


def _refusal(actor: Actor, ref: Ref) -> str:
    subject = f"{ref.kind} {ref.name}"
    if not ref.project:
        return f"Importing the {subject} needs the role admin for the whole installation."
    if own := operated_projects(actor):
        return (
            f"The {subject} would go into the project {ref.project}, which you may not operate. "
            f"Choose one that you may, as with -p {own[0]}."
        )
    return f"Importing the {subject} needs the role operator in project {ref.project}."
