"""One task of a job array: a chunk of jobs, each sealed in its folder as a local one would be."""

import os
import pickle
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from bornbench.harness.execution.launchers.node import Node, Order
from bornbench.harness.execution.live import Update
from bornbench.spending import Ledger

STARTED = ".started"
TIMEOUT = "TIMEOUT"  # as Slurm calls it


def run_chunk(receipts: Path, chunk: Sequence[tuple[Order, Path]]) -> None:
    """Each job leaves in `receipts` its messages, or a text that says why the chunk ends there.

    The task stops when that folder goes: at the driver's end or, if it is killed, at the start of
    the next command.
    """
    signals: list[int] = []  # only noted, so that no receipt is cut short
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGUSR2:  # the last warns of a time-out
        signal.signal(number, lambda number, _: signals.append(number))
    with closing(Node(partial(_charge, receipts / "spent"), fork=True)) as node:
        for order, folder in chunk:
            os.chdir(order.cwd)
            sys.path.extend(entry for entry in order.path if entry not in sys.path)
            receipt, messages = receipts / folder.name, []
            if refusal := order.refusal():
                return _write(receipt, refusal)
            receipt.with_suffix(STARTED).touch()
            for news in node.run(order, pickle.loads(order.job), folder):
                if signals or not receipts.exists():  # a job that got the signal has not failed
                    node.close()
                    return _write(receipt, TIMEOUT) if signal.SIGUSR2 in signals else None
                messages += [each for each in news if not isinstance(each, Update) or each.points]
            _write(receipt, messages)
    return None


def _write(receipt: Path, content: object) -> None:
    receipt.with_suffix(".part").write_bytes(pickle.dumps(content))
    receipt.with_suffix(".part").replace(receipt)


def _charge(file: Path, dollars: float, cap: float) -> float:
    ledger = Ledger()
    with FileLock(file.with_suffix(".lock")):
        with suppress(FileNotFoundError):
            ledger = pickle.loads(file.read_bytes())
        total = ledger(dollars, cap)
        _write(file, ledger)
    return total
