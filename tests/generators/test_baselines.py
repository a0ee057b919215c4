import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from bornbench import progress
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.generators.independent import Independent, TrainedIndependent
from bornbench.generators.rbm import Rbm, RbmTraining, TrainedRbm, chains, tempering
from bornbench.generators.rbm.bracket import bracket_log_z
from bornbench.generators.rbm.machine import Machine
from bornbench.metrics.held_out import log_probabilities, mean_over_shots


def states(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.uint8)


def random_machine(n, hidden, rng, scale=1.0):
    return Machine(rng.normal(0, scale, (n + 1, hidden + 1)), rng.uniform(0.2, 0.8, n))


def joint_weights(machine):
    visible = np.c_[states(machine.n) - machine.centres[:-1].numpy(), np.ones(2**machine.n)]
    hidden = np.c_[states(machine.hidden) - 0.5, np.ones(2**machine.hidden)]
    return np.exp(visible @ machine.parameters.double().numpy() @ hidden.T)


def two_modes(count, rng, n=8):
    return Bits.of((rng.random((count, 1)) < 0.3) ^ (rng.random((count, n)) < 0.1))


@pytest.mark.parametrize("n", [1, 5, 11])
def test_the_distribution_sums_the_joint_over_hidden_states(n):
    machine = random_machine(n, 4, np.random.default_rng(n))
    weights = joint_weights(machine).sum(axis=1)
    np.testing.assert_allclose(
        TrainedRbm(machine=machine).distribution(), weights / weights.sum(), rtol=1e-6
    )
    np.testing.assert_allclose(machine.log_weight(states(n)), np.log(weights), atol=1e-4)


def test_chains_and_annealing_agree_with_enumeration():
    rng = np.random.default_rng(0)
    machine = random_machine(5, 4, rng, scale=1.5)
    weights = joint_weights(machine).sum(axis=1)
    p, count = weights / weights.sum(), 20_001
    span, memory = chains.mixing(machine, rng)
    assert memory < chains.MAX_MEMORY
    for rows in (
        chains.draw(machine, count, span, rng),
        TrainedRbm(machine=machine).draw(count, rng),
    ):
        assert np.all(abs(Bits.of(rows).histogram() - p) < 4.5 * np.sqrt(p / count) + 2 / count)
    estimate, error = chains.log_z(machine, rng)
    assert abs(estimate - np.log(weights.sum())) < 4 * error < 0.2


def test_chains_stuck_in_their_modes_are_found_out():
    parameters = np.zeros((31, 3))
    parameters[:-1, 0] = 12
    _, memory = chains.mixing(Machine(parameters, np.full(30, 0.5)), np.random.default_rng(0))
    assert memory > 0.9


def test_a_mode_that_only_the_data_reaches_is_found_out():
    # The hidden unit turns on only where nearly every bit is 1, and then holds them there.
    parameters = np.zeros((101, 2))
    parameters[:-1], parameters[-1, 0] = (8, 1), -320
    machine, rng = Machine(parameters, np.full(100, 0.05)), np.random.default_rng(0)
    assert chains.mixing(machine, rng)[1] < chains.MAX_MEMORY
    assert chains.mixing(machine, rng, Bits.of(np.ones((1, 100))))[1] > 0.9


def hidden_log_weights(machine):
    """The visible units summed out, which is exact at any width."""
    fields = np.c_[states(machine.hidden) - 0.5, np.ones(2**machine.hidden)]
    fields = fields @ machine.parameters.double().numpy().T
    units = np.logaddexp(0, fields[:, :-1]) - fields[:, :-1] * machine.centres[:-1].numpy()
    return units.sum(axis=1) + fields[:, -1]


def stuck_machine(log_odds, n=30):
    """Nearly all 1 or all 0, with these odds, and never led from one to the other by sweeps."""
    parameters = np.zeros((n + 1, 9))
    parameters[:-1, :-1], parameters[-1, :-1] = 0.7, log_odds / 8
    return Machine(parameters, np.full(n, 0.5))


@pytest.mark.parametrize("seed", [0, 3])
def test_the_bracket_holds_the_exact_log_z_of_a_wide_machine(seed):
    rng = np.random.default_rng(seed)
    machine = random_machine(40, 8, rng, scale=0.2 + 0.15 * seed)
    low, high = bracket_log_z(machine, [chains.draw(machine, 64, 256, rng)], rng)
    assert low < logsumexp(hidden_log_weights(machine)) < high < low + 0.15


def test_annealing_back_from_the_data_brackets_a_mode_that_annealing_misses(monkeypatch):
    monkeypatch.setattr("bornbench.generators.rbm.bracket._MOST_SWEEPS", 250)
    parameters = np.zeros((101, 2))
    parameters[:-1], parameters[-1, 0] = (8, 1), -320
    machine, rng = Machine(parameters, np.full(100, 0.05)), np.random.default_rng(0)
    truth, draws = logsumexp(hidden_log_weights(machine)), chains.draw(machine, 64, 64, rng)
    assert bracket_log_z(machine, [draws], rng)[1] < truth - 10
    low, high = bracket_log_z(machine, [draws, np.ones((64, 100), np.uint8)], rng)
    assert low < truth < high


@pytest.mark.system
def test_tempering_weighs_the_modes_that_chains_cannot_and_balances_them():
    rng, machine = np.random.default_rng(0), stuck_machine(log_odds=1.5)
    joint, logs = tempering.as_mrf(machine), hidden_log_weights(machine)
    rows = rng.integers(2, size=(3, 30), dtype=np.uint8)
    summed = [logsumexp(joint.log_weight(np.c_[np.tile(v, (256, 1)), states(8)])) for v in rows]
    np.testing.assert_allclose(np.diff(summed), np.diff(machine.log_weight(rows)), atol=1e-4)

    assert chains.mixing(machine, rng)[1] > 0.9
    steps = tempering.mixing_steps(machine, rng)
    ones = TrainedRbm(machine=machine, tempering_steps=steps).draw(2001, rng).mean(axis=1) > 0.5
    truth = np.exp(logs[-1] - logsumexp(logs))
    assert abs(ones.mean() - truth) < 4 * np.sqrt(truth * (1 - truth) / 2001)

    machine, data = stuck_machine(log_odds=15), two_modes(4000, rng, n=30)
    tempering.balance_modes(machine, data, steps, rng)
    logs = hidden_log_weights(machine)
    assert abs(np.exp(logs[-1] - logsumexp(logs)) - 0.3) < 0.05


@pytest.mark.system
def test_a_wide_machine_reports_a_likelihood_inside_its_margin(tmp_path):
    rng = np.random.default_rng(0)
    data = two_modes(500, rng, n=26)
    trained = Rbm(hidden=4, train=RbmTraining(steps=1000)).fit(data, data, rng)
    np.savez(tmp_path / "model.npz", **trained.artifacts()["model.npz"])
    loaded = TrainedRbm.load(tmp_path / "model.npz")
    exact = loaded.machine.log_weight(data.rows) - logsumexp(hidden_log_weights(loaded.machine))
    assert abs(loaded.log_probability(data.rows) - exact).max() < loaded.likelihood_margin() < 0.2
    assert trained.converged
    assert loaded.tempering_steps == trained.tempering_steps


def test_training_nears_the_true_likelihood_and_reports_its_curves():
    rng = np.random.default_rng(0)
    train, validation, test = (two_modes(count, rng) for count in (4000, 500, 4000))
    reported = []
    with progress.listening(lambda step, total, values: reported.append(values["validation_loss"])):
        trained = Rbm(hidden=6, train=RbmTraining(steps=2000)).fit(train, validation, rng)
    ones = test.rows.sum(axis=1).astype(float)
    truth = np.log(0.7 * 0.1**ones * 0.9 ** (8 - ones) + 0.3 * 0.9**ones * 0.1 ** (8 - ones))
    assert mean_over_shots(log_probabilities(trained, test.rows), test)[0] > truth.mean() - 0.03
    assert reported == trained.curves["validation_loss"]
    assert trained.n_params == 8 * 6 + 8 + 6


def test_training_stops_when_validation_worsens_and_keeps_the_earlier_model():
    rng = np.random.default_rng(0)
    noise = Bits.of(rng.integers(2, size=(500, 8)))
    model = Rbm(train=RbmTraining(steps=2000, patience=2))
    trained = model.fit(two_modes(500, rng), noise, rng)
    assert trained.metrics["kept_step"] == 0
    assert trained.untrained
    assert len(trained.curves["loss"]) == 3
    assert -mean_over_shots(log_probabilities(trained, noise.rows), noise)[0] == pytest.approx(
        trained.curves["validation_loss"][0]
    )


@pytest.mark.parametrize("n", [8, 30])
@pytest.mark.parametrize(
    ("model", "kind"),
    [(Independent(), TrainedIndependent), (Rbm(hidden=3, train=RbmTraining(steps=2)), TrainedRbm)],
)
def test_a_model_follows_its_seed_and_reloads(model, kind, n, tmp_path):
    data = two_modes(100, np.random.default_rng(0), n)
    first, second = (model.fit(data, data, np.random.default_rng(1)) for _ in range(2))
    np.savez(tmp_path / "model.npz", **second.artifacts()["model.npz"])
    loaded = kind.load(tmp_path / "model.npz")
    draws = [each.draw(64, np.random.default_rng(2)) for each in (first, loaded)]
    np.testing.assert_array_equal(*draws)
    assert draws[0].shape == (64, n)
    np.savez(tmp_path / "other.npz", frequencies=np.array([{}]))
    with pytest.raises(InputError, match="Cannot read"):
        kind.load(tmp_path / "other.npz")


def test_independent_bits_are_smoothed_and_their_parities_exact():
    data, rng = Bits.of([[0, 1, 1], [0, 0, 1]], [3, 6]), np.random.default_rng(0)
    trained = Independent().fit(data, data, rng)
    np.testing.assert_allclose(trained.frequencies, [0.05, 0.35, 0.95])
    p = np.prod(np.where(states(3), trained.frequencies, 1 - trained.frequencies), axis=1)
    np.testing.assert_allclose(trained.log_probability(states(3)), np.log(p))
    signs = (-1.0) ** (states(3) @ states(3).T)
    np.testing.assert_allclose(trained.parities(states(3), 2, rng), [signs @ p] * 2)


def test_what_cannot_be_trained_is_refused(monkeypatch):
    rng = np.random.default_rng(0)
    data = two_modes(50, rng)
    with pytest.raises(InputError, match=r"model\.hidden"):
        Rbm(hidden=10**9).fit(data, data, rng)
    with pytest.raises(InputError, match="lr must be"):
        RbmTraining(lr=0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="device=cpu"):
        Rbm(device="cuda").fit(data, data, rng)
