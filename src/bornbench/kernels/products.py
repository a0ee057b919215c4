"""Sums of products of table rows. A row of `members` names the rows to multiply; -1 ends it."""

import numpy as np

from bornbench.kernels.hamming import popcount
from bornbench.kernels.jit import kernel


@kernel(forceinline=True)
def _leading(table: np.ndarray, members: np.ndarray, scratch: np.ndarray) -> tuple:
    """Two vectors whose product is that of two or more members."""
    head, last = table[members[0]], table[members[1]]
    for column in range(2, len(members)):
        if members[column] < 0:
            break
        if column == 2:
            for at in range(len(scratch)):
                scratch[at] = head[at] * last[at]
        else:
            for at in range(len(scratch)):
                scratch[at] *= last[at]
        head, last = scratch, table[members[column]]
    return head, last


@kernel(fastmath={"contract"})
def add_products(
    out: np.ndarray, rows: np.ndarray, scales: np.ndarray, table: np.ndarray, members: np.ndarray
) -> None:
    """For each k, `out[rows[k]] += scales[k]` times the product of `table[members[k]]`."""
    scratch = np.empty_like(table[0])
    for term in range(len(rows)):
        total, scale = out[rows[term]], scales[term]
        if members.shape[1] == 1 or members[term, 1] < 0:
            only = table[members[term, 0]]
            for at in range(len(total)):
                total[at] += scale * only[at]
        else:
            head, last = _leading(table, members[term], scratch)
            for at in range(len(total)):
                total[at] += scale * head[at] * last[at]


@kernel(fastmath={"contract", "reassoc"})
def dot_products(
    gradient: np.ndarray, rows: np.ndarray, table: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """The derivative of `add_products` by each scale, given that by `out`."""
    scratch, dots = np.empty_like(table[0]), np.empty(len(rows), np.float32)
    for term in range(len(rows)):
        row, total = gradient[rows[term]], np.float32(0)
        if members.shape[1] == 1 or members[term, 1] < 0:
            only = table[members[term, 0]]
            for at in range(len(row)):
                total += row[at] * only[at]
        else:
            head, last = _leading(table, members[term], scratch)
            for at in range(len(row)):
                total += row[at] * head[at] * last[at]
        dots[term] = total
    return dots


@kernel()
def odd_shots(
    columns: np.ndarray, worth: np.ndarray, owners: np.ndarray, qubits: np.ndarray, count: int
) -> np.ndarray:
    """For each of `count` masks, the shots with odd parity, from columns packed into words."""
    odd, words = np.zeros(count), np.zeros(len(worth), np.uint64)
    for entry in range(len(owners)):
        column = columns[qubits[entry]]
        for at in range(len(words)):
            words[at] ^= column[at]
        if entry + 1 == len(owners) or owners[entry + 1] != owners[entry]:
            total = 0.0
            for at in range(len(words)):
                total += popcount(words[at]) * worth[at]
                words[at] = 0
            odd[owners[entry]] = total
    return odd
