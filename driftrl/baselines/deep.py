"""d3rlpy's CQL, IQL and NFQ, set up for a small time step.

With h = beta * eta, one rule serves every problem, and a search moves its factors:

- Rewards are scaled so that values have size `gain` / sqrt(h). At a gain of 1 the noise of a
  temporal difference has size 1, where the Huber loss bends, and gaps between actions sqrt(h).
- CQL's penalty, its entropy bonus and IQL's temperature are stated in units of such a gap.
- The target network follows every step, since value travels one eta per update of it.
- There is one critic: the least of two is pessimistic at each of a horizon's 1 / h steps.
- The network is smooth, because the policy rests on the slope of its value.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from d3rlpy.algos import CQLConfig, DiscreteCQLConfig, IQLConfig, NFQConfig
from d3rlpy.dataset import TransitionMiniBatch
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import CosineAnnealingLRFactory, OptimizerFactory, OptimizerWrapper
from gymnasium.spaces import Box, Discrete

from driftrl.baselines.scaled import ScaledLog, ScaledRival
from driftrl.baselines.seeding import seeded
from driftrl.datasets import DiffusionDataset
from driftrl.envs import checks

STEPS = 4000
BATCH_SIZE = 1024
RATE = 3e-3


def hidden_width(dim: int) -> int:
    return 32 if dim <= 2 else 64


def fit_cql(
    data: DiffusionDataset,
    seed: int = 0,
    *,
    steps: int = STEPS,
    penalty: float = 0.1,
    gain: float = 1.0,
) -> ScaledRival:
    """DiscreteCQL, or CQL for a Box. `penalty` is alpha in units of an action gap."""
    gap = _gap(data, gain)
    if isinstance(data.log.action_space, Discrete):
        discrete = DiscreteCQLConfig(
            alpha=penalty * gap, target_update_interval=1, **_networks(data, steps, "")
        )
        return _train(discrete, data, seed, steps, gain)
    config = CQLConfig(
        conservative_weight=penalty * gap,
        alpha_learning_rate=0.0,
        initial_temperature=0.01 * gap,
        temp_learning_rate=0.0,
        n_action_samples=2,
        tau=1.0,
        **_networks(data, steps, "actor_", "critic_"),
    )
    return _train(config, data, seed, steps, gain)


def fit_iql(
    data: DiffusionDataset,
    seed: int = 0,
    *,
    steps: int = STEPS,
    expectile: float = 0.7,
    sharpness: float = 10.0,
    gain: float = 1.0,
) -> ScaledRival:
    """Implicit Q-learning. `sharpness` is the actor's inverse temperature, per action gap."""
    _require(Box, "IQL needs Box actions", data)
    networks = _networks(data, steps, "actor_", "critic_")
    config = IQLConfig(
        expectile=expectile,
        weight_temp=sharpness / _gap(data, gain),
        tau=1.0,
        value_encoder_factory=networks["critic_encoder_factory"],
        **networks,
    )
    return _train(config, data, seed, steps, gain)


def fit_nfq(
    data: DiffusionDataset, seed: int = 0, *, steps: int = STEPS, gain: float = 1.0
) -> ScaledRival:
    """Neural fitted Q iteration."""
    _require(Discrete, "NFQ needs discrete actions", data)
    return _train(NFQConfig(**_networks(data, steps, "")), data, seed, steps, gain)


def _require(kind: type, need: str, data: DiffusionDataset) -> None:
    if not isinstance(data.log.action_space, kind):
        raise ValueError(f"{need}, got {data.log.action_space}")


def _gap(data: DiffusionDataset, gain: float) -> float:
    return checks.positive("gain", gain) * math.sqrt(data.beta * data.eta)


@dataclass
class _FusedAdam(OptimizerFactory):
    """Adam in one kernel, which d3rlpy's own factory does not offer."""

    def create(self, named_modules: Any, lr: float, compiled: bool) -> OptimizerWrapper:
        modules = torch.nn.ModuleList(module for _, module in named_modules)
        parameters = list(modules.parameters())
        adam = torch.optim.Adam(parameters, lr, fused=True)
        schedule = self.lr_scheduler_factory.create(adam) if self.lr_scheduler_factory else None
        return OptimizerWrapper(parameters, adam, compiled, lr_scheduler=schedule)


def _networks(data: DiffusionDataset, steps: int, *prefixes: str) -> dict[str, Any]:
    """The keywords of a config whose networks go by these prefixes."""
    schedule = CosineAnnealingLRFactory(checks.count("steps", steps))
    widths = [hidden_width(data.log.states.shape[1])] * 2
    each = {
        "learning_rate": RATE,
        "optim_factory": _FusedAdam(lr_scheduler_factory=schedule),
        "encoder_factory": VectorEncoderFactory(widths, activation="tanh"),
    }
    shared = {"gamma": data.gamma, "batch_size": BATCH_SIZE, "n_critics": 1}
    return shared | {prefix + key: value for prefix in prefixes for key, value in each.items()}


def _train(config: Any, data: DiffusionDataset, seed: int, steps: int, gain: float) -> ScaledRival:
    """Call `update` directly: `fit` prints, and spends most of its time drawing rows one by one."""
    h = data.beta * data.eta
    log, algo = ScaledLog(data.log, gain / math.sqrt(h)), config.create()
    actions, rewards, ends, intervals = (
        column.astype(np.float32).reshape(len(column), -1)
        for column in (log.actions, log.rewards, log.ends, log.steps / h)
    )
    rng = np.random.default_rng(seed)
    with seeded(seed):
        algo.create_impl(log.states.shape[1:], log.action_size)
        for _ in range(steps):
            rows = rng.choice(log.origins, BATCH_SIZE)
            batch = TransitionMiniBatch(
                observations=log.states[rows],
                actions=actions[rows],
                rewards=rewards[rows],
                next_observations=log.states[rows + 1],
                next_actions=actions[rows + 1],
                terminals=ends[rows + 1],
                intervals=intervals[rows],
                transitions=[],
            )
            algo.update(batch)
    return ScaledRival(algo, log.scale)
