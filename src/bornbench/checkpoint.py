"""Lets long training go on from where it was stopped. Outside `checkpoints_in` it does nothing."""

import logging
import os
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class _Saving:
    folder: Path | None = None
    seconds: float = 0.0  # between saves
    closed: Counter[str] = field(default_factory=Counter)
    earlier_seconds: float = 0.0


_saving: ContextVar[_Saving | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints_in(folder: str | Path, seconds: float = 20) -> Iterator[None]:
    """Make all training in this block save itself, and resume from what it finds.

    Args:
        folder: It must belong to one program, settings and data. The harness gives each run one.
        seconds: Between saves.
    """
    token = _saving.set(_Saving(Path(folder), seconds))
    try:
        yield
    finally:
        _saving.reset(token)


def earlier_seconds() -> float:
    """The time that the training resumed so far had taken before it was stopped."""
    return (_saving.get() or _Saving()).earlier_seconds


def add_earlier_seconds(seconds: float) -> None:
    """Count the time that a resumed training had taken."""
    (_saving.get() or _Saving()).earlier_seconds += seconds


class Checkpoint:
    """The named arrays of one training."""

    def __init__(self, name: str) -> None:
        self._name, self._saving = name, _saving.get() or _Saving()
        folder, before = self._saving.folder, self._saving.closed[name]
        self._file = folder and folder / (f"{name}_{before}.npz" if before else f"{name}.npz")
        self._saved_at = time.monotonic()

    def close(self) -> None:
        """The next checkpoint of this name is another training's, and gets a file of its own."""
        self._saving.closed[self._name] += 1

    def load(self) -> dict[str, Any] | None:
        import numpy as np

        if not (self._file and self._file.exists()):
            return None
        try:
            with np.load(self._file) as stored:
                arrays = dict(stored)
        except (zipfile.BadZipFile, EOFError, ValueError):  # as after a power cut
            return None
        logging.getLogger(__name__).info("Resumed from a checkpoint.")
        return arrays

    def due(self) -> bool:
        return bool(self._file) and time.monotonic() - self._saved_at >= self._saving.seconds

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
