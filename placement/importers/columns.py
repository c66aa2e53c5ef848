"""What each column of a table means: as the user chose, or else as its heading says."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from placement.importers.addresses import addresses_in, as_ip
from placement.importers.batch import Batch, fail
from placement.importers.credentials import looks_secret, names_a_secret, without_accents

# Headings in lower case, without spaces or punctuation. If a table has several for one field,
# the earliest in its list is used, and the other columns become labels.
HEADINGS = {
    "name": (
        "hostname name servername computername nodename machinename vmname devicename systemname "
        "instancename dnshostname fqdn vm virtualmachine server computer node machine host device "
        "dnsname assetname pscomputername nom nombre nome naam"
    ),
    "address": (
        "ip ipaddress address ipv4address ipv4 ipaddr primaryip primaryipaddress primaryipv4 "
        "primaryip4 privateip privateipaddress privateipv4address internalip internalipaddress "
        "hostip hostipaddress serverip serveripaddress serviceip ansiblehost lanip localip "
        "ipaddresses ips addr hostaddress serveraddress publicip publicipaddress "
        "publicipv4address externalip ipv6address ipv6 "
        "ipadresse adresseip ipadres ipadress direccionip indirizzoip enderecoip"
    ),
    "group": "group",
    "cpu": (
        "cpu cpus vcpu vcpus vcpucount numvcpus logicalprocessors numberoflogicalprocessors "
        "logicalcpus cores cpucores vcores totalcores corecount cpucorecount numcores "
        "numberofcores noofcores cpucount numcpu numcpus numberofcpus noofcpus processorcount "
        "totalcpu totalcpus processors"
    ),
}
KNOWN = {
    heading: (field, rank)
    for field, headings in HEADINGS.items()
    for rank, heading in enumerate(headings.split())
}
MEMORY = re.compile(
    r"(?:total|installed)?(?:physical|system)?(?:memory|mem|ram)(?:total|size|capacity)?"
    r"(?:(?:in)?([kmgt]i?b|[mg]i?|bytes))?"
)
CPU_MODEL = re.compile(r"intel|xeon|amd|epyc|ryzen|\barm|apple|\bi[3579]\b|[gm]hz", re.IGNORECASE)
PREFIXES = {"label": "labels", "capacity": "capacity", "score": "scores"}
HOST_FIELDS = {"host:state": "state", "host:taints": "taints"}
SECRET = "Not imported: it looks like a secret, and everyone can read labels."
MEANINGS = (
    'name, address, group, cpu, memory, "memory (GiB)", label, label:KEY, capacity:NAME, '
    "score:NAME, host:state, host:taints and ignore"
)


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    field: str  # of the host; "" if the column is left out
    key: str = ""  # within labels, capacity or scores
    unit: str = ""
    verbatim: bool = False  # its meaning has a prefix, so its cells are taken as they are
    rank: int = 0  # among the columns that could give the same field; lower wins
    example: str = ""

    @property
    def title(self) -> str:
        """How messages name it."""
        return f"column {column_letters(self.index)} ({self.heading[:60]})"

    @property
    def path(self) -> str:
        return f"{self.field}.{self.key}" if self.key else self.field

    @property
    def meaning(self) -> str:
        """How it is read, in the words that a user would choose it by."""
        if self.field == "capacity" and not self.verbatim:
            unit = self.unit.upper().replace("I", "i").replace("BYTES", "bytes")
            return f"{self.key} ({unit})" if unit else self.key
        prefixes = {field: prefix for prefix, field in PREFIXES.items()}
        if self.field in prefixes:
            return f"{prefixes[self.field]}:{self.key}"
        return (
            f"host:{self.field}" if self.field in HOST_FIELDS.values() else self.field or "ignore"
        )


def column_letters(index: int) -> str:
    before, last = divmod(index, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def parse_choices(texts: Sequence[str]) -> dict[str, str]:
    """Each heading's meaning, from texts such as "Asset Tag=name"."""
    choices = {}
    for text in texts:
        heading, _, meaning = (part.strip() for part in text.rpartition("="))
        if not heading:
            fail("", f'"{text[:80]}" is not HEADING=MEANING, such as "Asset Tag=name".', "column")
        if meaning.lower() not in ("label", "ignore") and not _recognized(meaning):
            fail("", f'"{meaning[:80]}" is not one of {MEANINGS}.', "column")
        choices[choice_key(heading)] = meaning
    return choices


def choice_key(heading: str) -> str:
    """Headings match whatever their case and line breaks."""
    return " ".join(heading.casefold().split())


def field_of(cell: str, choices: Mapping[str, str]) -> str:
    """The host's field that a cell would give if it were a heading, or "" for none."""
    heading = choices.get(choice_key(cell), cell) if choices else cell
    column = _recognized(heading) if len(heading) < 60 else None
    return column.path if column and not column.verbatim else ""


def is_label_heading(heading: str) -> bool:
    """Whether a column so headed gives the label of exactly that key."""
    column = _recognized(heading) or _as_label(Column(0, heading, ""))
    return (column.field, column.key) == ("labels", heading)


def read_header(
    header: list[str], sample: list[list[str]], choices: Mapping[str, str], place: str, batch: Batch
) -> list[Column]:
    """One column for each cell of the header. `sample` holds the first rows below it."""
    values = [[row[n] for row in sample if n < len(row) and row[n]] for n in range(len(header))]
    columns = [_column(index, heading, choices) for index, heading in enumerate(header)]
    for index in sorted(_load_columns(columns, values)):
        if columns[index].rank >= 0:
            columns[index] = _as_label(columns[index])
            message = "Imported as a label, since it looks like load in percent."
            batch.note(place, columns[index].title, message)
    for path in ("name", "address", "group", "capacity.cpu", "capacity.memory"):
        candidates = [each for each in columns if each.path == path and not each.verbatim]
        candidates.sort(
            key=lambda each: (each.rank >= 0, not _fits(each, values[each.index]), each.rank)
        )
        for column in candidates:
            columns[column.index] = _unless_outranked(column, candidates[0], values[column.index])
            if columns[column.index].field == "labels":
                message = f"Imported as a label, not as the host's {column.key or column.field}."
                batch.note(place, column.title, message)
    seen: dict[str, Column] = {}
    for column in columns:
        first = seen.setdefault(column.path, column)
        if column.field and first is not column:
            message = f"Says the same as {first.title}. Rename one, or have it ignored."
            batch.reject(place, message, column.title)
            columns[column.index] = replace(column, field="", key="")
        if not column.field and column.key:
            batch.note(place, column.title, f'{SECRET} To keep it, head it "label:{column.key}".')
    if "address" not in seen or not values[seen["address"].index]:
        for column in columns:
            if column.field == "labels" and not column.verbatim and holds_ips(values[column.index]):
                message = (
                    "Imported as a label. If these are the hosts' addresses, read it as address."
                )
                batch.note(place, column.title, message)
    return [replace(each, example=_example(each, values[each.index])) for each in columns]


def _column(index: int, heading: str, choices: Mapping[str, str]) -> Column:
    column = Column(index, heading or f"column {column_letters(index)}", "")
    chosen = choices.get(choice_key(column.heading))
    if chosen and chosen.lower() == "ignore":
        return column
    if known := _recognized(chosen or heading):
        rank = -1 if chosen else known.rank
        return replace(known, index=index, heading=column.heading, rank=rank)
    label = _as_label(column)
    return replace(label, field="labels", verbatim=True) if chosen else label


@lru_cache(maxsize=4096)
def _recognized(heading: str) -> Column | None:
    prefix, _, rest = heading.partition(":")
    if rest and prefix.lower() in PREFIXES:
        return Column(0, heading, PREFIXES[prefix.lower()], rest.strip(), verbatim=True)
    if heading.lower() in HOST_FIELDS:
        return Column(0, heading, HOST_FIELDS[heading.lower()], verbatim=True)
    word = re.sub(r"[\W_]", "", label_key(heading))
    if memory := MEMORY.fullmatch(re.sub(r"^([mg]i?b)(?:of)?(.+)", r"\2\1", word)):
        rank = 0 if word.startswith("memory") else 1
        return Column(0, heading, "capacity", "memory", memory[1] or "", rank=rank)
    if word not in KNOWN:
        return None
    field, rank = KNOWN[word]
    field, key = ("capacity", field) if field == "cpu" else (field, "")
    return Column(0, heading, field, key, rank=rank)


def label_key(heading: str) -> str:
    """A heading as a label's key: "Rack Unit" is rack_unit, and "Région" is region."""
    bare = without_accents(heading[:400].casefold().replace("%", " percent "))
    return re.sub(r"[^\w./-]+", "_", bare).strip("_./-")


def _as_label(column: Column) -> Column:
    key = label_key(column.heading)
    if not key or not key.isascii():
        key = f"column_{column_letters(column.index).lower()}"
    is_secret = names_a_secret(label_key(column.heading))
    return Column(column.index, column.heading, "" if is_secret else "labels", key)


def _fits(column: Column, values: list[str]) -> bool:
    """Whether the column's first cells look like what its heading promises."""
    if column.field == "name":
        return bool(values) and not any(" " in each or as_ip(each) for each in values)
    if column.field == "address":
        return any(map(_is_address, values))
    return not values or any(each[0].isdigit() for each in values)


def _load_columns(columns: list[Column], values: list[list[str]]) -> set[int]:
    """Monitoring exports give percentages in use under "cpu", and then under "memory" too."""
    percentages = {
        column.key: (column, numbers)
        for column in columns
        if choice_key(column.heading) in ("cpu", "memory", "mem", "ram")
        if (numbers := _percentages(values[column.index]))
    }
    # No host has an odd or fractional number of cores above 16.
    if "cpu" in percentages and any(each > 16 and each % 2 for each in percentages["cpu"][1]):
        return {column.index for column, _ in percentages.values()}
    return set()


def _percentages(values: list[str]) -> list[float]:
    """The bare numbers among the values, or none if one of them is above 100."""
    numbers = [float(each) for each in values if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", each)]
    return numbers if max(numbers, default=0) <= 100 else []


def holds_ips(values: list[str]) -> bool:
    return any(map(as_ip, values[:5]))


def _is_address(cell: str) -> bool:
    try:
        return bool(addresses_in(cell, ip_only=True))
    except ValueError:
        return False


def _unless_outranked(column: Column, best: Column, values: list[str]) -> Column:
    if column.rank < 0:
        return column
    if column.key == "cpu" and values and all(map(CPU_MODEL.search, values)):
        return _as_label(column)
    if choice_key(column.heading) == choice_key(best.heading):
        return column  # the best one, or a repeated heading, which the caller rejects
    if column.field == "name" and values and all(map(as_ip, values)):
        return replace(column, field="address", rank=len(KNOWN))  # as in "name,host"
    return _as_label(column)


def _example(column: Column, values: list[str]) -> str:
    is_secret = names_a_secret(column.heading) or any(map(looks_secret, values[:1]))
    return "" if is_secret or not values else values[0][:80]
