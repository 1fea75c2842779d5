"""The commands that need torch, beside a fresh Python that imports d3rlpy."""

from benchmarks.speed.table import Row
from benchmarks.speed.timing import command, python

COLUMNS = "--time time --episode episode --state angle --state speed --action u"


def rows(smoke):
    floor = "importing d3rlpy", python("-c", "import d3rlpy")
    for runs, report in [(30, "")] if smoke else [(300, " --report fit.html"), (10_000, "")]:
        command(f"collect --env Pendulum --runs {runs} --out log.csv")
        ours = command(f"inspect log.csv {COLUMNS}")
        yield Row(f"driftrl inspect, {runs:,} runs in a CSV", ours, *floor)
        ours = command(f"fit log.csv {COLUMNS} --reward reward --horizon 1 --out agent.d3{report}")
        yield Row(f"driftrl fit{report}, {runs:,} runs in a CSV", ours, *floor)
    for suffix in (".csv",) if smoke else (".csv", ".pt2", ".onnx"):
        yield Row(f"driftrl export to {suffix}", command(f"export agent.d3 policy{suffix}"), *floor)
    options = "--eta 0.1 --seeds 1" + " --agents lspi --runs 30" * smoke
    yield Row(f"driftrl compare {options}", command(f"compare {options} --jobs 1"), *floor)
