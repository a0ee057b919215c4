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

from bornbench.errors import InputError
from bornbench.harness.config.sources import is_installed
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.launchers.mirror import Mirror
from bornbench.harness.execution.launchers.node import Node
from bornbench.harness.execution.launchers.orders import Message, Order, pieces


@dataclass(frozen=True)
class Parcel:
    sweep: str
    files: Mapping[Path, Sequence[Any]]  # references to the pieces of each, by the driver's path
    blanks: Sequence[Path]  # not read, but counted: frames are chosen by their place in a folder
    homes: dict[Path, Path]  # the absolute paths among the job's arguments, without `~`


@cache
def _workplace(sweep: str) -> tuple[Node, Mirror]:
    """Ray gives a process many tasks in turn, and they share its warm pool."""
    return Node(), Mirror(sweep)


def run_order(order: Order, parcel: Parcel) -> Iterator[list[Message]]:
    node, mirror = _workplace(parcel.sweep)
    _unpack(order, parcel, mirror)
    if refusal := node.refusal(order):
        yield [refusal]
        return
    try:
        job = mirror.adapted(pickle.loads(order.job), parcel.homes)
    except InputError as error:
        yield [Outcome(error=str(error))]
        return
    sent = dict(_checkpoints(job.checkpoints))
    try:
        for news in node.run(order, job, mirror.root / uuid.uuid4().hex):
            for file, changed in _checkpoints(job.checkpoints):
                if sent.get(file) != changed:
                    sent[file] = changed
                    for piece in pieces(file, file.name, checkpoint=True):
                        yield [piece]
            if news:
                yield [_as_at_home(message, mirror) for message in news]
    finally:
        shutil.rmtree(job.checkpoints, ignore_errors=True)


def _unpack(order: Order, parcel: Parcel, mirror: Mirror) -> None:
    import ray

    for file, references in parcel.files.items():
        copy = mirror.of(file)
        if not (copy.exists() and copy.stat().st_size):
            mirror.write(file, map(ray.get, references))
    for file in parcel.blanks:
        (mirror.folder(file.parent) / file.name).open("ab").close()
    os.chdir(mirror.folder(order.folder))
    for entry in order.path:
        if str(mirror.of(entry)) not in sys.path and not is_installed(Path(entry)):
            sys.path.append(str(mirror.folder(entry)))


def _checkpoints(folder: Path) -> Iterator[tuple[Path, int]]:
    for file in folder.glob("*.npz"):
        if not Path(file.stem).suffix[1:].isdigit():  # else a draft, named after its process
            with suppress(FileNotFoundError):
                yield file, file.stat().st_mtime_ns


def _as_at_home(message: Message, mirror: Mirror) -> Message:
    """Notes and errors name the user's files, not the copies."""
    if not isinstance(message, Outcome):
        return message
    root = str(mirror.root)
    notes = [note.replace(root, "") for note in message.notes]
    return replace(message, notes=notes, error=message.error and message.error.replace(root, ""))
