"""How long training tells whoever runs it how far it has got. With no listener it costs nothing."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# (step, total steps, values by curve name)
Listener = Callable[[int, int, Mapping[str, float]], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(step: int, total: int, **values: float) -> None:
    """Tell the listener how far training has got. Call it whenever there is something new.

    Args:
        step: How many are done. The steps of a curve must rise.
        total: How many there will be.
        **values: The latest value of each curve.
    """
    if listener := _listener.get():
        listener(step, total, values)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Pass every report made in this block to `listener(step, total, values)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def part(start: float, length: float, total: float) -> AbstractContextManager[None]:
    """Work in this block is `length` steps of `total`, from `start` on, whatever its own units."""
    outer = _listener.get()

    def rescaled(step: int, steps: int, values: Mapping[str, float]) -> None:
        if outer:
            outer(int(start + length * min(1, step / max(1, steps))), math.ceil(total), values)

    return listening(rescaled if outer else None)
