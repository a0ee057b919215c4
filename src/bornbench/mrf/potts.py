"""Ising and Potts models, recognised from their tables."""

import numpy as np

from bornbench.errors import InputError
from bornbench.kernels.clusters import PottsTerms
from bornbench.mrf.model import MRF

# A term this small counts as none. Rounding may also leave this share of a table's largest entry.
_NEGLIGIBLE, _ROUNDING = 1e-12, 1e-14


class NotPottsError(InputError):
    """The model is neither an Ising nor a Potts model."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"Cluster moves need an Ising or Potts model, but {reason}. "
            "Use sampler=adaptive_tempering, which takes any model."
        )


def potts_of(model: MRF) -> PottsTerms:
    """The model as fields and a coupling for each equal pair. Any binary pair table is one.

    An observed variable becomes a field that allows one state.

    Raises:
        NotPottsError: With the reason.
    """
    sizes, orders = model.cardinalities, np.diff(model.scope_offsets)
    q = int(sizes.max())
    if q == 1:
        raise NotPottsError("every variable has one state")
    if (sizes != q).any():
        one, other = sizes.argmin(), sizes.argmax()
        raise NotPottsError(
            f"variable {model.name(one)} has {sizes[one]} states and {model.name(other)} has {q}"
        )
    if (orders > 2).any():
        raise NotPottsError(f"factor {orders.argmax()} joins {orders.max()} variables")
    fields = np.zeros((model.n, q))
    variables, tables = _terms(model, orders == 1, 1, q)
    np.add.at(fields, variables[:, 0], tables)

    pairs = orders == 2
    edges, tables = _terms(model, pairs, 2, q)
    if (zeros := np.isinf(tables).any(axis=(1, 2))).any():
        raise NotPottsError(f"factor {np.flatnonzero(pairs)[zeros.argmax()]} has a zero")
    slack = _NEGLIGIBLE + _ROUNDING * np.abs(tables).max(axis=(1, 2), keepdims=True)
    couplings = ((tables[:, 0, 0] - tables[:, 0, 1]) + (tables[:, 1, 1] - tables[:, 1, 0])) / 2
    tables -= np.multiply.outer(couplings, np.eye(q))
    tables -= tables[:, :1, :1].copy()
    rows, columns = tables[:, :, 0].copy(), tables[:, 0].copy()
    tables -= rows[:, :, None]
    tables -= columns[:, None]
    if (unequal := (np.abs(tables) > slack).any(axis=(1, 2))).any():
        raise NotPottsError(
            f"factor {np.flatnonzero(pairs)[unequal.argmax()]} depends on more than whether its "
            "two variables are equal"
        )
    np.add.at(fields, edges[:, 0], rows)
    np.add.at(fields, edges[:, 1], columns)

    # Summed first, so that factors of opposite sign on one pair do not frustrate the clusters.
    codes, merged = np.unique(edges.min(axis=1) * model.n + edges.max(axis=1), return_inverse=True)
    couplings = np.bincount(merged, couplings, len(codes)).astype(np.float64)
    coupled = np.abs(couplings) > _NEGLIGIBLE
    return PottsTerms(
        fields=fields,
        edges=np.column_stack(np.divmod(codes[coupled], model.n)).astype(np.uint32),
        couplings=couplings[coupled],
        has_fields=not (np.ptp(fields, axis=1) <= _NEGLIGIBLE).all(),
        recolours=q > 2 and bool((couplings[coupled] > 0).all()),
    )


def _terms(model: MRF, chosen: np.ndarray, order: int, q: int) -> tuple[np.ndarray, np.ndarray]:
    """The scopes and tables of the chosen factors, which all have this order."""
    scopes = model.scopes[np.repeat(chosen, np.diff(model.scope_offsets))]
    tables = model.log_tables[np.repeat(chosen, np.diff(model.table_offsets))]
    return scopes.reshape(-1, order), tables.reshape(-1, *[q] * order)
