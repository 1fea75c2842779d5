"""The settings of Sobolev-prox fitted q-learning, none of which needs setting."""

import dataclasses
import math
from numbers import Integral, Real
from typing import Any, Self

from d3rlpy.base import LearnableConfig

from driftrl.agents.features import FunctionClass, function_class_field


@dataclasses.dataclass()
class SobolevConfig(LearnableConfig):
    """What the discrete and the Box agent share.

    Args:
        beta: The discount rate. Only a plain d3rlpy dataset needs it; ours carry their own.
        eta: The time step, likewise.
        gamma: If given, it must equal exp(-beta eta).
        features: The function class of v and q. By default the log chooses it.
        variance_reduction: Whether to average out the noise with a fitted drift and volatility.
            Without it the fit is model-free.
        alpha: A fixed step size, in the log's unit of time, for the printed iteration. See `paper`.
        split_iterations: N, to run N printed iterations on 2N disjoint sets of runs.
        ridge: The model-free forms' ridge, times the log's length in horizons. 0 removes it.
        n_states: How many logged states stand in for the log where a mean depends on the policy.
        seed: Of every random choice.
    """

    batch_size: int = 1
    gamma: float | None = None  # type: ignore[assignment]
    beta: float | None = None
    eta: float | None = None
    features: FunctionClass | None = function_class_field()  # noqa: RUF009
    variance_reduction: bool = True
    alpha: float | None = None
    split_iterations: int | None = None
    ridge: float = 1.0
    n_states: int = 10_000
    seed: int = 0

    @classmethod
    def paper(cls, alpha: float = 0.1, split_iterations: int | None = None, **others: Any) -> Self:
        """Equations 12a and 12b of Mou (2026), with the fixed step `alpha`."""
        return cls(
            alpha=alpha, split_iterations=split_iterations, variance_reduction=False, **others
        )

    def __post_init__(self) -> None:
        for name in ("observation_scaler", "action_scaler", "reward_scaler"):
            if getattr(self, name) is not None:
                raise ValueError(f"{name} would be ignored: the agent standardises the log itself")
        for name in ("gamma", "beta", "eta", "alpha"):
            self._coerce(name, float, least=math.ulp(0.0))
        self._coerce("ridge", float, least=0)
        self._coerce("split_iterations", int, least=1)
        self._coerce("n_states", int, least=100)
        self._coerce("seed", int, least=0)
        self.variance_reduction = bool(self.variance_reduction)
        if not (self.features is None or isinstance(self.features, FunctionClass)):
            raise TypeError(f"features must be a FunctionClass, got {self.features!r}")
        if self.alpha is not None and self.variance_reduction:
            raise ValueError("alpha belongs to the printed iteration: use .paper(alpha=...)")
        if self.split_iterations is not None and self.alpha is None:
            raise ValueError("split_iterations belongs to the printed iteration: use .paper(...)")

    def _coerce(self, name: str, kind: type[float], least: float) -> None:
        """Check a number and make it a plain Python one, since NumPy scalars cannot be saved."""
        value = getattr(self, name)
        if value is None:
            return
        if not (
            isinstance(value, Integral if kind is int else Real)
            and least <= float(value) < math.inf
        ):
            wanted = "positive" if 0 < least < 1 else f"at least {least}"
            raise ValueError(f"{name} must be a finite {kind.__name__}, {wanted}; got {value!r}")
        setattr(self, name, kind(value))
