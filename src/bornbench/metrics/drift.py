"""Whether Gibbs sweeps leave the draws' log weight as it is. They must, if the draws are right.

An annealer that falls out of equilibrium gives draws that every variable's own law accepts, but
that go on settling for hundreds of sweeps.
"""

import math
from collections.abc import Iterator

import numpy as np

from bornbench.metrics.convergence import chance_error
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.faults import Fault
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.pairwise_sweeps import MAX_LOCKSTEP_FIELD, PairwiseSweeps, SweepCounts

_READ_BUDGET = 2**33
_STARTS = 64, 2048
_LEAST_SWEEPS, _USUAL_SWEEPS, _MAX_SWEEPS = 64, 512, 2048
_LOOKS = 4  # in the second half of the sweeps


def drift_faults(evidence: Evidence) -> Iterator[Fault]:
    """A paired test, for independent draws of a binary pairwise model with no zero among them."""
    model, rows = evidence.model, evidence.states.reshape(-1, evidence.model.n)
    if (terms := as_pairwise(model)) is None:
        return
    sweeper = PairwiseSweeps.of(terms)
    affordable = _READ_BUDGET // (len(sweeper.neighbours) + 16 * model.n)  # sweeps of one draw
    starts = rows[:: -(-len(rows) // int(np.clip(affordable // _USUAL_SWEEPS, *_STARTS)))]
    sweeps = min(_MAX_SWEEPS, affordable // len(starts))
    if sweeps < _LEAST_SWEEPS or sweeper.reach.max() > MAX_LOCKSTEP_FIELD:
        return
    counts = SweepCounts(sweeps // 2, _LOOKS, sweeps // (2 * _LOOKS))
    later = sweeper.lockstep(starts, counts, evidence.rng)
    gains = model.log_weight(later).mean(axis=1) - model.log_weight(starts)
    if not math.isfinite(drift := gains.mean()):
        return
    if abs(drift) > chance_error(gains, len(gains)):
        yield Fault(
            f"The draws are out of equilibrium: {sweeps:,} Gibbs sweeps "
            f"{'raise' if drift > 0 else 'lower'} their mean log weight by {abs(drift):.3g}.",
            float(np.var(gains) + 1) / drift**2,
        )
