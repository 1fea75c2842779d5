"""Running every contender on the same datasets."""

import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from joblib import Parallel, cpu_count, delayed

from driftrl.baselines.contender import Contender
from driftrl.baselines.portraits import Portrait, Sitting
from driftrl.baselines.results import Result
from driftrl.datasets import DiffusionDataset, collect
from driftrl.envs import DiffusionEnv, regret_with_error
from driftrl.envs.checks import count
from driftrl.quiet import mute_gym_notice

MAX_DEFAULT_JOBS = 8  # each worker holds its own copy of torch and of a dataset


@dataclass(frozen=True)
class Trial:
    """One contender on one dataset. The env travels pickled, which makes it a key for caches."""

    contender: Contender
    env: bytes
    blank: Result


@dataclass(frozen=True)
class Sweep:
    """Each contender that applies, on each env, for each seed.

    Args:
        envs: For each problem's name, its env at each eta.
        contenders: The learners to compare.
        seeds: The number of datasets for each env. Seed k makes a dataset and seeds its fits.
        runs: The number of trajectories in a dataset.
    """

    envs: Mapping[str, Sequence[Any]]
    contenders: Sequence[Contender]
    seeds: int = 3
    runs: int = 500

    def __post_init__(self) -> None:
        count("seeds", self.seeds)
        count("runs", self.runs)
        if not self.envs or not all(self.envs.values()) or not self.contenders:
            raise ValueError("a sweep needs at least one env, one eta and one contender")
        _refuse_repeats("contender", [contender.name for contender in self.contenders])
        for name, envs in self.envs.items():
            if not all(isinstance(getattr(env, "unwrapped", env), DiffusionEnv) for env in envs):
                raise TypeError(f"{name} must be a list of driftrl envs, one for each eta")
            _refuse_repeats("eta", [env.unwrapped.eta for env in envs])
            if len(self.left_out(name)) == len(self.contenders):
                raise ValueError(
                    f"none of {', '.join(self.left_out(name))} applies to {name}, whose actions "
                    f"are {envs[0].action_space}"
                )

    def left_out(self, name: str) -> list[str]:
        """The contenders that do not apply to this problem's actions."""
        return [c.name for c in self.contenders if not any(map(c.applies_to, self.envs[name]))]

    @cached_property
    def trials(self) -> list[Trial]:
        """In an order that keeps the users of a dataset together."""
        trials = []
        for name, envs in self.envs.items():
            for env in (env.unwrapped for env in envs):
                pickled = pickle.dumps(DiffusionEnv(env.model, env.eta, env.beta))
                trials += [
                    Trial(c, pickled, Result(name, env.eta, c.name, seed, env.beta, self.runs))
                    for seed in range(self.seeds)
                    for c in self.contenders
                    if c.applies_to(env)
                ]
        return trials

    def run(self, jobs: int | None = None) -> Iterator[Result]:
        """A result for each trial, in order. A failure is recorded, and the rest go on."""
        jobs = min(cpu_count(), MAX_DEFAULT_JOBS) if jobs is None else count("jobs", jobs)
        parallel = Parallel(
            min(jobs, len(self.trials)),
            return_as="generator",
            batch_size=1,
            initializer=mute_gym_notice,
        )
        try:
            yield from parallel(map(delayed(run_trial), self.trials))
        finally:
            _dataset.cache_clear()


def run_trial(trial: Trial) -> Result:
    """Fit and score. The first seed also has its v, q and policy sampled for the report."""
    result = trial.blank
    try:
        env, data = _env(trial.env), _dataset(trial.env, result.runs, result.seed)
        start = time.perf_counter()
        learnt = trial.contender.fit(data, result.seed)
        seconds = time.perf_counter() - start
        result = replace(result, fit_seconds=seconds, transitions=data.transition_count)
        regret, error = regret_with_error(env, learnt.predict)
        result = replace(result, regret=regret, regret_error=error)
        if result.seed == 0:
            result = replace(result, portrait=Portrait.of(learnt, _sitting(trial.env, result.runs)))
    except Exception as failure:
        return replace(result, error=f"{type(failure).__name__}: {failure}")
    return result


@lru_cache(maxsize=2)
def _env(pickled: bytes) -> DiffusionEnv:
    """One object for all trials in a process, so that they share its ground truth."""
    env: DiffusionEnv = pickle.loads(pickled)
    return env


@lru_cache(maxsize=1)
def _dataset(env: bytes, runs: int, seed: int) -> DiffusionDataset:
    return collect(_env(env), runs, seed=seed)


@lru_cache(maxsize=1)
def _sitting(env: bytes, runs: int) -> Sitting:
    return Sitting.of(_env(env), _dataset(env, runs, 0).log)


def _refuse_repeats(kind: str, items: list[Any]) -> None:
    if repeated := [item for item in items if items.count(item) > 1]:
        raise ValueError(f"the {kind} {repeated[0]} is given twice")
