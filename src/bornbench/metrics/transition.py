"""The exact autocorrelation time and spectral gap of a random-scan Gibbs chain."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bornbench.mrf import enumeration
from bornbench.mrf.model import MRF

MAX_CHAIN_STATES = 2**16
MAX_OPERATOR_ENTRIES = 2**21
_MAX_STEPS = 1000
# A gap under this is lost in rounding.
_LEAST_GAP = 1e-12

Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ExactMixing:
    """`tau` is the Hamming weight's, in draws, and `spectral_gap` is that of one step.

    `tau` is None where the weight is constant or never forgets its start.
    """

    tau: float | None
    spectral_gap: float


def has_exact_mixing(model: MRF) -> bool:
    """Whether the chain's transition matrix is small enough to build."""
    return model.restricted_to_free().log2_states <= np.log2(MAX_CHAIN_STATES) + 1e-9


def exact_mixing(model: MRF, blocks: Sequence[Sequence[int]], thin: int = 1) -> ExactMixing | None:
    """For the chain that redraws one of `blocks`, chosen uniformly, at each step.

    None where the model is too large or has one possible state.
    """
    if not has_exact_mixing(model):
        return None
    places = {variable: place for place, variable in enumerate(model.free_variables.tolist())}
    blocks = [[places[variable] for variable in block if variable in places] for block in blocks]
    model = model.restricted_to_free()
    table = enumeration.probabilities(model)
    support = np.flatnonzero(table)
    if len(support) < 2 or not 0 < len(support) * len(blocks) <= MAX_OPERATOR_ENTRIES:
        return None
    states, root = enumeration.states_at(model, support), np.sqrt(table[support])
    step = _symmetric_step(model, states, table[support], blocks)

    gap = None
    anywhere = np.random.default_rng(0).standard_normal(len(support))
    for values, _, residual in _ritz_values(step, anywhere, root):
        if residual < 1e-4 * (1 - values[-1]) + _LEAST_GAP:
            gap = 1 - values[-1] if 1 - values[-1] > _LEAST_GAP else 0.0
            break
    if gap is None:
        return None
    weight = np.count_nonzero(states, axis=1)
    centred = (weight - weight[root.argmax()]) * root
    return ExactMixing(_tau(step, centred, root, thin, gap) if centred.any() else None, float(gap))


def _symmetric_step(
    model: MRF, states: np.ndarray, table: np.ndarray, blocks: Sequence[Sequence[int]]
) -> Operator:
    """The transition matrix between factors of sqrt(P): a mean of projections, one per block."""
    from scipy.sparse import csr_array

    size = int(model.cardinalities.prod())
    strides = enumeration.state_indices(model, np.eye(model.n, dtype=np.int64))
    outside = np.tile(strides.astype(np.float64), (len(blocks), 1))
    for row, block in zip(outside, blocks, strict=True):
        row[list(block)] = 0
    # States that agree outside a block form a group, within which the block's update moves.
    keys = (states @ outside.T).astype(np.int64) + size * np.arange(len(blocks))
    masses = np.bincount(keys.ravel(), np.repeat(table, len(blocks)))
    groups = (np.cumsum(masses > 0, dtype=np.int32) - 1)[keys]
    entries = np.sqrt(table[:, None] / masses[keys] / len(blocks))
    starts = np.arange(0, keys.size + 1, len(blocks), dtype=np.int32)
    spread = csr_array((entries.ravel(), groups.ravel(), starts))
    gather = spread.T
    return lambda vector: spread @ (gather @ vector)


def _ritz_values(
    step: Operator, start: np.ndarray, root: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Lanczos, away from the stationary vector `root`.

    Yields ever better eigenvalues, the share of `start` on each, and the last one's residual.
    """
    from scipy.linalg import eigh_tridiagonal

    vector = start - (root @ start) * root
    vector /= np.abs(vector).max()
    vector /= np.linalg.norm(vector)
    previous, norm, due = np.zeros_like(vector), 0.0, 16
    diagonal: list[float] = []
    beside: list[float] = []
    for count in range(1, _MAX_STEPS + 1):
        following = step(vector) - norm * previous
        diagonal.append(following @ vector)
        following -= diagonal[-1] * vector
        following -= (root @ following) * root
        norm = float(np.sqrt(following @ following))
        exhausted = norm < _LEAST_GAP
        if exhausted or count == due:
            values, vectors = eigh_tridiagonal(diagonal, beside)
            residual = 0.0 if exhausted else norm * abs(vectors[-1, -1])
            yield values.clip(0, 1), vectors[0] ** 2, residual
            due += max(8, due // 4)
        if exhausted:
            return
        beside.append(norm)
        previous, vector = vector, following / norm


def _tau(
    step: Operator, centred: np.ndarray, root: np.ndarray, thin: int, gap: float
) -> float | None:
    """The mean of (1 + x) / (1 - x) over the eigenvalues x of `thin` steps."""
    last = 0.0
    for values, shares, residual in _ritz_values(step, centred, root):
        stuck = 1 - values < _LEAST_GAP
        if shares[stuck].sum() > _LEAST_GAP:
            return None
        powers = values[~stuck] ** thin
        tau = float(shares[~stuck] @ ((1 + powers) / (1 - powers)))
        # A faint slow mode shows late, and the smaller the gap the more it can matter.
        if residual == 0 or abs(tau - last) < tau * max(1e-5 * gap, 1e-10):
            return tau
        last = tau
    return None
