"""Which files of a folder are frames, and their order in time."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from bornbench.errors import InputError
from bornbench.fields import names
from bornbench.fields.reading import evenly_spaced
from bornbench.formats.containers import is_compressed

# A dash after a letter, as in frame-7, only joins words.
_NUMBER = re.compile(
    r"(?:(?<![^=_])[-+])?(?:\d+(?:[.,p]\d+)?|(?<=[=+-])\.\d+)(?:[eE][-+]?\d{1,3}(?!\d))?"
)
_POINT = re.compile("[.,p]")
_PAIR = re.compile(r"\d+[.,p]\d+")

_Keys = dict[Path, tuple[Decimal, ...]]


def frame_files(folder: Path, pattern: str | None) -> list[Path]:
    """The folder's one series of numbered files, in the order of their numbers."""
    paths = [
        path
        for path in sorted(folder.iterdir())
        if path.is_file() and not path.name.startswith(".") and path.match(pattern or "*")
        if _numbers(path)
    ]
    if not paths:
        raise InputError(f"{folder} holds no numbered frames. Check data.path and data.pattern.")
    series = {_NUMBER.sub("*", _unpacked_name(path)).lower(): path for path in paths}
    if len(series) > 1:
        shown = names.listed([_NUMBER.sub("*", path.name) for path in series.values()])
        raise InputError(
            f"{folder} holds {shown}. Choose one series with data.pattern, or name all frames "
            "alike."
        )
    readings = _readings(paths)
    orders = [sorted(paths, key=keys.__getitem__) for keys in readings]
    if orders[0] != orders[-1]:
        even = [k for k, keys in enumerate(readings) if _even(keys, orders[k])]
        if len(even) != 1:
            one, other = next(pair for pair in zip(*orders, strict=True) if pair[0] != pair[1])
            raise InputError(
                f"In {folder}, {one.name} comes before {other.name} if the names hold decimals, "
                "and after it if they hold whole numbers. Pad the numbers with zeros to one width."
            )
        readings, orders = [readings[even[0]]], [orders[even[0]]]
    seen: dict[tuple[Decimal, ...], Path] = {}
    for path in paths:
        key = readings[0][path] + readings[-1][path]
        if seen.setdefault(key, path) != path:
            raise InputError(
                f"In {folder}, {seen[key].name} and {path.name} have the same number. Keep one, "
                "or choose with data.pattern."
            )
    return orders[0]


def evenly_numbered(paths: Sequence[Path]) -> bool:
    """Whether the numbers in the names rise in even steps."""
    return any(_even(keys, paths) for keys in _readings(paths))


def _unpacked_name(path: Path) -> str:
    return path.stem if is_compressed(path) else path.name


def _numbers(path: Path) -> list[str]:
    return _NUMBER.findall(_unpacked_name(path))


def _readings(paths: Sequence[Path]) -> list[_Keys]:
    """The numbers as decimals and, if every name allows it, with 1.10 as 1 and 10."""
    found = {path: _numbers(path) for path in paths}
    paired = [all(map(_PAIR.fullmatch, place)) for place in zip(*found.values(), strict=True)]

    def key(numbers: list[str], apart: bool) -> tuple[Decimal, ...]:
        return tuple(
            Decimal(part)
            for number, pair in zip(numbers, paired, strict=True)
            for part in (_POINT.split(number) if apart and pair else [_POINT.sub(".", number)])
        )

    return [
        {path: key(numbers, apart) for path, numbers in found.items()}
        for apart in (False, True)[: 1 + any(paired)]
    ]


def _even(keys: _Keys, order: Sequence[Path]) -> bool:
    """Whether one of the numbers in the names rises in even steps."""
    places = zip(*(keys[path] for path in order), strict=True)
    return any(evenly_spaced(np.array([float(n - place[0]) for n in place])) for place in places)
