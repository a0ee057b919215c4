"""Ising models with no field that are solvable at any width: planar ones, and the uniform torus."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.mrf.model import MRF
from bornbench.mrf.pairwise import as_pairwise

# Fields left by rounding. By symmetry they move ln Z and the correlations only by their square.
_MAX_TOTAL_FIELD = 1e-6
_LEAST_COUPLING = 1e-14
_ROUNDING = 1e-14


class ZeroFieldSolution(NamedTuple):
    """What `solve_zero_field` returns. Every marginal is 1/2.

    Args:
        log_z: ln Z.
        mean_log_weight: The mean of `MRF.log_weight`, which is -beta times the mean energy.
        edges: The pairs (i < j) with a coupling, sorted.
        correlations: The mean of s_i s_j on each of them, for spins s = 2x - 1.
        error: A cautious estimate of the rounding error in ln Z and in each correlation.
    """

    log_z: float
    mean_log_weight: float
    edges: np.ndarray
    correlations: np.ndarray
    error: float

    @property
    def entropy_bits(self) -> float:
        return (self.log_z - self.mean_log_weight) / math.log(2)


class ZeroFieldIsing(NamedTuple):
    """log weight = constant + sum of couplings_ij s_i s_j."""

    edges: np.ndarray
    couplings: np.ndarray
    constant: float


def as_zero_field(model: MRF) -> ZeroFieldIsing | None:
    """None unless the model is binary and pairwise, and its fields cancel in terms of spins."""
    if (terms := as_pairwise(model)) is None or not np.isfinite(terms.fields).all():
        return None
    couplings = terms.couplings / 4
    fields = terms.fields / 2 + np.bincount(terms.edges.ravel(), couplings.repeat(2), model.n)
    if np.abs(fields).sum() > _MAX_TOTAL_FIELD:
        return None
    constant = model.log_tables[model.table_offsets[:-1]].sum() + fields.sum() - couplings.sum()
    coupled = np.abs(couplings) > _LEAST_COUPLING
    return ZeroFieldIsing(terms.edges[coupled], couplings[coupled], float(constant))


def solve_zero_field(model: MRF) -> ZeroFieldSolution | None:
    """Solve an Ising model with no field, on a planar graph or a uniform torus of any width.

    Args:
        model: The MRF, as spins, as a QUBO or as tables.

    Returns:
        ln Z, the mean log weight and the edges' correlations. None if the model has a field, or is
        no Ising model.

    Raises:
        TooWideError: If its graph is of neither kind or too large, or rounding would spoil it.
    """
    if (spins := as_zero_field(model)) is None:
        return None
    from bornbench.mrf.planar import solve_planar
    from bornbench.mrf.torus import solve_torus

    edges, couplings, constant = spins
    graph = model.n, edges, couplings
    log_z, correlations, error = solve_torus(*graph) or solve_planar(*graph)
    error += _ROUNDING * (log_z + abs(constant))
    mean = float(couplings @ correlations)
    return ZeroFieldSolution(log_z + constant, mean + constant, edges, correlations, error)
