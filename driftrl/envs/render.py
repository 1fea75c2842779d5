"""A picture of a run, over the reward that each state earns."""

from collections.abc import Sequence

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from driftrl.envs.checks import Array
from driftrl.envs.sampled import SampledDiffusion
from driftrl.envs.truth.mesh import tensor

TRAIL = 500  # the most recent states that a frame shows


def draw(problem: SampledDiffusion, trail: Sequence[Array]) -> NDArray[np.uint8]:
    """A (320, 480, 3) frame: a 1-D state against time, or else the first two coordinates.

    The colour is the reward at the middle of the action range, with any further coordinates at
    their current values.
    """
    # Matplotlib takes longer to import than the rest of the package, and only frames need it.
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    if not trail:
        raise gym.error.ResetNeeded("call reset before render")
    model, path = problem.model, np.array(trail)
    usual = model.start(np.random.default_rng(0), 1000)
    seen = np.concatenate([usual, path])
    margin = 0.1 * np.ptp(seen, axis=0) + 1e-9
    low, high = np.clip([seen.min(axis=0) - margin, seen.max(axis=0) + margin], *model.walls)
    axes = [np.linspace(a, b, 80) for a, b in zip(low[:2], high[:2], strict=True)]
    x = np.tile(path[-1], (80 ** len(axes), 1))
    x[:, :2] = tensor(axes)
    with np.errstate(all="ignore"):
        rewards = model.reward(x, np.tile(model.action_range.mean(axis=0), (len(x), 1)))
    colours, names = rewards.reshape(-1, 80).T, model.state_names[:2]
    if model.dim == 1:
        times = problem.eta * np.arange(1 - TRAIL, 1)
        path, axes = np.column_stack([times[-len(path) :], path]), [times, *axes]
        names = ("time", *names)

    canvas = FigureCanvasAgg(Figure(figsize=(4.8, 3.2), dpi=100))
    plot = canvas.figure.add_axes((0.15, 0.15, 0.81, 0.81), xlabel=names[0], ylabel=names[1])
    box = (axes[0][0], axes[0][-1], axes[1][0], axes[1][-1])
    plot.imshow(colours, extent=box, origin="lower", aspect="auto", cmap="YlGn", alpha=0.6)
    plot.plot(path[:, 0], path[:, 1], color="#1f3552", linewidth=1)
    plot.plot(path[-1, 0], path[-1, 1], "o", color="#d1495b", clip_on=False)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]
