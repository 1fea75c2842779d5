"""Fitting an agent and using it, from 1 to 50 dimensions, beside d3rlpy's DiscreteCQL."""

import d3rlpy
import numpy as np
import torch

from benchmarks.speed.inputs import CQL_FIT, simulate, trained_cql
from benchmarks.speed.table import Row
from benchmarks.speed.timing import best, once
from driftrl.agents import Neural, config_for, load_agent
from driftrl.evaluation import assess

# The env, its runs and its options, and the function class if the fit is not to choose.
FITS = (
    ("DoubleWell", 50, {}, None),
    ("Harvest", 500, {}, None),
    ("Pendulum", 500, {}, None),
    ("Queues", 500, {}, None),
    ("Manufactured", 1000, {}, Neural()),
    ("LinearQuadratic", 500, {"dim": 20}, None),
    ("Manufactured", 2000, {"dim": 20}, None),
    ("LinearQuadratic", 500, {"dim": 50}, None),
)
WIDEST_ASSESSED = 20  # states; beyond that, assess would take most of the benchmark's time
EXPORTED = ("Pendulum", "Queues")
TARGETS = {"predict, one state": 1}


def uses(agent, load, states, many):
    """The seconds of each thing that is done with a fitted agent."""
    batch = np.resize(states, (many, states.shape[1]))
    return {
        "predict, one state": best(agent.predict, states[:1], calls=200),
        f"predict, {many:,} states": best(agent.predict, batch),
        "save": best(agent.save, "agent.d3"),
        "load": best(load, "agent.d3"),
    }


def export_network(cql, states):
    """A peer for both formats. d3rlpy's own `save_policy` needs TorchScript, which torch lacks."""
    network, example = cql.impl.q_function[0].encoder, torch.tensor(states[:3]).float()
    torch.export.save(torch.export.export(network, (example,)), "network.pt2")


def rows(smoke):
    (cql, cql_fit), many = trained_cql(smoke), 1000 if smoke else 1_000_000
    states = simulate("Pendulum", 500).log.states
    peers = uses(cql, d3rlpy.load_learnable, states, many)
    exporting = "torch.export of DiscreteCQL's network", best(export_network, cql, states)
    for name, runs, options, features in FITS[:1] if smoke else FITS:
        data = simulate(name, runs, **options)
        log, config = data.log, config_for(data.log)(features=features)
        dim, kind = log.states.shape[1], type(log.action_space).__name__
        case = f"{name}, d = {dim}, {kind}" + ", neural" * bool(features)
        agent = config.create()
        fit = best(agent.fit, data, show_progress=False)
        yield Row(f"fit, {log.n_transitions:,} transitions: {case}", fit, CQL_FIT, cql_fit)
        if dim <= WIDEST_ASSESSED:
            yield Row(f"assess: {case}", once(assess, config, data)[0], "its fit", fit, 5)
        for use, ours in uses(agent, load_agent, log.states, many).items():
            yield Row(f"{use}: {case}", ours, "DiscreteCQL's, d = 2", peers[use], TARGETS.get(use))
        for suffix in (".pt2", ".onnx") if smoke or name in EXPORTED else ():
            agent.save_policy(f"policy{suffix}")  # the first call also imports the exporter
            ours = best(agent.save_policy, f"policy{suffix}")
            yield Row(f"export to {suffix}: {case}", ours, *exporting)
