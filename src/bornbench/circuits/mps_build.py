"""Choose an order and a method by cheap trials, and build the MPS of a model."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps_frontier import follow_conditionals
from bornbench.circuits.mps_growth import CUTOFF, MAX_JOINT_BOND, VanishedError, grow
from bornbench.circuits.mps_order import candidate_orders
from bornbench.circuits.mps_polish import narrowed
from bornbench.circuits.mps_terms import Terms, merged_terms, with_foresight
from bornbench.circuits.state_preparation import require_binary
from bornbench.errors import InputError
from bornbench.mrf.elimination import ranks_of
from bornbench.mrf.model import MRF
from bornbench.mrf.starts import scattered_starts

MAX_CHI = 512
MAX_SITES = 200_000
MAX_FACTORS = 2_000_000
MAX_FACTOR_ORDER = 20
MAX_ENTRIES = 2**29
MAX_WORK = 2e12  # the sum over site updates of the joint bond cubed

_EXTRA_BOND = 16
_TRIAL_BOND = 8
_SURPRISE = 0.05  # in ln sqrt(F)
_TRIAL_WORK = 6e9
_UPDATE_OVERHEAD = 50**3  # what the calls of one site update cost, however small its matrices
_FRONTIER_BOND = 64
_MAX_FRONTIER = 14
_FRONTIER_ENTRIES = 2**22

_Method = Callable[[Terms, np.ndarray, int], list[np.ndarray]]


class _Layout(NamedTuple):
    """An order, the size of each cut's frontier, and the span and bond of each operator."""

    order: np.ndarray
    frontiers: np.ndarray
    spans: np.ndarray
    widths: np.ndarray

    def cost(self, bond: int) -> tuple[float, float]:
        """Bounds on the work of growing at this bond, and on the numbers held."""
        n = len(self.order)
        to_an_end = np.minimum(np.arange(1, n + 1), np.arange(n)[::-1])
        bonds = np.minimum(bond, 2.0 ** np.minimum(self.frontiers, to_an_end).clip(max=20))
        joint = np.minimum(self.widths * bonds.max(), max(MAX_JOINT_BOND, 2 * bond))
        entries = 7 * bonds @ bonds + 3 * (self.spans * joint**2).max()
        return float(self.spans @ (joint**3 + _UPDATE_OVERHEAD)), float(entries)


def require_chi(chi: int) -> None:
    if not 1 <= chi <= MAX_CHI:
        raise InputError(f"chi must be 1 to {MAX_CHI}, not {chi}.")


def build_mps(model: MRF, chi: int = 32) -> Mps:
    """An MPS of sqrt(P) with bond at most `chi`. It depends on the model and `chi` alone."""
    require_chi(chi)
    _require_fit(model)
    plain = merged_terms(model)
    foreseen = with_foresight(plain)
    working, trial_bond = chi + _EXTRA_BOND, min(chi, _TRIAL_BOND)
    orders = candidate_orders(foreseen, model.edges, np.random.default_rng(0))
    distinct = {order.tobytes(): order for order in orders}.values()
    layouts = _affordable([_lay_out(model, order) for order in distinct], working)

    def attempt(
        method: _Method, terms: Terms, order: np.ndarray, bond: int
    ) -> tuple[float, Mps | None]:
        try:
            state = narrowed(Mps(method(terms, order, bond), order), chi)
        except VanishedError:
            return -math.inf, None
        return _log_overlap(model, state), state

    narrowest = min(layouts, key=lambda layout: layout.frontiers.max())
    width = int(narrowest.frontiers.max())
    if width <= 1 < chi:  # a chain: nothing is truncated, so there is nothing to choose
        return Mps(follow_conditionals(plain, narrowest.order, chi), narrowest.order)

    spent = np.cumsum([layout.cost(trial_bond)[0] for layout in layouts])
    tried = [layout.order for layout in layouts[: max(1, np.count_nonzero(spent < _TRIAL_WORK))]]
    found = [attempt(grow, foreseen, order, trial_bond) for order in tried]
    best = int(np.argmax([score for score, _ in found]))
    # Messages that have settled on one of several modes do more harm than good.
    found.append(attempt(grow, plain, tried[best], trial_bond))
    promised = max(found[-1][0], found[best][0])
    for terms in (plain, foreseen) if found[-1][0] > found[best][0] else (foreseen, plain):
        found.append(attempt(grow, terms, tried[best], working))
        if abs(found[-1][0] - promised) < _SURPRISE:  # the trials were a fair guide
            break
    if _is_stiff(plain):
        fitting = [
            layout.order
            for layout in layouts
            if layout.frontiers.max() <= _MAX_FRONTIER
            and (2.0**layout.frontiers).sum() <= _FRONTIER_ENTRIES
        ]
        if any(order is tried[best] for order in fitting):
            fitting = [tried[best]]
        for order in fitting[:1]:
            bond = max(working, _FRONTIER_BOND)
            found.append(attempt(follow_conditionals, plain, order, bond))

    score, state = max(reversed(found), key=lambda pair: pair[0])
    if state is None or score == -math.inf:
        scattered_starts(model, 1, np.random.default_rng(0))  # says so if no state is possible
        raise InputError(
            f"At chi={chi} the MPS keeps almost no state that the model's zeros allow. "
            "Raise chi, or use sampler=junction_tree or sampler=tuned_block_gibbs."
        )
    return state


def _require_fit(model: MRF) -> None:
    require_binary(model)
    for what, count, limit in (
        ("variables", model.n, MAX_SITES),
        ("factors", model.n_factors, MAX_FACTORS),
        ("variables in a factor", np.diff(model.scope_offsets).max(initial=0), MAX_FACTOR_ORDER),
    ):
        if count > limit:
            raise InputError(
                f"An MPS takes at most {limit:,} {what}, not {count:,}. "
                "Use a smaller model, or a classical sampler."
            )


def _lay_out(model: MRF, order: np.ndarray) -> _Layout:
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
    return _Layout(
        order,
        frontiers=np.cumsum(1 - np.bincount(reach_right, minlength=n)),
        spans=np.concatenate([np.arange(n) - reach_left, (last - first)[larger]]) + 1,
        widths=np.concatenate([np.full(n, 2), 2 ** (sizes[larger] // 2)]),
    )


def _affordable(layouts: list[_Layout], bond: int) -> list[_Layout]:
    """Those within the limits, cheapest first."""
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


def _is_stiff(terms: Terms) -> bool:
    """Whether one variable's factors can lift a state that was dropped as rounding error."""
    swings = np.zeros(len(terms.fields))
    for scope, table in terms.factors:
        swings[list(scope)] += table.max() - table.min()
    return bool(swings.max() > -math.log(CUTOFF))


def _log_overlap(model: MRF, state: Mps) -> float:
    """A cautious estimate of ln sqrt(Z F), from the state's own draws. Rivals share Z.

    It is set two errors low, so that a rough state does not beat an exact one by luck.
    """
    count = min(max(10**6 // model.n, 500), 25_000)
    states, log_q = state.sample_with_logs(count, np.random.default_rng(0))
    logs = (model.log_weight(states) - log_q) / 2
    if (peak := logs.max()) == -np.inf:
        return -math.inf
    ratios = np.exp(logs - peak)
    return peak + math.log(ratios.mean()) - 2 * ratios.std() / ratios.mean() / math.sqrt(count)
