"""A folder that remembers every finished trial, so that a sweep never repeats or mixes work."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from driftrl.baselines.portraits import Curves
from driftrl.baselines.results import Result, read_results, write_results

RESULTS, JOURNAL = "results.csv", "journal.jsonl"


class Ledger:
    """results.csv holds the trials of the present sweep, and the journal those of every sweep.

    Results of the agents named in `again` are not reused.
    """

    def __init__(self, folder: str | os.PathLike[str], again: Iterable[str] = ()) -> None:
        self.folder, self.again = Path(folder), set(again)
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"cannot write into {folder}: it is a file, not a folder")
        table = read_results(self.folder / RESULTS) if (self.folder / RESULTS).exists() else []
        self.folder.mkdir(parents=True, exist_ok=True)
        self._known = {result.key: result for result in self._journal()}
        for result in table:  # a results.csv that came without its journal
            if result.key not in self._known:
                self._remember(result)
        self._present: dict[str, Result | None] = {}

    @property
    def results(self) -> list[Result]:
        """Those of the present sweep, in the order in which it asked for them."""
        return [result for result in self._present.values() if result]

    def recall(self, key: str) -> Result | None:
        """Enter a trial in the present sweep, with its result if it has succeeded before."""
        known = self._known.get(key)
        usable = known and not known.error and known.agent not in self.again
        self._present[key] = replace(known, reused=True) if known and usable else None
        return self._present[key]

    def record(self, result: Result) -> None:
        self._remember(result)
        self._present[result.key] = result
        self.write()

    def write(self) -> None:
        write_results(self.results, self.folder / RESULTS)

    def _remember(self, result: Result) -> None:
        self._known[result.key] = result
        with (self.folder / JOURNAL).open("a", encoding="utf-8") as file:
            # The line break comes first, to end a line that a kill cut short.
            file.write("\n" + json.dumps(asdict(result), default=np.ndarray.tolist))

    def _journal(self) -> Iterable[Result]:
        path = self.folder / JOURNAL
        for line in path.read_text("utf-8").splitlines() if path.exists() else ():
            with suppress(json.JSONDecodeError):
                fields = json.loads(line)
                if curves := fields["curves"]:
                    fields["curves"] = Curves(**{k: v and np.array(v) for k, v in curves.items()})
                yield Result(**fields)
