"""Log weights of given states. `terms` is (scope offsets, scopes, table offsets, log tables)."""

import numpy as np

from bornbench.kernels.jit import kernel


@kernel(_nrt=False)
def add_log_weights(
    terms: tuple, sizes: np.ndarray, columns: np.ndarray, entries: np.ndarray, totals: np.ndarray
) -> None:
    """Add the log weight of each state `columns[:, k]` to `totals[k]`. `entries` is scratch."""
    scope_offsets, scopes, table_offsets, log_tables = terms
    for factor in range(len(scope_offsets) - 1):
        for k in range(len(totals)):
            entries[k] = 0
        for variable in scopes[scope_offsets[factor] : scope_offsets[factor + 1]]:
            size, column = np.uint32(sizes[variable]), columns[variable]
            for k in range(len(totals)):
                entries[k] = entries[k] * size + column[k]
        table = log_tables[table_offsets[factor] :]
        for k in range(len(totals)):
            totals[k] += table[entries[k]]


@kernel(_nrt=False)
def add_move_gains(terms: tuple, sizes: np.ndarray, state: np.ndarray, gains: np.ndarray) -> None:
    """Add to `gains[v]` the change in log weight if v alone moved on to its next state."""
    scope_offsets, scopes, table_offsets, log_tables = terms
    for factor in range(len(scope_offsets) - 1):
        scope = scopes[scope_offsets[factor] : scope_offsets[factor + 1]]
        entry = 0
        for variable in scope:
            entry = entry * sizes[variable] + state[variable]
        entry += table_offsets[factor]
        stride = table_offsets[factor + 1] - table_offsets[factor]
        for variable in scope:
            stride //= sizes[variable]
            move = (state[variable] + 1) % sizes[variable] - state[variable]
            gains[variable] += log_tables[entry + move * stride] - log_tables[entry]
