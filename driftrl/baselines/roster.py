"""The contenders that come with the package."""

from collections.abc import Iterable
from typing import Any

from gymnasium.spaces import Discrete

from driftrl.agents import config_for
from driftrl.baselines.contender import Contender
from driftrl.baselines.deep import fit_cql, fit_nfq
from driftrl.baselines.linear import fit_fqi, fit_lspi
from driftrl.baselines.plug_in import fit_plug_in
from driftrl.datasets import DiffusionDataset


def _sobolev(name: str, description: str, paper: bool = False, **settings: Any) -> Contender:
    def fit(data: DiffusionDataset, seed: int) -> Any:
        kind = config_for(data.log)
        agent = (kind.paper if paper else kind)(seed=seed, **settings).create()
        agent.fit(data, show_progress=False)
        return agent

    return Contender(name, fit, description=description)


_ALL = (
    _sobolev("sobolev", "Our default. It uses a fitted drift and noise to cut the variance."),
    _sobolev("sobolev-free", "Our default without the fitted model.", variance_reduction=False),
    _sobolev("sobolev-paper", "The iteration as printed, at alpha 0.1.", paper=True, alpha=0.1),
    Contender("cql", fit_cql, (Discrete,), "d3rlpy's DiscreteCQL, with an alpha that suits eta."),
    Contender("nfq", fit_nfq, (Discrete,), "d3rlpy's neural fitted Q iteration."),
    Contender("fqi", fit_fqi, description="Classical fitted Q iteration on our features."),
    Contender("lspi", fit_lspi, description="Least-squares policy iteration on our features."),
    Contender("plug-in", fit_plug_in, description="Fit drift, noise and reward; solve that model."),
)
CONTENDERS = {contender.name: contender for contender in _ALL}


def contenders(names: Iterable[str] | None = None) -> list[Contender]:
    """The built-in contenders with these names; all of them by default."""
    chosen = list(CONTENDERS if names is None else dict.fromkeys(names))
    if unknown := [name for name in chosen if name not in CONTENDERS]:
        raise ValueError(f"there is no agent {unknown[0]!r}; choose from {', '.join(CONTENDERS)}")
    return [CONTENDERS[name] for name in chosen]
