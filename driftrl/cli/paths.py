"""What a command's paths name, and whether it can write them, before it starts its work."""

from pathlib import Path

from driftrl.files import writable


def is_dataset(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5")


def check_outputs(source: Path | None, *outputs: Path | None) -> None:
    taken = {source: "the input"} if source else {}
    for path in filter(None, outputs):
        writable(path)
        for other, role in taken.items():
            if _same(path, other.expanduser()):
                raise ValueError(f"writing {path} would overwrite {role}; choose another name")
        taken[path] = "the other output"


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
