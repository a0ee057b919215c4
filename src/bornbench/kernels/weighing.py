"""Log weights of given states. `terms` is (scope offsets, scopes, table offsets, log tables)."""

import numpy as np

from bornbench.kernels.jit import helper, kernel


@helper(_nrt=False, forceinline=True)
def _locate(scope: np.ndarray, sizes: np.ndarray, columns: np.ndarray, entries: np.ndarray) -> None:
    """The entry of a factor's table that each state `columns[:, k]` selects."""
    for k in range(len(entries)):
        entries[k] = 0
    for variable in scope:
        size, column = np.uint32(sizes[variable]), columns[variable]
        for k in range(len(entries)):
            entries[k] = entries[k] * size + column[k]


@kernel(_nrt=False)
def add_log_weights(
    terms: tuple, sizes: np.ndarray, columns: np.ndarray, entries: np.ndarray, totals: np.ndarray
) -> None:
    """Add the log weight of each state `columns[:, k]` to `totals[k]`. `entries` is scratch."""
    scope_offsets, scopes, table_offsets, log_tables = terms
    for factor in range(len(scope_offsets) - 1):
        _locate(scopes[scope_offsets[factor] : scope_offsets[factor + 1]], sizes, columns, entries)
        table = log_tables[table_offsets[factor] :]
        for k in range(len(totals)):
            totals[k] += table[entries[k]]


@kernel(_nrt=False)
def add_conditional_logits(
    terms: tuple,
    sizes: np.ndarray,
    columns: np.ndarray,
    first_rows: np.ndarray,
    entries: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Add to `logits[first_rows[v] + s, k]` the terms of v, with v set to s in `columns[:, k]`."""
    scope_offsets, scopes, table_offsets, log_tables = terms
    for factor in range(len(scope_offsets) - 1):
        scope = scopes[scope_offsets[factor] : scope_offsets[factor + 1]]
        _locate(scope, sizes, columns, entries)
        stride = table_offsets[factor + 1] - table_offsets[factor]
        for variable in scope:
            stride //= sizes[variable]
            column, step = columns[variable], np.uint32(stride)
            for state in range(sizes[variable]):
                table = log_tables[table_offsets[factor] + state * stride :]
                row = logits[first_rows[variable] + state]
                for k in range(len(entries)):
                    row[k] += table[np.uint32(entries[k] - step * column[k])]
