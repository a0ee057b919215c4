"""What one Slurm job does: it takes job after job from the mailbox, until there are no more."""

import itertools
import os
import pickle
import signal
import sys
import time
from dataclasses import dataclass, field

from bornbench.harness.launchers.mailbox import Mailbox
from bornbench.harness.launchers.node import Node
from bornbench.harness.launchers.orders import Message, Order

_SECONDS_IDLE = 60.0
_SECONDS_TO_DOUBT_DRIVER = 15.0  # no new job is begun, since it might be for nobody
_SECONDS_WITHOUT_DRIVER = 180.0


@dataclass(frozen=True)
class Letter:
    ticket: int | None = None
    messages: list[Message] = field(default_factory=list)
    farewell: str | None = None  # "idle", "timeout" or "cancelled"


class _Leave(BaseException):
    pass


@dataclass
class Pilot:
    mailbox: Mailbox
    minutes: float  # until the scheduler ends it

    def __call__(self, worker: int) -> None:
        self._worker, self._numbers, self._node = worker, itertools.count(), Node()
        self._beat = self.mailbox.last_beat()
        self._looked = time.monotonic()
        silence = abs(time.time() - (self._beat or 0))
        self._heard = self._looked - min(silence, _SECONDS_TO_DOUBT_DRIVER)
        farewells = {signal.SIGTERM: "cancelled", signal.SIGINT: "cancelled"}
        farewells[signal.SIGUSR2] = "timeout"  # submitit asks for this one shortly before the end

        def leave(number: int, _: object) -> None:
            for each in farewells:
                signal.signal(each, signal.SIG_IGN)
            raise _Leave(farewells[signal.Signals(number)])

        for number in farewells:
            signal.signal(number, leave)
        try:
            self._send(Letter())
            self._work()
        except _Leave as reason:
            self._node.stop()
            if self.mailbox.folder.exists():
                self._send(Letter(farewell=str(reason)))
        finally:
            self._node.stop()

    def _work(self) -> None:
        began = idle_since = time.monotonic()
        longest = 0.0
        # It leaves rather than start a job that it would have no time for.
        while not longest or time.monotonic() + 1.5 * longest < began + 60 * self.minutes:
            self._watch_driver()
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
            if news:
                self._send(Letter(ticket, news))
            self._watch_driver()

    def _watch_driver(self) -> None:
        """A killed driver cannot cancel us. Its beats are compared, since clocks differ."""
        if (now := time.monotonic()) < self._looked + 1:
            return
        self._looked = now
        if (beat := self.mailbox.last_beat()) not in (None, self._beat):
            self._beat, self._heard = beat, now
        if now > self._heard + _SECONDS_WITHOUT_DRIVER or not self.mailbox.folder.exists():
            raise _Leave("cancelled")

    def _send(self, letter: Letter) -> None:
        """Signals wait, because the driver reads nothing past a gap in the numbers."""
        held = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.mailbox.send(self._worker, next(self._numbers), letter)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, held)
