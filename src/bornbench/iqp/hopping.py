"""Basin hopping (Wales and Doye, J. Phys. Chem. A 1997) over the angles of a small gate set.

A local minimum has the signs or the gates of a few qubits wrong. So a hop turns off the gates on
two qubits, and lets them grow again among the rest.
"""

import numpy as np

from bornbench.iqp.gates import GateSet
from bornbench.optimizers import Objective, minimize

_STEPS, _QUBITS, _NOISE = 50, 2, 0.1
_TEMPERATURE = 0.012  # in nats


def hop(
    gates: GateSet, objective: Objective, hops: int, lr: float, rng: np.random.Generator
) -> np.ndarray:
    """The lowest minimum that so many short descents find, from a circuit near the identity."""
    at = best = kept = rng.normal(0, _NOISE / 2, len(gates))
    best_loss = kept_loss = np.inf
    for _ in range(hops):
        found = minimize(objective, at, optimizer="adam", steps=_STEPS, lr=lr, anneal=True)
        if found.loss < kept_loss + rng.exponential(_TEMPERATURE):
            kept, kept_loss = found.parameters, found.loss
        if found.loss < best_loss:
            best, best_loss = found.parameters, found.loss
        reset = np.isin(gates.subsets, rng.permutation(gates.n)[:_QUBITS]).any(axis=1)
        at = np.where(reset, rng.normal(0, _NOISE, len(gates)), kept)
    return best
