"""Create, read, update and delete, alike for every kind of document."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from django.db.models import QuerySet
from django.utils.http import parse_etags, quote_etag
from rest_framework.response import Response

from dashboard.api import inputs, shapes, showing
from dashboard.api.base import Routes, route
from dashboard.api.batches import answer_for
from dashboard.api.inputs import Confirming, InProject, Listing, Lookup
from dashboard.api.schema import PATCH, THIS_KIND, PageOf
from dashboard.api.shapes import Json
from placement.errors import Conflict, NotFound, Outdated
from placement.operations import documents
from placement.spec import limits
from placement.spec.documents import KINDS, parse_document, parse_value
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Line, Name, Ref


class ByName(Listing):
    name: Annotated[Line | None, Lookup("name")] = None


class ByProject(ByName):
    project: Annotated[Name | None, Lookup("project__name")] = None


class Documents(Routes):
    kind: ClassVar[str]

    @route(PageOf(THIS_KIND))
    def list(self, given: ByName) -> Response:
        """List them by name."""
        return self.listed(self.actor.rows(self.kind), given)

    @route(THIS_KIND, versioned=True)
    def retrieve(self, name: str, given: InProject) -> Response:
        """Read one, with all of its fields."""
        return self.shown(self.ref(name, given))

    @route(THIS_KIND, body=THIS_KIND, creates=True)
    def create(self, given: Confirming) -> Response:
        """Create one. If it exists and differs, the answer is 409."""
        document = self.addressed(inputs.mapping(self.request), None, given)
        ref = parse_document(document).ref
        try:
            return self.store(ref, [document], given, {ref: documents.ABSENT})
        except Conflict:
            if documents.preview(actor=self.actor, documents=[document])["changes"]:
                raise
        return self.shown(ref)

    @route(THIS_KIND, body=THIS_KIND, creates=True, versioned=True)
    def update(self, name: str, given: Confirming) -> Response:
        """Replace one, or create it."""
        document = self.addressed(inputs.mapping(self.request), name, given)
        ref = parse_document(document).ref
        return self.store(ref, [document], given, self.expected(ref))

    @route(THIS_KIND, body=PATCH, versioned=True)
    def partial_update(self, name: str, given: Confirming) -> Response:
        """Change some fields, as a JSON merge patch: null removes one, a list is replaced."""
        patch = self.addressed(inputs.mapping(self.request), name, given)
        ref = self.ref(name, parse_value(InProject, {"project": patch.get("project")}))

        def patched(stored: documents.Lookup) -> Sequence[Json]:
            if not (document := stored(*ref)):
                raise NotFound(f"{ref} does not exist.")
            return [merge_patch(document, patch)]

        return self.store(ref, patched, given, self.expected(ref))

    @route(versioned=True)
    def destroy(self, name: str, given: Confirming) -> shapes.Applied:
        """Delete one."""
        ref = self.ref(name, given)
        self.actor.find(ref)
        applied = documents.apply(
            actor=self.actor, deletions=[ref], confirm=given.confirm, expected=self.expected(ref)
        )
        return answer_for(self.actor, applied)

    def listed(self, rows: QuerySet[Any], given: Listing) -> Response:
        return self.page(rows, given, ("name", "id"), lambda page: showing.show(self.actor, page))

    def ref(self, name: str, given: InProject) -> Ref:
        in_project = "project" in KINDS[self.kind].model_fields
        return Ref(self.kind, given.project_name if in_project else "", name)

    def shown(self, ref: Ref, status: int = 200) -> Response:
        row = self.actor.find(ref)
        (fields,) = showing.show(self.actor, [row])
        return Response(fields, status, headers={"ETag": quote_etag(row.etag)})

    def addressed(self, body: Json, name: str | None, given: InProject) -> Json:
        """The document, with what the address says of it. The two must agree."""
        project = given.project if self.ref("", given).project else None
        document = showing.as_written(body)
        for field, value in (("kind", self.kind), ("name", name), ("project", project)):
            if value is None:
                continue
            if document.get(field) is not None and str(document[field]) != value:
                raise Invalid(Problem(f'Must be "{value}", as in the address.', field))
            document[field] = value
        return document

    def expected(self, ref: Ref) -> dict[Ref, str]:
        if self.request.headers.get("If-None-Match") == "*":
            return {ref: documents.ABSENT}
        if (header := self.request.headers.get("If-Match")) is None:
            return {}
        # A proxy that compresses marks the tag as weak, though the document is the same.
        tags = [tag.removeprefix("W/").strip('"') for tag in parse_etags(header) or [header]]
        if documents.ABSENT in tags:
            raise Outdated(f"That is no version of {ref}.")
        current = self.actor.find(ref).etag if len(tags) > 1 else None
        return {ref: current if current in tags else tags[0]}

    def store(
        self, ref: Ref, batch: documents.Documents, given: Confirming, expected: dict[Ref, str]
    ) -> Response:
        applied = documents.apply(
            actor=self.actor, documents=batch, confirm=given.confirm, expected=expected
        )
        return self.shown(ref, 201 if applied.outcomes[ref] == "created" else 200)


class ProjectDocuments(Documents):
    @route(PageOf(THIS_KIND))
    def list(self, given: ByProject) -> Response:
        """List them by name, of every project that you may see unless one is given."""
        return self.listed(self.actor.rows(self.kind), given)


def merge_patch(stored: Any, patch: Any, depth: int = 0) -> Any:
    """RFC 7396."""
    if not isinstance(patch, dict):
        return patch
    if depth > limits.NESTING:
        raise Invalid(Problem(f"Nested more than {limits.NESTING} deep."))
    merged = dict(stored) if isinstance(stored, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value, depth + 1)
    return merged


class Projects(Documents):
    """Projects own services, policies and secrets."""

    kind = "Project"


class Freezes(Documents):
    """Times in which rollouts are held."""

    kind = "Freeze"


class Origins(Documents):
    """The servers that gates and webhooks may call."""

    kind = "Origin"


class Webhooks(Documents):
    """Calls that tell other systems about events."""

    kind = "Webhook"


class Groups(Documents):
    """Sets of hosts, and the projects that may use them."""

    kind = "HostGroup"


class Secrets(ProjectDocuments):
    """Values that are written and never read back."""

    kind = "Secret"


class PlacementPolicies(ProjectDocuments):
    """Where services run."""

    kind = "PlacementPolicy"


class RolloutPolicies(ProjectDocuments):
    """How services change."""

    kind = "RolloutPolicy"


class Budgets(ProjectDocuments):
    """Limits on disruption that several services share."""

    kind = "Budget"
