"""ln Z of dense binary models with no positive coupling, whose mass lies on states with few 1s."""

import numpy as np

from bornbench.kernels.repulsive import sum_sets
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise

TOLERANCE = 1e-9
_MAX_VARIABLES = 64


def repulsive_log_partition(model: MRF, max_sets: int) -> float | None:
    """ln Z with a proven error under TOLERANCE, or None for another kind of model or a hard one."""
    n = model.n
    if n > _MAX_VARIABLES or not np.isfinite(model.log_tables).all():
        return None
    if (pairwise := as_pairwise(model)) is None:
        return None
    constant = model.log_tables[model.table_offsets[:-1]].sum()  # the state of all zeros
    fields, (first, second), couplings = pairwise.fields, pairwise.edges.T, np.zeros((n + 1, n))
    couplings[first, second] = couplings[second, first] = pairwise.couplings
    if couplings.max() > 0 or np.logaddexp(0, fields).sum() > 600:
        return None
    # With the likeliest variables first, what is left after any of them is light.
    order = np.argsort(-fields)
    damping = np.exp(couplings[np.ix_(np.append(order, n), order)])
    total, omitted = sum_sets(np.exp(fields[order]), damping, TOLERANCE / max_sets / 2, max_sets)
    return float(constant + np.log(total)) if omitted <= TOLERANCE * total else None
