"""What the import page and the API share: what is stored, and which document needs which role."""

from typing import cast

from placement.access.actors import Actor
from placement.errors import Forbidden
from placement.importers.batch import Plain
from placement.importers.comparing import Installation, Workload
from placement.importers.files import Imported
from placement.importers.storing import PendingImport
from placement.models import Role
from placement.operations.documents import Documents, Lookup
from placement.operations.secrets import secret_versions
from placement.spec.batches import IN_PROJECTS
from placement.spec.documents import parse_document
from placement.spec.fields import Ref
from placement.spec.jobs import Job
from placement.spec.run import Run
from placement.spec.services import Service
from placement.store.addresses import host_addresses
from placement.store.cache import fleet_now


def operated_projects(actor: Actor) -> list[str]:
    names = actor.rows("Project").order_by("name").values_list("name", flat=True)
    return [name for name in names if actor.may(Role.OPERATOR, name)]


def pending_import(actor: Actor, imported: Imported, project: str | None) -> PendingImport:
    fleet = fleet_now()

    def workloads(project: str) -> list[Workload]:
        if not actor.may(Role.VIEWER, project):
            return []
        keys = [key for key in fleet if key.project == project and fleet.wants(key)]
        services = [fleet.service(key).document for key in keys]
        jobs = cast(list[Job], fleet.documents("Job"))
        runs: list[tuple[Service | Job, Run | None]] = [(each, each.run) for each in services]
        runs += [(each, each.own_run) for each in jobs if each.project == project]
        return [Workload(w.kind, w.name, w.app, run.secrets if run else ()) for w, run in runs]

    def is_new_value(plain: Plain) -> bool:
        secret = parse_document(plain)
        version = secret_versions(actor, [secret]).get(secret.ref)
        return version not in (None, fleet.secret_version(secret.ref.project, secret.name))

    return PendingImport(imported, project, host_addresses(), Installation(workloads, is_new_value))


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
