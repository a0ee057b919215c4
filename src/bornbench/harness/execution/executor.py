"""What runs jobs: this machine's workers, or a cluster's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self, TypeAlias

from bornbench.harness.config.job import Job
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.live import Update


@dataclass(frozen=True)
class Started:
    """A job has begun."""

    time: float  # seconds since the epoch


News: TypeAlias = tuple[Job, Started | Update | Outcome]


class Executor(Protocol):
    """Leaving it stops whatever still runs."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def submit(self, job: Job, folder: Path) -> None:
        """Queue a job, without waiting. Its files are in `folder` before its outcome is told."""

    def collect(self) -> list[News]:
        """Wait a moment for news. Each job has one `Started`, any updates, and one outcome."""
