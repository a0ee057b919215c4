"""Models from what the readers in `formats` give, and to dimod."""

from dataclasses import replace
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.extras import optional_module
from bornbench.formats.networks import FactorTables
from bornbench.formats.quadratic import Quadratic
from bornbench.mrf.model import MRF, require_moderate, require_size
from bornbench.mrf.pairwise import as_pairwise


def from_tables(tables: FactorTables) -> MRF:
    """From what a reader of networks gives."""
    require_size(len(tables.states), sum(table.size for _, table in tables.factors))
    if not all((table >= 0).all() for _, table in tables.factors):
        raise InputError("A table has a negative or NaN entry. Give weights, not logs.")
    with np.errstate(divide="ignore"):
        factors = [(scope, np.log(table)) for scope, table in tables.factors]
    model = MRF.from_factors(list(map(len, tables.states.values())), factors)
    return model.named(tables.states, tables.states.values())


def from_quadratic(energy: Quadratic, beta: float = 1.0) -> MRF:
    """exp(-beta E) / Z, from what a reader of Ising and QUBO models gives."""
    require_size(n := len(energy.labels), 4 * len(energy.weights))
    if not np.isfinite(np.append(energy.weights, energy.offset)).all():
        raise InputError("A weight or the offset is infinite or NaN. Correct it.")
    require_moderate(np.append(energy.weights, energy.offset), beta)
    labels, ends, gains, vartype, constant = energy.scaled(-beta)
    ends = ends.astype(np.int64)
    pairs, slots = np.unique(ends.min(axis=1) * n + ends.max(axis=1), return_inverse=True)
    (low, high), gains = np.divmod(pairs, n), np.bincount(slots, gains)
    is_field = low == high
    model = MRF.from_pairwise(
        np.bincount(low[is_field], gains[is_field], n),
        np.column_stack([low, high])[~is_field],
        gains[~is_field],
        spins=vartype == "spin",
    )
    if constant:
        model = replace(
            model,
            scope_offsets=np.append(model.scope_offsets, len(model.scopes)),
            table_offsets=np.append(model.table_offsets, len(model.log_tables) + 1),
            log_tables=np.append(model.log_tables, constant),
        )
    return model.named(labels)


def to_bqm(model: MRF) -> Any:
    """See `MRF.to_bqm`."""
    dimod = optional_module("dimod", "dimod", "dimod's models")
    if (terms := as_pairwise(model)) is None or not np.isfinite(terms.fields).all():
        raise InputError(
            "A BQM needs two states a variable, factors of two variables at most, and no "
            "zeros. To leave out observed variables, call restricted_to_free() first."
        )
    bqm = dimod.BinaryQuadraticModel.from_numpy_vectors(
        -terms.fields,
        (*np.ascontiguousarray(terms.edges.T), -terms.couplings),
        -float(model.log_tables[model.table_offsets[:-1]].sum()),
        "BINARY",
        variable_order=model.labels,
    )
    is_spin = set(model.state_names or ()) == {(-1, 1)}
    return bqm.change_vartype("SPIN" if is_spin else "BINARY")
