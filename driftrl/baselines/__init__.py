"""The agent's rivals, and the sweep that compares them on equal datasets."""

from driftrl.baselines.comparison import compare
from driftrl.baselines.contender import Contender, grid
from driftrl.baselines.own import from_config
from driftrl.baselines.results import Result, read_results
from driftrl.baselines.roster import contenders
from driftrl.baselines.sweep import Sweep

__all__ = [
    "Contender",
    "Result",
    "Sweep",
    "compare",
    "contenders",
    "from_config",
    "grid",
    "read_results",
]
