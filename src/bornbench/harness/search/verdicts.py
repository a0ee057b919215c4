"""What a trial came to, and whether a search is worth going on with."""

from collections.abc import Sequence
from difflib import get_close_matches
from statistics import fmean

from bornbench.errors import InputError, unknown
from bornbench.harness.config.search_settings import Settings
from bornbench.harness.execution.job import Outcome
from bornbench.harness.search.journal import Trial
from bornbench.harness.search.pruning import curve_in
from bornbench.reports.search import FAULTS, fault_in

_RESULTS_WITHOUT_A_NAME = 3
_FAILURES_AT_THE_START = 10


class HopelessError(InputError):
    """No trial is going to tell anything."""


def measured(outcome: Outcome) -> dict[str, float]:
    """As MLflow holds them, so that a run just done and one found there look the same."""
    return {**outcome.curve_ends, **outcome.metrics}


def settle(
    trial: Trial, settings: Settings, outcomes: Sequence[Outcome | None], time_limit: float | None
) -> bool:
    """False while an outcome is awaited. The first run in order that falls short decides."""
    scores: list[dict[str, float]] = []
    state, reason, absent = "complete", "", {}
    for outcome in outcomes:
        if outcome is None:
            return False
        scores.append(metrics := measured(outcome))
        if outcome.error or outcome.pruned:
            state = "failed" if outcome.error else "pruned"
            reason = outcome.error or outcome.notes[0]
            if outcome.error and outcome.cause != "job":
                trial.retry_above = time_limit if outcome.cause == "time_limit" else 0
            break
        if reason := fault_in(metrics, settings.objectives):
            state = "failed"
            break
        names = sorted(name for name in metrics if not name.startswith("pruning/"))
        for name in settings.objectives:
            unfit = [f"{name} is {value}." for value in ("nan", "inf", "-inf")]
            if found := [note for note in unfit if note in outcome.notes]:
                state, reason = "failed", found[0]
            elif name not in metrics:
                state, reason, absent = "failed", f"The run gave no {name}.", {name: names}
        if reason:
            break
        if settings.curve and not curve_in(metrics):
            absent = {settings.curve: [name for name in names if name != settings.curve]}
    trial.state, trial.reason, trial.absent = state, reason, absent
    trial.curves = list(map(curve_in, scores)) if settings.curve else []
    if state == "complete":
        trial.values = [fmean(each[name] for each in scores) for name in settings.objectives]
    return True


def refuse_if_hopeless(settings: Settings, trials: Sequence[Trial], ended: int) -> None:
    """Called once for each trial, in order, so that the verdict does not depend on the workers.

    Some points may lack a metric that others have. So a name is refused at the first result only
    if it looks like a slip for another.
    """
    if ended > _FAILURES_AT_THE_START:
        return
    first = trials[:ended]
    results = [trial for trial in first if trial.values or trial.absent]
    for name, names in results[0].absent.items() if results else ():
        if all(name in trial.absent for trial in results) and (
            len(results) >= _RESULTS_WITHOUT_A_NAME or get_close_matches(name, names, 1, 0.85)
        ):
            if not results[0].values:
                raise HopelessError(str(unknown("metric", name, names)))
            guess = "".join(
                f" Did you mean {near}?" for near in get_close_matches(name, names, 1, 0.85)
            )
            raise HopelessError(
                f"The runs report no curve '{name}' while they train.{guess} "
                "Correct search.prune_on, or set it to null."
            )
    if ended == _FAILURES_AT_THE_START and never_worked(first):
        require_a_result(first)


def never_worked(trials: Sequence[Trial]) -> bool:
    """Such a study could only be refused again, although its cause may have been mended."""
    first = trials[:_FAILURES_AT_THE_START]
    return not any(trial.values or trial.reason in FAULTS.values() for trial in first)


def require_a_result(trials: Sequence[Trial]) -> None:
    """Raise `HopelessError`, with the reasons, unless a trial is complete."""
    if not any(trial.values for trial in trials):
        for name, names in trials[0].absent.items():
            raise HopelessError(str(unknown("metric", name, names)))
        reasons = list(dict.fromkeys(trial.reason for trial in trials))[:3]
        message = "\n  ".join([f"The first {len(trials)} trials all failed:", *reasons])
        raise HopelessError(f"{message}\nMend the cause or narrow the ranges, and run it again.")
