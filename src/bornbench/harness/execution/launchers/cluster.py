"""What the drivers of Ray and of submitit have in common."""

import os
import shutil
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness.config.job import Job
from bornbench.harness.config.plan import Options
from bornbench.harness.execution.executor import News, Started
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.live import Update
from bornbench.harness.output import warn

_SECONDS_BEFORE_A_NOTE = 120.0


@dataclass
class Submission:
    """A job that has no outcome yet."""

    job: Job
    folder: Path
    started: bool = False
    attempts: int = 0  # that were cut short


class ClusterExecutor:
    """An `Executor` whose subclass hands out `_waiting`, and calls `_tell` as news comes back."""

    _advice = ""  # for when no job starts

    def __init__(self, options: Options) -> None:
        self._options = options
        self._waiting: deque[Submission] = deque()
        self._refusal: str | None = None  # once set, no more jobs go out
        self._news: list[News] = []
        self._active, self._patience = time.monotonic(), _SECONDS_BEFORE_A_NOTE

    def submit(self, job: Job, folder: Path) -> None:
        self._waiting.append(Submission(job, folder))

    def collect(self) -> list[News]:
        """Soon returns even without news. A refusal is raised once the jobs under way end."""
        under_way = self._advance()
        news, self._news, now = self._news, [], time.monotonic()
        running = any(each.started for each in under_way)
        if self._refusal and not (news or running):
            raise InputError(f"{self._refusal} Finished runs are kept.")
        if news or running:
            self._active, self._patience = now, _SECONDS_BEFORE_A_NOTE
        elif (waited := now - self._active) >= self._patience:
            self._patience *= 4
            warn(f"Note: no job has started for {waited / 60:.0f} min. {self._advice}")
        return news

    def _advance(self) -> list[Submission]:
        """Take in news and hand out jobs. Returns those that the cluster may be running."""
        raise NotImplementedError

    def _tell(self, submission: Submission, message: Started | Update | Outcome) -> None:
        """Each job has one `Started`, however often it began, and no later than our own clock."""
        if not submission.started:
            submission.started = True
            began = min(message.time, time.time()) if isinstance(message, Started) else time.time()
            self._news.append((submission.job, Started(began)))
        if not isinstance(message, Started):
            self._news.append((submission.job, message))

    def _fail(self, submission: Submission, error: str) -> None:
        shutil.rmtree(submission.folder, ignore_errors=True)  # its files may be cut short
        self._tell(submission, Outcome(error=error))


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """These are added, and MLflow's address and passwords taken out: no worker needs them."""
    withheld = [key for key in os.environ if key.startswith("MLFLOW_") and "TELEMETRY" not in key]
    before = {key: os.environ.pop(key, None) for key in [*withheld, *variables]}
    os.environ.update(variables)
    try:
        yield
    finally:
        for key in variables:
            del os.environ[key]
        os.environ.update({key: value for key, value in before.items() if value is not None})
