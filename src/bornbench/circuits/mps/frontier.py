"""An MPS from exact conditionals, for strongly coupled models with a narrow frontier.

The frontier of a cut is the sites on its left that share a factor with a site on its right.
Summing backwards over frontiers gives each P(x_k | earlier sites) in log space, so a state that
only late factors favour is never lost, however strong they are.
"""

import numpy as np

from bornbench.circuits.mps.growth import by_last_site, compress, leading_basis
from bornbench.circuits.mps.terms import Terms
from bornbench.errors import InputError
from bornbench.mrf.model import ZERO_PARTITION


def follow_conditionals(terms: Terms, order: np.ndarray, bond: int) -> list[np.ndarray]:
    """Right-canonical tensors of bond at most `bond`, with variable `order[k]` at site k."""
    steps = _conditionals(terms, order)
    # The weight of each state of the frontier beside each state kept on the left.
    tensors, carry = [], np.ones(1)
    for (sites, amplitudes), (later, _) in zip(steps, [*steps[1:], ([], None)], strict=True):
        joint = carry[..., None] * amplitudes
        axes = list(range(len(sites) + 1))
        kept = [axis for axis, site in enumerate(sites[:-1], 1) if site in later]
        block = np.einsum(joint, axes, [0, axes[-1], *kept])
        if sites[-1] in later:
            block = block[..., None] * np.eye(2).reshape(2, *[1] * len(kept), 2)
        matrix = block.reshape(2 * len(block), -1)
        basis = leading_basis(matrix @ matrix.T, min(bond, matrix.shape[1]))
        tensors.append(basis.reshape(len(block), 2, -1))
        carry = (basis.T @ matrix).reshape(-1, *block.shape[2:])
        carry /= np.linalg.norm(carry)
    return compress(tensors, bond)


def _conditionals(terms: Terms, order: np.ndarray) -> list[tuple[list[int], np.ndarray]]:
    """For each site: its frontier and itself, and the root of its conditional over them."""
    frontier: list[int] = []
    steps, future = [], np.zeros(())
    for site, factors in reversed(list(enumerate(by_last_site(terms, order)))):
        parts = [(frontier, future), ([site], terms.fields[order[site]] / 2), *factors]
        sites = sorted({member for scope, _ in parts for member in scope})
        logs = np.zeros([2] * len(sites))
        for scope, table in parts:
            logs += table.reshape([1 + (member in scope) for member in sites])
        frontier, future = sites[:-1], np.logaddexp(2 * logs[..., 0], 2 * logs[..., 1]) / 2
        if future.max() == -np.inf:
            raise InputError(ZERO_PARTITION)
        steps.append((sites, np.exp(logs - np.where(future > -np.inf, future, 0)[..., None])))
        future = future - future.max()
    return steps[::-1]
