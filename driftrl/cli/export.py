"""`driftrl export`: a fitted policy as a file that runs without driftrl."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftrl.cli.output import say
from driftrl.cli.paths import check_outputs
from driftrl.datasets.labels import action_names, controls, describe_action, state_names

if TYPE_CHECKING:
    from driftrl.agents import SobolevAlgo


def export(
    agent: Annotated[Path, Argument(help="A file that `driftrl fit` wrote.")],
    out: Annotated[Path, Argument(help="The file to write: .onnx, .pt2 (torch) or .csv.")],
    points: Annotated[
        int | None,
        Option(help="For .csv: values of each state.", show_default="501 in 1-D, 101 in 2-D"),
    ] = None,
) -> None:
    """Export a policy as ONNX, as a torch program, or as a look-up table of one or two states."""
    check_outputs(agent, out)
    suffix = out.suffix.lower()
    if suffix not in (".onnx", ".pt2", ".pt", ".csv"):
        raise ValueError(f"cannot export to {out}: the name must end in .onnx, .pt2, .pt or .csv")
    if points is not None and suffix != ".csv":
        raise ValueError("--points is for a .csv look-up table")

    from driftrl.agents import load_agent
    from driftrl.agents.table import save_table

    loaded = load_agent(agent)
    if suffix == ".csv":
        save_table(loaded, out, points)
    else:
        loaded.save_policy(out)
        _describe(loaded)
    say(f"Wrote {out}")


def _describe(agent: SobolevAlgo) -> None:
    low, high = agent.state_range
    say(f"Input: float64 (n, {len(low)}), in the log's units, with the columns")
    for name, least, most in zip(state_names(agent.state_names, len(low)), low, high, strict=True):
        say(f"  {name}, logged from {least:.6g} to {most:.6g}")
    action = agent.predict(low[None])
    width = controls(action, agent.levels).shape[1]
    names = ", ".join(action_names(agent.action_names, width))
    if action.ndim == 2:
        say(f"Output: (n, {width}), in the log's units, with the columns {names}")
        return
    say(f"Output: (n,) indices of the levels of {names}")
    for index, level in enumerate([] if agent.levels is None else agent.levels):
        say(f"  {index} means {describe_action(level)}")
