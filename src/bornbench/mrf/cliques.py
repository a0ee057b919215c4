"""Maximal cliques of a model's graph."""

from itertools import islice

import numpy as np

from bornbench.errors import InputError

# A dense graph has exponentially many cliques; a sparse one has about one per edge.
SPARE_CLIQUES = 1_000_000


def maximal_cliques(n: int, edges: np.ndarray) -> list[tuple[int, ...]]:
    """Every maximal clique, in sorted order. A variable with no edge is a clique of its own."""
    import networkx

    graph = networkx.empty_graph(n)
    graph.add_edges_from(edges.tolist())
    limit = n + len(edges) + SPARE_CLIQUES
    found = islice(networkx.find_cliques(graph), limit + 1)
    cliques = sorted(tuple(sorted(clique)) for clique in found)
    if len(cliques) > limit:
        raise InputError(
            f"The graph has over {limit:,} maximal cliques. Use a smaller or sparser graph, "
            "or potentials and a sampler that need no cliques."
        )
    return cliques
