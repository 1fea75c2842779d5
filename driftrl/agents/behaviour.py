"""A model of the behaviour policy: it centres q, and says which actions were tried where."""

import numpy as np
import torch
from torch import Tensor, nn

from driftrl.agents.actions import Actions, BoxActions, FiniteActions
from driftrl.agents.features import Basis, FunctionClass, Kernel, Polynomial
from driftrl.agents.regression import regress
from driftrl.agents.transitions import Batch, Transitions

MAX_CELLS = 128


class Behaviour(nn.Module):
    """A linear model on its own features, which are only the constant for a state-free policy.

    A smooth model blurs the border of what was tried, so the states are also cut into cells, each
    of which records what was tried in it.
    """

    weights: Tensor
    cells: Tensor  # (cells, d) centres

    def __init__(self, actions: Actions, features: FunctionClass, states: Tensor) -> None:
        super().__init__()
        self.actions, self.features = actions, features
        self.basis = Basis(features.create(states, torch.Generator().manual_seed(0)), states)
        self.register_buffer("weights", states.new_zeros(0))
        self.register_buffer("cells", states.new_zeros(1, states.shape[1]))

    def cell(self, z: Tensor) -> Tensor:
        """The index of the nearest centre."""
        return torch.addmm((self.cells * self.cells).sum(1) / -2, z, self.cells.T).argmax(1)

    def distinct(self, z: Tensor) -> Tensor:
        """The states, or any one state where the model does not depend on them."""
        return z if self.basis.blocks else self.cells[:1]

    def lay_cells(self, batch: Batch, rows_each: float) -> Tensor:
        """Cut the batch into cells of at least `rows_each` rows, and return each row's cell."""
        count = int(min(MAX_CELLS, max(1, len(batch) / rows_each / 2)))
        self.cells = batch.z[torch.randperm(len(batch), generator=batch.data.generator())[:count]]

        def assign() -> Tensor:
            return torch.cat([self.cell(z) for z in torch.split(batch.z, 1024)])

        cell = assign()
        full = (sizes := torch.bincount(cell, minlength=count)) >= min(rows_each, int(sizes.max()))
        self.cells = self.cells[full]
        return cell if full.all() else assign()

    def centre(self, z: Tensor) -> Tensor:
        """The mean of the action terms at these states."""
        raise NotImplementedError

    def support(self, z: Tensor) -> Tensor:
        """The actions that were tried at these states, in the form that `Actions.best` takes."""
        raise NotImplementedError

    def fit(self, batch: Batch, share: float) -> float:
        """Fit to rows that each count as `share` of a decision, and return the log evidence."""
        raise NotImplementedError

    def survey(self, batch: Batch, share: float) -> None:
        """Record what was tried where, once fitted."""
        raise NotImplementedError


class FiniteBehaviour(Behaviour):
    """One logistic regression for each action, normalised."""

    actions: FiniteActions
    floor: Tensor  # (cells, k) the least probability at which an action counts as tried

    def __init__(self, actions: Actions, features: FunctionClass, states: Tensor) -> None:
        super().__init__(actions, features, states)
        self.register_buffer("floor", states.new_zeros(0))

    def probabilities(self, z: Tensor) -> Tensor:
        odds = torch.sigmoid(self.basis(z) @ self.weights) + 1e-12
        return odds / odds.sum(1, keepdim=True)

    def centre(self, z: Tensor) -> Tensor:
        return self.probabilities(z) @ self.actions.contrasts

    def support(self, z: Tensor) -> Tensor:
        margin = self.probabilities(self.distinct(z)) - self.floor[self.cell(z)]
        return margin >= margin.amax(1, keepdim=True).clamp_max(0.0)  # one action is always left

    def survey(self, batch: Batch, share: float) -> None:
        count = len(self.actions.contrasts)
        cell = self.lay_cells(batch, 20 * count / share)
        tries = torch.bincount(cell * count + batch.action, minlength=len(self.cells) * count)
        least = min(max(30 / (share * len(batch)), 2e-4), 0.01 / count)
        self.floor = torch.full_like(tries, least, dtype=self.cells.dtype).masked_fill(
            tries == 0, 2
        )
        self.floor = self.floor.view(-1, count)
        if (self.floor == self.floor[0]).all():
            self.cells, self.floor = self.cells[:1], self.floor[:1]

    def fit(self, batch: Batch, share: float) -> float:
        log, count = batch.data.log, len(self.actions.contrasts)
        if log.propensities is None:
            labels = nn.functional.one_hot(batch.action, count).to(batch.z.dtype)
        else:
            labels = batch.column(log.propensities)
        features = self.basis(batch.z)
        prior = torch.full_like(features[0], 0.1)
        prior[: 1 + self.basis.dim] = 1e-3  # a sharp threshold needs a steep linear part
        fits = [_logistic(features, label, prior, share) for label in labels.T]
        self.weights = torch.stack([weights for weights, _ in fits], dim=1)
        self.weights[:, list(log.unlogged_actions)] = -40.0 * torch.eye(len(prior), 1).to(prior)
        return sum(evidence for _, evidence in fits)


def _logistic(
    features: Tensor, labels: Tensor, prior: Tensor, share: float
) -> tuple[Tensor, float]:
    """Penalised logistic regression by damped Newton steps, and its Laplace evidence."""

    def loss(w: Tensor) -> Tensor:
        logits = features @ w
        return share * (nn.functional.softplus(logits) - labels * logits).sum() + prior @ w**2 / 2

    weights = torch.zeros_like(prior)
    for _ in range(40):
        chance = torch.sigmoid(features @ weights)
        gradient = share * features.T @ (labels - chance) - prior * weights
        hessian = share * (features.T * (chance * (1 - chance))) @ features + torch.diag(prior)
        step = torch.linalg.solve(hessian, gradient)
        weights = min((weights + step / damping for damping in (1, 4, 16)), key=loss)
        if gradient @ step < 1e-4:
            break
    return weights, float(-loss(weights) - (hessian.logdet() - prior.log().sum()) / 2)


class BoxBehaviour(Behaviour):
    """A regression for the mean action, with the covariance and the range of its residuals."""

    actions: BoxActions
    cov: Tensor  # (1, m, m)
    reach: Tensor  # (cells, 2, m) the lowest and highest residual
    higher: Tensor  # (features, terms) what the two moments miss of the mean terms

    def __init__(self, actions: Actions, features: FunctionClass, states: Tensor) -> None:
        super().__init__(actions, features, states)
        for name in ("cov", "reach", "higher"):
            self.register_buffer(name, states.new_zeros(0))

    def centre(self, z: Tensor) -> Tensor:
        features = self.basis.forward(z)
        return self.actions.mean_terms(features @ self.weights, self.cov) + features @ self.higher

    def support(self, z: Tensor) -> Tensor:
        mean: Tensor = self.basis(self.distinct(z)) @ self.weights
        return (mean[:, None] + self.reach[self.cell(z)]).clamp(-1.0, 1.0)

    def survey(self, batch: Batch, share: float) -> None:
        residual = batch.action - self.basis(batch.z) @ self.weights

        def ends(rows: Tensor, most: float) -> Tensor:
            low, high = rows.aminmax(dim=0)
            margin = (high - low) * min(most, 10 / (share * len(rows)))  # a sample misses the ends
            return torch.stack([low - margin, high + margin])

        cell, whole = self.lay_cells(batch, 100 / share), ends(residual, 0.05)
        self.reach = torch.stack([ends(residual[cell == k], 0.1) for k in range(len(self.cells))])
        self.reach = self.reach.clamp(whole[0], whole[1])

    def fit(self, batch: Batch, share: float) -> float:
        features = self.basis(batch.z)
        sizes = [cut.stop - cut.start for cut in self.basis.slices(batch.z)]
        terms = batch.terms
        if batch.logged_centre is not None:
            known = self.actions.size + self.actions.pairs.shape[1]
            terms = torch.cat([batch.logged_centre[:, :known], terms[:, known:]], dim=1)

        def fit(targets: Tensor) -> tuple[Tensor, float]:
            level = targets.mean(0)
            posterior = regress(features, targets - level, sizes, share)
            posterior.weights[0] += level
            return posterior.weights, posterior.gain

        self.weights, evidence = fit(terms[:, : self.actions.size])
        mean = features @ self.weights
        residual = batch.action - mean
        self.cov = (residual.T @ residual / len(batch))[None]
        missed = (terms - self.actions.mean_terms(mean, self.cov))[:, self.actions.size :]
        self.higher = torch.cat([torch.zeros_like(self.weights), fit(missed)[0]], dim=1)
        return evidence


def behaviour_model(actions: Actions, features: FunctionClass, states: Tensor) -> Behaviour:
    kind = FiniteBehaviour if isinstance(actions, FiniteActions) else BoxBehaviour
    return kind(actions, features, states)


def fit_behaviour(data: Transitions) -> Behaviour:
    """The constant, linear or kernel model of P(a | x) that has the most evidence."""
    batch = data.sample(10_000)
    first, second = data.consecutive(10_000)
    changed = (first.action != second.action).reshape(len(first), batch.action[0].numel())
    change_rate = (changed.any(1).sum().item() + 1) / (len(first) + 1)
    decisions = 1.5 * change_rate * len(data)  # a held action is one decision
    share = min(1.0, decisions / len(batch))
    dim = batch.z.shape[1]
    classes: list[FunctionClass] = [Polynomial(0)]
    if batch.logged_centre is None or batch.logged_centre.std(0, correction=0).max() > 1e-9:
        classes += [Polynomial(1)] + [Kernel(0.5, 20 if dim == 1 else 60)] * (dim <= 20)
    models = [behaviour_model(data.actions, features, batch.z) for features in classes]
    handicap = [0.0, 3.0, 3.0]  # the state must earn its place
    evidence = [
        model.fit(batch, share) - cost for model, cost in zip(models, handicap, strict=False)
    ]
    best, wide = models[int(np.argmax(evidence))], data.sample(50_000)
    best.survey(wide, min(1.0, decisions / len(wide)))
    return best
