"""Writing and reading a saved model. Nothing is unpickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bornbench.errors import InputError


def write_arrays(path: str | Path, arrays: Mapping[str, Any]) -> None:
    """As an `.npz` file of exactly this name."""
    with Path(path).open("wb") as file:  # given a name, NumPy would add .npz to it
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: str | Path, *names: str, **defaults: np.ndarray) -> dict[str, Any]:
    """The arrays of these names, and those of `defaults` where the file has none."""
    try:
        with np.load(path, allow_pickle=False) as saved:
            optional = {name: saved.get(name, array) for name, array in defaults.items()}
            return {name: saved[name] for name in names} | optional
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile) as error:
        what = f"{', '.join(names)} from {path}" if names else path
        raise InputError(
            f"Cannot read {what}. Give the model.npz that this model saved."
        ) from error
