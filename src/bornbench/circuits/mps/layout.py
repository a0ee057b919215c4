"""What growing an MPS in a given order would cost, worked out before any tensor is made."""

from typing import NamedTuple

import numpy as np

from bornbench.circuits.mps.growth import MAX_JOINT_BOND
from bornbench.errors import InputError
from bornbench.mrf.elimination import ranks_of
from bornbench.mrf.model import MRF

MAX_ENTRIES = 2**29
MAX_WORK = 2e12  # the sum over site updates of the joint bond cubed
MAX_REACH = 150  # the mean number of sites from a variable back to its furthest neighbour
_UPDATE_OVERHEAD = 50**3  # what the calls of one site update cost, however small its matrices


class Layout(NamedTuple):
    """An order, the size of each cut's frontier, and the span and bond of each operator."""

    order: np.ndarray
    frontiers: np.ndarray
    spans: np.ndarray
    widths: np.ndarray

    @property
    def reach(self) -> float:
        """The mean number of sites that a variable's pair factors reach back."""
        return float(self.spans[: len(self.order)].mean()) - 1

    def cost(self, bond: int) -> tuple[float, float]:
        """Bounds on the work of growing at this bond, and on the numbers held."""
        n = len(self.order)
        to_an_end = np.minimum(np.arange(1, n + 1), np.arange(n)[::-1])
        bonds = np.minimum(bond, 2.0 ** np.minimum(self.frontiers, to_an_end).clip(max=20))
        joint = np.minimum(self.widths * bonds.max(), max(MAX_JOINT_BOND, 2 * bond))
        entries = 7 * bonds @ bonds + 3 * (self.spans * joint**2).max()
        return float(self.spans @ (joint**3 + _UPDATE_OVERHEAD)), float(entries)


def lay_out(model: MRF, order: np.ndarray) -> Layout:
    """The frontiers and operators that this order of the variables gives."""
    n, site_of = model.n, ranks_of(order)
    sizes = np.diff(model.scope_offsets)
    sites, starts, sizes = (
        site_of[model.scopes],
        model.scope_offsets[:-1][sizes > 0],
        sizes[sizes > 0],
    )
    first, last = np.minimum.reduceat(sites, starts), np.maximum.reduceat(sites, starts)
    reach_left, reach_right, larger = np.arange(n), np.arange(n), sizes > 2
    np.minimum.at(reach_left, last[~larger], first[~larger])
    np.maximum.at(reach_right, sites, last.repeat(sizes))
    return Layout(
        order,
        frontiers=np.cumsum(1 - np.bincount(reach_right, minlength=n)),
        spans=np.concatenate([np.arange(n) - reach_left, (last - first)[larger]]) + 1,
        widths=np.concatenate([np.full(n, 2), 2 ** (sizes[larger] // 2)]),
    )


def require_reach(reach: float) -> None:
    """Refuse a model whose pairs reach at least this far in every order."""
    if reach > MAX_REACH:
        raise InputError(
            f"The model is too dense for an MPS: on average a variable's neighbours reach back "
            f"{reach:,.0f} sites or more, and the limit is {MAX_REACH}. Use a smaller or sparser "
            "model, or a Markov chain such as sampler=sweep_gibbs."
        )


def affordable(layouts: list[Layout], bond: int) -> list[Layout]:
    """Those within the limits, cheapest first."""
    require_reach(min(layout.reach for layout in layouts))
    layouts = [layout for layout in layouts if layout.reach <= MAX_REACH]
    costs = sorted(((*layout.cost(bond), layout) for layout in layouts), key=lambda row: row[0])
    kept = [
        layout for work, entries, layout in costs if work <= MAX_WORK and entries <= MAX_ENTRIES
    ]
    if not kept:
        work, entries, _ = costs[0]
        raise InputError(
            f"This MPS could need {entries * 8 / 2**30:,.1f} GiB and {work:.1e} units of work; the "
            f"limits are {MAX_ENTRIES * 8 // 2**30} GiB and {MAX_WORK:.0e}. Lower chi, or use a "
            "smaller or sparser model."
        )
    return kept
