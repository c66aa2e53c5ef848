"""What an import has found so far: documents, notes, and the problems that stop it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from placement.importers.addresses import check_address
from placement.spec import limits
from placement.spec.documents import parse_document, parse_documents
from placement.spec.errors import Invalid, Problem
from placement.spec.fields import Document

Plain = dict[str, Any]
# By the path of each field that a reader filled in, the path of the part that it belongs to. The
# default applies if the stored document lacks that part. With {"run.health.timeout": "run.health"},
# a check that the file adds gets the other tool's timeout, and a stored check keeps its own.
Defaults = Mapping[str, str]
SecretName = tuple[str | None, str]  # its project, if the files name one, and its name

HOSTS = 100_000  # in one table, or in Ansible inventories
VALUES = 2_000_000  # cells, and what ranges, groups and references repeat; long text counts more
NOTES = 200
PROBLEMS = 1_000  # listed in one refusal
COMBINED_LISTS = ("projects", "taints")  # two files may each give a part of these
COMBINED_FIELDS = (*COMBINED_LISTS, "labels", "capacity", "scores")


def fail(source: str, message: str, field: str = "") -> NoReturn:
    raise Invalid(Problem(message, field, source=source))


def printable(text: str) -> str:
    """Users' text without the characters that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def given(**fields: Any) -> Plain:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


@dataclass
class Translation:
    """One of Berth's documents, not yet validated, and where it came from."""

    document: Any
    source: str
    field_names: Mapping[str, str]  # the file's own names for the document's fields
    defaults: dict[str, str] = field(default_factory=dict)


@dataclass
class Batch:
    waive: Collection[str] = ()
    translations: dict[object, Translation] = field(default_factory=dict)
    noted: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)
    to_create: dict[tuple[str, str], set[SecretName]] = field(default_factory=dict)  # by note
    problems: list[Problem] = field(default_factory=list)
    host_names: dict[str, str] = field(default_factory=dict)  # the first spelling, by lower case
    values_left: int = VALUES

    def count_values(self, values: int, source: str) -> None:
        """Limit the work of an import, since a small file can ask for a lot through repetition."""
        self.values_left -= values
        if self.values_left < 0:
            fail(source, f"The files come to more than {VALUES:,} values. Import them in parts.")

    def add(
        self,
        document: Plain,
        source: str,
        field_names: Mapping[str, str] | None = None,
        *,
        defaults: Defaults | None = None,
    ) -> None:
        """Take a translated document. If several places describe one thing, combine them."""
        new = Translation(document, source, field_names or {}, dict(defaults or {}))
        key = document["kind"], document.get("project"), document["name"]
        first = self.translations.setdefault(key, new)
        if document["kind"] == "Host":
            self._check_host(new)
        if first is not new:
            size = sum(len(first.document.get(name, ())) for name in COMBINED_FIELDS)
            self.count_values(size, source)
            _prefer_given(first, new)
            _prefer_given(new, first)
            first.defaults |= new.defaults
            first.document = self._combined(first, new, first.document, new.document)

    def pass_through(self, document: Any, source: str) -> None:
        self.translations[len(self.translations)] = Translation(document, source, {})

    def note(self, source: str, name: str, message: str) -> None:
        self.noted.setdefault((name[:200], message), {})[source] = None

    def note_secret(self, source: str, name: str, message: str, secret: SecretName) -> None:
        """A note that asks for a Secret, and so is not shown once that Secret exists."""
        self.note(source, name, message)
        self.to_create.setdefault((name[:200], message), set()).add(secret)

    def reject(self, source: str, message: str, field: str = "") -> None:
        """Record a mistake in a file, and go on reading so that all are listed together."""
        self._report(Problem(message, field, source=source))

    def refuse(self, source: str, path: str, harm: str, waiver: str = "") -> None:
        """Refuse something that Berth cannot honour, unless it is waived.

        `harm` says what would happen without it. No two different harms share a waiver.
        """
        waiver = (waiver or re.sub(r"\[\d+\]$", "", path.rpartition(".")[2]))[:100]
        if any(each in self.waive for each in (waiver, path, "all")):
            self.note(source, path, f"Waived. {harm}")
        else:
            message = f'{harm} To import it all the same, waive "{waiver}".'
            self._report(Problem(message, path[:200], source=source, waiver=waiver))

    def notes(self) -> list[str]:
        lines = [self._line(*key) for key in self.noted]
        rest = len(lines) - NOTES
        return lines[:NOTES] + ([f"And {rest:,} more notes."] if rest > 0 else [])

    def secrets_to_create(self) -> dict[str, set[SecretName]]:
        return {self._line(*key): secrets for key, secrets in self.to_create.items()}

    def _line(self, name: str, message: str) -> str:
        sources = self.noted[name, message]
        more = f" and {len(sources) - 1:,} more" if len(sources) > 1 else ""
        return printable(": ".join(filter(None, [f"{next(iter(sources))}{more}", name, message])))

    def documents(self) -> list[Plain]:
        """Validated, and in Berth's spelling. A default stays only where a file states it."""
        translations = list(self.translations.values())
        try:
            parsed = parse_documents([each.document for each in translations])
        except Invalid as error:
            self._report_invalid(error, translations)
            parsed = []
        if self.problems:
            raise Invalid(*self.problems)
        return [_dumped(*pair) for pair in zip(parsed, translations, strict=True)]

    def _report(self, problem: Problem) -> None:
        if len(self.problems) == PROBLEMS:
            fail(problem.source, f"Has more problems than the {PROBLEMS:,} that are listed.")
        self.problems.append(problem)

    def _report_invalid(self, error: Invalid, translations: list[Translation]) -> None:
        for problem in error.problems:
            self._report(_located(problem, translations))
        # parse_documents gives up after a few problems, so validate the rest one by one.
        last = error.problems[-1].document
        if last is not None and len(error.problems) == limits.PROBLEMS:
            for index in range(last + 1, len(translations)):
                try:
                    parse_document(translations[index].document, index)
                except Invalid as further:
                    for problem in further.problems:
                        self._report(_located(problem, translations))

    def _check_host(self, host: Translation) -> None:
        name, names = host.document["name"], host.field_names
        first = self.host_names.setdefault(name.lower(), name)
        if first != name:
            place = self.translations["Host", None, first].source
            harm = (
                f"{name[:100]} would be a second host beside {first[:100]} of {place}. "
                "If they are one host, spell them alike."
            )
            self.refuse(host.source, names.get("name", "name"), harm, "nameCase")
        try:
            check_address(host.document.get("address") or "")
        except ValueError as error:
            self.reject(host.source, str(error), names.get("address", "address"))

    def _combined(
        self, first: Translation, new: Translation, ours: Plain, theirs: Plain, path: str = ""
    ) -> Plain:
        both = dict(ours)
        for name, value in theirs.items():
            known = both.setdefault(name, value)
            if known == value:
                continue
            if isinstance(known, dict) and isinstance(value, dict):
                both[name] = self._combined(first, new, known, value, f"{path}{name}.")
            elif name in COMBINED_LISTS and isinstance(known, list):
                both[name] = known + [each for each in value if each not in known]
                if len(both[name]) > limits.LIST_ITEMS:
                    fail(new.source, f"More than {limits.LIST_ITEMS:,} items.", name)
            else:
                subject = f"{first.document['kind']} {first.document['name'][:100]}"
                message = f"{subject} has another value for this in {first.source}."
                self.reject(new.source, message, new.field_names.get(path + name, path + name))
        return both


def _prefer_given(one: Translation, other: Translation) -> None:
    """Take out of `one` the defaults for fields that `other` gives."""
    for name in one.defaults.keys() & other.document.keys() - other.defaults.keys():
        del one.defaults[name]
        one.document = {key: value for key, value in one.document.items() if key != name}


def _dumped(document: Document, translation: Translation) -> Plain:
    if document.kind == "Host":
        return document.plain()
    if document.kind in ("Secret", "Webhook"):
        return dict(translation.document)  # a dump would lose the write-only fields
    return {"kind": document.kind} | document.model_dump(mode="json", exclude_unset=True)


def _located(problem: Problem, translations: list[Translation]) -> Problem:
    if problem.document is None:
        return problem
    translation = translations[problem.document]
    name = translation.field_names.get(problem.field.partition("[")[0], problem.field)
    subject = "" if translation.source.endswith(")") else problem.subject
    return Problem(problem.message, name, subject=subject, source=translation.source)
