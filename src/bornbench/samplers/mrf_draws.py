"""Independent draws from a Markov random field."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.formats.samples import require_size
from bornbench.metrics.convergence import chain_faults, truth_faults
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.planted import planted_faults
from bornbench.mrf.exact import TooWideError, solve
from bornbench.mrf.model import MRF, Graph
from bornbench.samplers.base import MarkovChain
from bornbench.samplers.parallel_tempering import ParallelTempering
from bornbench.samplers.sweep_gibbs import SweepGibbs
from bornbench.streams import stream

# Estimates of tau scatter, so the worst of many series is above 1 even for independent draws.
MAX_TAU = 1.5
_CHAINS = 16
_LEAST_DRAWS = 500
_MAX_GIBBS_THIN = 64

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MrfDraws:
    """Exact where the junction tree fits; otherwise from chains, thinned until independent.

    `max_updates` bounds the variable updates of each trial of chains and thinning.
    """

    graph: Graph
    seed: int = 0
    rows: int = 10_000
    max_updates: float = 2e9

    def __post_init__(self) -> None:
        require_at_least(1, rows=self.rows, max_updates=self.max_updates)
        require_size(self.rows, 1)

    def load(self) -> Bits:
        model = self.graph.build()
        if (most := model.cardinalities.max()) > 2:
            raise InputError(
                f"Variable {model.name(model.cardinalities.argmax())} has {most} states, so its "
                "draws are not bits. Use a binary model."
            )
        require_size(self.rows, model.n)
        rng = stream(self.seed, "data")
        try:
            return Bits.of(solve(model).sample(self.rows, rng))
        except TooWideError:
            return self.from_chains(model, rng)

    def from_chains(self, model: MRF, rng: np.random.Generator) -> Bits:
        """Short trials find a sampler and a thinning; the run that gives the rows must pass too."""
        needed = -(-self.rows // _CHAINS)
        ladder = ParallelTempering(replicas=16, min_beta=0.05, swap_interval=1)
        reason = "Not even one trial fits."
        plans: list[tuple[MarkovChain, int, float]] = [
            (SweepGibbs(), 1, _MAX_GIBBS_THIN),
            (ladder, ladder.replicas, math.inf),
        ]
        for sampler, replicas, longest in plans:
            updates = replicas * _CHAINS * _LEAST_DRAWS * max(1, len(model.free_variables))
            thin, draws = 2, _LEAST_DRAWS
            while thin <= min(longest, self.max_updates / updates):
                run = replace(sampler, chains=_CHAINS, draws=draws, thin=thin, burn_in=100 * thin)
                evidence = Evidence(model, run.sample(model, rng).states, rng)
                if reason := _objection(evidence):
                    thin, draws = 2 * thin, _LEAST_DRAWS
                elif draws < needed:
                    draws = needed
                else:
                    _log.info(
                        "The model is too wide for exact draws, so the rows come from %d chains of "
                        "%s, %d sweeps apart, which passed the checks of convergence.",
                        *(_CHAINS, type(run).__name__, thin),
                    )
                    return Bits.of(evidence.states.swapaxes(0, 1).reshape(-1, model.n)[: self.rows])
        raise InputError(
            "The model is too wide for exact draws, and its chains gave no independent ones within "
            f"data.max_updates={self.max_updates:g}. Raise that, or lower graph.beta or n. "
            + reason
        )


def _objection(evidence: Evidence) -> str:
    """Why these cannot pass for independent draws of their model, if they cannot."""
    for fault in (*chain_faults(evidence, None), *truth_faults(evidence, None, None, False)):
        return fault.reason
    if (tau := evidence.worst_tau) > MAX_TAU:
        return f"It took {tau:.1f} draws to get an independent one."
    return next((fault.reason for fault in planted_faults(evidence, independent=False)), "")
