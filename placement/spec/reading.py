"""YAML or JSON to plain values. Scalars stay text, so `1.10`, `007` and `no` arrive as typed."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from placement.spec import limits
from placement.spec.errors import Invalid, Problem

NULLS = {"", "~", "null", "Null", "NULL"}
TEXT_MAPS = {"labels", "env", "files"}  # in these even `null` is text
LOOKS_LIKE_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
TOO_MANY_DOCUMENTS = f"A batch holds at most {limits.DOCUMENTS:,} documents."
TOO_MANY_VALUES = f"Holds more than {limits.VALUES:,} values."
NO_BREAK_SPACE = "This is a no-break space, as web pages and chats make. Type a plain space."
# What pasting brings along, which the parser's own messages do not name.
PASTED = (
    (
        re.compile(r" *(```|~~~)"),
        "This is a Markdown fence. Leave it out, and the one that ends it.",
    ),
    (re.compile(r"[ -]*(\t)"), "This is a tab. YAML is indented with spaces."),
    (re.compile(r"(?:[ -]*|[^:#]*:)(\xa0)"), NO_BREAK_SPACE),
)
SYNTAX_ERRORS = yaml.scanner.ScannerError, yaml.parser.ParserError

Tagged = Callable[[str, Any], Any]  # from a tag such as !Ref and its value, to what stands for both


def read_documents(data: bytes, source: str) -> list[Any]:
    """The documents of one file: several separated by `---`, or one list."""
    documents: list[Any] = []
    for value in read_values(data, source):
        documents.extend(value if isinstance(value, list) else [value])
    return documents


def read_values(
    data: bytes, source: str, tagged: Tagged | None = None, words: Mapping[str, str] | None = None
) -> list[Any]:
    """Each top-level value of a file, leaving out empty ones. Tags are refused without `tagged`.

    `words` respells values that have no quotes, such as True, as another tool does.
    """
    if len(data) > limits.INPUT_BYTES:
        raise Invalid(Problem(f"Larger than {limits.INPUT_BYTES >> 20} MiB.", source=source))
    # Counting is far quicker than parsing. A line that begins with "-" begins a document.
    if data.count(b"\n-") > limits.DOCUMENTS:
        raise Invalid(Problem(TOO_MANY_DOCUMENTS, source=source))
    _count_values(data, source)
    if LOOKS_LIKE_JSON.match(data):
        try:
            return [read_json(data)]
        except Invalid:
            pass  # YAML's flow style starts the same way, and its errors name the line
    try:
        return list(_Builder(data, tagged, words or {}).values())
    except yaml.MarkedYAMLError as error:
        raise Invalid(_syntax_problem(data, error, source)) from None
    except yaml.reader.ReaderError as error:
        before = data[: error.position].decode(errors="replace").split("\n")
        place = f"{source}, line {len(before)}, column {len(before[-1]) + 1}"
        raise Invalid(
            Problem(f"Not UTF-8 text: {str(error).splitlines()[0]}", source=place)
        ) from None


def position(source: str, mark: Any) -> str:
    return f"{source}, line {mark.line + 1}, column {mark.column + 1}"


def _syntax_problem(data: bytes, error: yaml.MarkedYAMLError, source: str) -> Problem:
    message = ", ".join(part for part in (error.context, error.problem) if part)
    if not (mark := error.problem_mark):
        return Problem(message, source=source)
    # The parser may notice only a line later that something was wrong.
    lines = data.split(b"\n", mark.line + 1)
    for number in range(min(mark.line, len(lines) - 1), max(mark.line - 2, -1), -1):
        for pattern, cause in PASTED if isinstance(error, SYNTAX_ERRORS) else ():
            if found := pattern.match(lines[number][:1000].decode(errors="replace")):
                place = f"{source}, line {number + 1}, column {found.start(1) + 1}"
                return Problem(cause, source=place)
    return Problem(message, source=position(source, mark))


def _count_values(data: bytes, source: str = "") -> None:
    """One of these marks comes before each value, which takes far more memory than its text."""
    if len(data) > limits.VALUES and sum(map(data.count, b",:[{")) > limits.VALUES:
        raise Invalid(Problem(TOO_MANY_VALUES, source=source))


def read_json(data: bytes) -> Any:
    _count_values(data)
    try:
        return json.loads(data, parse_float=str, parse_constant=str, object_pairs_hook=_unique)
    except ValueError as error:
        raise Invalid(Problem(f"Not valid JSON: {error}")) from None
    except RecursionError:
        raise Invalid(Problem(f"Nested more than {limits.NESTING} deep.")) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


class _Builder:
    """Builds values from the parser's events, which lets a limit stop the reading early."""

    def __init__(self, data: bytes, tagged: Tagged | None, words: Mapping[str, str]) -> None:
        self.tagged, self.words = tagged, words
        self.next = yaml.CBaseLoader(data).get_event
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.aliased = 0

    def values(self) -> Iterator[Any]:
        while event := self.next():
            if isinstance(event, yaml.NodeEvent):
                value = self.build(event, depth=0)
                if isinstance(value, str) and ":\xa0" in value:
                    mark: Any = event.start_mark
                    raise yaml.parser.ParserError(problem=NO_BREAK_SPACE, problem_mark=mark)
                if not is_null(event):
                    yield value

    def build(self, event: Any, depth: int, key: str = "") -> Any:
        kind = type(event)
        if kind is AliasEvent:
            return self.follow(event)
        has_tag = event.tag and event.tag.startswith("!")
        if has_tag and not self.tagged:
            raise _refusal(event, 'YAML reads a leading ! as a tag. Put the text in "quotes".')
        if depth > limits.NESTING:
            raise _refusal(event, f"Nested more than {limits.NESTING} deep.")
        if self.size >= limits.VALUES:
            raise _refusal(event, TOO_MANY_VALUES)
        before = self.size
        value: Any
        if kind is ScalarEvent:
            value = event.value
            self.size += 1 + len(value) // 100
        else:
            self.size += 1
            if kind is MappingStartEvent:
                value = self.mapping(depth + 1, keep_nulls=key in TEXT_MAPS)
            else:
                value = self.sequence(depth + 1)
        if has_tag and self.tagged:
            value = self.tagged(event.tag, value)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self.next()) is not SequenceEndEvent:
            items.append(self.build(event, depth))
        return items

    def mapping(self, depth: int, keep_nulls: bool) -> dict[str, Any]:
        bases: list[dict[str, Any]] = []
        own: dict[str, Any] = {}
        while type(key_event := self.next()) is not MappingEndEvent:
            key = self.build(key_event, depth)
            if not isinstance(key, str):
                raise _refusal(key_event, 'A key must be text. Put {...} or [...] in "quotes".')
            if key.startswith("\xa0"):  # it would silently end the mapping that it is meant for
                raise _refusal(key_event, NO_BREAK_SPACE)
            if key in own:
                raise _refusal(key_event, f'"{key}" is given twice. Is a "---" line missing?')
            event = self.next()
            value = self.build(event, depth, key)
            if self.words and type(event) is ScalarEvent and event.implicit[0]:
                value = self.words.get(value, value)
            if key != "<<":
                own[key] = None if is_null(event) and not keep_nulls else value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _refusal(key_event, '"<<" merges mappings only.')
                bases.append(base)
        if not bases:
            return own
        return {key: value for base in reversed(bases) for key, value in base.items()} | own

    def follow(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise _refusal(event, 'What follows * names no anchor. Put the text in "quotes".')
        value, size = self.anchors[event.anchor]
        self.size += size
        self.aliased += size
        if self.aliased > limits.ALIAS_VALUES:
            raise _refusal(event, f"Aliases add more than {limits.ALIAS_VALUES:,} values.")
        return value


def is_null(event: Any) -> bool:
    return type(event) is ScalarEvent and event.value in NULLS and event.implicit[0]


def _refusal(event: Any, message: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark)
