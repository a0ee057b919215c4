"""Worker processes that outlive a failed job, and are replaced when one kills them."""

import contextlib
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from bornbench.harness.config.job import Job
from bornbench.harness.execution.executor import News, Started
from bornbench.harness.execution.job import Outcome, execute, this_machine
from bornbench.harness.execution.live import Update
from bornbench.harness.interrupts import STOP_SIGNALS, interrupt
from bornbench.spending import Charge, Ledger, sharing

_SECONDS_TO_CLEAN_UP = 3.0
_SECONDS_BETWEEN_CHECKS = 0.25


class Pool:
    """The executor of this machine.

    Args:
        workers: How many jobs run at once.
        time_limit: Seconds after which a job is stopped.
        fork: Whether workers may be forks of this process.
        charge: The ledger of the jobs' paid back ends. By default, one of the pool's own.
    """

    def __init__(
        self,
        workers: int,
        time_limit: float | None = None,
        *,
        fork: bool = True,
        charge: Charge | None = None,
    ) -> None:
        self._waiting: deque[tuple[Job, Path]] = deque()
        # A fork starts with the driver's imports already done. But it is safe only on Linux, and
        # cannot use a GPU that the driver has looked for.
        self._may_fork = fork and sys.platform == "linux"
        self._charge = charge or Ledger()
        self._watchdog: tuple[Any, Connection] | None = None  # and where workers register
        self._workers, self._time_limit = workers, time_limit or math.inf
        self._processes: dict[Connection, Any] = {}
        self._running: dict[Connection, tuple[Job, float]] = {}  # with its deadline

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(list(self._processes))
        if self._watchdog:
            (process, register), self._watchdog = self._watchdog, None
            process.kill()
            process.join()
            register.close()

    def submit(self, job: Job, folder: Path) -> None:
        self._may_fork &= job.params.get("device", "cpu") == "cpu"
        self._waiting.append((job, folder))

    def collect(self) -> list[News]:
        """Soon returns even without news."""
        if not (news := self._start_jobs()):
            wait(list(self._running), _SECONDS_BETWEEN_CHECKS)
            for connection, (job, deadline) in list(self._running.items()):
                if message := self._receive(connection, deadline):
                    news.append((job, message))
                if isinstance(message, Outcome):
                    del self._running[connection]
            news += self._start_jobs()
        return news

    def _start_jobs(self) -> list[News]:
        """Give every free worker a job."""
        started: list[News] = []
        while self._waiting and len(self._running) < self._workers:
            idle = self._processes.keys() - self._running.keys()
            connection = idle.pop() if idle else self._start_worker()
            if not self._processes[connection].is_alive():  # no job should fail for that
                self._stop([connection])
                connection = self._start_worker()
            job, folder = self._waiting.popleft()
            self._running[connection] = job, time.monotonic() + self._time_limit
            with contextlib.suppress(ConnectionError):  # a dead worker is reported by `collect`
                connection.send((job, folder))
            started.append((job, Started(time.time())))
        return started

    def _receive(self, connection: Connection, deadline: float) -> Outcome | Update | None:
        process = self._processes[connection]
        alive = process.is_alive()  # a dead worker's children may keep its pipe open
        try:
            while connection.poll():
                message = connection.recv()
                if isinstance(message, tuple):
                    connection.send(self._charge(*message))
                elif isinstance(message, Outcome) or time.monotonic() < deadline:
                    return message
        except (EOFError, OSError):
            process.join(_SECONDS_TO_CLEAN_UP)
            alive = False
        if alive and time.monotonic() < deadline:
            return None
        self._stop([connection])
        if alive:
            return Outcome(
                error=f"Stopped at the time limit of {self._time_limit:g} s. Raise time_limit; "
                "training goes on from its last checkpoint.",
                cause="time_limit",
                machine=this_machine(),
            )
        error = f"The worker died with status {process.exitcode}."
        if process.exitcode == -9:
            error += " It may have run out of memory: try fewer workers or a smaller job."
        return Outcome(error=error, machine=this_machine())

    def _stop(self, connections: Sequence[Connection]) -> None:
        """SIGTERM lets a job undo what it has started. Native code heeds only SIGKILL."""
        busy = [self._processes[each] for each in connections if each in self._running]
        processes = [self._processes.pop(each) for each in connections]
        offspring = [child for each in busy if each.is_alive() for child in _offspring(each.pid)]
        try:
            for process in busy:
                process.terminate()
            deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
            for process in busy:
                process.join(max(0.0, deadline - time.monotonic()))
        finally:
            _kill(offspring)
            for process in processes:
                process.kill()
        for connection, process in zip(connections, processes, strict=True):
            process.join()
            connection.close()

    def _start_worker(self) -> Connection:
        context: Any = multiprocessing.get_context("fork" if self._may_fork else "spawn")
        _hold_signals(True)  # until the worker has its own handlers, and is on our list
        try:
            if not self._watchdog:
                workers, register = context.Pipe(duplex=False)
                watchdog = context.Process(target=_watch, args=(workers, register), daemon=True)
                watchdog.start()
                workers.close()
                self._watchdog = watchdog, register
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._watchdog[1]))
            process.start()
            self._processes[ours] = process
        finally:
            _hold_signals(False)
        theirs.close()
        return ours


def _hold_signals(hold: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, STOP_SIGNALS)


def _offspring(pid: int) -> list[Any]:
    import psutil

    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _kill(processes: Sequence[Any]) -> None:
    for process in processes:
        with contextlib.suppress(Exception):  # it has gone already
            process.kill()


def _serve(connection: Connection, register: Connection) -> None:
    turn = threading.Lock()
    # A fork has the BLAS that the driver loaded, perhaps before it knew the number of threads.
    if threads := os.environ.get("OPENBLAS_NUM_THREADS"):
        threadpool_limits(int(threads))

    def charge(dollars: float, cap: float) -> float:
        with turn:
            connection.send((dollars, cap))
            return connection.recv()

    # Ctrl-C is the driver's to handle. Its SIGTERM then lets a job undo what it has started.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, interrupt)
    with register, contextlib.suppress(ConnectionError):
        register.send(os.getpid())
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        _hold_signals(False)
        while True:
            job, folder = connection.recv()
            with sharing(charge):
                outcome = execute(job, folder, connection.send)
            connection.send(outcome)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _watch(pids: Connection, register: Connection) -> None:
    """Stop the workers once their driver is killed, which closes the last copy of `register`.

    It is a process, since native code that holds the interpreter's lock shuts out a thread.
    """
    import psutil

    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL if number == signal.SIGTERM else signal.SIG_IGN)
    _hold_signals(False)
    register.close()
    workers = []
    with contextlib.suppress(EOFError):
        while True:
            with contextlib.suppress(psutil.Error):
                workers.append(psutil.Process(pids.recv()))
    for worker in filter(_is_running, workers):
        _kill(_offspring(worker.pid))
        with contextlib.suppress(psutil.Error):
            worker.terminate()
    deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
    while any(map(_is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    _kill(workers)


def _is_running(process: Any) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
