"""Printing for the commands. Nothing here reads text as markup, since names come from users."""

import re
from collections.abc import Callable, Sequence
from functools import wraps

import typer
from rich import box
from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_USER_ERRORS = (ValueError, TypeError, OSError, RuntimeError, ArithmeticError, MemoryError)


def say(text: object = "", *, err: bool = False) -> None:
    typer.echo(_printable(text), err=err)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header. Cells wrap, and are never cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in rows[0]:
        table.add_column(Text(_printable(heading)), overflow="fold")
    for row in rows[1:]:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console().print(table)


def working(what: str) -> Status:
    """A spinner, which only a terminal shows."""
    return Console(stderr=True).status(what)


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command print the library's errors as one message, and exit with status 1."""

    @wraps(command)
    def run(**options: object) -> None:
        try:
            command(**options)
        except typer.Exit, typer.Abort:  # these are RuntimeErrors too
            raise
        except (*_USER_ERRORS, ImportError) as error:
            say(f"Error: {error}", err=True)
            raise typer.Exit(1) from error

    return run


def _printable(text: object) -> str:
    """Spell out the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))
