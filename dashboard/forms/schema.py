"""A form's fields, derived from the type that checks its value. No rule is stated again here."""

from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

from dashboard.forms import composites, controls
from dashboard.forms.controls import Control, Field
from dashboard.forms.wording import WORDING
from placement.spec import limits
from placement.spec.fields import Duration
from placement.spec.jobs import ONLY_FOR_SERVICES
from placement.spec.units import format_duration

Schema = dict[str, Any]
NOT_EDITED = ("kind", "revision", "reachable", "agent", "snapshot")  # implied, or ignored
DURATION = TypeAdapter(Duration).json_schema()
SHARE_WORDING = {
    "PlacementPolicy": "Placement",
    "RolloutPolicy": "RolloutStrategy",
    "Health": "Check",
}


@cache
def field_for(model: type[BaseModel]) -> Field:
    schema = model.model_json_schema()
    return Field("", composites.Group, fields=_Reader(schema.get("$defs", {})).fields(schema))


class _Reader:
    def __init__(self, definitions: dict[str, Schema]) -> None:
        self.definitions = definitions

    def fields(self, model: Schema) -> tuple[Field, ...]:
        owner = SHARE_WORDING.get(model["title"], model["title"])
        fields = tuple(
            replace(self.field(key, schema), **WORDING.get(f"{owner}.{key}", WORDING.get(key, {})))
            for key, schema in model["properties"].items()
            if key not in NOT_EDITED
        )
        return tuple(map(_for_jobs, fields)) if owner == "Job" else fields

    def field(self, key: str, schema: Schema) -> Field:
        shapes = self.shapes(schema)
        items = self.shapes(shapes[-1].get("items", {}))
        model = next((each for each in shapes + items if "properties" in each), None)
        options = tuple(option for each in shapes + items for option in _options(each) if option)
        control = _control(shapes, items[0], bool(options))
        if any(DURATION.items() <= each.items() for each in [schema, *schema.get("anyOf", ())]):
            control = controls.Duration
        default = _default(schema)
        return Field(
            key,
            control,
            label=key.replace("_", " ").capitalize(),
            help=schema.get("description", "").replace("Absent:", "Empty:").replace("`", ""),
            placeholder=default,
            default=default if control in (controls.Choice, controls.Flag) else "",
            options=options,
            fields=self.fields(model) if model else (),
        )

    def shapes(self, schema: Schema) -> list[Schema]:
        """What a value may be, other than null."""
        if "$ref" in schema:
            return [self.definitions[schema["$ref"].rpartition("/")[2]]]
        branches = schema.get("anyOf") or schema.get("oneOf")
        if not branches:
            return [schema] if schema.get("type") != "null" else []
        return [shape for branch in branches for shape in self.shapes(branch)]


def _for_jobs(field: Field) -> Field:
    unused = (*ONLY_FOR_SERVICES, "reload")  # a task keeps the files that it started with
    kept = tuple(each for each in field.fields if each.key not in unused)
    return replace(field, fields=kept) if field.key == "run" else field


def _options(shape: Schema) -> list[str]:
    return [shape["const"]] if "const" in shape else shape.get("enum", [])


def _control(shapes: list[Schema], item: Schema, has_options: bool) -> type[Control]:
    last = shapes[-1]
    if "properties" in last:
        return composites.Either if len(shapes) > 1 else composites.Group
    if last.get("type") == "array":
        if "properties" in item:
            return composites.Rows
        if item.get("maxLength") == limits.TEXT:
            return controls.Command
        return controls.Lines if len(shapes) > 1 else controls.Words
    if has_options and all(map(_options, shapes)):
        return controls.Choice
    if last.get("format") == "date-time":
        return controls.Moment
    simple: dict[Any, type[Control]] = {"object": controls.Pairs, "boolean": controls.Flag}
    return simple.get(last.get("type"), controls.Text)


def _default(schema: Schema) -> str:
    default = schema.get("default")
    if isinstance(default, float):  # only durations are
        return format_duration(default)
    if default is True:
        return "true"
    if isinstance(default, list):
        return ", ".join(default)
    return str(default) if type(default) in (str, int) else ""
