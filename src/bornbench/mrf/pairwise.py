"""Binary pairwise models as fields and couplings."""

from typing import NamedTuple

import numpy as np

from bornbench.mrf.model import MRF


class Pairwise(NamedTuple):
    """log P(x) = sum fields_i x_i + sum couplings_ij x_i x_j + constant, for x of 0s and 1s.

    `edges` holds each pair (i < j) once, sorted. A variable that can take only one value, as an
    observed one can, has an infinite field.
    """

    fields: np.ndarray
    edges: np.ndarray
    couplings: np.ndarray


def as_pairwise(model: MRF) -> Pairwise | None:
    """None unless the model is binary, of order 2 at most, and has no zeros in pair factors."""
    orders = np.diff(model.scope_offsets)
    if not model.is_binary or (orders > 2).any():
        return None
    n, scopes, tables = model.n, model.scopes, model.log_tables
    scope_starts, table_starts = model.scope_offsets[:-1], model.table_offsets[:-1]
    singles, pairs = np.flatnonzero(orders == 1), np.flatnonzero(orders == 2)

    starts = table_starts[pairs]
    neither, second_only, first_only, both = (tables[starts + entry] for entry in range(4))
    first, second = scopes[scope_starts[pairs]], scopes[scope_starts[pairs] + 1]
    starts = table_starts[singles]
    fields = np.zeros(n)
    with np.errstate(invalid="ignore", over="ignore"):
        couplings = (both - first_only) - (second_only - neither)
        fields += np.bincount(scopes[scope_starts[singles]], tables[starts + 1] - tables[starts], n)
        fields += np.bincount(first, first_only - neither, n)
        fields += np.bincount(second, second_only - neither, n)
    if not np.isfinite(couplings).all() or np.isnan(fields).any():
        return None

    codes = np.minimum(first, second) * n + np.maximum(first, second)
    if (np.diff(codes) <= 0).any():
        codes, merged = np.unique(codes, return_inverse=True)
        couplings = np.bincount(merged, couplings)
    return Pairwise(fields, np.column_stack(np.divmod(codes, n)), couplings)
