"""The executor for Hydra's submitit launchers. A few long-lived workers share all the jobs."""

import itertools
import math
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from submitit.core.utils import FailedJobError, FailedSubmissionError

from bornbench.harness.config.plan import Options
from bornbench.harness.execution.executor import News
from bornbench.harness.execution.job import Job
from bornbench.harness.execution.launchers.ledger import Ledger
from bornbench.harness.execution.launchers.mailbox import Mailbox
from bornbench.harness.execution.launchers.orders import Order, Refusal, wants_gpu
from bornbench.harness.execution.launchers.pilot import Letter
from bornbench.harness.execution.launchers.schedulers import Scheduler
from bornbench.harness.execution.lease import lease

_SECONDS_WORTH_A_WORKER = 60.0  # of work; for less, queueing and starting Python cost too much
_SECONDS_BETWEEN_LAUNCHES = 10.0
_ORDERS_PER_WORKER = 32  # posted ahead, so that none waits for the driver
_SECONDS_TO_HOLD_BACK = 300.0  # after Slurm has refused workers, or some never started
_LARGEST_ARRAY = 500  # Slurm's default limit is 1,001


@dataclass
class _Worker:
    job: Any  # submitit's
    heard: bool = False
    finished: int = 0
    ticket: int | None = None
    since: float = 0.0  # when it began that ticket
    state: str | None = None  # once the scheduler says that it is over


class SubmititExecutor:
    def __init__(self, options: Options, scheduler: Scheduler) -> None:
        self._options, self._scheduler, self._ledger = options, scheduler, Ledger()
        self._workers: dict[int, _Worker] = {}
        self._expected: dict[int, int] = {}
        self._numbers = itertools.count()
        self._posted: set[int] = set()
        self._most, self._gpu = scheduler.most, False
        self._finished, self._seconds = 0, 0.0
        self._began, self._pause = time.monotonic(), 0.0
        self._launch_due = self._check_due = self._held_until = 0.0
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        self._mailbox = Mailbox(self._exits.enter_context(lease()) / "mailbox")
        self._mailbox.create()
        self._exits.callback(shutil.rmtree, self._mailbox.folder, ignore_errors=True)
        stopped = threading.Event()
        self._exits.callback(stopped.set)
        threading.Thread(target=self._beat, args=(stopped,), daemon=True).start()
        return self

    def _beat(self, stopped: threading.Event) -> None:
        while not stopped.wait(2):
            with suppress(OSError):
                self._mailbox.beat()

    def __exit__(self, *_: object) -> None:
        with self._exits:
            self._scheduler.cancel([worker.job for worker in self._workers.values()])

    def submit(self, job: Job, folder: Path) -> None:
        self._gpu |= wants_gpu(job)
        self._ledger.add(job, folder)

    def collect(self) -> list[News]:
        """Soon returns even without news."""
        for number, letter in self._mailbox.letters(self._expected):
            self._hear(number, letter)
        self._check_workers()
        if self._ledger.refusal:
            self._posted = {each for each in self._posted if not self._mailbox.withdraw(each)}
        else:
            self._post()
            self._launch()
        running = any(worker.ticket is not None for worker in self._workers.values())
        self._ledger.note_a_stall(self._scheduler.advice, running=running)
        news = self._ledger.take_news(busy=bool(self._posted and self._workers))
        self._pause = 0.0 if news else min(0.5, 0.002 + 1.1 * self._pause)
        time.sleep(self._pause)
        return news

    def _post(self) -> None:
        ledger = self._ledger
        while ledger.waiting and len(self._posted) < _ORDERS_PER_WORKER * (len(self._workers) + 1):
            ticket = ledger.waiting.popleft()
            job, limit = ledger.entries[ticket].job, self._options.time_limit
            self._mailbox.post(ticket, Order.of(job, limit, **self._scheduler.environment))
            self._posted.add(ticket)

    def _launch(self) -> None:
        now, jobs = time.monotonic(), len(self._ledger.entries)
        if now > self._held_until:
            self._most = self._scheduler.most
        running = [now - each.since for each in self._workers.values() if each.ticket is not None]
        typical = (self._seconds + sum(running)) / max(1, self._finished + len(running))
        worthwhile = max(self._scheduler.first, math.ceil(jobs * typical / _SECONDS_WORTH_A_WORKER))
        count = min(min(jobs, worthwhile, self._most) - len(self._workers), _LARGEST_ARRAY)
        if count < 1 or (self._workers and now < self._launch_due):
            return
        self._launch_due = now + min(_SECONDS_BETWEEN_LAUNCHES, self._seconds_between_checks())
        numbers = list(itertools.islice(self._numbers, count))
        for number in numbers:
            self._mailbox.desk(number).mkdir()
        try:
            launched = self._scheduler.launch(self._mailbox, numbers, self._gpu)
        except (FailedJobError, FailedSubmissionError) as error:
            for number in numbers:  # an sbatch that timed out may have queued them all the same
                self._take_back(number)
            # Most often a limit on queued jobs, so fewer are tried.
            self._hold_at(len(self._workers) + count // 2)
            if not self._most:
                reason = " ".join(str(error).split())[:400]
                self._ledger.refusal = f"Slurm refused the job: {reason}\nCheck hydra.launcher."
            return
        self._workers.update(zip(numbers, map(_Worker, launched), strict=True))
        self._expected.update(dict.fromkeys(numbers, 0))

    def _take_back(self, number: int) -> None:
        for ticket in self._mailbox.dismiss(number):
            self._posted.discard(ticket)
            self._ledger.retry(ticket)

    def _hold_at(self, workers: int) -> None:
        self._most, self._held_until = workers, time.monotonic() + _SECONDS_TO_HOLD_BACK

    def _hear(self, number: int, letter: Letter) -> None:
        worker, ticket = self._workers[number], letter.ticket
        worker.heard = True
        if letter.farewell == "terminated":  # only the scheduler knows if that was a preemption
            self._check_due = min(self._check_due, time.monotonic() + 2)
        elif letter.farewell:
            self._part_with(number, letter.farewell)
        elif ticket is not None:
            if worker.ticket != ticket:
                worker.ticket, worker.since = ticket, time.monotonic()
            for message in letter.messages:
                self._ledger.hear(ticket, message)
            if ticket not in self._ledger.entries or isinstance(letter.messages[-1], Refusal):
                self._mailbox.release(number, ticket)
                self._posted.discard(ticket)
                self._seconds += time.monotonic() - worker.since
                self._finished += 1
                worker.finished += 1
                worker.ticket = None

    def _seconds_between_checks(self) -> float:
        """Often at first, when mistakes show, and then seldom, to spare the scheduler."""
        return min(
            self._scheduler.seconds_between_checks, 1 + (time.monotonic() - self._began) / 10
        )

    def _check_workers(self) -> None:
        """One that is over is given until the next check, for its last letters to show."""
        if not self._workers or time.monotonic() < self._check_due:
            return
        self._check_due = time.monotonic() + self._seconds_between_checks()
        ended = self._scheduler.ended([worker.job for worker in self._workers.values()])
        for number, worker in list(self._workers.items()):
            if worker.state and worker.job in ended:
                self._part_with(number, worker.state.lower())
            worker.state = ended.get(worker.job)

    def _part_with(self, number: int, how: str) -> None:
        worker, ledger = self._workers.pop(number), self._ledger
        del self._expected[number]
        log = f"See the logs in {worker.job.paths.folder}."
        if not worker.heard and how != "preempted":
            self._hold_at(len(self._workers))
            if not self._workers:
                ledger.refusal = ledger.refusal or self._never_started(worker, how)
        for ticket in self._mailbox.dismiss(number):
            self._posted.discard(ticket)
            if not (entry := ledger.entries.get(ticket)):
                continue
            timed_out = how == "timeout"
            if how == "preempted" or (timed_out and worker.finished):
                ledger.retry(ticket)  # it did not have a worker's full time
                continue
            entry.attempts += 1
            allowed = self._scheduler.settings.get("max_num_timeout", 0) if timed_out else 0
            if worker.ticket != ticket or how == "abandoned":  # as when the driver was suspended
                allowed = 2
            if entry.attempts <= allowed:
                ledger.retry(ticket)
            elif timed_out:
                minutes = self._scheduler.settings["timeout_min"]
                fix = "Raise hydra.launcher.timeout_min; training goes on from its last checkpoint."
                ledger.fail(ticket, f"The job outlasted its worker's {minutes} min. {fix}")
            else:
                ledger.fail(ticket, f"Its worker {worker.job.job_id} was lost ({how}). {log}")

    def _never_started(self, worker: _Worker, how: str) -> str:
        start = f"The worker {worker.job.job_id} never started ({how})."
        if how == "cancelled":
            return start
        lines = (worker.job.stderr() or worker.job.stdout() or "").strip().splitlines()
        return (
            f"{start} {f'Its log ends: {lines[-1]}' if lines else 'It left no log.'}\n"
            f"The nodes must see {Path.cwd()} and this Python at the same paths: run the command "
            "from a folder on the shared file system."
        )
