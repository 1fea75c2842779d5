"""Running every contender on the same datasets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from driftrl.baselines.contender import Contender, Setting
from driftrl.baselines.results import SEARCH, Result
from driftrl.baselines.running import Runner
from driftrl.baselines.trial import Problem, Trial
from driftrl.envs import DiffusionEnv
from driftrl.envs.checks import count

SEARCH_SEED = 1000  # no scored dataset has it


@dataclass(frozen=True)
class Sweep:
    """Each contender that applies, on each env, for each size of dataset and each seed.

    Args:
        envs: For each problem's name, its env at each eta.
        contenders: The learners to compare.
        seeds: The number of datasets of each size. Seed k makes a dataset and seeds its fits.
        runs: The number of trajectories in a dataset, or several such numbers.
        search: For each env and size, first try each contender's `search` on a further dataset,
            and keep the setting with the least true regret.
    """

    envs: Mapping[str, Sequence[Any]]
    contenders: Sequence[Contender]
    seeds: int = 3
    runs: int | Sequence[int] = 500
    search: bool = False

    def __post_init__(self) -> None:
        if count("seeds", self.seeds) > SEARCH_SEED:
            raise ValueError(f"a sweep takes at most {SEARCH_SEED} seeds, got {self.seeds}")
        if not all((self.envs, *self.envs.values(), self.contenders, self.sizes)):
            raise ValueError("a sweep needs at least one env, eta, contender and number of runs")
        _refuse_repeats("contender", [contender.name for contender in self.contenders])
        _refuse_repeats("number of runs", self.sizes)
        for name, envs in self.envs.items():
            if not all(isinstance(getattr(env, "unwrapped", env), DiffusionEnv) for env in envs):
                raise TypeError(f"{name} must be a list of driftrl envs, one for each eta")
            _refuse_repeats("eta", [env.unwrapped.eta for env in envs])
            if len(self.left_out(name)) == len(self.contenders):
                raise ValueError(
                    f"none of {', '.join(self.left_out(name))} applies to {name}, whose actions "
                    f"are {envs[0].action_space}"
                )

    @property
    def sizes(self) -> list[int]:
        sizes = self.runs if isinstance(self.runs, Sequence) else [self.runs]
        return [count("runs", size) for size in sizes]

    def left_out(self, name: str) -> list[str]:
        """The contenders that do not apply to this problem's actions."""
        return [c.name for c in self.contenders if not any(map(c.applies_to, self.envs[name]))]

    @cached_property
    def problems(self) -> list[Problem]:
        return [Problem.of(name, env) for name, envs in self.envs.items() for env in envs]

    @cached_property
    def trials(self) -> list[Trial]:
        """The scored ones, before any search, in an order that keeps a dataset's users together."""
        return [
            Trial(contender, problem, runs, seed, portrait=seed == 0 and runs == max(self.sizes))
            for problem in self.problems
            for runs in self.sizes
            for seed in range(self.seeds)
            for contender in self.contenders
            if contender.applies_to(problem.env)
        ]

    @cached_property
    def searches(self) -> list[Trial]:
        return [
            Trial(trial.contender, trial.problem, trial.runs, SEARCH_SEED, setting, SEARCH)
            for trial in self.trials
            if self.search and trial.seed == 0
            for setting in trial.contender.search
        ]

    def run(self, runner: Runner | None = None) -> list[Result]:
        """The results of the searches, and then those of the scored trials."""
        runner = runner or Runner()
        tried = runner.run(self.searches) if self.searches else []
        picks = best_settings(self.searches, tried)
        return tried + runner.run([replace(t, setting=picks.get(cell(t), {})) for t in self.trials])


Cell = tuple[str, Problem, int]


def cell(trial: Trial) -> Cell:
    """What one search serves: a contender, on one env at one eta, with one size of dataset."""
    return trial.contender.name, trial.problem, trial.runs


def best_settings(trials: Sequence[Trial], results: Sequence[Result]) -> dict[Cell, Setting]:
    """For each cell, the setting with the least regret; the first of any that tie."""
    regrets = [math.inf if result.regret is None else result.regret for result in results]
    picks: dict[Cell, Setting] = {}
    for i in sorted(range(len(trials)), key=regrets.__getitem__):
        picks.setdefault(cell(trials[i]), trials[i].setting)
    return picks


def _refuse_repeats(kind: str, items: list[Any]) -> None:
    if repeated := [item for item in items if items.count(item) > 1]:
        raise ValueError(f"the {kind} {repeated[0]} is given twice")
