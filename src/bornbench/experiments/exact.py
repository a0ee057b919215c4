"""Exact inference on one model, and how concentrated its distribution is."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.experiments.result import Result
from bornbench.mrf.enumeration import is_enumerable, probabilities
from bornbench.mrf.exact import solve
from bornbench.mrf.model import MRF, Graph


@dataclass(frozen=True)
class Exact:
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
        solution = solve(model)
        metrics = {
            "log_z": solution.log_z,
            "log10_z": solution.log_z / float(np.log(10)),
            "entropy_bits": solution.entropy_bits,
            "width": solution.width,
            "n_variables": model.n,
        }
        arrays = {"marginals": solution.marginals, "cardinalities": model.cardinalities}
        del solution  # frees its tables before enumeration makes another
        if is_enumerable(model):
            metrics |= _concentration(model)
        return Result(metrics, artifacts={"marginals.npz": arrays})


def _concentration(model: MRF) -> dict[str, float]:
    """The head is the likeliest sixteenth of the unobserved variables' states, and at least 4."""
    table = probabilities(model)
    states = int(model.cardinalities[model.free_variables].prod())
    cut = len(table) - min(states, max(4, states // 16))
    table.partition(cut)
    return {"max_prob": float(table[cut:].max()), "head_mass": float(table[cut:].sum())}
