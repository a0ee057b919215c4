"""What QCLI and CCI would be without structure: for independent bits, and for a tree."""

from dataclasses import dataclass

import numpy as np

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits, deal
from bornbench.metrics.cci import chow_liu_tree, share_left_out
from bornbench.metrics.distances import jensen_shannon
from bornbench.metrics.qcli import divergence_from_binomial, order_spectrum, shares_from_distances

_MULTINOMIAL_BITS = 18  # up to here, any number of shots is drawn as counts of the 2^n states
_ONE_WORD_SHOTS = 10_000
_MODEL_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class NullDraws:
    """The figures of several data sets of independent bits, one entry for each."""

    spectra: np.ndarray
    cci: np.ndarray
    spectrum_gap: np.ndarray
    tree_information: np.ndarray


def simulated_shots(bits: Bits) -> int:
    """As many of the shots as it is quick to simulate many times over."""
    if bits.n <= _MULTINOMIAL_BITS:
        return bits.total
    return min(bits.total, int(_ONE_WORD_SHOTS / (-(-bits.n // 64)) ** 0.5))


def simulate_null(bits: Bits, rng: np.random.Generator) -> NullDraws:
    """The scores of several samples of independent bits with the same means."""
    figures = []
    for _ in range(30 if bits.n <= 1024 else 10):
        draw = shuffled(bits, rng)
        shares, tree = order_spectrum(draw), chow_liu_tree(draw)
        figures.append((shares, tree.cci, spectrum_gap(draw, shares), tree.information))
        del tree  # frees its matrix before the next is made
    return NullDraws(*map(np.array, zip(*figures, strict=True)))


def shuffled(bits: Bits, rng: np.random.Generator) -> Bits:
    """Independent bits with exactly the same means: each column's ones dealt out afresh."""
    n, shots = bits.n, bits.total
    column_ones = np.rint(bits.means * shots).astype(np.int64)
    if n > _MULTINOMIAL_BITS or 4 * shots < 2**n:
        columns = np.zeros((n, shots), np.uint8)
        for column, ones in zip(columns, column_ones, strict=True):
            column[rng.choice(shots, ones, replace=False, shuffle=False)] = 1
        return Bits(np.ascontiguousarray(columns.T), np.ones(shots, np.int64))
    states, counts = np.zeros(1, np.int64), np.array([shots])
    for bit in range(n):
        ones = deal(counts, column_ones[bit], rng)
        states = np.concatenate([states, states | 1 << bit])
        counts = np.concatenate([counts - ones, ones])
        seen = np.flatnonzero(counts)
        states, counts = states[seen], counts[seen]
    return Bits(bits_of(states, n), counts)


def null_spectrum(means: np.ndarray, shots: int) -> np.ndarray:
    """The shares of the expected Walsh power of independent bits, in closed form."""
    return _spectrum_of_pairs(_expected_pairs(means * (1 - means), shots), shots)


def spectrum_gap(bits: Bits, shares: np.ndarray) -> float:
    """QCLI's divergence, but from the null's spectrum in place of the binomial."""
    return jensen_shannon(shares, null_spectrum(bits.means, bits.total))


def approximate_null_spectra(bits: Bits, draws: int, rng: np.random.Generator) -> np.ndarray:
    """The closed form, scattered by redrawn means and Poisson counts of pairs at each distance."""
    spectra, shots = [], bits.total
    for _ in range(draws):
        means = rng.binomial(shots, bits.means) / shots
        # A redrawn mean's variance is low by one part in `shots`, which would bias the null.
        pairs = _expected_pairs(means * (1 - means) * shots / (shots - 1), shots)
        many = pairs > 1e12  # NumPy's Poisson has an upper limit
        pairs = np.where(many, rng.normal(pairs, pairs**0.5), rng.poisson(pairs * ~many))
        spectra.append(_spectrum_of_pairs(pairs, shots))
    return np.array(spectra)


def approximate_null_cci(
    bits: Bits, tree_information: np.ndarray, shots: int, rng: np.random.Generator
) -> np.ndarray:
    """From the null's tree information at fewer shots, which falls as 1 / shots."""
    total_correlation = float(sampling_divergence(bits, np.empty((0, 2), int), rng).mean())
    scaled = tree_information * shots / bits.total
    return np.array([share_left_out(each, total_correlation) for each in scaled])


def null_qcli(spectra: np.ndarray) -> np.ndarray:
    """The QCLI of each row's spectrum."""
    return np.array([divergence_from_binomial(shares) for shares in spectra])


def sampling_divergence(bits: Bits, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Values whose mean is the expected KL divergence, in bits, of the shots of a forest from it.

    The forest has these edges and is fitted to `bits`. A shot whose row is expected r times has
    Poisson(r) twins, so it adds E log(1 + Poisson(r)) - log r, however many shots there are.
    """
    log_rates = _log_probabilities_of_draws(bits, edges, rng) + np.log(bits.total)
    rates = np.exp(log_rates)
    term, expected_log = np.exp(-rates), np.zeros(len(rates))
    for twins in range(1, 100):
        term *= rates / twins
        expected_log += term * np.log1p(twins)
    series = 1 / np.maximum(rates, 40)
    return np.where(rates > 40, series / 2 + series**2 / 12, expected_log - log_rates) / np.log(2)


def _log_probabilities_of_draws(
    bits: Bits, edges: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    draws = np.zeros((bits.n, _MODEL_DRAWS), bool)
    logs = np.zeros(_MODEL_DRAWS)
    columns = np.ascontiguousarray(bits.rows.T)
    roots = [(-1, root) for root in np.setdiff1d(np.arange(bits.n), edges[:, 1])]
    for parent, child in [*roots, *edges]:
        chance = bits.means[child]
        if parent >= 0:
            cells = np.bincount(2 * columns[parent] + columns[child], bits.counts, 4).reshape(2, 2)
            given = cells[:, 1] / np.maximum(cells.sum(axis=1), 1)
            chance = given[draws[parent].view(np.uint8)]
        draws[child] = rng.random(_MODEL_DRAWS) < chance
        logs += np.log(np.where(draws[child], chance, 1 - chance))
    return logs


def _expected_pairs(variances: np.ndarray, shots: int) -> np.ndarray:
    """Of two different shots, at each Hamming distance, when the means are held exactly."""
    pairs = np.array([shots * (shots - 1) / 2])
    for differ in np.minimum(2 * variances * shots / max(shots - 1, 1), 1):
        pairs = np.convolve(pairs, [1 - differ, differ])
    return pairs


def _spectrum_of_pairs(pairs: np.ndarray, shots: int) -> np.ndarray:
    histogram = 2 * pairs
    histogram[0] += shots
    return shares_from_distances(histogram)
