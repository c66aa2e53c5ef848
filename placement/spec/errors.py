"""What is wrong with some input, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from placement.spec.fields import Ref


@dataclass(frozen=True)
class Problem:
    message: str
    field: str = ""  # a path such as placement.spread[0].key
    document: int | None = None  # its position in the batch, from 0
    subject: str = ""  # such as "Service web"
    source: str = ""  # such as "web.yaml, document 2"
    waiver: str = ""  # what an import can be told to go without, to get past this
    missing_secret: "Ref | None" = None  # if that is what is wrong. The API leaves this out

    def __str__(self) -> str:
        place = self.source or ("" if self.document is None else f"document {self.document + 1}")
        kind, _, name = self.subject.partition(" ")
        named = f"({self.subject})", f"({kind} {name.rpartition('/')[2]})"  # without its project
        subject = "" if place.endswith(named) else self.subject
        where = f"{place} ({subject})" if place and subject else place or subject
        return ": ".join(part for part in (where, self.field, self.message) if part)


class Invalid(Exception):
    """The input was refused, and nothing of it was stored."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems

    def located(self, sources: Sequence[str]) -> "Invalid":
        """The same problems, naming where each document of the batch came from."""
        return Invalid(
            *(
                problem
                if problem.document is None or problem.document >= len(sources)
                else replace(problem, source=sources[problem.document])
                for problem in self.problems
            )
        )


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to end a message with: ' Did you mean "x"?', or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    found = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0.5)
    return f' Did you mean "{by_lower[found[0]]}"?' if found else ""
