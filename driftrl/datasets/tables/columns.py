"""Finding the column that a user means."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

Column = str | int  # a name, or a position counted from 0


def column_names(header: Sequence[object], width: int = 0) -> list[str]:
    """The header's names, with `column3` and the like where it has none."""
    cells = [str(cell).strip() for cell in header] + [""] * (width - len(header))
    return [cell or f"column{position}" for position, cell in enumerate(cells)]


def matches(names: Sequence[str], column: Column) -> list[int]:
    """The positions that `column` could mean: by name, then by loose name, then by position."""
    if isinstance(column, str):
        found = [i for i, name in enumerate(names) if name == column]
        found = found or [i for i, name in enumerate(names) if _loose(name) == _loose(column)]
        if found or not is_position(column):
            return found
    return [int(column)] if 0 <= int(column) < len(names) else []


def count_named(names: Sequence[str], columns: Sequence[str]) -> int:
    """How many of `columns` match some name."""
    known = set(map(_loose, names))
    return sum(_loose(column) in known for column in columns)


def find(names: Sequence[str], column: Column) -> int:
    """The one position that `column` means."""
    found = matches(names, column)
    if not found:
        raise ValueError(
            f"there is no column {column!r}; the columns, from position 0, are {list(names)}"
        )
    if len(found) > 1:
        raise ValueError(f"{column!r} names the columns at positions {found}; give a position")
    return found[0]


def is_position(column: Column) -> bool:
    """Whether `column` can be a position, which a command line gives as text."""
    return not isinstance(column, str) or column.strip().isdecimal()


@lru_cache(maxsize=1024)
def _loose(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
