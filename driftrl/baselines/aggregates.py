"""Summaries over seeds and over problems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from driftrl.baselines.results import Result, grouped, regrets
from driftrl.envs.checks import Array

LEAST_REGRET = 1e-5  # a logarithm has no place for 0
FAILED_REGRET = 1.0  # whoever gets no policy keeps the log's
RESAMPLES = 2000


@dataclass(frozen=True)
class Interval:
    """An estimate, and the central 95% of its values when each problem's seeds are resampled."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        spread = "" if np.isclose(self.low, self.high) else f" ({self.low:.3g} to {self.high:.3g})"
        return f"{self.value:.3g}{spread}"


def charged(result: Result) -> float:
    return FAILED_REGRET if result.regret is None else max(result.regret, LEAST_REGRET)


def seconds(result: Result) -> float:
    """NaN for a fit that failed."""
    return np.nan if result.cpu_seconds is None else max(result.cpu_seconds, 1e-4)


def geometric_mean(
    results: Sequence[Result], measure: Callable[[Result], float] = charged
) -> Interval:
    """Over one agent's problems, of its mean over seeds. A problem is an env, eta and size."""
    tables = [np.array([[measure(r) for r in own]]) for own in _by_problem(results).values()]
    return _bootstrap(tables, lambda means: means[0])


def ratio(
    ours: Sequence[Result], rivals: Sequence[Result], measure: Callable[[Result], float] = charged
) -> Interval | None:
    """The geometric mean of ours over theirs, on the problems and seeds that both have.

    Where there are several rivals, each problem counts the one with the least mean regret.
    """
    tables, mine = [], _by_problem(ours)
    for problem, theirs in _by_problem(rivals).items():
        best = min(
            grouped(theirs, lambda r: r.agent).values(), key=lambda g: fmean(map(charged, g))
        )
        pairs = [(a, b) for a in mine.get(problem, []) for b in best if a.seed == b.seed]
        if pairs:
            tables.append(np.array([[measure(r) for r in pair] for pair in pairs]).T)
    return _bootstrap(tables, lambda means: means[0] / means[1]) if tables else None


def _by_problem(results: Sequence[Result]) -> dict[tuple[str, float, int], list[Result]]:
    return grouped(results, lambda result: (result.env, result.eta, result.runs))


def _bootstrap(tables: Sequence[Array], statistic: Callable[[Array], Array]) -> Interval:
    """Each table is (agents, seeds), and its agents are resampled together."""
    rng, logs = np.random.default_rng(0), []
    for table in (table[:, np.isfinite(table).all(0)] for table in tables):
        if n := table.shape[1]:
            draws = np.vstack([np.arange(n), rng.integers(n, size=(RESAMPLES, n))])
            logs.append(np.log(statistic(table[:, draws].mean(2))))
    values = np.exp(np.mean(logs, axis=0)) if logs else np.full(2, np.nan)
    return Interval(float(values[0]), *np.quantile(values[1:], [0.025, 0.975]).tolist())


def summary_table(results: Sequence[Result]) -> list[list[str]]:
    """Each agent over all its problems, and the first agent against it."""
    agents = grouped(results, lambda result: result.name)
    name, first = next(iter(agents.items()))
    table = [["agent", "problems", "regret", f"{name}'s regret over it", "CPU seconds", "failed"]]
    for agent, own in agents.items():
        against = None if own is first else ratio(first, own)
        table.append(
            [
                *(agent, str(len(_by_problem(own))), str(geometric_mean(own)), str(against or "")),
                f"{geometric_mean(own, seconds).value:.3g}",
                f"{len(own) - len(regrets(own))} of {len(own)}",
            ]
        )
    return table


def regret_table(results: Sequence[Result]) -> list[list[str]]:
    """For one env: each agent's mean regret at each eta and size, and its mean fit time."""
    sized = len({result.runs for result in results}) > 1

    def column(result: Result) -> str:
        return f"eta {result.eta:g}" + (f", {result.runs:,} runs" if sized else "")

    columns = list(grouped(results, column))
    table = [["agent", *columns, "fit (s)"]]
    for agent, own in grouped(results, lambda result: result.name).items():
        cells = [_cell(grouped(own, column).get(name, [])) for name in columns]
        times = [result.fit_seconds for result in own if result.fit_seconds is not None]
        table.append([agent, *cells, f"{fmean(times):.1f}" if times else ""])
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
