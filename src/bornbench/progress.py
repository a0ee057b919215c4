"""How long training tells whoever runs it how far it has got. With no listener it costs nothing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
