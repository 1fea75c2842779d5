"""One fit: a plan for the log, stepped by the solver and published as a solution."""

import numpy as np
import torch
from gymnasium.spaces import Discrete

from driftrl.agents.config import SobolevConfig
from driftrl.agents.planning import plan_fit
from driftrl.agents.solution import Solution
from driftrl.agents.solver import Solver
from driftrl.agents.storage import Fitted, Labels
from driftrl.agents.summary import FitSummary
from driftrl.datasets import Log, LogFolder
from driftrl.datasets.folder import in_memory


class Learner:
    def __init__(
        self,
        source: Log | LogFolder,
        config: SobolevConfig,
        device: str = "cpu",
        limit: int | None = None,
    ) -> None:
        log = in_memory(source)
        states = source.state_range if isinstance(source, LogFolder) else log.states
        with torch.no_grad():
            self.plan = plan = plan_fit(source, config, device)
        if config.split_iterations:
            limit = min(config.split_iterations, limit or config.split_iterations)
        alpha = None if config.alpha is None else config.alpha * log.beta
        self.solver = Solver(plan.moments, alpha, limit)
        self.solution = Solution.over(
            plan.data.covering(config.n_states)[0], plan.basis, alpha is None
        )
        self.labels = Labels(
            levels=None if log.levels is None else log.levels.tolist(),
            state_names=list(log.state_names or ()) or None,
            action_names=list(log.action_names or ()) or None,
            state_range=[[float(end(x)) for x in states.T] for end in (np.min, np.max)],
        )
        space = log.action_space
        size = int(space.n) if isinstance(space, Discrete) else space.shape[0]
        self.shape = (log.states.shape[1],), size

    @property
    def done(self) -> bool:
        return self.solver.status != "running"

    def step(self) -> tuple[Fitted, dict[str, float]]:
        """Iterate once, unless finished. Returns the fit so far and its metrics."""
        solver, plan = self.solver, self.plan
        if not self.done:
            with torch.no_grad():
                solver.step()
        best = solver.best
        self.solution.theta, self.solution.weights = best.theta, best.weights
        notes = list(plan.notes)
        if solver.restarts:
            notes.append(f"v was regularised further, {solver.restarts} times, to find a solution.")
        summary = FitSummary(
            status=solver.status,
            iterations=len(solver.history),
            residual=best.residual,
            moments=plan.kind,
            features=str(plan.features),
            n_features=len(best.theta),
            notes=notes,
            residuals=solver.history,
        )
        metrics = {"residual": best.residual, "converged": float(summary.converged)}
        return Fitted(self.solution, plan.features, summary, self.labels), metrics
