"""What the name of a variable, a column or an axis says about it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bornbench.errors import InputError
from bornbench.formats.frames import UNITS

_AXES = {
    "t": "t ts nt time times frame frames snapshot snapshots step steps valid_time",
    "x": "x xs xx nx lon longitude",
    "y": "y ys yy ny lat latitude",
    "z": "z zs zz nz lev level depth height plane",
    "c": "c comp component components",
}
_VELOCITIES = ["u v w", "uo vo wo", "u10 v10"] + [
    " ".join(form.format(stem, axis) for axis in axes)
    for stem in ("u", "v", "vel", "velocity")
    for form in ("{0}{1}", "{1}{0}")
    for axes in ("xyz", "uvw")
    if len(stem) > 1 or (axes, form) == ("xyz", "{0}{1}")
]


@lru_cache(256)
def plain(name: str) -> str:
    """Without its group, its unit and its case."""
    return UNITS.sub("", name).rpartition("/")[2].strip().lower()


@lru_cache(256)
def axis_of(name: str) -> str:
    """One of t, x, y, z and c, or "?"."""
    return next((axis for axis, names in _AXES.items() if plain(name) in names.split()), "?")


def joined(name: str) -> str:
    """Plain, and with nothing between its words."""
    return re.sub(r"[ _.:-]", "", plain(name))


def has_coordinates(names: Sequence[str]) -> bool:
    """Whether two of x, y and z are among the names."""
    return len(set("xyz") & set(map(axis_of, names))) > 1


def find(wanted: str, names: Sequence[str], key: str) -> str:
    """The one name that a value of `data.<key>` stands for."""
    found = [wanted.lstrip("/")] if wanted.lstrip("/") in names else []
    if not found and "/" not in UNITS.sub("", wanted):
        found = [name for name in names if plain(name) == plain(wanted)]
    if len(found) != 1:
        raise InputError(f"it has no single {wanted!r}. Set data.{key} from {listed(names)}.")
    return found[0]


def choose(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """The variables that were asked for, or else the only one, or else the velocity."""
    if wanted:
        return [find(name, names, "variables") for name in wanted]
    if len(names) == 1:
        return list(names)
    velocities = []
    for family in map(str.split, _VELOCITIES):
        found = [name for part in family for name in names if joined(name) == part]
        if len(found) > 1:
            velocities.append(found)
    if len(velocities) != 1 or len(set(map(joined, velocities[0]))) < len(velocities[0]):
        raise InputError(
            f"the field may be any of {listed(names)}. Set data.variables to one of them, or to "
            "a list of velocity components."
        )
    return velocities[0]


def described(chosen: Sequence[str], names: Sequence[str]) -> str:
    """What was taken as the field, and what was not."""
    others = [name for name in names if name not in chosen]
    what = f"the speed from {listed(chosen)}" if len(chosen) > 1 else f"{chosen[0]} as the field"
    return what + (f" (not {listed(others)})" if others else "")


def listed(names: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(name[:60] for name in names[:12]) + (", ..." if len(names) > 12 else "")
