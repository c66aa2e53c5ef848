"""The form for one document, as fields or as YAML, which the pages and the admin share."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, cast

from django.core import signing
from django.core.exceptions import BadRequest, ValidationError
from django.http import QueryDict
from django.utils import timezone

from dashboard.forms import layouts
from dashboard.forms.base import ChangeForm, FieldsForm, Plain
from dashboard.forms.controls import Field, WriteOnly, Yaml
from dashboard.forms.field_labels import labelled
from dashboard.forms.merging import merge
from dashboard.forms.schema import field_for
from dashboard.forms.starting_points import starting_values
from placement.access.actors import Actor
from placement.models import MODELS, Role, Stored
from placement.operations import documents
from placement.spec.documents import KINDS, parse_document
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.spec.locating import with_positions
from placement.store.documents import Applied

YAML = Field("yaml", Yaml, "YAML")


@dataclass(frozen=True)
class FormState:
    """What a form started from. It is signed and sent in the page, so the server keeps nothing."""

    etag: str
    stored: Plain  # the document with that etag
    draft: Plain | None = None  # what the controls began with, if that was something else
    yaml: bool = False

    def signed(self, subject: str) -> str:
        return signing.Signer(salt=subject).sign_object(astuple(self), compress=True)

    @classmethod
    def from_signed(cls, text: Any, subject: str) -> "FormState":
        try:
            return cls(*signing.Signer(salt=subject).unsign_object(text))
        except signing.BadSignature:
            raise BadRequest("The form belongs to another document.") from None


class DocumentForm(FieldsForm, ChangeForm):
    concurrent_edit: Plain | None = None  # someone else's change since the form was opened

    def __init__(
        self,
        actor: Actor,
        data: QueryDict | None,
        kind: str,
        row: Stored | None = None,
        *,
        layout: Sequence[layouts.Section] | None = None,
        query: QueryDict | None = None,
    ) -> None:
        super().__init__(actor, data)
        self.kind, self.model, self.row, self.layout = kind, KINDS[kind], row, layout
        self.subject = str(row.ref) if row else kind
        self.write_only = [f.key for f in field_for(self.model).fields if f.control is WriteOnly]
        if data and data.get("form_state"):
            state = FormState.from_signed(data["form_state"], self.subject)
        else:
            state = self._initial_state(query or QueryDict())
        self._build_controls(state, data)

    def _initial_state(self, query: QueryDict) -> FormState:
        yaml = query.get("as") == "yaml" and self.offers_yaml
        if self.row:
            return FormState(self.row.etag, self._visible(self.row), yaml=yaml)
        blank = {"kind": self.kind} | ({"name": ""} if yaml else {})
        if "project" in self.model.model_fields:
            mine = self.offered("Project")
            wished = [name for name in (query.get("project"), "default") if name in mine]
            blank["project"] = str([*wished, *mine, "default"][0])
        if "time_zone" in self.model.model_fields:
            blank["time_zone"] = timezone.get_current_timezone_name()
        if name := query.get("name"):
            blank["name"] = str(name)
        start = starting_values(self.kind, str(query.get("start")))
        return FormState(documents.ABSENT, blank | start, yaml=yaml)

    def _visible(self, row: Stored) -> Plain:
        """Without the projects that the actor may not see. Saving cannot drop those, because
        whoever may edit a shared document sees every project."""
        return self.actor.redacted(row.document().plain())

    def _build_controls(self, state: FormState, data: QueryDict | None) -> None:
        value, field = state.draft or state.stored, field_for(self.model)
        if self.row:  # the name and project identify a document, so they cannot be edited
            edited = (each for each in field.fields if each.key not in ("name", "project"))
            field = replace(field, fields=tuple(edited))
        self.project = str(value.get("project", "default"))  # until the controls have been read
        self.show(YAML if state.yaml else field, value, data)
        self.state = replace(state, draft=state.draft and _without(state.draft, *self.write_only))
        self.project = str((self.root.value or {}).get("project", "default"))
        self.__dict__.pop("sections", None)

    def report(self, problem: Problem) -> None:
        if self.state.yaml:
            [problem] = with_positions([problem], cast(Yaml, self.root).text.encode(), "YAML")
        super().report(problem)

    def offered(self, kind: str) -> list[str]:
        names = super().offered(kind)
        if kind == "Project" and "project" in self.model.model_fields:
            return [name for name in names if self.actor.may(Role.OPERATOR, name)]
        return names

    @property
    def secrets(self) -> list[str]:
        return self.offered("Secret")

    def label_of(self, path: str) -> str:
        return labelled(path, field_for(self.model))

    @property
    def label_keys(self) -> list[str]:
        return self.offered("Label")

    @property
    def offers_yaml(self) -> bool:
        return not self.write_only and not self.layout

    @property
    def signed_state(self) -> str:
        return self.state.signed(self.subject)

    def switch(self, *, yaml: bool) -> None:
        """Show the same unsaved edits the other way. Fields can only show a valid document."""
        try:
            draft = self.read()
            if self.state.yaml and draft is not self.root.original:
                draft = self.parsed().plain()
        except (Invalid, ValidationError):
            self.full_clean()
            return
        self._build_controls(replace(self.state, draft=draft, yaml=yaml and self.offers_yaml), None)
        self.is_bound = False

    def parsed(self) -> Any:
        document = parse_document(self.read(), 0)
        wanted = self.row.ref if self.row else document.ref._replace(kind=self.kind)
        for field, given, kept in zip(Ref._fields, document.ref, wanted, strict=True):
            if given != kept:
                raise Invalid(Problem(f'Must stay "{kept}" on this page.', field, 0))
        return document

    def propose(self) -> Plain:
        document = self.parsed()
        self.ref = document.ref
        self.actor.require_edit(self.ref)
        typed = {name: getattr(document, name) for name in document.given(*self.write_only)}
        self.draft = document.plain() | typed
        if self.row and self.row.etag != self.state.etag:
            self._merge_concurrent_edit(self.row)
        self.expected = {self.ref: self.state.etag}
        if not self.row and MODELS[self.ref.kind].named(self.ref).exists():
            if not self._already_stored():
                raise Invalid(Problem("Is already taken.", "name", 0))
            self.expected = None
        # As a function it counts as an edit of what is stored, so a new count outranks a target's.
        return {"documents": lambda _: [self.draft]}

    def _merge_concurrent_edit(self, row: Stored) -> None:
        """Merge the person's edits into the newer document, which they must see before saving."""
        before, after = self.state.stored, self._visible(row)
        # Autoscaling changes the count often. That conflicts only with an edit of the count.
        only_scaled = (
            self.kind == "Service"
            and _without(before, "count") == _without(after, "count")
            and self.draft.get("count") == before.get("count")
        )
        self.draft, conflicts = merge(before, self.draft, after)
        self._build_controls(FormState(row.etag, after, self.draft, self.state.yaml), None)
        if only_scaled:
            return
        # Set before the preview below, which may raise.
        self.concurrent_edit = {"before": before, "after": after, "conflicts": conflicts}
        if self._already_stored():
            self.concurrent_edit = None
        else:
            self.cleaned_data["confirm"] = ""

    def _already_stored(self) -> bool:
        """Whether this confirms a change that is stored already, as a double click does."""
        return (
            bool(self.cleaned_data.get("confirm"))
            and not (documents.preview(actor=self.actor, documents=[self.draft])["changes"])
        )

    def save(self, *, at_once: bool = False) -> Applied | None:
        return (
            super().save(at_once=at_once) if self.is_valid() and not self.concurrent_edit else None
        )


def _without(document: Plain, *names: str) -> Plain:
    return {name: value for name, value in document.items() if name not in names}
