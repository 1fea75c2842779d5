"""A neural function class, trained on the q objective and the Sobolev-prox objective."""

import copy
import dataclasses
from typing import cast

import torch
from d3rlpy.models.encoders import VectorEncoderFactory
from torch import Tensor, nn

from driftrl.agents.dynamics import Dynamics
from driftrl.agents.features import Basis, FunctionClass, Polynomial, register_function_class
from driftrl.agents.transitions import Transitions

BATCH = 256
PROX_STEPS = 40


@dataclasses.dataclass()
class Neural(FunctionClass):
    """A quadratic, plus the last layer of a smooth d3rlpy encoder trained for `n_steps` batches."""

    hidden_units: list[int] = dataclasses.field(default_factory=lambda: [64, 64])
    activation: str = "swish"
    n_steps: int = 2000

    def __post_init__(self) -> None:
        if self.activation not in ("swish", "gelu", "tanh"):
            raise ValueError(f"activation must be swish, gelu or tanh, got {self.activation!r}")
        if min(self.hidden_units, default=0) < 1 or self.n_steps < PROX_STEPS:
            raise ValueError(f"need a hidden layer and at least {PROX_STEPS} steps, got {self}")

    def create(self, states: Tensor, generator: torch.Generator) -> list[nn.Module]:
        factory = VectorEncoderFactory(list(self.hidden_units), activation=self.activation)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(generator.initial_seed())
            encoder = factory.create(states.shape[1:])
        return [*Polynomial(2).create(states, generator), encoder]

    @staticmethod
    def get_type() -> str:
        return "neural"


register_function_class(Neural)


class Heads(nn.Module):
    """v and the coefficients of q, as linear maps of the features."""

    def __init__(self, basis: Basis, n_features: int, data: Transitions) -> None:
        super().__init__()
        self.basis, self.actions = basis, data.actions
        self.theta = nn.Parameter(torch.zeros(n_features))
        self.varying = nn.Parameter(torch.zeros(n_features, data.actions.varying))
        self.fixed = nn.Parameter(torch.zeros(data.actions.n_terms - data.actions.varying))

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor]:
        phi = self.basis(z)
        return phi @ self.theta, torch.cat(
            [phi @ self.varying, self.fixed.expand(len(z), -1)], dim=1
        )

    def with_slope(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """v, grad v and q's coefficients, each still differentiable in the parameters."""
        z = z.detach().requires_grad_()
        v, h = self(z)
        return v, torch.autograd.grad(v.sum(), z, create_graph=True)[0], h


class Trainer:
    """Alternates the two objectives by stochastic gradients, with (v_t, q_t) held for each round.

    q: (delta_t + max q_t - q(x, a))^2, where delta_t = R + (gamma v_t(x') - v_t(x)) / eta.
    v: |v - v_t|^2 in H1, less 2 alpha (delta_t - q_t(x, a) + max q_t) (v - v_t).

    Given `dynamics`, x' is averaged with its mirror image in the fitted mean, which cancels the
    noise's first order.
    """

    def __init__(self, data: Transitions, dynamics: Dynamics | None) -> None:
        assert data.behaviour is not None
        self.data, self.batch = data, data.sample(50_000)
        batch = self.batch
        self.z = batch.anchor.z.float()
        self.support = data.behaviour.support(batch.anchor.z)
        self.ahead = [batch.next.reading]
        if dynamics is not None:
            drift = dynamics.drift(batch.anchor.z, batch.clean_terms)
            self.ahead.append(2 * (batch.reading + batch.dt[:, None] * drift) - batch.next.reading)
        diffusion = float((batch.velocity.square() * batch.dt[:, None]).mean(0).max())
        self.alpha = 1 / (1 + min(diffusion, 10.0))

    def train(self, encoder: nn.Module, n_steps: int) -> None:
        """Train the encoder in place, in single precision."""
        basis = Basis([nn.Identity(), encoder], self.z)
        heads = Heads(basis, basis(self.z[:1]).shape[1], self.data).to(self.z.device)
        optimiser = torch.optim.Adam(heads.parameters(), 6e-3, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, PROX_STEPS)
        generator = self.data.generator()
        for _ in range(PROX_STEPS):
            rows = torch.randint(len(self.z), (n_steps // PROX_STEPS * BATCH,), generator=generator)
            columns = self._targets(heads, rows.to(self.z.device))
            for z, v_t, slope_t, push, contrast, target in zip(
                *(torch.split(c, BATCH) for c in columns), strict=True
            ):
                v, slope, h = heads.with_slope(z)
                prox = (v - v_t - push).square() + (slope - slope_t).square().sum(1)
                optimiser.zero_grad()
                (prox + ((h * contrast).sum(1) - target).square()).mean().backward()
                optimiser.step()
            schedule.step()
        encoder.double().zero_grad()

    def _targets(self, heads: Heads, rows: Tensor) -> list[Tensor]:
        """What a round needs of (v_t, q_t). Differences over a short step need double precision."""
        batch, actions = self.batch, self.data.actions
        z = self.z[rows]
        v_t, slope_t, h = (part.detach() for part in heads.with_slope(z))
        with torch.no_grad():
            exact = Basis(list(copy.deepcopy(heads.basis).blocks), batch.z)
            theta = heads.theta.double()
            ahead = cast(Tensor, sum(exact(after[rows]) @ theta for after in self.ahead)) / len(
                self.ahead
            )
            change = batch.discount[rows] * ahead - exact(batch.reading[rows]) @ theta
            h, contrast = h.double(), batch.contrast[rows]
            h[:, actions.varying :] = actions.admissible(h[0, actions.varying :])
            best = actions.terms(actions.best(h, self.support[rows])) - batch.anchor.centre[rows]
            target = batch.reward[rows] + change / batch.dt[rows] + (h * best).sum(1)
            push = self.alpha * (target - (h * contrast).sum(1))
        return [z, v_t, slope_t, push.float(), contrast.float(), target.float()]
