"""Would a policy beat the one in the log?"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from d3rlpy.dataset import ReplayBufferBase
from scipy import stats

from driftrl.agents import DivergenceError, SobolevAlgo, SobolevConfig
from driftrl.datasets import Log, LogFolder, as_log
from driftrl.evaluation.improvement import Gain, Policy, estimate_gain
from driftrl.evaluation.occupancy import at_large, from_starts
from driftrl.evaluation.variation import changes

FEWEST_RUNS = 20  # to judge from their start states; fewer are read as stretches of one long run
FEWEST_HORIZONS = 20
FEWEST_CHANGES = 40
MOST_UNTRIED = 0.1
# Each half chooses the policy that the other judges, so where the policies follow noise, the two
# errors are correlated. This much is always allowed for.
CORRELATION = 0.5


@dataclass(frozen=True)
class Verdict:
    """The gain in discounted return over the logging policy, with a 95% interval.

    Where the log cannot judge, `improvement` is NaN, the interval unbounded, and `note` says why.
    """

    improvement: float
    interval: tuple[float, float]
    note: str

    @property
    def verdict(self) -> Literal["better", "worse", "cannot tell"]:
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "cannot tell"

    def __str__(self) -> str:
        if math.isnan(self.improvement):
            return f"Verdict: cannot tell. {self.note}"
        return (
            f"Verdict: {self.verdict}. The discounted return changes by {self.improvement:+.3g} "
            f"(95% interval {self.interval[0]:+.3g} to {self.interval[1]:+.3g}), {self.note}."
        )


def assess(
    candidate: SobolevConfig | SobolevAlgo | Policy,
    data: ReplayBufferBase | Log | LogFolder,
    *,
    beta: float | None = None,
    eta: float | None = None,
) -> Verdict:
    """Compare a policy with the one that made the log, from the log alone.

    `candidate` is a config, or a fixed function from states (n, d) to actions that was not learnt
    from this log. A config is fitted on each half of the log and judged on the other, so that its
    maximum cannot feed on the noise that it is judged by. An agent stands for its config.
    `beta` and `eta` are for a plain d3rlpy dataset, where no config states them. A folder is
    judged by its sample.
    """
    data = data.sample if isinstance(data, LogFolder) else data
    if isinstance(candidate, SobolevAlgo):
        candidate = candidate.config
    if isinstance(candidate, SobolevConfig):
        log = _agent(candidate).read(as_log(data, beta or candidate.beta, eta or candidate.eta))
    elif callable(candidate) and not isinstance(candidate, type):
        log = as_log(data, beta, eta)
    else:
        raise TypeError(f"expected a Sobolev config or a policy function, got {candidate!r}")
    cut = log.n_read > log.n_transitions or (log.summary and log.summary.gaps)
    from_start = log.n_episodes >= FEWEST_RUNS and not cut
    if lack := _lack(log, from_start):
        return _unknown(lack)
    if not from_start:
        log = log.blocks(max(log.steps.sum() / 60, 1 / log.beta))
    weigh = from_starts if from_start else at_large
    if not isinstance(candidate, SobolevConfig):
        return _combine([estimate_gain(candidate, log, weigh(log))], from_start)
    halves = [log.select(np.arange(first, log.n_episodes, 2)) for first in (0, 1)]
    gains = []
    for seen, unseen in halves, halves[::-1]:
        agent = _agent(candidate)
        try:
            agent.fit(seen, show_progress=False)
        except DivergenceError:
            return _unknown("A fit on half of the log diverged.")
        gains.append(estimate_gain(agent.predict, unseen, weigh(unseen), agent.fitted.solution))
    return _combine(gains, from_start)


def _agent(config: SobolevConfig) -> SobolevAlgo:
    agent = config.create()
    assert isinstance(agent, SobolevAlgo)
    return agent


def _lack(log: Log, from_start: bool) -> str | None:
    horizons, count = log.beta * log.steps.sum(), changes(log).sum()
    if horizons < FEWEST_HORIZONS:
        return f"The log lasts {horizons:.3g} horizons, and a verdict needs {FEWEST_HORIZONS}."
    if count < FEWEST_CHANGES:
        return f"The action changes {count} times, and a verdict needs {FEWEST_CHANGES}."
    longest = log.beta * np.add.reduceat(log.steps, log.offsets[:-1]).max()
    if from_start and longest < 1 and not log.absorbed.all():
        return f"The longest run lasts {longest:.2g} horizons, so most of the return is never seen."
    return None


def _unknown(note: str) -> Verdict:
    return Verdict(math.nan, (-math.inf, math.inf), note)


def _combine(gains: list[Gain], from_start: bool) -> Verdict:
    untried = float(np.mean([gain.untried for gain in gains]))
    if untried > MOST_UNTRIED:
        return _unknown(
            f"In {untried:.0%} of the logged states, the policy's action was not tried."
        )
    estimate = float(np.mean([gain.estimate for gain in gains]))
    margins = np.array([_margin(gain) for gain in gains])
    shared = CORRELATION * margins.sum() ** 2 + (1 - CORRELATION) * margins @ margins
    margin = math.sqrt(shared) / len(gains)
    origin = "from the log's start states" if from_start else "from the log's states at large"
    return Verdict(estimate, (estimate - margin, estimate + margin), origin)


def _margin(gain: Gain) -> float:
    """Runs are the independent units. Where a few of them dominate, the t law has fewer degrees."""
    squares = (gain.influence - gain.influence.mean()) ** 2 + 1e-100
    degrees = min(3 * squares.sum() ** 2 / (squares @ squares), len(squares) - 1)
    return float(
        stats.t.ppf(0.975, degrees) * np.sqrt(squares.sum() * len(squares) / (len(squares) - 1))
    )
