import numpy as np
import pytest

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.generators import Bitflip, IqpTraining, TrainedBitflip, TrainedIqp
from bornbench.iqp import GateSet
from bornbench.iqp.bitflip import BitflipEstimator, ExactBitflip
from bornbench.walsh import walsh_hadamard

STATES = bits_of(np.arange(64), 6)


def random_model(seed):
    rng = np.random.default_rng(seed)
    gates = GateSet.random(6, 5 + 4 * seed, 1 + seed, rng)
    angles = rng.normal(0, 0.15, len(gates)) + np.pi / 2 * rng.integers(2, size=len(gates))
    return TrainedBitflip(gates=gates, angles=angles), rng


def gate_by_gate(gates, angles):
    table = np.eye(64)[0]
    for mask, chance in zip(gates.masks, np.sin(angles) ** 2, strict=True):
        table = (1 - chance) * table + chance * table[np.arange(64) ^ mask]
    return table


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("first_angle", [0.3, np.pi / 4])
def test_every_answer_is_that_of_flipping_gate_by_gate(seed, first_angle):
    model, rng = random_model(seed)
    model.angles[0] = first_angle
    truth, count = gate_by_gate(model.gates, model.angles), 20_000
    np.testing.assert_allclose(model.distribution(), truth, atol=1e-12)
    np.testing.assert_allclose(model.parities(STATES, 1, rng)[0], walsh_hadamard(truth), atol=1e-12)
    found = Bits.of(model.draw(count, rng)).histogram()
    assert np.all(abs(found - truth) < 4.5 * np.sqrt(truth / count) + 2 / count)


@pytest.mark.parametrize("seed", [1, 4])
def test_gradients_match_finite_differences_and_the_engines_agree(seed):
    model, rng = random_model(seed)
    data = Bits.of(rng.random((50, 6)) < 0.3)
    exact, sampled = ExactBitflip(model.gates), BitflipEstimator(model.gates, masks=100)
    mmd = exact.mmd_objective(data, [1.0], rng)

    def estimate(angles, seed=0):
        return sampled.mmd_objective(data, [1.0], np.random.default_rng(seed))(angles)

    for objective in mmd, exact.objective(exact.kl(data.histogram(), 0.01)), estimate:
        steps = 1e-6 * np.eye(len(model.gates))
        rises = [objective(model.angles + h)[0] - objective(model.angles - h)[0] for h in steps]
        np.testing.assert_allclose(objective(model.angles)[1], np.divide(rises, 2e-6), atol=1e-5)
    values = [estimate(model.angles, each)[0] for each in range(100)]
    assert abs(np.mean(values) - mmd(model.angles)[0]) < 4 * np.std(values) / 10


def test_it_learns_wide_pairs_and_reloads_only_as_itself(tmp_path):
    rng = np.random.default_rng(0)
    data = Bits.of(np.repeat(rng.random((2000, 20)) < 0.2, 2, axis=1))
    settings = IqpTraining(steps=300, lr=0.05, masks=500)
    trained = Bitflip(train=settings).fit(*data.split([0.8, 0.2], rng), rng)
    np.savez(tmp_path / "model.npz", **trained.artifacts()["model.npz"])
    rows = TrainedBitflip.load(tmp_path / "model.npz").draw(1000, rng)
    assert abs(rows.mean() - 0.2) < 0.02
    assert (rows[:, ::2] != rows[:, 1::2]).mean() < 0.05  # 0.32 for independent bits
    with pytest.raises(InputError, match="Cannot read"):
        TrainedIqp.load(tmp_path / "model.npz")
