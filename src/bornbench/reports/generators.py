"""The ranking of generators of bitstrings on each data set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from bornbench.plots.ranking import Mark, ranking_figure
from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Cell, Plot, ReportTable
from bornbench.reports.estimates import Estimate, half_width, matched
from bornbench.reports.formats.cells import shown
from bornbench.reports.glossary import metric_entry
from bornbench.reports.paired import paired_gap
from bornbench.reports.runs import Run, finished, mean_of, of_experiment

_LIKELIHOOD, _PATTERN, _MMD = "log_likelihood_test", "worst_pattern_error", "mmd2_test"
_CLASSIFIER = "classifier_accuracy"
_NAMES = {
    _LIKELIHOOD: "log-likelihood",
    _PATTERN: "worst pattern",
    _MMD: "MMD²",
    _CLASSIFIER: "classifier",
    "validity": "validity",
    "coverage": "coverage",
}
_PERFECT = {
    _PATTERN: "worst_pattern_error_floor",
    _MMD: "mmd2_floor",
    _CLASSIFIER: "classifier_accuracy_floor",
    "validity": "validity_exact",
    "coverage": "coverage_exact",
}
_Z_95 = 1.96
_BY_LIKELIHOOD = (
    "Ranked by held-out log-likelihood in nats, or its lower end where it is only bracketed."
)
_BY_OTHERS = (
    "A model with no likelihood (*) follows as many models as lead it on worst pattern, MMD² and "
    "classifier together, each in units of its error."
)
_INTERVALS = "Intervals are 95%, and do not allow for the number of comparisons."


@dataclass(frozen=True, eq=False)
class _Entry:
    """One model on one data set, over its seeds."""

    name: str
    runs: Sequence[Run]

    @property
    def sound(self) -> list[Run]:
        return [run for run in self.runs if not _objection(run)]

    @property
    def scored(self) -> list[Run]:
        return self.sound or finished(self.runs)

    @property
    def likelihood(self) -> float | None:
        """The conservative end. An infinite one is logged as a note."""
        if any(f"{_LIKELIHOOD} is -inf." in run.notes for run in self.scored):
            return -math.inf
        lower = mean_of(self.scored, f"{_LIKELIHOOD}_lower")
        return mean_of(self.scored, _LIKELIHOOD) if lower is None else lower

    def score(self, metric: str, in_range: bool = False) -> Estimate | None:
        """With the error of the test shots, of any bracket, and of the seeds."""
        if not (runs := [run for run in self.scored if metric in run.metrics]):
            return None
        values = [run.metrics[metric] for run in runs]
        centre, luck = fmean(values), half_width(values) if len(values) > 1 else 0.0
        margin = math.hypot(_Z_95 * (mean_of(runs, f"{metric}_se") or 0.0), luck)
        if (lower := mean_of(runs, f"{metric}_lower")) is not None:
            margin += centre - lower
        found = Estimate(centre, centre - margin, centre + margin, len(runs), len(self.runs))
        least, most = metric_entry(metric).range
        # These errors do not shrink with the score, so a log scale would blow them up.
        low, high = max(centre - margin, least), min(centre + margin, most)
        if in_range and (low, high) != (found.low, found.high) and least <= centre <= most:
            return replace(found, low=low, high=high, is_ratio=True)
        return found

    def gap(self, other: "_Entry", metric: str) -> Estimate | None:
        return None if other is self else paired_gap(matched(self.sound, other.sound), metric)

    def trails(self, other: "_Entry") -> float:
        """By how many errors, summed over the scores that need no likelihood."""
        pairs = [(self.score(name), other.score(name)) for name in (_PATTERN, _MMD, _CLASSIFIER)]
        return sum(
            (ours.value - theirs.value) / (math.hypot(ours.margin, theirs.margin) or 1)
            for ours, theirs in pairs
            if ours and theirs
        )

    @property
    def remarks(self) -> str:
        words = [_objection(run) for run in self.runs]
        flags = {"untrained": "untrained", "split_unknown": "may have seen the test shots"}
        words += [word for flag, word in flags.items() if mean_of(self.sound, flag)]
        return ", ".join(dict.fromkeys(filter(None, words)))


def ranking(runs: Sequence[Run]) -> list[ReportTable]:
    """For each data set, its models in order, and then their paired gaps to the first."""
    tables = []
    for data, (order, unranked) in _contests(runs).items():
        tables.append(_score_table(data, order, unranked))
        if len(order) > 1:
            tables.append(_gap_table(data, order))
    return tables


def ranking_plots(runs: Sequence[Run]) -> list[Plot]:
    """The same as a figure: each score with its interval, beside a perfect model's."""
    plots = []
    for data, (order, unranked) in _contests(runs).items():
        entries = [*order, *filter(lambda entry: entry.scored, unranked)]
        panels = {
            title: [_mark(entry, entry.score(metric), _PERFECT.get(metric)) for entry in entries]
            for metric, title in _NAMES.items()
        }
        leader = _likeliest(order)
        if leader and len(order) > 1:
            del panels[_NAMES[_LIKELIHOOD]]
            gaps = [Estimate(0) if e is leader else e.gap(leader, _LIKELIHOOD) for e in entries]
            marks = [_mark(entry, gap, None) for entry, gap in zip(entries, gaps, strict=True)]
            panels = {f"log-likelihood less\n{leader.name}'s, paired": marks} | panels
        names = [f"{e.name} ({e.remarks})" if e in unranked else e.name for e in entries]
        draw = partial(ranking_figure, names, {k: v for k, v in panels.items() if any(v)})
        caption = f"The best model is at the top. Grey models are not ranked. {_INTERVALS}"
        plots.append(Plot(f"Generators on {data}", draw, caption))
    return plots


def _objection(run: Run) -> str:
    """Why it has no rank. A file of draws never shows what it was trained on, and keeps its own."""
    if not run.is_ranked:
        return run.label
    if run.params.get("model") == "replay":  # where rows recur, no check can call it a copy
        return "control"
    unknown = run.metrics.get("split_unknown") and run.params.get("model") != "file"
    return "unknown training rows" if unknown else ""


def _contests(runs: Sequence[Run]) -> dict[str, tuple[list[_Entry], list[_Entry]]]:
    """By data set: the ranked models, best first, and the others."""
    runs = [run for run in of_experiment(runs, "generative") if run.error or _MMD in run.metrics]
    axes = [key for key in find_axes(runs) if key != "seed"]
    # Another split or kernel is another contest, like other data.
    problem = [k for k in axes if is_instance_key(k) or k.startswith("experiment.")]
    problem = [key for key in problem if key != "experiment.draws"]
    methods = list(dict.fromkeys(["model", *(key for key in axes if key not in problem)]))
    contests = {}
    for data, members in labelled(runs, list(dict.fromkeys(["data", *problem]))).items():
        entries = [_Entry(name, each) for name, each in labelled(members, methods).items()]
        if finished(members):
            order = _ordered([entry for entry in entries if entry.sound])
            contests[data] = order, [entry for entry in entries if not entry.sound]
    return contests


def _ordered(entries: Sequence[_Entry]) -> list[_Entry]:
    likelihoods = {each: value for each in entries if (value := each.likelihood) is not None}
    order = sorted(likelihoods, key=lambda each: -likelihoods[each])
    leads = {
        each: [each.trails(other) for other in entries] for each in entries if each not in order
    }
    places = {each: (sum(lead > 0 for lead in own), sum(own)) for each, own in leads.items()}
    last = -1
    for entry in sorted(places, key=places.__getitem__):
        last = max(places[entry][0], last + 1)
        order.insert(last, entry)
    return order


def _score_table(data: str, order: Sequence[_Entry], unranked: Sequence[_Entry]) -> ReportTable:
    rows: list[dict[str, Cell]] = []
    for place, entry in enumerate([*order, *unranked], 1):
        star = "*" if entry.likelihood is None else ""
        row: dict[str, Cell] = {"rank": f"{place}{star}" if entry.sound else ""}
        row |= {"model": entry.name} | {
            name: entry.score(key, in_range=True) for key, name in _NAMES.items()
        }
        if entry.likelihood == -math.inf:
            row[_NAMES[_LIKELIHOOD]] = "-inf"
        rows.append(row | {"numbers": mean_of(entry.scored, "n_params"), "remarks": entry.remarks})
    notes = [_BY_LIKELIHOOD] if any(each.likelihood is not None for each in order) else []
    notes += [_BY_OTHERS] if any(each.likelihood is None for each in order) else []
    notes.append(_perfect([run for entry in [*order, *unranked] for run in entry.scored]))
    return ReportTable(f"Generators on {data}", rows, notes, _finding(data, order))


def _likeliest(order: Sequence[_Entry]) -> _Entry | None:
    return next((entry for entry in order if entry.score(_LIKELIHOOD)), None)


def _gap_table(data: str, order: Sequence[_Entry]) -> ReportTable:
    first, notes = order[0], [_INTERVALS]
    bases = {_LIKELIHOOD: _likeliest(order) or first, _PATTERN: first, _MMD: first}
    if bases[_LIKELIHOOD] is not first:
        notes.append(f"Log-likelihoods are less that of {bases[_LIKELIHOOD].name}, the best.")
    rows: list[dict[str, Cell]] = [
        {"model": entry.name} | {_NAMES[key]: entry.gap(base, key) for key, base in bases.items()}
        for entry in order[1:]
    ]
    return ReportTable(
        f"Each model less {first.name}, paired on the test shots of {data}", rows, notes
    )


def _perfect(runs: Sequence[Run]) -> str:
    """A floor can depend on the model's pattern and its number of draws, so it is a range."""
    clauses = []
    for metric, key in _PERFECT.items():
        if values := [run.metrics[key] for run in runs if key in run.metrics]:
            ends = " to ".join(dict.fromkeys(f"{end(values):.3g}" for end in (min, max)))
            clauses.append(f"{_NAMES[metric]} {'under ' if 'floor' in key else ''}{ends}")
    return f"A perfect model has {', '.join(clauses)}."


def _finding(data: str, order: Sequence[_Entry]) -> str:
    if len(order) < 2:
        return ""
    first, second = order[:2]
    by_likelihood = first.likelihood is not None and second.likelihood is not None
    metrics, sign = ([_LIKELIHOOD], 1) if by_likelihood else ([_PATTERN, _MMD], -1)
    clauses = []
    for metric in metrics:
        if gap := first.gap(second, metric):
            word = "ahead" if sign * gap.value > 0 else "behind"
            size = replace(gap, value=abs(gap.value), high=abs(gap.value) + gap.margin)
            word = word if gap.excludes(0) else "level within the interval"
            clauses.append(f"{word} in {_NAMES[metric]} (a gap of {shown(size)})")
    against = f": against {second.name} it is {' and '.join(clauses)}" if clauses else ""
    caveat = f" ({first.remarks})" if first.remarks else ""
    return f"On {data}, {first.name}{caveat} ranks first{against}."


def _mark(entry: _Entry, score: Estimate | None, perfect: str | None) -> Mark | None:
    if score is None:
        return None
    reference = mean_of(entry.scored, perfect) if perfect else None
    return Mark(score.value, score.margin, reference, bool(entry.sound))
