"""Lets long training go on from where it was stopped. Outside `checkpoints_in` it does nothing."""

import logging
import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

# (folder, seconds between saves)
_setting: ContextVar[tuple[Path, float] | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints_in(folder: str | Path, seconds: float = 20) -> Iterator[None]:
    """The folder must belong to one set of settings and data. The harness gives each run one."""
    token = _setting.set((Path(folder), seconds))
    try:
        yield
    finally:
        _setting.reset(token)


class Checkpoint:
    """The named arrays of one stage of training."""

    def __init__(self, stage: str) -> None:
        folder, self._seconds = _setting.get() or (None, 0.0)
        self._file = folder and folder / f"{stage}.npz"
        self._saved_at = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        import numpy as np

        if not (self._file and self._file.exists()):
            return None
        try:
            with np.load(self._file) as stored:
                arrays = dict(stored)
        except (zipfile.BadZipFile, EOFError, ValueError):  # as after a power cut
            return None
        logging.getLogger(__name__).info("Resumed from a checkpoint; times cover the rest only.")
        return arrays

    def due(self) -> bool:
        return bool(self._file) and time.monotonic() - self._saved_at >= self._seconds

    def save(self, **arrays: Any) -> None:
        import numpy as np

        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}.npz")
            try:
                np.savez(draft, allow_pickle=False, **arrays)
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)  # on a full disk
            self._saved_at = time.monotonic()
