"""Arrays that a run has logged."""

import io
from typing import Any
from zipfile import BadZipFile

from bornbench.reports.runs import Run


def arrays_of(run: Run, file: str, *names: str) -> list[Any] | None:
    """None if the file is gone, damaged or without one of them."""
    if not (content := run.file(file)):
        return None
    import numpy as np

    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as saved:
            return [saved[name] for name in names]
    except (BadZipFile, EOFError, KeyError, ValueError):
        return None
