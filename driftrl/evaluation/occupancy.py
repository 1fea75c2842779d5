"""Weights that turn a log's rows into the behaviour policy's discounted occupancy."""

from dataclasses import dataclass

import numpy as np

from driftrl.datasets import Log
from driftrl.envs.checks import Array


@dataclass(frozen=True)
class Occupancy:
    """sum(mass * g) estimates the discounted sum of eta g, in the log's unit of time."""

    mass: Array  # (rows,)
    absorption: Array  # (runs,) each run's surplus of absorptions, as a share of the total mass


def from_starts(log: Log) -> Occupancy:
    """A row of age t weighs exp(-beta t), over the chance that logging went on that long.

    That chance is the Kaplan-Meier estimate, so runs of Exp(beta) length are not discounted twice.
    An absorbed run was not cut short: it has no more to give. What lies beyond the longest run is
    taken to be like the rest.
    """
    starts = log.offsets[:-1]
    clock = np.cumsum(log.steps) - log.steps
    age = clock - np.repeat(clock[starts], np.diff(log.offsets))
    lengths = age[log.offsets[1:] - 1]
    order = np.argsort(lengths, kind="stable")
    survives = np.cumprod(np.r_[1, 1 - ~log.absorbed[order] / np.arange(log.n_episodes, 0, -1)])
    logged = survives[np.searchsorted(lengths[order], age + log.steps / 2)]
    weight = np.divide(np.exp(-log.beta * age), logged, np.zeros_like(age), where=log.steps > 0)
    weight /= log.n_episodes
    last = log.offsets[1:] - 2
    ended = weight[last] * log.absorbed
    spent = weight * -np.expm1(-log.beta * log.steps)
    mass = weight * log.steps / (spent.sum() + ended @ np.exp(-log.beta * log.steps[last]))
    return Occupancy(mass, ended - ended.sum() * np.add.reduceat(mass, starts) / mass.sum())


def at_large(log: Log) -> Occupancy:
    """For a long run, which looks the same from wherever one starts."""
    hazard = log.absorbed.sum() / log.steps.sum()
    horizon = log.eta / -np.expm1(-(log.beta + hazard) * log.eta)
    return Occupancy(log.steps * horizon / log.steps.sum(), np.zeros(log.n_episodes))
