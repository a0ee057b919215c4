"""Running the driver's jobs on another machine, one at a time, and never touching MLflow."""

import os
import pickle
import platform
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from bornbench.digests import digest
from bornbench.harness.config.identity import code_digest, numerical_versions, user_code
from bornbench.harness.config.job import Job
from bornbench.harness.config.parts import TARGET
from bornbench.harness.execution.executor import Started
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.live import Update
from bornbench.harness.execution.pool import Pool
from bornbench.spending import Charge


class Order:
    """A job, and how the driver's own workers would run it."""

    def __init__(self, job: Job, time_limit: float | None, **environment: str) -> None:
        self.job = pickle.dumps(job)  # apart, since it may hold classes from the user's modules
        self.targets = [value for key, value in job.used.items() if key.endswith(TARGET)]
        self.fingerprint, self.time_limit = _fingerprint(self.targets), time_limit
        self.environment = environment | {k: v for k, v in os.environ.items() if "_THREADS" in k}
        if sys.dont_write_bytecode:
            self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        self.cwd, self.path = Path.cwd(), list(map(os.path.abspath, sys.path))

    def refusal(self) -> str | None:
        """Why this node must not run it. Call it once the user's modules are on the path."""
        ours, theirs = _fingerprint(self.targets), self.fingerprint
        differences = "; ".join(
            f"{part} is {ours.get(part, 'missing')} there and {theirs.get(part, 'missing')} here"
            for part in ours | theirs
            if ours.get(part) != theirs.get(part)
        )
        problem = f"The node {platform.node()} would not compute what this machine does"
        fix = "Install the same on both, and edit no code during a sweep."
        return f"{problem}: {differences}. {fix}" if differences else None


class Node:
    """Runs each job in a child process, which the job may crash, and the next job reuses."""

    def __init__(self, charge: Charge, *, fork: bool) -> None:
        self._charge, self._fork = charge, fork
        self._pool: Pool | None = None

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.__exit__()

    def run(
        self, order: Order, job: Job, folder: Path
    ) -> Iterator[list[Started | Update | Outcome]]:
        """Yields several times a second, news or not. The outcome comes last."""
        if not order.environment.items() <= os.environ.items():
            self.close()
            os.environ.update(order.environment)
            self._fork = False  # a fork's NumPy would keep its number of threads
        self._pool = self._pool or Pool(1, order.time_limit, fork=self._fork, charge=self._charge)
        self._pool.submit(job, folder)
        news: list[Started | Update | Outcome] = []
        try:
            while not (news and isinstance(news[-1], Outcome)):
                yield (news := [message for _, message in self._pool.collect()])
        except BaseException:
            self.close()
            raise


def wants_gpu(job: Job) -> bool:
    """Whether any of its parts runs on one."""
    return job.params.get("device", "cpu") != "cpu" or any(
        key.endswith(".device") and value == "cuda" for key, value in job.params.items()
    )


def _fingerprint(targets: Iterable[str]) -> dict[str, str]:
    """The code behind a run's identity, in parts that an error can name."""
    own = {
        f"the source of {target}": digest(sorted(set(files.values())))[:12]
        for target in targets
        if (files := user_code(target))
    }
    return {"bornbench's source": code_digest()[:12], **numerical_versions(), **own}
