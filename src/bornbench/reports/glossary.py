"""What columns mean, the range of each metric, and in which direction it is better."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

Range = tuple[float, float]
SHARE: Range = 0.0, 1.0
POSITIVE: Range = 0.0, math.inf
REAL: Range = -math.inf, math.inf
_RANGES = {"share": SHARE, "correlation": (-1.0, 1.0), "positive": POSITIVE, "real": REAL}
_SIGNS = {"higher": 1, "lower": -1, "neither": 0}
_ADVICE = {1: " Higher is better.", -1: " Lower is better.", 0: ""}
# The names that a user's own metrics are likely to share with ours.
_BY_NAME = {r"(.*_)?seconds": -1, r".*_per_s": 1, r"n_\w+|.*_count": 0}


class Metric(NamedTuple):
    """An entry of the glossary. `sign` is 1 if higher is better, -1 if lower is, or else 0."""

    meaning: str = ""
    range: Range = REAL
    sign: int = 0


@cache
def metric_entry(name: str) -> Metric:
    """Of a logged metric. One that the glossary lacks has no meaning."""
    if name in _metrics():
        return _metrics()[name]
    for kind, variants in _glossary()["variants"].items():
        for pattern, words in variants.items():
            if (match := re.fullmatch(pattern, name)) and (base := metric_entry(match[1])).meaning:
                meaning = f"{words.format(match[1])} ({match[1]}: {base.meaning})"
                within = POSITIVE if kind == "spread" else base.range
                return Metric(meaning, within, base.sign if kind == "scored" else 0)
    for pattern, sign in _BY_NAME.items():
        if re.fullmatch(pattern, name):
            return Metric("", POSITIVE, sign)
    return Metric()


def meaning(header: str) -> str:
    """Of a column, or nothing if the glossary lacks it."""
    if words := _glossary()["columns"].get(header):
        return words
    if (entry := metric_entry(header)).meaning:
        return entry.meaning + _ADVICE[entry.sign]
    for pattern, words in _glossary()["patterns"].items():
        if match := re.fullmatch(pattern, header):
            base = meaning(match[1]) if "{}" in words else ""
            return words.format(match[1]) + (f" ({match[1]}: {base})" if base else "")
    return ""


@cache
def _metrics() -> dict[str, Metric]:
    return {
        name: Metric(words, _RANGES[within], _SIGNS[better])
        for within, directions in _glossary()["metrics"].items()
        for better, entries in directions.items()
        for name, words in entries.items()
    }


@cache
def _glossary() -> dict[str, Any]:
    return read_beside(__file__)


def read_beside(module: str) -> dict[str, Any]:
    """The YAML file that has a module's name."""
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return yaml.load(Path(module).with_suffix(".yaml").read_bytes(), loader)
