"""An account of what reading a table kept, left out and decided."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingSummary:
    """What `read_log` found; `str` gives it as a few lines to print.

    Every row is accounted for: rows = transitions + runs + incomplete_rows + lone_rows.
    """

    rows: int  # rows of data, wholly empty ones aside
    runs: int
    transitions: int
    gaps: int  # pauses in time that ended a run
    missing_cells: int
    incomplete_rows: int  # left out, because a cell is missing
    lone_rows: int  # left out, because no neighbour makes a transition with them
    empty_rows: int
    actions: str  # the levels or bounds, and whether they were stated or chosen
    notes: tuple[str, ...] = ()  # anything else that was skipped or decided

    def __str__(self) -> str:
        lines = [
            f"Rows read: {self.rows:,}; runs: {self.runs:,}; transitions: {self.transitions:,}",
            f"Gaps in time: {self.gaps:,}; missing cells: {self.missing_cells:,}",
        ]
        left_out = {
            "with a missing cell": self.incomplete_rows,
            "alone in their run": self.lone_rows,
            "empty": self.empty_rows,
        }
        if counts := [f"{count:,} {why}" for why, count in left_out.items() if count]:
            lines.append(f"Rows left out: {', '.join(counts)}")
        return "\n".join([*lines, f"Actions: {self.actions}", *self.notes])
