"""Generators of bitstrings: by held-out likelihood, or else by the scores that need none."""

import math
from statistics import fmean

from bornbench.block_metrics import TEST_SET
from bornbench.reports.blocks import Cell
from bornbench.reports.paired import paired_gap
from bornbench.reports.runs import Run, finished, mean_of
from bornbench.reports.verdict import devices
from bornbench.reports.verdict.contest import Contest, Criterion, on_shared_seeds
from bornbench.reports.verdict.difference import TAIL, Difference, quantile
from bornbench.reports.verdict.problems import OTHER, QUANTUM, Contender, choice_of
from bornbench.reports.verdict.words import listed, rounded

LIKELIHOOD = Criterion("log_likelihood_test", "held-out log-likelihood", unit=" nats a row")
_OTHERS = (
    Criterion("mmd2_test", "MMD², a distance from the held-out rows"),
    Criterion("worst_pattern_error", "the worst error in a pattern of bits"),
    Criterion("classifier_accuracy", "how often a classifier tells its rows from real ones"),
)
_HEADERS = "log-likelihood", "MMD²", "worst pattern", "classifier"
_MOST_ROWS = 1000  # times as many as now


class GeneratorContest(Contest):
    """Paired on the test rows, and over seeds."""

    noun = "generator"

    def passed(self, run: Run) -> bool:
        """A saved model may have seen the test rows. A file of draws is taken on trust."""
        leaked = run.metrics.get("split_unknown") and choice_of(run) != "file"
        return run.is_ranked and not leaked

    def compare(self, first: Contender, second: Contender) -> dict[Criterion, Difference]:
        if found := self.difference(first, second, LIKELIHOOD):
            return {LIKELIHOOD: found}
        return {key: found for key in _OTHERS if (found := self.difference(first, second, key))}

    def difference(self, first: Contender, second: Contender, by: Criterion) -> Difference | None:
        """Seeds may share test rows, so the rows' error is not divided among them."""
        gaps = [
            gap
            for pair in on_shared_seeds(first, second)
            if all(map(self.passed, pair))
            if len({run.metrics.get(TEST_SET) for run in pair} - {None}) < 2
            if (gap := _gap(*pair, by.key))
        ]
        values = [-value if by == LIKELIHOOD else value for value, _ in gaps]
        if not gaps or {-math.inf, math.inf} <= set(values):
            return None
        return Difference(values, shared=fmean(error for _, error in gaps))

    def columns(self, contender: Contender) -> dict[str, Cell]:
        runs = finished(contender.runs.values())
        scores = zip(_HEADERS, (LIKELIHOOD, *_OTHERS), strict=True)
        cells: dict[str, Cell] = {header: mean_of(runs, each.key) for header, each in scores}
        if any(map(_rules_out_a_row, runs)):
            cells[_HEADERS[0]] = "-inf"
        return cells | {"numbers": mean_of(runs, "n_params")}

    def remarks(self) -> list[str]:
        bests = [each for side in OTHER if (each := self.best(side))]
        found = []
        if self.lead and self.lead.criterion != LIKELIHOOD:
            blind = [e.name for e in bests if mean_of(e.runs.values(), LIKELIHOOD.key) is None]
            found.append(
                f"There is no likelihood for {listed(blind)}, so MMD², the worst pattern and a "
                "classifier decide. A winner is surely better on one, and surely worse on none."
            )
        for each in bests:
            runs = each.runs.values()
            flags = {
                "kept the parameters that it started with": mean_of(runs, "untrained"),
                "may have been trained on the test rows": mean_of(runs, "split_unknown"),
                "could not be checked for copying its training rows": not any(
                    "copy_rate" in run.metrics for run in runs
                ),
            }
            if caveats := [text for text, applies in flags.items() if applies]:
                found.append(f"The generator {each.name} {listed(caveats)}.")
        return [*found, *(devices.assumptions(each) for each in bests if each.side == QUANTUM)]

    def remedy(self, first: Contender, second: Contender) -> str:
        found = self.differences(first, second).values()
        if not found:
            return f"Score {first.name} and {second.name} on the same test rows and seeds."
        if any(each.value > each.margin(TAIL) for each in found):
            return f"Each of {first.name} and {second.name} is surely better on some score."
        if seeds := self.more_seeds(first, second):
            return seeds
        tail = self.tail(first.side) / len(found)
        # With room for the seeds' share of the error.
        factors = [2 * (quantile(tail) * e.shared / e.value) ** 2 for e in found if e.value < 0]
        if (factor := min(factors, default=math.inf)) > _MOST_ROWS:
            return "The gap is too small for any likely amount of data to show: take it as a tie."
        rows = mean_of(first.runs.values(), "test_shots")
        count = f", about {rounded(factor * rows)}" if rows else ""
        return (
            f"If the gap holds, {rounded(factor)} times as many test rows would settle it{count}: "
            "give more data, or raise experiment.test_share."
        )


def _gap(first: Run, second: Run, score: str) -> tuple[float, float] | None:
    """With its standard error, which takes in the bracket of a likelihood that has one."""
    if paired := paired_gap([(first, second)], score):
        return paired.value, paired.margin / quantile(TAIL)
    ours, theirs = (
        -math.inf if score == LIKELIHOOD.key and _rules_out_a_row(run) else run.metrics.get(score)
        for run in (first, second)
    )
    if ours is None or theirs is None or math.isnan(gap := ours - theirs):
        return None
    if math.isinf(gap):
        return gap, 0.0
    if any(f"{score}_se" not in run.metrics for run in (first, second)):
        return None
    error = math.hypot(first.metrics[f"{score}_se"], second.metrics[f"{score}_se"])
    lowest = first.metrics.get(f"{score}_lower", ours) + second.metrics.get(
        f"{score}_lower", theirs
    )
    return gap, error + (ours + theirs - lowest) / quantile(TAIL)


def _rules_out_a_row(run: Run) -> bool:
    """An infinite metric is logged as a note."""
    return f"{LIKELIHOOD.key} is -inf." in run.notes
