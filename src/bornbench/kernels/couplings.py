"""Which variables are neighbours, and how strongly they are tied."""

import numpy as np

from bornbench.kernels.block_plans import Neighbours
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import kernel

# A zero counts as this far below its factor's peak, in log weight.
ZERO_DEPTH = 10.0
# Larger tables are estimated from about this many of their entries.
_SAMPLED_ENTRIES = 256


@kernel(allocates=False)
def list_neighbours(
    graph: Incidence, is_free: np.ndarray, marks: np.ndarray, neighbours: Neighbours
) -> None:
    """Fill `neighbours` with the free variables that share a factor with each variable."""
    end = 0
    for variable in range(len(is_free)):
        marks[variable] = variable
        for link in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
            factor = graph.link_factors[link]
            for place in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
                other = graph.scopes[place]
                if is_free[variable] and is_free[other] and marks[other] != variable:
                    marks[other] = variable
                    neighbours.variables[end] = other
                    end += 1
        neighbours.offsets[variable + 1] = end


@kernel(allocates=False)
def measure_couplings(
    graph: Incidence,
    neighbours: Neighbours,
    peaks: np.ndarray,
    link_of: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Add, for each pair and each factor that holds it, the mean absolute log cross-ratio.

    That is |J| for a term J x y, and nothing where the factor is a product over the two.
    """
    tables = graph.log_tables
    for variable in range(len(graph.cardinalities)):
        first, last = neighbours.offsets[variable], neighbours.offsets[variable + 1]
        for link in range(first, last):
            link_of[neighbours.variables[link]] = link
        for link in range(graph.link_offsets[variable], graph.link_offsets[variable + 1]):
            factor = graph.link_factors[link]
            start, end = graph.table_offsets[factor], graph.table_offsets[factor + 1]
            for place in range(graph.scope_offsets[factor], graph.scope_offsets[factor + 1]):
                other = graph.scopes[place]
                if not first <= link_of[other] < last:
                    continue
                across, down = np.int64(graph.link_strides[link]), graph.scope_strides[place]
                floor = peaks[factor] - ZERO_DEPTH
                total, count = 0.0, 0
                for entry in range(start, end, (end - start) // _SAMPLED_ENTRIES | 1):
                    left = (entry - start) // across % graph.cardinalities[variable] * across
                    up = (entry - start) // down % graph.cardinalities[other] * down
                    if left and up:
                        ratio = 0.0
                        for corner in range(4):
                            value = tables[entry - (corner & 1) * left - (corner >> 1) * up]
                            value = floor if value == -np.inf else value
                            ratio += value if corner % 3 == 0 else -value
                        total += abs(ratio)
                        count += 1
                strengths[link_of[other]] += total / max(count, 1)


@kernel(allocates=False)
def mark_triangles(neighbours: Neighbours, marks: np.ndarray, in_triangle: np.ndarray) -> None:
    """Flag each link whose two ends have a neighbour in common."""
    offsets, variables = neighbours
    for variable in range(len(marks)):
        for link in range(offsets[variable], offsets[variable + 1]):
            marks[variables[link]] = variable
        for link in range(offsets[variable], offsets[variable + 1]):
            for onward in range(offsets[variables[link]], offsets[variables[link] + 1]):
                if marks[variables[onward]] == variable:
                    in_triangle[link] = True
                    break
