"""Plain values to typed documents, with errors that name the document and the field."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from placement.spec import limits
from placement.spec.budgets import Budget
from placement.spec.errors import Invalid, Problem, nearest
from placement.spec.fields import BRANCH, Document, Ref
from placement.spec.freezes import Freeze
from placement.spec.inventory import Host, HostGroup, Project
from placement.spec.jobs import Job
from placement.spec.outbound import Origin, Webhook
from placement.spec.policies import PlacementPolicy, RolloutPolicy
from placement.spec.reading import TOO_MANY_DOCUMENTS
from placement.spec.services import Instance, KeptData, Secret, Service

Model = TypeVar("Model", bound=BaseModel)

# Each kind comes after those that it may name.
KINDS: dict[str, type[Document]] = {
    kind.__name__: kind
    for kind in (
        Project,
        HostGroup,
        Host,
        Origin,
        Webhook,
        Freeze,
        Secret,
        PlacementPolicy,
        RolloutPolicy,
        Budget,
        Service,
        Job,
        Instance,
        KeptData,
    )
}
WORDING = {
    "missing": "Is required.",
    "tuple_type": "Must be a list.",
    "dict_type": "Must be a mapping.",
    "model_type": "Must be a mapping.",
    "int_parsing": "Must be a whole number.",
    "bool_parsing": "Must be true or false.",
}


def parse_documents(values: Sequence[Any]) -> list[Document]:
    """Every document of a batch, or `Invalid` with what is wrong with them."""
    if len(values) > limits.DOCUMENTS:
        raise Invalid(Problem(TOO_MANY_DOCUMENTS))
    documents: list[Document] = []
    problems: list[Problem] = []
    seen: dict[tuple[Ref, str], int] = {}
    for index, value in enumerate(values):
        try:
            document = parse_document(value, index)
        except Invalid as error:
            problems += error.problems
        else:
            documents.append(document)
            service = vars(document).get("service", "")
            first = seen.setdefault((document.ref, service), index)
            if first != index:
                message = f"Is given twice, first as document {first + 1}."
                problems.append(Problem(message, "name", index, str(document.ref)))
        if len(problems) >= limits.PROBLEMS:
            break
    if problems:
        raise Invalid(*problems[: limits.PROBLEMS])
    return documents


def parse_document(value: Any, index: int | None = None) -> Document:
    if not isinstance(value, dict):
        raise Invalid(Problem("A document is a mapping with a kind and a name.", "", index))
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        hint = nearest(kind, KINDS) if isinstance(kind, str) else ""
        message = "Unknown kind." if kind else "Is required."
        raise Invalid(Problem(message + (hint or f" One of {', '.join(KINDS)}."), "kind", index))
    name = value.get("name")
    subject = f"{kind} {name[:100]}" if isinstance(name, str) else kind
    return parse_value(KINDS[kind], value, index, subject)


def parse_value(
    model: type[Model], value: Any, index: int | None = None, subject: str = ""
) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise Invalid(*_problems(error, index, subject)) from None


def _problems(error: ValidationError, index: int | None, subject: str) -> Iterator[Problem]:
    paths: list[str] = []
    for detail in error.errors(include_url=False)[: limits.PROBLEMS]:
        path = _path(detail)
        # A list whose only item is wrong is also reported as too short, which helps nobody.
        if not any(earlier == path or earlier.startswith(f"{path}[") for earlier in paths):
            paths.append(path)
            yield Problem(_message(detail), path, index, subject)


def _path(detail: ErrorDetails) -> str:
    path = ""
    for part in (*detail["loc"], detail.get("ctx", {}).get("field", "")):
        if isinstance(part, int):
            path += f"[{part}]"
        elif part and not part.startswith((BRANCH, "[key]", "function-", "literal[")):
            path += f".{part}"
    return path.removeprefix(".")


def _message(detail: ErrorDetails) -> str:
    message = WORDING.get(detail["type"]) or detail["msg"].removeprefix("Value error, ")
    message = message.replace(" after validation", "")
    return message.replace("Input should", "Must").replace("Tuple should", "Must")
