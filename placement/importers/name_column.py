"""Finds the hosts' names in a table in which no heading says where they are."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from placement.importers.addresses import as_ip
from placement.importers.columns import column_letters, field_of, holds_ips, label_key
from placement.importers.credentials import names_a_secret
from placement.importers.fields import BOOLEANS

LOOKS_LIKE_NAME = re.compile(r"[A-Za-z][\w.-]*")
NEVER_NAMES = re.compile(
    r"(ssh_?)?(user_?(name)?|login|port)|os|role|env(ironment)?|status|enabled|location|zone"
)
LOGINS = {"root", "admin", "administrator", "Administrator"}


def begins_with_a_host(names: list[str]) -> bool:
    """Whether a column's first cell resembles one below it, as web1 does web2. No heading does."""
    if len(set(names)) < max(len(names), 2) or not all(map(LOOKS_LIKE_NAME.fullmatch, names)):
        return False
    first, *others = map(_name_pattern, names)
    return first != names[0] and first in others


def _name_pattern(name: str) -> str:
    """web12 gives web#, and web.example.com gives *.example.com."""
    return f"*.{name.partition('.')[2]}" if name.count(".") > 1 else re.sub("[0-9]+", "#", name)


def guess_meanings(rows: list[list[str]]) -> dict[str, str]:
    """For a table without a header: the first column of IP addresses, and names beside it."""
    columns = [list(filter(None, column)) for column in zip_longest(*rows, fillvalue="")]
    address = next((index for index, cells in enumerate(columns) if holds_ips(cells)), None)
    name = 0
    if address == 0 and len(columns) > 1 and all(map(LOOKS_LIKE_NAME.fullmatch, columns[1])):
        name = 1 if len(set(columns[1])) == len(columns[0]) else 0
    # What follows a column of logins is likely their passwords, and everyone can read labels.
    logins = [index for index, cells in enumerate(columns[:-1]) if LOGINS.intersection(cells)]
    meanings: dict[int | None, str] = {index + 1: "ignore" for index in logins}
    meanings |= {address: "address", name: "name"}
    return {
        f"column {column_letters(index).lower()}": meaning
        for index, meaning in meanings.items()
        if columns and index is not None
        if meaning == "ignore" or not all(map(str.isdigit, columns[index]))
    }


def only_addresses(
    header: list[str], sample: list[list[str]], choices: Mapping[str, str]
) -> str | None:
    """The heading of the addresses, if no other column could hold the hosts' names."""
    fields = {cell: field_of(cell, choices) for cell in header}
    addresses = [cell for cell, field in fields.items() if field == "address"]
    others = [
        label_key(cell)
        for index, cell in enumerate(header)
        if not fields[cell] and _may_be_names([row[index] for row in sample if index < len(row)])
    ]
    has_no_names = all(NEVER_NAMES.fullmatch(each) or names_a_secret(each) for each in others)
    return addresses[0] if len(addresses) == 1 and has_no_names else None


def _may_be_names(cells: list[str]) -> bool:
    """False for a column that is empty, repeats one value, or has only addresses or yes and no."""
    values = list(filter(None, cells))
    repeats_one_value = len(values) > 2 and len(set(values)) == 1
    return not (repeats_one_value or all(as_ip(v) or v.lower() in BOOLEANS for v in values))
