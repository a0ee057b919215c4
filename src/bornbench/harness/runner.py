"""Gives jobs to an executor and records what they come to. Sweeps and searches both use it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from bornbench.harness.executor import Executor, Started
from bornbench.harness.job import Job, Outcome
from bornbench.harness.lease import lease
from bornbench.harness.live import Update
from bornbench.harness.plan import Options
from bornbench.harness.pool import Pool
from bornbench.harness.recorder import Parent, Recorder
from bornbench.harness.store import Store


class Runner:
    def __init__(
        self, store: Store, parent: Parent, options: Options, executor: Executor, staging: Path
    ) -> None:
        self._store, self._parent, self._options = store, parent, options
        self._executor, self._staging = executor, staging
        self._unfinished = 0

    @cached_property
    def recorder(self) -> Recorder:
        """Made at first use, so that MLflow loads while the first jobs run."""
        return Recorder(self._store, self._parent, self._options.threads, self._staging.name)

    def submit(self, job: Job) -> None:
        if self._options.force:
            shutil.rmtree(job.checkpoints, ignore_errors=True)
        self._executor.submit(job, self._staging / job.identity)
        self._unfinished += 1

    def results(self, total: int) -> Iterator[tuple[Job, Outcome]]:
        """Each job once it is recorded, those submitted meanwhile included. `total` is a guess."""
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # no thread, since workers are forked
        name = self._parent.experiment
        bar: Any = tqdm(total=total, desc=name, unit="run", leave=False, disable=None)
        steps: dict[str, str] = {}
        with bar:
            while self._unfinished:
                for job, message in self._executor.collect():
                    if isinstance(message, Started):
                        self.recorder.start(job, message.time)
                    elif isinstance(message, Update):
                        self.recorder.update(job, message)
                        steps[job.identity] = f"step {message.step:,}/{message.total:,}"
                    else:
                        steps.pop(job.identity, None)
                        bar.update()
                        yield job, self._finish(job, message)
                    bar.set_postfix_str(", ".join(steps.values()), refresh=bool(steps))

    def _finish(self, job: Job, outcome: Outcome) -> Outcome:
        folder = self._staging / job.identity
        outcome = self.recorder.finish(job, outcome, folder)
        shutil.rmtree(folder, ignore_errors=True)
        if not outcome.error:
            shutil.rmtree(job.checkpoints, ignore_errors=True)
        self._unfinished -= 1
        return outcome


@contextmanager
def running(store: Store, parent: Parent, options: Options) -> Iterator[Runner]:
    """The caller ends with `runner.recorder.close`. An exception marks what is open as killed."""
    with lease() as staging:
        runner = None
        try:
            with _executor(options) as executor:
                runner = Runner(store, parent, options, executor, staging)
                yield runner
        except BaseException:
            if runner and "recorder" in vars(runner):
                with suppress(Exception):  # the store itself may be what failed
                    runner.recorder.close("KILLED")
            raise


def _executor(options: Options) -> Executor:
    if options.launcher:
        from bornbench.harness.launchers.executors import launched

        return launched(options)
    from joblib import cpu_count

    return Pool(options.workers or max(1, cpu_count() // options.threads), options.time_limit)
