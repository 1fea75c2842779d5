"""A Log in one HDF5 file: a dataset per column, and the rest as JSON."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from gymnasium.spaces import Box, Discrete

from driftrl.datasets import checks
from driftrl.datasets.log import ROW_COLUMNS, Log, is_constant
from driftrl.datasets.summary import ReadingSummary
from driftrl.envs.checks import finite, positive
from driftrl.files import atomic_path

FORMAT = "driftrl-dataset"
FORMAT_VERSION = 1

_ARRAYS = (*ROW_COLUMNS, "offsets", "absorbed", "levels")


def save_log(log: Log, path: str | os.PathLike[str]) -> None:
    """Write `log` to `path`. A failure leaves any old file whole."""
    with atomic_path(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        file.attrs["details"] = json.dumps(describe(log))
        for name in _ARRAYS:
            column = getattr(log, name)
            if column is not None:
                file[name] = column[:1] if is_constant(column) else column
                file[name].attrs["rows"] = len(column)


def load_log(path: str | os.PathLike[str]) -> Log:
    """Read a dataset that `save` wrote. No code in the file is run."""
    Path(path).open("rb").close()  # a missing or unreadable file gets Python's own error
    try:
        with h5py.File(path, "r") as file:
            if file.attrs.get("format") != FORMAT:
                raise ValueError("it was not written by a driftrl dataset's save")
            check_version(file.attrs["format_version"])
            arrays = {name: _read(file[name]) for name in _ARRAYS if name in file}
            return checked(Log(**arrays, **restore(json.loads(file.attrs["details"]))))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    except (OSError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"cannot load {path}: it is truncated, damaged or not a driftrl dataset ({error})"
        ) from None


def check_version(version: int) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"the dataset has format version {version} and this release reads version "
            f"{FORMAT_VERSION}; upgrade driftrl"
        )


def describe(log: Log) -> dict[str, Any]:
    """The fields of a Log that are not arrays, as JSON values."""
    space = log.action_space
    return {
        "beta": log.beta,
        "action_space": (
            {"low": space.low.tolist(), "high": space.high.tolist(), "dtype": str(space.dtype)}
            if isinstance(space, Box)
            else {"n": int(space.n)}
        ),
        "state_names": log.state_names,
        "action_names": log.action_names,
        "provenance": dict(log.provenance),
        "summary": log.summary and asdict(log.summary),
    }


def restore(details: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `describe`, as keyword arguments of Log."""
    space, summary = details["action_space"], details["summary"]
    names = {key: details[key] and tuple(details[key]) for key in ("state_names", "action_names")}
    return {
        "beta": positive("beta", details["beta"]),
        "action_space": Discrete(space["n"]) if "n" in space else _box(**space),
        "provenance": details["provenance"],
        "summary": summary and ReadingSummary(**{**summary, "notes": tuple(summary["notes"])}),
        **names,
    }


def _box(low: list[float], high: list[float], dtype: Any) -> Box:
    return Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)


def _read(stored: h5py.Dataset) -> Any:
    column, rows = stored[()], stored.attrs["rows"]
    return column if len(column) == rows else np.broadcast_to(column, (rows, *column.shape[1:]))


def checked(log: Log) -> Log:
    """`log`, unless the file was changed after it was written."""
    rows = int(log.offsets[-1])
    for name in ROW_COLUMNS:
        column = getattr(log, name)
        if column is not None:
            checks.shaped(name, column, (rows, *column.shape[1:]))
            finite(name, column[:1] if is_constant(column) else column)
    if not np.array_equal(np.flatnonzero(log.steps <= 0) + 1, log.offsets[1:]):
        raise ValueError("it is damaged: its time steps do not match its episodes")
    return log
