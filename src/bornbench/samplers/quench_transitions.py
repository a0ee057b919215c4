"""The transition matrix of quantum-enhanced MCMC, on all the spins or on groups of them."""

import math
from collections import defaultdict

import numpy as np

from bornbench.categorical import bits_of
from bornbench.circuits.quench import TIME_RANGE, Ising, ising_of
from bornbench.circuits.quench_matrix import proposal_matrix
from bornbench.errors import InputError
from bornbench.kernels.quench import energy_scale
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.model import MRF
from bornbench.samplers.transitions import StateSpace

_MAX_MINUTES = 20


def quench_transitions(model: MRF, qubits: int, trotter_step: float) -> Transitions:
    """The law of `kernels.quench.run_quenches`. A `trotter_step` of 0 is exact evolution."""
    space, ising = StateSpace(model), ising_of(model)
    n = len(ising.fields)
    passes = TIME_RANGE[1] / trotter_step if trotter_step else 100
    seconds = math.comb(n, qubits) * 2 ** (n - qubits) * passes * (1e-4 + 5e-9 * qubits * 4**qubits)
    if seconds > 60 * _MAX_MINUTES:
        raise InputError(
            f"The exact gap with groups of {qubits} of {n} spins could take {seconds / 60:,.0f} "
            f"minutes; the limit is {_MAX_MINUTES}. Lower n, or raise a short sampler.trotter_step."
        )

    def build() -> np.ndarray:
        spins = 2.0 * bits_of(np.arange(2**n), n) - 1
        energies = -spins @ ising.fields - spins[:, ising.edges].prod(axis=2) @ ising.couplings
        proposals = np.zeros((2**n, 2**n))
        for group, chance in _group_chances(ising, qubits).items():
            inside = np.flatnonzero(np.arange(2**n) & ~group == 0)
            for outside in np.flatnonzero(np.arange(2**n) & group == 0):
                rows = outside + inside
                # The variance of an energy is the sum of its squared fields and couplings.
                own = energies[rows] - energies[rows].mean()
                own *= energy_scale(qubits, own.var())
                proposals[np.ix_(rows, rows)] += chance * proposal_matrix(own, trotter_step)
        return space.metropolis(proposals[np.ix_(space.indices, space.indices)])

    return Transitions(space.size, space.mode, build)


def _group_chances(ising: Ising, qubits: int) -> dict[int, float]:
    """The law of `kernels.quench.choose_group`, by each group's bit mask."""
    n, arcs = len(ising.fields), [*ising.edges.tolist(), *ising.edges[:, ::-1].tolist()]
    if qubits == n:
        return {2**n - 1: 1.0}
    chances = {0: 1.0}
    for _ in range(qubits):
        grown: dict[int, float] = defaultdict(float)
        for group, chance in chances.items():
            outside = {spin for spin in range(n) if not group >> spin & 1}
            choices = {head for tail, head in arcs if tail not in outside} & outside or outside
            for spin in choices:
                grown[group | 1 << spin] += chance / len(choices)
        chances = grown
    return chances
