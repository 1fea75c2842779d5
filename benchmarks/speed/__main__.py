"""Time each area, replace its rows in benchmarks/speed.csv, and print them as Markdown.

Times are CPU time with one BLAS and torch thread, so other work on the computer matters little.
A ratio is ours over the peer's: lower is better, and a target is the most that it should be.
"""

import argparse
import os
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path

from benchmarks.speed.table import markdown, store

AREAS = ("envs", "truth", "data", "startup", "agent", "scale", "commands")


def measure(area, smoke):
    """The area's rows. It runs in a scratch folder, and what libraries print is dropped."""
    module, rows = import_module(f"{__package__}.{area}"), []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), redirect_stdout(None):
        for row in module.rows(smoke):
            rows.append(row.cells(area))
            print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    return rows


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"among {', '.join(AREAS)}; all by default")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, and no file is written")
    options = parser.parse_args()
    if unknown := sorted({*options.areas} - {*AREAS}):
        parser.error(f"there is no area {unknown[0]!r}; choose from {', '.join(AREAS)}")
    for library in "OMP", "OPENBLAS", "MKL":  # before NumPy is imported; commands inherit these
        os.environ[f"{library}_NUM_THREADS"] = "1"
    for area in options.areas or AREAS:
        rows = measure(area, options.smoke)
        if not options.smoke:
            store(rows, Path(__file__).parents[1] / "speed.csv", AREAS)
        print(f"### {area}\n\n{markdown(rows)}\n", flush=True)


if __name__ == "__main__":
    main()
