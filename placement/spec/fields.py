"""The base of every document, and the types that their fields share."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, NoReturn, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from placement.spec import limits, selectors, units
from placement.spec.errors import nearest

K = TypeVar("K")
T = TypeVar("T")

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"


def refuse(field: str, message: str) -> NoReturn:
    """Fail a validator, blaming one field of the value that it checks."""
    raise PydanticCustomError("berth", "{message}", {"field": field, "message": message})


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.__pydantic_fields__
        for name in data:
            if name not in known:
                hint = nearest(name, known) or f" The fields are {', '.join(known)}."
                refuse(name[:100], f"Unknown field.{hint}")
        return {name: value for name, value in data.items() if value is not None}

    def plain(self) -> dict[str, Any]:
        """As JSON values, in the spelling that users write, without defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def given(self, *names: str) -> list[str]:
        """Which of these optional fields have a value."""
        return [name for name in names if getattr(self, name) is not None]


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        if not value.isprintable() and re.search("[\0\ud800-\udfff]", value):
            raise ValueError("Holds a character that is not text.")
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value)
    raise ValueError("Must be text." if value is not None else "Needs a value.")


class Matching:
    """Annotates text that must match `pattern`; `rule` says so in words."""

    def __init__(self, pattern: str, rule: str) -> None:
        self.pattern, self.rule = re.compile(pattern, re.ASCII), rule

    def check(self, value: Any) -> str:
        text = _as_text(value)
        if not self.pattern.fullmatch(text):
            raise ValueError(f'"{text[:80]}" is not valid: {self.rule}.')
        return text

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self.check, core_schema.str_schema())

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return {"type": "string", "pattern": f"^{self.pattern.pattern}$"}


def _checked_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Must be a number.")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _short_together(selectors: Any) -> Any:
    texts = selectors if isinstance(selectors, list | tuple) else ()
    if sum(len(each) if isinstance(each, str) else 100 for each in texts) > limits.SELECTORS:
        raise ValueError(f"Together these are longer than {limits.SELECTORS:,} characters.")
    return selectors


def few_entries(mapping: Any) -> Any:
    """pydantic would check every entry of a mapping before it counts them."""
    if isinstance(mapping, dict) and len(mapping) > limits.LIST_ITEMS:
        raise ValueError(f"Must have at most {limits.LIST_ITEMS:,} entries.")
    return mapping


def _resources(value: Any) -> dict[str, int]:
    if not isinstance(value, dict) or len(value) > limits.LIST_ITEMS:
        raise ValueError("Must be a mapping such as {cpu: 250m, memory: 128Mi}.")
    parsed = {}
    for name, quantity in value.items():
        try:
            if not re.fullmatch(selectors.KEY, name):
                raise ValueError("Not a name for a resource.")
            if name != name.lower() and name.lower() in ("cpu", "memory", "instances"):
                raise ValueError(f'Did you mean "{name.lower()}"?')
            parsed[name] = units.parse_quantity(name, _as_text(quantity))
        except ValueError as error:
            refuse(name[:100], str(error))
    return parsed


def plain_resources(resources: dict[str, int]) -> dict[str, str]:
    return {name: units.format_quantity(name, value) for name, value in resources.items()}


def url_host(address: str) -> str:
    """As it is written before a port: an IPv6 address goes in brackets."""
    return f"[{address}]" if ":" in address else address


def origin_of(url: str) -> str:
    """The scheme, host and port of an HTTP address, in one spelling."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s\\]", url):
        raise ValueError("Must be an http:// or https:// address.")
    host = url_host(parts.hostname)
    return f"{parts.scheme}://{host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def _positive(amount: int | str) -> int | str:
    if amount in (0, "0%"):
        raise ValueError("Must be above 0.")
    return amount


# Tags of a union's branches start with this mark, which keeps them out of error paths.
BRANCH = "~"
TEXT, MAPPING = Tag(f"{BRANCH}text"), Tag(f"{BRANCH}mapping")
TEXT_OR_MAPPING = Discriminator(
    lambda value: (MAPPING if isinstance(value, dict | BaseModel) else TEXT).tag
)
NUMBER_OR_TEXT: dict[str, Any] = {"anyOf": [{"type": "number"}, {"type": "string"}]}

Text = Annotated[str, Field(max_length=limits.TEXT), BeforeValidator(_as_text)]
Line = Annotated[str, Field(max_length=limits.LABEL_VALUE), BeforeValidator(_as_text)]
Name = Annotated[
    str,
    Matching(
        NAME,
        'a name has up to 100 letters, digits, "-", "_" and ".", and starts with a letter or digit',
    ),
]
HostName = Annotated[
    str,
    Matching(
        r"(?=.{1,250}$)[A-Za-z0-9][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_-]{1,63})*",
        'a host name has parts of up to 63 letters, digits, "-" and "_", joined by dots',
    ),
]
Address = Annotated[
    str, Matching(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}", "give an IP address or a DNS name")
]
Key = Annotated[
    str, Matching(selectors.KEY, 'a key has letters and digits, with "-", "_", "." or "/" inside')
]
Url = Annotated[Text, Field(max_length=limits.EXPRESSION), _checked_by(origin_of)]

Integer = Annotated[int, BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=0, le=limits.COUNT), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(ge=1, le=limits.COUNT), BeforeValidator(_not_boolean)]
Priority = Annotated[Integer, Field(ge=-limits.PRIORITY, le=limits.PRIORITY)]
Port = Annotated[int, Field(ge=1, le=65_535), BeforeValidator(_not_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]

Duration = Annotated[
    float,
    PlainValidator(lambda value: units.parse_duration(_as_text(value))),
    PlainSerializer(units.format_duration, when_used="json"),
    WithJsonSchema(NUMBER_OR_TEXT | {"examples": ["90s", "1h30m"]}),
]
Amount = Annotated[
    int | str,
    PlainValidator(lambda value: units.parse_amount(_as_text(value))),
    WithJsonSchema(NUMBER_OR_TEXT | {"examples": [1, "25%"]}),
]
PositiveAmount = Annotated[Amount, AfterValidator(_positive)]
SignedAmount = Annotated[
    int | str,
    PlainValidator(lambda value: units.parse_amount(_as_text(value), signed=True)),
    WithJsonSchema(NUMBER_OR_TEXT | {"examples": [-1, "25%"]}),
]
Resources = Annotated[
    dict[str, int],
    PlainValidator(_resources),
    PlainSerializer(plain_resources, when_used="json"),
    WithJsonSchema({"type": "object", "additionalProperties": NUMBER_OR_TEXT}),
]

Items = Annotated[tuple[T, ...], Field(max_length=limits.LIST_ITEMS)]
Entries = Annotated[dict[K, T], Field(max_length=limits.LIST_ITEMS), BeforeValidator(few_entries)]
Labels = Entries[Key, Line]
Selector = Annotated[Text, _checked_by(selectors.parse_selector)]
Pattern = Annotated[Text, _checked_by(selectors.parse_pattern)]
# A single item is written, and shown, without the list.
OneOrMore = Annotated[
    T,
    BeforeValidator(_as_list),
    PlainSerializer(lambda items: items[0] if len(items) == 1 else list(items)),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]
# A list means any of them.
Selectors = OneOrMore[Annotated[Items[Selector], BeforeValidator(_short_together)]]


class Ref(NamedTuple):
    kind: str
    project: str  # empty for kinds that belong to no project
    name: str

    def __str__(self) -> str:
        prefix = "" if self.project in ("", "default") else f"{self.project}/"
        return f"{self.kind} {prefix}{self.name}"


class Document(Value):
    """One thing that users describe, known by its kind, project and name."""

    kind: str
    name: Name

    @property
    def ref(self) -> Ref:
        # Not `getattr`, since pydantic takes long to say that a field is missing.
        return Ref(self.kind, vars(self).get("project", ""), self.name)

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind} | super().plain()
