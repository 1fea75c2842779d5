"""The agent's rivals, and the sweep that compares them on equal datasets."""

from driftrl.baselines.comparison import compare
from driftrl.baselines.contender import Contender
from driftrl.baselines.results import Result
from driftrl.baselines.roster import contenders
from driftrl.baselines.sweep import Sweep

__all__ = ["Contender", "Result", "Sweep", "compare", "contenders"]
