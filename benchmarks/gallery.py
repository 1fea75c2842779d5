"""Draws docs/images/<env>.png: v*, the optimal first control, and optimal and uniform paths."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from driftrl.envs import SUITE
from driftrl.envs.truth.mesh import tensor

IMAGES = Path(__file__).parents[1] / "docs" / "images"
OPTIMAL, UNIFORM = "#1f5fa8", "#c8a27a"


def paths(env, policy, runs, steps=400):
    """(steps + 1, runs, d) states, from the same starts for every policy."""
    rng = np.random.default_rng(2)
    states = [env.model.start(rng, runs)]
    for _ in range(steps):
        actions = policy(states[-1]) if policy else env.model.random_actions(rng, runs)
        states.append(env.advance(states[-1], actions, rng)[0])
    return np.array(states)


def draw_truth(env, value_plot, policy_plot):
    """Over the states that uniform actions visit, with any coordinates past the second at 0."""
    model, names = env.model, env.model.state_names
    low, high = np.quantile(paths(env, None, 300, 150), [0.003, 0.997], axis=(0, 1))
    axes = [np.linspace(a, b, 160)[1:] for a, b in zip(low[:2], high[:2], strict=True)]
    x = np.pad(tensor(axes), ((0, 0), (0, model.dim - len(axes))))
    for plot, title, values, colours in (
        (value_plot, "v*", env.truth.value(x), "viridis"),
        (policy_plot, "optimal control", model.controls(env.truth.policy(x))[:, 0], "coolwarm"),
    ):
        plot.set(title=title, xlabel=names[0])
        if model.dim == 1:
            plot.plot(axes[0], values, color=OPTIMAL)
        else:
            filled = plot.contourf(*axes, values.reshape(len(axes[0]), -1).T, 10, cmap=colours)
            plot.figure.colorbar(filled)
            plot.set_ylabel(names[1])


def draw_paths(env, plot):
    shown = int(env.model.state_names[-1] == "temperature")
    for policy, colour, label in (None, UNIFORM, "uniform"), (env.truth.policy, OPTIMAL, "optimal"):
        states = paths(env, policy, 4)[..., shown]
        lines = plot.plot(env.eta * np.arange(len(states)), states, color=colour, linewidth=0.7)
        lines[0].set_label(label)
    plot.set(xlabel="time", ylabel=env.model.state_names[shown])
    plot.legend(ncols=2, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 0.95))


if __name__ == "__main__":
    for env_id, build in SUITE.items():
        env = gym.make(env_id).unwrapped
        canvas = FigureCanvasAgg(Figure(figsize=(10, 2.6), dpi=85, layout="constrained"))
        value_plot, policy_plot, path_plot = canvas.figure.subplots(1, 3)
        draw_truth(env, value_plot, policy_plot)
        draw_paths(env, path_plot)
        canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        picture.quantize(96).save(IMAGES / f"{build.__name__}.png", optimize=True)
