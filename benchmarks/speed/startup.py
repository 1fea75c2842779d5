"""The commands that need no torch, beside a fresh Python that imports what they cannot avoid."""

from benchmarks.speed.table import Row
from benchmarks.speed.timing import command, python


def rows(smoke):
    floor = "importing gymnasium", python("-c", "import gymnasium")
    yield Row("import driftrl", python("-c", "import driftrl"), *floor)
    floor = "importing gymnasium and typer", python("-c", "import gymnasium, typer")
    for line in "--help", "envs":
        yield Row(f"driftrl {line}", command(line), *floor)
    for runs in (20,) if smoke else (100, 10_000):
        for out in "log.h5", "log.csv":
            ours = command(f"collect --env Pendulum --runs {runs} --out {out}")
            yield Row(f"driftrl collect, {runs:,} runs to {out}", ours, *floor)
