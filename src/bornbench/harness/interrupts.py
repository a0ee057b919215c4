"""Makes a request to stop count, even where a library swallows or rewraps KeyboardInterrupt."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGHUP", "SIGTERM")]
_heard: list[int] = []


@contextmanager
def heeded() -> Iterator[None]:
    """Inside, each stop signal is a Ctrl-C, and whatever error follows from one is too."""
    # Under nohup a hang-up is ignored, and must stay so.
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, hear) for number in wanted}
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if _heard else report(lost)
    try:
        yield
    except Exception:
        check()
        raise
    finally:
        # An interrupt inside any `exec`, as when a dataclass is made, has CPython end by SIGINT
        # in place of our exit status. The next `exec` makes it forget.
        exec("")
        _heard.clear()
        sys.unraisablehook = report
        for number, handler in handlers.items():
            signal.signal(number, handler)


def check() -> None:
    if _heard:
        raise KeyboardInterrupt


def hear(number: int, _frame: Any) -> None:
    """A signal handler."""
    _heard.append(number)
    raise KeyboardInterrupt
