"""A user's table as a DuckDB query, and the SQL that reads each of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.tables import cells

_NUMERIC = ("INT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
_TEMPORAL = ("TIME", "DATE", "INTERVAL")


@dataclass(frozen=True)
class Query:
    """SQL whose columns c0, c1, ... are those of a user's table. Each call reads it afresh."""

    db: duckdb.DuckDBPyConnection
    sql: str
    parameters: list[Any]  # $1, $2, ...
    names: list[str]
    where: Callable[[int], str]  # "line 12" or "row 10", from a record's index
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # what may be wrong with a row: its SQL

    def fetch[Key](self, picks: Mapping[Key, str]) -> dict[Key, NDArray[Any]]:
        """The value of each SQL expression in every record, from one pass."""
        listed = ", ".join(f"{sql} AS v{i}" for i, sql in enumerate(picks.values()))
        found = self._run(f"SELECT {listed} FROM ({self.sql})").fetchnumpy()
        return {key: np.asarray(found[f"v{i}"]) for i, key in enumerate(picks)}

    def cell(self, column: int, record: int) -> str:
        """The text of one cell."""
        tidy = cells.tidy(text(column))
        found = self._run(f"SELECT {tidy} FROM ({self.sql}) LIMIT 1 OFFSET {record}")
        return str(found.fetchall()[0][0])

    def holds_numbers(self, column: int) -> bool:
        """Whether a column is stored as numbers, and so has no decimal mark."""
        return self._is(column, _NUMERIC)

    def holds_stamps(self, column: int) -> bool:
        """Whether a column holds dates or clock times, going by most of its first entries."""
        if self._is(column, _TEMPORAL + _NUMERIC):
            return self._is(column, _TEMPORAL)
        cell = text(column)
        top = f"SELECT c{column} FROM ({self.sql}) WHERE NOT {cells.is_missing(cell)} LIMIT 100"
        wordy = f"isinf({cells.number(cell, '.')}) AND isinf({cells.number(cell, ',')})"
        found = self._run(f"SELECT 2 * count_if({wordy}) > count(*) FROM ({top})")
        return found.fetchall() == [(True,)]

    def number(self, column: int) -> str:
        """SQL for a column's plain numbers."""
        if self.holds_numbers(column):
            return f"coalesce(c{column}::DOUBLE, {cells.MISSING})"
        return cells.plain_number(text(column))

    def microseconds(self, column: int, time_format: str | None) -> str:
        """SQL for a column of stamps."""
        if self._is(column, _TEMPORAL):
            return f"coalesce(epoch_us(c{column}), {cells.MISSING})"
        if time_format is None:
            return cells.iso_stamp(text(column))
        self.db.execute("SET VARIABLE time_format = ?", [time_format])
        return cells.formatted_stamp(text(column), "getvariable('time_format')")

    def label(self, column: int) -> str:
        """SQL for a number that is equal where a column's labels are."""
        return f"hash(trim(c{column}))" if self._is(column, ("VARCHAR",)) else f"hash(c{column})"

    def blank(self, column: int) -> str:
        """SQL for whether a cell is empty."""
        if self._is(column, ("VARCHAR",)):
            return cells.is_blank(f"c{column}")
        return f"c{column} IS NULL"

    def empty(self) -> str:
        """SQL for whether a whole record is. A CASE stops at the first cell that is not."""
        blanks = " AND ".join(map(self.blank, range(len(self._kinds))))
        return f"CASE WHEN {blanks} THEN true ELSE false END"

    @cached_property
    def _kinds(self) -> list[str]:
        return [row[1].split("(")[0] for row in self._run(f"DESCRIBE {self.sql}").fetchall()]

    def _is(self, column: int, kinds: Sequence[str]) -> bool:
        kind = self._kinds[column]
        return "[" not in kind and any(part in kind for part in kinds)

    def _run(self, sql: str) -> duckdb.DuckDBPyConnection:
        return self.db.execute(sql, self.parameters)


def text(column: int) -> str:
    """SQL for a column as text."""
    return f"c{column}::VARCHAR"
