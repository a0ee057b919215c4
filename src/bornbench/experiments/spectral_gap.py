"""The exact spectral gap of a sampler's chain, as a mean over random instances."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bornbench import progress
from bornbench.errors import InputError, require_at_least, require_between
from bornbench.experiments.result import Result
from bornbench.metrics.spectral_gap import ExactGap, Transitions, spectral_gap
from bornbench.mrf.families import RandomGraph
from bornbench.mrf.hard_families import HardModel
from bornbench.mrf.model import Graph
from bornbench.samplers.base import Sampler
from bornbench.streams import stream

MAX_INSTANCES = 100_000
# Gaps that are known only by a bound count as 0, if that moves the mean by less than this share.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class SpectralGap:
    """Finds 1 less the second largest |eigenvalue| of one step's transition matrix.

    Args:
        graph: The model, or the first of the instances.
        sampler: A chain whose matrix fits, or an independent sampler, whose gap is 1.
        seed: For a proposal that is trained.
        instances: How many seeds of the graph to average, from its own on.
    """

    graph: Graph
    sampler: Sampler
    seed: int = 0
    instances: int = 1

    headline: ClassVar[tuple[str, ...]] = (
        "spectral_gap",
        "spectral_gap_se",
        "spectral_gap_sd",
        "spectral_gap_bound",
    )

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        require_between(1, MAX_INSTANCES, instances=self.instances)
        if not isinstance(self.sampler, Sampler) or self.sampler.is_external:
            raise InputError(
                "Draws that are made elsewhere have no known transition matrix. Use experiment=ess."
            )
        if self.instances > 1 and not hasattr(self.graph, "seed"):
            raise InputError("This graph has no seed to vary. Leave experiment.instances out.")
        if isinstance(self.graph, RandomGraph | HardModel):  # a file's size shows once read
            self.transitions()

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs: the chain's matrix must fit."""
        return [self.transitions]

    def transitions(self, instance: int = 0) -> Transitions:
        """The chain on one of the instances."""
        graph = self.graph
        if instance:
            graph = replace(graph, seed=graph.seed + instance)  # type: ignore[type-var,attr-defined]
        return self.sampler.transitions(graph.build(), stream(self.seed + instance, "transitions"))

    def run(self) -> Result:
        found: list[ExactGap] = []
        for instance in range(self.instances):
            if instance:
                progress.report(instance, self.instances)
            found.append(spectral_gap(self.transitions(instance)))
        values, is_bound = map(np.array, zip(*found, strict=True))
        gaps, notes = np.where(is_bound, 0, values), []
        metrics = {"unresolved_instances": float(is_bound.sum())}
        if is_bound.any():
            notes.append(
                f"On {is_bound.sum()} of {len(gaps)} instances the gap could not be resolved, and "
                f"is known only to be under {values[is_bound].max():.0e}."
            )
        if self.sampler.independent:
            notes.append("Independent draws have a gap of 1, whether or not they follow the model.")
        if stuck := np.count_nonzero(values == 0):
            notes.append(
                f"On {stuck} of {len(gaps)} instances the gap is 0, or under about 1e-300: some "
                "states never reach the others."
            )
        if values[is_bound].sum() > _NEGLIGIBLE * gaps.sum():
            return Result(metrics | {"spectral_gap_bound": float(values.mean())}, notes=notes)
        metrics["spectral_gap"] = float(gaps.mean())
        if len(gaps) > 1:
            spread = math.hypot(*(gaps - gaps.mean())) / math.sqrt(len(gaps) - 1)
            metrics |= {
                "spectral_gap_sd": spread,
                "spectral_gap_se": spread / math.sqrt(len(gaps)),
                "spectral_gap_median": float(np.median(gaps)),
            }
        listed = "".join(f"{gap!r}\n" for gap in gaps.tolist())
        return Result(metrics, artifacts={"gaps.txt": listed}, notes=notes)
