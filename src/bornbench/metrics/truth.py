"""What exact inference knows of a model, and how far draws are from it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bornbench.categorical import Categorical
from bornbench.metrics.distances import fidelity, kl_divergence, total_variation
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.finite import finite_metrics
from bornbench.metrics.indicators import Indicators
from bornbench.mrf import enumeration
from bornbench.mrf.exact import TooWideError, solve
from bornbench.mrf.model import MRF
from bornbench.mrf.zero_field import ZeroFieldSolution, solve_zero_field

_FLOOR_REPEATS = 8
_HISTOGRAM_BITS = 14
_MAX_EXACT_DRAWS, _MAX_EXACT_VALUES = 2**13, 2**22


@dataclass(frozen=True)
class Truth:
    """`marginals[variable, state]`, the mean of the log weight, and the table if it fits.

    The table is over the free variables alone. `draws` are exact, and given only where the table
    is too large for a histogram to show much. `zero_field` stands in for both where the model is
    too wide for the junction tree.
    """

    marginals: np.ndarray
    mean_log_weight: float
    probabilities: np.ndarray | None
    draws: np.ndarray | None
    zero_field: ZeroFieldSolution | None = None


def find_truth(model: MRF, rng: np.random.Generator) -> Truth | None:
    """None where the model is too wide for exact inference."""
    try:
        solution = solve(model)
    except TooWideError:
        with suppress(TooWideError):
            if spins := solve_zero_field(model):
                return Truth(np.full((model.n, 2), 0.5), spins.mean_log_weight, None, None, spins)
        return None
    # The entropy first: its pass through the tree leaves the marginals too.
    mean_log_weight = solution.mean_log_weight
    free = model.restricted_to_free()
    count = min(_MAX_EXACT_DRAWS, max(1, _MAX_EXACT_VALUES // model.n))
    return Truth(
        solution.marginals,
        mean_log_weight,
        enumeration.probabilities(free) if enumeration.is_enumerable(free) else None,
        solution.sample(count, rng) if free.log2_states > _HISTOGRAM_BITS else None,
    )


def true_frequencies(truth: Truth, series: Indicators) -> np.ndarray:
    """The exact mean of each series."""
    return truth.marginals[series.variable, series.state].clip(0, 1)


def distances(evidence: Evidence, truth: Truth) -> dict[str, float]:
    """Each distance beside its floor: its mean for as many exact independent draws."""
    model, series, count, rng = evidence.model, evidence.series, evidence.count, evidence.rng
    expected = true_frequencies(truth, series)
    simulated = rng.binomial(count, expected, (_FLOOR_REPEATS, len(expected))) / count
    found = {
        "marginal_max_error": np.abs(series.frequency - expected).max(),
        "marginal_max_error_floor": np.abs(simulated - expected).max(axis=1).mean(),
    }
    if spins := truth.zero_field:
        differ = (1 - spins.correlations) / 2
        simulated = rng.binomial(count, differ, (_FLOOR_REPEATS, len(differ))) / count
        seen = evidence.coupled_series.frequency
        found["correlation_max_error"] = 2 * np.abs(seen - differ).max()
        found["correlation_max_error_floor"] = 2 * np.abs(simulated - differ).max(axis=1).mean()
    if (table := truth.probabilities) is not None:
        exact = Categorical(table)
        floors = [_joint_distances(exact.draw(count, rng), table) for _ in range(_FLOOR_REPEATS)]
        indices = enumeration.FreeStates(model).indices(evidence.states)
        # What a device must beat. Its own stream leaves the other floors as they were.
        uniform = _joint_distances(rng.spawn(1)[0].integers(len(table), size=count), table)
        found |= {f"{name}_uniform": uniform[name] for name in ("tv", "fidelity")}
        for name, value in _joint_distances(indices, table).items():
            found[name] = value
            found[f"{name}_floor"] = np.mean([floor[name] for floor in floors])
    return finite_metrics(found)


def _joint_distances(indices: np.ndarray, table: np.ndarray) -> dict[str, float]:
    # The states never drawn count as one, which changes none of these distances.
    seen, counts = np.unique(indices, return_counts=True)
    drawn = np.append(counts / indices.size, 0)
    masses = np.where(seen < 0, 0, table[seen])
    exact = np.append(masses, max(0, 1 - masses.sum()))
    return {
        "tv": total_variation(drawn, exact),
        "fidelity": fidelity(drawn, exact),
        "kl": kl_divergence(drawn, exact),
    }
