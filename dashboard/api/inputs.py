"""What a request carries. Documents go to `spec` as they were typed."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_origin

from django.db.models import QuerySet
from pydantic import Field
from rest_framework.request import Request

from placement.spec import limits
from placement.spec.documents import parse_value
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Integer, Line, Name, Positive, Selector, Value
from placement.spec.reading import read_json, read_values

MOST_ROWS = 1_000
# Clients tend to add these to every request, and ignoring them changes no answer's meaning.
COMMON = ("project", "limit", "confirm", "format")

Item = TypeVar("Item")
Given = TypeVar("Given", bound=Value)
Id = Annotated[Integer, Field(ge=0, lt=2**63)]
# What a query may hold must fit in the first line of a request.
ShortSelector = Annotated[Selector, Field(max_length=limits.EXPRESSION)]
Few = Annotated[tuple[Item, ...], Field(max_length=50)]


class Nothing(Value):
    pass


class InProject(Value):
    project: Name | None = Field(None, description="Absent: default.")

    @property
    def project_name(self) -> str:
        return self.project or "default"


class WithPlan(Value):
    confirm: Line | None = Field(None, description="The id of the plan that was reviewed.")


class Confirming(WithPlan, InProject):
    pass


@dataclass(frozen=True)
class Lookup:
    """Annotates a parameter that filters rows by one of Django's lookups."""

    path: str


class Listing(Value):
    limit: Annotated[Integer, Field(ge=1, description=f"Above {MOST_ROWS} means that.")] = 100
    cursor: Line | None = Field(None, description="Follow `next`, which holds it.")

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        for name, field in type(self).model_fields.items():
            for lookup in field.metadata:
                if isinstance(lookup, Lookup) and (value := getattr(self, name)) is not None:
                    rows = rows.filter(**{lookup.path: value})
        return rows


def parameters(model: type[Given], request: Request, *, from_body: bool) -> Given:
    """The query's parameters and, if asked for, the body's fields: an action takes either."""
    given: dict[str, Any] = {}
    for name, values in request.query_params.lists():
        field = model.model_fields.get(name)
        if field and get_origin(field.annotation) is tuple:
            given[name] = values
        elif field:
            given[name] = values[-1] or (True if field.annotation is bool else None)
        elif name not in COMMON:
            given[name] = values[-1]
    if from_body:
        given |= mapping(request, required=False)
    return parse_value(model, given)


def content_length(request: Request) -> int:
    if "Transfer-Encoding" in request.headers and not request.headers.get("Content-Length"):
        raise Invalid(Problem("Send the body with a Content-Length, not in chunks."))
    return int(request.headers.get("Content-Length") or 0)


def content(request: Request) -> bytes:
    content_length(request)
    return request._request.body


def values(request: Request) -> list[Any]:
    """The body's top-level values. YAML includes JSON, so curl needs no Content-Type."""
    body = content(request)
    if body.strip() and "json" in request.content_type:
        return [read_json(body)]
    return read_values(body, "body")


def mapping(request: Request, *, required: bool = True) -> dict[str, Any]:
    match values(request):
        case [dict() as fields]:
            return fields
        case [] | [None] if not required:
            return {}
    raise Invalid(Problem("The body must be one mapping, in JSON or YAML."))


def documents(request: Request) -> list[Any]:
    listed: list[Any] = []
    for value in values(request):
        if isinstance(value, dict) and value.keys() == {"documents"}:
            value = value["documents"]
        listed += value if isinstance(value, list) else [value]
    return listed


PROJECT = "service__project__name"


class OfServices(Listing):
    project: Annotated[Name | None, Lookup(PROJECT)] = None
    service: Annotated[Name | None, Lookup("service__name")] = None
    revision: Annotated[Positive | None, Lookup("revision")] = None
