"""Worker processes that outlive a failed job, and are replaced when one kills them."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self

from bornbench.harness.executor import News, Started
from bornbench.harness.job import Job, Outcome, execute
from bornbench.harness.live import Update

_SECONDS_TO_CLEAN_UP = 3.0


class Pool:
    """The executor of this machine."""

    def __init__(self, workers: int) -> None:
        self._waiting: deque[tuple[Job, Path]] = deque()
        # A fork starts with the driver's imports already done. But it is safe only on Linux, and
        # cannot use a GPU that the driver has looked for.
        self._may_fork = sys.platform == "linux"
        self._workers = workers
        self._processes: dict[Connection, Any] = {}
        self._running: dict[Connection, Job] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection, process in self._processes.items():
            if connection in self._running:
                process.terminate()
            else:
                process.kill()
        deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
        for process in self._processes.values():
            process.join(max(0.0, deadline - time.monotonic()))
            process.kill()
            process.join()

    def submit(self, job: Job, folder: Path) -> None:
        self._may_fork &= job.params.get("device", "cpu") == "cpu"
        self._waiting.append((job, folder))

    def collect(self) -> list[News]:
        if started := self._start_jobs():
            return started
        news: list[News] = []
        ready: Any = wait(list(self._running))
        for connection in ready:
            message = self._receive(connection)
            news.append((self._running[connection], message))
            if isinstance(message, Outcome):
                del self._running[connection]
        return news + self._start_jobs()

    def _start_jobs(self) -> list[News]:
        """Give every free worker a job."""
        started: list[News] = []
        while self._waiting and len(self._running) < self._workers:
            idle = self._processes.keys() - self._running.keys()
            connection = idle.pop() if idle else self._start_worker()
            job, folder = self._waiting.popleft()
            self._running[connection] = job
            with contextlib.suppress(ConnectionError):  # a dead worker is reported by `collect`
                connection.send((job, folder))
            started.append((job, Started(time.time())))
        return started

    def _receive(self, connection: Connection) -> Outcome | Update:
        try:
            return connection.recv()
        except (EOFError, ConnectionError):
            process = self._processes.pop(connection)
            process.join()
            hint = " It may have run out of memory: try fewer workers or a smaller job."
            killed = process.exitcode == -signal.SIGKILL
            return Outcome(error=f"The worker died with status {process.exitcode}.{hint * killed}")

    def _start_worker(self) -> Connection:
        context: Any = multiprocessing.get_context("fork" if self._may_fork else "spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours


def _serve(connection: Connection) -> None:
    # Ctrl-C is the driver's to handle. Its SIGTERM then lets a job undo what it has started.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGHUP"):
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_die_with_driver, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            job, folder = connection.recv()
            connection.send(execute(job, folder, connection.send))


def _die_with_driver() -> None:
    driver: Any = multiprocessing.parent_process()
    driver.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)
