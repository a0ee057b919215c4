"""Whether a generator replays its training rows, exactly or with a few bits changed.

A draw *copies* a row if it is under half as far from it as from any other, so an equal row always
does. On narrow data most sound draws copy a training row by chance. What marks a replayer is that
it prefers training rows to held-out rows that are just as rare.

The preference must be large: twice as often, with an excess that amounts to replaying 40% of the
time, since an honest fit to a few hundred narrow rows reaches about 30%. Where under a quarter of
the held-out shots are copies, ten times as often and 2% of the time are enough. It must also be
sure: a permutation test over the rows gives p < 0.0005, or the share of draws on such rows is four
times the 99.95% upper bound of the held-out shots' copy rate.
"""

from dataclasses import dataclass

import numpy as np

from bornbench.data.bits import Bits, deal
from bornbench.kernels.nearest import find_clearly_nearest

FALSE_ALARM_RATE = 0.001
MOST_DRAWS = 2**15
_FEWEST_DRAWS = 2048
_WORDS_COMPARED = 2**31  # under a second
# An honest fit to a few hundred narrow rows leans towards them as much as a model that replays
# 30% of the time. So a small share counts only where real shots seldom copy, and if it is stark.
_LEANING, _STARK = 2, 10  # draws on a training row, for each on a held-out row
_LEAST_REPLAYED, _MUCH_REPLAYED = 0.02, 0.4
_RARE_COPIES = 0.25
_LEAST_MULTIPLE = 4
_FEWEST_TEST_ROWS = 5
_PERMUTATIONS = 20_000
_SUSPECT = 0.02


@dataclass(frozen=True)
class Copying:
    """Of the rows seen just once in the training and held-out shots together, `training_hits` and
    `held_out_hits` are the mean numbers of draws that copy one from each part. A `suspect`
    model shows a preference that chance gives under 1 time in 50."""

    copied: bool
    suspect: bool
    training_hits: float
    held_out_hits: float


def copy_rate(shots: Bits, train: Bits, rng: np.random.Generator) -> float:
    """The share of `shots` that copy a row of `train`. Given held-out shots, it is the floor.

    Where there are too many to compare quickly, `rng` picks at least 2,048 of them.
    """
    train = train.distinct()
    shots = _affordable(shots, train, rng)
    return float(np.average(_copied_rows(shots, train) >= 0, weights=shots.counts))


def check_copying(draws: Bits, train: Bits, held_out: Bits, rng: np.random.Generator) -> Copying:
    """Test a model's `draws` against the shots that it was fitted to and shots that it was not.

    If the shots were dealt at random, a model that draws from the data's own source is called a
    copy with a chance under FALSE_ALARM_RATE. The order of the rows does not matter.
    """
    pool = Bits.joined(train, held_out).distinct()
    draws = _affordable(draws, pool, rng)
    hits = np.bincount(_copied_rows(draws, pool) + 1, draws.counts, len(pool.rows) + 1)[1:]
    single, held = pool.counts == 1, np.isin(pool.keys(), held_out.keys())
    on_train, on_held = hits[single & ~held], hits[single & held]
    if not (len(on_train) and len(on_held)):
        return Copying(False, False, 0.0, 0.0)
    seen, unseen = float(on_train.mean()), float(on_held.mean())
    replayed = (seen - unseen) * train.total / draws.total
    if seen < _LEANING * unseen or replayed < _LEAST_REPLAYED:
        return Copying(False, False, seen, unseen)
    shots = _affordable(held_out, train := train.distinct(), rng)
    copies = int(shots.counts[_copied_rows(shots, train) >= 0].sum())
    chance = _chance_of_so_few(on_held, hits[single], rng)
    # A model that replays only a handful of rows hits too few of them for a test across rows.
    beyond = on_train.sum() / draws.total > _LEAST_MULTIPLE * _upper_bound(copies, shots.total)
    stark = seen >= _STARK * unseen and copies < _RARE_COPIES * shots.total
    copied = (chance < FALSE_ALARM_RATE / 2 or beyond) and (stark or replayed >= _MUCH_REPLAYED)
    return Copying(bool(copied), chance < _SUSPECT, seen, unseen)


def replays_test_rows(draws: Bits, known: Bits, test: Bits) -> bool:
    """Whether draws equal test rows far more often than fresh shots would.

    `check_copying` is blind to a model that was given all the data. Here the yardstick is Good and
    Turing's: fresh shots fall on the rows seen once as often as the data did on those seen twice.
    It decides only where most shots are unique.
    """
    pool = Bits.joined(known, test).distinct()
    single = pool.counts == 1
    if single.sum() < pool.total / 2:
        return False
    tested = pool.keys()[single & np.isin(pool.keys(), test.keys())]
    draws = draws.distinct()
    hits = draws.counts[np.isin(draws.keys(), tested)]
    fresh = _upper_bound(2 * int(np.sum(pool.counts == 2)), pool.total) * len(tested) / single.sum()
    share = max(_LEAST_MULTIPLE * fresh, _LEAST_REPLAYED * test.total / pool.total)
    return bool(hits.sum() > share * draws.total and len(hits) >= _FEWEST_TEST_ROWS)


def _chance_of_so_few(picked: np.ndarray, hits: np.ndarray, rng: np.random.Generator) -> float:
    """A permutation test: the chance that as many rows picked at random have no more hits."""
    values, counts = np.unique(hits, return_counts=True)
    sums = rng.multivariate_hypergeometric(counts, len(picked), _PERMUTATIONS) @ values
    return float(1 + np.sum(sums <= picked.sum())) / (1 + _PERMUTATIONS)


def _upper_bound(copies: int, shots: int) -> float:
    """Clopper and Pearson's, on the share of copies."""
    from scipy.special import betaincinv

    if copies == shots:
        return 1.0
    return float(betaincinv(copies + 1, shots - copies, 1 - FALSE_ALARM_RATE / 2))


def _copied_rows(shots: Bits, distinct: Bits) -> np.ndarray:
    """For each row of `shots`, the index of the row that it copies, or -1."""
    found = np.empty(len(shots.rows), np.int64)
    find_clearly_nearest(shots.packed(), np.ascontiguousarray(distinct.packed().T), found)
    return found


def _affordable(shots: Bits, against: Bits, rng: np.random.Generator) -> Bits:
    shots = shots.distinct()
    most = max(_FEWEST_DRAWS, _WORDS_COMPARED // (len(against.rows) * -(-shots.n // 64)))
    if len(shots.rows) <= most:
        return shots
    return Bits.counted(shots.rows, deal(shots.counts, most, rng))
