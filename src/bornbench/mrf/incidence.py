"""A model in the form that kernels read when they visit one variable at a time."""

import numpy as np

from bornbench.kernels.incidence import Incidence, fill_links
from bornbench.mrf.model import MRF


def incidence_of(model: MRF) -> Incidence:
    """The model with each variable's list of factors."""
    # Unsigned indices spare the kernels a test for negative ones at every look-up.
    links = len(model.scopes)
    graph = Incidence(
        cardinalities=model.cardinalities.astype(np.int64),
        scope_offsets=model.scope_offsets.astype(np.int64),
        scopes=model.scopes.astype(np.uint32),
        scope_strides=np.empty(links, np.uint32),
        table_offsets=model.table_offsets.astype(np.int64),
        log_tables=np.ascontiguousarray(model.log_tables, np.float64),
        link_offsets=np.bincount(model.scopes, minlength=model.n + 1).cumsum(),
        link_factors=np.empty(links, np.uint32),
        link_strides=np.empty(links, np.uint32),
    )
    fill_links(graph)
    return graph
