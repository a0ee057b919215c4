"""How messages name the bit reader's settings, which more than one config group has."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_group = ContextVar("group", default="data")


def full_key(setting: str) -> str:
    """As the user would type it, such as `data.header`."""
    return f"{_group.get()}.{setting}"


@contextmanager
def keys_under(group: str) -> Iterator[None]:
    token = _group.set(group)
    try:
        yield
    finally:
        _group.reset(token)
