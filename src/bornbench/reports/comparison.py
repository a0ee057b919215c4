"""A table of mean metrics, with a paper's figure beside each of ours."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from bornbench.reports.published import is_like_the_paper, published
from bornbench.reports.runs import Run, table


class Column(NamedTuple):
    header: str
    experiment: str
    metric: str
    interval: bool = False  # show a 95% confidence interval over the pooled runs


@dataclass(frozen=True)
class Comparison:
    """A row for each value of `keys` and of any other swept key that is not `pooled`.

    A run fills every row that it does not contradict, so experiments with different keys line up.
    """

    name: str  # in published.yaml
    title: str
    keys: Sequence[str]
    columns: Sequence[Column]
    pooled: Sequence[str] = ("seed",)
    footnote: str = ""

    def __call__(self, runs: Sequence[Run], axes: Sequence[str]) -> str:
        wanted = {(column.experiment, column.metric) for column in self.columns}
        runs = [
            run for run in runs if any((run.params["experiment"], m) in wanted for m in run.metrics)
        ]
        if not runs:
            return f"{self.title}: no finished runs."
        candidates = dict.fromkeys([*self.keys, *axes])
        values = {
            key: dict.fromkeys(run.params[key] for run in runs if key in run.params)
            for key in candidates
            if key not in (*self.pooled, "experiment")
        }
        keys = [key for key, found in values.items() if len(found) > (key not in self.keys)]
        paper = published(self.name)
        compared = {header for row in paper["rows"].values() for header in row}
        rows = []
        for point in itertools.product(*(values[key] for key in keys)):
            setting = dict(zip(keys, point, strict=True))
            if members := [run for run in runs if _agrees(run, setting)]:
                figures = {}
                if all(is_like_the_paper(run, paper["setting"]) for run in members):
                    figures = paper["rows"].get(" ".join(setting.get(k, "") for k in self.keys), {})
                row: list[Any] = list(point)
                for column in self.columns:
                    row.append(_cell(members, column))
                    row += [figures.get(column.header)] * (column.header in compared)
                rows.append(row)
        headers = list(keys)
        for column in self.columns:
            headers += [column.header, *["paper"] * (column.header in compared)]
        pooled = ", ".join(key for key in self.pooled if key in axes)
        title = self.title + f", mean over {pooled}" * bool(pooled)
        filled = [any(row[i] is not None for row in rows) for i in range(len(headers))]
        headers, *rows = (list(itertools.compress(row, filled)) for row in [headers, *rows])
        footnote = self.footnote if "paper" in headers or not compared else ""
        return "\n".join(filter(None, [table(title, headers, rows), footnote]))


def mean_with_interval(values: Sequence[float]) -> str:
    """The mean and the half-width of its 95% Student interval."""
    if len(values) < 2:
        return f"{fmean(values):.4f}"
    return f"{fmean(values):.4f} +- {half_width(values):.4f}"


def half_width(values: Sequence[float]) -> float:
    """Of the 95% Student interval of the mean."""
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975) * stdev(values) / len(values) ** 0.5)


def _agrees(run: Run, setting: dict[str, str]) -> bool:
    return all(run.params.get(key, value) == value for key, value in setting.items())


def _cell(runs: Sequence[Run], column: Column) -> float | str | None:
    values = [
        run.metrics[column.metric]
        for run in runs
        if run.params["experiment"] == column.experiment and column.metric in run.metrics
    ]
    if not values:
        return None
    return mean_with_interval(values) if column.interval else fmean(values)
