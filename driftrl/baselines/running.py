"""Running trials through joblib, on whichever backend it is set to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky.process_executor import TerminatedWorkerError

from driftrl.baselines.ledger import Ledger
from driftrl.baselines.results import Result
from driftrl.baselines.trial import Trial, forget_dataset
from driftrl.envs.checks import count
from driftrl.quiet import mute_gym_notice

MAX_DEFAULT_JOBS = 8  # each worker holds its own copy of torch and of a dataset


@dataclass(frozen=True)
class Runner:
    """Runs the trials that its ledger, if it has one, does not hold yet."""

    jobs: int | None = None  # by default one process for each core, up to 8
    ledger: Ledger | None = None
    on_result: Callable[[Result], None] = lambda result: None

    def __post_init__(self) -> None:
        if self.jobs is not None:
            count("jobs", self.jobs)

    def run(self, trials: Sequence[Trial]) -> list[Result]:
        """A result for each trial, in their order. A failure is recorded, and the rest go on."""
        ledger, keys = self.ledger, [trial.blank.key for trial in trials]
        done = {key: result for key in keys if ledger and (result := ledger.recall(key))}
        for result in done.values():
            self.on_result(result)
        pending = {key: trial for key, trial in zip(keys, trials, strict=True) if key not in done}
        try:
            for result in _outcomes(pending, self.jobs or min(cpu_count(), MAX_DEFAULT_JOBS)):
                done[result.key] = result
                if ledger:
                    ledger.record(result)
                self.on_result(result)
        finally:
            forget_dataset()
        if ledger:
            ledger.write()
        return [done[key] for key in keys]


def _outcomes(pending: dict[str, Trial], jobs: int) -> Iterator[Result]:
    """A worker that dies takes the pool with it. Then the trials it may have held run alone."""
    while pending:
        try:
            for result in _pool(list(pending.values()), jobs):
                del pending[result.key]
                yield result
        except TerminatedWorkerError:
            for key in list(pending)[:jobs]:
                trial = pending.pop(key)
                try:
                    yield from _pool([trial], jobs)
                except TerminatedWorkerError:
                    yield replace(trial.blank, error="its process crashed or ran out of memory")


def _pool(trials: Sequence[Trial], jobs: int) -> Iterator[Result]:
    pool = Parallel(
        jobs, return_as="generator_unordered", batch_size=1, initializer=mute_gym_notice
    )
    yield from pool(map(delayed(Trial.run), trials))
