"""Export and import: the installation as a file, and other tools' files as documents."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from django.http import HttpResponse
from pydantic import Field
from rest_framework.decorators import action

from dashboard.api import inputs, shapes
from dashboard.api.base import Routes, route
from dashboard.api.batches import answer_for
from dashboard.api.inputs import Confirming, Few
from dashboard.api.schema import EXPORT, FILES
from dashboard.api.shapes import Json
from dashboard.forms.imports import checked_documents, pending_import
from placement import clock
from placement.access.actors import ADMINS_ONLY
from placement.engine.planning import snapshots
from placement.importers.docker.containers import Choices
from placement.importers.export import hosts_to_csv
from placement.importers.files import import_files
from placement.models import MODELS, Role
from placement.operations import documents
from placement.operations.warnings import freezes_holding
from placement.spec.batches import IN_PROJECTS
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Line, Name, Ref, Value
from placement.spec.writing import to_yaml
from placement.store.cache import fleet_now


class Exporting(Value):
    instances: bool = Field(False, description="A snapshot, for `berth plan --state`.")
    project: Name | None = Field(None, description="Only this project's documents.")
    kind: Literal[*MODELS] | None = None  # type: ignore[valid-type]
    format: Literal["json", "yaml", "csv"] = Field("json", description="csv has only the hosts.")


class Importing(Confirming):
    waive: Few[Annotated[Line, Field(max_length=100)]] = Field(
        (), description="Harms to accept, as a refusal names them."
    )
    column: Few[Annotated[Line, Field(max_length=200)]] = Field(
        (), description="How to read a table's column: HEADING=MEANING."
    )
    header: bool = Field(True, description="False: the first row of a table is a host.")
    encoding: Line = Field("utf-8", description="Of text files, such as windows-1252.")
    app: Name | None = Field(None, description="The app of the files' services and jobs.")
    image: Few[Annotated[Line, Field(max_length=250)]] = Field(
        (), description="The image to run for a service: SERVICE=IMAGE."
    )
    profile: Few[Name] = Field((), description="Compose profiles to include.")
    filename: Line = Field("body", description="Of a file that is sent as the whole body.")


class Transfers(Routes):
    """Export and import."""

    @action(["get"], detail=False)
    @route(EXPORT)
    def export(self, given: Exporting) -> Any:
        """Give the documents that you may see. Applying them again changes nothing."""
        if given.format == "csv":
            hosts = [host.plain() for host in fleet_now().documents("Host")]
            return HttpResponse(hosts_to_csv(hosts), "text/csv; charset=utf-8")
        exported = self.exported(given)
        if given.format == "yaml":
            return HttpResponse(to_yaml(exported), "application/yaml; charset=utf-8")
        return exported

    @action(["post"], detail=False, url_path="import")
    @route(shapes.Imported, body=FILES)
    def import_files(self, given: Importing) -> Json:
        """Add and update what other tools' files describe. Nothing is deleted."""
        self.actor.require_somewhere(Role.OPERATOR)

        def store(batch: documents.Documents) -> Any:
            applied = documents.apply(actor=self.actor, documents=batch, confirm=given.confirm)
            answer = answer_for(self.actor, applied)
            started = (each for each in answer["services"] if each["rollout"] in applied.rollouts)
            return {**answer, "freezes": freezes_holding({each["project"] for each in started})}

        return self.imported(given, store, to_store=True)

    @action(["post"], detail=False, url_path="import/plan")
    @route(shapes.ImportPlan, body=FILES)
    def plan_import(self, given: Importing) -> Json:
        """Forecast what importing would do."""
        return self.imported(
            given, lambda all_: documents.preview(actor=self.actor, documents=all_), to_store=False
        )

    def exported(self, given: Exporting) -> list[Json]:
        actor, projects = self.actor, None
        if given.project:
            projects = {actor.find(Ref("Project", "", given.project)).name}
        elif not actor.may(Role.VIEWER):
            projects = set(actor.ranks)
        found = snapshots.export(
            fleet_now(), instances=given.instances, projects=projects, now=clock.now()
        )
        if given.kind:
            found = [each for each in found if each["kind"] == given.kind]
        elif projects and not given.instances:  # so that the project's operators can apply them
            found = [each for each in found if each["kind"] in IN_PROJECTS]
        hidden = () if actor.may(Role.ADMIN) else ADMINS_ONLY
        return [actor.redacted(each) for each in found if each["kind"] not in hidden]

    def imported(
        self, given: Importing, use: Callable[[documents.Documents], Any], *, to_store: bool
    ) -> Json:
        imported = import_files(
            self.uploads(given),
            waive=given.waive,
            columns=given.column,
            header=given.header,
            encoding=given.encoding,
            choices=Choices.parse(given.app or "", given.image, given.profile),
        )
        pending = pending_import(self.actor, imported, given.project)
        try:
            answer = use(checked_documents(self.actor, pending, to_store=to_store))
        except Invalid as error:
            raise pending.located(error) from None
        return answer | {"notes": pending.notes, "columns": imported.columns}

    def uploads(self, given: Importing) -> list[tuple[str, bytes]]:
        body = inputs.content(self.request)  # which refuses one that is too large
        if not self.request.content_type.startswith("multipart/form-data"):
            return [(given.filename, body)]
        parts = [
            (key, file) for key, files in self.request._request.FILES.lists() for file in files
        ]
        if not parts:
            raise Invalid(Problem("Attach at least one file.", "file"))
        # Django strips the folders from a file's name, so a path travels as the name of its field.
        return [(key if "/" in key else file.name or "file", file.read()) for key, file in parts]
