"""Sums over every transition of a log, whether it is in memory or in a folder of files."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from joblib import Parallel, delayed
from torch import Tensor

from driftrl.agents.sensing import through_filter, without_spikes
from driftrl.agents.transitions import Batch, Transitions
from driftrl.datasets import Log
from driftrl.quiet import mute_gym_notice

Summand = Callable[[Batch], tuple[Tensor, ...]]


def total(data: Transitions, summand: Summand) -> tuple[Tensor, ...]:
    """The sums of `summand` over the chunks of the whole log, in double precision.

    A folder's pieces are read and summed through joblib, and added in order, so the result does not
    depend on the backend. `summand` travels to the workers, and should hold nothing large.
    """
    if data.folder is None:
        return _added(map(summand, data.chunks()))
    recipe = {name: getattr(data, name) for name in _RECIPE}
    pool = Parallel(return_as="generator", batch_size=1, initializer=mute_gym_notice)
    return _added(pool(delayed(_piece_total)(read, recipe, summand) for read in data.folder.pieces))


_RECIPE = "units", "actions", "gains", "persistence", "behaviour"  # what the sample has settled


@torch.no_grad()
def _piece_total(
    read: Callable[[], Log], recipe: dict[str, Any], summand: Summand
) -> tuple[Tensor, ...]:
    log = without_spikes(read())[0]
    data = Transitions(log, rows=log.origins, **recipe)
    return total(through_filter(data, data.gains) if data.gains else data, summand)


def _added(parts: Iterable[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    sums: tuple[Tensor, ...] = ()
    for part in filter(None, parts):  # a piece of one-step runs has nothing for a lagged fit
        sums = (
            tuple(map(torch.add, sums, part, strict=True))
            if sums
            else tuple(map(Tensor.double, part))
        )
    return sums
