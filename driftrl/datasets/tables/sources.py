"""A DuckDB query for each kind of table that users bring."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from driftrl.datasets.tables.columns import Column, column_names
from driftrl.datasets.tables.layout import SPACES, Layout, find_layout
from driftrl.datasets.tables.pieces import PARQUET, Piece
from driftrl.datasets.tables.query import Query

_CSV = (
    "read_csv($1, delim = $2, quote = $3, escape = $3, skip = $4, encoding = $5, columns = $6, "
    "auto_detect = false, header = false, comment = '', null_padding = true, strict_mode = false, "
    "parallel = false, hive_partitioning = false)"
)


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that prints nothing, downloads nothing and ignores the local zone."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def open_source(
    db: duckdb.DuckDBPyConnection,
    table: object,
    wanted: Sequence[Column],
    separator: str | None,
    encoding: str,
) -> Query:
    """The query for a path or a DataFrame. `wanted` helps to find a text file's header."""
    if not isinstance(table, str | os.PathLike):
        return _frame(db, table)
    path = Path(table).expanduser().absolute()
    if path.is_dir():
        raise ValueError("it is a folder; read_folder takes a folder of Parquet files")
    if isinstance(table, Piece):
        return _piece(db, table)
    if path.suffix.lower() in PARQUET:
        path.open("rb").close()  # a missing or unreadable file gets Python's own error
        return _typed(db, "read_parquet($1, hive_partitioning = false)", [glob.escape(str(path))])
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise ValueError("it is a workbook; save the sheet as CSV")
    return _text(db, find_layout(path, wanted, separator, encoding))


def _piece(db: duckdb.DuckDBPyConnection, piece: Piece) -> Query:
    piece.confirm()
    rows = (
        "(SELECT * EXCLUDE (file_row_number) "
        "FROM read_parquet($1, hive_partitioning = false, file_row_number = true) "
        f"WHERE file_row_number >= {piece.start} AND file_row_number < {piece.stop})"
    )
    query = _typed(db, rows, [glob.escape(str(piece.path))])
    return replace(query, where=lambda record: f"row {piece.start + record}")


def _frame(db: duckdb.DuckDBPyConnection, frame: Any) -> Query:
    if not hasattr(frame, "columns"):
        raise TypeError(f"expected a path or a DataFrame, got {type(frame).__name__}")
    names = None
    if hasattr(frame, "reset_index"):  # pandas, whose index often holds the time
        width, levels = frame.shape[1], frame.index.nlevels
        frame = frame.reset_index(allow_duplicates=True)
        frame = frame.iloc[:, [*range(levels, levels + width), *range(levels)]]
        names = column_names(frame.columns)
        frame = frame.set_axis([f"c{i}" for i in range(len(names))], axis=1)
    db.register("frame", frame)
    return _typed(db, "frame", [], names)


def _typed(
    db: duckdb.DuckDBPyConnection, name: str, parameters: list[Any], names: list[str] | None = None
) -> Query:
    described = db.execute(f"DESCRIBE FROM {name}", parameters).fetchall()
    names = names or column_names([row[0] for row in described])
    aliases = ", ".join(f"c{i}" for i in range(len(names)))
    return Query(db, f"FROM {name} AS t({aliases})", parameters, names, "row {}".format)


def _text(db: duckdb.DuckDBPyConnection, layout: Layout) -> Query:
    """DuckDB's lenient mode takes rows of any length, so the faults that it hides are sought."""
    width = len(layout.names)  # one more column than this catches the rows that are too long
    if layout.separator == SPACES:
        picks = ", ".join(f"parts[{i + 1}] AS c{i}" for i in range(width + 1))
        parts = rf"SELECT regexp_extract_all(line, '\S+') AS parts FROM {_CSV}"
        query, dialect = f"SELECT {picks} FROM ({parts})", ["\x01", ""]
        columns = {"line": "VARCHAR", "rest": "VARCHAR"}
    else:
        query, dialect = f"FROM {_CSV}", [layout.separator, '"']
        columns = {f"c{i}": "VARCHAR" for i in range(width + 1)}
    path = glob.escape(str(layout.path))
    parameters = [path, *dialect, layout.rows_above(), layout.encoding, columns]
    top = db.execute(f"{query} LIMIT 1", parameters).fetchone() or ()
    if _digits(top[:width]) != _digits(layout.first.cells[:width]):
        raise ValueError(f"a stray quote on or above line {layout.first.line} hides the first row")
    faults = {
        "opens a quote that is not closed, and so hides the rows below it": " OR ".join(
            _holds_a_row(f"c{i}", width) for i in range(width + 1)
        ),
        f"has more cells than the table's {width} columns; is a decimal comma, or a separator "
        "inside a cell, left unquoted?": f"trim(c{width}) <> ''",
    }
    return Query(db, query, parameters, layout.names, layout.where, layout.notes, faults)


def _holds_a_row(cell: str, width: int) -> str:
    """SQL for whether a cell runs on over a line break and a whole row's worth of separators."""
    rest = rf"regexp_extract({cell}, '(?s)[\r\n].*')"
    pieces = f"len(string_split({rest}, $2))"
    return f"CASE WHEN contains({cell}, $2) THEN {pieces} >= {max(width, 2)} END"


def _digits(cells: Sequence[str | None]) -> list[str]:
    return re.findall(r"\d+", " ".join(cell or "" for cell in cells))
