"""What one Slurm job does: it takes job after job from the mailbox, until there are no more."""

import itertools
import os
import pickle
import signal
import sys
import time
from dataclasses import dataclass, field

from bornbench.harness.execution.launchers.mailbox import Mailbox
from bornbench.harness.execution.launchers.node import Node
from bornbench.harness.execution.launchers.orders import Message, Order

_SECONDS_IDLE = 60.0
_SECONDS_TO_DOUBT_DRIVER = 15.0  # no new job is begun, since it might be for nobody
_SECONDS_WITHOUT_DRIVER = 180.0
# submitit asks Slurm for SIGUSR2 shortly before the end.
_FAREWELLS = {signal.SIGTERM: "terminated", signal.SIGINT: "terminated", signal.SIGUSR2: "timeout"}


@dataclass(frozen=True)
class Letter:
    ticket: int | None = None
    messages: list[Message] = field(default_factory=list)
    farewell: str | None = None  # "idle", "timeout", "terminated" or "abandoned"


class _Leave(Exception):
    pass


@dataclass
class Pilot:
    mailbox: Mailbox
    minutes: float  # until the scheduler ends it

    def __call__(self, worker: int) -> None:
        self._worker, self._numbers, self._node = worker, itertools.count(), Node()
        self._beat = self.mailbox.last_beat()
        self._looked = time.monotonic() - 1
        silence = abs(time.time() - (self._beat or 0))
        self._heard = self._looked - min(silence, _SECONDS_TO_DOUBT_DRIVER)
        self._signalled: list[str] = []  # only noted, so that no letter is cut short
        for number, farewell in _FAREWELLS.items():
            signal.signal(number, lambda *_, how=farewell: self._signalled.append(how))
        try:
            self._watch()
            self._send(Letter())
            self._work()
        except _Leave as reason:
            self._node.stop()
            if self.mailbox.desk(worker).exists():
                self._send(Letter(farewell=str(reason)))
        finally:
            self._node.stop()

    def _work(self) -> None:
        began = idle_since = time.monotonic()
        longest = 0.0
        # It leaves rather than start a job that it would have no time for.
        while not longest or time.monotonic() + 1.5 * longest < began + 60 * self.minutes:
            self._watch()
            wanted = time.monotonic() < self._heard + _SECONDS_TO_DOUBT_DRIVER
            if wanted and (taken := self.mailbox.take(self._worker)):
                start = time.monotonic()
                self._run(*taken)
                idle_since = time.monotonic()
                longest = max(longest, idle_since - start)
            elif (idle := time.monotonic() - idle_since) < _SECONDS_IDLE:
                time.sleep(min(1.0, 0.01 + idle / 4))
            else:
                break
        raise _Leave("idle")

    def _run(self, ticket: int, order: Order) -> None:
        os.chdir(order.folder)
        sys.path.extend(entry for entry in order.path if entry not in sys.path)
        if refusal := self._node.refusal(order):
            self._send(Letter(ticket, [refusal]))
            raise _Leave("idle")
        folder = self.mailbox.folder / "scratch" / f"{self._worker}-{ticket}"
        for news in self._node.run(order, pickle.loads(order.job), folder):
            self._watch()  # first, since a job that got the same signal has not failed
            if news:
                self._send(Letter(ticket, news))

    def _watch(self) -> None:
        """A killed driver cannot cancel us. Its beats are compared, since clocks differ."""
        if self._signalled:
            raise _Leave(self._signalled[0])
        if (now := time.monotonic()) < self._looked + 1:
            return
        self._looked = now
        if (beat := self.mailbox.last_beat()) not in (None, self._beat):
            self._beat, self._heard = beat, now
        dismissed = not self.mailbox.desk(self._worker).exists()
        if dismissed or now > self._heard + _SECONDS_WITHOUT_DRIVER:
            raise _Leave("abandoned")

    def _send(self, letter: Letter) -> None:
        self.mailbox.send(self._worker, next(self._numbers), letter)
