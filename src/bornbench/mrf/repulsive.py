"""ln Z of dense binary models with no positive coupling, whose mass lies on states with few 1s."""

import numpy as np

from bornbench.kernels.repulsive import sum_sets
from bornbench.mrf.model import MRF

TOLERANCE = 1e-9
_MAX_VARIABLES = 64


def repulsive_log_partition(model: MRF, max_sets: int) -> float | None:
    """ln Z with a proven error under TOLERANCE, or None for another kind of model or a hard one."""
    n = model.n
    if n > _MAX_VARIABLES or not model.is_binary or not np.isfinite(model.log_tables).all():
        return None
    constant, fields, couplings = 0.0, np.zeros(n), np.zeros((n + 1, n))
    for scope, table in model.factors():
        if len(scope) > 2:
            return None
        corner = table.flat[0]
        constant += corner
        for variable, entry in zip(reversed(scope), (1, 2), strict=False):
            fields[variable] += table.flat[entry] - corner
        if len(scope) == 2:
            coupling = table[1, 1] - table[0, 1] - table[1, 0] + corner
            couplings[scope, scope[::-1]] += coupling
    if couplings.max() > 0 or np.logaddexp(0, fields).sum() > 600:
        return None
    # With the likeliest variables first, what is left after any of them is light.
    order = np.argsort(-fields)
    damping = np.exp(couplings[np.ix_(np.append(order, n), order)])
    total, omitted = sum_sets(np.exp(fields[order]), damping, TOLERANCE / max_sets / 2, max_sets)
    return float(constant + np.log(total)) if omitted <= TOLERANCE * total else None
