"""The unit of a column of memory that has only bare numbers, where just one unit is plausible."""

import re
from dataclasses import replace

from placement.importers.batch import Batch
from placement.importers.columns import Column
from placement.importers.rows import PLACEHOLDER

MOST_GIBIBYTES = 32_768  # the memory of the largest hosts
LEAST_MEBIBYTES_PER_CPU = 64
MOST_GIBIBYTES_PER_CORE = 256
# Under a heading such as "CPUs", some tools count sockets, each of which can have terabytes.
COUNTS_CORES = re.compile("core|vcpu|logical", re.IGNORECASE)
NOTES = {
    "mib": 'Read as MiB. If it is not, choose "memory (KiB)".',
    "gib": 'Read as GiB. If it is not, choose another meaning, such as "label".',
}


def with_memory_unit(
    columns: list[Column], rows: list[list[str]], place: str, batch: Batch
) -> list[Column]:
    amounts = {c.key: c for c in columns if c.field == "capacity" and not c.verbatim}
    memory = amounts.get("memory")
    if not memory or memory.unit or not (unit := _unit(memory, amounts.get("cpu"), rows)):
        return columns
    batch.note(place, memory.title, NOTES[unit])
    return [replace(each, unit=unit) if each is memory else each for each in columns]


def _unit(memory: Column, cpu: Column | None, rows: list[list[str]]) -> str:
    """Example: 4 beside 2 cores cannot be MiB, and 4096 beside 2 cores cannot be GiB."""
    rows = [row for row in rows if _cell(row, memory)]
    sizes = [_number(row, memory) for row in rows]
    if not sizes or not all(sizes):
        return ""
    counts = [_number(row, cpu) if cpu else 0 for row in rows]
    pairs = list(zip(sizes, counts, strict=True))
    too_small = any(size < LEAST_MEBIBYTES_PER_CPU * (count or 1) for size, count in pairs)
    too_large = max(sizes) > MOST_GIBIBYTES
    if cpu and COUNTS_CORES.search(cpu.heading):
        too_large |= any(size > MOST_GIBIBYTES_PER_CORE * count > 0 for size, count in pairs)
    if too_large:
        return "" if too_small or any(size % 256 for size in sizes) else "mib"
    # One or two numbers without a count of cpus could also be percentages of memory in use.
    is_hardware = all(map(_is_usual_size, sizes)) and (any(counts) or len(sizes) > 2)
    return "gib" if too_small and is_hardware and max(sizes) <= 1024 else ""


def _cell(row: list[str], column: Column) -> str:
    cell = row[column.index] if column.index < len(row) else ""
    return "" if PLACEHOLDER.fullmatch(cell) else cell


def _number(row: list[str], column: Column) -> int:
    """0 for a cell that is not a whole number."""
    whole = re.fullmatch("([0-9]{1,6})(?:[.,]00?)?", _cell(row, column))
    return int(whole[1]) if whole else 0


def _is_usual_size(size: int) -> bool:
    """A power of two or three times one, such as 16, 24, 32 and 48."""
    return (size // 3 if size % 3 == 0 else size).bit_count() == 1
