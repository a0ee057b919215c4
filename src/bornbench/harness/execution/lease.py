"""How commands in one folder share it: who is alive, and who has claimed which job.

Each command has a scratch folder, named as the owner of its runs, and holds a lock beside it for
as long as it lives. The folder stays until none of those runs can still be RUNNING.
"""

import json
import platform
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bornbench.harness.execution import spool

_RUNNING = Path("outputs", ".running")
_CLAIMS = "claims"  # a line "+name" for each claim, and "-name" when it ends
_ORIGIN = "origin.json"
_SCRATCH = "scratch-"
_VERSION = 1


class Lease:
    """A live command's scratch folder, and the jobs that it has claimed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.owner = folder, folder.name

    def claim(self, names: Iterable[str]) -> set[str]:
        """Those of the names that no other live command holds, which are now ours."""
        free = set(names)
        with _turn():
            for other in _RUNNING.glob("*/"):
                if other.name == self.owner:
                    continue
                if is_alive(other.name):
                    free -= _claims(other)
                else:
                    spool.rescue(other)
            self._note("+", free)
        return free

    def release(self, name: str) -> None:
        self._note("-", [name])

    def _note(self, sign: str, names: Iterable[str]) -> None:
        with (self.folder / _CLAIMS).open("a") as claims:
            claims.writelines(f"{sign}{name}\n" for name in names)


@contextmanager
def lease() -> Iterator[Path]:
    """A scratch folder that is removed afterwards, by the next command if this one is killed."""
    with owning(_SCRATCH) as held:
        try:
            yield held.folder
        finally:
            forget(held.owner)


@contextmanager
def owning(prefix: str) -> Iterator[Lease]:
    """For a command that makes runs. Its folder stays until `forget` is called."""
    folder = _RUNNING.absolute() / f"{prefix}{uuid.uuid4().hex}"
    _RUNNING.mkdir(parents=True, exist_ok=True)
    with FileLock(_lock_of(folder)):
        folder.mkdir()
        origin = {"host": platform.node(), "path": str(folder), "inode": folder.stat().st_ino}
        (folder / _ORIGIN).write_text(json.dumps({"version": _VERSION, **origin}))
        yield Lease(folder)


def is_alive(owner: str) -> bool:
    """Whether that command still holds its lock."""
    return _is_held(_lock_of(_RUNNING / Path(owner).name))


def ended() -> list[str]:
    """The owners that no longer work here. What they computed and did not log is spooled."""
    if not any(_RUNNING.glob("*/")):
        return []
    with _turn():
        folders = [folder for folder in _RUNNING.glob("*/") if not is_alive(folder.name)]
        for folder in folders:
            spool.rescue(folder)
    for folder in folders:
        if folder.name.startswith(_SCRATCH):
            forget(folder.name)
    return [folder.name for folder in folders]


def may_live_elsewhere(owner: str) -> bool:
    """A copy of a working folder has the scratch folder but not the lock, and so looks dead."""
    folder = _RUNNING / owner
    try:
        origin = json.loads((folder / _ORIGIN).read_bytes())
        if origin["inode"] == folder.stat().st_ino:
            return False
    except (FileNotFoundError, ValueError):  # it died before it made a run
        return False
    return origin["host"] != platform.node() or _is_held(_lock_of(Path(origin["path"])))


def forget(owner: str) -> None:
    """Remove the scratch folder and the lock of a command that has ended."""
    with _turn():
        shutil.rmtree(_RUNNING / owner, ignore_errors=True)
        _lock_of(_RUNNING / owner).unlink(missing_ok=True)


def _turn() -> FileLock:
    return FileLock(_RUNNING.with_name(".lock"))


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


def _is_held(lock: Path) -> bool:
    try:
        if lock.exists():
            with FileLock(lock, blocking=False):
                pass
    except (Timeout, PermissionError):
        return True
    return False


def _claims(folder: Path) -> set[str]:
    signs = {}
    with suppress(FileNotFoundError):
        signs = {line[1:]: line[0] for line in (folder / _CLAIMS).read_text().split()}
    return {name for name, sign in signs.items() if sign == "+"}
