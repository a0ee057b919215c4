"""How long a sampler's run would take to reach a given ESS, and how well that is known."""

import math
from typing import NamedTuple

from bornbench.reports.runs import Run
from bornbench.reports.verdict.problems import choice_of

# Allowances for this machine's clock, as standard errors of a time's logarithm.
RUN_NOISE = 0.2  # from one run to the next
MACHINE_NOISE = 0.15  # common to a method's runs
# Madras and Sokal's variance of an ESS, 2 (2M + 1) / N, is this over the ESS at a window of 5 tau.
_ESS_VARIANCE = 20
_FEW_DRAWS = 200  # past which independent ones do not fail for their ESS
_OF_OTHERS = "file", "circuit", "dimod"  # draws that no budget of ours cut short


class Timing(NamedTuple):
    """Seconds to the target. Of a run that failed, those that it spent: a lower bound."""

    cpu: float
    device: float
    setup: float  # the part of both that comes before the first draw
    ess_error: float = 0.0  # the standard error that the ESS gives the logarithm of the total

    @property
    def total(self) -> float:
        return self.cpu + self.device

    @property
    def cpu_share(self) -> float:
        return self.cpu / self.total


def timing(run: Run, is_quantum: bool, target_ess: float) -> Timing | None:
    """None if the run has no time, as with a file that states none."""
    metrics = run.metrics
    setup, sampling = metrics.get("setup_seconds", 0.0), metrics.get("sampling_seconds", 0.0)
    cpu_setup, device_setup, on_device = setup, 0.0, False
    if is_quantum and choice_of(run) == "file":
        cpu_setup, device_setup, on_device = 0.0, setup, True
    elif is_quantum and ("device_seconds" in metrics or run.simulated):
        if "setup_seconds" not in metrics:  # another machine's, and so dropped
            return None
        sampling, on_device = metrics.get("device_seconds", 0.0), True
        device_setup = metrics.get("device_setup_seconds", 0.0)
        if choice_of(run) == "circuit":  # the clock timed only reading and simulating it
            cpu_setup = 0.0
        elif device_setup:  # the clock then timed those same circuits
            is_trained = any(key.startswith("train.") for key in run.params)
            by_simulator = is_trained and run.simulated and 0 < setup < device_setup
            by_simulator |= choice_of(run) == "hybrid"  # no device gives its table of chances
            cpu_setup, device_setup = (setup, 0.0) if by_simulator else (0.0, device_setup)
    ess = metrics.get("ess_worst", 0.0) if run.is_ranked else target_ess
    if not (0 < sampling < math.inf and 0 < ess < math.inf):
        return None
    sampling *= target_ess / ess
    setup = cpu_setup + device_setup
    error = ess_error(run) * sampling / (setup + sampling)
    if on_device:
        return Timing(cpu_setup, device_setup + sampling, setup, error)
    return Timing(cpu_setup + sampling, 0.0, setup, error)


def ess_error(run: Run) -> float:
    """The relative standard error of `ess_worst`. `ess_se` is only the Hamming weight's."""
    metrics = run.metrics
    if not (run.is_ranked and metrics.get("ess_worst")):
        return 0.0
    logged = metrics.get("ess_se", 0.0) / (metrics.get("ess") or math.inf)
    return max(logged, math.sqrt(_ESS_VARIANCE / metrics["ess_worst"]))


def steps_per_draw(run: Run) -> float | None:
    """For each effective draw. A step is a shot, or as many updates as there are variables."""
    figures = [run.metrics.get(key, 0.0) for key in ("updates", "n_variables", "ess_worst")]
    if not (run.is_ranked and all(figures)):
        return None
    return figures[0] / figures[1] / figures[2]


def is_independent(run: Run) -> bool:
    """Whether its draws are so by construction."""
    return run.metrics.get("tau_exact") == run.metrics.get("spectral_gap") == 1


def is_too_short(run: Run) -> bool:
    """A file of few draws that failed, though nothing showed them to be wrong."""
    is_few = choice_of(run) == "file" and run.metrics.get("n_draws", math.inf) < _FEW_DRAWS
    return is_few and "give longer chains" in " ".join(run.notes) and not misses_of_truth(run)


def misses_of_truth(run: Run) -> list[str]:
    """The notes on where its draws differ from the exact answer."""
    return [note for note in run.notes if "miss the truth" in note]


def is_wrong(run: Run) -> bool:
    """It failed, and more time would not help."""
    return run.verdict == "failed" and (is_independent(run) or choice_of(run) in _OF_OTHERS)
