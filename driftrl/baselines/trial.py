"""One contender on one dataset: what names that work, and doing it."""

import json
import pickle
import time
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import joblib

from driftrl import __version__
from driftrl.baselines.contender import Contender, Setting
from driftrl.baselines.identity import code_identity, env_identity
from driftrl.baselines.portraits import Curves, viewpoint
from driftrl.baselines.results import SCORE, Result
from driftrl.datasets import DiffusionDataset, collect
from driftrl.envs import DiffusionEnv, regret_with_error


@dataclass(frozen=True)
class Problem:
    """A named env. It travels pickled, which makes it a key for each process's caches."""

    name: str
    eta: float
    beta: float
    pickled: bytes = field(repr=False)

    @classmethod
    def of(cls, name: str, env: Any) -> Problem:
        own = env.unwrapped
        return cls(
            name, own.eta, own.beta, pickle.dumps(DiffusionEnv(own.model, own.eta, own.beta))
        )

    @property
    def env(self) -> DiffusionEnv:
        return _env(self.pickled)

    @cached_property
    def identity(self) -> Any:
        return env_identity(self.env)

    def dataset(self, runs: int, seed: int) -> DiffusionDataset:
        return _dataset(self.pickled, runs, seed)


@dataclass(frozen=True)
class Trial:
    contender: Contender
    problem: Problem
    runs: int
    seed: int
    setting: Setting = field(default_factory=dict)
    stage: str = SCORE
    portrait: bool = False  # also sample its v, q and policy

    @cached_property
    def blank(self) -> Result:
        """The result before any work. Its key changes with whatever would change the outcome."""
        problem, contender = self.problem, self.contender
        named = Result(
            *(problem.name, problem.eta, contender.name, self.seed, problem.beta, self.runs),
            online=contender.online,
            stage=self.stage,
            setting=json.dumps(self.setting, default=repr, sort_keys=True) if self.setting else "",
        )
        parts = named.label, named.online, problem.beta, problem.identity, self.portrait
        key = joblib.hash(repr((parts, code_identity(contender.fit), __version__)))
        return replace(named, key=f"k{key[:15]}")  # the letter keeps it text in a spreadsheet

    def run(self) -> Result:
        """Fit and score. A failure becomes part of the result."""
        result, fit = self.blank, self.contender.fit
        try:
            env, data = self.problem.env, self.problem.dataset(self.runs, self.seed)
            given = (env, data.transition_count) if self.contender.online else (data,)
            wall, cpu = time.perf_counter(), time.process_time()
            learnt = fit(*given, self.seed, **self.setting)
            result = replace(
                result,
                fit_seconds=round(time.perf_counter() - wall, 4),
                cpu_seconds=round(time.process_time() - cpu, 4),
                transitions=data.transition_count,
            )
            regret, error = regret_with_error(env, learnt.predict)
            result = replace(result, regret=float(regret), regret_error=float(error))
            if self.portrait:
                result = replace(result, curves=Curves.of(learnt, env, viewpoint(data.log)))
        except Exception as failure:
            return replace(result, error=f"{type(failure).__name__}: {failure}")
        return result


@lru_cache(maxsize=4)
def _env(pickled: bytes) -> DiffusionEnv:
    """One object for all trials in a process, so that they share its ground truth."""
    env: DiffusionEnv = pickle.loads(pickled)
    return env


@lru_cache(maxsize=1)
def _dataset(env: bytes, runs: int, seed: int) -> DiffusionDataset:
    return collect(_env(env), runs, seed=seed)


forget_dataset = _dataset.cache_clear
