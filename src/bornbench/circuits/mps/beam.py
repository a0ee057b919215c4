"""An MPS from a list of likely states, for frustrated models whose mass sits on few of them."""

import numpy as np

from bornbench.circuits.mps.growth import CUTOFF, by_last_site, compress, leading_basis
from bornbench.circuits.mps.terms import Terms
from bornbench.mrf.elimination import ranks_of


def likely_states(terms: Terms, order: np.ndarray, count: int) -> np.ndarray:
    """A beam search: set the variables in order, keeping the `count` best partial states."""
    bits, scores = np.zeros((0, 1), np.uint8), np.zeros(1)
    for variable, factors in zip(order, by_last_site(terms, order), strict=True):
        options = scores[:, None] + terms.fields[variable] / 2
        for sites, table in factors:
            entries = bits[sites[0]].astype(np.intp)
            for site in sites[1:-1]:
                entries = 2 * entries + bits[site]
            options += table.reshape(-1, 2).take(entries, axis=0)
        scores = options.ravel()
        kept = np.flatnonzero(scores > -np.inf)
        if len(kept) > count:
            kept = np.sort(np.argpartition(scores, -count)[-count:])
        scores = scores[kept]
        bits = np.vstack([bits.take(kept // 2, axis=1), (kept % 2).astype(np.uint8)])
    return bits[ranks_of(order)].T


def superpose(
    states: np.ndarray, log_weights: np.ndarray, order: np.ndarray, bond: int
) -> list[np.ndarray]:
    """Right-canonical tensors for the sum of these distinct states, each at its root weight."""
    weights = np.exp(log_weights - log_weights.max())
    bits, weights = states[weights > CUTOFF].T[order], weights[weights > CUTOFF]
    n, rows = len(order), np.lexsort(bits)
    bits, carry = bits[:, rows], np.sqrt(weights[rows])[:, None]
    # Sorted thus, states with the same ending are neighbours, and they merge into one row.
    last_change = np.append(n, n - 1 - np.diff(bits)[::-1].astype(bool).argmax(axis=0))
    tensors, rows = [], np.arange(len(rows))
    for site in range(n):
        starts = last_change[rows] > site
        block = np.zeros((starts.sum(), carry.shape[1], 2))
        block[starts.cumsum() - 1, :, bits[site, rows]] = carry
        matrix = block.reshape(len(block), -1)
        basis = leading_basis(matrix.T @ matrix, min(bond, len(matrix)))
        tensors.append(basis.reshape(carry.shape[1], 2, -1))
        carry, rows = matrix @ basis, rows[starts]
    return compress(tensors, bond)
