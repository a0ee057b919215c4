"""A worker on a cluster's node. It runs one job at a time in a `Pool`, and never touches MLflow."""

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness.config import identity, sources
from bornbench.harness.execution.job import Job, Outcome
from bornbench.harness.execution.launchers.orders import (
    Message,
    Order,
    Piece,
    Refusal,
    fingerprint,
    pieces,
)
from bornbench.harness.execution.pool import Pool


class _FreshPool(Pool):
    """A fork would inherit the launcher's threads, and a NumPy that ignores `threads`."""

    def __init__(self, time_limit: float | None) -> None:
        super().__init__(1, time_limit, polling=True)
        self._may_fork = False


class Node:
    def __init__(self) -> None:
        self._pool: Pool | None = None

    def stop(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.__exit__()

    def refusal(self, order: Order) -> Refusal | None:
        """Call it once the user's modules are on the path."""
        ours, theirs = fingerprint(order.targets), order.fingerprint
        differences = [
            f"{part} is {ours.get(part, 'missing')} there and {theirs.get(part, 'missing')} here"
            for part in {**ours, **theirs}
            if ours.get(part) != theirs.get(part)
        ]
        if not differences:
            return None
        return Refusal(
            f"The node {platform.node()} would not compute what this machine does: "
            f"{'; '.join(differences)}. Install the same on both, and edit no code during a sweep."
        )

    def run(self, order: Order, job: Job, folder: Path) -> Iterator[list[Message]]:
        """Yields several times a second, news or not. `folder` is scratch."""
        if problem := _unlike_inputs(job):
            yield [Outcome(error=problem)]
            return
        if any(os.environ.get(key) != value for key, value in order.environment.items()):
            self.stop()
            os.environ.update(order.environment)
        pool = self._pool = self._pool or _FreshPool(order.time_limit).__enter__()
        try:
            pool.submit(job, folder)
            while True:
                news: list[Message] = [message for _, message in pool.collect()]
                if news and isinstance(news[-1], Outcome):
                    break
                yield news
            outcome = news.pop()
            if news:
                yield news
            yield from _with_files(folder, outcome)
            if isinstance(outcome, Outcome) and outcome.error:  # a new process may read new code
                identity.code_digest.cache_clear()
                sources.forget()
        except BaseException:
            self.stop()
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _unlike_inputs(job: Job) -> str | None:
    for file, expected in job.inputs.items():
        try:
            if identity.file_digest(Path(file)) != expected:
                return (
                    f"{file} differs on {platform.node()}, or has changed. Run the command again."
                )
        except InputError as error:
            return f"{error} Put it where the node {platform.node()} can see it."
    return None


def _with_files(folder: Path, outcome: Message) -> Iterator[list[Message]]:
    """Small files travel together with the outcome, and large ones a piece at a time."""
    batch: list[Piece] = []
    for file in filter(Path.is_file, folder.rglob("*")):
        for piece in pieces(file, file.relative_to(folder).as_posix()):
            batch.append(piece)
            if sum(len(each.content) for each in batch) > 2**22:
                yield [*batch]
                batch.clear()
    yield [*batch, outcome]
