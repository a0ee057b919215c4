"""Log weights of given states. `terms` is (scope offsets, scopes, table offsets, log tables)."""

import numpy as np

from bornbench.kernels.jit import helper, kernel


@helper(allocates=False, forceinline=True)
def _locate(scope: np.ndarray, sizes: np.ndarray, columns: np.ndarray, entries: np.ndarray) -> None:
    """The entry of a factor's table that each state `columns[:, k]` selects."""
    for k in range(len(entries)):
        entries[k] = 0
    for variable in scope:
        size, column = np.uint32(sizes[variable]), columns[variable]
        for k in range(len(entries)):
            entries[k] = entries[k] * size + column[k]


@kernel(allocates=False)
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


@kernel(allocates=False)
def add_conditional_logits(
    terms: tuple,
    sizes: np.ndarray,
    columns: np.ndarray,
    shifts: np.ndarray,
    first_rows: np.ndarray,
    scratch: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Add to `logits[first_rows[v] + s, k]` the terms that change when v's cluster takes state s.

    A cluster is the variables with one first row. In state s its member u is `shifts[u, k] + s`,
    modulo their size, and all others are as in `columns[:, k]`. `scratch` has two rows.
    """
    scope_offsets, scopes, table_offsets, log_tables = terms
    entries, moved = scratch[0], scratch[1]
    for factor in range(len(scope_offsets) - 1):
        scope = scopes[scope_offsets[factor] : scope_offsets[factor + 1]]
        table = log_tables[table_offsets[factor] : table_offsets[factor + 1]]
        _locate(scope, sizes, columns, entries)
        for place in range(len(scope)):
            first, size = first_rows[scope[place]], np.uint32(sizes[scope[place]])
            is_new = True
            for earlier in scope[:place]:
                is_new &= first_rows[earlier] != first
            for state in range(size if is_new else 0):
                for k in range(len(entries)):
                    moved[k] = entries[k]
                stride = len(table)
                for member in scope:
                    stride //= sizes[member]
                    if first_rows[member] == first:
                        column, shift, step = columns[member], shifts[member], np.uint32(stride)
                        for k in range(len(entries)):
                            new = np.uint32(shift[k] + np.uint32(state))
                            new = np.uint32(new - size) if new >= size else new
                            moved[k] = np.uint32(moved[k] + step * np.uint32(new - column[k]))
                row = logits[first + state]
                for k in range(len(entries)):
                    row[k] += table[moved[k]]
