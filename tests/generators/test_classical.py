"""The classical models of bitstrings, against enumeration and published likelihoods."""

import os
from dataclasses import replace
from functools import reduce
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.special import expit

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.data.files import BitsFile
from bornbench.errors import InputError
from bornbench.generators import (
    Autoregressive,
    ChowLiu,
    Histogram,
    Independent,
    LikelihoodTraining,
    Mixture,
    MpsBorn,
    Replay,
    autoregressive,
    histogram,
    mps,
)
from bornbench.generators.saved import write_arrays
from bornbench.generators.tractable import mean_loss
from bornbench.testing import check_generator
from bornbench.testing.assertions import require_sample

SHORT = LikelihoodTraining(steps=20, batch=64)
EXACT = {
    "autoregressive": Autoregressive(hidden=12, orders=3, penalty=0.01, train=SHORT),
    "chow_liu": ChowLiu(),
    "histogram": Histogram(),
    "mixture": Mixture(components=3, restarts=2),
    "mps": MpsBorn(bond=3, train=SHORT),
}
MODELS = EXACT | {"replay": Replay()}


def each_of(models):
    return pytest.mark.parametrize("model", models.values(), ids=models)


def two_modes(count, n, seed):
    rng = default_rng(seed)
    flips = rng.random((count, n)) < np.linspace(0.02, 0.2, n)
    return Bits.of((rng.random((count, 1)) < 0.3) ^ flips ^ (np.arange(n) % 3 == 0))


def fitted(model, n, count=600):
    return model.fit(two_modes(count, n, 0), two_modes(count // 3, n, 1), default_rng(2))


def loss(trained, shots):
    return mean_loss(trained.log_probability(shots.rows), shots)


@each_of(MODELS)
def test_the_contract(model):
    check_generator(model)


@each_of(EXACT)
@pytest.mark.parametrize("n", [1, 2, 7])
def test_the_likelihood_is_normalised_and_is_that_of_the_draws(model, n):
    trained = fitted(model, n)
    table = np.exp(trained.log_probability(bits_of(np.arange(2**n), n)))
    assert table.sum() == pytest.approx(1, abs=1e-5)
    require_sample(trained.draw(40_000, default_rng(3)), table, "The draws")


@each_of(MODELS)
def test_a_wide_model_learns_and_loads_again(model, tmp_path):
    trained, test = fitted(model, 70), two_modes(200, 70, 4)
    write_arrays(path := tmp_path / "model.npz", trained.artifacts()["model.npz"])
    loaded = model.load(path)
    assert loaded.n_params == trained.n_params
    np.testing.assert_equal(loaded.draw(9, default_rng(0)), trained.draw(9, default_rng(0)))
    if not isinstance(model, Replay):
        assert loss(loaded, test) == loss(trained, test) < loss(fitted(Independent(), 70), test) - 5


@each_of(EXACT)
@pytest.mark.parametrize(("n", "shots"), [(6, 1000), (30, 10**12)])
def test_a_row_unlike_any_seen_is_still_possible(model, n, shots):
    zeros = Bits.of(np.zeros((1, n)), [shots])
    logs = model.fit(zeros, zeros, default_rng(0)).log_probability(np.tri(n + 1, n, -1, np.uint8))
    assert logs[0] > -0.01
    assert np.isfinite(logs).all()


@each_of(EXACT)
def test_counts_are_weights(model):
    shots = Bits.of([[0, 0, 1], [1, 1, 0]], [900, 100])
    table = model.fit(shots, shots, default_rng(0)).distribution()
    assert table[0b100] > 4 * table[0b011]


def test_no_tree_fits_better_than_chow_lius():
    shots = Bits.of(bits_of(np.arange(16), 4), default_rng(0).integers(1, 200, 16))
    joint = shots.histogram().reshape([2] * 4)

    def entropy(*kept):
        marginal = joint.sum(axis=tuple(set(range(4)) - set(kept)))
        return -np.vdot(marginal, np.log(marginal))

    trees = [t for t in combinations(combinations(range(4), 2), 3) if len(set(np.ravel(t))) == 4]
    gains = [sum(entropy(a) + entropy(b) - entropy(a, b) for a, b in tree) for tree in trees]
    trained = ChowLiu(smoothing=1e-9).fit(shots, shots, default_rng(0))
    assert loss(trained, shots) == pytest.approx(sum(map(entropy, range(4))) - max(gains))


@pytest.mark.parametrize(("n", "table_bits"), [(6, 22), (6, 0), (130, 22)])
def test_the_histogram_is_a_sum_of_kernels(n, table_bits, monkeypatch):
    monkeypatch.setattr(histogram, "MAX_TABLE_BITS", table_bits)
    trained, rows = fitted(Histogram(flip=0.1, backoff=0.2), n, 1500), two_modes(20, n, 5).rows
    near = np.where(rows[:, None] == two_modes(1500, n, 0).rows, 0.9, 0.1).prod(axis=2).mean(axis=1)
    far = np.exp(fitted(Independent(), n, 1500).log_probability(rows))
    np.testing.assert_allclose(trained.log_probability(rows), np.log(0.8 * near + 0.2 * far))


def test_the_mixture_finds_planted_components():
    trained = fitted(Mixture(components=2, restarts=1), 10, 9000)
    flips, pattern = np.linspace(0.02, 0.2, 10), np.arange(10) % 3 == 0
    major = trained.weights.argmax()
    assert trained.weights[major] == pytest.approx(0.7, abs=4 * np.sqrt(0.21 / 9000))
    errors = expit(trained.log_odds[major]) - np.abs(pattern - flips)
    assert np.abs(errors).max() < 4 * np.sqrt(0.16 / 6300)


def test_the_mps_learns_parity_from_few_of_the_strings():
    rows = default_rng(0).integers(2, size=(1000, 12))
    rows[:, 5] ^= rows.sum(axis=1) % 2
    trained = EXACT["mps"].fit(Bits.of(rows[:800]), Bits.of(rows[800:]), default_rng(0))
    assert (trained.draw(1000, default_rng(1)).sum(axis=1) % 2).mean() < 0.05


@pytest.mark.parametrize(("n", "bond"), [(21, 3), (24, 4), (22, 6), (25, 6)])
def test_the_mps_is_trained_on_the_likelihood_that_it_reports(n, bond):
    trained = fitted(replace(EXACT["mps"], bond=bond), n)
    reported = loss(trained, two_modes(200, trained.n, 1))
    assert reported == pytest.approx(min(trained.curves["validation_loss"]), abs=1e-3)


@pytest.mark.parametrize(("n", "bond"), [(1, 1), (5, 3), (8, 4), (7, 6), (10, 6)])
def test_the_training_likelihood_of_signed_tensors_is_that_of_enumeration(n, bond):
    import torch

    tensors = default_rng(n).normal(size=(n, bond, 2, bond))
    rows = np.array(list(product((0, 1), repeat=n)))
    squares = np.array([reduce(np.matmul, tensors[range(n), :, row]).sum() ** 2 for row in rows])
    found = mps._log_probability(torch.tensor(tensors), torch.tensor(rows.T).double())
    np.testing.assert_allclose(found, np.log(squares / squares.sum()), atol=1e-8)


@pytest.mark.parametrize("hidden", [2, 12])
def test_a_network_trained_in_bands_is_the_one_trained_whole(hidden, monkeypatch):
    model = replace(EXACT["autoregressive"], hidden=hidden)
    whole = fitted(model, 14)
    monkeypatch.setattr(autoregressive, "_BAND_BITS", 3)
    for found, wanted in zip(fitted(model, 14).layers, whole.layers, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("name", ["autoregressive", "mps"])
def test_no_steps_and_too_much_are_both_told(name):
    assert fitted(replace(EXACT[name], train=LikelihoodTraining(steps=0)), 4).untrained
    with pytest.raises(InputError, match="up to 4,096 bits"):
        fitted(EXACT[name], 5000, 30)
    with pytest.raises(InputError, match=r"train\.batch"):
        fitted(replace(EXACT[name], train=LikelihoodTraining(batch=10**9)), 4)


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "tree", "network"),
    [("nltcs", -6.759, -6.00), ("baudio", -44.375, -38.7), ("dna", -87.735, -80.3)],
)
def test_published_likelihoods(name, tree, network):
    folder = Path(os.environ.get("BORNBENCH_PUBLIC_DATA", "")) / "bits"
    if not folder.is_dir():
        pytest.skip("needs BORNBENCH_PUBLIC_DATA")
    paths = (folder / f"{name}.{part}.data" for part in ("train", "valid", "test"))
    train, validation, test = (BitsFile(path).load() for path in paths)
    found = [
        -loss(model.fit(train, validation, default_rng(0)), test)
        for model in (ChowLiu(), ChowLiu(smoothing=None), Autoregressive())
    ]
    assert found[0] == pytest.approx(tree, abs=0.002)
    assert found[1] >= tree - 0.02
    assert found[2] >= network
