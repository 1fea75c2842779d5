"""The public ways to make a dataset: each builds a Log and presents it to d3rlpy."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from driftrl.datasets.arrays import log_from_arrays
from driftrl.datasets.dataset import DiffusionDataset
from driftrl.datasets.log import Log
from driftrl.datasets.storage import load_log

P = ParamSpec("P")


def _public(name: str, make_log: Callable[P, Log]) -> Callable[P, DiffusionDataset]:
    @wraps(make_log)
    def make_dataset(*args: P.args, **kwargs: P.kwargs) -> DiffusionDataset:
        return DiffusionDataset(make_log(*args, **kwargs))

    make_dataset.__name__ = make_dataset.__qualname__ = name
    make_dataset.__module__ = __name__
    return make_dataset


from_arrays = _public("from_arrays", log_from_arrays)
load = _public("load", load_log)
