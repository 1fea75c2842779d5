"""The wanted columns of a table, as floats, with errors that point at the user's own rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.checks import refuse
from driftrl.datasets.tables import cells
from driftrl.datasets.tables.query import Query, text
from driftrl.datasets.tables.roles import Roles
from driftrl.envs.checks import Array, Flags

_ISO = "an ISO time stamp; for other dates, state a time format like '%d/%m/%Y %H:%M'"


class Table:
    """The columns that play a role, in `values` by position. A tidy table is read in one pass.

    A missing cell reads as NaN, and an unreadable one is refused. Stamps become seconds, and a
    label becomes the first row that has it. Rows in which every cell is empty are counted and left
    out, and arguments named `row` count the rest.
    """

    def __init__(
        self, query: Query, roles: Roles, decimal: str | None, time_format: str | None
    ) -> None:
        self._query, self.names, self.notes = query, query.names, list(query.notes)
        time, episode = roles.time, roles.episode
        stamps = time if time is not None and (time_format or query.holds_stamps(time)) else None
        numeric = sorted({*roles.numeric, *([] if time is None else [time])} - {stamps})
        picks: dict[int | str, str] = {i: query.number(i) for i in numeric}
        if stamps is not None:
            picks[stamps] = query.microseconds(stamps, time_format)
        if episode is not None and episode not in picks:
            picks |= {"label": query.label(episode), "unlabelled": query.blank(episode)}
        found = self._first_pass(picks)

        self.values: dict[int, Array] = {}
        if stamps is not None:
            self.values[stamps] = self._seconds(stamps, found[stamps], time_format)
        self.values |= self._numbers({i: found[i] for i in numeric}, decimal)
        if time is not None and stamps is None:
            self.notes.append(_time_unit(self.names[time], self.values[time]))
        if episode is not None and "label" in found:
            self.values[episode] = _first_rows(found["label"], found["unlabelled"])
        for column, entries in self.values.items():
            if np.isnan(entries).all():
                raise ValueError(f"the column {self.names[column]!r} has no values")

    def __len__(self) -> int:
        return len(self._records)

    def where(self, row: int) -> str:
        return self._query.where(int(self._records[row]))

    def cell(self, column: int, row: int) -> str:
        """The text of one cell."""
        return self._query.cell(column, int(self._records[row]))

    def _first_pass(self, picks: dict[int | str, str]) -> dict[int | str, NDArray[Any]]:
        """The picks' values, from the pass that also finds the empty and the faulty records."""
        faults = {fault: f"({sql}) IS true" for fault, sql in self._query.faults.items()}
        found = self._query.fetch(picks | faults | {"empty": self._query.empty()})
        self._records = np.flatnonzero(~found["empty"])
        self.empty_rows = len(found["empty"]) - len(self)
        if not len(self):
            raise ValueError("it has no rows of data")
        found = self._in_rows(found)
        for fault in faults:
            if found[fault].any():
                raise ValueError(f"{self.where(int(found[fault].argmax()))} {fault}")
        return found

    def _in_rows[Key](self, found: Mapping[Key, NDArray[Any]]) -> dict[Key, NDArray[Any]]:
        """Columns less the empty records, and less any that a logger wrote after the first pass."""
        rows = self._records if self.empty_rows else slice(len(self))
        return {key: column[rows] for key, column in found.items()}

    def _read_again(
        self, columns: Sequence[int], reading: Callable[[str], str]
    ) -> dict[int, NDArray[Any]]:
        return self._in_rows(self._query.fetch({i: reading(text(i)) for i in columns}))

    def _seconds(self, column: int, microseconds: Array, time_format: str | None) -> Array:
        kind = _ISO if time_format is None else f"a time in the format {time_format!r}"
        self._refuse_unreadable(column, microseconds, kind)
        self.notes.append("Time is in seconds, and beta is per second")
        return np.asarray((microseconds - np.fmin.reduce(microseconds)) / 1e6)

    def _numbers(self, plain: dict[int, Array], decimal: str | None) -> dict[int, Array]:
        """The plain reading, or if that fails one under a decimal mark that all columns share."""
        values, texts = plain, [i for i in plain if not self._query.holds_numbers(i)]
        if texts and (decimal == "," or any(np.isinf(plain[i]).any() for i in texts)):
            mark = decimal or self._decimal_mark(texts)
            values = plain | self._read_again(texts, lambda cell: cells.number(cell, mark))
            if mark == ",":
                self.notes.append("Numbers are read with a decimal comma")
        for column, entries in values.items():
            self._refuse_unreadable(column, entries, "a finite number")
        return values

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        """The mark under which fewer cells are unreadable, if that settles it."""
        commas = self._read_again(columns, lambda cell: f"contains({cell}, ',') IS true")
        n_commas = sum(int(found.sum()) for found in commas.values())
        if not n_commas:
            return "."

        def count(condition: Callable[[str], str]) -> int:
            return sum(int(found.sum()) for found in self._read_again(columns, condition).values())

        bad_as_point = count(lambda cell: f"isinf({cells.number(cell, '.')})")
        bad_as_comma = count(lambda cell: f"isinf({cells.number(cell, ',')})")
        if bad_as_point < bad_as_comma:
            return "."
        # One stray comma must not turn a column of 18.844 and the like into thousands.
        points = count(lambda cell: f"contains({cell}, '.') IS true")
        if bad_as_comma < bad_as_point and n_commas >= points:
            return ","
        column = next(i for i in columns if commas[i].any())
        raise ValueError(
            f"{self._quote(column, int(commas[column].argmax()))} may have a decimal comma or a "
            "thousands comma; state the decimal mark, ',' or '.'"
        )

    def _refuse_unreadable(self, column: int, values: Array, kind: str) -> None:
        refuse(np.isinf(values), lambda k: f"{self._quote(column, k)} is not {kind}")

    def _quote(self, column: int, row: int) -> str:
        return f"{self.where(row)}, column {self.names[column]!r}: {self.cell(column, row)!r}"


def _first_rows(keys: NDArray[Any], blank: Flags) -> Array:
    """For each row, the first that has its key; NaN where it is blank."""
    changes = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    _, first, which = np.unique(keys[changes], return_index=True, return_inverse=True)
    rows = np.repeat(changes[first][which], np.diff(changes, append=len(keys)))
    return np.where(blank, np.nan, rows)


def _time_unit(name: str, times: Array) -> str:
    note = f"Time is in the unit of {name!r}, and beta is per that unit"
    if np.fmin.reduce(times) > 32_874 and np.fmax.reduce(times) < 54_789:  # 1990 to 2050
        return f"{note}. These look like a spreadsheet's serial dates; if so, the unit is a day"
    return note
