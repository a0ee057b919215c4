"""What a search prints and saves when it ends."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from bornbench.reports.estimates import VERDICT_FLAGS, half_width
from bornbench.reports.formats.spreadsheet import csv_text
from bornbench.reports.formats.text import WIDTH, messages, table
from bornbench.reports.runs import SIMULATOR, WALL_CLOCK, Run, mean_of, ranked
from bornbench.reports.tallies import meanings, tally

_BEST_SHOWN = 5
_FRONT_SHOWN = 20
# A run with one of these values of a metric cannot win, whatever its score.
FAULTS = {
    ("converged", 0): "The run did not converge.",
    ("copied", 1): "The model copies its training data.",
    ("simulated", 1): "The speed is a simulator's, which is not ranked.",
}


@dataclass(frozen=True)
class TrialRow:
    """One trial. Only a complete one has values."""

    number: int
    state: str
    point: dict[str, Any]
    values: Sequence[float]
    reason: str = ""
    is_defaults: bool = False


@dataclass(frozen=True)
class Study:
    """A search's objectives and trials."""

    name: str
    objectives: Mapping[str, str]  # "minimize" or "maximize", by metric
    rows: Sequence[TrialRow]
    averaged: Sequence[str] = ()

    def losses(self, row: TrialRow) -> tuple[float, ...]:
        pairs = zip(row.values, self.objectives.values(), strict=True)
        return tuple(-value if way == "maximize" else value for value, way in pairs)

    @cached_property
    def ranked(self) -> list[TrialRow]:
        """The complete trials by the first objective, then by the next, then by number."""
        return sorted((row for row in self.rows if row.values), key=self.losses)

    @property
    def winner(self) -> TrialRow:
        return self.ranked[0]

    @property
    def defaults(self) -> TrialRow | None:
        return next((row for row in self.rows if row.is_defaults), None)

    @cached_property
    def front(self) -> list[TrialRow]:
        """The trials that no other beats in one objective without losing in another."""
        front: dict[int, tuple[float, ...]] = {}
        for row in self.ranked:
            ours = self.losses(row)
            if not any(
                theirs != ours and all(map(float.__le__, theirs, ours)) for theirs in front.values()
            ):
                front[row.number] = ours
        return [row for row in self.ranked if row.number in front]


def shown(value: Any) -> str:
    """A setting as it is typed."""
    return value if isinstance(value, str) else json.dumps(value)


def fault_in(metrics: Mapping[str, float], objectives: Iterable[str]) -> str:
    """Why a run with these metrics cannot win. Empty if it can."""
    faults = (
        text
        for (name, bad), text in FAULTS.items()
        if metrics.get(name) == bad and (name != "simulated" or set(objectives) & set(WALL_CLOCK))
    )
    return next(faults, "")


def recommendation(study: Study, finals: Mapping[str, Sequence[Run]]) -> TrialRow:
    """The best trial, or the defaults if it does worse than they do in the final runs.

    Only the first objective decides, which is never a score on the test data. A side with fewer
    sound runs is worse; otherwise the means are compared where both have one.
    """
    defaults = study.defaults
    if not defaults or defaults.reason in FAULTS.values() or "defaults" not in finals:
        return study.winner
    name, way = next(iter(study.objectives.items()))
    ours, theirs = (
        [None if _fault(run, study) else run.metrics.get(name) for run in finals[role]]
        for role in ("winner", "defaults")
    )
    gain = sum(a - b for a, b in zip(ours, theirs, strict=True) if a is not None and b is not None)
    lead = theirs.count(None) - ours.count(None), gain if way == "maximize" else -gain
    return defaults if lead < (0, 0) else study.winner


def _fault(run: Run, study: Study) -> str:
    return run.error or fault_in(run.metrics, study.objectives)


def summary(study: Study, finals: Mapping[str, Sequence[Run]], headline: Sequence[str]) -> str:
    """`finals` holds the runs of the "winner" and, if they can be run, of the "defaults"."""
    counts = Counter(row.state for row in study.rows)
    states = ", ".join(f"{counts[state]} {state}" for state in ("complete", "pruned", "failed"))
    faults = [(f"{k} {run.name}", _fault(run, study)) for k in finals for run in finals[k]]
    sections = [
        f"{study.name}: {len(study.rows)} trials, {states}.",
        _best(study),
        _side_by_side(study, finals, headline),
        _verdicts(finals),
        _overruled(study, finals),
        messages("Failed trials", [(f"trial {r.number}", r.reason) for r in _failed(study)]),
        messages("Failed final runs", [(name, fault) for name, fault in faults if fault]),
    ]
    return "\n\n".join(filter(None, sections))


def trials_csv(study: Study) -> str:
    """A line for each trial."""
    keys = list(study.winner.point)
    lines: list[list[Any]] = [["trial", "state", *study.objectives, *keys, "reason"]]
    for row in study.rows:
        values: Sequence[Any] = row.values or [""] * len(study.objectives)
        lines.append([row.number, row.state, *values, *row.point.values(), row.reason])
    return csv_text((map(_as_cell, line) for line in lines), "\n")


def _as_cell(value: Any) -> Any:
    return value if type(value) in (int, float) else shown(value)


def _overruled(study: Study, finals: Mapping[str, Sequence[Run]]) -> str:
    if recommendation(study, finals) is study.winner:
        return ""
    return (
        f"Keep the defaults: in the final runs, trial {study.winner.number} did worse than they "
        f"did in {next(iter(study.objectives))}. best.yaml holds the defaults."
    )


def _failed(study: Study) -> list[TrialRow]:
    return [row for row in study.rows if row.state == "failed"]


def _best(study: Study) -> str:
    several = len(study.objectives) > 1
    best = study.front[:_FRONT_SHOWN] if several else study.ranked[:_BEST_SHOWN]
    title = f"Pareto front ({len(study.front)} trials)" if several else "Best trials"
    title += f", mean over {', '.join(study.averaged)}" if study.averaged else ""
    rows = [[row.number, *row.values, *map(_as_cell, row.point.values())] for row in best]
    if study.defaults:
        title += f" (trial {study.defaults.number} is the defaults)"
    return table(title, ["trial", *study.objectives, *study.winner.point], rows)


def _verdicts(finals: Mapping[str, Sequence[Run]]) -> str:
    if not (key := meanings(run for runs in finals.values() for run in runs)):
        return ""
    counts = " ".join(
        f"Runs of the {role}: {tally(runs)}." for role, runs in finals.items() if runs
    )
    return textwrap.fill(f"{counts} {key}", WIDTH)


def _side_by_side(
    study: Study, finals: Mapping[str, Sequence[Run]], headline: Sequence[str]
) -> str:
    winner, defaults = finals["winner"], finals.get("defaults", ())
    logged = {metric for run in winner for metric in run.metrics}
    metrics = [*(headline or sorted(logged)), *study.objectives]
    rows = []
    for metric in dict.fromkeys(metric for metric in metrics if metric in logged):
        name = SIMULATOR + metric if any(SIMULATOR + metric in r.scores for r in winner) else metric
        # Over the instances on which both have a score, or else the means would not compare.
        pairs = [
            (ours.metrics[metric], theirs.metrics[metric])
            for ours, theirs in zip(winner, defaults, strict=False)
            if metric in ours.metrics
            and metric in theirs.metrics
            and (metric not in WALL_CLOCK or ours.simulated == theirs.simulated)
            and (metric.endswith(VERDICT_FLAGS) or (ours.is_ranked and theirs.is_ranked))
        ]
        if not pairs:
            rows.append([name, mean_of(ranked(winner), metric), None, None, None])
            continue
        gaps = [ours - theirs for ours, theirs in pairs]
        interval = half_width(gaps) if len(gaps) > 1 else None
        rows.append([name, *map(fmean, zip(*pairs, strict=True)), fmean(gaps), interval])
    if not rows:
        return ""
    headers = ["metric", "winner", "defaults", "difference", "+- (95%)"]
    width = max(i for row in rows for i, cell in enumerate(row) if cell is not None) + 1
    title = f"Final runs of trial {study.winner.number}"
    if [run.params for run in winner] == [run.params for run in defaults]:
        title, width = f"{title}, which is the defaults", 2
    elif defaults:
        title += " and the defaults"
    title += f", mean over {len(winner)} instances" if len(winner) > 1 else ""
    return table(title, headers[:width], [row[:width] for row in rows])
