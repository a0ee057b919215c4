"""Models of a flow: by their error and their correlation at times that they have not seen."""

import math
import re
from collections.abc import Callable
from statistics import fmean

from bornbench.reports.blocks import Cell
from bornbench.reports.runs import Run, finished, mean_of
from bornbench.reports.verdict import devices
from bornbench.reports.verdict.contest import Contest, Criterion, Doubt, on_shared_seeds
from bornbench.reports.verdict.difference import TAIL, Difference
from bornbench.reports.verdict.problems import OTHER, QUANTUM, Contender
from bornbench.reports.verdict.words import listed

_DISTANCES = "pdf_js", "conv_mmd2", "spectrum_error", "structure_error"
_TIMES_NOISE = 0.1  # the least standard error allowed for the choice of times, in a log ratio
_LEAST = 1e-6


def _error(run: Run, suffix: str) -> float | None:
    """Each distance has its floor added, as a ratio of two that lie under it means nothing."""
    metrics = run.metrics
    if any(key + suffix not in metrics for key in _DISTANCES):
        return None
    return fmean(
        math.log(max(metrics[key + suffix], 0) + max(_LEAST, *floors))
        for key in _DISTANCES
        for floors in [[metrics.get(f"{key}_{end}", 0) for end in ("floor", "sampling_floor")]]
    )


def _decorrelation(run: Run, suffix: str) -> float | None:
    if (found := run.metrics.get(f"correlation{suffix}")) is None:
        return None
    return math.log(max(2 - found - run.metrics.get("correlation_floor", 1), _LEAST))


_LOSSES: dict[Criterion, Callable[[Run, str], float | None]] = {
    Criterion("error", "error in the flow's statistics", is_ratio=True): _error,
    Criterion("decorrelation", "error in following the flow", is_ratio=True): _decorrelation,
}


class FlowContest(Contest):
    """Over seeds, and over times: the validation times repeat the measurement."""

    noun = "model"

    def compare(self, first: Contender, second: Contender) -> dict[Criterion, Difference]:
        pairs = [pair for pair in on_shared_seeds(first, second) if all(map(self.passed, pair))]
        found = {}
        for criterion, loss in _LOSSES.items():
            test, validation = (
                [
                    ours - theirs
                    for a, b in pairs
                    if (ours := loss(a, suffix)) is not None
                    if (theirs := loss(b, suffix)) is not None
                ]
                for suffix in ("", "_validation")
            )
            if test:
                # Half as many times have twice the variance.
                shift = abs(fmean(test) - fmean(validation or test)) / math.sqrt(3)
                found[criterion] = Difference(test, shared=max(shift, _TIMES_NOISE))
        return found

    def veto(self, champion: Contender) -> Doubt | None:
        runs = champion.runs.values()
        for score, sign in ("pdf_js", 1), ("correlation", -1):
            own, control = mean_of(runs, score), mean_of(runs, f"{score}_best_control")
            if champion.side == QUANTUM and own and control and sign * (control - own) <= 0:
                return Doubt(
                    f"a classical control no larger than {champion.name} matches its {score}",
                    "To settle it, add model=dct,pod,dmd at that size, with model.budget.",
                )
        return super().veto(champion)

    def columns(self, contender: Contender) -> dict[str, Cell]:
        runs = finished(contender.runs.values())
        scores: dict[str, Cell] = {key: mean_of(runs, key) for key in (*_DISTANCES, "correlation")}
        return scores | {"numbers": _size(contender)}

    def remarks(self) -> list[str]:
        bests = [each for side in OTHER if (each := self.best(side))]
        sizes = [f"{size:,.0f} by {each.name}" for each in bests if (size := _size(each))]
        found = [f"Numbers stored: {listed(sizes)}."] if sizes else []
        found += map(_beside_its_control, bests)
        return [*found, *(devices.assumptions(each) for each in bests if each.side == QUANTUM)]

    def remedy(self, first: Contender, second: Contender) -> str:
        if any(each.value > each.margin(TAIL) for each in self.differences(first, second).values()):
            return f"Each of {first.name} and {second.name} is surely better on some score."
        return self.more_seeds(first, second) or (
            "The gap is within what the choice of test times can make, so more seeds would not "
            "settle it: take it as a tie."
        )


def _size(contender: Contender) -> float | None:
    runs = contender.runs.values()
    return mean_of(runs, "stored_params") or mean_of(runs, "n_params")


def _beside_its_control(contender: Contender) -> str:
    runs, clauses = contender.runs.values(), []
    for score in "pdf_js", "correlation":
        names = [
            match[1]
            for run in runs
            for key in run.metrics
            if (match := re.fullmatch(rf"{score}_best_control_(\w+)_size", key))
        ]
        own, control = mean_of(runs, score), mean_of(runs, f"{score}_best_control")
        if names and set(names) != {contender.choice} and own is not None and control is not None:
            clauses.append(f"{score} {own:.3g} against {control:.3g} for {listed(names)}")
    beside = f"Beside the best control of at most its size, {contender.name} has"
    return f"{beside} {', and '.join(clauses)}." if clauses else ""
