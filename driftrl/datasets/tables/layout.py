"""Where the table lies in a text file: its separator, its header and its first row of data."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from driftrl.datasets.tables.columns import Column, column_names, count_named, is_position

SPACES = " "  # as a separator: any run of blanks

# Commas and spaces come last because they also occur inside numbers and dates.
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_HEAD_LINES = 500
_FIGURES = re.compile(r"[-+\u2212]?[.,]?\d[-+\d\s.,:/eETZ]*")  # a number or a time stamp


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    separator: str
    names: list[str]
    first: Record  # of data
    notes: list[str]

    def rows_above(self) -> int:
        """The rows before the data, for DuckDB to skip: a quoted cell may span several lines."""
        with self.path.open(encoding=self.encoding) as file:
            above = [line.removeprefix("\ufeff") for line in islice(file, self.first.line - 1)]
        if self.separator == SPACES:
            return len(above)
        return sum(1 for _ in csv.reader(above, delimiter=self.separator, skipinitialspace=True))

    def where(self, record: int) -> str:
        """The line on which a record starts. Like DuckDB, this counts no blank line as one."""
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            records = _records(islice(file, self.first.line - 1, None), self.separator)
            return f"line {self.first.line - 1 + next(islice(records, record, None)).line}"


def find_layout(
    path: Path, wanted: Sequence[Column], separator: str | None, encoding: str
) -> Layout:
    """The layout under which the top of the file holds the wanted columns."""
    with path.open(encoding=encoding) as file:
        head = [line.removeprefix("\ufeff").lstrip("#") for line in islice(file, _HEAD_LINES)]
    if not any(line.strip() for line in head):
        raise ValueError("the file is empty")
    splits, named = {}, [str(column) for column in wanted if not is_position(column)]
    for candidate in [separator] if separator else _SEPARATORS:
        records = [record for record in _records(head, candidate) if any(record.cells)]
        if records and median_high(len(record.cells) for record in records) > 1:
            splits[candidate] = records
    if not splits:
        raise ValueError("its rows do not split into columns; state the separator")
    chosen = max(splits, key=lambda s: max(count_named(r.cells, named) for r in splits[s]))
    return Layout(path, encoding, chosen, *_locate(splits[chosen], named))


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    if separator == SPACES:
        numbered = enumerate(lines, start=1)
        yield from (Record(k, line.split()) for k, line in numbered if line.strip("\n"))
        return
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    for cells in reader:
        if cells:
            yield Record(start, [cell.strip() for cell in cells])
        start = reader.line_num + 1


def _figures(record: Record) -> int:
    return sum(bool(_FIGURES.fullmatch(cell)) for cell in record.cells)


def _locate(records: list[Record], wanted: Sequence[str]) -> tuple[list[str], Record, list[str]]:
    """The column names, the first row of data, and notes on the lines above it."""
    header = _header(records, wanted)
    below = [record for record in records if header is None or record.line > header.line]
    data = [record for record in below if _figures(record)]
    if header is None:
        data = data[_first_data(data) :]
    if not data:
        raise ValueError("it has no rows of numbers")
    first = data[0]
    skipped = [str(r.line) for r in records if r.line < first.line and r is not header]
    notes = [f"Skipped as titles or units: line {', '.join(skipped)}"] if skipped else []
    if header is None:
        notes.append("No header: the columns are named column0, column1 and so on")
    # Rows wider than a header that does not end in a separator have been split in the wrong place.
    width = len(header.cells) if header else median_high(len(record.cells) for record in data)
    return column_names(header.cells if header else [], width), first, notes


def _header(records: list[Record], wanted: Sequence[str]) -> Record | None:
    """The record that names most wanted columns; else the top full row of text above the data."""
    named = max(records, key=lambda record: count_named(record.cells, wanted))
    if count_named(named.cells, wanted):
        return named
    first = _first_data(records)
    texts: list[Record] = []
    for record in reversed(records[:first]):
        if _figures(record):
            break
        texts.insert(0, record)
    width = median_high(len(record.cells) for record in records)
    full = [record for record in texts if len(record.cells) >= width]
    return max(full, key=lambda record: len(set(record.cells) - {""}), default=None)


def _first_data(records: list[Record]) -> int:
    """The index of the first record that is as wide as most and holds figures."""
    width = median_high([len(record.cells) for record in records] or [0])
    rows = (k for k, r in enumerate(records) if len(r.cells) >= width and _figures(r) > 1)
    return next(rows, len(records))
