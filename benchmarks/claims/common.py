"""What the experiments share: problems, fits, errors against the truth, slopes and pictures.

An experiment's `measure` returns panels by name. A panel holds curves by name, and a curve holds
a row of measurements for each seed, with the fitted slope and the one that the paper predicts.
"""

import math
from dataclasses import replace
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch
from matplotlib.ticker import LogLocator, NullFormatter
from scipy import special, stats

from driftrl.agents import DiscreteSobolevQConfig as Config
from driftrl.agents import DivergenceError, Kernel, sampled
from driftrl.agents.planning import plan_fit
from driftrl.agents.solver import Solver
from driftrl.datasets import collect

FEATURES = Kernel(0.65, 20)  # one class for all logs, as in the theory
REVERSION, SIGMA = 0.5, 0.6
NORMS = "v in H1", "q in L2"


def problem(name="OrnsteinUhlenbeck", eta=0.05, **options):
    return gym.make(f"driftrl/{name}-v0", eta=eta, **options).unwrapped


def printed(alpha=0.3, features=FEATURES, **settings):
    return Config.paper(alpha, features=features, **settings)


def fit(log, config):
    """The fitted agent, or None where the fit diverges."""
    agent = config.create()
    try:
        agent.fit(log, show_progress=False)
    except DivergenceError:
        return None
    return agent


def l2_gram(basis, z, weights):
    phi = basis(z)
    return (phi.T * weights) @ phi


def printed_moments(log, features=FEATURES, norm="H1"):
    """The moments of equations 12a and 12b, whose prox step is in the given norm."""
    gram = {"H1": sampled.sobolev_gram, "L2": l2_gram}[norm]
    with patch.object(sampled, "sobolev_gram", gram):
        return plan_fit(log, printed(features=features, n_states=2000)).moments


def is_stable(moments, alpha):
    """Whether 300 iterations from zero converge, or end below their start and still falling."""
    solver = Solver(moments, alpha, limit=300)
    try:
        solver.run()
    except DivergenceError:
        return False
    run = solver.history
    return solver.status == "converged" or run[-1] < min(run[0], 0.999 * run[-51])


def largest_alpha(log, features=FEATURES, norm="H1"):
    """The largest stable step in the log's unit of time, to 3%, by bisection. NaN if none is."""
    moments, low, high, found = printed_moments(log, features, norm), 0.002, 8.0, math.nan
    for _ in range(8):
        middle = math.sqrt(low * high)
        if is_stable(moments, middle * log.beta):
            low = found = middle
        else:
            high = middle
    return found


def occupancy(env, count):
    """Quantiles (count, 1) of rho for OrnsteinUhlenbeck, taking the state at each age as normal."""
    kept = math.exp(-REVERSION * env.eta)
    pushed = (1 - kept) / REVERSION * env.model.levels.std()
    settled = SIGMA**2 / (2 * REVERSION) + pushed**2 / (1 - kept**2)
    ages = stats.geom.ppf((np.arange(500) + 0.5) / 500, 1 - env.gamma) - 1
    spreads = np.sqrt(settled + (1 - settled) * kept ** (2 * ages))
    grid = np.linspace(-5, 5, 2001)
    below = special.ndtr(grid[:, None] / spreads).mean(1)
    return np.interp((np.arange(count) + 0.5) / count, below, grid)[:, None]


class Target:
    """v_eta and q_eta of equation 5 for OrnsteinUhlenbeck under the uniform policy."""

    def __init__(self, eta=0.05, beta=1.0, count=2000):
        self.env = env = problem(eta=eta, beta=beta, reversion=REVERSION, sigma=SIGMA)
        self.x = occupancy(env, count)
        self.actions = [np.full(count, a) for a in range(env.action_space.n)]
        self.v = self.in_h1(lambda x: np.mean([env.truth.q_value(x, a) for a in self.actions], 0))
        gaps = np.array([env.truth.advantage(self.x, a) for a in self.actions])
        self.q = gaps - gaps.mean(0)

    def in_h1(self, function):
        """Values, then slopes. Differences point inwards, as a fit is flat beyond its states."""
        step, here = np.where(self.x > 0, -1e-5, 1e-5), function(self.x)
        return np.concatenate([here, ((function(self.x + step) - here).T / step[:, 0]).T])

    def distances(self, v, q):
        return math.sqrt(2 * np.mean((v - self.v) ** 2)), math.sqrt(np.mean((q - self.q) ** 2))

    def errors(self, agent):
        """The error of v in H1(rho), and of q in L2(nu)."""
        if agent is None:
            return math.nan, math.nan
        q = np.array([agent.advantage(self.x, a) for a in self.actions])
        return self.distances(self.in_h1(agent.value), q)

    def projected_and_best(self, features):
        """The errors of the solution of equation 10, and the least that its class allows."""
        log = self.population()
        agent = printed(0.5, features, ridge=0, n_states=len(log.steps)).create()
        agent.fit(log, show_progress=False)
        solution = agent.fitted.solution
        phi = self.in_h1(lambda x: solution.basis(solution.units(torch.tensor(x))).numpy())
        values = phi[: len(self.x)]
        v = phi @ np.linalg.lstsq(phi, self.v)[0]
        q = values @ np.linalg.lstsq(values, self.q.T)[0]
        found = agent if agent.summary.converged else None
        return np.array([self.errors(found), self.distances(v, q.T)])

    def population(self):
        """A log whose sums are expectations, so that nothing is sampled.

        It has a one-step run for each state, action and node of the three-point Gauss-Hermite rule.
        """
        model, eta, like = self.env.model, self.env.eta, collect(self.env, 1).log
        nodes = math.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1])
        grid = np.meshgrid(self.x[:, 0], np.arange(len(self.actions)), nodes)
        x, actions, shocks = (axis.ravel() for axis in grid)
        u, kept, zeros = model.controls(actions), math.exp(-REVERSION * eta), np.zeros(len(x))
        spread = SIGMA * math.sqrt((1 - kept**2) / (2 * REVERSION))
        after = kept * x + (1 - kept) / REVERSION * u[:, 0] + spread * shocks
        return replace(
            like,
            states=np.c_[x, after].reshape(-1, 1),
            actions=actions.repeat(2),
            rewards=np.c_[model.reward(x[:, None], u), zeros].ravel(),
            steps=np.c_[zeros + eta, zeros].ravel(),
            offsets=2 * np.arange(len(x) + 1),
            absorbed=zeros.astype(bool),
            propensities=np.broadcast_to(like.propensities[0], (2 * len(x), len(self.actions))),
        )


def curve(x, rows, predicted=None, log_x=True):
    """Rows of y, one for each seed, with the mean of their slopes of log y and its standard error.

    Failed fits are NaN: counted, and left out. A lone row has its regression's standard error.
    """
    rows, at = np.array(rows, float), np.log(x) if log_x else np.array(x)
    lines = [
        stats.linregress(at[found], np.log(y[found]))
        for y, found in zip(rows, np.isfinite(rows), strict=True)
        if found.sum() > 1
    ]
    slopes = [line.slope for line in lines]
    return {
        "predicted_slope": predicted,
        "slope": float(np.mean(slopes)) if lines else math.nan,
        "standard_error": lines[0].stderr if len(lines) == 1 else standard_error(slopes),
        "failed": int(np.isnan(rows).sum()),
        "x": np.asarray(x).tolist(),
        "seeds": rows.tolist(),
    }


def standard_error(values):
    return float(np.std(values, ddof=1) / math.sqrt(len(values))) if len(values) > 1 else math.nan


def panel(x_label, y_label, curves, x_scale="log"):
    return {"x_label": x_label, "y_label": y_label, "x_scale": x_scale, "curves": curves}


def error_panels(x_label, x, errors, predicted):
    """A panel for v and one for q, from each method's errors (seeds, x, 2)."""
    return {
        norm: panel(
            x_label,
            "error",
            {name: curve(x, np.array(own)[..., k], predicted) for name, own in errors.items()},
        )
        for k, norm in enumerate(NORMS)
    }


def typical(line):
    """The geometric mean over the seeds that did not fail."""
    logs = np.ma.masked_invalid(np.log(np.array(line["seeds"], float)))
    return np.exp(logs.mean(0).filled(math.nan))


def slope_text(line):
    if line["standard_error"] is None:
        return "no slope"
    digits = 3 if line["standard_error"] < 0.005 else 2
    return f"slope {line['slope']:.{digits}f} ± {line['standard_error']:.{digits}f}"


def draw(figure, panels):
    """Dots are seeds, and lines their geometric means. A dotted line has the predicted slope."""
    figure.set_size_inches(max(4.6 * len(panels), 6), 4.2)
    for index, (title, own) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), index + 1, title=title, yscale="log")
        axes.set(xlabel=own["x_label"], ylabel=own["y_label"], xscale=own["x_scale"])
        guide = None
        for k, (name, line) in enumerate(own["curves"].items()):
            x, y = np.array(line["x"]), typical(line)
            failed = f", {line['failed']} failed" if line["failed"] else ""
            axes.plot(x, np.array(line["seeds"], float).T, ".", color=f"C{k}", ms=3, alpha=0.4)
            label = f"{name}: {slope_text(line)}{failed}"
            axes.plot(x, y, marker="osD^v"[k], ms=4, color=f"C{k}", label=label)
            if guide is None and line["predicted_slope"] is not None:
                guide = x, y, line["predicted_slope"]
        if guide:
            x, y, slope = guide
            level = np.exp(np.nanmean(np.log(y / x**slope)))
            axes.plot(x, level * x**slope, "k:", label=f"predicted slope {slope:g}")
        for axis in (axes.xaxis, axes.yaxis)[own["x_scale"] != "log" :]:
            low, high = sorted(axis.get_view_interval())
            if high < 300 * low:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 6 * low else "all"))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False, fontsize=9)


def table(panels):
    return "\n".join(
        f"{title}; {name}: {slope_text(line)}, predicted {line['predicted_slope']}, "
        f"{line['failed']} failed; " + " ".join(f"{y:.3g}" for y in typical(line))
        for title, own in panels.items()
        for name, line in own["curves"].items()
    )
