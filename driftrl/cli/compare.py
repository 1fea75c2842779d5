"""`driftrl compare`: run the learners on the same simulated datasets."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from typer import Option

from driftrl.cli.lists import numbers, words
from driftrl.cli.output import print_table, say
from driftrl.cli.problems import make_env

if TYPE_CHECKING:
    from driftrl.baselines import Result, Sweep

ENV, ETAS, RUNS = "DoubleWell-v0", "0.1,0.01,0.001", "500"


def compare(
    env: Annotated[
        list[str] | None, Option(help="Envs that `driftrl envs` lists.", show_default=ENV)
    ] = None,
    eta: Annotated[
        list[str] | None, Option(help="Times between decisions.", show_default=ETAS)
    ] = None,
    agents: Annotated[
        list[str] | None,
        Option(
            help="Besides the default ones: iql, dau, fqi-trees, fqi-persistent, the online ppo, "
            "dqn and sac, all, or your own as file.py:name.",
            show_default="sobolev, sobolev-free, sobolev-paper, cql, nfq, fqi, lspi, plug-in",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Datasets for each env, eta and size.")] = 3,
    runs: Annotated[
        list[str] | None, Option(help="Trajectories in a dataset.", show_default=RUNS)
    ] = None,
    search: Annotated[
        bool, Option("--search", help="Tune each rival on the true regret first.")
    ] = False,
    beta: Annotated[float | None, Option(help="The discount rate; else the env's.")] = None,
    param: Annotated[
        list[str] | None, Option(help="NAME=VALUE for the envs, like actions=continuous.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Processes.", show_default="one a core, up to 8")
    ] = None,
    out: Annotated[
        Path, Option(help="The folder to write into. Results that it holds are reused.")
    ] = Path("comparison"),
    again: Annotated[
        list[str] | None, Option(help="Agents whose earlier results are not to be reused.")
    ] = None,
) -> None:
    """Compare the agent with its rivals, on problems whose optimum is known.

    Give several values with commas, as in --eta 0.1,0.01, or repeat the option.
    """
    etas = list(dict.fromkeys(numbers("--eta", eta or [ETAS])))
    sizes = list(dict.fromkeys(numbers("--runs", runs or [RUNS])))
    if not all(size.is_integer() for size in sizes):
        raise ValueError(f"--runs takes whole numbers, got {','.join(runs or [])}")
    made = [
        [make_env(name, param or [], eta=step, beta=beta) for step in etas]
        for name in words(env or [ENV])
    ]
    from driftrl.baselines import Sweep, contenders

    problems = {envs[0].spec.id: envs for envs in made if envs}
    sweep = Sweep(problems, contenders(words(agents or [])), seeds, list(map(int, sizes)), search)
    results = _run(sweep, out, jobs, words(again or []))
    _print(sweep, results, out)
    if all(result.regret is None for result in results):
        raise RuntimeError("every run failed")


def _run(sweep: Sweep, out: Path, jobs: int | None, again: list[str]) -> list[Result]:
    from driftrl import baselines

    columns = "Fitting", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=len(sweep.searches) + len(sweep.trials))
        return baselines.compare(
            sweep, out, jobs=jobs, again=again, on_result=lambda _: progress.advance(task)
        )


def _print(sweep: Sweep, results: list[Result], out: Path) -> None:
    from driftrl.baselines.aggregates import regret_table
    from driftrl.baselines.comparison import REPORT
    from driftrl.baselines.ledger import RESULTS
    from driftrl.baselines.results import scored

    sizes = " or ".join(f"{size:,}" for size in sweep.sizes)
    for name in sweep.envs:
        say(f"\nRegret on {name}: 0 is optimal, 1 is random actions")
        say(f"Mean and standard error over {sweep.seeds} seed(s), with {sizes} runs each\n")
        print_table(regret_table([result for result in scored(results) if result.env == name]))
        if left_out := sweep.left_out(name):
            say(f"Not for this kind of action: {', '.join(left_out)}")
    for result in (result for result in results if result.error):
        say(f"Failed: {result.label}: {result.error}", err=True)
    if reused := sum(result.reused for result in results):
        say(f"\nReused {reused} of {len(results)} results from {out}; --again AGENT redoes them")
    say(f"\nWrote {out / RESULTS} and {out / REPORT}")
