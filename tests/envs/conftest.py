import gymnasium as gym
import numpy as np
import pytest

from driftrl.envs import SUITE, ControlledDiffusion


@pytest.fixture(params=[env_id.removeprefix("driftrl/").removesuffix("-v0") for env_id in SUITE])
def name(request):
    return request.param


@pytest.fixture
def make():
    """A registered env by its short name, unwrapped."""
    return lambda name, **keywords: gym.make(f"driftrl/{name}-v0", **keywords).unwrapped


@pytest.fixture
def diffusion():
    """A 1-D model with one idle action, whose parts a test replaces."""

    def build(**parts):
        defaults = {
            "drift": lambda x, u: 0 * x,
            "volatility": 1.0,
            "reward": lambda x, u: np.ones(len(x)),
            "start": lambda rng, n: np.ones((n, 1)),
        }
        idle = {} if "bounds" in parts else {"levels": [0.0]}
        return ControlledDiffusion(**(defaults | idle | parts))

    return build


@pytest.fixture
def rng():
    return np.random.default_rng(0)
