"""Metropolis chains with classical proposals, and the start that every Metropolis chain shares."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from bornbench.kernels.incidence import Incidence
from bornbench.kernels.metropolis import Chains, locate_chains, run_classical
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.transitions import StateSpace


def start_chains(
    sampler: MarkovChain, model: MRF, graph: Incidence, rng: np.random.Generator
) -> tuple[Chains, np.ndarray]:
    """Scattered chains for `kernels.metropolis.metropolis_step`, and the draws that it fills in."""
    out = np.empty((sampler.chains, sampler.draws, model.n), model.state_dtype)
    chains = Chains(
        states=scattered_starts(model, sampler.chains, rng).astype(np.uint32),
        entries=np.empty((sampler.chains, model.n_factors), np.uint32),
        shifts=np.zeros(model.n_factors, np.int64),
        out=out.view(np.uint8),
        burn_in=sampler.burn_in,
        thin=sampler.thin,
    )
    locate_chains(graph, chains)
    return chains, out


def _is_flat(model: MRF) -> bool:
    free = model.restricted_to_free()
    firsts = np.repeat(free.log_tables[free.table_offsets[:-1]], np.diff(free.table_offsets))
    return np.array_equal(firsts, free.log_tables)


@dataclass(frozen=True, kw_only=True)
class _ClassicalMetropolis(MarkovChain):
    is_local: ClassVar[bool]

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        space = StateSpace(model)
        size, mode = space.size, space.mode
        if self.is_local:
            return Transitions(size, mode, partial(space.local_metropolis, _is_flat(model)))
        offer = 1 / model.cardinalities[model.free_variables].prod()
        # The least ratio of a state's offer to its probability (Liu 1996).
        gap = float(offer * np.exp(space.log_weights - space.log_weights[mode]).sum())
        return Transitions(size, mode, partial(space.metropolis, offer), known_gap=min(gap, 1.0))

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        graph, free = incidence_of(model), model.free_variables.astype(np.uint32)
        steps = self.chains * self.steps_per_chain
        updates = steps * (min(1, len(free)) if self.is_local else len(free))
        may_stay = not self.is_local or _is_flat(model)

        def draw(rng: np.random.Generator) -> Draws:
            chains, out = start_chains(self, model, graph, rng)
            length, values = self.steps_per_chain, np.empty_like(free)
            moves = run_classical(graph, chains, length, free, self.is_local, may_stay, values, rng)
            return Draws(out, updates, {"acceptance_rate": moves / steps})

        return draw


@dataclass(frozen=True, kw_only=True)
class LocalMetropolis(_ClassicalMetropolis):
    """A step proposes to give one random free variable another state: a flip, if it is binary.

    Metropolis et al. (1953). On a uniform model every flip would be accepted and the chain would
    be periodic, so there the variable may also keep its state. The arguments are `MarkovChain`'s.
    """

    is_local: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class UniformMetropolis(_ClassicalMetropolis):
    """A step proposes a uniform state of all the free variables, which may be the present one.

    The uniform proposal of Layden et al. (Nature 619, 282). The arguments are `MarkovChain`'s.
    """

    is_local: ClassVar[bool] = False
