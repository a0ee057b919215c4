"""Gives jobs to an executor and records what they come to. Sweeps and searches both use it."""

import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from bornbench.harness import interrupts
from bornbench.harness.config.job import Job
from bornbench.harness.config.plan import Options
from bornbench.harness.execution import spool
from bornbench.harness.execution.executor import Executor, Started
from bornbench.harness.execution.job import Outcome
from bornbench.harness.execution.launchers.executors import launched
from bornbench.harness.execution.lease import Lease, ended, forget, owning
from bornbench.harness.execution.live import Update
from bornbench.harness.execution.recorder import Parent, Recorder
from bornbench.harness.execution.shared_store import SharedStore
from bornbench.harness.output import warn

_SECONDS_BETWEEN_CLAIMS = 0.25

_Message = Started | Update | Outcome


class Runner:
    """A job is claimed, then computed unless a result is there already, and then recorded."""

    def __init__(
        self, store: SharedStore, parent: Parent, options: Options, executor: Executor, lease: Lease
    ) -> None:
        self._store, self._parent, self._options = store, parent, options
        self._executor, self._lease = executor, lease
        self._unclaimed: dict[str, Job] = {}
        self._next_claim, self._has_waited = 0.0, False
        self._computing = 0
        self._backlog: deque[tuple[Job, _Message, float]] = deque()  # not yet recorded
        self.skipped: list[str] = []  # jobs that another command finished first

    @cached_property
    def recorder(self) -> Recorder:
        """Made when first needed, while the first jobs run."""
        return Recorder(self._store, self._parent, self._options.threads, self._lease.owner)

    def submit(self, job: Job) -> None:
        """Queue a job. It begins once `results` is read."""
        self._unclaimed[job.identity] = job
        self._next_claim = 0.0

    def results(self, total: int) -> Iterator[tuple[Job, Outcome]]:
        """Each job once it is recorded, those submitted meanwhile included. `total` is a guess."""
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # no thread, since workers are forked
        name = self._parent.experiment
        bar: Any = tqdm(total=total, desc=name, unit="run", leave=False, disable=None)
        steps: dict[str, str] = {}
        with bar:
            for job, message in self._recorded():
                if isinstance(message, Update) and message.total:
                    steps[job.identity] = f"step {message.step:,}/{message.total:,}"
                elif isinstance(message, Outcome):
                    steps.pop(job.identity, None)
                    bar.update()
                    yield job, message
                bar.set_postfix_str(", ".join(steps.values()), refresh=bool(steps))

    def _recorded(self) -> Iterator[tuple[Job, _Message]]:
        """While the store is down, the jobs go on and their news waits in the backlog."""
        while self._unclaimed or self._computing or self._backlog:
            interrupts.check()
            now = time.monotonic()
            may_try = now >= self._store.next_try
            if self._unclaimed and now >= self._next_claim and may_try:
                yield from self._admit()
            elif self._backlog and may_try:
                record = partial(self._record, *self._backlog[0])
                for message in self._store.attempt(record, may_give_up=not self._computing):
                    job = self._backlog.popleft()[0]
                    if isinstance(message, Outcome):
                        self._let_go(job, message)
                    yield job, message
            elif self._computing:
                for job, message in self._executor.collect():
                    self._backlog.append((job, message, time.time()))
                    self._computing -= isinstance(message, Outcome)
                self._show_long_jobs()
            else:
                time.sleep(0.02)

    def _show_long_jobs(self) -> None:
        now, pending = time.time(), {job.identity for job, _, _ in self._backlog}
        for job in self.recorder.unshown(now):
            if job.identity not in pending:
                self._backlog.append((job, Update(0, 0, []), now))

    def _admit(self) -> Iterator[tuple[Job, Outcome]]:
        """Take up the jobs that no other command in this folder is at."""
        claimed = self._lease.claim(self._unclaimed)
        jobs = [self._unclaimed.pop(each) for each in list(self._unclaimed) if each in claimed]
        if self._unclaimed and not self._has_waited:
            self._has_waited = True
            warn(
                f"Another command in this folder has {len(self._unclaimed)} of these jobs in hand."
            )
        self._next_claim = time.monotonic() + _SECONDS_BETWEEN_CLAIMS
        force = self._options.force
        finished = self._store.finished(claimed) if claimed and not force else {}
        spool.discard(claimed if force else finished)
        for job in jobs:
            if force:
                shutil.rmtree(job.checkpoints, ignore_errors=True)
            if job.identity not in finished:
                self._begin(job)
        for job in jobs:
            if job.identity in finished:
                self.skipped.append(job.identity)
                self._let_go(job, finished[job.identity])
                yield job, finished[job.identity]

    def _begin(self, job: Job) -> None:
        folder = self._lease.folder / job.identity
        if record := spool.take(folder):
            update = Update(0, 0, [tuple(point) for point in record["points"]])
            messages = Started(record["started"]), update, Outcome(**record["outcome"])
            self._backlog.extend((job, message, record["ended"]) for message in messages)
        else:
            self._executor.submit(job, folder)
            self._computing += 1

    def _record(self, job: Job, message: _Message, received: float) -> _Message:
        if isinstance(message, Started):
            self.recorder.start(job, message.time, received)
        elif isinstance(message, Update):
            self.recorder.update(job, message, received)
        else:
            return self.recorder.finish(job, message, self._lease.folder / job.identity, received)
        return message

    def _let_go(self, job: Job, outcome: Outcome) -> None:
        shutil.rmtree(self._lease.folder / job.identity, ignore_errors=True)
        if not outcome.error:
            shutil.rmtree(job.checkpoints, ignore_errors=True)
        self._lease.release(job.identity)


@contextmanager
def running(store: SharedStore, parent: Parent, options: Options) -> Iterator[Runner]:
    """The caller ends with `runner.recorder.close`. An exception marks what is open as killed."""
    held, runner, settled = None, None, False
    try:
        with owning(store.owner_prefix) as held:
            if parent.name:
                _wait_for_turn(held, f"parent-{parent.identity}")
            store.tidy()
            with launched(options) as executor:
                runner = Runner(store, parent, options, executor, held)
                yield runner
        store.tidy()  # ourselves, and any command that has died meanwhile
        settled = True
    finally:
        if held and not settled:
            with suppress(Exception):  # the store or the disk may be what failed
                ended()
                if runner and "recorder" in vars(runner):
                    store.end_runs_at_once(held.owner)
                forget(held.owner)


def _wait_for_turn(held: Lease, name: str) -> None:
    if not held.claim([name]):
        warn("The same sweep is running in this folder. Waiting for it to end.")
        while not held.claim([name]):
            time.sleep(_SECONDS_BETWEEN_CLAIMS)
