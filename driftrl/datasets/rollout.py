"""Stepping many runs of unequal length side by side."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from driftrl.datasets.behaviour import Behaviour, Uniform
from driftrl.datasets.log import rows_of
from driftrl.datasets.rig import Rig
from driftrl.envs.checks import Array, Flags
from driftrl.envs.model import Actions
from driftrl.envs.sampled import SampledDiffusion

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Paths:
    """Runs laid end to end, as in a Log, with the true state beside each reading."""

    states: Array
    readings: Array
    actions: Actions
    steps: Array
    offsets: Ints
    absorbed: Flags


class Rollout:
    """One lane per run. Each writes into its own stretch of the table, and leaves when it ends.

    With `restart`, an absorbed lane begins a new run, until it has taken all its steps.
    """

    def __init__(
        self,
        env: SampledDiffusion,
        behaviour: Behaviour,
        rig: Rig,
        lengths: Ints,
        restart: bool,
        rng: np.random.Generator,
    ) -> None:
        self._env, self._behaviour, self._rig, self._rng = env, behaviour, rig, rng
        self._restart, model = restart, env.model
        room = 2 * lengths if restart else lengths + 1  # each run has a final row
        rows = int(room.sum())
        self._states = np.empty((rows, model.dim))
        self._readings = self._states if rig.exact else np.empty_like(self._states)
        self._steps = np.full(rows, env.eta)
        self._actions = model.random_actions(rng, rows)
        # Actions that depend on nothing are the ones just drawn; any others overwrite them.
        ahead = isinstance(behaviour, Uniform) and rig.hold is None
        self._controls = model.controls(self._actions) if ahead else None
        self._ended: list[tuple[Ints, Ints, Flags]] = []
        # For each live lane: its run's first row, its next row, and the step at which it stops.
        self._first = np.cumsum(room) - room
        self._row, self._stop = self._first.copy(), lengths
        self._x = env.first_states(rng, len(lengths))

    def run(self) -> Paths:
        step, next_stop = 0, self._stop.min()
        while len(self._row):
            absorbed = self._advance()
            step += 1
            if step == next_stop or np.count_nonzero(absorbed):
                self._end_runs(absorbed, self._stop == step)
                next_stop = self._stop.min(initial=np.iinfo(np.int64).max)
        return self._paths()

    def _advance(self) -> Flags:
        """Log a row in every lane and take its step; returns which lanes are absorbed."""
        env, rng, row, jitter = self._env, self._rng, self._row, self._rig.jitter
        reading = self._observe(row, self._x)
        if self._controls is None:
            actions = self._act(reading if self._rig.reacts_to_reading else self._x)
            self._actions[row], u = actions, env.model.controls(actions)
        else:
            u = self._controls.take(row, axis=0)
        dt: float | Array = env.eta
        if jitter:
            self._steps[row] = steps = rng.uniform(1 - jitter, 1 + jitter, len(row)) * env.eta
            dt = steps[:, None]
        self._x, absorbed = env.integrator.advance(self._x, u, dt, rng)
        row += 1
        return absorbed

    def _observe(self, rows: Ints, x: Array) -> Array:
        _put(self._states, rows, x)
        if self._rig.exact:
            return x
        reading = self._rig.read(x, self._rng)
        _put(self._readings, rows, reading)
        return reading

    def _act(self, seen: Array) -> Actions:
        """A held action is redrawn at each step with probability eta / hold."""
        env, rng, hold = self._env, self._rng, self._rig.hold
        if hold is None:
            return self._behaviour.draw(env, seen, rng)
        actions = self._actions[self._row - 1]
        fresh = (rng.random(len(seen)) < env.eta / hold) | (self._row == self._first)
        if np.count_nonzero(fresh):
            actions[fresh] = self._behaviour.draw(env, seen[fresh], rng)
        return actions

    def _end_runs(self, absorbed: Flags, stopped: Flags) -> None:
        over = absorbed | stopped
        (ended,) = over.nonzero()  # indices, since `take` is several times quicker than a mask
        last = self._row[ended]
        self._observe(last, self._x.take(ended, axis=0))
        self._ended.append((self._first[ended], last, absorbed[ended]))
        if self._restart and (again := absorbed & ~stopped).any():
            self._row[again] += 1
            self._first[again] = self._row[again]
            self._x[again] = self._env.first_states(self._rng, int(again.sum()))
        (live,) = (~(stopped if self._restart else over)).nonzero()
        self._first, self._row = self._first[live], self._row[live]
        self._stop, self._x = self._stop[live], self._x.take(live, axis=0)

    def _paths(self) -> Paths:
        first, last, absorbed = (np.concatenate(part) for part in zip(*self._ended, strict=True))
        self._actions[last], self._steps[last] = self._actions[last - 1], 0.0
        order = np.argsort(first)
        offsets = np.r_[0, np.cumsum((last - first + 1)[order])]
        full = offsets[-1] == len(self._steps)
        rows = slice(None) if full else rows_of(first[order], last[order])
        states = self._states[rows]
        readings = states if self._rig.exact else self._readings[rows]
        return Paths(
            states, readings, self._actions[rows], self._steps[rows], offsets, absorbed[order]
        )


def _put(table: Array, rows: Ints, values: Array) -> None:
    """table[rows] = values, moving each row as one item, which is up to three times as quick."""
    item = f"V{table.strides[0]}"
    table.view(item).put(rows, np.ascontiguousarray(values, table.dtype).view(item))
