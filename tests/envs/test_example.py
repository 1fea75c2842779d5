"""The example of a user's own diffusion runs, and its numbers hold up."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from driftrl.envs import regret, simulated_return


def test_own_diffusion():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_diffusion.py"))
    env = example["env"]
    assert len(example["data"].episodes) == 100
    assert example["envs"].reset(seed=0)[0].shape == (1024, 1)
    assert regret(env, lambda x: (x[:, 0] < 21).astype(int)) < 0.02
    value, error = simulated_return(env, env.truth.policy)
    starts = env.model.start(np.random.default_rng(0), 20_000)
    assert value == pytest.approx(env.truth.value(starts).mean(), abs=4 * error)
