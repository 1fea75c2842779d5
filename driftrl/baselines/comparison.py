"""A sweep, from start to finish: its results.csv and its report.html."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from driftrl.baselines.pictures import portrait_picture, regret_picture
from driftrl.baselines.results import Result, grouped, regret_table, write_results
from driftrl.baselines.sweep import Sweep
from driftrl.evaluation.pages import Section, write_page

RESULTS, REPORT = "results.csv", "report.html"


def compare(
    sweep: Sweep,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    """Run the sweep, and write results.csv and report.html into the folder `out`.

    results.csv is rewritten after each result, so an interrupted sweep keeps what it finished.
    `jobs` is the number of processes: by default one for each core, up to 8.
    """
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"cannot write into {out}: it is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    for result in sweep.run(jobs):
        results.append(result)
        write_results(results, folder / RESULTS)
        if len(results) == 1:
            (folder / REPORT).unlink(missing_ok=True)  # it describes the results just replaced
        on_result(result)
    write_page(folder / REPORT, "Offline learners compared", _sections(sweep, results))
    return results


def _sections(sweep: Sweep, results: Sequence[Result]) -> list[Section]:
    by_env = grouped(results, lambda result: result.env)
    sections = [_regret(sweep, name, own) for name, own in by_env.items()]
    if failures := [[result.label, result.error] for result in results if result.error]:
        sections.append(Section("Failed runs", table=[["run", "cause"], *failures]))
    agents = [[contender.name, contender.description] for contender in sweep.contenders]
    sections.append(Section("The agents", table=[["agent", "method"], *agents]))
    return sections + [_portraits(name, own) for name, own in by_env.items()]


def _regret(sweep: Sweep, name: str, results: Sequence[Result]) -> Section:
    paragraphs = [
        "A regret of 0 is optimal, and 1 is as poor as the uniformly random actions in the log. "
        f"The table gives the mean and its standard error over {sweep.seeds} seed(s). For each "
        f"seed and eta, all agents learn from the same {sweep.runs:,} runs, with a discount rate "
        f"of {results[0].beta:g}."
    ]
    if left_out := sweep.left_out(name):
        paragraphs.append(f"Not for this kind of action: {', '.join(left_out)}.")
    scored = any(result.regret is not None for result in results)
    pictures = [regret_picture(results)] if scored else []
    return Section(f"Regret on {name}", paragraphs, regret_table(results), pictures)


def _portraits(name: str, results: Sequence[Result]) -> Section:
    by_eta = [
        {result.agent: result.portrait for result in own if result.portrait}
        for own in grouped(results, lambda result: result.eta).values()
    ]
    about = (
        "From the first seed, over the central 99% of the logged states. v is the mean of an "
        "agent's Q over uniformly random actions, and q = (Q - v) / eta is an action's advantage "
        "per unit of time."
    )
    pictures = [portrait_picture(portraits) for portraits in by_eta if portraits]
    return Section(f"What was learnt on {name}", [about], pictures=pictures)
