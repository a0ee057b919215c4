"""Makes a request to stop count, even where a library swallows or rewraps KeyboardInterrupt."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGHUP", "SIGTERM")]
_received: list[int] = []
_is_deferring: ContextVar[bool] = ContextVar("is_deferring", default=False)


@contextmanager
def heeded() -> Iterator[None]:
    """Inside, each stop signal is a Ctrl-C, and whatever error follows from one is too."""
    # Under nohup a hang-up is ignored, and must stay so.
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in wanted}
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if _received else report(lost)
    try:
        yield
    except Exception:
        check()
        raise
    finally:
        _received.clear()
        sys.unraisablehook = report
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def deferred() -> Iterator[None]:
    """Inside, a first stop signal waits for the end. A second one does not."""
    before, token = len(_received), _is_deferring.set(True)
    try:
        yield
    finally:
        _is_deferring.reset(token)
    if len(_received) > before and not _is_deferring.get():
        raise KeyboardInterrupt


def check() -> None:
    """Raise KeyboardInterrupt if a stop signal has come, whoever caught it since."""
    if _received:
        raise KeyboardInterrupt


def interrupt(number: int, _frame: Any) -> None:
    """A signal handler."""
    _received.append(number)
    if len(_received) > 1 or not _is_deferring.get():
        raise KeyboardInterrupt


def leave(status: int) -> NoReturn:
    """`sys.exit` for a module that is run with `python -m`.

    There, after an interrupt inside any `exec`, as when a dataclass is made, CPython's shutdown
    ends the process by SIGINT in place of its status. All is closed by now, so it is skipped.
    """
    if status != 128 + signal.SIGINT:
        sys.exit(status)
    os._exit(status)
