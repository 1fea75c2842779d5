"""What a fit reports about itself."""

from dataclasses import dataclass

from driftrl.agents.solver import Status

_ENDINGS = {
    "running": "still running after {} iterations",
    "converged": "converged in {} iterations",
    "chattering": "chattered between near-equal policies; kept the best of {} iterations",
    "stopped": "stopped after {} iterations, before converging",
}


@dataclass(frozen=True)
class FitSummary:
    status: Status
    iterations: int
    residual: float  # of the projected Bellman equation, in standard deviations of the reward
    moments: str  # "denoised", "sampled" or "printed"
    features: str  # the function class that was chosen
    n_features: int
    notes: list[str]  # what was found in the log, and what was done about it
    residuals: list[float]  # one for each iteration

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def __str__(self) -> str:
        ending = _ENDINGS[self.status].format(self.iterations)
        return "\n".join(
            [
                f"The fit {ending}, with residual {self.residual:.1e}.",
                f"It used {self.moments} moments and {self.n_features} features: {self.features}.",
                *self.notes,
            ]
        )
