"""The wanted columns of a table, as floats, with errors that point at the user's own rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.checks import Floats, refuse
from driftrl.datasets.tables import cells

_NUMERIC = ("INT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
_TEMPORAL = ("TIME", "DATE", "INTERVAL")


@dataclass(frozen=True)
class Source:
    """A query whose columns c0, c1, ... are those of a user's table."""

    query: str
    parameters: list[Any]
    names: list[str]
    where: Callable[[int], str]  # "line 12" or "row 10", from a record's index
    notes: list[str]
    faults: dict[str, str] = field(default_factory=dict)  # what may be wrong with a row: its SQL


class Table:
    """Some columns of a source. A missing cell reads as NaN; an unreadable one is refused.

    Rows in which every cell is empty are counted and left out, and arguments named `row` count
    the rest.
    """

    def __init__(self, db: duckdb.DuckDBPyConnection, source: Source, used: Sequence[int]) -> None:
        self._db, self._source = db, source
        self.names, self.notes = source.names, list(source.notes)
        described = db.execute(f"DESCRIBE {source.query}", source.parameters).fetchall()
        self._kinds = [row[1].split("(")[0] for row in described]
        empty = " AND ".join(self._blank(i) for i in range(len(self._kinds)))
        picks = [f"c{i}" for i in used] + [f"{empty} AS empty"]
        picks += [f"({sql}) IS true AS fault{i}" for i, sql in enumerate(source.faults.values())]
        query = f"CREATE TABLE cells AS SELECT {', '.join(picks)} FROM ({source.query})"
        ((total,),) = db.execute(query, source.parameters).fetchall()
        self._records = self._fetch("rowid")
        self.empty_rows = int(total) - len(self)
        if not len(self):
            raise ValueError("it has no rows of data")
        for i, fault in enumerate(source.faults):
            if (rows := self._fetch(f"fault{i}")).any():
                raise ValueError(f"{self.where(int(rows.argmax()))} {fault}")

    def __len__(self) -> int:
        return len(self._records)

    def where(self, row: int) -> str:
        return self._source.where(int(self._records[row]))

    def cell(self, column: int, row: int) -> str:
        """The text of one cell."""
        query = f"SELECT {cells.tidy(_text(column))} FROM cells WHERE rowid = ?"
        return str(self._db.execute(query, [int(self._records[row])]).fetchall()[0][0])

    def numbers(self, columns: Sequence[int], decimal: str | None) -> dict[int, Floats]:
        """Columns of numbers, which share one decimal mark."""
        values = {i: self._fetch(self._plain(i)) for i in columns}
        texts = [i for i in columns if not self._is(i, _NUMERIC)]
        if texts and (decimal == "," or any(np.isinf(values[i]).any() for i in texts)):
            mark = decimal or self._decimal_mark(texts)
            values |= {i: self._fetch(cells.number(_text(i), mark)) for i in texts}
            if mark == ",":
                self.notes.append("Numbers are read with a decimal comma")
        for column in columns:
            self._refuse_unreadable(column, values[column], "a finite number")
        return values

    def holds_stamps(self, column: int) -> bool:
        """Whether a column holds dates or clock times, going by most of its first entries."""
        if self._is(column, _TEMPORAL) or self._is(column, _NUMERIC):
            return self._is(column, _TEMPORAL)
        text = _text(column)
        top = f"SELECT c{column} FROM cells WHERE NOT {cells.is_missing(text)} LIMIT 100"
        wordy = f"isinf({cells.number(text, '.')}) AND isinf({cells.number(text, ',')})"
        query = f"SELECT 2 * count_if({wordy}) > count(*) FROM ({top})"
        return self._db.execute(query).fetchall() == [(True,)]

    def microseconds(self, column: int, time_format: str | None) -> Floats:
        """A column of stamps."""
        if self._is(column, _TEMPORAL):
            return self._fetch(f"coalesce(epoch_us(c{column}), {cells.MISSING})")
        if time_format is None:
            values = self._fetch(cells.iso_stamp(_text(column)))
            kind = "an ISO time stamp; for other dates, state a time format like '%d/%m/%Y %H:%M'"
        else:
            values = self._fetch(cells.formatted_stamp(_text(column)), time_format)
            kind = f"a time in the format {time_format!r}"
        self._refuse_unreadable(column, values, kind)
        return values

    def labels(self, column: int) -> Floats:
        """A column of labels, each replaced by the first row that has it."""
        label = f"trim(c{column})" if self._is(column, ("VARCHAR",)) else f"c{column}"
        keys = self._fetch(f"hash({label})")
        changes = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        _, first, which = np.unique(keys[changes], return_index=True, return_inverse=True)
        rows = np.repeat(changes[first][which], np.diff(changes, append=len(keys)))
        return np.where(self._fetch(self._blank(column)), np.nan, rows)

    def _blank(self, column: int) -> str:
        if self._is(column, ("VARCHAR",)):
            return f"coalesce(trim(c{column}) = '', true)"
        return f"c{column} IS NULL"

    def _plain(self, column: int) -> str:
        if self._is(column, _NUMERIC):
            return f"coalesce(c{column}::DOUBLE, {cells.MISSING})"
        return cells.plain_number(_text(column))

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """The mark under which fewer cells are unreadable, if that settles it."""
        commas = {i: self._fetch(f"contains({cells.tidy(_text(i))}, ',')") for i in columns}
        n_commas = sum(int(found.sum()) for found in commas.values())
        if not n_commas:
            return "."

        def count(condition: Callable[[str], str]) -> int:
            return sum(int(self._fetch(condition(_text(i))).sum()) for i in columns)

        bad_as_point = count(lambda cell: f"isinf({cells.number(cell, '.')})")
        bad_as_comma = count(lambda cell: f"isinf({cells.number(cell, ',')})")
        if bad_as_point < bad_as_comma:
            return "."
        # One stray comma must not turn a column of 18.844 and the like into thousands.
        points = count(lambda cell: f"contains({cells.tidy(cell)}, '.')")
        if bad_as_comma < bad_as_point and n_commas >= points:
            return ","
        column = next(i for i in columns if commas[i].any())
        raise ValueError(
            f"{self._quote(column, int(commas[column].argmax()))} may have a decimal comma or a "
            "thousands comma; state the decimal mark, ',' or '.'"
        )

    def _refuse_unreadable(self, column: int, values: Floats, kind: str) -> None:
        refuse(np.isinf(values), lambda k: f"{self._quote(column, k)} is not {kind}")

    def _quote(self, column: int, row: int) -> str:
        return f"{self.where(row)}, column {self.names[column]!r}: {self.cell(column, row)!r}"

    def _is(self, column: int, kinds: Sequence[str]) -> bool:
        kind = self._kinds[column]
        return "[" not in kind and any(part in kind for part in kinds)

    def _fetch(self, sql: str, *parameters: str) -> NDArray[Any]:
        query = f"SELECT {sql} AS value FROM cells WHERE NOT empty"
        return np.asarray(self._db.execute(query, parameters).fetchnumpy()["value"])


def _text(column: int) -> str:
    return f"c{column}::VARCHAR"
