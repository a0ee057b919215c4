"""What exact inference knows of a model, and how far draws are from it."""

import math
from dataclasses import dataclass

import numpy as np

from bornbench.categorical import Categorical
from bornbench.metrics.distances import fidelity, kl_divergence, total_variation
from bornbench.metrics.indicators import Indicators
from bornbench.mrf import enumeration
from bornbench.mrf.exact import TooWideError, solve
from bornbench.mrf.model import MRF

_FLOOR_REPEATS = 8
_HISTOGRAM_BITS = 14
_MAX_EXACT_DRAWS, _MAX_EXACT_VALUES = 2**13, 2**22


@dataclass(frozen=True)
class Truth:
    """`marginals[variable, state]`, the mean of the log weight, and the table if it fits.

    The table is over the free variables alone. `draws` are exact, and given only where the table
    is too large for a histogram to show much.
    """

    marginals: np.ndarray
    mean_log_weight: float
    probabilities: np.ndarray | None
    draws: np.ndarray | None


def find_truth(model: MRF, rng: np.random.Generator) -> Truth | None:
    """None where the model is too wide for exact inference."""
    try:
        solution = solve(model)
    except TooWideError:
        return None
    # The entropy first: its pass through the tree leaves the marginals too.
    mean_log_weight = solution.log_z - solution.entropy_bits * math.log(2)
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


def distances(
    model: MRF, states: np.ndarray, series: Indicators, truth: Truth, rng: np.random.Generator
) -> dict[str, float]:
    """Each distance beside its floor: its mean for as many exact independent draws."""
    count = states.shape[0] * states.shape[1]
    expected = true_frequencies(truth, series)
    simulated = rng.binomial(count, expected, (_FLOOR_REPEATS, len(expected))) / count
    found = {
        "marginal_max_error": np.abs(series.frequency - expected).max(),
        "marginal_max_error_floor": np.abs(simulated - expected).max(axis=1).mean(),
    }
    if (table := truth.probabilities) is not None:
        exact = Categorical(table)
        floors = [_joint_distances(exact.draw(count, rng), table) for _ in range(_FLOOR_REPEATS)]
        indices = enumeration.FreeStates(model).indices(states)
        for name, value in _joint_distances(indices, table).items():
            found[name] = value
            found[f"{name}_floor"] = np.mean([floor[name] for floor in floors])
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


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
