"""Grow an MPS of sqrt(P) site by site, truncating after each diagonal operator.

An operator is a list of cores, `core[left, state, right]`, for the last few sites. Cores hold logs
of amplitudes, and each operator bond is rescaled as it is met, so no coupling can overflow.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from bornbench.circuits.mps.terms import Terms
from bornbench.mrf.elimination import ranks_of

# A Schmidt weight below this share of the largest is rounding error.
CUTOFF = 1e-14
_VANISHED = 1e-200
# The most that an operator's bond times the state's may be, or twice the working bond if more.
MAX_JOINT_BOND = 1024
_UNIT = np.zeros((1, 2, 1))

_Placed = tuple[list[int], np.ndarray]  # a factor's sites in rising order, and its log amplitudes


class VanishedError(ArithmeticError):
    """None of the states kept so far is allowed by the next factor."""


def grow(terms: Terms, order: np.ndarray, bond: int) -> list[np.ndarray]:
    """Right-canonical tensors of bond at most `bond`, with variable `order[k]` at site k."""
    state = _Chain([])
    for site, factors in enumerate(by_last_site(terms, order)):
        state.tensors.append(np.ones((1, 2, 1)))
        for cores in _operators(site, terms.fields[order[site]] / 2, factors):
            state.make_room(cores, max(MAX_JOINT_BOND, 2 * bond))
            state.apply(cores, bond)
    return compress(state.tensors, bond)


def compress(tensors: list[np.ndarray], chi: int) -> list[np.ndarray]:
    """Right-canonical tensors of bond at most `chi`, for nearly the same state."""
    state = _Chain(tensors)
    state.apply([_UNIT] * len(tensors), chi)
    return state.tensors


def leading_basis(density: np.ndarray, most: int) -> np.ndarray:
    """As columns, the eigenvectors that matter, `most` at most."""
    values, vectors = np.linalg.eigh(density)
    return vectors[:, -min(most, int(np.count_nonzero(values > CUTOFF * values[-1]))) :]


class _Chain:
    """The tensors so far. `grams[k]` holds the overlaps of the states on the left of site k."""

    def __init__(self, tensors: list[np.ndarray]) -> None:
        self.tensors = list(tensors)
        self.grams = [np.ones((1, 1))]

    def make_room(self, cores: list[np.ndarray], limit: int) -> None:
        """Narrow the state, if a wide operator would otherwise take the joint bond past `limit`."""
        pairs = zip(cores, self.tensors[-len(cores) :], strict=True)
        if crowded := [len(core) for core, tensor in pairs if len(core) * len(tensor) > limit]:
            self.apply([_UNIT] * len(cores), max(1, limit // max(crowded)))

    def apply(self, cores: list[np.ndarray], bond: int) -> None:
        """Multiply, and keep the leading eigenvectors of each cut's reduced density matrix."""
        first = len(self.tensors) - len(cores)
        for tensor in self.tensors[len(self.grams) - 1 : first]:
            gram = _advance(self.grams[-1], tensor)
            self.grams.append(gram / gram.trace())
        del self.grams[first + 1 :]

        products, grams, scales = [], [self.grams[first]], np.zeros(1)
        for core, tensor in zip(cores, self.tensors[first:], strict=True):
            weights, scales = _rescaled(core, scales, grams[-1], tensor)
            product = weights[:, None, :, :, None] * tensor[None, :, :, None, :]
            products.append(product.reshape(len(grams[-1]), 2, -1))
            grams.append(_advance(grams[-1], products[-1]))

        carry = np.ones((1, 1))
        for index in reversed(range(len(cores))):
            product = products.pop()
            block = (product.reshape(-1, len(carry)) @ carry).reshape(len(product), -1)
            density = block.T @ (grams[index] @ block)
            if not (norm := density.trace()) > _VANISHED:
                raise VanishedError
            if index:
                basis = leading_basis(density, min(bond, len(block)))
                carry = block @ basis / np.sqrt(norm)
                rows = np.ascontiguousarray(basis.T)
            else:
                rows = block / np.sqrt(norm)
            self.tensors[first + index] = rows.reshape(len(rows), 2, -1)


def _advance(gram: np.ndarray, tensor: np.ndarray) -> np.ndarray:
    left, _, right = tensor.shape
    return tensor.reshape(-1, right).T @ (gram @ tensor.reshape(left, -1)).reshape(-1, right)


def _rescaled(
    core: np.ndarray, scales: np.ndarray, gram: np.ndarray, tensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The core as weights that give each right bond a norm near 1, and the logs taken out."""
    width, left = len(core), len(tensor)
    blocks = gram.reshape(width, left, width, left).diagonal(axis1=0, axis2=2)
    by_state = tensor.transpose(1, 0, 2)
    squares = (by_state @ by_state.transpose(0, 2, 1)).reshape(2, -1)
    norms = (squares @ blocks.reshape(-1, width)).T[:, :, None]
    logs = np.where(norms > _VANISHED, core + scales[:, None, None], -np.inf)
    peaks = (logs + np.log(np.maximum(norms, _VANISHED)) / 2).max(axis=(0, 1))
    peaks[peaks == -np.inf] = 0
    return np.exp(logs - peaks), peaks


def by_last_site(terms: Terms, order: np.ndarray) -> list[list[_Placed]]:
    """The factors, filed under the last of their sites in this order."""
    site_of = ranks_of(order).tolist()
    buckets: list[list[_Placed]] = [[] for _ in order]
    for scope, table in terms.factors:
        sites = [site_of[variable] for variable in scope]
        axes = sorted(range(len(sites)), key=sites.__getitem__)
        buckets[max(sites)].append((sorted(sites), table.transpose(axes) / 2))
    return buckets


def _operators(site: int, field: np.ndarray, factors: list[_Placed]) -> Iterator[list[np.ndarray]]:
    """The site's field with all its pair factors, then each larger factor."""
    pairs = {sites[0]: table for sites, table in factors if len(sites) == 2}
    if pairs:
        # The bond carries the new site's state back to its neighbours.
        first, carried = min(pairs), _identity(2)
        cores = [carried + pairs[k] if k in pairs else carried for k in range(first + 1, site)]
        yield [pairs[first][None], *cores, np.where(np.eye(2), field, -np.inf)[:, :, None]]
    else:
        yield [field[None, :, None]]
    larger = [factor for factor in factors if len(factor[0]) > 2]
    for sites, table in sorted(larger, key=lambda factor: -len(factor[0])):
        own = dict(zip(sites, _table_cores(table), strict=True))
        cores = []
        for k in range(sites[0], site + 1):
            cores.append(own[k] if k in own else _identity(cores[-1].shape[2]))
        yield cores


def _table_cores(table: np.ndarray) -> Iterator[np.ndarray]:
    """Bonds spell out the states on the nearer end, and the middle core holds the table."""
    middle = table.ndim // 2
    for axis in range(table.ndim):
        before, after = 2**axis, 2 ** (table.ndim - 1 - axis)
        if axis == middle:
            yield table.reshape(before, 2, after)
        else:
            spelled = np.where(np.eye(2 * min(before, after)), 0, -np.inf)
            yield spelled.reshape((before, 2, -1) if axis < middle else (-1, 2, after))


@cache
def _identity(width: int) -> np.ndarray:
    return np.where(np.eye(width), 0, -np.inf)[:, None, :].repeat(2, axis=1)
