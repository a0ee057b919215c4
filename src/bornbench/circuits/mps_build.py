"""Choose an order and a method by cheap trials, and build the MPS of a model.

Candidate orders are tried at bond 8. Variables then join one at a time, each cut keeping chi + 16
eigenvectors, and the wide state is narrowed to chi. A very small bond can end between two modes, so
up to chi = 4 a product state is a rival. Growth can drop a state that only later factors favour, so
with zeros or strong factors the exact conditionals and a beam search are rivals too. The largest
overlap with sqrt(P) wins: the rivals' own draws estimate it, and ranking them needs no Z.
"""

import math
from dataclasses import dataclass

import numpy as np

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps.beam import likely_states, superpose
from bornbench.circuits.mps.frontier import follow_conditionals
from bornbench.circuits.mps.growth import CUTOFF, VanishedError, grow
from bornbench.circuits.mps.layout import Layout, affordable, lay_out, require_reach
from bornbench.circuits.mps.order import candidate_orders
from bornbench.circuits.mps.polish import fitted_product, narrowed
from bornbench.circuits.mps.terms import Terms, merged_terms, with_foresight
from bornbench.circuits.state_preparation import require_binary
from bornbench.errors import InputError, require_between
from bornbench.mrf.model import MRF
from bornbench.mrf.starts import scattered_starts

MAX_CHI = 512
MAX_SITES = 200_000
MAX_FACTORS = 2_000_000
MAX_FACTOR_ORDER = 20

_EXTRA_BOND = 16
_TRIAL_BOND = 8
_SMALL_CHI = 4  # up to which a product state on one mode is a rival
_SURPRISE = 0.05  # in ln sqrt(F)
_TRIAL_WORK = 3e9
_FRONTIER_BOND = 64
_MAX_FRONTIER = 14
_FRONTIER_ENTRIES = 2**22
_MAX_BEAM = 2**15
_BEAM_WORK = 2**28


def require_chi(chi: int) -> None:
    """Refuse a bond dimension past the limits."""
    require_between(1, MAX_CHI, chi=chi)


def build_mps(model: MRF, chi: int = 32) -> Mps:
    """Approximate sqrt(P) by an MPS, with truncation and variational fits (Schollwöck 2011).

    Args:
        model: A binary MRF.
        chi: The largest bond dimension.

    Returns:
        The state, which depends on the model and `chi` alone.
    """
    require_chi(chi)
    _require_fit(model)
    plain = merged_terms(model)
    foreseen = with_foresight(plain)
    orders = candidate_orders(foreseen, model.edges, np.random.default_rng(0))
    distinct = {order.tobytes(): order for order in orders}.values()
    layouts = affordable([lay_out(model, order) for order in distinct], chi + _EXTRA_BOND)

    narrowest = min(layouts, key=lambda layout: layout.frontiers.max())
    if narrowest.frontiers.max() <= 1 < chi:  # a chain: nothing is cut, so nothing is to choose
        return Mps(follow_conditionals(plain, narrowest.order, chi), narrowest.order)

    rivals = _Rivals(model, chi)
    layout = _enter_grown(rivals, plain, foreseen, layouts)
    if _is_stiff(plain):
        _enter_conditionals(rivals, plain, [layout, *layouts])
        _enter_likely_states(rivals, foreseen, layout.order)
    if rivals.best is None:
        scattered_starts(model, 1, np.random.default_rng(0))  # raises if no state is possible
        raise InputError(
            f"At chi={chi} the MPS keeps almost no state that the model's zeros allow. "
            "Raise chi, or use sampler=junction_tree or sampler=tuned_block_gibbs."
        )
    return rivals.best


@dataclass
class _Rivals:
    """Keeps the best of the states entered."""

    model: MRF
    chi: int
    best: Mps | None = None
    score: float = -math.inf

    def enter(self, tensors: list[np.ndarray], order: np.ndarray) -> float:
        wide = Mps(tensors, order)
        states = [narrowed(wide, self.chi)]
        if self.chi <= _SMALL_CHI and wide.bond > self.chi:
            states.append(fitted_product(wide))
        return max(map(self._judge, states))

    def _judge(self, state: Mps) -> float:
        if (score := _log_overlap(self.model, state)) > self.score:
            self.best, self.score = state, score
        return score


def _enter_grown(rivals: _Rivals, plain: Terms, foreseen: Terms, layouts: list[Layout]) -> Layout:
    """Try the orders at a small bond, and grow the best of them, which is returned, in full."""

    def attempt(terms: Terms, layout: Layout, bond: int) -> float:
        try:
            return rivals.enter(grow(terms, layout.order, bond), layout.order)
        except VanishedError:
            return -math.inf

    small = min(rivals.chi, _TRIAL_BOND)
    spent = np.cumsum([layout.cost(small)[0] for layout in layouts])
    tried = layouts[: max(1, int(np.count_nonzero(spent < _TRIAL_WORK)))]
    scores = [attempt(foreseen, layout, small) for layout in tried]
    layout = tried[int(np.argmax(scores))]
    # Messages that have settled on one of several modes do more harm than good.
    lead = attempt(plain, layout, small) - max(scores)
    promised = rivals.score
    for terms in (plain, foreseen) if lead > 0 else (foreseen, plain):
        gain = attempt(terms, layout, rivals.chi + _EXTRA_BOND) - promised
        if abs(gain) < _SURPRISE or abs(lead) < gain / 10:
            break  # the trials were a fair guide, or the messages make little difference
    return layout


def _enter_conditionals(rivals: _Rivals, terms: Terms, layouts: list[Layout]) -> None:
    bond = max(rivals.chi + _EXTRA_BOND, _FRONTIER_BOND)
    for order, frontiers, *_ in layouts:
        if frontiers.max() <= _MAX_FRONTIER and (2.0**frontiers).sum() <= _FRONTIER_ENTRIES:
            rivals.enter(follow_conditionals(terms, order, bond), order)
            return


def _enter_likely_states(rivals: _Rivals, terms: Terms, order: np.ndarray) -> None:
    model = rivals.model
    count = min(_MAX_BEAM, _BEAM_WORK // (model.n**2 + len(model.scopes)))
    if count and len(states := likely_states(terms, order, count)):
        logs = model.log_weight(states)
        if np.logaddexp.reduce(logs) / 2 > rivals.score:  # else their mass is too little to win
            rivals.enter(superpose(states, logs, order, rivals.chi + _EXTRA_BOND), order)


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
    if np.diff(model.scope_offsets).max(initial=0) == 2:
        require_reach(len(model.edges) / model.n)  # known before any order is sought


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
