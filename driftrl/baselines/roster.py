"""The contenders that come with the package, each with its search."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from gymnasium.spaces import Box, Discrete

from driftrl.agents import config_for
from driftrl.baselines.contender import Contender, grid
from driftrl.baselines.dau import fit_dau
from driftrl.baselines.deep import fit_cql, fit_iql, fit_nfq
from driftrl.baselines.linear import fit_fqi, fit_lspi
from driftrl.baselines.online import fit_dqn, fit_ppo, fit_sac
from driftrl.baselines.own import load_contender
from driftrl.baselines.plug_in import fit_plug_in
from driftrl.baselines.trees import fit_trees
from driftrl.datasets import DiffusionDataset


def fit_sobolev(data: DiffusionDataset, seed: int = 0, paper: bool = False, **settings: Any) -> Any:
    kind = config_for(data.log)
    agent = (kind.paper if paper else kind)(seed=seed, **settings).create()
    agent.fit(data, show_progress=False)
    return agent


_BOTH = (Discrete, Box)
_RATES = (1e-3, 3e-3)
_ALL = (
    Contender(
        "sobolev",
        fit_sobolev,
        description="Our default. It uses a fitted drift and noise to cut the variance.",
    ),
    Contender(
        "sobolev-free",
        partial(fit_sobolev, variance_reduction=False),
        description="Our default without the fitted model.",
    ),
    Contender(
        "sobolev-paper",
        partial(fit_sobolev, paper=True, alpha=0.1),
        description="The iteration as printed, at alpha 0.1.",
    ),
    Contender(
        "cql",
        fit_cql,
        _BOTH,
        "d3rlpy's DiscreteCQL or CQL, with an alpha that suits eta.",
        grid(penalty=(0.1, 1.0), gain=(0.1, 0.3, 1.0)),
    ),
    Contender(
        "nfq",
        fit_nfq,
        (Discrete,),
        "d3rlpy's neural fitted Q iteration.",
        grid(gain=(0.1, 0.3, 1.0, 3.0)),
    ),
    Contender(
        "iql",
        fit_iql,
        (Box,),
        "d3rlpy's implicit Q-learning, with a temperature that suits eta.",
        grid(expectile=(0.7, 0.9), gain=(0.3, 1.0)) + grid(sharpness=(3.0, 30.0)),
    ),
    Contender(
        "dau",
        fit_dau,
        _BOTH,
        "Deep Advantage Updating, trained offline.",
        grid(rate=(3e-4, 1e-3, 3e-3, 1e-2)),
    ),
    Contender(
        "fqi",
        fit_fqi,
        _BOTH,
        "Classical fitted Q iteration on our features.",
        grid(width=(0.65, 1.2), ridge=(0.1, 5.0)),
    ),
    Contender(
        "fqi-trees",
        fit_trees,
        _BOTH,
        "Fitted Q iteration with extremely randomised trees.",
        grid(trees=(1, 5), leaves=(16, 64, 512)),
    ),
    Contender(
        "fqi-persistent",
        partial(fit_trees, leaves=512, hold=0.1),
        _BOTH,
        "The same, with actions that persist for part of a horizon.",
        grid(trees=(1, 5), leaves=(128, 1024), hold=(0.1, 0.4)),
    ),
    Contender(
        "lspi",
        fit_lspi,
        _BOTH,
        "Least-squares policy iteration on our features.",
        grid(width=(math.inf, 0.3, 0.65, 1.2), ridge=(0.01, 0.1, 1.0, 5.0, 25.0)),
    ),
    Contender("plug-in", fit_plug_in, description="Fit drift, noise and reward; solve that model."),
    Contender(
        "ppo",
        fit_ppo,
        _BOTH,
        "Stable-Baselines3's PPO, online.",
        grid(rate=_RATES, trace=(0.8, 0.95)),
        online=True,
    ),
    Contender(
        "dqn",
        fit_dqn,
        (Discrete,),
        "Stable-Baselines3's DQN, online.",
        grid(rate=_RATES, ahead=(1, 10)),
        online=True,
    ),
    Contender(
        "sac",
        fit_sac,
        (Box,),
        "Stable-Baselines3's SAC, online.",
        grid(rate=_RATES, ahead=(1, 10)),
        online=True,
    ),
)
CONTENDERS = {contender.name: contender for contender in _ALL}
USUAL = ("sobolev", "sobolev-free", "sobolev-paper", "cql", "nfq", "fqi", "lspi", "plug-in")


def contenders(names: Iterable[str] | None = None) -> list[Contender]:
    """The contenders with these names; by default, a set that runs in a few minutes.

    "all" stands for every built-in one, and `file.py:name` or `module:name` for one of your own.
    """
    spelt_out = (CONTENDERS if name == "all" else [name] for name in names or USUAL)
    chosen = dict.fromkeys(name for group in spelt_out for name in group)
    if unknown := [name for name in chosen if name not in CONTENDERS and ":" not in name]:
        raise ValueError(
            f"there is no agent {unknown[0]!r}; choose from {', '.join(CONTENDERS)} or all, or "
            "give your own as file.py:name"
        )
    return [CONTENDERS.get(name) or load_contender(name) for name in chosen]
