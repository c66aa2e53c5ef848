"""Other tools' files to documents: tells each file's format, and hands it to its translation."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from typing_extensions import TypedDict  # the API's schema needs this one before Python 3.12

from placement.importers import ansible_files, cephadm, ocm, templates
from placement.importers.ansible import Inventory
from placement.importers.batch import Batch, Defaults, Plain, SecretName, fail, printable
from placement.importers.columns import choice_key, parse_choices
from placement.importers.docker.containers import Choices
from placement.importers.docker.files import translate_apps
from placement.importers.fields import Fields
from placement.importers.kubernetes import kinds, nodes, workloads
from placement.importers.repeated_secrets import hide_repeated_secrets
from placement.importers.tables import Tables
from placement.importers.unsupported import UNKNOWN, unsupported_format
from placement.spec import limits
from placement.spec.errors import Invalid, Problem, nearest
from placement.spec.reading import read_values

WORKLOADS = 1_000  # each may select the pods of every other
STRUCTURED = re.compile(r"""(?:---|%YAML|\{|\[\s*[{"]|\[\]?\s*$|- |[^\s=\[,;]+:(?:\s|$))""")
INI_SECTION = re.compile(r"\[[A-Za-z_][\w.-]*(:vars|:children)?\]\s*")
FIRST_LINE = re.compile(r"^[ \t]*+([^#\s].*)", re.MULTILINE)
# Python also has codecs that are no character sets, and some of them are very slow.
CHARACTER_SET = re.compile(r"utf-(8|16|32)|ascii|cp\d|iso8859|mac-|koi8|shift_jis|euc_|gb|big5")
NOTHING = "The files hold nothing to import."


class ImportedColumn(TypedDict):
    """How a column of a table was understood."""

    source: str
    heading: str
    meaning: str
    example: str


@dataclass(frozen=True)
class Imported:
    documents: list[Plain]
    sources: list[str]  # where each document came from, such as "hosts.csv, row 7"
    notes: list[str]  # what was left out or changed
    columns: list[ImportedColumn]
    defaults: list[Defaults]  # of each document
    secrets_to_create: dict[str, set[SecretName]]  # by the note that asks for them
    waive: Collection[str] = ()


class InvalidImport(Invalid):
    """Keeps the columns, since reading one of them differently often solves the problems."""

    def __init__(self, problems: list[Problem], columns: list[ImportedColumn]) -> None:
        super().__init__(*map(_printable, problems))
        self.columns = columns


def import_files(
    files: Sequence[tuple[str, bytes]],
    *,
    waive: Collection[str] = (),
    columns: Sequence[str] = (),
    header: bool = True,
    encoding: str = "utf-8",
    allow_unused_columns: bool = False,
    choices: Choices | None = None,
) -> Imported:
    """Translate files, given as names and contents, that may refer to each other.

    `columns` say how to read the columns of tables, each as HEADING=MEANING. Without
    `header`, the first row is a host, and the headings are "column A", "column B" and so on.
    """
    batch = Batch(waive)
    reader = _Reader(batch, Tables(batch, parse_choices(columns), header), character_set(encoding))
    try:
        reader.read_all(files, choices or Choices())
        if not allow_unused_columns:
            reader.reject_unused_columns()
        documents = batch.documents()
    except Invalid as error:
        problems = list(dict.fromkeys([*batch.problems, *error.problems]))
        raise InvalidImport(sorted(problems, key=_position), reader.columns()) from None
    if batch.noted and not documents:
        left_out = [Problem(note) for note in batch.notes()]
        raise InvalidImport(
            [*left_out, Problem("That leaves nothing to import.")], reader.columns()
        )
    sources = [printable(each.source) for each in batch.translations.values()]
    notes = batch.notes() if documents else [NOTHING]
    defaults: list[Defaults] = [each.defaults for each in batch.translations.values()]
    return Imported(
        documents, sources, notes, reader.columns(), defaults, batch.secrets_to_create(), waive
    )


def character_set(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        name = ""
    if not CHARACTER_SET.match(name):
        message = f'"{printable(encoding[:40])}" is not one such as utf-8, utf-16 or windows-1252.'
        fail("", message, "encoding")
    return name


def _position(problem: Problem) -> list[str]:
    """Sorts by file, and row 9 before row 10."""
    return [part.zfill(9) for part in re.split("([0-9]+)", problem.source)]


def _printable(problem: Problem) -> Problem:
    parts = problem.message, problem.field, problem.subject, problem.source, problem.waiver
    message, field, subject, source, waiver = map(printable, parts)
    return Problem(message, field, subject=subject, source=source, waiver=waiver)


class _Reader:
    def __init__(self, batch: Batch, tables: Tables, encoding: str) -> None:
        self.batch, self.tables, self.encoding = batch, tables, encoding
        self.inventory = Inventory(batch)
        self.workloads: list[Fields] = []
        self.clusters: list[Fields] = []

    def read_all(self, files: Sequence[tuple[str, bytes]], choices: Choices) -> None:
        if sum(len(data) for _, data in files) > limits.INPUT_BYTES:
            names = ", ".join(name for name, _ in files)[:200]
            fail(names, f"Larger than {limits.INPUT_BYTES >> 20} MiB.")
        others, services = translate_apps(files, self.encoding, choices, self.batch)
        for name, data in others:
            self.read(name, data)
        services |= workloads.choose_images(self.workloads, choices.images)
        for name in choices.images.keys() - services:
            message = f'There is no service "{name[:100]}".{nearest(name, services)}'
            self.batch.reject("", message, "image")
        self.translate_together()
        hide_repeated_secrets(self.batch)
        for each in self.batch.translations.values() if choices.app else ():
            if each.document["kind"] in ("Service", "Job") and not each.document.get("app"):
                each.document = each.document | {"app": choices.app}

    def read(self, name: str, data: bytes) -> None:
        suffix = PurePath(name).suffix.lower()
        if data.startswith(b"PK\x03\x04") or suffix == ".xlsx":
            from placement.importers.workbooks import read_xlsx

            read_xlsx(data, name, self.tables)
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            fail(name, "An old or password-protected workbook. Save it as xlsx or CSV.")
        else:
            self.read_text(name, suffix, self.decoded(name, data))

    def decoded(self, name: str, data: bytes) -> str:
        advice = (
            "Give its encoding, such as windows-1252 or utf-16, "
            'or save it as UTF-8 ("CSV UTF-8" in Excel).'
        )
        try:
            text = data.decode(self.encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            fail(f"{name}, line {line}", f"Not {self.encoding.upper()} text. {advice}")
        if "\0" in text:
            fail(name, f"Not {self.encoding.upper()} text. {advice}")
        return text.removeprefix("\ufeff")

    def read_text(self, name: str, suffix: str, text: str) -> None:
        if not text.strip():
            return
        if text.startswith("$ANSIBLE_VAULT"):
            fail(name, "Encrypted. Import the output of `ansible-inventory --list` instead.")
        elif suffix in (".csv", ".tsv"):
            self.tables.read_csv(text, name)
        elif found := unsupported_format(text):
            waiver, format_name = found
            harm = f"This is {format_name}, which Berth does not read, so it would be left out."
            self.batch.refuse(name, "", harm, waiver)
        elif INI_SECTION.fullmatch(_first_line(text)):  # Ansible takes these under any name
            ansible_files.read_ini(text, name, self.inventory)
        elif suffix in (".yaml", ".yml", ".json") or (suffix != ".ini" and _is_structured(text)):
            self.read_structured(name, text.encode())
        elif suffix != ".ini" and self.tables.is_table(text):
            self.tables.read_csv(text, name)
        else:
            ansible_files.read_ini(text, name, self.inventory)

    def read_structured(self, name: str, data: bytes) -> None:
        tags = []

        def tagged(tag: str, value: Any) -> Plain:
            tags.append(tag)
            return {tag: value}

        values = list(_objects(read_values(data, name, tagged)))
        for number, value in enumerate(values, 1):
            source = f"{name}, document {number}" if len(values) > 1 else name
            if not isinstance(value, dict):
                fail(source, UNKNOWN)
            is_object = isinstance(value.get("kind"), str) or cephadm.is_specification(value)
            if is_object and tags:
                read_values(data, name)  # refuses the tag, naming its line
            if is_object:
                self.read_object(value, source)
            elif templates.is_template(value):
                templates.translate(value, source, self.batch)
            elif ansible_files.is_inventory(value):
                ansible_files.read_mapping(value, source, self.inventory)
            elif "apiVersion" in value:
                fail(source, "Is required.", "kind")
            else:
                fail(source, UNKNOWN)

    def read_object(self, value: Plain, source: str) -> None:
        if "kind" not in value:
            cephadm.translate(Fields(value, source, self.batch))
        elif "apiVersion" in value or "metadata" in value:
            metadata = value.get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else None
            if isinstance(name, str):
                source += f" ({str(value['kind'])[:100]} {name[:100]})"
            self.read_kubernetes(Fields(value, source, self.batch))
        else:
            self.batch.pass_through(value, source)

    def read_kubernetes(self, item: Fields) -> None:
        kind, group = item.required("kind"), (item.text("apiVersion") or "").rpartition("/")[0]
        if kind == "Node" and not group:
            nodes.translate(item)
        elif kind in ocm.KINDS and group in ("", "cluster.open-cluster-management.io"):
            self.clusters.append(item)
        elif kind in workloads.KINDS and group in workloads.API_GROUPS:
            self.workloads.append(item)
        else:
            kinds.leave_out(item, kind, group, known=("Node", *ocm.KINDS, *workloads.KINDS))

    def translate_together(self) -> None:
        found = list(filter(workloads.runs_pods, self.workloads))
        if len(found) > WORKLOADS:
            fail(found[WORKLOADS].source, f"More than {WORKLOADS:,} workloads in one import.")
        self.inventory.translate()
        ocm.translate(self.clusters)
        workloads.translate(self.workloads)

    def reject_unused_columns(self) -> None:
        headings = {choice_key(each.heading): each.heading for _, each in self.tables.columns}
        for heading in self.tables.choices:
            if heading not in headings:
                hint = nearest(heading, headings.values())
                self.batch.reject("", f'No table has the heading "{heading[:80]}".{hint}', "column")

    def columns(self) -> list[ImportedColumn]:
        return [
            {
                "source": printable(source),
                "heading": printable(" ".join(column.heading.split())),
                "meaning": printable(column.meaning),
                "example": printable(column.example),
            }
            for source, column in self.tables.columns
        ]


def _is_structured(text: str) -> bool:
    return bool(STRUCTURED.match(_first_line(text)))


def _first_line(text: str) -> str:
    first = FIRST_LINE.search(text[: 2**16])
    return first[1] if first else ""


def _objects(values: list[Any]) -> Iterator[Any]:
    """Each object, whether it stands alone, in a list or in one of Kubernetes' Lists."""
    for value in values:
        for each in value if isinstance(value, list) else [value]:
            kind = each.get("kind") if isinstance(each, dict) else None
            if not (isinstance(kind, str) and kind.endswith("List")):
                yield each
                continue
            # The API's own lists name the kind once, for all their items.
            shared = {"kind": kind.removesuffix("List"), "apiVersion": each.get("apiVersion")}
            items = each.get("items") or []
            for item in items if isinstance(items, list) else [None]:
                yield shared | item if isinstance(item, dict) and kind != "List" else item
