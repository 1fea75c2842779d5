import gymnasium as gym
import pytest

from driftrl.agents import DiscreteSobolevQConfig, SobolevQConfig
from driftrl.datasets import collect


@pytest.fixture(scope="session")
def fit():
    def fit(data, paper=False, **settings):
        kind = DiscreteSobolevQConfig if data.log.actions.ndim == 1 else SobolevQConfig
        agent = (kind.paper if paper else kind)(**settings).create()
        agent.fit(data)
        return agent

    return fit


@pytest.fixture(scope="session")
def well():
    return gym.make("driftrl/DoubleWell-v0", eta=0.01)


@pytest.fixture(scope="session")
def well_log(well):
    return collect(well, 200, seed=0)


@pytest.fixture(scope="session")
def well_agent(fit, well_log):
    return fit(well_log)
