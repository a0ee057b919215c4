"""ln Z of an RBM too wide to enumerate, from both sides. Importing this module imports torch.

Annealed importance sampling (Neal, Stat. Comput. 2001) is unbiased for Z, so it tends to fall
short of ln Z. Run backwards from the model's own draws it is unbiased for 1 / Z, and tends to
overshoot (Grosse, Ghahramani and Adams, arXiv:1511.02543).
"""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from bornbench.generators.rbm.machine import Machine, Noise

CHAINS = 64
_MOST_CHAINS, _CHAIN_WEIGHTS = 512, 2**17
_FIRST_SWEEPS, _GROWTH, _MOST_SWEEPS = 250, 4, 4000
_WEIGHT_SWEEPS = 2**28  # a large machine is annealed for fewer sweeps
_NARROW = 0.1  # nats
_ERRORS = 2.5


def log_mean(logs: Tensor) -> tuple[float, float]:
    """The log of the mean of importance weights, and its rough standard error."""
    error = math.sqrt(float(logs.softmax(0).var()) * len(logs))
    return float(logs.logsumexp(0)) - math.log(len(logs)), error


def bracket_chains(machine: Machine) -> int:
    """More for a small machine: the luck of which mode a chain ends in falls only with them."""
    return min(max(CHAINS, _CHAIN_WEIGHTS // (machine.n * machine.hidden)), _MOST_CHAINS)


def bracket_log_z(
    machine: Machine, starts: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[float, float]:
    """The least and the most that ln Z is likely to be.

    Args:
        machine: The RBM.
        starts: Sets of rows from which to anneal backwards. One must be draws of the model. Others,
            such as settled training rows, can only widen the bracket, by modes that the draws miss.
        rng: For the chains.

    Returns:
        The ends, which hold each estimate with 2.5 standard errors. Annealing is slowed until they
        are 0.1 nats apart, or up to a limit.
    """
    noise, sweeps = Noise(machine.device, rng), _FIRST_SWEEPS
    most = min(_MOST_SWEEPS, _WEIGHT_SWEEPS // (machine.n * machine.hidden))
    layer = machine.layer(np.concatenate(starts))
    while True:
        forward, error = log_mean(machine.anneal(bracket_chains(machine), sweeps, noise)[1])
        logs = machine.anneal_back(layer, sweeps, noise).split([len(rows) for rows in starts])
        backward, back_error = min(map(log_mean, logs))
        low = min(forward - _ERRORS * error, -backward - _ERRORS * back_error)
        high = max(forward + _ERRORS * error, -backward + _ERRORS * back_error)
        if high - low <= _NARROW or (sweeps := sweeps * _GROWTH) > most:
            return low, high
