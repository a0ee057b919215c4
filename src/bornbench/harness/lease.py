"""A lock that lasts as long as a sweep does, so that others can tell when it was killed."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_RUNNING = Path("outputs", ".running")


@contextmanager
def lease() -> Iterator[Path]:
    """A scratch folder, whose name stands for this sweep. Those of dead sweeps are cleared."""
    _RUNNING.mkdir(parents=True, exist_ok=True)
    for folder in _RUNNING.glob("*/"):
        if not is_alive(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
    folder = _RUNNING.resolve() / uuid.uuid4().hex
    try:
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)


def is_alive(owner: str) -> bool:
    lock = _RUNNING / f"{Path(owner).name}.lock"
    try:
        with FileLock(lock, blocking=False):
            lock.unlink(missing_ok=True)
    except Timeout:
        return True
    return False
