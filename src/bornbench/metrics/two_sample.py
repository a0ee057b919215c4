"""A classifier two-sample test (Lopez-Paz and Oquab, arXiv:1610.06545) of a model's draws.

Draws are few and may be dear, too few to train a network on. So the classifier is stacked
(Wolpert, 1992): simple density estimates of each side are fitted first, and a logistic regression
on other rows weighs their verdicts.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits
from bornbench.metrics.patterns import pattern_shares, varied_columns

_MAX_ROWS = 4096  # of each side, at each stage
_MAX_NEIGHBOURS = 2048
_NEAREST = 16
_TELLING_SUBSETS = 4, 32, 256
_SHRINKAGE = 0.02
_NEWTON_STEPS = 15
_ONE_SIDED_95 = 1.645

_Features = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ClassifierAccuracy:
    """How often a test shot is told from a draw, with both kinds weighted equally.

    Attributes:
        value: About 0.5 for a perfect model, and 1 if every draw gives itself away.
        se: Its standard error, for this classifier.
        floor: What a perfect model stays under on about 19 test sets in 20.
    """

    value: float
    se: float
    floor: float


def classifier_accuracy(
    draws: np.ndarray,
    subsets: np.ndarray,
    known: tuple[Bits, Bits],
    test: Bits,
    rng: np.random.Generator,
) -> ClassifierAccuracy:
    """Train on the known shots and half of the draws, and test on the rest.

    Args:
        draws: At least 8 independent rows of 0/1, in any order.
        subsets: From `candidate_subsets`.
        known: The training shots, for the densities, and the validation shots, for their weights.
        test: The shots on which the accuracy is measured.
        rng: Deals the draws, and picks rows where there are more than needed.

    Returns:
        The accuracy on the test shots and the other half of the draws.
    """
    parts = Bits.of(draws).distinct().split([0.3, 0.2, 0.5], rng)
    fitting, weighing, testing = (
        [side.sample(_MAX_ROWS, rng) for side in sides]
        for sides in zip((*known, test), parts, strict=True)
    )
    columns = varied_columns(known[0])
    experts = [_pattern_ratios(known[0], parts[0], subsets), _weight_ratios(*fitting)]
    experts += [_gaussian(side, columns) for side in fitting]
    experts += [_mean_shift(*fitting), *(_neighbours(side, columns) for side in fitting)]

    def features(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([expert(rows) for expert in experts])

    log_odds = _logistic(*map(features, weighing))
    real, drawn = (log_odds(features(rows)) > 0 for rows in testing)
    right, sizes = np.array([real.sum(), (~drawn).sum()]), np.array([len(real), len(drawn)])
    smoothed = (right + 1) / (sizes + 2)
    se = math.sqrt(np.sum(smoothed * (1 - smoothed) / sizes)) / 2
    floor = 0.5 + _ONE_SIDED_95 * math.sqrt(np.sum(0.25 / sizes)) / 2
    return ClassifierAccuracy(float(np.mean(right / sizes)), se, floor)


def _pattern_ratios(real: Bits, drawn: Bits, subsets: np.ndarray) -> _Features:
    """Summed log ratios of pattern frequencies, over the subsets on which the sides differ most."""
    ours, theirs = pattern_shares(real, subsets), pattern_shares(drawn, subsets)
    prior = 1 / min(real.total, drawn.total)
    ratios = np.log((ours + prior) / (theirs + prior))
    telling = np.argsort(-((ours - theirs) * ratios).sum(axis=1), kind="stable")
    telling = telling[: _TELLING_SUBSETS[-1]]

    def features(rows: np.ndarray) -> np.ndarray:
        bits = np.pad(rows, [(0, 0), (0, 1)])[:, subsets[telling]]
        terms = ratios[telling, bits[..., 0] + 2 * bits[..., 1] + 4 * bits[..., 2]]
        return np.column_stack([terms[:, :count].sum(axis=1) for count in _TELLING_SUBSETS])

    return features


def _weight_ratios(real: np.ndarray, drawn: np.ndarray) -> _Features:
    """The log ratio of the Hamming weight's frequencies, the weight's deviation and its parity."""
    weights = [side.sum(axis=1, dtype=np.int64) for side in (real, drawn)]
    ours, theirs = (np.bincount(each, minlength=real.shape[1] + 1) / len(each) for each in weights)
    prior = 2 / min(len(real), len(drawn))
    ratios = np.log((ours + prior) / (theirs + prior))

    def features(rows: np.ndarray) -> np.ndarray:
        weight = rows.sum(axis=1, dtype=np.int64)
        return np.c_[ratios[weight], abs(weight - weights[0].mean()), weight % 2]

    return features


def _mean_shift(real: np.ndarray, drawn: np.ndarray) -> _Features:
    """The log ratio of two models of independent bits."""
    ours, theirs = ((side.sum(axis=0) + 1) / (len(side) + 2) for side in (real, drawn))
    slopes = np.log(ours * (1 - theirs) / (theirs * (1 - ours)))
    return lambda rows: np.einsum("ki,i->k", rows, slopes)


def _gaussian(side: np.ndarray, columns: np.ndarray) -> _Features:
    """The squared Mahalanobis distance from one side, which shows a broken linear constraint."""
    mean = side[:, columns].mean(axis=0, dtype=np.float32)
    centred = side[:, columns] - mean
    ridge = _SHRINKAGE * (1 + 4 * len(columns) / len(side)) * np.eye(len(columns))
    precision = np.linalg.inv(centred.T @ centred / len(side) + ridge).astype(np.float32)

    def features(rows: np.ndarray) -> np.ndarray:
        offsets = rows[:, columns] - mean
        return np.einsum("ki,ki->k", offsets @ precision, offsets)

    return features


def _neighbours(side: np.ndarray, columns: np.ndarray) -> _Features:
    """Hamming distances to the nearest rows of one side, and how many of its rows are equal."""
    spins = 1 - 2 * side[:_MAX_NEIGHBOURS, columns].astype(np.float32)
    count = min(_NEAREST, len(spins))

    def features(rows: np.ndarray) -> np.ndarray:
        distances = (len(columns) - (1 - 2 * rows[:, columns].astype(np.float32)) @ spins.T) / 2
        nearest = np.partition(distances, count - 1, axis=1)[:, :count]
        equal = np.count_nonzero(distances == 0, axis=1)
        return np.c_[nearest.min(axis=1), nearest.mean(axis=1), np.log(equal + 0.5)]

    return features


def _logistic(real: np.ndarray, drawn: np.ndarray) -> _Features:
    """The log odds of being real, by ridge regression with both classes weighted equally."""
    both, sizes = np.r_[real, drawn], [len(real), len(drawn)]
    mean, scale = both.mean(axis=0), both.std(axis=0) + 1e-6

    def design(features: np.ndarray) -> np.ndarray:
        return np.c_[(features - mean) / scale, np.ones(len(features))]

    inputs, labels = design(both), np.repeat([1, 0], sizes)
    weights = np.repeat(min(sizes) / np.array(sizes), sizes)
    coefficients, ridge = np.zeros(inputs.shape[1]), 2 * np.eye(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh(inputs @ coefficients / 2)) / 2
        gradient = (weights * (chance - labels)) @ inputs + ridge @ coefficients
        hessian = (inputs.T * weights * chance * (1 - chance)) @ inputs + ridge
        coefficients -= np.linalg.solve(hessian, gradient)
    return lambda features: design(features) @ coefficients
