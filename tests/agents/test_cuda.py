"""A fit on a GPU gives the CPU's policy. These tests are skipped where there is no GPU."""

import d3rlpy
import gymnasium as gym
import numpy as np
import pytest
import torch

from driftrl.agents import Neural, config_for, load_agent
from driftrl.datasets import Gaussian, Softmax, collect, read_folder
from driftrl.envs import regret

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

RIG = {"hold": 0.1, "sensor_noise": 0.03, "jitter": 0.5, "propensities": False}
LOGS = {
    "discrete": ("DoubleWell", {}, {}),
    "one Box action": ("DoubleWell", {"actions": "continuous", "eta": 0.3}, {}),
    "a rig": ("DoubleWell", {}, RIG | {"behaviour": Softmax(1.0)}),
    "absorbed": ("Dividends", {}, {}),
    "a stock": ("Harvest", {}, {"behaviour": Gaussian(0.3)}),
    "rough": ("Pendulum", {}, {}),
    "walls": ("Queues", {}, {}),
    "two Box actions": ("LinearQuadratic", {}, {}),
    "many Box actions": ("LinearQuadratic", {"dim": 8}, {}),
}


def on_both(config, data):
    agents = config.create("cpu"), config.create("cuda")
    for agent in agents:
        agent.fit(data)
    assert agents[1].fitted.solution.theta.is_cuda
    return agents


def assert_alike(agents, states):
    """Rounding may tip an action where two are all but tied."""
    cpu, gpu = (agent.predict(states) for agent in agents)
    assert np.mean(np.abs(cpu - gpu) > 0.01) < 0.005
    cpu, gpu = (agent.value(states) for agent in agents)
    assert np.abs(cpu - gpu).mean() < 0.005 * cpu.std()


@pytest.mark.parametrize("case", LOGS)
def test_the_default_fit(case):
    name, options, rig = LOGS[case]
    data = collect(gym.make(f"driftrl/{name}-v0", **options), 300, seed=0, **rig)
    assert_alike(on_both(config_for(data.log)(), data), data.log.states)


@pytest.mark.parametrize("form", ["model-free", "printed", "split"])
def test_the_other_forms(well_log, form):
    kind = config_for(well_log.log)
    config = {
        "model-free": kind(variance_reduction=False),
        "printed": kind.paper(alpha=0.1),
        "split": kind.paper(alpha=0.1, split_iterations=5),
    }[form]
    assert_alike(on_both(config, well_log), well_log.log.states)


def test_the_neural_class_does_as_well(well, well_log):
    config = config_for(well_log.log)(features=Neural(n_steps=400))
    cpu, gpu = (regret(well, agent.predict) for agent in on_both(config, well_log))
    assert gpu == pytest.approx(cpu, abs=1e-3)


def test_a_folder(well_log, tmp_path):
    well_log.to_table(tmp_path / "log.parquet")
    columns = {"time": "time", "states": "x", "actions": "u", "episode": "episode"}
    folder = read_folder(tmp_path, **columns, reward="reward", beta=1.0, max_rows=8000)
    assert folder.is_sampled
    assert_alike(on_both(config_for(well_log.log)(), folder), well_log.log.states)


def test_an_agent_moves_between_devices_and_exports(well_log, tmp_path):
    cpu, gpu = on_both(config_for(well_log.log)(), well_log)
    x, path = well_log.log.states[:500], tmp_path / "agent.d3"
    assert gpu.predict(x[:1]) == gpu.predict(x)[0]
    for agent, device in (cpu, "cuda"), (gpu, "cpu"):
        agent.save(path)
        for loaded in load_agent(path, device), d3rlpy.load_learnable(str(path), device):
            assert loaded.fitted.solution.theta.device.type == device
            assert np.array_equal(loaded.predict(x), agent.predict(x))
    gpu.save_policy(tmp_path / "policy.pt2")
    assert np.array_equal(
        torch.export.load(tmp_path / "policy.pt2").module()(torch.tensor(x)), gpu.predict(x)
    )
