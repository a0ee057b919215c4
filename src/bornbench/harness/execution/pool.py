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

from bornbench.harness.execution.executor import News, Started
from bornbench.harness.execution.job import Job, Outcome, execute
from bornbench.harness.execution.live import Update
from bornbench.harness.interrupts import STOP_SIGNALS, hear

_SECONDS_TO_CLEAN_UP = 3.0
_SECONDS_BETWEEN_CHECKS = 0.25


class Pool:
    """The executor of this machine. With `polling`, `collect` soon returns even without news."""

    def __init__(
        self, workers: int, time_limit: float | None = None, *, polling: bool = False
    ) -> None:
        self._waiting: deque[tuple[Job, Path]] = deque()
        # A fork starts with the driver's imports already done. But it is safe only on Linux, and
        # cannot use a GPU that the driver has looked for.
        self._may_fork = sys.platform == "linux"
        self._workers, self._time_limit, self._polling = workers, time_limit or math.inf, polling
        self._processes: dict[Connection, Any] = {}
        self._running: dict[Connection, tuple[Job, float]] = {}  # with its deadline

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(list(self._processes))

    def submit(self, job: Job, folder: Path) -> None:
        self._may_fork &= job.params.get("device", "cpu") == "cpu"
        self._waiting.append((job, folder))

    def collect(self) -> list[News]:
        news = self._start_jobs()
        while not news:
            wait(list(self._running), _SECONDS_BETWEEN_CHECKS)
            for connection, (job, deadline) in list(self._running.items()):
                if message := self._hear(connection, deadline):
                    news.append((job, message))
                if isinstance(message, Outcome):
                    del self._running[connection]
            news += self._start_jobs()
            if self._polling:
                break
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

    def _hear(self, connection: Connection, deadline: float) -> Outcome | Update | None:
        process = self._processes[connection]
        alive = process.is_alive()  # a dead worker's children may keep its pipe open
        try:
            while connection.poll():
                message = connection.recv()
                if isinstance(message, Outcome) or time.monotonic() < deadline:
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
            )
        hint = " It may have run out of memory: try fewer workers or a smaller job."
        killed = process.exitcode == -9
        return Outcome(error=f"The worker died with status {process.exitcode}.{hint * killed}")

    def _stop(self, connections: Sequence[Connection]) -> None:
        """SIGTERM lets a job undo what it has started. Native code hears only SIGKILL."""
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
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        _hold_signals(True)  # until the worker has its own handlers, and is on our list
        try:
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


def _serve(connection: Connection) -> None:
    # Ctrl-C is the driver's to handle. Its SIGTERM then lets a job undo what it has started.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, hear)
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        threading.Thread(target=_die_with_driver, daemon=True).start()
        _set_alarm_for_orphans()
        _hold_signals(False)
        while True:
            job, folder = connection.recv()
            connection.send(execute(job, folder, connection.send))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _die_with_driver() -> None:
    driver: Any = multiprocessing.parent_process()
    # Workers forked later hold open the pipe that `join` waits on.
    while driver.is_alive() and os.getppid() == driver.pid:
        driver.join(_SECONDS_BETWEEN_CHECKS)
    _kill(_offspring(os.getpid()))
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)


def _set_alarm_for_orphans() -> None:
    """Native code that holds the interpreter's lock shuts out the thread above.

    So Linux is asked for signal 3 when the driver dies. Its handler is C's `alarm`, which takes
    the signal's number for seconds, and then ends the process without any help from Python.
    """
    if sys.platform == "linux":
        import ctypes

        libc, set_parent_death_signal = ctypes.CDLL(None), 1
        libc.signal(signal.SIGQUIT, libc.alarm)
        libc.prctl(set_parent_death_signal, signal.SIGQUIT)
