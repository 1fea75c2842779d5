"""`driftrl fit`: from a log to a policy and a verdict on it."""

from pathlib import Path
from typing import Annotated

from typer import Option

from driftrl.cli.inspect import Horizon, Reward, show_inspection
from driftrl.cli.output import say, working
from driftrl.cli.paths import check_outputs
from driftrl.cli.reading import Source, reading_a_log


@reading_a_log
def fit(
    source: Source,
    out: Annotated[Path, Option(help="The agent to write, like motor.d3.", show_default=False)],
    reward: Reward = None,
    horizon: Horizon = None,
    report: Annotated[Path | None, Option(help="An HTML report to write.")] = None,
    seed: Annotated[int, Option(min=0, help="Equal seeds give equal policies.")] = 0,
) -> None:
    """Learn a policy from a log, and judge it against the controller in the log.

    It runs the checks of `inspect` first, and refuses a log that fails them. For a large
    folder, those and the verdict rest on a sample.
    """
    check_outputs(source.file, out, report)
    if not source.is_dataset and (not reward or horizon is None):
        raise ValueError("to fit a table, give --reward and --horizon")
    from driftrl.datasets.folder import in_memory

    log = in_memory(whole := source.read(reward, horizon))
    inspection = show_inspection(log)
    if not inspection.usable:
        causes = " ".join(f.text for f in inspection.findings if f.grade == "stop")
        raise ValueError(f"no policy was made, since the log cannot support one. {causes}")

    from driftrl.agents import config_for
    from driftrl.datasets import DiffusionDataset
    from driftrl.evaluation import assess
    from driftrl.evaluation.fit_report import remarks, write_fit_report

    config = config_for(log)(seed=seed)
    agent, data = config.create(), DiffusionDataset(log)
    with working("Fitting"):
        agent.fit(whole, show_progress=False)
    say("\n".join(["", str(agent.summary), *remarks(log, agent)]))
    with working("Assessing"):
        verdict = assess(config, data)
    say(f"\n{verdict}\n")
    agent.save(out)
    say(f"Wrote {out}")
    if report:
        write_fit_report(report, log, agent, inspection, verdict)
        say(f"Wrote {report}")
