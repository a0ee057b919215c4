"""One job as a Ray task. Its files come and go through the object store."""

import os
import pickle
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.harness.config.sources import is_installed
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.launchers.mirror import Mirror
from bornbench.harness.execution.launchers.node import Node, Order

_PIECE_BYTES = 2**24


class Upload:
    """A file on its way to another machine.

    Args:
        file: It is read at once.
        name: Where it goes within the folder that receives it.
        checkpoint: Whether that is the job's folder of checkpoints.
        shared: Put a large one in the object store, once for all tasks. That is for the driver:
            what a task puts there belongs to its process, and can be lost before it is fetched.
    """

    def __init__(
        self, file: Path, name: str = "", *, checkpoint: bool = False, shared: bool = False
    ) -> None:
        import ray

        self.name, self.checkpoint = name or file.name, checkpoint
        with file.open("rb") as stream:
            # Ray hands an array over with no copy.
            self._head = np.frombuffer(stream.read(2**14 if shared else -1), np.uint8)
            self._rest = list(map(ray.put, iter(lambda: stream.read(_PIECE_BYTES), b"")))

    def save(self, file: Path, scratch: Path) -> None:
        """The draft is kept in `scratch`, since a job may count the files beside this one."""
        import ray

        file.parent.mkdir(parents=True, exist_ok=True)
        draft = scratch / f"{uuid.uuid4().hex}.part"
        with draft.open("wb") as stream:
            stream.write(self._head.data)
            stream.writelines(map(ray.get, self._rest))
        draft.replace(file)


@dataclass(frozen=True)
class Parcel:
    """What a job needs from the driver."""

    sweep: str
    ledger: Any  # the actor that counts what is spent
    files: Mapping[Path, Upload]  # by the driver's path
    blanks: Sequence[Path]  # not read, but counted: frames are chosen by their place in a folder
    homes: dict[Path, Path]  # the absolute paths among the job's arguments, without `~`


@cache
def _workplace(sweep: str, ledger: Any) -> tuple[Node, Mirror]:
    """Ray gives a process many tasks in turn. A fork would inherit Ray's threads."""
    import ray

    return Node(lambda *cost: ray.get(ledger.__call__.remote(*cost)), fork=False), Mirror(sweep)


def run_order(order: Order, parcel: Parcel) -> Iterator[list[Any]]:
    """Yields messages and uploads, with the outcome last. A text is this node's refusal."""
    node, mirror = _workplace(parcel.sweep, parcel.ledger)
    _unpack(order, parcel, mirror)
    if refusal := order.refusal():
        yield [refusal]
        return
    try:
        job = mirror.adapted(pickle.loads(order.job), parcel.homes)
    except InputError as error:
        yield [Outcome(error=str(error))]
        return
    folder, sent = mirror.root / uuid.uuid4().hex, dict(_checkpoints(job.checkpoints))
    try:
        for news in node.run(order, job, folder):
            saved = dict(_checkpoints(job.checkpoints))
            uploads = [Upload(f, checkpoint=True) for f in saved if saved[f] != sent.get(f)]
            sent = saved
            if news and isinstance(news[-1], Outcome):
                files = filter(Path.is_file, folder.rglob("*"))
                uploads += [Upload(file, str(file.relative_to(folder))) for file in files]
                yield [*uploads, *news[:-1], _as_at_home(news[-1], str(mirror.root))]
            elif uploads or news:
                yield [*uploads, *news]
    finally:
        for scratch in folder, job.checkpoints:
            shutil.rmtree(scratch, ignore_errors=True)


def _unpack(order: Order, parcel: Parcel, mirror: Mirror) -> None:
    for file, upload in parcel.files.items():
        if not ((copy := mirror.of(file)).exists() and copy.stat().st_size):
            upload.save(copy, mirror.root)
    for file in parcel.blanks:
        (mirror.folder(file.parent) / file.name).open("ab").close()
    os.chdir(mirror.folder(order.cwd))
    for entry in order.path:
        if str(mirror.of(entry)) not in sys.path and not is_installed(Path(entry)):
            sys.path.append(str(mirror.folder(entry)))


def _checkpoints(folder: Path) -> Iterator[tuple[Path, int]]:
    for file in folder.glob("*.npz"):
        if not Path(file.stem).suffix[1:].isdigit():  # else a draft, named after its process
            with suppress(FileNotFoundError):
                yield file, file.stat().st_mtime_ns


def _as_at_home(outcome: Outcome, root: str) -> Outcome:
    """Notes and errors name the user's files, not the copies."""
    notes = [note.replace(root, "") for note in outcome.notes]
    return replace(outcome, notes=notes, error=outcome.error and outcome.error.replace(root, ""))
