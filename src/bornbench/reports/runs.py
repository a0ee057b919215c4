"""Runs as reports see them, and the grouping and layout that tables share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    notes: Sequence[str] = ()
    error: str | None = None

    def settings(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.params.get(key, "") for key in keys)


def grouped(runs: Iterable[Run], keys: Sequence[str]) -> dict[tuple[str, ...], list[Run]]:
    groups: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault(run.settings(keys), []).append(run)
    return groups


def mean_of(runs: Iterable[Run], metric: str) -> float | None:
    values = [run.metrics[metric] for run in runs if metric in run.metrics]
    return fmean(values) if values else None


def table(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[Any]], digits: int = 4
) -> str:
    from tabulate import tabulate

    cells = [[_cell(value, digits) for value in row] for row in rows]
    numeric = [
        any(isinstance(value, int | float) for value in each) for each in zip(*rows, strict=True)
    ]
    alignment = ["right" if is_number else "left" for is_number in numeric]
    return f"{title}\n{tabulate(cells, headers, disable_numparse=True, colalign=alignment)}"


def _cell(value: Any, digits: int) -> str:
    if not isinstance(value, int | float):
        return value or ""
    if 10**digits <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"
