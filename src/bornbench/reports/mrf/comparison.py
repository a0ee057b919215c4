"""A table of mean metrics, with a paper's figure beside each of ours."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bornbench.reports.axes import find_axes
from bornbench.reports.blocks import Cell, ReportTable, Row
from bornbench.reports.estimates import matched, mean, paired
from bornbench.reports.generic import uneven_rows
from bornbench.reports.published import PaperColumns
from bornbench.reports.runs import Run, finished, of_experiment, rank
from bornbench.reports.tallies import tally


class Column(NamedTuple):
    """One experiment's metric, or its gap to another experiment's."""

    header: str
    experiment: str
    metric: str
    against: str = ""  # another experiment, to pair with on each instance
    ratio: bool = False


@dataclass(frozen=True)
class ComparisonTable:
    """A row for each value of `keys` and of any other axis that is not `pooled`.

    A run fills every row that it does not contradict, so experiments with different keys line up.
    """

    name: str  # in published.yaml
    title: str
    keys: Sequence[str]
    columns: Sequence[Column]
    pooled: Sequence[str] = ("seed",)
    note: str = ""
    finding: Callable[[Sequence[Row], Sequence[str]], str] = lambda rows, labels: ""

    def __call__(self, runs: Sequence[Run]) -> list[ReportTable]:
        runs = of_experiment(runs, *(column.experiment for column in self.columns))
        if not finished(runs):
            return []
        axes = find_axes(runs)
        values = {
            key: sorted({run.params.get(key, "") for run in runs} - {""}, key=rank)
            for key in [*self.keys, *axes]
            if key not in (*self.pooled, "experiment")
        }
        keys = [key for key, found in values.items() if found]
        paper, rows, labels = PaperColumns(self.name), [], []
        filled: dict[tuple[int, ...], list[Run]] = {}
        for point in itertools.product(*(values[key] for key in keys)):
            setting = dict(zip(keys, point, strict=True))
            members = [run for run in runs if _agrees(run, setting)]
            if members and filled.setdefault(tuple(map(id, members)), members) is members:
                setting = {k: v for k, v in setting.items() if any(k in r.params for r in members)}
                row: dict[str, Cell] = {key: setting.get(key) for key in keys}
                row |= {column.header: _cell(members, column) for column in self.columns}
                if any(run.error or run.verdict for run in members):
                    row["runs"] = tally(members)
                labels.append("at " + " ".join(f"{key}={value}" for key, value in setting.items()))
                place = " ".join(setting.get(key, "") for key in self.keys)
                rows.append(paper.row(row, place, labels[-1], members))
        over = [key for key in axes if key in self.pooled]
        cells = [
            of_experiment(members, experiment)
            for members in filled.values()
            for experiment in {column.experiment for column in self.columns}
        ]
        notes = [*filter(None, [self.note]), *uneven_rows(cells, over), *paper.notes()]
        title = self.title + (f", mean over {', '.join(over)}" if over else "")
        return [ReportTable(title, rows, notes, self.finding(rows, labels))]


def _agrees(run: Run, setting: dict[str, str]) -> bool:
    return all(run.params.get(key, value) == value for key, value in setting.items())


def _cell(runs: Sequence[Run], column: Column) -> Cell:
    own = of_experiment(runs, column.experiment)
    if column.against:
        pairs = matched(own, of_experiment(runs, column.against))
        return paired(pairs, column.metric, column.ratio)
    return mean(own, column.metric)
