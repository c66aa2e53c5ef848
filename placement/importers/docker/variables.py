"""Files such as `.env`, and Compose's `${NAME:-default}`. The server's environment is not read."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from placement.importers.batch import Batch, fail
from placement.spec import limits

REFERENCE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{(?:([A-Za-z_]\w*)(\}|:?[-+?]))?)", re.ASCII)
BRACE = re.compile(r"[{}]")
BLANK = re.compile(r"(?>\s++|#.*+)*+")
ASSIGNMENT = re.compile(
    r"""(?:export[ \t]++)?(?P<name>[\w.\[\]-]++)[ \t]*+(?:\r?$|[=:][ \t]*+"""
    r"""(?:'(?P<single>(?>\\[\s\S]|[^'\\])*+)'|"(?P<double>(?>\\[\s\S]|[^"\\])*+)"|"""
    r"""(?!['"])(?P<bare>.*)))""",
    re.MULTILINE,
)
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "$": "$$"}


class Reference(NamedTuple):
    name: str
    value: str | None  # the variable's, or its default. None: it has neither
    is_required: bool = False


class Assignment(NamedTuple):
    name: str
    template: str | None  # still to be interpolated. None: the line only names the variable


def interpolate(
    text: str, variables: Mapping[str, str], write: Callable[[Reference], str], depth: int = 0
) -> str:
    """`write` gives the text for each reference. Raises ValueError for a malformed one."""
    if depth > limits.NESTING:
        raise ValueError(f"Defaults are nested more than {limits.NESTING} deep.")
    parts, position = [], 0
    while found := REFERENCE.search(text, position):
        parts.append(text[position : found.start()])
        position, name, operator = found.end(), found[2] or found[3], found[4] or "}"
        if found[1]:
            parts.append("$")
        elif not name:
            raise ValueError('Has a "${" that is not a variable. Write "$${" for that text.')
        elif operator == "}":
            parts.append(write(Reference(name, variables.get(name))))
        else:
            end = _closing_brace(text, position)
            word, position, value = text[position:end], end + 1, variables.get(name)
            is_set = bool(value) if operator[0] == ":" else value is not None
            if operator[-1] == "+":
                parts.append(interpolate(word, variables, write, depth + 1) if is_set else "")
            elif is_set or operator[-1] == "?":
                parts.append(write(Reference(name, value if is_set else None, not is_set)))
            else:
                parts.append(write(Reference(name, interpolate(word, variables, write, depth + 1))))
    return "".join(parts) + text[position:]


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    raise ValueError('Has a "${" without its "}".')


def assignments(text: str, source: str) -> Iterator[Assignment]:
    """No message quotes a line, since it may hold a secret."""
    position = 0
    while (blank := BLANK.match(text, position)) and blank.end() < len(text):
        if not (found := ASSIGNMENT.match(text, blank.end())):
            line = text.count("\n", 0, blank.end()) + 1
            fail(f"{source}, line {line}", "Is not NAME=VALUE, or lacks a closing quote.")
        position = found.end()
        yield Assignment(found["name"], _template(found))


def _template(found: re.Match[str]) -> str | None:
    if found["single"] is not None:
        return found["single"].replace("\\'", "'").replace("$", "$$")
    if found["double"] is not None:
        return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[0]), found["double"])
    return found["bare"] and found["bare"].partition(" #")[0].rstrip()


def read_dotenv(text: str, source: str, batch: Batch, outer: Mapping[str, str]) -> dict[str, str]:
    """A value may refer to the `outer` variables, and to those above it in the file."""
    values: dict[str, str] = {}
    known = dict(outer)

    def write(reference: Reference) -> str:
        if reference.value is None:
            why = 'Refers to a variable that is not set, and so is empty. Write "$$" for a "$".'
            batch.note(source, name, why)
        batch.count_values(1 + len(reference.value or "") // 10, source)
        return reference.value or ""

    for name, template in assignments(text, source):
        batch.count_values(1, source)
        try:
            value = outer.get(name) if template is None else interpolate(template, known, write)
        except ValueError as error:
            fail(source, str(error), name[:200])
        if value is not None:
            values[name], known[name] = value, outer.get(name, value)
    return values
