"""Offline datasets of controlled diffusions: simulated, from arrays, or read from a table.

The names below load on first use, because d3rlpy takes seconds to import and the modules that
only handle a `Log` do not need it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from driftrl.datasets.behaviour import Behaviour, EpsilonOptimal, Gaussian, Softmax, Uniform
from driftrl.datasets.log import Log
from driftrl.datasets.summary import ReadingSummary

if TYPE_CHECKING:
    from driftrl.datasets.api import collect, from_arrays, from_minari, load, read_log
    from driftrl.datasets.dataset import DiffusionDataset
    from driftrl.datasets.folder import LogFolder, read_folder
    from driftrl.datasets.plain import as_log
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = {"DiffusionDataset": "dataset", "as_log": "plain"}
        homes |= dict.fromkeys(("LogFolder", "read_folder"), "folder")
        return getattr(import_module(f"{__name__}.{homes.get(name, 'api')}"), name)


__all__ = [
    "Behaviour",
    "DiffusionDataset",
    "EpsilonOptimal",
    "Gaussian",
    "Log",
    "LogFolder",
    "ReadingSummary",
    "Softmax",
    "Uniform",
    "as_log",
    "collect",
    "from_arrays",
    "from_minari",
    "load",
    "read_folder",
    "read_log",
]
