"""Reading a saved model. Nothing is unpickled."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bornbench.errors import InputError


def read_arrays(path: str | Path, *names: str) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as saved:
            return {name: saved[name] for name in names}
    except (OSError, EOFError, ValueError, TypeError, KeyError, BadZipFile) as error:
        raise InputError(
            f"Cannot read {', '.join(names)} from {path}. Give the model.npz that this model saved."
        ) from error
