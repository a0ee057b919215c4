"""Runs as reports see them, and how they are grouped."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from statistics import fmean
from typing import Any

from bornbench.block_metrics import without_blocks

# Methods are listed in this order, and any others after them.
_ORDER = [
    *("amplitude", "inverse_cdf", "gibbs", "block_gibbs", "tuned_block_gibbs"),
    *("parallel_tempering", "linear", "clique", "full", "iqp", "iqp_published"),
    *("iqp_published_free", "rbm", "dcgan", "small", "medium", "large"),
]
SIMULATOR = "simulator_"  # starts the name under which a simulator's timing is shown
RATE = re.compile(r"(ess|draws)_per_.*")
_ESS = ("ess", "ess_worst", "ess_hamming", "ess_se", "tau")
WALL_CLOCK = (
    *("ess_per_s", "ess_per_s_amortized", "draws_per_s"),
    *("setup_seconds", "sampling_seconds"),
)
_UNTIMED = (
    "Its timings are left out, as most of these runs had another machine or number of threads. "
    "force=true makes them all here."
)


@dataclass(frozen=True)
class Run:
    """One logged run.

    Args:
        name: As in MLflow.
        params: Its choices and keys, as text.
        metrics: As logged, and empty if it did not finish. Tables should use `scores`.
        notes: Its sentences for the user.
        error: Why it did not finish.
        status: MLflow's.
        file: Gives the bytes of an artifact, or None if that cannot be read.
        disagreements: Its conflicts with other runs on its model, as sentences.
        disputed: Whether it or another run is wrong, and nothing shows which.
    """

    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    notes: Sequence[str] = ()
    error: str | None = None
    status: str = "FINISHED"
    file: Callable[[str], bytes | None] = field(default=lambda name: None, compare=False)
    disagreements: Sequence[str] = ()
    disputed: bool = False

    def settings(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple([self.params.get(key, "") for key in keys])

    @property
    def unconverged(self) -> bool:
        return 0 in (self.metrics.get("converged"), self.metrics.get("fidelity_converged"))

    @property
    def is_sampler(self) -> bool:
        return self.params.get("experiment") == "ess" or "verified" in self.metrics

    @cached_property
    def verdict(self) -> str | None:
        """Verified, unverified or failed for a sampler. Failed, copy or None for a generator."""
        metrics = self.metrics
        if self.error:
            return None
        if metrics.get("copied"):
            return "copy"
        if metrics.get("converged") == 0 and (self.is_sampler or "model" in self.params):
            return "failed"
        if not self.is_sampler:
            return None
        # Releases to 0.2.0 logged no `verified`, but this error only where they knew the truth.
        held = metrics.get("converged") and "marginal_max_error" in metrics
        return "verified" if metrics.get("verified", held) else "unverified"

    @property
    def is_ranked(self) -> bool:
        """Whether it may enter a ratio, a difference or a rank."""
        return not self.error and self.verdict not in ("failed", "copy")

    @property
    def label(self) -> str:
        """Its verdict, or else its state. In a table, 'failed' is always the verdict."""
        return self.verdict or ("errored" if self.state == "failed" else self.state)

    @property
    def simulated(self) -> bool:
        """Releases to 0.2.0 did not log it, and had only simulators for their circuits."""
        if "verified" in self.metrics or "simulated" in self.metrics:
            return bool(self.metrics.get("simulated"))
        return self.is_sampler and self.params.get("sampler") in ("amplitude", "vqc")

    @property
    def device(self) -> str:
        """What its `device_seconds` are those of."""
        if self.metrics.get("device_is_target"):
            name = "the back end's target"
        elif any("qpu" in key.split(".") for key in self.params):
            name = f"qpu={self.params.get('qpu', 'ideal')}"
        else:
            return "the sampler's own device"
        return f"{name} without its noise" if self.metrics.get("device_noiseless") else name

    @cached_property
    def scores(self) -> Mapping[str, float]:
        """Its metrics as tables use them. A failed sampler has no ESS and no rate, every rate is
        that of `ess_worst`, and a simulator's timings go by names of their own."""
        if not (self.is_sampler and self.verdict):
            return without_blocks(self.metrics)
        scores = dict(self.metrics)
        if self.verdict == "failed":
            scores = {k: v for k, v in scores.items() if k not in _ESS and not RATE.fullmatch(k)}
        elif "verified" not in scores and scores.get("ess") and "ess_worst" in scores:
            share = scores["ess_worst"] / scores["ess"]  # releases to 0.2.0 divided `ess`
            scores |= {k: v * share for k, v in scores.items() if k.startswith("ess_per_")}
        if self.simulated:
            scores = {SIMULATOR + k if k in WALL_CLOCK else k: v for k, v in scores.items()}
        return scores

    @property
    def has_caveat(self) -> bool:
        """Its first note changes how its figures should be read."""
        return "misread" in self.metrics or _UNTIMED in self.notes

    @property
    def state(self) -> str:
        """finished, unconverged, failed, killed or running."""
        if not self.error:
            return "unconverged" if self.unconverged else "finished"
        return "failed" if self.status == "FINISHED" else self.status.lower()


def grouped(runs: Iterable[Run], keys: Sequence[str]) -> dict[tuple[str, ...], list[Run]]:
    """Split runs by their settings.

    Args:
        runs: In any order.
        keys: Params, such as "sampler" or "graph.beta". A run that lacks one has "" for it.

    Returns:
        The runs by their values of the keys, in the order of those values.
    """
    groups: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault(run.settings(keys), []).append(run)
    return {key: groups[key] for key in sorted(groups, key=lambda each: list(map(rank, each)))}


def param_values(runs: Iterable[Run]) -> dict[str, set[str]]:
    """The values that each key takes in these runs."""
    values: dict[str, set[str]] = {}
    for key, value in set().union(*(run.params.items() for run in runs)):
        values.setdefault(key, set()).add(value)
    return values


def timed_on_one_machine(runs: Sequence[Run], machines: Sequence[str]) -> list[Run]:
    """Only the machine that made most of the runs keeps its timings. Other metrics all stay."""
    if len(set(machines)) < 2:
        return list(runs)
    timed = [any(map(_is_timing, run.metrics)) for run in runs]
    counts = Counter(machine for machine, has in zip(machines, timed, strict=True) if has)
    main = max(sorted(counts), key=counts.__getitem__, default="")
    return [
        _untimed(run) if has and machine != main else run
        for run, machine, has in zip(runs, machines, timed, strict=True)
    ]


def _untimed(run: Run) -> Run:
    metrics = {name: value for name, value in run.metrics.items() if not _is_timing(name)}
    return replace(run, metrics=metrics, notes=[_UNTIMED, *run.notes])


@cache
def _is_timing(metric: str) -> bool:
    """Of this machine. A quantum device's seconds do not depend on it."""
    return bool(re.search(r"(^|_)(seconds|per_s)(_|$)", metric)) and "device_" not in metric


def of_experiment(runs: Iterable[Run], *names: str) -> list[Run]:
    """The runs of these experiments."""
    return [run for run in runs if run.params.get("experiment") in names]


def finished(runs: Iterable[Run]) -> list[Run]:
    """The runs that have results."""
    return [run for run in runs if not run.error]


def ranked(runs: Iterable[Run]) -> list[Run]:
    """The runs that may enter a ratio, a difference or a rank."""
    return [run for run in runs if run.is_ranked]


def values_of(runs: Iterable[Run], metric: str) -> list[float]:
    """The finite values of a score."""
    return [value for run in runs if math.isfinite(value := run.scores.get(metric, math.nan))]


def mean_of(runs: Iterable[Run], metric: str) -> float | None:
    """Of the metric as it was logged."""
    values = [value for run in runs if math.isfinite(value := run.metrics.get(metric, math.nan))]
    return fmean(values) if values else None


def as_number(text: str) -> int | float | None:
    """The number that a param stands for, if it does."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    is_float = re.fullmatch(r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?e[-+][0-9]+)", text)
    return float(text) if is_float and repr(float(text)) == text else None


@cache
def rank(value: str) -> tuple[Any, ...]:
    """A sort key: numbers, then known methods, then other text in natural order."""
    if (number := as_number(value)) is not None:
        return 0, number, value
    if value in _ORDER:
        return 1, _ORDER.index(value), value
    return 2, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), value), value
