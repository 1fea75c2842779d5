"""`driftrl envs`: list the benchmark suite."""

import inspect

from rich.console import Console
from rich.table import Table

from driftrl.envs import SUITE


def envs() -> None:
    """List the benchmark envs, with their default sizes and their parameters."""
    table = Table(box=None, caption="Every env also takes eta, beta and horizon.", leading=1)
    for heading in "env", "states", "actions":
        table.add_column(heading, no_wrap=True)
    table.add_column("task and parameters")
    for env_id, build in SUITE.items():
        model = build()
        controls = model.action_range.shape[1]
        actions = f"box of {controls}" if model.levels is None else f"{len(model.levels)} levels"
        task = (inspect.getmodule(build).__doc__ or "").partition("\n")[0]
        parameters = ", ".join(inspect.signature(build).parameters)
        table.add_row(env_id, str(model.dim), actions, f"{task}\n[dim]{parameters}")
    Console().print(table)
