"""The options that say how to read a log, which `inspect` and `fit` share."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from driftrl.cli.lists import rows
from driftrl.cli.paths import is_dataset
from driftrl.datasets import Log
from driftrl.envs.checks import positive

if TYPE_CHECKING:
    from driftrl.datasets import LogFolder


def _column(text: str) -> Any:
    return Option(help=text, rich_help_panel="Columns, by name or by position from 0")


def _rarely(text: str) -> Any:
    return Option(help=text, rich_help_panel="Where the file leaves doubt")


@dataclass(frozen=True)
class Source:
    """A log's file, and what its columns mean."""

    file: Annotated[
        Path,
        Argument(
            help="A CSV or Parquet table, a folder of Parquet files, or a dataset (.h5).",
            show_default=False,
        ),
    ]
    time: Annotated[str | None, _column("Numbers, or ISO stamps (then in seconds).")] = None
    state: Annotated[list[str] | None, _column("A state; repeat the option for more.")] = None
    action: Annotated[list[str] | None, _column("An action; repeat the option for more.")] = None
    episode: Annotated[str | None, _column("Labels of separate runs.")] = None
    terminal: Annotated[str | None, _column("1 where the process ends for good.")] = None
    eta: Annotated[float | None, _rarely("The time between rows, without --time.")] = None
    levels: Annotated[list[str] | None, _rarely("The action's values, like 0,50,100.")] = None
    bounds: Annotated[list[str] | None, _rarely("LOW,HIGH of each continuous action.")] = None
    max_step: Annotated[float | None, _rarely("The longest step that is no gap.")] = None
    separator: Annotated[str | None, _rarely("The character between cells.")] = None
    decimal: Annotated[str | None, _rarely("The decimal mark: a point or a comma.")] = None
    time_format: Annotated[str | None, _rarely("A strptime format for other stamps.")] = None
    encoding: Annotated[str | None, _rarely("utf-8 (the default), utf-16 or latin-1.")] = None

    @property
    def is_dataset(self) -> bool:
        return is_dataset(self.file)

    def read(self, reward: str | None, horizon: float | None) -> Log | LogFolder:
        """A table read without a reward gets 0, and without a horizon gets 1."""
        from driftrl.datasets.folder import read_folder
        from driftrl.datasets.storage import load_log
        from driftrl.datasets.tables.reading import log_from_table

        beta = None if horizon is None else 1 / positive("--horizon", horizon)
        options = {**asdict(self), "reward": reward, "file": None}
        given = {name: value for name, value in options.items() if value not in (None, [])}
        if self.is_dataset:
            if given:
                option = next(iter(given)).replace("_", "-")
                raise ValueError(f"--{option} is for a table, and {self.file} is a dataset")
            log = load_log(self.file)
            return replace(log, beta=beta or log.beta)
        if not self.state or not self.action or (self.time is None) == (self.eta is None):
            raise ValueError("a table needs --state, --action, and one of --time and --eta")
        given["states"], given["actions"] = given.pop("state"), given.pop("action")
        for name, width in ("levels", len(self.action)), ("bounds", 2):
            if name in given:
                given[name] = rows(f"--{name}", given[name], width)
        read = read_folder if self.file.expanduser().is_dir() else log_from_table
        return read(self.file, **{"reward": "(0)", **given}, beta=beta or 1.0)


def reading_a_log(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of Source in place of the command's first parameter."""
    shared = inspect.signature(Source).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**options: Any) -> None:
        command(Source(**{name: options.pop(name) for name in shared}), **options)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*shared.values(), *own)]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run
