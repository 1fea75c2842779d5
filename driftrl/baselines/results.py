"""The results of a comparison, and their CSV file."""

import csv
import os
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from driftrl.baselines.portraits import Curves
from driftrl.files import atomic_path

SCORE, SEARCH = "score", "search"
_FORMULA_STARTS = ("=", "+", "-", "@", "'", "\t", "\r")


def _text(cell: str) -> str:
    return cell.removeprefix("'")


COLUMNS: dict[str, Callable[[str], Any]] = {
    "env": _text,
    "eta": float,
    "agent": _text,
    "seed": int,
    "regret": float,
    "fit_seconds": float,
    "cpu_seconds": float,
    "regret_error": float,
    "beta": float,
    "runs": int,
    "transitions": int,
    "online": lambda cell: cell.lower() == "true",
    "stage": _text,
    "setting": _text,
    "error": _text,
    "key": _text,
}


@dataclass(frozen=True)
class Result:
    """One contender on one dataset. What a failure kept from being measured is None."""

    env: str
    eta: float
    agent: str
    seed: int
    beta: float
    runs: int
    regret: float | None = None
    regret_error: float | None = None  # the standard error of a simulated regret; 0 on a grid
    fit_seconds: float | None = None
    cpu_seconds: float | None = None
    transitions: int | None = None
    online: bool = False
    stage: str = SCORE  # only these rows enter tables and pictures
    setting: str = ""  # the keyword arguments of the fit, as JSON
    error: str = ""
    key: str = ""
    reused: bool = field(default=False, compare=False)  # it comes from an earlier sweep
    curves: Curves | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        return f"{self.agent} (online)" if self.online else self.agent

    @property
    def label(self) -> str:
        where = f"{self.agent} on {self.env} at eta {self.eta}, {self.runs} runs, seed {self.seed}"
        stage = "" if self.stage == SCORE else self.stage
        return " ".join(filter(None, (where, stage, self.setting)))


def write_results(results: Iterable[Result], path: str | os.PathLike[str]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
        )

    with atomic_path(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        writer.writerows([cell(getattr(result, name)) for name in COLUMNS] for result in results)


def read_results(path: str | os.PathLike[str]) -> list[Result]:
    """The rows of a results.csv."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        try:
            if rows.fieldnames != list(COLUMNS):
                raise ValueError("its columns differ")
            return [Result(**{k: COLUMNS[k](v) for k, v in row.items() if v}) for row in rows]
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(
                f"{path} is not a table that driftrl wrote ({error}); move it or use another folder"
            ) from error


def grouped[Key: Hashable](
    results: Iterable[Result], key: Callable[[Result], Key]
) -> dict[Key, list[Result]]:
    """In order of first appearance."""
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def regrets(results: Iterable[Result]) -> list[float]:
    return [result.regret for result in results if result.regret is not None]


def scored(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.stage == SCORE]
