"""The page that a comparison writes."""

import os
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftrl.baselines.aggregates import LEAST_REGRET, regret_table, summary_table
from driftrl.baselines.charts import Charts
from driftrl.baselines.pictures import portrait_picture
from driftrl.baselines.portraits import Sitting
from driftrl.baselines.results import Result, grouped, scored
from driftrl.baselines.sweep import Sweep
from driftrl.evaluation.pages import Picture, Section, picture, write_page


def write_report(sweep: Sweep, results: Sequence[Result], path: str | os.PathLike[str]) -> None:
    scores = scored(results)
    charts, by_env = Charts(scores), grouped(scores, lambda result: result.env)
    sections = [_overall(scores, charts)]
    sections += [_regret(sweep, name, own, charts) for name, own in by_env.items()]
    if failures := [[result.label, result.error] for result in results if result.error]:
        sections.append(Section("Failed runs", table=[["run", "cause"], *failures]))
    agents = [[contender.name, contender.description] for contender in sweep.contenders]
    sections.append(Section("The agents", table=[["agent", "method"], *agents]))
    if picks := [[result.label] for result in scores if result.setting and result.seed == 0]:
        about = "Each was picked on the true regret, on a dataset that is not scored."
        sections.append(Section("The settings that won their search", [about], [["run"], *picks]))
    sections += [_portraits(sweep, name, own) for name, own in by_env.items()]
    write_page(path, "Offline learners compared", sections)


def _overall(results: Sequence[Result], charts: Charts) -> Section:
    paragraphs = [
        "A regret of 0 is optimal, and 1 is as poor as the uniformly random actions in the log.",
        "A problem is one env at one eta, with one size of log. These figures are geometric means "
        "over problems of the mean over seeds, with 95% intervals from resampling the seeds. "
        "Ratios use the problems that both agents have. Here and in the charts a failed run "
        f"counts as a regret of 1, and a regret below {LEAST_REGRET:g} as that much.",
    ]
    timed = any(result.cpu_seconds is not None for result in results)
    title = "Regret against the time of a fit"
    pictures = [_chart(charts, charts.against_time, results, title)] if timed else []
    return Section("Overall", paragraphs, summary_table(results), pictures)


def _regret(sweep: Sweep, name: str, results: Sequence[Result], charts: Charts) -> Section:
    paragraphs = [
        f"The table gives the mean and its standard error over {sweep.seeds} seed(s), at a "
        f"discount rate of {results[0].beta:g}. For each seed, all offline agents learn from the "
        "same log, and an online one takes as many env steps as that log holds."
    ]
    if left_out := sweep.left_out(name):
        paragraphs.append(f"Not for this kind of action: {', '.join(left_out)}.")
    pictures = [
        _chart(charts, charts.against_eta, own, f"Regret against eta, with {runs:,} runs")
        for runs, own in grouped(results, lambda result: result.runs).items()
        if runs == max(sweep.sizes)
    ]
    pictures += [
        _chart(charts, charts.against_data, own, f"Regret against data, at eta {eta:g}")
        for eta, own in grouped(results, lambda result: result.eta).items()
        if len(sweep.sizes) > 1
    ]
    return Section(f"Regret on {name}", paragraphs, regret_table(results), pictures)


def _chart(
    charts: Charts,
    kind: Callable[[Axes, Sequence[Result]], None],
    results: Sequence[Result],
    title: str,
) -> Picture:
    def draw(figure: Figure) -> None:
        kind(figure.subplots(), results)
        charts.legend(figure)

    return picture(draw, (8.0, 4.6), f"{title}; lower is better. Bars are 95% intervals.")


def _portraits(sweep: Sweep, name: str, results: Sequence[Result]) -> Section:
    pictures = []
    for problem in (problem for problem in sweep.problems if problem.name == name):
        if learnt := {r.name: r.curves for r in results if r.curves and r.eta == problem.eta}:
            sitting = Sitting.of(problem.env, problem.dataset(max(sweep.sizes), 0).log)
            pictures.append(portrait_picture(sitting, learnt))
    about = (
        "From the first seed, over the central 99% of the logged states. v is the mean of an "
        "agent's Q over uniformly random actions, and q = (Q - v) / eta is an action's advantage "
        "per unit of time."
    )
    return Section(f"What was learnt on {name}", [about], pictures=pictures)
