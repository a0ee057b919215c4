"""A model's arrays, with the factors of each variable listed beside them."""

from typing import NamedTuple

import numpy as np

from bornbench.kernels.jit import kernel


class Incidence(NamedTuple):
    """Variable v lies in the factors `link_factors[link_offsets[v]:link_offsets[v + 1]]`.

    A stride is how far a factor's table entry moves when the variable's state rises by one:
    `link_strides` runs parallel to `link_factors`, and `scope_strides` to `scopes`.
    """

    cardinalities: np.ndarray
    scope_offsets: np.ndarray
    scopes: np.ndarray
    scope_strides: np.ndarray
    table_offsets: np.ndarray
    log_tables: np.ndarray
    link_offsets: np.ndarray
    link_factors: np.ndarray
    link_strides: np.ndarray


@kernel(allocates=False)
def fill_links(graph: Incidence) -> None:
    """Fill in strides and links. `link_offsets` arrives holding each variable's end."""
    for factor in range(len(graph.scope_offsets) - 2, -1, -1):
        stride = 1
        for place in range(
            graph.scope_offsets[factor + 1] - 1, graph.scope_offsets[factor] - 1, -1
        ):
            variable = graph.scopes[place]
            graph.link_offsets[variable] -= 1
            graph.link_factors[graph.link_offsets[variable]] = factor
            graph.link_strides[graph.link_offsets[variable]] = stride
            graph.scope_strides[place] = stride
            stride *= graph.cardinalities[variable]
