"""Finds the header and the rows of a table: CSV, TSV, or a sheet of a workbook."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice

from placement.importers.addresses import as_ip
from placement.importers.batch import HOSTS, Batch, fail
from placement.importers.columns import (
    Column,
    choice_key,
    field_of,
    read_header,
)
from placement.importers.memory_units import with_memory_unit
from placement.importers.name_column import begins_with_a_host, guess_meanings, only_addresses
from placement.importers.rows import Row, RowReader

COLUMNS = 16_384
TITLE_ROWS = 50  # that may stand above the header
SEPARATORS = ",;\t|"
NO_HEADER = (
    f"No header: none of the first {TITLE_ROWS} rows has a column of names, such as "
    '"name" or "hostname". Choose the column that holds the names, and say so if the first row is '
    "a host and not a header."
)


class Tables:
    """Reads the tables of one import, and remembers how it understood their columns."""

    def __init__(self, batch: Batch, choices: Mapping[str, str], has_header: bool) -> None:
        self.batch, self.choices, self.has_header = batch, choices, has_header
        self.columns: list[tuple[str, Column]] = []  # each with its file or sheet

    def is_table(self, text: str) -> bool:
        """For a file whose name does not tell. An Ansible host may well be called "server"."""
        header = self._first_header(text)[1]
        is_plain_list = len(header) == 1 and "name" not in header[0].lower()
        return not self.has_header or (self._known_fields(header) > 0 and not is_plain_list)

    def read_csv(self, text: str, source: str) -> None:
        separator = self._first_header(text)[0]
        # Only where the decimal mark is a point do spreadsheets separate cells with commas.
        usual_mark = "." if separator == "," else ""
        if not self.read(_rows(text, separator, source), source, usual_mark=usual_mark):
            self.batch.reject(source, NO_HEADER)

    def read(
        self, rows: Iterable[Row], source: str, *, usual_mark: str = "", marks: str = ""
    ) -> bool:
        """Add the table's hosts. False if it has no column of names.

        `marks` are decimal marks that it is known to use, and `usual_mark` is the one to assume
        if none of its cells tells.
        """
        filled = _filled(rows, source, self.batch)
        top = list(islice(filled, TITLE_ROWS))
        if not top:
            return False
        number, header, body = self._split(top)
        body += islice(filled, TITLE_ROWS - len(body))
        sample = [cells for _, cells in body if _is_data(cells, header)]
        choices = dict(self.choices)
        if not any(header):
            guesses = guess_meanings(sample).items()
            taken = set(choices.values()) - {"ignore"}
            choices = {key: each for key, each in guesses if each not in taken} | choices
        elif not self._known_fields(header) and (
            heading := only_addresses(header, sample, choices)
        ):
            choices[choice_key(heading)] = "name"
        has_names = not any(header) or "name" in {field_of(cell, choices) for cell in header}
        # Without names nothing is imported, so the columns' notes and problems are not wanted.
        batch = self.batch if has_names else Batch()
        place = f"{source}, row {number}"
        columns = read_header(header, sample, choices, place, batch)
        has_names = has_names and any(each.field == "name" for each in columns)
        rest = (row for row in chain(body, filled) if _is_data(row[1], header))
        data = list(islice(rest, HOSTS + 1)) if has_names else []
        columns = with_memory_unit(columns, [cells for _, cells in data], place, batch)
        self.columns += [(source, each) for each in columns if header[each.index] or each.example]
        if has_names:
            RowReader(source, columns, self.batch).add_hosts(data, usual_mark, marks)
        return has_names

    def _split(self, top: list[Row]) -> tuple[int, list[str], list[Row]]:
        """The header's row number, its cells (all empty if there is none) and the rows below."""
        start = self._header_index([cells for _, cells in top])
        number, header = top[start]
        # An IP address is never a heading.
        is_host = any(map(as_ip, header)) or begins_with_a_host([cells[0] for _, cells in top])
        if not self.has_header or (is_host and not self._known_fields(header)):
            return top[0][0], [""] * max(len(cells) for _, cells in top), top
        while not header[-1]:
            header = header[:-1]
        return number, header, top[start + 1 :]

    def _first_header(self, text: str) -> tuple[str, list[str]]:
        """The separator that gives the fullest header, and that header."""
        headers = {}
        for separator in SEPARATORS:
            rows: list[list[str]] = []
            lines = io.StringIO(text[: 2**18], newline=None)
            with suppress(csv.Error):
                for cells in islice(
                    filter(any, csv.reader(lines, delimiter=separator)), TITLE_ROWS
                ):
                    rows.append([cell.strip() for cell in cells[:COLUMNS]])
            headers[separator] = rows[self._header_index(rows)] if rows else []
        return max(headers.items(), key=lambda each: (self._known_fields(each[1]), len(each[1])))

    def _header_index(self, rows: list[list[str]]) -> int:
        """The row with the most known headings or, if none has names, the first of the widest."""
        scores, widest = [], 0
        for cells in rows:
            known, width = self._known_fields(cells), len(cells) - cells.count("")
            # Below a row that is as wide, a lone "Server" is a value and not a heading.
            if known == 1 and 1 < width <= widest:
                known = 0
            scores.append((known, width))
            widest = max(widest, width)
        return scores.index(max(scores))

    def _known_fields(self, cells: list[str]) -> int:
        """How many of a host's fields the cells would name as headings; 0 without its name."""
        fields = {field_of(cell, self.choices) for cell in cells if cell} - {""}
        return len(fields) if "name" in fields else 0


def _rows(text: str, separator: str, source: str) -> Iterator[Row]:
    lines = io.StringIO(re.sub(r'"[ \xa0]+(?=\r?\n|\Z)', '"', text), newline=None)
    number = 0
    try:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        fail(f"{source}, row {number + 1}", f"A quote is open or misplaced ({error}).")


def _filled(rows: Iterable[Row], source: str, batch: Batch) -> Iterator[Row]:
    for number, cells in rows:
        if len(cells) > COLUMNS:
            fail(f"{source}, row {number}", f"More than {COLUMNS:,} columns.")
        bulk = (len(cells) + sum(map(len, cells))) // 100
        batch.count_values(bulk + (len(cells) - cells.count("") or 1), source)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield number, cells


def _is_data(cells: list[str], header: list[str]) -> bool:
    """False for a comment, and for the header where it is repeated."""
    is_comment = cells[0].startswith("#") and not any(cells[1:])
    return not is_comment and not (any(header) and cells[: len(header)] == header)
