"""The scans that the Gibbs samplers share: over single variables, and over blocks of them."""

import numpy as np

from bornbench.kernels.block_draws import BlockPlan, run_blocks
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.sites import run_sites
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.block_plans import new_workspace


def systematic_scan(sampler: MarkovChain, model: MRF) -> Draw:
    """A step redraws every free variable, in order."""
    return _site_scan(sampler, model, systematic=True)


def random_scan(sampler: MarkovChain, model: MRF) -> Draw:
    """A step redraws one free variable, chosen uniformly."""
    return _site_scan(sampler, model, systematic=False)


def _site_scan(sampler: MarkovChain, model: MRF, systematic: bool) -> Draw:
    graph = incidence_of(model)
    free = model.free_variables.astype(np.uint32)
    steps = sampler.chains * sampler.steps_per_chain
    updates = steps * (len(free) if systematic else min(1, len(free)))

    def draw(rng: np.random.Generator) -> Draws:
        states = scattered_starts(model, sampler.chains, rng).astype(np.uint32)
        out = np.empty((sampler.chains, sampler.draws, model.n), model.state_dtype)
        entries = np.empty(model.n_factors, np.uint32)
        weights = np.empty(model.cardinalities.max())
        run_sites(
            graph,
            free,
            systematic,
            sampler.burn_in,
            sampler.thin,
            rng,
            states,
            entries,
            weights,
            out.view(np.uint8),
        )
        return Draws(out, updates)

    return draw


def block_scan(
    sampler: MarkovChain,
    model: MRF,
    graph: Incidence,
    plan: BlockPlan,
    group_offsets: np.ndarray,
    in_turn: bool = False,
) -> Draw:
    """A step picks a group of blocks, uniformly or in turn, and redraws each block exactly."""

    def draw(rng: np.random.Generator) -> Draws:
        states = scattered_starts(model, sampler.chains, rng).astype(np.uint32)
        out = np.empty((sampler.chains, sampler.draws, model.n), model.state_dtype)
        work = new_workspace(model, plan)
        updates = run_blocks(
            graph,
            plan,
            work,
            group_offsets,
            in_turn,
            sampler.burn_in,
            sampler.thin,
            rng,
            states,
            out.view(np.uint8),
        )
        return Draws(out, updates)

    return draw
