"""Which array of an .npz holds the bits, and which their counts."""

import math

from bornbench.data.column_names import role_of
from bornbench.data.column_roles import is_none
from bornbench.data.setting_names import full_key
from bornbench.errors import InputError
from bornbench.formats.containers import Layouts


def bit_arrays(layouts: Layouts, count_column: int | str | None) -> list[str]:
    """The likeliest holders of bits: tables, or else strings, or else single columns."""
    free = {k: v for k, v in layouts.items() if k != count_column and role_of(k) != "count"}
    return (
        [name for name, (shape, _) in free.items() if math.prod(shape[1:]) > 1]
        or [name for name, (shape, dtype) in free.items() if shape and dtype.kind in "SU"]
        or [name for name, (shape, _) in free.items() if len(shape) > 1]
    )


def count_array(layouts: Layouts, bits: str, count_column: int | str | None) -> str | None:
    """The array of counts that goes with the array `bits`, if there is one."""
    if bits not in layouts or is_none(count_column):
        return None
    others = {name: shape for name, (shape, _) in layouts.items() if name != bits and shape}
    if count_column is not None:
        return next((name for name in others if name == count_column), None)
    rows = layouts[bits][0][:1]
    roles = {
        name: _role(name, bits)
        for name, shape in others.items()
        if shape in (rows, (*rows, 1)) or role_of(name) == "count"
    }
    counts = [name for name, role in roles.items() if role.endswith("count")]
    if len(counts) == 1:
        return counts[0]
    if unclear := counts or [name for name, role in roles.items() if not role.endswith("label")]:
        raise unclear_counts(unclear[0])
    return None


def unclear_counts(name: str) -> InputError:
    return InputError(
        f"the array {name!r} may or may not hold counts. "
        f"Set {full_key('count_column')}={name}, or {full_key('count_column')}=none."
    )


def _role(name: str, bits: str) -> str:
    """counts_train goes with x_train, but count_of_ones is no count of shots."""
    stem, _, suffix = name.partition("_")
    role = role_of(stem) or ""
    fits = role.endswith("label") or suffix == bits.partition("_")[2]
    return role_of(name) or (role if fits else "")
