"""Independent draws from a matrix product state that approximates the model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.circuits.mps_build import build_mps, require_chi
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler


@dataclass(frozen=True, kw_only=True)
class MpsSampler(Sampler):
    """Independent draws from the MPS of `build_mps`, site by site (Ferris and Vidal 2012).

    Args:
        chi: The largest bond dimension. The other arguments are `Sampler`'s.
    """

    chi: int = 32

    independent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_chi(self.chi)

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        state = build_mps(model, self.chi)
        metrics = {"n_params": state.n_params, "bond": state.bond}

        def draw(rng: np.random.Generator) -> Draws:
            states = state.sample(self.chains * self.draws, rng)
            updates = len(states) * len(model.free_variables)
            return Draws(states.reshape(self.chains, self.draws, model.n), updates, metrics)

        return draw
