"""`driftrl inspect`: can this log support a policy?"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from driftrl.cli.output import print_table, say
from driftrl.cli.reading import Source, reading_a_log

if TYPE_CHECKING:
    from driftrl.datasets import Log, LogFolder
    from driftrl.evaluation.inspection import Inspection

Reward = Annotated[
    str | None, Option(help="The reward rate: a column, or an expression like -(y - 1)^2.")
]
Horizon = Annotated[
    float | None, Option(help="How far ahead rewards count, 1/beta, in the log's unit of time.")
]


@reading_a_log
def inspect(source: Source, reward: Reward = None, horizon: Horizon = None) -> None:
    """Say whether a log can support a policy, and if not, what experiment to run.

    No reward is needed. Without --horizon, the states' own response time stands in for it.
    """
    show_inspection(source.read(reward, horizon), horizon is None and not source.is_dataset)


def show_inspection(log: Log | LogFolder, guess_horizon: bool = False) -> Inspection:
    from driftrl.evaluation.inspection import inspect_log

    if log.summary:
        say(f"{log.summary}\n")
    inspection = inspect_log(log, guess_horizon=guess_horizon)
    if guess_horizon:
        say("No --horizon given: the states' own response time stands in for it.\n")
    print_table(inspection.table)
    say(f"\n{inspection.conclusion}")
    for step in inspection.advice:
        say(f"- {step}")
    return inspection
