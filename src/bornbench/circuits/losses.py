"""How far a circuit's distribution q is from a target p, and the gradient of that in q."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from bornbench.categorical import bits_of
from bornbench.kernels.overlap import overlap_and_ratios

LossName = Literal["infidelity", "kl", "forward_kl", "squared_error", "marginals"]

# Takes q and returns the loss. To save memory it overwrites q with d loss / d q.
Loss = Callable[[np.ndarray], float]

LOG_FLOOR = 1e-12  # added to p and q under a logarithm, so that zeros cost much but not infinity
_ROOT_FLOOR = 1e-100


def make_loss(
    name: LossName, target: np.ndarray, edges: np.ndarray, shots: int | None = None
) -> Loss:
    """With `shots`, q holds frequencies, and an outcome never seen counts as half a shot."""
    unseen = 0.5 / shots if shots else 0.0
    if name == "infidelity":
        return _infidelity(np.sqrt(target), unseen)
    if name == "kl":
        return _kl(target, unseen)
    if name == "forward_kl":
        return _forward_kl(target, unseen)
    if name == "squared_error":
        return _squared_error(target)
    return _marginals(target, edges)


def moments(probabilities: np.ndarray) -> np.ndarray:
    """P(x_i = 1 and x_j = 1) for all i and j, so the diagonal holds the marginals."""
    low, high = _half_bits(len(probabilities))
    table = probabilities.reshape(len(high), len(low))
    across = high.T @ table @ low
    return np.block(
        [[low.T * table.sum(axis=0) @ low, across.T], [across, high.T * table.sum(axis=1) @ high]]
    )


def _infidelity(root: np.ndarray, unseen: float) -> Loss:
    def loss(q: np.ndarray) -> float:
        overlap = overlap_and_ratios(q, root, unseen**0.5 or _ROOT_FLOOR)
        q *= -max(overlap, unseen)  # shots that all miss the target must still point towards it
        return 1 - overlap**2

    return loss


def _kl(target: np.ndarray, unseen: float) -> Loss:
    log_target = target + LOG_FLOOR
    np.log(log_target, out=log_target)

    def loss(q: np.ndarray) -> float:
        q += LOG_FLOOR
        log_ratio = np.maximum(q, unseen)
        np.log(log_ratio, out=log_ratio)
        log_ratio -= log_target
        value = float(q @ log_ratio)
        np.add(log_ratio, 1, out=q)
        return value

    return loss


def _forward_kl(target: np.ndarray, unseen: float) -> Loss:
    logs = target + LOG_FLOOR
    entropy = -float(target @ np.log(logs, out=logs))

    def loss(q: np.ndarray) -> float:
        q += LOG_FLOOR
        np.maximum(q, unseen, out=q)
        cross_entropy = -float(target @ np.log(q, out=logs))
        np.negative(np.divide(target, q, out=q), out=q)
        return cross_entropy - entropy

    return loss


def _squared_error(target: np.ndarray) -> Loss:
    def loss(q: np.ndarray) -> float:
        q -= target
        value = float(q @ q)
        q *= 2
        return value

    return loss


def _marginals(target: np.ndarray, edges: np.ndarray) -> Loss:
    """Squared errors of each variable's and each edge's moment, which fix a pairwise model."""
    wanted = moments(target)
    counted = np.eye(len(wanted))
    counted[tuple(edges.T)] = 1
    low, high = _half_bits(len(target))
    split = low.shape[1]

    def loss(q: np.ndarray) -> float:
        errors = counted * (moments(q) - wanted)
        form = errors + errors.T  # d loss / d q(x) is x . form . x
        table = q.reshape(len(high), len(low))
        np.matmul(2 * high @ form[split:, :split], low.T, out=table)
        table += (low @ form[:split, :split] * low).sum(axis=1)
        table += (high @ form[split:, split:] * high).sum(axis=1)[:, None]
        return float(np.square(errors).sum())

    return loss


def _half_bits(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The bits of every value of the lower half of the qubits, and of the upper half."""
    n = size.bit_length() - 1
    low, high = (bits_of(np.arange(2**k), k) for k in (n // 2, n - n // 2))
    return low.astype(np.float64), high.astype(np.float64)
