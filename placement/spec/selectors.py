"""Label selectors in Kubernetes' syntax, and patterns for host names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from typing import Literal

import re2

from placement.spec import limits

KEY = r"[A-Za-z0-9_](?:[A-Za-z0-9_./-]{0,315}[A-Za-z0-9_])?"
# Label values are free text, so one that Kubernetes could not hold is written in quotes.
# A quote inside it is doubled.
BARE_VALUE = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]*[A-Za-z0-9])?"
VALUE = rf'(?:(?:"[^"]*")+|{BARE_VALUE}|)'
REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{KEY})
      | (?P<key>{KEY})(?:
            \s*+(?P<equality>==?|!=)\s*+(?P<value>{VALUE})
          | \s*+(?P<order>[<>])\s*+(?P<bound>-?\d{{1,18}})
          | \s++(?P<set>in|notin)\s*+\((?!\s*\))(?P<values>\s*+{VALUE}\s*+(?>,\s*+{VALUE}\s*+)*+)\)
        )?
    )\s*+(?:,(?!\s*$)|\Z)""",
    re.VERBOSE | re.ASCII,
)

Operator = Literal["in", "notin", "exists", "absent", ">", "<"]


@dataclass(frozen=True)
class Requirement:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a host with this value of the label (None: without the label) passes."""
        if self.operator in ("in", "notin"):
            return (value in self.values) == (self.operator == "in")
        if self.operator in ("exists", "absent"):
            return (value is not None) == (self.operator == "exists")
        if value is None or not re.fullmatch(r"[+-]?\d{1,19}", value, re.ASCII):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == ">" else int(value) < bound


@lru_cache(maxsize=4096)
def parse_selector(text: str) -> tuple[Requirement, ...]:
    """The requirements, all of which must hold. An empty selector has none."""
    _check_length(text)
    text = text.strip()
    requirements, position = [], 0
    while position < len(text):
        match = REQUIREMENT.match(text, position)
        if not match:
            raise ValueError(
                f'Cannot read the selector at "{text[position:][:40].strip()}". Write it like '
                'tier=web,zone in (a,b),!legacy,gen>3, with unusual values in "quotes".'
            )
        requirements.append(_requirement(match))
        position = match.end()
    return tuple(requirements)


def _requirement(match: re.Match[str]) -> Requirement:
    key = match["key"]
    if match["absent"]:
        return Requirement(match["absent"], "absent")
    if match["order"]:
        return Requirement(key, ">" if match["order"] == ">" else "<", (match["bound"],))
    if match["equality"] or match["set"]:
        listed = match["values"] if match["set"] else match["value"]
        values = re.findall(rf"\s*+({VALUE})\s*+,", f"{listed},")
        negated = match["equality"] == "!=" or match["set"] == "notin"
        return Requirement(key, "notin" if negated else "in", tuple(map(_unquoted, values)))
    return Requirement(key, "exists")


def _unquoted(value: str) -> str:
    return value[1:-1].replace('""', '"') if value.startswith('"') else value


def selecting(key: str, value: str) -> str:
    """The selector for the hosts that have this label with this value."""
    if value and not re.fullmatch(BARE_VALUE, value):
        value = '"' + value.replace('"', '""') + '"'
    return f"{key}={value}"


@lru_cache(maxsize=1024)
def parse_pattern(text: str) -> Callable[[str], object]:
    """A test for host names: a glob over the whole name, or `regex:` anchored at the start."""
    _check_length(text)
    if not text.startswith("regex:"):
        return re.compile(translate(text)).match
    # RE2 matches in linear time, so no expression can hang the scheduler.
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(text.removeprefix("regex:"), options).match
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"Not a regular expression in RE2's syntax: {reason}") from None


def _check_length(text: str) -> None:
    if len(text) > limits.EXPRESSION:
        raise ValueError(f"Longer than {limits.EXPRESSION:,} characters.")
