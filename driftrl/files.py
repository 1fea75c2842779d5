"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` leads to, which must lie in a folder and not be one."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    return target


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds.

    It has the target's name, in a scratch folder beside it, so writers that go by the suffix work
    and the file gets the usual permissions. A file that is replaced keeps its own.
    """
    target = writable(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".driftrl-") as scratch:
        draft = Path(scratch, Path(path).name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
