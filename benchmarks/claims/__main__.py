"""Put the paper's claims to the test: python -m benchmarks.claims [name ...] [--redraw]

Each experiment replaces its own entry of figures.json, and its picture in docs/images/claims.
"""

import argparse
import importlib
import json
import re
import time
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.claims import common

NAMES = [
    "convergence",
    "norms",
    "stable_alpha",
    "sample_size",
    "step_size",
    "projection",
    "splitting",
    "small_beta",
    "ablation",
]
FIGURES = Path(__file__).with_name("figures.json")
PICTURES = Path(__file__).parents[2] / "docs" / "images" / "claims"


def load():
    return json.loads(FIGURES.read_text()) if FIGURES.exists() else {}


def store(name, entry):
    """Keep four digits, and each list of numbers on one line. A failed fit is null."""
    rounded = json.loads(
        json.dumps(load() | {name: entry}),
        parse_float=lambda text: float(f"{float(text):.4g}"),
        parse_constant=lambda text: None,
    )
    text = json.dumps(rounded, indent=1)
    FIGURES.write_text(re.sub(r'\[[^][{"]*]', lambda m: "".join(m[0].split()), text) + "\n")


def save(figure, path):
    """With a palette, which makes the file about a third of the size."""
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--redraw", action="store_true", help="use the stored figures")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no experiment {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    for name in args.names or NAMES:
        experiment = importlib.import_module(f"benchmarks.claims.{name}")
        if not args.redraw:
            start = time.process_time()
            figures = experiment.measure()
            store(name, {"cpu_seconds": round(time.process_time() - start), "figures": figures})
        entry, figure = load()[name], Figure(layout="constrained")
        getattr(experiment, "draw", common.draw)(figure, entry["figures"])
        save(figure, PICTURES / f"{name}.png")
        print(f"\n{name} ({entry['cpu_seconds']} CPU seconds)")
        print(getattr(experiment, "table", common.table)(entry["figures"]), flush=True)


if __name__ == "__main__":
    main()
