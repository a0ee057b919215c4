"""An array that is computed once, however many jobs ask for it at the same time."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bornbench.errors import InputError
from bornbench.formats import containers


def cached(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """What the .npz at `path` holds. If it is missing or damaged, `compute()` replaces it."""
    if (found := _read(path)) is not None:
        return found
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if (found := _read(path)) is None:
                found, unfinished = compute(), path.with_suffix(".part")
                with unfinished.open("wb") as stream:
                    np.savez(stream, values=found)
                unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"The cache {path.parent.absolute()} cannot be written: {error.strerror}. "
            "Name another folder with data.cache_dir."
        ) from None
    return found


def _read(path: Path) -> np.ndarray | None:
    try:
        with zipfile.ZipFile(path) as archive:  # it checks the CRC
            return containers.read_array(archive.read("values.npy")).copy()
    except (*containers.UNREADABLE, KeyError, ValueError):
        return None
