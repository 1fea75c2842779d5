"""A DuckDB query for each kind of table that users bring."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb

from driftrl.datasets.tables.columns import Column, column_names
from driftrl.datasets.tables.layout import SPACES, Layout, find_layout
from driftrl.datasets.tables.table import Source

_CSV = (
    "read_csv(?, delim = ?, quote = ?, escape = ?, skip = ?, encoding = ?, columns = ?, "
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
) -> Source:
    """The source for a path or a DataFrame. `wanted` helps to find a text file's header."""
    if not isinstance(table, str | os.PathLike):
        return _frame(db, table)
    path = Path(table).expanduser().absolute()
    if path.suffix.lower() in (".parquet", ".pq"):
        path.open("rb").close()  # a missing or unreadable file gets Python's own error
        return _typed(db, "read_parquet(?, hive_partitioning = false)", [glob.escape(str(path))])
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise ValueError("it is a workbook; save the sheet as CSV")
    return _text(find_layout(path, wanted, separator, encoding))


def _frame(db: duckdb.DuckDBPyConnection, frame: Any) -> Source:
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
) -> Source:
    described = db.execute(f"DESCRIBE FROM {name}", parameters).fetchall()
    names = names or column_names([row[0] for row in described])
    aliases = ", ".join(f"c{i}" for i in range(len(names)))
    return Source(f"FROM {name} AS t({aliases})", parameters, names, "row {}".format, [])


def _text(layout: Layout) -> Source:
    # One column more than the table has catches the rows that are too long.
    width = len(layout.names)
    if layout.separator == SPACES:
        picks = ", ".join(f"parts[{i + 1}] AS c{i}" for i in range(width + 1))
        parts = rf"SELECT regexp_extract_all(line, '\S+') AS parts FROM {_CSV}"
        query, dialect = f"SELECT {picks} FROM ({parts})", ["\x01", "", ""]
        columns = {"line": "VARCHAR", "rest": "VARCHAR"}
    else:
        query, dialect = f"FROM {_CSV}", [layout.separator, '"', '"']
        columns = {f"c{i}": "VARCHAR" for i in range(width + 1)}
    path = glob.escape(str(layout.path))
    return Source(
        query,
        [path, *dialect, layout.first_line - 1, layout.encoding, columns],
        layout.names,
        lambda record: f"line {layout.line_of(record)}",
        layout.notes,
        overflow=f"trim(c{width})",
    )
