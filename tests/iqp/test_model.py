import numpy as np
import pytest
from scipy.special import rel_entr

from bornbench import progress
from bornbench.backends import Aer, AerMps, Native
from bornbench.data.bits import Bits
from bornbench.data.circuit_shots import IqpCircuit
from bornbench.errors import InputError
from bornbench.generators.independent import Independent
from bornbench.generators.iqp import Iqp, IqpOnGraph, TrainedIqp
from bornbench.iqp import ExactEngine, GateSet
from bornbench.iqp.training import IqpTraining
from bornbench.metrics.held_out import log_probabilities, mean_over_shots, mmd2, model_parities
from bornbench.metrics.parities import choose_masks
from bornbench.mmd import default_bandwidths
from bornbench.mrf import RandomGraph
from bornbench.optimizers import minimize


def rng(seed=0):
    return np.random.default_rng(seed)


def twins(n):
    """Train, validation and test shots, in which bits 2k and 2k + 1 nearly always agree."""
    rows = np.repeat(rng().random((3000, n // 2)) < 0.3, 2, axis=1)
    return Bits.of(rows ^ (rng(1).random(rows.shape) < 0.02)).split([0.6, 0.2, 0.2], rng(2))


def share_of_independent(model, train, validation, test):
    masks = choose_masks(train.n, default_bandwidths(train.n), rng())
    ours, control = (
        mmd2(model_parities(fitted, masks, 2048, rng())[0], test, masks, rng()).value
        for fitted in (each.fit(train, validation, rng()) for each in (model, Independent()))
    )
    return ours / control


@pytest.mark.parametrize(
    ("n", "settings"),
    [
        (6, {}),
        (6, {"loss": "kl"}),
        (6, {"loss": "hellinger"}),
        (6, {"optimizer": "lbfgs"}),
        (30, {"masks": 500, "samples": 64, "steps": 1000}),
    ],
)
def test_it_learns_correlations(n, settings):
    model = Iqp(max_weight=2 if n > 6 else None, train=IqpTraining(**{"steps": 200} | settings))
    assert share_of_independent(model, *twins(n)) < 0.3


@pytest.mark.system
def test_on_blobs_mmd_beats_independent_bits_tenfold_and_the_default_is_likelier(public_data):
    train, test = (
        Bits.of(np.loadtxt(public_data / f"bits/16_spins_8_blobs_{part}.csv", delimiter=","))
        for part in ("train", "test")
    )
    parts = train.split([0.9, 0.1], rng())
    assert share_of_independent(Iqp(train=IqpTraining(loss="mmd")), *parts, test) < 0.1
    logs = log_probabilities(Iqp().fit(*parts, rng()), test.rows)
    assert mean_over_shots(logs, test)[0] > -5.8  # -6.10 when trained by MMD


def test_it_keeps_the_angles_that_did_best_on_validation_data():
    train, validation = twins(6)[0], Bits.of(rng().random((500, 6)) < 0.3)
    reports = []
    with progress.listening(lambda *report: reports.append(report)):
        model = Iqp(max_weight=6, train=IqpTraining(loss="mmd", steps=90, restarts=2))
        fitted = model.fit(train, validation, rng())
    validate = ExactEngine(fitted.gates).mmd_objective(validation, default_bandwidths(6), rng())
    curve = fitted.curves["validation_loss"]
    assert (
        validate(fitted.angles)[0] == min(curve) == curve[fitted.metrics["best_step"]] < curve[-1]
    )
    assert [step for step, _, values in reports if "loss" in values] == list(
        range(153)
    )  # 31 + 31 + 91
    assert {total for _, total, _ in reports} == {152}


def test_hopping_finds_the_circuit_that_made_the_data():
    source = IqpCircuit(n=12, rows=3000, seed=1)
    truth = Native().probabilities(source.circuit())
    train, validation = source.load().split([0.9, 0.1], rng())
    fitted = Iqp().fit(train, validation, rng())
    assert (fitted.metrics["max_weight"], fitted.metrics["loss_is_kl"]) == (2, 1)
    assert not fitted.untrained
    # An efficient estimate is off by parameters / 2 shots = 0.014 nats, give or take 0.002.
    assert rel_entr(truth, fitted.distribution()).sum() < 0.03


def test_validation_data_chooses_a_weight_that_can_hold_the_data():
    rows = np.repeat(rng().random((2000, 2)) < 0.3, 3, axis=1) ^ (rng(1).random((2000, 6)) < 0.01)
    parts = Bits.of(rows).split([0.8, 0.2], rng())
    chosen, pairs = (
        Iqp(max_weight=weight, train=IqpTraining(steps=200)).fit(*parts, rng())
        for weight in (None, 2)
    )
    assert chosen.metrics["max_weight"] > pairs.metrics["max_weight"] == 2
    assert min(chosen.curves["validation_loss"]) < min(pairs.curves["validation_loss"]) - 0.05


def test_a_saved_model_is_sampled_and_exported(tmp_path):
    from qiskit import qasm3
    from qiskit.quantum_info import Statevector

    model = Iqp(random_gates=20, max_weight=3, train=IqpTraining(steps=20))
    fitted = model.fit(*twins(6)[:2], rng())
    truth = ExactEngine(fitted.gates, dtype=np.float64).probabilities(fitted.angles)
    fitted.save(tmp_path / "model.npz")
    for backend in None, Aer():
        loaded = TrainedIqp.load(tmp_path / "model.npz", backend)
        np.testing.assert_allclose(loaded.distribution(), truth, atol=1e-12)
        found = Bits.of(loaded.draw(20_000, rng())).histogram()
        assert np.all(abs(found - truth) < 4.5 * np.sqrt(truth / 20_000) + 1e-4)
    circuit = qasm3.loads(fitted.artifacts()["circuit.qasm"])
    circuit.remove_final_measurements()
    np.testing.assert_allclose(Statevector(circuit).probabilities(), truth, atol=1e-12)


def test_a_wide_chain_is_sampled_as_a_matrix_product_state_and_matches_the_estimator():
    gates = GateSet.on_edges(30, [(qubit, qubit + 1) for qubit in range(29)])
    parts = {"gates": gates, "angles": rng().normal(0, 0.4, len(gates))}
    native, mps = TrainedIqp(**parts), TrainedIqp(**parts, backend=AerMps())
    assert native.draw(1, rng()) is native.distribution() is None
    assert mps.parities(np.eye(30), 2, rng()) is None
    estimated = native.parities(np.eye(30), 200, rng()).mean(axis=0)
    assert abs(1 - 2 * mps.draw(2000, rng()).mean(axis=0) - estimated).max() < 4.5 / 2000**0.5


def test_gates_on_a_graph():
    model = IqpOnGraph(graph=RandomGraph(family="chain", n=6), train=IqpTraining(steps=2))
    gates = model.fit(*twins(6)[:2], rng()).gates
    assert gates.subsets[6:].tolist() == [[qubit, qubit + 1] for qubit in range(5)]
    with pytest.raises(InputError, match="Set n=8"):
        model.fit(*twins(8)[:2], rng())


def test_refusals(tmp_path):
    with pytest.raises(InputError, match="up to 26 qubits, not 30"):
        Iqp(train=IqpTraining(loss="kl")).fit(*twins(30)[:2], rng())
    with pytest.raises(InputError, match="up to 28 qubits"):
        Iqp(backend=Aer()).fit(*twins(30)[:2], rng())
    with pytest.raises(InputError, match="estimator takes only"):
        IqpTraining(engine="estimator", optimizer="lbfgs")
    with pytest.raises(InputError, match="hopping needs"):
        IqpTraining(loss="mmd", hops=5)
    np.savez(tmp_path / "other.npz", n=2, subsets=[[0.5]], angles=[0.1])
    with pytest.raises(InputError, match="not an IQP model"):
        TrainedIqp.load(tmp_path / "other.npz")


def test_annealed_adam_matches_torch():
    import torch

    start = rng().normal(size=(3, 2))
    leaf = torch.tensor(start, requires_grad=True)
    adam = torch.optim.Adam([leaf], lr=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 20)
    for _ in range(20):
        leaf.grad = leaf.detach() ** 3
        adam.step()
        schedule.step()
    ours = minimize(lambda x: (0.0, x**3), start, optimizer="adam", steps=20, lr=0.1, anneal=True)
    np.testing.assert_allclose(ours.parameters, leaf.detach(), atol=1e-10)
