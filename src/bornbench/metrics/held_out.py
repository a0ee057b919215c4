"""How well a trained model matches held-out bitstrings: MMD^2 and log-likelihood, with errors.

The test shots are dealt into 32 groups, each paired with an independent estimate of the model's
parities. MMD^2's variance is that of a U-statistic over the pairs, plus that of the sampled masks.
An unbiased estimate averages 0 for a perfect model, so the floor is a resolution: twice the
standard deviation of such a model's score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bornbench.categorical import indices_of
from bornbench.data.bits import Bits
from bornbench.data.splits import MIN_SHOTS
from bornbench.errors import InputError
from bornbench.metrics.parities import Masks
from bornbench.mmd import unbiased_square
from bornbench.walsh import walsh_hadamard

BLOCKS = 32  # independent estimates of each parity


class Scorable(Protocol):
    """What scoring asks of a model. `bornbench.generators.Trained` describes each method."""

    def distribution(self) -> np.ndarray | None: ...

    def parities(
        self, masks: np.ndarray, repeats: int, rng: np.random.Generator
    ) -> np.ndarray | None: ...

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray | None: ...

    def log_probability(self, rows: np.ndarray) -> np.ndarray | None: ...


@dataclass(frozen=True, eq=False)
class Mmd2:
    """`floor` is what a perfect model stays under on about 19 data sets in 20.

    `blocks` is the score by block of the data, as in `block_scores`.
    """

    value: float
    se: float
    floor: float
    by_order: np.ndarray
    data_parities: np.ndarray
    blocks: np.ndarray


def deal_blocks(data: Bits, rng: np.random.Generator, most: int = BLOCKS) -> tuple[Bits, ...]:
    """Deal the shots at random into blocks of nearly equal size, whatever their order."""
    count = min(most, data.total)
    return data.distinct().split([1 / count] * count, rng)


def block_scores(means: np.ndarray, sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """A value for each block, whose plain mean is the score and whose spread gives its error.

    Two models' values on the same blocks can be subtracted, which cancels the noise they share.
    """
    mean = np.average(means, weights=sizes)
    return mean + (means - mean) * sizes / np.mean(sizes)


def model_parities(
    trained: Scorable, masks: Masks, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """BLOCKS independent estimates of each mask's parity, and the draws if any were needed.

    Draws are dealt into the blocks at random, so their order does not matter.
    """
    (dealer,) = rng.spawn(1)  # apart from whatever the model takes of `rng`
    if (distribution := trained.distribution()) is not None:
        exact = walsh_hadamard(np.asarray(distribution, np.float64))[indices_of(masks.rows)]
        return np.broadcast_to(exact, (BLOCKS, len(exact))), None
    if (estimates := trained.parities(masks.rows, BLOCKS, rng)) is not None:
        return np.asarray(estimates, np.float64), None
    if (rows := trained.draw(BLOCKS * -(-draws // BLOCKS), rng)) is not None:
        blocks = deal_blocks(Bits.of(rows), dealer)
        return np.array([masks.parities(block) for block in blocks]), rows
    raise InputError(f"{type(trained).__name__} must provide distribution, parities or draw.")


def mmd2(estimates: np.ndarray, data: Bits, masks: Masks, rng: np.random.Generator) -> Mmd2:
    """Unbiased in the data, the model's `estimates` and the masks. The error covers all three."""
    if data.total < MIN_SHOTS:
        raise InputError(f"MMD needs {MIN_SHOTS} shots or more, not {data.total}.")
    groups = deal_blocks(data, rng, len(estimates))
    count = len(groups)
    grouped = np.array([masks.parities(group) for group in groups])
    seen = np.array([group.total for group in groups]) @ grouped / data.total

    modelled = estimates.mean(axis=0)
    model_square = modelled**2 - estimates.var(axis=0, ddof=1) / len(estimates)
    terms = masks.weights * (model_square - 2 * modelled * seen + unbiased_square(seen, data.total))

    pooled = np.array([part.mean(axis=0) for part in np.array_split(estimates, count)])
    gaps = pooled - grouped
    variance = sum(_variances(gaps, masks.weights))
    # Each block's first-order influence: of its shots, its estimates, and a share of the masks.
    influence = 2 * gaps @ (masks.weights * (modelled - seen))
    if len(sampled := terms[masks.listed :]):
        variance += len(sampled) * sampled.var(ddof=1)
        owners = rng.integers(count, size=len(sampled))
        influence += count * np.bincount(owners, sampled - sampled.mean(), count)
    _, perfect = _variances(grouped - seen, masks.weights)
    by_order = np.bincount(masks.orders, terms)
    value = float(terms.sum())
    blocks = value + influence - influence.mean()
    return Mmd2(value, math.sqrt(variance), 2 * math.sqrt(perfect), by_order, seen, blocks)


def log_probabilities(trained: Scorable, rows: np.ndarray) -> np.ndarray | None:
    """Of each row, in nats, by whichever method the model has."""
    if (logs := trained.log_probability(rows)) is not None:
        return np.asarray(logs, np.float64)
    if (distribution := trained.distribution()) is None:
        return None
    with np.errstate(divide="ignore"):
        return np.log(distribution[indices_of(rows)], dtype=np.float64)


def mean_over_shots(logs: np.ndarray, data: Bits) -> tuple[float, float]:
    """The mean of a value for each row, and its standard error."""
    mean = float(np.average(logs, weights=data.counts))
    if not math.isfinite(mean):
        return mean, math.inf
    return mean, math.sqrt(np.average((logs - mean) ** 2, weights=data.counts) / (data.total - 1))


def _variances(gaps: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The linear and the quadratic part of the variance of the mean product of two distinct rows.

    The linear part vanishes as the model nears the truth. A jackknife counts the other twice.
    """
    count = len(gaps)
    products = (gaps * weights) @ gaps.T
    np.fill_diagonal(products, 0)
    sums = products.sum(axis=1)
    residuals = products - (sums[:, None] + sums - sums.sum() / (count - 1)) / (count - 2)
    np.fill_diagonal(residuals, 0)
    noise = np.sum(residuals**2) / (count * (count - 3))
    jackknife = 4 * sums.var() / ((count - 1) * (count - 2) ** 2)
    linear = max(0.0, jackknife - 4 * noise / (count * (count - 2)))
    return linear, 2 * noise / (count * (count - 1))
