"""Hydra's override grammar, read into plain values and written from them."""

import glob
import itertools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString
from hydra.errors import HydraException

from bornbench.errors import InputError

MAX_CELLS = 1_000_000


def key_of(override: str) -> str:
    """The key of an override, without a leading `+`."""
    return override.partition("=")[0].lstrip("+")


def parse(text: str) -> Override:
    """One override, as Hydra's parser reads it."""
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        raise InputError(
            f"Cannot read '{text}'. Write key=value or key=a,b, and quote a value that has "
            "brackets or accents: \"key='...'\"."
        ) from error


def values_of(override: Override, choices: list[str] | None = None) -> list[Any]:
    """The one or more values of an override. `choices` are its group's, for `glob()`."""
    sweep: Any = override.value()
    if not override.is_sweep_override():
        return [sweep]
    if not override.is_discrete_sweep():
        raise InputError(
            f"'{override.input_line}' has no end. List the values, use range(), or search it "
            "by adding search.minimize=METRIC."
        )
    if override.is_range_sweep():
        if not sweep.step:
            raise InputError(f"'{override.input_line}' has a step of 0. Give it another.")
        require_few_enough((sweep.stop - sweep.start) / sweep.step)
    if isinstance(sweep, Glob):
        values = sweep.filter(sorted(choices or ()))
    else:
        values = list(map(_unquoted, override.sweep_iterator()))
    if not values:
        raise InputError(f"'{override.input_line}' has no values. Give it at least one.")
    return values


def require_few_enough(cells: float) -> None:
    """Refuse a sweep that is too large, before its cells are listed."""
    if cells > MAX_CELLS:
        raise InputError(f"A sweep may have {MAX_CELLS:,} runs, not {cells:,.0f}. Split it up.")


def files_named(text: str) -> list[str]:
    """The file of this name, or else those that match it as a list of patterns."""
    name = os.path.expanduser(text)  # noqa: PTH111 (Path would raise for an unknown user)
    if os.path.exists(name):  # noqa: PTH110 (Path would raise for a long list of names)
        return [name]
    if "*" not in name:
        return []
    matches = [sorted(glob.glob(part)) or [part] for part in name.split(",")]  # noqa: PTH207
    return list(itertools.chain(*matches))


def as_overrides(key: str, node: Any) -> list[str]:
    """From the YAML under `key`, where a list means several values and nesting means dots."""
    if not isinstance(node, dict | None):
        raise InputError(f"{key} holds lines of the form 'key: value', not {node}.")
    return [
        f"{name}={','.join(map(_text, value)) if isinstance(value, list) else _text(value)}"
        for name, value in flattened(node or {}).items()
    ]


def flattened(node: Mapping[Any, Any]) -> dict[str, Any]:
    """The values of nested dicts by dotted key. An empty dict is a value."""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{name}": each for name, each in flattened(value).items()}
        else:
            flat[str(key)] = value
    return flat


def changes(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> dict[str, Any]:
    """The values that are new or different in nested dicts, by dotted key."""
    old = flattened(before)
    return {key: v for key, v in flattened(after).items() if key not in old or old[key] != v}


def written(value: Any) -> str:
    """A plain value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{written(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z][a-z0-9_./]*", value):
        return value
    return QuotedString(value, Quote.double).with_quotes()


def _text(value: Any) -> str:
    return "null" if value is None else str(value)


def _unquoted(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unquoted, value))
    if isinstance(value, dict):
        return {key: _unquoted(each) for key, each in value.items()}
    return value.text if isinstance(value, QuotedString) else value
