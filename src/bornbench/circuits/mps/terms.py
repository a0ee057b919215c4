"""A binary model's factors, rewritten so that an MPS can take them in one at a time."""

from typing import NamedTuple

import numpy as np

from bornbench.errors import InputError
from bornbench.mrf.belief_propagation import Messages
from bornbench.mrf.model import MRF, ZERO_PARTITION, Factor

_MESSAGE_SWEEPS = 60
_UNDAMPED_SWEEPS = 4


class Terms(NamedTuple):
    """ln P + constant = the sum of `fields[i, x_i]` and of factors of two or more variables."""

    fields: np.ndarray
    factors: list[Factor]


def merged_terms(model: MRF) -> Terms:
    """One factor for each set of variables, so that terms which cancel do so in log space."""
    fields = np.zeros((model.n, 2))
    tables: dict[tuple[int, ...], np.ndarray] = {}
    for scope, table in model.factors():
        if len(scope) == 1:
            fields[scope[0]] += table
        elif scope:
            axes = sorted(range(len(scope)), key=scope.__getitem__)
            key = tuple(sorted(scope))
            tables[key] = tables.get(key, 0) + table.transpose(axes)
    if np.isneginf(fields).all(axis=1).any() or any(t.max() == -np.inf for t in tables.values()):
        raise InputError(ZERO_PARTITION)
    return Terms(fields, [Factor(*item) for item in tables.items()])


def with_foresight(terms: Terms) -> Terms:
    """The same distribution, with each factor's belief-propagation messages moved to the fields.

    A part of these terms then resembles a marginal of the whole, exactly so on a tree, so that
    truncation keeps the states that later factors will favour.
    """
    n = len(terms.fields)
    singles = [((variable,), field) for variable, field in enumerate(terms.fields)]
    model = MRF.from_factors(np.full(n, 2), [*singles, *terms.factors])
    outgoing = _messages(model)[n:]
    fields = terms.fields.copy()
    np.add.at(fields, model.scopes[n:], outgoing)
    # A state that a message rules out is ruled out in the factor too, in place of dividing by 0.
    inverses = iter(np.where(outgoing > -np.inf, -outgoing, -np.inf))
    factors = []
    for scope, table in terms.factors:
        for later_axes in reversed(range(len(scope))):
            table = table + next(inverses).reshape(2, *[1] * later_axes)
        factors.append(Factor(scope, table))
    return Terms(fields, factors)


def _messages(model: MRF) -> np.ndarray:
    """From each factor to each of its variables. Any finite values would be valid."""
    messages = Messages(model, -np.abs(model.log_tables[np.isfinite(model.log_tables)]).sum() - 40)
    for sweep in range(_MESSAGE_SWEEPS):
        if messages.sweep(sweep, 0.5 * (sweep >= _UNDAMPED_SWEEPS)) < 1e-4:
            break
    return messages.outgoing.reshape(-1, 2)
