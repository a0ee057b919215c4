"""Exact inference on one model, and how concentrated its distribution is."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.experiments.result import Result
from bornbench.mrf.enumeration import is_enumerable, probabilities
from bornbench.mrf.exact import TooWideError, log_partition, solve
from bornbench.mrf.model import MRF, Graph

_ONLY_Z = "The model is too wide for marginals and entropy, so only ln Z is logged."


@dataclass(frozen=True)
class Exact:
    """Compute a model's ln Z and, where they are in reach, its entropy and largest masses.

    Args:
        graph: Builds the model.
    """

    graph: Graph

    headline: ClassVar[tuple[str, ...]] = (
        "log_z",
        "entropy_bits",
        "max_prob",
        "head_mass",
        "width",
    )

    def run(self) -> Result:
        model = self.graph.build()
        try:
            solution = solve(model)
        except TooWideError:
            solution = None
        if solution is None:
            return Result(_size_and_z(model, log_partition(model)), notes=[_ONLY_Z])
        metrics = _size_and_z(model, solution.log_z) | {
            "entropy_bits": solution.entropy_bits,
            "width": solution.width,
        }
        arrays = {"marginals": solution.marginals, "cardinalities": model.cardinalities}
        arrays |= model.name_arrays()
        del solution  # frees its tables before enumeration makes another
        if is_enumerable(free := model.restricted_to_free()):
            metrics |= _concentration(free)
        return Result(metrics, artifacts={"marginals.npz": arrays})


def _size_and_z(model: MRF, log_z: float) -> dict[str, float]:
    return {"log_z": log_z, "log10_z": log_z / float(np.log(10)), "n_variables": model.n}


def _concentration(model: MRF) -> dict[str, float]:
    """The head is the likeliest sixteenth of the states, and at least 4."""
    table = probabilities(model)
    cut = max(0, len(table) - max(4, len(table) // 16))
    table.partition(cut)
    return {"max_prob": float(table[cut:].max()), "head_mass": float(table[cut:].sum())}
