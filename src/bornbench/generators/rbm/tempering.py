"""Tempering, for an RBM whose Gibbs chains stay in their modes. Importing this imports torch."""

import math

import numpy as np

from bornbench import progress
from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.generators.rbm.machine import Machine
from bornbench.metrics.convergence import chain_faults
from bornbench.metrics.evidence import Evidence
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise_sweeps import SweepCounts
from bornbench.samplers.adaptive_tempering import AdaptiveTempering
from bornbench.samplers.replicas.ladder import Replicas

MAX_WEIGHTS = 2**20
_WEIGHT_SWEEPS = 2**39  # of all replicas, in one task: some 20 seconds
_PILOT_DRAWS, _PILOT_ESS, _FIRST_THIN, _MOST_THIN = 256, 256, 4, 256
_TAUS_PER_DRAW, _BURN_IN_DRAWS = 1.5, 8
_ROUNDS, _ROUND_DRAWS, _CURVATURE_ROWS = 48, 128, 2000


def as_mrf(machine: Machine) -> MRF:
    """The joint distribution, with the visible units first."""
    parameters = machine.to_numpy().astype(np.float64)
    weights, centres = parameters[:-1, :-1], machine.centres[:-1].cpu().numpy()
    visible = parameters[:-1, -1] - weights.sum(axis=1) / 2
    hidden = parameters[-1, :-1] - centres @ weights
    edges = np.argwhere(np.ones(weights.shape, bool)) + np.array([0, machine.n])
    return MRF.from_pairwise(np.r_[visible, hidden], edges, weights.ravel())


def mixing_steps(machine: Machine, rng: np.random.Generator) -> int:
    """The steps of tempering between independent draws, or 0 if its pilots do not mix."""
    if machine.n * machine.hidden > MAX_WEIGHTS:
        return 0
    replicas, thin, spent = _tuned(machine, rng), _FIRST_THIN, 0
    while thin <= _MOST_THIN and 4 * spent <= _budget(machine):
        pilot = replicas.advance(SweepCounts(_BURN_IN_DRAWS * thin, _PILOT_DRAWS, thin), rng)
        evidence = Evidence(replicas.engine.model, pilot.states, rng)
        tau = max(1, evidence.worst_tau)
        if evidence.count >= _PILOT_ESS * tau and not any(chain_faults(evidence, None)):
            return math.ceil(_TAUS_PER_DRAW * tau * thin)
        thin, spent = 2 * thin, spent + pilot.updates
    return 0


def draw(machine: Machine, count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Rows that are `steps` of tempering apart, in random order. The chains see no data."""
    replicas = _tuned(machine, rng)
    counts = SweepCounts(_BURN_IN_DRAWS * steps, max(1, -(-count // replicas.chains)), steps)
    rows = replicas.advance(counts, rng).states[..., : machine.n].reshape(-1, machine.n)
    return rng.permutation(rows)[:count]


def balance_modes(machine: Machine, data: Bits, steps: int, rng: np.random.Generator) -> None:
    """Fit the visible biases again, by maximum likelihood with tempered draws.

    Chains that never change mode cannot tell training what each mode weighs, so one mode ends
    with nearly all the mass. The likelihood is concave in these biases, and its curvature at the
    top is the data's covariance, which sets the rate.
    """
    centred = data.rows[Categorical(data.counts).draw(_CURVATURE_ROWS, rng)] - data.means
    curvature = max(0.25, np.linalg.norm(centred, 2) ** 2 / _CURVATURE_ROWS)
    for left in range(_ROUNDS, 0, -1):
        gradient = data.means - draw(machine, _ROUND_DRAWS, steps, rng).mean(axis=0)
        rate = min(1, 1.5 * left / _ROUNDS) ** 2 / curvature
        machine.parameters[:-1, -1] += machine.parameters.new_tensor(rate * gradient)


def _budget(machine: Machine) -> float:
    return _WEIGHT_SWEEPS * (1 / machine.n + 1 / machine.hidden)


def _tuned(machine: Machine, rng: np.random.Generator) -> Replicas:
    with progress.listening(None):  # its steps are not those of training
        return AdaptiveTempering(max_updates=_budget(machine)).tuned(as_mrf(machine), rng).replicas
