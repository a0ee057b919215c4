"""One matrix product state at bond `chi`: how true it is to its model, and how small."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps_build import build_mps, require_chi
from bornbench.errors import require_at_least
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import marginal_mae
from bornbench.metrics.mps_fidelity import mps_fidelity, require_draws
from bornbench.mrf.exact import TooWideError, solve
from bornbench.mrf.model import MRF, Graph
from bornbench.samplers.mps import MpsSampler
from bornbench.samplers.tuned_block_gibbs import TunedBlockGibbs
from bornbench.streams import stream

_MAX_LOG10_COMPRESSION = 300
_NOTABLE_MASS = 1e-6


@dataclass(frozen=True)
class MpsScaling:
    """Build an MPS of a model, and measure its fidelity and size.

    Args:
        graph: Builds the model.
        chi: The largest bond dimension.
        seed: Of the draws.
        draws: How many estimate the fidelity where states cannot be enumerated.
    """

    graph: Graph
    chi: int = 32
    seed: int = 0
    draws: int | None = None

    headline: ClassVar = ("fidelity", "fidelity_se", "n_params", "compression", "train_seconds")

    def __post_init__(self) -> None:
        require_chi(self.chi)
        require_at_least(0, seed=self.seed)
        if self.draws is not None:
            require_draws(self.draws)

    def run(self) -> Result:
        model = self.graph.build()
        MpsSampler().warm_up()
        state, seconds = timed(lambda: build_mps(model, self.chi))
        fidelity = mps_fidelity(model, state, stream(self.seed, "fidelity"), self.draws, [_blocks])
        log10_compression = len(model.free_variables) * math.log10(2) - math.log10(state.n_params)
        metrics = {
            "fidelity": fidelity.value,
            "fidelity_se": fidelity.se,
            "fidelity_converged": fidelity.converged,
            "impossible_mass": fidelity.impossible_mass,
            "n_params": state.n_params,
            "bond": state.bond,
            "compression": 10 ** min(log10_compression, _MAX_LOG10_COMPRESSION),
            "log10_compression": log10_compression,
            "train_seconds": seconds,
            "n_variables": model.n,
            **_marginal_error(model, state),
        }
        notes = list(fidelity.notes)
        if fidelity.impossible_mass > _NOTABLE_MASS:
            notes.append(
                f"{100 * fidelity.impossible_mass:.3g}% of this MPS's draws are states that the "
                "model rules out: raise chi."
            )
        return Result(
            {name: float(value) for name, value in metrics.items()},
            artifacts={"mps.npz": state.to_arrays()},
            notes=notes,
        )


def _marginal_error(model: MRF, state: Mps) -> dict[str, float]:
    try:
        truth = solve(model).marginals
    except TooWideError:
        return {}
    return {"marginal_mae": marginal_mae(state.marginals(), truth, model.free_variables)}


def _blocks(model: MRF, chains: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """They step over the zeros that stop tempering."""
    return TunedBlockGibbs(chains=chains, draws=draws, thin=2).sample(model, rng).states
