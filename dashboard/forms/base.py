"""How every change goes from a form to an operation: read, preview, confirm, store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar

from django import forms
from django.http import QueryDict
from pydantic import BaseModel

from dashboard.display import fleet_labels
from dashboard.forms import layouts
from dashboard.forms.controls import Control, Field, FormContext
from dashboard.forms.field_labels import reworded
from dashboard.forms.schema import field_for
from placement.access.actors import Actor
from placement.errors import Conflict, NeedsConfirmation, Outdated, Refused
from placement.models import HostGroup, Role
from placement.operations import documents
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Ref
from placement.store.cache import fleet_now
from placement.store.documents import Applied

Plain = dict[str, Any]
T = TypeVar("T")


class Form(forms.Form):
    REFUSALS: tuple[type[Refused], ...] = (Conflict, Outdated)  # others get a page of their own

    def __init__(self, actor: Actor, data: QueryDict | None = None, files: Any = None) -> None:
        super().__init__(data, files)
        self.actor, self.sent = actor, data

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Catches an operation's refusal, and shows it as an error of the form."""
        try:
            yield
        except Invalid as error:
            self.report_all(error.problems)
        except forms.ValidationError as error:
            self.add_error(None, error)
        except self.REFUSALS as error:
            self.add_error(None, str(error))

    def attempt(self, operation: Callable[[], T]) -> T | None:
        """The operation's result, or None if the form is invalid or the operation refuses."""
        if self.is_valid():
            with self.showing_refusals():
                return operation()
        return None

    def label_of(self, path: str) -> str:
        """What its preview calls a document's field."""
        return path

    def report_all(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            self.report(problem)

    def report(self, problem: Problem) -> None:
        self.add_error(None, str(problem))

    @property
    def general_errors(self) -> list[str]:
        """The errors that belong to no control."""
        return [str(message) for message in self.non_field_errors() if message]


class FieldsForm(Form):
    """The fields of one of the spec's types."""

    project = ""  # whose secrets, policies and groups it offers
    layout: Sequence[layouts.Section] | None = None  # if given, nothing else is shown

    def show(self, field: Field, value: Any, data: QueryDict | None) -> None:
        context = FormContext(data or QueryDict(), cache(self.offered), self.policy)
        self.root = field.bind(field.key, value, context)

    def show_type(self, model: type[BaseModel], value: Plain) -> None:
        self.model = model
        self.show(field_for(model), value, self.sent)

    def read(self) -> Plain:
        if self.root.has_errors:
            raise forms.ValidationError("")
        return self.root.value or {}

    def parsed(self) -> Any:
        return parse_value(self.model, self.read())

    def report(self, problem: Problem) -> None:
        """Show the problem at the innermost control that its path leads to."""
        path, control = max(
            (each for each in self.root.walk() if _leads_to(each[0], problem.field)),
            key=lambda each: len(each[0]),
        )
        if not path or (problem.subject and problem.document is None) or not self._shows(control):
            super().report(replace(problem, document=None))  # it has only one
            return
        rest = problem.field.removeprefix(path).removeprefix(".")
        holders = (each for _, each in self.root.walk() if control in dict(each.parts()).values())
        siblings = next(holders, self.root).field.fields
        message = reworded(problem.message, siblings, self.root.field)
        control.errors.append(f"{rest}: {message}" if rest else message)
        self.add_error(None, "")

    def _shows(self, control: Control) -> bool:
        shown = (each for section in self.sections for each in section.controls)
        return any(control is inner for each in shown for _, inner in each.walk())

    @cached_property
    def sections(self) -> list[layouts.BoundSection]:
        usual = layouts.LAYOUTS.get(self.model.__name__, ())
        return layouts.fill(self.root, self.layout or usual, rest=not self.layout)

    @property
    def control_errors(self) -> list[tuple[Control, str]]:
        return [(each, error) for _, each in self.root.walk() for error in each.errors]

    def policy(self, kind: str, name: str) -> Plain | None:
        """The rules of one of the project's policies."""
        row = self.actor.rows(kind).filter(project__name=self.project, name=name).first()
        return row and {k: v for k, v in row.document().plain().items() if k not in Ref._fields}

    def offered(self, kind: str) -> list[str]:
        rows: Any
        if kind == "Label":
            return fleet_labels.keys(fleet_now())
        if kind == "Selector":
            return fleet_labels.common_selectors(fleet_now())
        if kind == "BoundGroup":
            rows = HostGroup.objects.filter(projects__name=self.project)
        elif kind in ("Service", "Secret", "PlacementPolicy", "RolloutPolicy"):
            rows = self.actor.rows(kind).filter(project__name=self.project)
        elif kind == "Administered":
            return [name for name in self.offered("Project") if self.actor.may(Role.ADMIN, name)]
        else:
            rows = self.actor.rows(kind)
        return list(rows.order_by("name").values_list("name", flat=True))


def _leads_to(path: str, field: str) -> bool:
    return not path or field == path or field.startswith((f"{path}.", f"{path}["))


class ChangeForm(Form):
    """A change of documents. It is stored when it comes back with the id of its plan."""

    confirm = forms.CharField(required=False)

    plan: documents.Plan | None = None
    stale = ""  # says why the plan that was confirmed no longer holds
    change: Plain  # what `preview` and `apply` take
    expected: dict[Ref, str] | None = None

    def propose(self) -> Plain:
        raise NotImplementedError

    def clean(self) -> Plain:
        with self.showing_refusals():
            self.change = self.propose()
            if not self.cleaned_data.get("confirm"):
                self.plan = self.preview()
        return self.cleaned_data

    def preview(self) -> documents.Plan:
        return documents.preview(actor=self.actor, **self.change)

    def save(self, *, at_once: bool = False) -> Applied | None:
        """With `at_once`, a change that raises no question is stored without being shown."""
        if not self.is_valid() or (self.plan and (_raises_questions(self.plan) or not at_once)):
            return None
        try:
            return self.attempt(lambda: self.store(self.cleaned_data["confirm"] or None))
        except NeedsConfirmation as error:
            self.plan, self.stale = error.plan, str(error) if error.stale else ""
            return None

    def store(self, confirm: str | None) -> Applied:
        return documents.apply(
            actor=self.actor, confirm=confirm, expected=self.expected, **self.change
        )


def _raises_questions(plan: documents.Plan) -> bool:
    return plan["needs_confirmation"] or any(each.get("warnings") for each in plan["changes"])


class DeleteForm(ChangeForm):
    def __init__(self, actor: Actor, data: QueryDict, refs: Sequence[Ref]) -> None:
        super().__init__(actor, data)
        self.refs = refs

    def propose(self) -> Plain:
        for ref in self.refs:
            self.actor.require_edit(ref)
        return {"deletions": self.refs}
