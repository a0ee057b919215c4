"""A block of a sweep: values by key, which are crossed, but for files that go together."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from bornbench.errors import InputError

FILE_KEYS = ("path", ".evidence")
_NO_FILES = ("auto", "none", "None")  # settings, which a list of files is crossed with
# A file goes with its group's `path`. That in turn may have been made from another group's.
_MADE_FROM = {"sampler.path": "graph.path", "model.path": "data.path"}
Axes = dict[str, list[Any]]


def paired(block: Axes) -> list[list[str]]:
    """The keys of each axis. Lists of files that belong together share one."""
    lists = [
        key
        for key, values in block.items()
        if key.endswith(FILE_KEYS)
        and len(values) > 1
        and any(str(value) not in _NO_FILES for value in values)
    ]
    axes: dict[str, list[str]] = {}
    for key in block:
        lead = key
        if key in lists and (main := f"{key.rpartition('.')[0]}.path") in lists:
            lead = _MADE_FROM[main] if _MADE_FROM.get(main) in lists else main
        keys = axes.setdefault(lead, [])
        if keys and len(block[key]) != len(block[keys[0]]):
            raise InputError(
                f"{keys[0]} has {len(block[keys[0]])} files and {key} has {len(block[key])}. "
                "They are paired in order, so give as many of each, or one for all."
            )
        keys.append(key)
    return list(axes.values())


def axes_of(point: Mapping[str, Any]) -> Axes:
    """The block that has this point alone."""
    return {key: [value] for key, value in point.items()}


def points_of(block: Axes) -> Iterator[dict[str, Any]]:
    """The settings of each of its cells."""
    axes = [
        [dict(zip(keys, row, strict=True)) for row in zip(*(block[k] for k in keys), strict=True)]
        for keys in paired(block)
    ]
    for settings in itertools.product(*axes):
        point = {key: value for setting in settings for key, value in setting.items()}
        yield {key: point[key] for key in block}
