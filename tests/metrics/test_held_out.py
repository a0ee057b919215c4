from dataclasses import dataclass

import numpy as np
import pytest

from bornbench import mmd
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.generators.base import Trained
from bornbench.generators.independent import TrainedIndependent
from bornbench.metrics.held_out import (
    BLOCKS,
    log_probabilities,
    mean_over_shots,
    mmd2,
    model_parities,
)
from bornbench.metrics.parities import choose_masks

N = 5
STATES = (np.arange(2**N)[:, None] >> np.arange(N) & 1).astype(np.uint8)
SIGMAS = 0.7, 1.5


def kernel(first, second, sigmas=SIGMAS):
    distances = (first[:, None] != second).sum(axis=2)
    return np.mean([np.exp(-distances / (2 * sigma**2)) for sigma in sigmas], axis=0)


def distinct_pairs(rows):
    return (kernel(rows, rows).sum() - len(rows)) / (len(rows) * (len(rows) - 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Trained):
    probabilities: np.ndarray
    exact: bool = True
    ordered: bool = False
    n_params = 0

    def artifacts(self):
        return {}

    def distribution(self):
        return self.probabilities if self.exact else None

    def draw(self, count, rng):
        states = rng.choice(2**N, count, p=self.probabilities)
        return STATES[np.sort(states) if self.ordered else states]


def test_the_spectrum_is_that_of_the_kernel():
    signs = (-1.0) ** (STATES @ STATES.T)
    rebuilt = signs * mmd.spectrum_weights(N, SIGMAS) @ signs
    np.testing.assert_allclose(rebuilt, kernel(STATES, STATES), atol=1e-12)


@pytest.mark.parametrize("n", [10, 62, 784])
def test_default_bandwidths_probe_orders_one_two_and_four(n):
    np.testing.assert_allclose(n * mmd.mask_rates(mmd.default_bandwidths(n)), [1, 2, 4])
    orders = mmd.draw_masks(n, mmd.default_bandwidths(n), 4000, np.random.default_rng(0)).sum(1)
    assert abs(orders.mean() - 7 / 3) < 4 * orders.std() / 4000**0.5


@pytest.mark.parametrize("n", [1, 7, 17, 130])
def test_parities_take_counts_as_weights(n):
    rng = np.random.default_rng(n)
    bits = Bits.of(rng.integers(2, size=(70, n)), rng.integers(1, 10**12, size=70))
    masks = choose_masks(n, mmd.default_bandwidths(n), rng)
    signs = 1 - 2.0 * (masks.rows @ bits.rows.T & 1)
    np.testing.assert_allclose(masks.parities(bits), signs @ bits.counts / bits.total, atol=1e-12)
    empty = mmd.order_weights(n, mmd.default_bandwidths(n))[0]
    assert masks.weights.sum() + empty == pytest.approx(1)


def test_an_exact_model_scores_the_plain_double_sums():
    rng = np.random.default_rng(0)
    model, rows = Table(probabilities=rng.dirichlet(np.ones(2**N))), rng.choice(STATES, 90)
    masks, q = choose_masks(N, SIGMAS, rng), model.probabilities
    score = mmd2(model_parities(model, masks, 0, rng)[0], Bits.of(rows).distinct(), masks, rng)
    plain = q @ kernel(STATES, STATES) @ q - 2 * (kernel(rows, STATES) @ q).mean()
    assert score.value == pytest.approx(plain + distinct_pairs(rows), abs=1e-12)


def test_a_score_depends_on_the_order_of_neither_draws_nor_test_rows():
    p = np.random.default_rng(0).dirichlet(np.ones(2**N))
    scores = set()
    for sorted_draws, sorted_rows in np.ndindex(2, 2):
        rng = np.random.default_rng(1)
        masks = choose_masks(N, SIGMAS, rng)
        rows = Table(probabilities=p, ordered=sorted_rows).draw(500, rng)
        model = Table(probabilities=p, exact=False, ordered=sorted_draws)
        score = mmd2(model_parities(model, masks, 2048, rng)[0], Bits.of(rows), masks, rng)
        scores.add((score.value, score.se, score.floor))
    assert len(scores) == 1


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("wrong", [0, 0.6])
def test_mmd_is_unbiased_and_its_error_and_floor_are_true(exact, wrong):
    rng = np.random.default_rng(1)
    p, other = rng.dirichlet(np.full(2**N, 0.3), size=2)
    model = Table(probabilities=p + wrong * (other - p), exact=exact, ordered=True)
    truth = wrong**2 * (other - p) @ kernel(STATES, STATES) @ (other - p)
    masks = choose_masks(N, SIGMAS, rng)
    scores = [
        mmd2(
            model_parities(model, masks, 320, rng)[0],
            Bits.of(STATES, rng.multinomial(400, p)),
            masks,
            rng,
        )
        for _ in range(200)
    ]
    values, errors, floors = np.array([(s.value, s.se, s.floor) for s in scores]).T
    assert abs(values.mean() - truth) < 4 * values.std() / 200**0.5
    assert 0.8 < np.sqrt(np.mean(errors**2)) / values.std() < (1.25 if wrong else 1.6)
    assert np.mean(abs(values - truth) < 2 * errors) > 0.88
    if exact and not wrong:
        assert 0.89 < np.mean(values < floors) < 0.995


def test_sampled_masks_are_unbiased_and_their_noise_is_in_the_error():
    rng = np.random.default_rng(2)
    n, sigmas = 200, mmd.default_bandwidths(200)
    rows = (rng.random((30, n)) < 0.1).astype(np.uint8)
    model = TrainedIndependent(frequencies=np.zeros(n))
    pairs = (kernel(rows, rows, sigmas).sum() - 30) / (30 * 29)
    plain = 1 - 2 * kernel(rows, np.zeros((1, n)), sigmas).mean() + pairs
    masks = choose_masks(n, sigmas, rng)
    score = mmd2(model.parities(masks.rows, BLOCKS, rng), Bits.of(rows), masks, rng)
    assert masks.listed == n
    assert score.value == pytest.approx(plain, rel=0.02)

    # With a trillion shots, the masks are the only noise that is left.
    many = Bits.of(rows[:1], [10**12])
    plain = 2 - 2 * kernel(rows[:1], np.zeros((1, n)), sigmas).item()
    score = mmd2(model.parities(masks.rows, BLOCKS, rng), many, masks, rng)
    assert abs(score.value - plain) < 4 * score.se < 0.1 * plain


def test_log_likelihood_and_its_error_match_the_expanded_shots():
    rng = np.random.default_rng(3)
    p, counts = rng.dirichlet(np.ones(2**N)), rng.integers(9, size=2**N)
    logs = np.repeat(np.log(p), counts)
    expected = logs.mean(), logs.std(ddof=1) / len(logs) ** 0.5
    data = Bits.of(STATES, counts)
    found = log_probabilities(Table(probabilities=p), data.rows)
    assert mean_over_shots(found, data) == pytest.approx(expected)
    assert log_probabilities(Table(probabilities=p, exact=False), data.rows) is None
    found = log_probabilities(Table(probabilities=np.eye(2**N)[0]), data.rows)
    assert mean_over_shots(found, data)[0] == -np.inf


@pytest.mark.parametrize("bandwidths", [(), (0,), (1, -1), (np.nan,)])
def test_bad_bandwidths_are_refused(bandwidths):
    with pytest.raises(InputError, match="above 0"):
        mmd.mask_rates(bandwidths)
