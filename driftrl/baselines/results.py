"""The results of a comparison, as rows and as a table of means."""

import csv
import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import TypeVar

from driftrl.baselines.portraits import Portrait
from driftrl.files import atomic_path

COLUMNS = (
    *("env", "eta", "agent", "seed", "regret", "fit_seconds"),
    *("regret_error", "beta", "runs", "transitions", "error"),
)

Key = TypeVar("Key", bound=Hashable)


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
    transitions: int | None = None
    error: str = ""
    portrait: Portrait | None = field(default=None, repr=False, compare=False)

    @property
    def label(self) -> str:
        return f"{self.agent} on {self.env} at eta {self.eta:g}, seed {self.seed}"


def write_results(results: Iterable[Result], path: str | os.PathLike[str]) -> None:
    with atomic_path(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        writer.writerows([getattr(result, column) for column in COLUMNS] for result in results)


def grouped(results: Iterable[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    """In order of first appearance."""
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def regrets(results: Iterable[Result]) -> list[float]:
    return [result.regret for result in results if result.regret is not None]


def regret_table(results: Sequence[Result]) -> list[list[str]]:
    """For one env: a header, then each agent's mean regret at each eta, and its mean fit time."""
    etas = list(grouped(results, lambda result: result.eta))
    table = [["agent", *(f"eta {eta:g}" for eta in etas), "fit (s)"]]
    for agent, own in grouped(results, lambda result: result.agent).items():
        cells = [_cell([result for result in own if result.eta == eta]) for eta in etas]
        seconds = [result.fit_seconds for result in own if result.fit_seconds is not None]
        table.append([agent, *cells, f"{fmean(seconds):.1f}" if seconds else ""])
    return table


def _cell(results: Sequence[Result]) -> str:
    """The mean and its standard error over seeds. A failed seed is never hidden."""
    values = regrets(results)
    if not values:
        return "failed" if results else ""
    text = f"{fmean(values):.4f}"
    if len(values) > 1:
        text += f" ± {stdev(values) / len(values) ** 0.5:.4f}"
    failed = len(results) - len(values)
    return f"{text} ({failed} failed)" if failed else text
