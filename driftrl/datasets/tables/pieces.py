"""Cutting Parquet files into ranges of rows."""

import glob
import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import duckdb

PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class Piece:
    """Rows `start` to `stop` of a Parquet file, counted from 0 and without the last."""

    path: Path
    start: int
    stop: int
    stamp: tuple[int, int]  # the file's size and time when it was cut

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def confirm(self) -> None:
        if _stamp(self.path) != self.stamp:
            raise ValueError("it has changed since its folder was read")


def find_pieces(folder: Path, max_rows: int) -> tuple[list[Piece], int]:
    """The pieces of every file, in order of name, and the number of rows alone in their file.

    Names that start with "." or "_" are passed over, as writers use them for unfinished files.
    """
    folder = folder.expanduser().resolve(strict=True)
    found = sorted(folder.rglob("*")) if folder.is_dir() else [folder]
    paths = [
        path
        for path in found
        if path.suffix.lower() in PARQUET
        and path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    pieces, lone_rows = [], 0
    with duckdb.connect() as db:
        for path in paths:
            if (rows := _count_rows(db, path)) < 2:
                lone_rows += rows
                continue
            count = math.ceil(rows / max(max_rows, 4))
            edges = [rows * k // count for k in range(count + 1)]
            pieces += [Piece(path, *ends, _stamp(path)) for ends in pairwise(edges)]
    if not pieces:
        raise ValueError(f"{folder} holds no .parquet file with two rows or more")
    return pieces, lone_rows


def _count_rows(db: duckdb.DuckDBPyConnection, path: Path) -> int:
    try:
        query = "SELECT num_rows FROM parquet_file_metadata($1)"
        return int(db.execute(query, [glob.escape(str(path))]).fetchall()[0][0])
    except duckdb.Error as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
