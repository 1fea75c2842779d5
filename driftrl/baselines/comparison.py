"""A sweep, from start to finish: its results.csv and its report.html."""

import os
from collections.abc import Callable, Iterable

from driftrl.baselines.ledger import Ledger
from driftrl.baselines.report import write_report
from driftrl.baselines.results import Result
from driftrl.baselines.running import Runner
from driftrl.baselines.sweep import Sweep
from driftrl.baselines.trial import forget_dataset

REPORT = "report.html"


def compare(
    sweep: Sweep,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    again: Iterable[str] = (),
    on_result: Callable[[Result], None] = lambda result: None,
) -> list[Result]:
    """Run the sweep, and write results.csv and report.html into the folder `out`.

    Each result is stored as it arrives. One that the folder holds already is reused, unless its
    agent is named in `again`. `jobs` is the number of processes: one for each core, up to 8.
    """
    again = [again] if isinstance(again, str) else list(again)
    if unknown := set(again) - {contender.name for contender in sweep.contenders}:
        raise ValueError(f"cannot run {min(unknown)!r} again: it is not among this sweep's agents")
    ledger = Ledger(out, again)
    (ledger.folder / REPORT).unlink(missing_ok=True)  # it describes the last sweep
    results = sweep.run(Runner(jobs, ledger, on_result))
    write_report(sweep, results, ledger.folder / REPORT)
    forget_dataset()
    return results
