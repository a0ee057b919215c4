"""The two- or three-bit pattern whose probability a model gets most wrong.

A subset is a row of three column numbers. A pair has n, a bit that is always 0, as its third.
Pattern c of a subset gives its k-th column bit k of c. The eight probabilities are the
Walsh-Hadamard transform of the subset's parities, so a model need not be sampled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.metrics.held_out import BLOCKS, Scorable, block_scores, deal_blocks
from bornbench.metrics.parities import MAX_MASK_CELLS, subset_parities
from bornbench.walsh import walsh_hadamard

MAX_SEARCHED_BITS = 1024
_ALL_TRIPLES_BITS, _ALL_PAIRS_BITS, _SCANNED_BITS = 24, 200, 256
_SEARCHED_SHOTS = 2048
_PARTNERS = 4
_SKEWED_TRIPLES = 512
_PICKING_REPEATS = 8
_SHORTLIST = 16
_CELLS = bits_of(np.arange(8), 3)
_TRANSFORM = (-1.0) ** (_CELLS @ _CELLS.T) / 8

_Parities = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class WorstPattern:
    """How far the model's probability of one pattern is from the test data's.

    Attributes:
        value: The absolute difference.
        se: Its standard error, from the test shots and the model's estimates.
        floor: What a perfect model stays under on about 19 test sets in 20.
        pattern: The value of each of its bits, by column.
        modelled: Its probability under the model.
        seen: Its share of the test shots.
        blocks: The score by test block, as in `block_scores`.
    """

    value: float
    se: float
    floor: float
    pattern: dict[int, int]
    modelled: float
    seen: float
    blocks: np.ndarray

    def __str__(self) -> str:
        return ", ".join(f"x{column}={bit}" for column, bit in self.pattern.items())


def candidate_subsets(data: Bits, rng: np.random.Generator) -> np.ndarray:
    """The pairs and triples worth looking at: all on narrow data, else those that `data` ties.

    A triple is tied if one bit is strongly correlated with the other two, or if it has a large
    third cumulant, as a parity check has with no correlation at all.
    """
    columns = varied_columns(data)
    n = len(columns)
    found = [_subsets(range(n), min(2, n), n)] if n <= _ALL_PAIRS_BITS else []
    if n <= _ALL_TRIPLES_BITS:
        found.append(_subsets(range(n), 3, n))
    else:
        rows = data.sample(_SEARCHED_SHOTS, rng)[:, columns].astype(np.float32)
        rows -= rows.mean(axis=0)
        rows /= np.sqrt(rows.var(axis=0) + 0.01)  # so that chance meetings of rare bits do not lead
        strength = abs(rows.T @ rows)
        np.fill_diagonal(strength, -1)
        partners = np.c_[np.argsort(-strength, kind="stable")[:, :_PARTNERS], np.full(n, n)]
        others = partners[:, list(combinations(range(_PARTNERS + 1), 2))]
        found.append(np.c_[np.arange(n).repeat(others.shape[1]), others.reshape(-1, 2)])
        if n <= _SCANNED_BITS:
            found.append(_skewed_triples(rows))
    return np.unique(np.sort(np.r_[columns, data.n][np.concatenate(found)]), axis=0)


def varied_columns(data: Bits) -> np.ndarray:
    """All columns, or of very wide data the most evenly balanced."""
    return np.sort(np.argsort(abs(data.means - 0.5), kind="stable")[:MAX_SEARCHED_BITS])


def pattern_shares(bits: Bits, subsets: np.ndarray) -> np.ndarray:
    """The share of the shots with each pattern, (len(subsets), 8)."""
    return _probabilities(lambda members: subset_parities(bits, [members]), subsets, bits.n)


def worst_pattern(
    trained: Scorable,
    draws: np.ndarray | None,
    subsets: np.ndarray,
    known: tuple[Bits, Bits],
    test_blocks: Sequence[Bits],
    rng: np.random.Generator,
) -> WorstPattern:
    """Pick the pattern without the test shots, then measure it on them.

    The model's estimates for picking and for measuring are apart too, so that neither side's
    noise is picked and the number of candidates does not inflate the score.

    Args:
        trained: The model, asked for its distribution or its parities.
        draws: If given, these stand for the model: half to pick and half to measure.
        subsets: From `candidate_subsets`.
        known: The training and validation shots. Both make a shortlist; the second picks from it.
        test_blocks: From `deal_blocks`.
        rng: For the model's estimates.

    Returns:
        The pattern and its error.
    """
    n, count = known[0].n, len(test_blocks)
    if draws is None:
        picking, measuring = _answered_parities(trained, n, rng)
        measured_draws = math.inf
    else:
        halves = Bits.of(draws).distinct().split([0.5, 0.5], rng)
        picking = _drawn_parities(deal_blocks(halves[0], rng, _PICKING_REPEATS))
        measuring = _drawn_parities(deal_blocks(halves[1], rng, count))
        measured_draws = halves[1].total
    place, cell = _picked(_probabilities(picking, subsets, n), subsets, *known)
    subset = subsets[[place]]
    estimates = _probabilities(measuring, subset, n)[:, 0, cell]
    shares = np.array([pattern_shares(block, subset)[0, cell] for block in test_blocks])
    sizes = np.array([block.total for block in test_blocks])
    modelled, seen = float(estimates.mean()), float(np.average(shares, weights=sizes))

    spread = estimates.var(ddof=1) / len(estimates)
    ours, theirs = _variance(modelled, measured_draws), _variance(seen, sizes.sum())
    se = math.sqrt(theirs / sizes.sum() + max(spread, ours / measured_draws))
    larger = max(ours, theirs)
    floor = 2 * math.sqrt(larger / sizes.sum() + max(spread, larger / measured_draws))

    deviations = np.bincount(np.arange(len(estimates)) % count, estimates - modelled, count)
    gaps = modelled + deviations * count / len(estimates) - block_scores(shares, sizes)
    bits = zip(subset[0].tolist(), _CELLS[cell].tolist(), strict=True)
    pattern = {column: bit for column, bit in bits if column < n}
    blocks = gaps if modelled >= seen else -gaps
    return WorstPattern(abs(modelled - seen), se, floor, pattern, modelled, seen, blocks)


def _picked(
    estimates: np.ndarray, subsets: np.ndarray, train: Bits, validation: Bits
) -> tuple[int, int]:
    """The subset and pattern with the largest gap, less what noise could account for."""
    modelled = estimates.mean(axis=0)
    spread = estimates.var(axis=0, ddof=1) / len(estimates)
    held = pattern_shares(validation, subsets)
    total = train.total + validation.total
    pooled = (train.total * pattern_shares(train, subsets) + validation.total * held) / total
    variance = _variance(pooled, total)
    sure = abs(modelled - pooled) - 2 * np.sqrt(variance / total + spread)
    sure[(subsets == train.n) @ _CELLS.T > 0] = -np.inf  # a pair has only four patterns
    shortlist = np.argsort(-sure, axis=None, kind="stable")[:_SHORTLIST]
    shortlist = shortlist[np.isfinite(sure.flat[shortlist])]
    gaps = np.sign(modelled - pooled) * (modelled - held)
    gaps -= np.sqrt(variance / validation.total + spread)
    return divmod(int(shortlist[np.argmax(gaps.flat[shortlist])]), 8)


def _variance(share: np.ndarray | float, shots: float) -> np.ndarray:
    """Of one shot. A pattern that never came up in so many is not thereby impossible."""
    share = np.clip(share, 1 / (shots + 2), 1 - 1 / (shots + 2))
    return share * (1 - share)


def _probabilities(parities: _Parities, subsets: np.ndarray, n: int) -> np.ndarray:
    """(..., len(subsets), 8). A parity that several subsets share is asked for once."""
    members = np.sort(np.where(_CELLS[1:], subsets[:, None], n)).reshape(-1, 3)
    keys, places = np.unique(np.ravel_multi_index(members.T, (n + 1,) * 3), return_inverse=True)
    found = parities(np.column_stack(np.unravel_index(keys, (n + 1,) * 3)))
    return 1 / 8 + found[..., places.reshape(-1, 7)] @ _TRANSFORM[1:]


def _drawn_parities(blocks: Sequence[Bits]) -> _Parities:
    return lambda members: np.array([subset_parities(block, [members]) for block in blocks])


def _answered_parities(
    trained: Scorable, n: int, rng: np.random.Generator
) -> tuple[_Parities, _Parities]:
    """Rows of independent estimates: a few for picking, and more for measuring."""
    if (distribution := trained.distribution()) is not None:
        spectrum = walsh_hadamard(np.asarray(distribution, np.float64))

        def exact(members: np.ndarray) -> np.ndarray:
            return np.tile(spectrum[((1 << members) % 2**n).sum(axis=1)], (2, 1))

        return exact, exact

    def estimated(members: np.ndarray, repeats: int) -> np.ndarray:
        found = np.ones((repeats, len(members)))
        asked = np.flatnonzero(members[:, 0] < n)
        for chunk in np.array_split(asked, 1 + len(asked) * n // MAX_MASK_CELLS):
            masks = np.zeros((len(chunk), n + 1), np.uint8)
            np.put_along_axis(masks, members[chunk], 1, axis=1)
            found[:, chunk] = trained.parities(np.ascontiguousarray(masks[:, :n]), repeats, rng)
        return found

    return lambda m: estimated(m, _PICKING_REPEATS), lambda m: estimated(m, 8 * BLOCKS)


def _subsets(columns: range, size: int, blank: int) -> np.ndarray:
    chosen = np.array(list(combinations(columns, size)), np.int64).reshape(-1, size)
    return np.pad(chosen, [(0, 0), (0, 3 - size)], constant_values=blank)


def _skewed_triples(rows: np.ndarray) -> np.ndarray:
    """Those with the largest third moments of centred `rows`."""
    triples, sizes = [], []
    for first in range(rows.shape[1] - 2):
        rest = rows[:, first + 1 :]
        second, third = np.triu_indices(rest.shape[1], 1)
        moments = abs((rest * rows[:, [first]]).T @ rest)[second, third]
        kept = np.argsort(-moments, kind="stable")[:_SKEWED_TRIPLES]
        triples.append(first + np.c_[np.zeros_like(kept), second[kept] + 1, third[kept] + 1])
        sizes.append(moments[kept])
    largest = np.argsort(-np.concatenate(sizes), kind="stable")[:_SKEWED_TRIPLES]
    return np.concatenate(triples)[largest]
