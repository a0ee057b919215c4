"""Keeps tokens out of settings and errors, both of which are stored with a run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_SECRET = re.compile(r"token|secret|passw|credential|api_?key|authorization", re.IGNORECASE)
_SHORTEST_SECRET = 8


def nested_items(value: Any) -> Iterator[tuple[str, Any]]:
    """The dotted key and the value of every entry, at any depth of mappings and lists."""
    listed = enumerate(value) if isinstance(value, list | tuple) else ()
    for name, inner in value.items() if isinstance(value, Mapping) else listed:
        yield str(name), inner
        yield from ((f"{name}.{key}", each) for key, each in nested_items(inner))


def secret_keys(settings: Any) -> Iterator[str]:
    """The dotted keys that are named like a secret."""
    return (key for key, _ in nested_items(settings) if _SECRET.search(key))


def without_secrets(text: str, variables: Iterable[str] = ()) -> str:
    """With `[NAME]` for the value of these environment variables, and of any named as a secret."""
    named = set(variables)
    for name, value in os.environ.items():
        least = 1 if name in named else _SHORTEST_SECRET
        if (name in named or _SECRET.search(name)) and len(value.strip()) >= least:
            text = text.replace(value.strip(), f"[{name}]")
    return text
