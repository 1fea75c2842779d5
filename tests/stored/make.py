"""Writes a folder of datasets and agents, with what they held when saved. See README.md."""

import json
import sys
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np

from driftrl.agents import Kernel, Neural, config_for
from driftrl.datasets import Gaussian, Softmax, collect, read_log


def simulated(name, **options):
    return collect(gym.make(f"driftrl/{name}-v0", eta=0.1), 40, seed=1, **options)


def from_a_table():
    with TemporaryDirectory() as scratch:
        simulated("Pendulum").to_table(path := Path(scratch, "pendulum.csv"))
        columns = {"time": "time", "episode": "episode", "states": ["angle", "speed"]}
        return read_log(path, **columns, actions="u", reward="reward", beta=1.0)


def cases():
    yield "discrete", simulated("Dividends", behaviour=Softmax(2.0), jitter=0.5), Kernel()
    yield "box", simulated("Harvest", behaviour=Gaussian(0.3)), None
    yield "neural", from_a_table(), Neural([8, 8], n_steps=200)


def describe_log(log):
    """Each array's shape and a sum that depends on its order; the other fields as text."""
    values = {field.name: getattr(log, field.name) for field in fields(log)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    return {
        "shapes": {name: a.shape for name, a in arrays.items()},
        "sums": {name: a.ravel() @ np.arange(1.0, a.size + 1) for name, a in arrays.items()},
        "texts": {name: str(value) for name, value in values.items() if name not in arrays},
    }


def describe_agent(agent, log):
    x, a = log.states[::40], log.actions[::40]
    numbers = {
        "states": x,
        "logged_actions": a,
        "predict": agent.predict(x),
        "value": agent.value(x),
        "advantage": agent.advantage(x, a),
        "predict_value": agent.predict_value(x, a),
    }
    return {name: values.tolist() for name, values in numbers.items()}


def write(folder):
    folder.mkdir()  # never over the files of an earlier release
    for name, data, features in cases():
        agent = config_for(data.log)(features=features).create()
        agent.fit(data)
        data.save(folder / f"{name}.h5")
        agent.save(folder / f"{name}.d3")
        expected = {"log": describe_log(data.log), "agent": describe_agent(agent, data.log)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
