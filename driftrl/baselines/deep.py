"""d3rlpy's DiscreteCQL and NFQ, set up for a small time step.

With h = beta * eta, one rule serves every problem:

- gamma = exp(-h). States and reward rates are standardised in float64.
- Rewards are scaled so that values have size 1 / sqrt(h). The noise of a temporal difference then
  has size 1, which is where the Huber loss bends, and gaps between actions have size sqrt(h).
- CQL's penalty shifts Q by about alpha, so alpha is a tenth of such a gap.
- The target network follows every step, since value travels one eta per update of it.
- The network is smooth, because the policy rests on the slope of its value.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from d3rlpy.algos import DiscreteCQLConfig, NFQConfig, QLearningAlgoBase
from d3rlpy.dataset import TransitionMiniBatch
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike, NDArray

from driftrl.agents.units import Units
from driftrl.datasets import DiffusionDataset, Log
from driftrl.envs import checks

STEPS = 4000
BATCH_SIZE = 1024


@dataclass(frozen=True)
class DeepRival:
    """A d3rlpy algorithm that works in scaled units, with answers in the log's own."""

    algo: QLearningAlgoBase[Any, Any]
    units: Units
    gain: float  # on standardised rewards per horizon

    def predict(self, x: ArrayLike) -> NDArray[np.int64]:
        return self.algo.predict(self.observe(x))

    def predict_value(self, x: ArrayLike, actions: ArrayLike) -> NDArray[np.float64]:
        scaled = self.algo.predict_value(self.observe(x), np.asarray(actions)).astype(np.float64)
        centre, scale = self.units.reward[:2].tolist()
        beta, eta = self.units.time.tolist()
        level = -centre * eta / math.expm1(-beta * eta)
        return np.asarray(level + scaled * scale / (self.gain * beta))

    def observe(self, x: ArrayLike) -> NDArray[np.float32]:
        states = torch.tensor(checks.states(x, self.units.state.shape[1]))
        return self.units.forward(states).float().numpy()


def fit_cql(
    data: DiffusionDataset,
    seed: int = 0,
    *,
    steps: int = STEPS,
    penalty: float = 0.1,
    gain: float = 1.0,
) -> DeepRival:
    """DiscreteCQL. `penalty` is alpha in units of an action gap; `gain` rescales the reward."""
    alpha = penalty * gain * math.sqrt(data.beta * data.eta)
    config = DiscreteCQLConfig(alpha=alpha, target_update_interval=1, **_shared(data, steps))
    return _train(config.create(), data.log, seed, steps, gain)


def fit_nfq(
    data: DiffusionDataset, seed: int = 0, *, steps: int = STEPS, gain: float = 1.0
) -> DeepRival:
    """Neural fitted Q iteration. `gain` rescales the reward."""
    return _train(NFQConfig(**_shared(data, steps)).create(), data.log, seed, steps, gain)


def _shared(data: DiffusionDataset, steps: int) -> dict[str, Any]:
    width = 32 if data.log.states.shape[1] <= 2 else 64
    schedule = CosineAnnealingLRFactory(checks.count("steps", steps))
    return {
        "gamma": data.gamma,
        "batch_size": BATCH_SIZE,
        "learning_rate": 3e-3,
        "optim_factory": AdamFactory(lr_scheduler_factory=schedule),
        "encoder_factory": VectorEncoderFactory([width, width], activation="tanh"),
    }


def _train(
    algo: QLearningAlgoBase[Any, Any], log: Log, seed: int, steps: int, gain: float
) -> DeepRival:
    """Call `update` directly: `fit` prints, and spends most of its time drawing rows one by one."""
    if not isinstance(log.action_space, Discrete):
        raise ValueError(f"{type(algo).__name__} needs discrete actions, got {log.action_space}")
    gain = checks.positive("gain", gain) / math.sqrt(log.beta * log.eta)
    rival = DeepRival(algo, Units.of(log), gain)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        algo.create_impl(log.states.shape[1:], int(log.action_space.n))
    batches = _batches(rival, log, np.random.default_rng(seed))
    for _ in range(steps):
        algo.update(next(batches))
    return rival


def _batches(rival: DeepRival, log: Log, rng: np.random.Generator) -> Iterator[TransitionMiniBatch]:
    centre, scale = rival.units.reward[:2].tolist()
    z = rival.observe(log.states)
    absorbs = np.zeros(len(z))
    absorbs[log.offsets[1:][log.absorbed] - 1] = 1.0
    actions, rewards, terminals, intervals = (
        column.astype(np.float32)[:, None]
        for column in (
            log.actions,
            (log.rewards - centre) / scale * log.steps * log.beta * rival.gain,
            absorbs,
            log.steps / log.eta,
        )
    )
    while True:
        rows = rng.choice(log.origins, BATCH_SIZE)
        yield TransitionMiniBatch(
            observations=z[rows],
            actions=actions[rows],
            rewards=rewards[rows],
            next_observations=z[rows + 1],
            next_actions=actions[rows + 1],
            terminals=terminals[rows + 1],
            intervals=intervals[rows],
            transitions=[],
        )
