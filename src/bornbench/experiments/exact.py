"""Exact inference on one model, and how concentrated its distribution is."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bornbench.experiments.result import Result
from bornbench.mrf.enumeration import is_enumerable, probabilities
from bornbench.mrf.exact import Solution, TooWideError, log_partition, solve
from bornbench.mrf.model import MRF, Graph
from bornbench.mrf.zero_field import ZeroFieldSolution, solve_zero_field

_ONLY_Z = "The model is too wide for marginals and entropy, so only ln Z is logged."


@dataclass(frozen=True)
class Exact:
    """Compute a model's ln Z and, where they are in reach, its entropy and largest masses.

    An Ising model with no field, planar or a uniform torus, also gets its edges' correlations.

    Args:
        graph: Builds the model.
    """

    graph: Graph

    headline: ClassVar[tuple[str, ...]] = (
        "log_z",
        "mean_energy",
        "entropy_bits",
        "max_prob",
        "head_mass",
        "width",
    )

    def run(self) -> Result:
        model = self.graph.build()
        metrics: dict[str, float] = {}
        artifacts: dict[str, Any] = {}
        with suppress(TooWideError):
            if spins := solve_zero_field(model):
                metrics = self._summary(model, spins) | {"rounding_error": spins.error}
                arrays = {"edges": spins.edges, "correlations": spins.correlations}
                artifacts["correlations.npz"] = arrays | model.name_arrays()
                marginals = np.full((model.n, 2), 0.5)
        with suppress(TooWideError):
            solution = solve(model)
            metrics |= self._summary(model, solution) | {"width": solution.width}
            marginals = solution.marginals
            del solution  # frees its tables before enumeration makes another
        if not metrics:
            return Result(_size_and_z(model, log_partition(model)), notes=[_ONLY_Z])
        arrays = {"marginals": marginals, "cardinalities": model.cardinalities}
        artifacts["marginals.npz"] = arrays | model.name_arrays()
        if is_enumerable(free := model.restricted_to_free()):
            metrics |= _concentration(free)
        return Result(metrics, artifacts=artifacts)

    def _summary(self, model: MRF, solution: Solution | ZeroFieldSolution) -> dict[str, float]:
        metrics = _size_and_z(model, solution.log_z) | {
            "entropy_bits": solution.entropy_bits,
            "mean_log_weight": solution.mean_log_weight,
        }
        if beta := getattr(self.graph, "beta", 1.0):
            metrics["mean_energy"] = -solution.mean_log_weight / beta
        return metrics


def _size_and_z(model: MRF, log_z: float) -> dict[str, float]:
    return {"log_z": log_z, "log10_z": log_z / float(np.log(10)), "n_variables": model.n}


def _concentration(model: MRF) -> dict[str, float]:
    """The head is the likeliest sixteenth of the states, and at least 4."""
    table = probabilities(model)
    cut = max(0, len(table) - max(4, len(table) // 16))
    table.partition(cut)
    return {"max_prob": float(table[cut:].max()), "head_mass": float(table[cut:].sum())}
