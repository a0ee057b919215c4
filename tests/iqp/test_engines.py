from itertools import combinations

import numpy as np
import pytest

from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.iqp import Estimator, ExactEngine, GateSet, Loss, engine_for, start_from_data
from bornbench.iqp.devices import Device, TorchDevice

BANDWIDTHS = 0.7, 1.3


@pytest.fixture(params=["numba", "torch", "cuda"])
def device(request):
    if request.param == "numba":
        return Device()
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    return TorchDevice("cuda" if request.param == "cuda" else "cpu")


def rng(seed=0):
    return np.random.default_rng(seed)


def states(n):
    return (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.uint8)


def listed(gates):
    return [tuple(qubit for qubit in row if qubit >= 0) for row in gates.subsets.tolist()]


def by_matrices(gates, angles):
    bits = states(gates.n).astype(int)
    signs = [np.prod(1 - 2 * bits[:, list(subset)], axis=1) for subset in listed(gates)]
    return abs((-1.0) ** (bits @ bits.T) @ np.exp(1j * (angles @ signs)) / len(bits)) ** 2


def weighted_data(n):
    return Bits.of(rng(1).random((9, n)) < 0.3, [1, 1, 2, 3, 1, 7, 1, 4, 1])


GATE_SETS = {
    "singles": GateSet.up_to_weight(3, 1),
    "pairs": GateSet.up_to_weight(6, 2),
    "every gate": GateSet.up_to_weight(5, 5, empty=True),
    "random": GateSet.random(8, 20, 4, rng()),
    "few edges": GateSet.on_edges(9, [(0, 5), (8, 5)]),
}
each_gate_set = pytest.mark.parametrize("gates", GATE_SETS.values(), ids=GATE_SETS)


@pytest.mark.parametrize(("n", "weight"), [(1, 1), (4, 9), (7, 3), (30, 2)])
def test_gates_come_by_weight_and_then_lexicographically(n, weight):
    wanted = [each for size in range(weight + 1) for each in combinations(range(n), size)]
    assert listed(GateSet.up_to_weight(n, weight, empty=True)) == wanted
    assert listed(GateSet.up_to_weight(n, weight)) == wanted[1:]
    assert listed(GateSet.of(n, [each[::-1] for each in reversed(wanted)])) == wanted


@pytest.mark.parametrize(("n", "count"), [(6, 41), (16, 300), (784, 500)])
def test_random_gates_are_distinct(n, count):
    gates = GateSet.random(n, count, 3, rng())
    assert len(set(listed(gates))) == count
    assert gates.weights.min() >= 1
    assert gates.weights.max() == 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GateSet.up_to_weight(784, 3), "Lower max_weight"),
        (lambda: GateSet.random(16, 150, 2, rng()), "only 136"),
        (lambda: GateSet.on_edges(3, [(0, 3)]), "no qubit 3"),
        (lambda: ExactEngine(GateSet(2, np.array([[0, 1], [0, 1]]))), "listed twice"),
        (lambda: Estimator(GateSet(2, np.array([[0, 1], [0, 1]]))), "listed twice"),
        (lambda: ExactEngine(GateSet.up_to_weight(27, 1)), "up to 26"),
        (lambda: ExactEngine(GATE_SETS["singles"]).probabilities([0.1]), "as many angles"),
        (lambda: ExactEngine(GATE_SETS["singles"]).kl(np.ones(8)), "sum to 1"),
        (lambda: Estimator(GATE_SETS["singles"], masks=10**9), "can each be up to"),
        (lambda: start_from_data(GATE_SETS["singles"], weighted_data(4), rng()), "has 4 bits"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="no CUDA GPU"):
        engine_for(GATE_SETS["pairs"], "cuda")


def test_the_engine_is_chosen_by_size():
    assert isinstance(engine_for(GateSet.up_to_weight(12, 2)), ExactEngine)
    assert isinstance(engine_for(GateSet.up_to_weight(23, 2)), Estimator)


@each_gate_set
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_probabilities_match_matrices(gates, device, dtype, tolerance):
    angles = rng().normal(0, 2, len(gates))
    found = ExactEngine(gates, device, dtype).probabilities(angles)
    np.testing.assert_allclose(found, by_matrices(gates, angles), rtol=0, atol=tolerance)


def test_both_engines_match_aer():
    from bornbench.backends import Aer

    gates = GateSet.random(11, 60, 4, rng())
    angles, masks = rng().normal(0, 0.2, 60), (rng(2).random((40, 11)) < 0.25).view(np.uint8)
    truth = Aer().probabilities(gates.circuit(angles))
    np.testing.assert_allclose(ExactEngine(gates).probabilities(angles), truth, atol=1e-6)
    parities = (-1.0) ** (masks @ states(11).T) @ truth
    assert_unbiased(Estimator(gates).parities(angles, masks, 200, rng(3)), parities)
    exact = ExactEngine(gates).parities(angles, masks, 1, rng())
    np.testing.assert_allclose(exact, [parities], atol=1e-5)


def gaussian_kernel(left, right):
    distances = (left[:, None] != right).sum(axis=2)
    return np.mean([np.exp(-distances / (2 * sigma**2)) for sigma in BANDWIDTHS], axis=0)


def mmd_by_kernel(model, data):
    every, shots = states(data.n), np.repeat(data.rows, data.counts, axis=0)
    within = (gaussian_kernel(shots, shots).sum() - len(shots)) / (len(shots) * (len(shots) - 1))
    across = model @ gaussian_kernel(every, shots).mean(axis=1)
    return model @ gaussian_kernel(every, every) @ model - 2 * across + within


@pytest.mark.parametrize("name", ["mmd", "kl", "dense kl", "hellinger", "own", "own spectral"])
def test_exact_losses_and_gradients(device, name):
    gates, data = GateSet.up_to_weight(7, 3), weighted_data(7)
    engine, sparse = ExactEngine(gates, device, np.float64), data.histogram()
    dense = np.r_[0, rng().dirichlet(np.ones(127))]
    fixed, signs = device.put(dense), (-1.0) ** (states(7) @ states(7).T)

    def linear(values):
        return float(values @ fixed), fixed

    def kl_from(target):
        return lambda q: target[target > 0] @ np.log((target / q)[target > 0])

    loss, by_hand = {
        "mmd": (None, lambda q: mmd_by_kernel(q, data)),
        "kl": (engine.kl(sparse), kl_from(sparse)),
        "dense kl": (engine.kl(dense), kl_from(dense)),
        "hellinger": (engine.hellinger(sparse), lambda q: 1 - np.sqrt(q * sparse).sum()),
        "own": (Loss(linear), lambda q: q @ dense),
        "own spectral": (Loss(linear, "coefficients"), lambda q: dense @ signs @ q),
    }[name]
    objective = engine.objective(loss) if loss else engine.mmd_objective(data, BANDWIDTHS, rng())
    angles, direction = rng(2).normal(0, 0.3, (2, len(gates)))
    objective(direction)  # nothing may be left over from an earlier call
    value, gradient = objective(angles)
    low, middle, high = (
        by_hand(by_matrices(gates, angles + step * direction)) for step in (-1e-6, 0, 1e-6)
    )
    assert value == pytest.approx(middle, rel=1e-6)
    assert gradient @ direction == pytest.approx((high - low) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("name", ["mmd", "kl", "hellinger"])
def test_single_precision_follows_double(device, name):
    gates = GateSet.up_to_weight(16, 3)
    angles, target = rng().normal(0, 0.02, len(gates)), rng().dirichlet(np.ones(2**16))
    arguments = (target, 0.1 ** np.arange(17)) if name == "mmd" else (target,)
    single, double = (
        engine.loss_and_gradient(angles, getattr(engine, name)(*arguments))
        for engine in (ExactEngine(gates, device), ExactEngine(gates, dtype=np.float64))
    )
    assert single[0] == pytest.approx(double[0], rel=1e-4)
    assert np.linalg.norm(single[1] - double[1]) < 1e-2 * np.linalg.norm(double[1])


def assert_unbiased(estimates, truth):
    errors = np.std(estimates, axis=0, ddof=1) / np.sqrt(len(estimates))
    assert np.all(abs(np.mean(estimates, axis=0) - truth) <= 4.5 * errors + 1e-6)


@each_gate_set
def test_the_estimator_is_unbiased_even_with_three_samples(gates):
    angles, data = rng().normal(0, 0.3, len(gates)), weighted_data(gates.n)
    exact = ExactEngine(gates, dtype=np.float64).mmd_objective(data, BANDWIDTHS, rng())
    objective = Estimator(gates, masks=30, samples=3).mmd_objective(data, BANDWIDTHS, rng(2))
    assert_unbiased([np.hstack(objective(angles)) for _ in range(1500)], np.hstack(exact(angles)))


@each_gate_set
def test_estimates_agree_across_devices_and_blocks_and_with_finite_differences(gates, device):
    data, (angles, direction) = weighted_data(gates.n), rng().normal(0, 0.3, (2, len(gates)))
    device.block_cells = 7 * 50

    def estimate(at, on):
        return Estimator(gates, on, 40, 50).mmd_objective(data, BANDWIDTHS, rng(2))(at)

    found = estimate(angles, device)
    np.testing.assert_allclose(np.hstack(found), np.hstack(estimate(angles, "cpu")), atol=1e-5)
    low, high = (estimate(angles + step * direction, device)[0] for step in (-2e-3, 2e-3))
    assert found[1] @ direction == pytest.approx((high - low) / 4e-3, abs=2e-4)


def test_a_wide_circuit_has_the_closed_form_means(device):
    gates = GateSet.up_to_weight(200, 2)
    angles = rng().normal(0, 0.03, len(gates))
    truth = [
        np.cos(2 * angles[(gates.subsets == qubit).any(axis=1)]).prod() for qubit in range(200)
    ]
    assert_unbiased(Estimator(gates, device).parities(angles, np.eye(200), 200, rng(1)), truth)


@pytest.mark.parametrize("gates", [GateSet.up_to_weight(5, 2), GateSet.on_edges(12, [(0, 1)])])
def test_the_start_follows_the_weighted_data(gates):
    data = weighted_data(gates.n)
    product = ExactEngine(gates).probabilities(start_from_data(gates, data, rng(), 0, 0))
    np.testing.assert_allclose(product @ states(gates.n), data.means, atol=1e-6)
    covariance = np.cov(1 - 2.0 * data.rows.T, fweights=data.counts, bias=True)
    wanted = covariance[*gates.subsets[gates.n :].T]
    found = start_from_data(gates, data, rng(), 0.1, 0)[gates.n :]
    assert found.any()
    np.testing.assert_allclose(found, wanted * (found @ wanted) / (wanted @ wanted), atol=1e-6)
