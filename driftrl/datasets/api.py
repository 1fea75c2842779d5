"""The public ways to make a dataset: each builds a Log and presents it to d3rlpy."""

from collections.abc import Callable
from functools import wraps

from driftrl.datasets.arrays import log_from_arrays
from driftrl.datasets.collection import log_from_env
from driftrl.datasets.dataset import DiffusionDataset
from driftrl.datasets.log import Log
from driftrl.datasets.minari import log_from_minari
from driftrl.datasets.storage import load_log
from driftrl.datasets.tables.reading import log_from_table


def _public[**P](name: str, make_log: Callable[P, Log]) -> Callable[P, DiffusionDataset]:
    @wraps(make_log)
    def make_dataset(*args: P.args, **kwargs: P.kwargs) -> DiffusionDataset:
        return DiffusionDataset(make_log(*args, **kwargs))

    make_dataset.__name__ = make_dataset.__qualname__ = name
    make_dataset.__module__ = __name__
    return make_dataset


collect = _public("collect", log_from_env)
from_arrays = _public("from_arrays", log_from_arrays)
from_minari = _public("from_minari", log_from_minari)
load = _public("load", load_log)
read_log = _public("read_log", log_from_table)
