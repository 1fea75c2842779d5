"""A measurement beside its peer, and the file and the table that hold them."""

import csv
from typing import NamedTuple


class Row(NamedTuple):
    case: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None  # the most that ours / theirs should be
    unit: str = "s"

    def cells(self, area):
        ratio, stated = self.ours / self.theirs, self.target is not None
        return {
            "area": area,
            "case": self.case,
            "unit": self.unit,
            "ours": f"{self.ours:.3g}",
            "peer": self.peer,
            "theirs": f"{self.theirs:.3g}",
            "ratio": f"{ratio:.3g}",
            "target": f"{self.target:g}" if stated else "",
            "met": ("yes" if ratio <= self.target else "no") if stated else "",
        }


def store(rows, path, areas):
    """Replace the file's rows of one area, and keep the areas in the given order."""
    others = []
    if path.exists():
        with path.open(newline="") as file:
            others = [row for row in csv.DictReader(file) if row["area"] != rows[0]["area"]]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for area in areas for row in others + rows if row["area"] == area)


def markdown(rows):
    lines = [["case", "ours", "peer", "its cost", "ratio", "target"], ["---"] * 6]
    for row in rows:
        ours, theirs = (_amount(float(row[side]), row["unit"]) for side in ("ours", "theirs"))
        target = row["target"] and f"{row['target']}: {'met' if row['met'] == 'yes' else 'missed'}"
        lines.append([row["case"], ours, row["peer"], theirs, row["ratio"], target])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _amount(value, unit):
    for prefix, size in ("", 1), ("m", 1e-3), ("µ", 1e-6):
        if value >= size or unit != "s":
            return f"{value / size:.3g} {prefix}{unit}"
    return f"{value * 1e9:.3g} ns"
