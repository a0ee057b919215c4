"""A model as a product of chances, for samplers that accept or reject uniform states."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from scipy.special import logsumexp

from bornbench.errors import InputError
from bornbench.mrf.exact import TooWideError, solve
from bornbench.mrf.mean_field import mean_field
from bornbench.mrf.model import MRF, ZERO_PARTITION, Factor

_MAX_EXACT_ENTRIES = 2**22
_TRIAL_STATES, _TRIAL_ENTRIES = 2**14, 2**24


def shifted(model: MRF, merge: bool = False) -> MRF:
    """The same distribution over the free variables, with no log weight above 0.

    Factors on the same variables count as one. Each is shifted so that its largest log weight is
    0, and is then added to a factor that contains its variables, if there is one.

    Args:
        model: The MRF.
        merge: Shift those sums too, which can only raise Z.

    Returns:
        A model whose scopes are sorted, and in which no factor is constant.
    """
    free = model.restricted_to_free()
    tables: dict[tuple[int, ...], np.ndarray] = {}
    for scope, table in free.factors():
        key = tuple(sorted(scope))
        tables[key] = tables.get(key, 0) + table.transpose(np.argsort(scope))
    hosts = _absorbed(Factor(scope, _lowered(table)) for scope, table in tables.items())
    factors = ((scope, _lowered(table) if merge else table) for scope, table in hosts)
    return MRF.from_factors(free.cardinalities, (each for each in factors if each[1].any()))


def _lowered(table: np.ndarray) -> np.ndarray:
    if (peak := table.max()) == -np.inf:
        raise InputError(ZERO_PARTITION)
    return table - peak


def _absorbed(factors: Iterable[Factor]) -> list[Factor]:
    """Those whose scope is in no other's, with the rest added to them."""
    hosts: list[Factor] = []
    hosts_of: dict[int, list[Factor]] = defaultdict(list)
    for factor in sorted(factors, key=lambda factor: -len(factor.scope)):
        members = set(factor.scope)
        near = min((hosts_of[variable] for variable in members), key=len, default=[])
        if host := next((each for each in near if members.issubset(each.scope)), None):
            spread = tuple(slice(None) if each in members else None for each in host.scope)
            np.add(host.log_table, factor.log_table[spread], out=host.log_table)
        else:
            hosts.append(factor)
            for variable in members:
                hosts_of[variable].append(factor)
    return hosts


def expected_success(model: MRF, draws: int, limit: float, key: str) -> float:
    """The chance that a uniform state of a `shifted` model is accepted: Z over the states.

    Args:
        model: The shifted model. Its Z is estimated if it is too wide for exact inference.
        draws: How many must be accepted.
        limit: The most tries.
        key: The sampler's key that sets the limit.

    Raises:
        InputError: If the draws would take more tries than the limit.
    """
    log_rate = min(0, _log_partition(model) - model.log2_states * math.log(2))
    if math.log(draws) - log_rate > math.log(limit):
        raise InputError(
            f"The success rate is about {_as_text(log_rate)}, so {draws:,} draws would take "
            f"{_as_text(math.log(draws) - log_rate)} tries, and sampler.{key} is {limit:g}. Raise "
            "that, try sampler.merge=true, or lower graph.beta, n or sampler.draws."
        )
    return math.exp(log_rate)


def _log_partition(model: MRF) -> float:
    try:
        return solve(model, _MAX_EXACT_ENTRIES).log_z
    except TooWideError:
        # Both fall short of Z where they fail: one on strong couplings, the other on zeros.
        rng, count = np.random.default_rng(0), min(_TRIAL_STATES, _TRIAL_ENTRIES // model.n)
        logs = model.log_weight(rng.integers(model.cardinalities, size=(count, model.n)))
        averaged = logsumexp(logs) - math.log(count) + model.log2_states * math.log(2)
        return max(float(averaged), mean_field(model, rng, steps=30, restarts=4).log_z)


def _as_text(log: float) -> str:
    """exp(log), even past the range of a float."""
    if abs(log) < 700 or math.isinf(log):
        return f"{math.exp(log):.2g}"
    return f"1e{log / math.log(10):+.0f}"
