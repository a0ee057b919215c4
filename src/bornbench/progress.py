"""How long training tells whoever runs it how far it has got. With no listener it costs nothing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# (step, total steps, values by curve name)
Listener = Callable[[int, int, Mapping[str, float]], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(step: int, total: int, **values: float) -> None:
    """Call it at every step, or as often as there is something new. Steps of a curve must rise."""
    if listener := _listener.get():
        listener(step, total, values)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
