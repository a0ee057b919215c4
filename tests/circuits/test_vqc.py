from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pytest

from bornbench import progress
from bornbench.backends import Aer, Native
from bornbench.circuits.ansatz import Clique, Full, Layers, Linear, Random
from bornbench.circuits.losses import LossName, make_loss
from bornbench.circuits.simulator import Simulator
from bornbench.circuits.vqc import VqcTraining, parameter_shift, train_vqc
from bornbench.errors import InputError
from bornbench.metrics.distances import fidelity
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.enumeration import probabilities
from bornbench.optimizers import minimize
from oracles import all_states, brute_force, random_model

LOSSES = get_args(LossName)


def random_circuit(n, depth, seed=0):
    """CX gates in any order and either direction."""
    rng = np.random.default_rng(seed)
    pairs = [tuple(rng.choice(n, 2, replace=False).tolist()) for _ in range(2 * n - 2)]
    return Layers(n, depth, tuple(pairs)), rng.uniform(-np.pi, np.pi, n * depth)


def by_definition(name, q, model):
    p, x = brute_force(model)[0], all_states(model)
    events = np.column_stack([x, *(x[:, i] * x[:, j] for i, j in model.edges)])
    return {
        "infidelity": 1 - np.sqrt(p * q).sum() ** 2,
        "kl": q @ np.log(q / (p + 1e-12)),
        "forward_kl": p @ np.log((p + 1e-12) / (q + 1e-12)),
        "squared_error": ((q - p) ** 2).sum(),
        "marginals": (((q - p) @ events) ** 2).sum(),
    }[name]


def trained_fidelity(model, ansatz, backend=None, **settings):
    trained = train_vqc(model, ansatz, VqcTraining(**settings), backend)
    assert np.isfinite([trained.descent.losses, trained.descent.gradient_norms]).all()
    return fidelity(Native().probabilities(trained.circuit), brute_force(model)[0])


@pytest.mark.parametrize("n, depth", [(1, 2), (2, 1), (3, 4), (4, 3), (7, 2), (15, 3), (18, 2)])
def test_the_simulator_agrees_with_aer(n, depth):
    layers, angles = random_circuit(n, depth)
    expected = Aer().probabilities(layers.circuit(angles))
    np.testing.assert_allclose(Simulator(layers).probabilities(angles), expected, atol=1e-14)


@pytest.mark.parametrize("n, depth", [(1, 2), (3, 1), (4, 4), (5, 3)])
@pytest.mark.parametrize("name", LOSSES)
def test_both_gradients_agree_with_finite_differences(name, n, depth):
    model, (layers, angles) = random_model(n, [2] * n, zeros=0.3), random_circuit(n, depth)

    def value(point):
        return by_definition(name, Native().probabilities(layers.circuit(point)), model)

    steps = 1e-6 * np.eye(len(angles))
    expected = [(value(angles + step) - value(angles - step)) / 2e-6 for step in steps]
    loss = make_loss(name, brute_force(model)[0], model.edges)
    shift = parameter_shift(layers, loss, Native(), None, np.random.default_rng(0))
    for found, gradient in Simulator(layers).loss_and_gradient(angles, loss), shift(angles):
        assert found == pytest.approx(value(angles), abs=1e-8)
        np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("n, backend", [(5, Aer()), (15, Native()), (17, Native())])
def test_the_shift_rule_equals_the_adjoint_on_aer_and_past_one_cache_block(n, backend):
    (layers, angles), rng = random_circuit(n, 3), np.random.default_rng(0)
    loss = make_loss("kl", rng.dirichlet(np.ones(2**n)), np.empty((0, 2), int))
    found = parameter_shift(layers, loss, backend, None, rng)(angles)[1]
    expected = Simulator(layers).loss_and_gradient(angles, loss)[1]
    np.testing.assert_allclose(found, expected, atol=1e-11)


def test_shots_give_a_noisy_but_unbiased_gradient_of_the_squared_error():
    model, (layers, angles) = random_model(0, [2] * 3), random_circuit(3, 2)
    loss = make_loss("squared_error", brute_force(model)[0], model.edges, 100)
    noisy = parameter_shift(layers, loss, Native(), 100, np.random.default_rng(0))
    gradients = np.array([noisy(angles)[1] for _ in range(400)])
    error = gradients.std(axis=0) / 20
    exact = Simulator(layers).loss_and_gradient(angles, loss)[1]
    assert error.min() > 1e-5
    assert (np.abs(gradients.mean(axis=0) - exact) < 5 * error).all()


@pytest.mark.parametrize("shots", [None, 500])
@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_trains_with_zeros_and_evidence(name, shots):
    equal = np.where(np.eye(2), 0, -np.inf)
    model = MRF.from_factors([2] * 3, [((0, 1), equal), ((0,), [0.0, 0.4])]).given({2: 1})
    # A plug-in reverse KL punishes every stray shot, and may settle on one of the two states.
    least = 0.55 if (name, shots) == ("kl", 500) else 0.97
    assert trained_fidelity(model, Clique(depth=2), loss=name, shots=shots) > least


def test_one_start_finds_a_target_far_from_all_zeros():
    model = random_mrf("chain", 12).given(dict.fromkeys(range(10), 1))
    assert trained_fidelity(model, Linear(), restarts=1) > 0.999


def test_every_circuit_goes_to_the_chosen_back_end():
    sent = []

    @dataclass(frozen=True, kw_only=True)
    class Watched(Native):
        def distributions(self, circuits, shots, rng):
            for circuit in circuits:
                sent.append(shots)
                yield from super().distributions([circuit], shots, rng)

    train = VqcTraining(steps=2, restarts=1, shots=50)
    train_vqc(random_mrf("chain", 3), Linear(depth=2), train, Watched())
    assert sent == [50] * 3 * (2 * 6 + 1)


def test_where_the_gates_go():
    model, rng = random_mrf("erdos_renyi", 8), np.random.default_rng(0)
    linear, clique, full, random = (
        ansatz().layers(model, rng).pairs for ansatz in (Linear, Clique, Full, Random)
    )
    assert linear == tuple((i, i + 1) for i in range(7))
    assert np.array_equal(clique, model.edges)
    assert full == tuple((i, j) for i in range(8) for j in range(i + 1, 8))
    assert len(set(random) & set(full)) == len(clique) and random != clique
    assert Layers(8, 3, linear).circuit(np.zeros(24)).cx_count == 14


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: Linear(depth=0), "depth"),
        (lambda: Layers(3, 2, ((0, 3),)), "0 to 2"),
        (lambda: Layers(3, 2, ((1, 1),)), "different"),
        (lambda: VqcTraining(restarts=0), "restarts"),
        (lambda: VqcTraining(steps=-1), "steps"),
        (lambda: VqcTraining(lr=0), "lr"),
        (lambda: VqcTraining(loss="mmd"), "infidelity"),
        (lambda: VqcTraining(shots=0), "shots"),
        (lambda: VqcTraining(shots=9, optimizer="lbfgs"), "adam"),
        (lambda: VqcTraining(shots=9, gradient="adjoint"), "parameter_shift"),
        (lambda: VqcTraining(gradient="adjoint").on(Aer(), 4), "no adjoint"),
        (lambda: train_vqc(random_mrf("chain", 27), Linear()), "26"),
        (lambda: train_vqc(random_model(0, [2, 3]), Linear()), "binary"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def wells(x):
    return float(((x**2 - 1) ** 2 + 0.3 * x).sum()), 4 * x * (x**2 - 1) + 0.3


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "lbfgs"])
def test_a_descent_ends_in_its_well_with_its_curves(optimizer):
    start = np.array([-0.5])
    best = minimize(wells, start, optimizer=optimizer, steps=300)
    assert best.parameters == pytest.approx(np.roots([4, 0, -4, 0.3]).min(), abs=1e-4)
    assert (best.losses[0], best.loss) == (wells(start)[0], wells(best.parameters)[0])
    assert best.gradient_norms[-1] == abs(wells(best.parameters)[1][0])


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("steps", [0, 1, 3])
def test_steps_are_counted(optimizer, steps):
    start = np.array([0.5, -2.0])
    assert len(minimize(wells, start, optimizer=optimizer, steps=steps).losses) == steps + 1


@pytest.mark.parametrize("gradient", ["adjoint", "parameter_shift"])
@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_a_budget_is_spent_to_the_last_gradient_on_as_many_starts_as_it_buys(gradient, optimizer):
    train = VqcTraining(gradient=gradient, optimizer=optimizer, steps=5, budget=45)
    trained = train_vqc(random_mrf("chain", 3), Linear(depth=2), train)
    assert trained.gradients == 45
    assert trained.starts == 8 if optimizer == "adam" else 3 <= trained.starts <= 8
    capped = train_vqc(random_mrf("chain", 3), Linear(depth=2), replace(train, restarts=2))
    assert capped.starts == 2


@pytest.mark.parametrize("budget", [None, 100])
@pytest.mark.parametrize("loss", ["infidelity", "kl"])
def test_the_reported_curve_ends_at_the_infidelity_whatever_the_loss(loss, budget):
    model, reported = random_mrf("erdos_renyi", 6), []
    with progress.listening(lambda *report: reported.append(report)):
        trained = train_vqc(model, Clique(), VqcTraining(loss=loss, restarts=8, budget=budget))
    steps = [step for step, _, _ in reported]
    assert steps == sorted(set(steps))
    step, total, values = reported[-1]
    output = Simulator(trained.layers).probabilities(trained.angles)
    assert step == total
    assert values["best_infidelity"] == pytest.approx(1 - fidelity(output, probabilities(model)))
