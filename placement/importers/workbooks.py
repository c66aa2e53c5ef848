"""The sheets of an xlsx workbook, as the text that their cells show.

Read from the XML itself: the fast libraries drop number formats, so that 007 and 1.10 would
change, and they size a sheet's whole rectangle before any limit can be checked.
"""

import io
import posixpath
import re
import zipfile
import zlib
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from placement.importers.batch import fail
from placement.importers.columns import column_letters
from placement.importers.tables import NO_HEADER, Tables

UNPACKED_BYTES = 64 * 2**20
CELLS = 5_000_000  # with the empty ones between
XML_TAGS = 5_000_000
BUILT_IN_FORMATS = {"2": "0.00", "9": "0%", "10": "0.00%"} | {
    str(number): "ymd" for number in (*range(14, 23), 45, 46, 47)
}
ERROR_CELL = "Holds an error, or a formula that was never computed."
HIDDEN_ROW = "Is hidden or filtered out, and is read like any other row."
READ_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(ParseError, LookupError, ValueError, OverflowError),
)

Cell = tuple[int, int]  # its row's number and its column's index


class _Sheet(NamedTuple):
    rows: dict[int, list[str]]  # by number
    errors: list[Cell]  # these are left empty
    hidden: list[int]  # the numbers of hidden rows that have values


def read_xlsx(data: bytes, source: str, tables: Tables) -> None:
    found, batch = False, tables.batch
    try:
        workbook = _Workbook(data, source)
        for name, shown, path in workbook.sheets:
            place = f"{source}, sheet {name}" if len(workbook.sheets) > 1 else source
            sheet = workbook.sheet(path) if shown else _Sheet({}, [], [])
            # A number that a workbook stores as one is always read with a decimal point.
            if tables.read(sheet.rows.items(), place, marks="."):
                found = True
                _report_errors(sheet.errors, place, tables)
                for number in sheet.hidden:
                    batch.note(f"{place}, row {number}", "", HIDDEN_ROW)
            else:
                why = "it has no column of host names" if shown else "it is hidden"
                batch.note(source, f"sheet {name}", f"Not imported: {why}.")
    except READ_ERRORS:
        fail(source, "Not an xlsx workbook, or a damaged one. Save it again as xlsx or CSV.")
    if not found:
        batch.reject(source, NO_HEADER)


def _report_errors(errors: list[Cell], place: str, tables: Tables) -> None:
    """A failed lookup among the remarks is common, and is no reason to refuse the hosts."""
    fields = {column.index: column.field for source, column in tables.columns if source == place}
    for number, index in errors:
        row, column = f"{place}, row {number}", f"column {column_letters(index)}"
        if fields.get(index) == "labels":
            tables.batch.note(row, column, f"{ERROR_CELL} It is read as an empty cell.")
        elif fields.get(index):
            tables.batch.reject(row, ERROR_CELL, column)


class _Workbook:
    def __init__(self, data: bytes, source: str) -> None:
        self.archive, self.source = zipfile.ZipFile(io.BytesIO(data)), source
        self.bytes_left, self.tags_left, self.cells_left = UNPACKED_BYTES, XML_TAGS, CELLS
        book = self.xml("xl/workbook.xml")
        self.space = book.tag.removesuffix("workbook")
        links = list(self.xml("xl/_rels/workbook.xml.rels"))
        paths = {link.get("Id"): _path(link) for link in links}
        parts = {link.attrib["Type"].rpartition("/")[2]: _path(link) for link in links}
        self.sheets = [
            (sheet.attrib["name"], sheet.get("state", "visible") == "visible", paths[link])
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for name, link in sheet.items()
            if name.endswith("}id")
        ]
        strings = list(self.xml(parts["sharedStrings"])) if "sharedStrings" in parts else []
        self.strings = [self.text(item) for item in strings]
        self.formats = _formats(self.xml(parts["styles"])) if "styles" in parts else {}
        from_1904 = any(each.get("date1904") in ("1", "true") for each in book)
        self.epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)

    def xml(self, path: str) -> Element:
        entry = self.archive.getinfo(path)
        self.bytes_left -= entry.file_size
        if self.bytes_left < 0:
            fail(self.source, f"Unpacks to more than {UNPACKED_BYTES >> 20} MiB.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("not a compression that workbooks use")
        with self.archive.open(entry) as part:
            text = part.read(entry.file_size).decode("utf-8-sig")
        self.tags_left -= text.count("<")
        if self.tags_left < 0:
            fail(self.source, f"Holds more than {XML_TAGS:,} XML tags.")
        if "<!DOCTYPE" in text or "\0" in text:
            raise ValueError("entities could expand without limit")
        return fromstring(text)

    def sheet(self, path: str) -> _Sheet:
        sheet = self.xml(path)
        errors: list[Cell] = []
        hidden: list[int] = []
        rows: dict[int, list[str]] = {}
        number = 0
        for row in sheet.iter(f"{self.space}row"):
            number = int(row.get("r", number + 1))
            cells = rows[number] = []
            index = -1
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                index = _column_index(letters) if letters else index + 1
                text = self.shown(cell)
                if text is None:
                    errors.append((number, index))
                if text:
                    self.put(cells, index, text)
            if cells and row.get("hidden") in ("1", "true"):
                hidden.append(number)
        for merge in sheet.iter(f"{self.space}mergeCell"):
            self.fill_down(rows, merge.attrib["ref"])
        return _Sheet(rows, errors, hidden)

    def fill_down(self, rows: dict[int, list[str]], area: str) -> None:
        """A cell merged over several rows is stored once, but applies to each of them."""
        match = re.fullmatch(r"([A-Z]+)(\d+):\1(\d+)", area)
        if not match:
            return
        index, first, last = _column_index(match[1]), int(match[2]), int(match[3])
        self.count_cells(abs(last - first))
        for text in rows.get(first, [])[index : index + 1]:
            for number in range(first + 1, last + 1):
                if rows.get(number):
                    self.put(rows[number], index, text)

    def put(self, cells: list[str], index: int, text: str) -> None:
        missing = index + 1 - len(cells)
        if missing > 0:
            self.count_cells(missing)
            cells += [""] * missing
        cells[index] = text

    def count_cells(self, cells: int) -> None:
        self.cells_left -= cells
        if self.cells_left < 0:
            fail(self.source, f"More than {CELLS:,} cells.")

    def shown(self, cell: Element) -> str | None:
        kind, value = cell.get("t", "n"), cell.findtext(f"{self.space}v")
        if kind == "inlineStr":
            return "".join(map(self.text, cell.findall(f"{self.space}is")))
        if kind == "e" or (not value and kind == "n" and cell.find(f"{self.space}f") is not None):
            return None
        if not value:
            return ""
        if kind == "s":
            return self.strings[int(value)]
        if kind == "b":
            return "true" if value == "1" else "false"
        code = self.formats.get(cell.get("s", "0"), "")
        return _number(value, code, self.epoch) if kind == "n" else value

    def text(self, item: Element) -> str:
        runs = [item, *item.findall(f"{self.space}r")]
        text = "".join(run.findtext(f"{self.space}t", "") for run in runs)
        if "_x" not in text:
            return text
        return re.sub("_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), text)


def _path(link: Element) -> str:
    return posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")


def _formats(styles: Element) -> dict[str, str]:
    """Each style's number format, without its colours, locales and literal text."""
    codes = BUILT_IN_FORMATS | {
        each.attrib["numFmtId"]: re.sub(
            r'"[^"]*"|\[[^\]]*\]|[\\_*].|;.*', "", each.attrib["formatCode"][:255]
        )
        for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = styles.iterfind("{*}cellXfs/{*}xf")
    return {
        str(index): codes.get(style.get("numFmtId", ""), "") for index, style in enumerate(used)
    }


@lru_cache(maxsize=1024)
def _column_index(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError("not a column")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1


@lru_cache(maxsize=1024)
def _number(value: str, code: str, epoch: datetime) -> str:
    number = float(value)
    if re.search("[ymdhs]", code.lower()):
        moment = epoch + timedelta(seconds=round(number * 86_400))
        return str(moment.time()) if number < 1 else str(moment).removesuffix(" 00:00:00")
    percent = "%" if code.endswith("%") else ""
    text = f"{number * (100 if percent else 1):.15g}"
    # A format may pad a number, but its rounding is ignored.
    padding = re.fullmatch(r"(0+)(?:\.(0+))?%?", code)
    if padding and "e" not in text:
        whole, _, fraction = text.partition(".")
        fraction = fraction.ljust(len(padding[2] or ""), "0")
        text = whole.zfill(len(padding[1])) + (f".{fraction}" if fraction else "")
    return text + percent
