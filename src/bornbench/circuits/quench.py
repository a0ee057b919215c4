"""The proposal of quantum-enhanced MCMC (Layden et al., Nature 619, 282), and its circuit.

A basis state evolves under H = (1 - gamma) alpha E + gamma sum X_i for a time t, and is measured.
E = -sum h_i s_i - sum J_ij s_i s_j is minus the log weight, for spins s = 2x - 1, and
alpha = sqrt(n / (sum h^2 + sum J^2)). Each proposal draws gamma and t uniformly.

A Trotter circuit has `trotter_steps(t, step)` layers exp(-i step gamma sum X_i), with
exp(-i step (1 - gamma) alpha E) between each two. It is a palindrome, so the proposal is symmetric.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.errors import InputError
from bornbench.kernels.quench import GAMMA_RANGE, TIME_RANGE, energy_scale, trotter_steps
from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise

__all__ = [
    "GAMMA_RANGE",
    "TIME_RANGE",
    "USUAL_TROTTER_STEP",
    "Ising",
    "ising_of",
    "trotter_circuit",
    "trotter_step_weights",
    "trotter_steps",
]

USUAL_TROTTER_STEP = 0.8


class Ising(NamedTuple):
    """E = -sum fields_i s_i - sum couplings_ij s_i s_j, for s = 2x - 1 and `edges` of i < j."""

    fields: np.ndarray
    edges: np.ndarray
    couplings: np.ndarray

    @property
    def alpha(self) -> float:
        """The factor that gives E the Frobenius norm of sum X_i; 0 if E is constant."""
        squares = self.fields @ self.fields + self.couplings @ self.couplings
        return energy_scale(len(self.fields), squares)


def ising_of(model: MRF) -> Ising:
    """The energy of a model's free variables: spin k is `model.free_variables[k]`.

    A zero in a factor becomes a finite penalty. The Metropolis step still rejects it.
    """
    if not len(model.free_variables):
        return Ising(np.empty(0), np.empty((0, 2), np.int64), np.empty(0))
    if (pairwise := as_pairwise(_without_zeros(model.restricted_to_free()))) is None:
        raise InputError(
            "quantum_mcmc needs a binary pairwise model: two states a free variable, and at most "
            "two free variables a factor. Use another sampler, such as local_metropolis."
        )
    coupled = pairwise.couplings != 0
    edges, couplings = pairwise.edges[coupled], pairwise.couplings[coupled] / 4
    pull = np.bincount(edges.ravel(), np.repeat(couplings, 2), len(pairwise.fields))
    return Ising(pairwise.fields / 2 + pull, edges, couplings)


def _without_zeros(model: MRF) -> MRF:
    """Each zero lies below its factor's peak by twice the widest range in any factor, or by 2."""
    tables, starts = model.log_tables, model.table_offsets[:-1]
    if (possible := np.isfinite(tables)).all():
        return model
    peaks = np.repeat(np.maximum.reduceat(tables, starts), np.diff(model.table_offsets))
    penalty = 2 * max(1, (peaks - tables)[possible].max())
    return replace(model, log_tables=np.where(possible, tables, peaks - penalty))


def trotter_step_weights(step: float) -> np.ndarray:
    """The chance that a proposal has r Trotter steps, at index r."""
    shortest, longest = TIME_RANGE
    upper_ends = (np.arange(trotter_steps(longest, step) + 1) + 0.5) * step
    return np.diff(np.clip((upper_ends - shortest) / (longest - shortest), 0, 1), prepend=0)


def trotter_circuit(
    ising: Ising, start: np.ndarray, gamma: float, step: float, gauges: np.ndarray
) -> Circuit:
    """The circuit of one proposal. Its shots, XORed with `gauges[-1]`, are the proposed states.

    RY stands for RX, as the two differ by diagonal gates that a measurement cannot see. The start
    and the gauges are half turns added to the RY angles, so they leave the structure as it is.

    Args:
        ising: The energy.
        start: The bits of the present state.
        gamma: The weight of the transverse field.
        step: The length of a Trotter step.
        gauges: A row of bits for each Trotter step: the qubits that are held reversed after it.
    """
    n = len(ising.fields)
    subsets = np.vstack([np.column_stack([np.arange(n), np.full(n, -1)]), ising.edges])
    angles = step * (1 - gamma) * ising.alpha * np.append(-ising.fields, ising.couplings)
    signs = np.column_stack([1 - 2.0 * gauges, np.ones(len(gauges))])[:, subsets].prod(axis=2)
    turns = 2 * gamma * step + np.pi * (gauges != np.vstack([start, gauges[:-1]]))
    gates: list[Gate | DiagonalLayer] = []
    for layer, row in enumerate(turns.tolist()):
        if layer:
            gates.append(DiagonalLayer(subsets, angles * signs[layer - 1]))
        gates += [Gate("ry", (qubit,), (angle,)) for qubit, angle in enumerate(row)]
    return Circuit(n, gates)
