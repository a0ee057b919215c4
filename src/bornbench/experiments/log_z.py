"""ln Z of one model by an annealing sampler, with its error, beside the exact value."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.finite import finite_metrics
from bornbench.metrics.log_z import LogZEstimate
from bornbench.mrf.exact import TooWideError, log_partition
from bornbench.mrf.model import MRF, Graph
from bornbench.streams import stream

# Exact inference is a check here, so it gets a few seconds' work and no more.
_EXACT_ENTRIES = 2**26


@runtime_checkable
class LogZSampler(Protocol):
    """A sampler that can estimate ln Z."""

    def estimate_log_z(
        self, model: MRF, rng: np.random.Generator, target_se: float | None = None
    ) -> LogZEstimate: ...


@dataclass(frozen=True)
class LogZ:
    """Estimates ln Z with a standard error, and holds it against the exact value if there is one.

    Args:
        graph: The model.
        sampler: Population annealing or adaptive tempering.
        seed: For the sampler.
        target_se: Run for longer, within `sampler.max_updates`, if the error would be over this.
            Pilots choose the length. None leaves it to the sampler.
    """

    graph: Graph
    sampler: LogZSampler
    seed: int = 0
    target_se: float | None = 0.05

    headline: ClassVar[tuple[str, ...]] = (
        "log_z",
        "log_z_se",
        "log_z_exact",
        "log_z_error",
        "log_z_error_in_se",
        "converged",
        "log_z_seconds",
    )

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        if self.target_se is not None:
            require_positive(target_se=self.target_se)
        if not isinstance(self.sampler, LogZSampler):
            raise InputError(
                f"{type(self.sampler).__name__} gives no estimate of ln Z. Use "
                "sampler=population_annealing or adaptive_tempering, or experiment=exact."
            )
        require_at_least(2, **{"sampler.chains": getattr(self.sampler, "chains", 2)})

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs: the sampler may refuse a model's zeros."""
        check = getattr(self.sampler, "require_log_z", None)
        return [partial(check, self.graph)] if check else []

    def run(self) -> Result:
        import scipy.special  # noqa: F401  (so that its import is not timed)

        model = self.graph.build()
        name = f"{type(self.sampler).__name__} {zlib.crc32(model.scopes.tobytes())}"
        work = partial(self.sampler.estimate_log_z, model, stream(self.seed, name), self.target_se)
        estimate, seconds = timed(work)
        notes = []
        try:
            exact = log_partition(model, _EXACT_ENTRIES)
        except TooWideError:
            exact = math.nan
            notes.append("Unverified: there is no exact value, so a missed mode might not show.")
        error = estimate.log_z - exact
        if abs(error) > estimate.tolerance:
            fault = f"The estimate misses the exact ln Z by {error:.3g}, beyond chance."
            estimate = replace(estimate, faults=[fault])
        if estimate.faults:
            notes = [f"Not converged. {estimate.faults[0]}", *estimate.faults[1:]]
        elif self.target_se and estimate.se > self.target_se:
            notes.append(
                f"The error is over the target of {self.target_se:g}. Raise sampler.max_updates "
                "if the run used them all, and else lower experiment.target_se."
            )
        metrics = {
            **estimate.metrics,
            "log_z": estimate.log_z,
            "log_z_se": estimate.se,
            "log_z_exact": exact,
            "log_z_error": error,
            "log_z_error_in_se": error / estimate.se if estimate.se > 1e-9 else math.nan,
            "converged": not estimate.faults,
            "log_z_seconds": seconds,
            "updates": estimate.updates,
            "n_variables": model.n,
        }
        return Result(finite_metrics(metrics), notes=notes)
