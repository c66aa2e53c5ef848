"""The rows of a table as hosts, once its columns are understood."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from placement.importers.addresses import addresses_in, as_ip
from placement.importers.batch import HOSTS, Batch, Plain, fail
from placement.importers.cells import from_cell
from placement.importers.columns import (
    SECRET,
    Column,
    column_letters,
)
from placement.importers.credentials import looks_secret
from placement.importers.defaults import DOCUMENT, defaults_of
from placement.importers.quantities import decimal_mark, quantity

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells
TOTALS = (
    *("total", "totals", "sum", "grand total", "subtotal", "summe", "gesamt", "gesamtsumme"),
    *("gesamtergebnis", "somme", "totaal", "totale", "totalt", "suma", "summa", "soma", "razem"),
    *("celkem", "итого", "合計", "合计", "总计", "합계"),
)
PLACEHOLDER = re.compile(
    r"[-–—?]+|#?n[/.]?a\.?|tb[acd]|todo|<?none>?|null|nil|nan|unknown|dhcp|dynamic|pending"
    r"|unassigned|not (available|assigned|set)|0\.0\.0\.0|\[\]|\{\}",
    re.IGNORECASE,
)


class RowReader:
    def __init__(self, source: str, columns: list[Column], batch: Batch) -> None:
        self.source, self.columns, self.batch = source, columns, batch
        self.titles = {column.path: column.title for column in columns}
        self.amounts = [each for each in columns if each.field == "capacity" and not each.verbatim]

    def add_hosts(self, rows: Iterable[Row], usual_mark: str, known_marks: str) -> None:
        hosts = []
        for count, (number, cells) in enumerate(rows):
            if count == HOSTS:
                fail(self.source, f"More than {HOSTS:,} hosts.")
            place = f"{self.source}, row {number}"
            if host := self.host(cells, place):
                hosts.append((place, host))
        # What 1.024 means depends on the other rows, so amounts are converted last.
        cells = [host.get("capacity", {}).get(c.key, "") for _, host in hosts for c in self.amounts]
        marks = "".join(sorted({*known_marks, *map(decimal_mark, cells)})) or usual_mark
        for place, host in hosts:
            self.convert_amounts(host.get("capacity", {}), marks, place)
            is_from_name = "address" in host and "address" not in self.titles
            self.batch.add(
                host, place, self.titles, defaults=defaults_of(DOCUMENT, address=is_from_name)
            )

    def host(self, cells: list[str], place: str) -> Plain | None:
        host: Plain = {"kind": "Host"}
        for index, cell in enumerate(cells):
            if cell and index >= len(self.columns):
                message = (
                    "Has a value but no heading. Does a cell hold the separator, without quotes?"
                )
                self.batch.reject(place, message, f"column {column_letters(index)}")
                return None
        for column, cell in zip(self.columns, cells, strict=False):
            if cell and column.field:
                try:
                    self.read_cell(host, column, cell, place)
                except ValueError as error:
                    self.batch.reject(place, str(error), column.title)
        if "name" not in host:
            self.batch.reject(place, "Is empty, but the row has other values.", self.titles["name"])
            return None
        if host["name"].lower().rstrip(": ") in TOTALS and "address" not in host:
            message = "Looks like a row of totals. Remove it or, if it is a host, give its address."
            self.batch.reject(place, message, self.titles["name"])
            return None
        host["name"] = host["name"].strip('"')
        if "address" not in self.titles and as_ip(host["name"]):
            if PLACEHOLDER.fullmatch(host["name"]):
                message = f'"{host["name"]}" is not the address of a host.'
                self.batch.reject(place, message, self.titles["name"])
                return None
            host["address"] = host["name"]
        return host

    def read_cell(self, host: Plain, column: Column, cell: str, place: str) -> None:
        field = column.field
        if field == "labels" and not column.verbatim and looks_secret(cell):
            self.batch.note(place, column.title, SECRET)
        elif field in ("address", "capacity") and PLACEHOLDER.fullmatch(cell):
            self.batch.note(place, column.title, f'"{cell[:20]}" is read as an empty cell.')
        elif column.key:
            host.setdefault(field, {})[column.key] = from_cell(cell)
        elif field == "address":
            ip_only = "ip" in column.heading.lower()
            host[field], *others = addresses_in(cell, ip_only=ip_only)
            if others:
                message = "Lists several addresses. The first is used, preferring routable IPv4."
                self.batch.note(place, column.title, message)
        elif field == "taints":
            host[field] = _taints(from_cell(cell))
        else:
            host[field] = cell.lower() if field == "state" else cell

    def convert_amounts(self, capacity: Plain, marks: str, place: str) -> None:
        for column in self.amounts:
            if cell := capacity.pop(column.key, None):
                try:
                    capacity[column.key] = quantity(cell, column.key, column.unit, marks)
                except ValueError as error:
                    self.batch.reject(place, str(error), column.title)


def _taints(cell: str) -> list[Plain]:
    taints = []
    for text in cell.replace(",", " ").split():
        pair, colon, effect = text.rpartition(":")
        if not colon:
            raise ValueError("Write each taint like dedicated=db:NoSchedule.")
        key, _, value = pair.partition("=")
        taints.append({"key": key, "value": unquote(value), "effect": effect})
    return taints
