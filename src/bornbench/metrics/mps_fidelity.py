"""The fidelity of an MPS's distribution q to its model P: F = (sum of sqrt(P q))^2.

The estimates average w = sqrt(P / q) over draws from q, or 1 / w over draws from P. Either has a
mean square of at most 1, so its variance is at most 1 - F. Errors use that bound, because the
draws' own variance leaves out whatever they have not seen.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from bornbench.circuits.mps import Mps
from bornbench.errors import InputError, require_at_least
from bornbench.metrics.autocorrelation import effective_sample_size
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import enumeration
from bornbench.mrf.elimination import ranks_of
from bornbench.mrf.exact import TooWideError, log_partition
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.mrf.tempering import Tempering

MIN_DRAWS = 1000
_DRAWS = 50_000
_DEFAULT_BYTES = 2**27
_MAX_BYTES = 2**33
_CHAINS = 8

# (model, chains, draws of each, generator) -> states[chain, draw, variable]
Chains = Callable[[MRF, int, int, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Fidelity:
    """`impossible_mass` is q's mass on states that P rules out."""

    value: float
    se: float
    method: Literal["enumeration", "exact_z", "two_sided"]
    impossible_mass: float
    converged: bool = True
    notes: list[str] = field(default_factory=list)


def mps_fidelity(
    model: MRF,
    state: Mps,
    rng: np.random.Generator,
    draws: int | None = None,
    other_chains: Sequence[Chains] = (),
) -> Fidelity:
    """The fidelity of an MPS to its model, by the best method that the model allows.

    Args:
        model: A binary model.
        state: Its approximation.
        rng: For the draws. Enumeration needs none.
        draws: How many from each side. The default is 50,000, or 128 MiB of them.
        other_chains: Samplers to try if ln Z is out of reach and tempering does not converge.

    Returns:
        The fidelity with its standard error and method.
    """
    if state.n != model.n or not model.is_binary:
        raise InputError(f"An MPS of {state.n} sites needs a model of {state.n} binary variables.")
    if enumeration.is_enumerable(model.restricted_to_free()):
        return enumerated_fidelity(model, state)
    if draws is None:
        draws = max(MIN_DRAWS, min(_DRAWS, _DEFAULT_BYTES // model.n))
    require_draws(draws, model.n)
    try:
        log_z = log_partition(model)
    except TooWideError:
        return two_sided_fidelity(model, state, rng, draws, [_SHORT, *other_chains, _LONG])
    return one_sided_fidelity(model, state, log_z, rng, draws)


def require_draws(draws: int, n: int = 1) -> None:
    """Refuse too few draws for an error, or too many of n variables for memory."""
    require_at_least(MIN_DRAWS, draws=draws)
    if draws > (most := _MAX_BYTES // (3 * n + 40)):
        raise InputError(f"draws must be at most {most:,} here, not {draws:,}.")


def enumerated_fidelity(model: MRF, state: Mps) -> Fidelity:
    """The exact F, from every state of the free variables."""
    restricted, (tensors, order) = model.restricted_to_free(), _free_sites(model, state)
    by_site = replace(restricted, scopes=ranks_of(order)[restricted.scopes], evidence={})
    half = len(tensors) // 2
    left, right = np.ones((1, 1)), np.ones((1, 1))
    for tensor in tensors[:half]:
        left = np.concatenate([left @ tensor[:, 0], left @ tensor[:, 1]])
    for tensor in reversed(tensors[half:]):
        right = (right @ tensor.transpose(2, 1, 0).reshape(right.shape[1], -1)).reshape(
            -1, len(tensor)
        )
    logs = enumeration.log_weights(by_site).reshape(len(right), len(left))
    peak, overlap, total, impossible = logs.max(), 0.0, 0.0, 0.0
    for start in range(0, len(right), 16):
        sizes, block = np.abs(right[start : start + 16] @ left.T), logs[start : start + 16]
        roots = np.exp((block - peak) / 2)
        overlap += float(np.vdot(roots, sizes))
        total += float(np.vdot(roots, roots))
        impossible += float(np.square(sizes[block == -np.inf]).sum())
    against_evidence = round(1 - float(np.vdot(left.T @ left, right.T @ right)), 12)
    impossible += max(0.0, against_evidence)
    return Fidelity(min(1.0, overlap**2 / total), 0.0, "enumeration", impossible)


def _free_sites(model: MRF, state: Mps) -> tuple[list[np.ndarray], np.ndarray]:
    """The amplitudes that agree with the evidence, as tensors and an order of free variables."""
    observed = model.fixed_states[state.order]
    tensors, carry = [], np.ones((1, 1))
    for value, tensor in zip(observed, state.tensors, strict=True):
        if value < 0:
            tensors.append(np.tensordot(carry, tensor, 1))
        carry = np.eye(tensor.shape[2]) if value < 0 else carry @ tensor[:, value]
    if not tensors:
        return [carry[None]], np.zeros(1, dtype=np.int64)
    tensors[-1] = tensors[-1] @ carry
    return tensors, np.searchsorted(model.free_variables, state.order[observed < 0])


def one_sided_fidelity(
    model: MRF, state: Mps, log_z: float, rng: np.random.Generator, draws: int
) -> Fidelity:
    """F = (E_q sqrt(P / q))^2, given the exact ln Z."""
    logs = _log_ratios(model, state, rng, draws)
    ratios = np.exp(logs - log_z / 2)
    root = min(1.0, float(ratios.mean()))
    error = math.sqrt(max(1 - root**2, ratios.var()) / draws) + 1 / draws
    return Fidelity(root**2, error * (2 * root + error), "exact_z", np.isneginf(logs).mean())


def two_sided_fidelity(
    model: MRF, state: Mps, rng: np.random.Generator, draws: int, samplers: Sequence[Chains]
) -> Fidelity:
    """F = E_q sqrt(P / q) E_P sqrt(q / P), in which Z cancels.

    The `samplers` of P are tried in turn until one converges.
    """
    forward = _log_ratios(model, state, rng, draws)
    impossible = float(np.isneginf(forward).mean())
    for sampler in samplers:
        states = sampler(model, _CHAINS, draws // _CHAINS, rng)
        score = score_draws(model, states, rng=rng)
        if score.metrics["converged"]:
            break
    backward = (state.log_probability(states) - model.log_weight(states)) / 2
    (log_forward, ahead), (log_backward, behind) = _log_mean(forward), _log_mean(backward)
    value = math.exp(min(0.0, log_forward + log_backward))
    if not score.metrics["converged"]:
        note = (
            "The draws from the model did not converge, so the fidelity is unverified and its "
            f"error spans 0 to 1. {score.notes[0].removeprefix('Not converged. ')}"
        )
        return Fidelity(value, max(value, 1 - value), "two_sided", impossible, False, [note])

    effective = min(behind.size, score.metrics.get("ess_worst", behind.size))
    if behind.std() > 1e-9:
        effective = min(effective, effective_sample_size(behind))
    inverse_count = 1 / draws + 1 / effective
    seen = value**2 * (ahead.var() / draws + behind.var() / effective)
    se = math.sqrt(max(value * (1 - value) * inverse_count, seen)) + inverse_count
    return Fidelity(value, se, "two_sided", impossible)


def _tempered(
    betas: np.ndarray,
    burn_in: int,
    thin: int,
    model: MRF,
    chains: int,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    return Tempering(betas, chains, SweepCounts(burn_in, draws, thin)).prepare(model)(rng)[0]


_SHORT = partial(_tempered, np.geomspace(1, 0.05, 16), 1000, 2)
_LONG = partial(_tempered, np.geomspace(1, 0.01, 64), 4000, 4)


def _log_ratios(model: MRF, state: Mps, rng: np.random.Generator, draws: int) -> np.ndarray:
    states, log_q = state.sample_with_logs(draws, rng)
    return (model.log_weight(states) - log_q) / 2


def _log_mean(logs: np.ndarray) -> tuple[float, np.ndarray]:
    """The log of the mean, and each value as a multiple of that mean."""
    log_mean = float(np.logaddexp.reduce(logs, axis=None)) - math.log(logs.size)
    return log_mean, np.exp(logs - log_mean) if log_mean > -math.inf else np.zeros(logs.shape)
