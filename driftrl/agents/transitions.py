"""A log in standard units, served in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from driftrl.agents.actions import Actions, BoxActions, FiniteActions
from driftrl.agents.units import Units
from driftrl.datasets import Log, LogFolder

if TYPE_CHECKING:
    from driftrl.agents.behaviour import Behaviour

CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Transitions:
    """The transitions that start at `rows` of a log.

    With sensor noise, `filtered` holds causal estimates of the standardised states. A reading
    shares its error with the increment that follows, so increments are then tested against the
    estimate one row back, and an episode's first row has no use.
    `persistence` is the chance that an action is simply the previous one, held.

    Where the log is only the sample of a `folder`, `passes.total` sums over all of that.
    """

    log: Log
    units: Units
    actions: Actions
    rows: NDArray[np.intp]
    seed: int = 0
    spikes: int = 0  # readings that were replaced
    gains: tuple[float, ...] = ()  # of the filter
    filtered: NDArray[np.float64] | None = None
    persistence: float = 0.0
    behaviour: Behaviour | None = None
    folder: LogFolder | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def lagged(self) -> bool:
        return self.filtered is not None

    @property
    def eta(self) -> float:
        return self.log.beta * self.log.eta

    @property
    def count(self) -> int:
        """The number of transitions, with those that a folder's sample leaves out."""
        whole = self.folder.n_transitions if self.folder else self.log.n_transitions
        return len(self) * whole // self.log.n_transitions

    @property
    def duration(self) -> float:
        return self.eta * self.count

    def generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(
            self.units.state.device
        )

    def chunks(self) -> Iterator[Batch]:
        return Batch(self, self.rows).chunks()

    def sample(self, count: int) -> Batch:
        """All transitions, or one drawn from each of `count` equal stretches."""
        return Batch(self, self._thin(self.rows, count))

    def covering(self, count: int) -> tuple[Batch, Tensor]:
        """About `count` transitions that favour rare states, and how many each stands for."""
        if len(self) <= count:
            return Batch(self, self.rows), self.tensor(np.ones(len(self)))
        marks = np.arange(np.random.default_rng(self.seed).random(), count)
        shares = self._cumulative_shares
        chosen = np.unique(np.searchsorted(shares, marks / count).clip(max=len(self) - 1))
        chance = count * (shares[chosen] - np.where(chosen > 0, shares[chosen - 1], 0.0))
        return Batch(self, self.rows[chosen]), self.tensor(1 / chance.clip(max=1.0))

    @cached_property
    def _cumulative_shares(self) -> NDArray[np.float64]:
        """Of a covering sample: 70% evenly over the rows, and 30% evenly over the visited cells."""
        states = self.log.states
        bins = {1: 100, 2: 30, 3: 10}.get(states.shape[1], 30)
        cells = [
            np.minimum((x - x.min()) * (bins / (np.ptp(x) or 1)), bins - 1).astype(np.int16)[
                self.rows
            ]
            for x in states.T
        ]
        if len(cells) <= 3:
            cells = [reduce(lambda outer, inner: outer * bins + inner, cells)]
        shares = 1 / reduce(np.minimum, (np.bincount(cell)[cell] for cell in cells))
        shares *= 0.3 / shares.sum()
        shares += 0.7 / len(self)
        return np.cumsum(shares, out=shares)  # type: ignore[no-any-return]

    def consecutive(self, count: int) -> tuple[Batch, Batch]:
        """A sample of the transitions that another follows, and those that follow them."""
        rows = self._thin(self.rows[:-1][np.diff(self.rows) == 1], count)
        return Batch(self, rows), Batch(self, rows + 1)

    def absorbing(self) -> Batch:
        """The transitions that end in an absorbing state."""
        rows = self.log.absorbing_origins
        found = self.rows[np.searchsorted(self.rows, rows).clip(max=len(self) - 1)]
        return Batch(self, rows[found == rows])

    def _thin(self, rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
        if len(rows) <= count:
            return rows
        edges = np.arange(count + 1) * len(rows) // count
        return rows[np.random.default_rng(self.seed).integers(edges[:-1], edges[1:])]


@dataclass(frozen=True, eq=False)
class Batch:
    """Some transitions (z, a, R, z'), whose columns are made on first use."""

    data: Transitions
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    def chunks(self) -> Iterator[Batch]:
        return (Batch(self.data, self.rows[i : i + CHUNK]) for i in range(0, len(self), CHUNK))

    def column(self, values: NDArray[Any]) -> Tensor:
        return self.data.tensor(values[self.rows])

    def at_both_ends(self, function: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """Its values at these readings and at the next, of which most are the same states."""
        rows, places = np.unique_inverse(np.stack([self.rows, self.rows + 1]))
        here, after = function(Batch(self.data, rows).reading)[self.data.tensor(places)]
        return here, after

    @cached_property
    def next(self) -> Batch:
        return Batch(self.data, self.rows + 1)

    @cached_property
    def anchor(self) -> Batch:
        """The rows whose states are the regressors for this batch's increments."""
        return Batch(self.data, self.rows - 1) if self.data.lagged else self

    @cached_property
    def reading(self) -> Tensor:
        return self.data.units.forward(self.column(self.data.log.states))

    @cached_property
    def z(self) -> Tensor:
        """The best estimate of the state."""
        return self.reading if self.data.filtered is None else self.column(self.data.filtered)

    @cached_property
    def increment(self) -> Tensor:
        return self.next.reading - self.reading

    @cached_property
    def dt(self) -> Tensor:
        return self.column(self.data.log.steps) * self.data.log.beta

    @cached_property
    def velocity(self) -> Tensor:
        return self.increment / self.dt[:, None]

    @cached_property
    def reward(self) -> Tensor:
        centre, scale = self.data.units.reward[:2]
        return torch.div(self.column(self.data.log.rewards) - centre, scale)

    @cached_property
    def discount(self) -> Tensor:
        """exp(-dt), and 0 where the next state absorbs."""
        absorbs = np.isin(self.rows, self.data.log.absorbing_origins)
        return torch.exp(-self.dt) * self.data.tensor(~absorbs)

    @cached_property
    def action(self) -> Tensor:
        return self.data.actions.encode(self.column(self.data.log.actions))

    @cached_property
    def terms(self) -> Tensor:
        return self.data.actions.terms(self.action)

    @cached_property
    def logged_centre(self) -> Tensor | None:
        """The mean of the terms under the behaviour policy that the log records, if any."""
        log, actions = self.data.log, self.data.actions
        if isinstance(actions, FiniteActions) and log.propensities is not None:
            return self.column(log.propensities) @ actions.contrasts
        if isinstance(actions, BoxActions) and not (
            log.action_mean is None or log.action_cov is None
        ):
            mean = actions.encode(self.column(log.action_mean))
            gain = actions.encode(actions.bounds[:1] + 1) - actions.encode(actions.bounds[:1])
            return actions.mean_terms(mean, self.column(log.action_cov) * gain * gain.T)
        return None

    @cached_property
    def centre(self) -> Tensor:
        """The mean of the terms given the state: as recorded, or else as fitted."""
        if self.logged_centre is not None:
            return self.logged_centre
        assert self.data.behaviour is not None
        return self.data.behaviour.centre(self.reading)

    @cached_property
    def clean_terms(self) -> Tensor:
        """The terms, less their reaction to the current reading's error.

        That error is also in the increment, and would pass for an effect of the action. A fresh
        action's reaction is the change in its mean since the previous reading.
        """
        if not self.data.lagged:
            return self.terms
        return self.terms - (1 - self.data.persistence) * (self.centre - self.anchor.centre)

    @cached_property
    def contrast(self) -> Tensor:
        """Terms with mean zero given the anchor's state."""
        return self.clean_terms - self.anchor.centre


def correlation(first: Tensor, second: Tensor) -> Tensor:
    """The correlation of each column of residuals with its counterpart; 0 where nothing varies."""
    norms = (first.square().sum(0) * second.square().sum(0)).sqrt()
    return (first * second).sum(0) / (norms + 1e-14 * (len(first) + 1))
