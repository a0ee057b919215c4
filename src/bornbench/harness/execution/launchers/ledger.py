"""The driver's account of the jobs it has given to a cluster. It turns their messages into news."""

import itertools
import shutil
import time
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path

from bornbench.errors import InputError
from bornbench.harness.execution.executor import News, Started
from bornbench.harness.execution.job import Job, Outcome
from bornbench.harness.execution.launchers.orders import Message, Piece, Refusal
from bornbench.harness.execution.live import Update
from bornbench.harness.output import warn

_SECONDS_BEFORE_A_NOTE = 120.0


@dataclass
class Entry:
    job: Job
    folder: Path
    started: bool = False
    attempts: int = 0  # that were lost
    steps: dict[str, int] = field(default_factory=dict)  # the last one told of each curve
    repeated: dict[str, int] = field(default_factory=dict)  # those, as of the last lost attempt

    @property
    def arriving(self) -> Path:
        """Files wait here, so that `folder` is never seen half filled."""
        return self.folder.parent / ".arriving" / self.folder.name


class Ledger:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}  # of the jobs that have no outcome yet, by ticket
        self.waiting: deque[int] = deque()
        self.refusal: str | None = None  # once set, no more jobs go out
        self.news: list[News] = []
        self._tickets = itertools.count()
        self._active, self._patience = time.monotonic(), _SECONDS_BEFORE_A_NOTE

    def add(self, job: Job, folder: Path) -> None:
        ticket = next(self._tickets)
        self.entries[ticket] = Entry(job, folder)
        self.waiting.append(ticket)

    def take_news(self, *, busy: bool) -> list[News]:
        """A refusal stops the sweep, but only once the jobs that are under way have ended."""
        news, self.news = self.news, []
        if self.refusal and not (news or busy):
            raise InputError(f"{self.refusal} Finished runs are kept.")
        return news

    def note_a_stall(self, advice: str, *, running: bool) -> None:
        """A cluster may keep jobs waiting for ever, and only the user can tell if it should."""
        now = time.monotonic()
        if running or self.news or not self.entries:
            self._active, self._patience = now, _SECONDS_BEFORE_A_NOTE
        elif (waited := now - self._active) >= self._patience:
            self._patience *= 4
            warn(f"Note: no job has started for {waited / 60:.0f} min. {advice}")

    def hear(self, ticket: int, message: Message) -> None:
        entry = self.entries[ticket]
        if isinstance(message, Refusal):
            self.refusal = self.refusal or message.reason
        elif isinstance(message, Started):
            self._start(entry, message.time)
        elif isinstance(message, Update):  # a job that is tried again repeats itself
            told = entry.repeated
            points = [p for p in message.points if p[0] not in told or p[1] > told[p[0]]]
            entry.steps.update((curve, step) for curve, step, _ in points)
            self.news.append((entry.job, replace(message, points=points)))
        elif isinstance(message, Piece):
            _write(message, entry.job.checkpoints if message.checkpoint else entry.arriving)
        else:
            self._start(entry, time.time())
            if entry.arriving.exists():
                shutil.rmtree(entry.folder, ignore_errors=True)
                entry.arriving.rename(entry.folder)
            self.news.append((entry.job, message))
            del self.entries[ticket]

    def fail(self, ticket: int, error: str) -> None:
        shutil.rmtree(self.entries[ticket].arriving, ignore_errors=True)
        self.hear(ticket, Outcome(error=error))

    def retry(self, ticket: int) -> None:
        entry = self.entries[ticket]
        entry.repeated = dict(entry.steps)
        shutil.rmtree(entry.arriving, ignore_errors=True)
        if entry.job.pruner:  # it must hear the curve from its start, or it would judge otherwise
            shutil.rmtree(entry.job.checkpoints, ignore_errors=True)
        self.waiting.appendleft(ticket)

    def _start(self, entry: Entry, when: float) -> None:
        if not entry.started:
            entry.started = True
            self.news.append((entry.job, Started(min(when, time.time()))))  # clocks differ


def _write(piece: Piece, folder: Path) -> None:
    file = folder / piece.name
    draft = file.with_name(f"{file.name}.part")
    file.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("wb" if piece.first else "ab") as stream:
        stream.write(piece.content)
    if piece.last:
        draft.replace(file)
