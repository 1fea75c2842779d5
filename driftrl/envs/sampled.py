"""What the single env and the vector env share: a diffusion observed every eta."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftrl.envs import checks
from driftrl.envs.checks import Array, Flags
from driftrl.envs.integrator import Integrator
from driftrl.envs.model import ControlledDiffusion
from driftrl.envs.truth import Truth, solve

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}


class SampledDiffusion:
    """The MDP of a model whose action is held for eta, discounted by exp(-beta eta) a step."""

    def __init__(
        self,
        model: ControlledDiffusion,
        eta: float = 0.01,
        beta: float = 1.0,
        horizon: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(model, ControlledDiffusion):
            raise TypeError(f"model must be a ControlledDiffusion, got {type(model).__name__}")
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', got {render_mode!r}")
        self.model = model
        self.eta = checks.positive("eta", eta)
        self.beta = checks.positive("beta", beta)
        self.horizon = 10 / self.beta if horizon is None else horizon
        self.max_steps = math.inf
        if self.horizon != math.inf:
            steps = checks.positive("horizon", self.horizon) / self.eta
            self.max_steps = math.ceil(steps * (1 - 1e-12))
        self.render_mode: str | None = render_mode
        self.integrator = Integrator(model, self.beta)

    @property
    def gamma(self) -> float:
        """The discount per step."""
        return math.exp(-self.beta * self.eta)

    @property
    def truth(self) -> Truth:
        """The optimum of this MDP, solved on first use and shared by equal envs."""
        return solve(self.model, self.eta, self.beta)

    def advance(
        self,
        x: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator,
        dt: ArrayLike | None = None,
    ) -> tuple[Array, Flags]:
        """Hold each row's action for dt: eta by default, else a number or one per row.

        Returns the (n, d) next states and (n,) flags of absorption. The env's own state is left
        alone.
        """
        x, u = checks.states(x, self.model.dim), self.model.controls(actions)
        if len(u) != len(x):
            raise ValueError(f"got {len(x)} states but {len(u)} actions")
        if dt is None:
            return self.integrator.advance(x, u, self.eta, rng)
        steps = np.asarray(dt, dtype=np.float64)
        if steps.ndim == 0:
            return self.integrator.advance(x, u, checks.positive("dt", float(steps)), rng)
        if steps.shape != (len(x),):
            raise ValueError(f"dt must be a number or have shape ({len(x)},), got {steps.shape}")
        if not (checks.finite("dt", steps) > 0).all():
            raise ValueError(f"dt must be positive, but row {steps.argmin()} is {steps.min()}")
        return self.integrator.advance(x, u, steps[:, None], rng)

    def first_states(
        self, rng: np.random.Generator, n: int, options: dict[str, Any] | None = None
    ) -> Array:
        """n draws of the start distribution, or the `state` that reset's options ask for."""
        if not options or "state" not in options:
            return np.array(self.model.start(rng, n), dtype=np.float64)
        x = checks.states(np.atleast_2d(options["state"]), self.model.dim)
        if len(x) not in (1, n):
            raise ValueError(f"options['state'] must hold 1 or {n} states, got {len(x)}")
        if ((x < self.model.walls[0]) | (x > self.model.walls[1])).any():
            raise ValueError(f"options['state'] is beyond the model's walls: {options['state']}")
        return np.broadcast_to(x, (n, self.model.dim)).copy()


def unwrap(env: Any) -> SampledDiffusion:
    """The diffusion inside an env or a vector env, whatever wraps it."""
    problem = getattr(env, "unwrapped", env)
    if not isinstance(problem, SampledDiffusion):
        raise TypeError(f"this needs a driftrl env, got {type(problem).__name__}")
    return problem
