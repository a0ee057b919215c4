from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from bluequbit_service import TOKEN, Service
from bornbench.backends import Aer, Backend, BlueQubit, Native
from bornbench.circuits.ansatz import Linear
from bornbench.circuits.vqc import VqcTraining, train_vqc
from bornbench.errors import InputError
from bornbench.experiments.entanglement import Entanglement
from bornbench.experiments.entanglement_as_published import EntanglementAsPublished
from bornbench.mrf import MRF, RandomGraph, random_mrf
from bornbench.samplers import Vqc
from oracles import all_states, brute_force, random_model


@dataclass
class Given:
    model: MRF

    def build(self):
        return self.model


@dataclass(frozen=True, kw_only=True)
class ShotsOnly(Native):
    max_exact_qubits: ClassVar[int] = 0


@pytest.mark.parametrize("n, least", [(8, 0.99), (10, 0.975), (12, 0.975)])
def test_the_defaults_train_well(n, least):
    result = Entanglement(RandomGraph("erdos_renyi", n)).run()
    assert result.metrics["fidelity"] >= least
    assert result.curves["loss"][-1] == pytest.approx(1 - result.metrics["fidelity"])


@pytest.mark.parametrize(
    "n, untrained, published, corrected",
    [(8, 0.333, 0.306, 0.783), (10, 0.245, 0.210, 0.656), (12, 0.191, 0.165, 0.631)],
)
def test_the_published_figures_come_from_the_gradient_alone(n, untrained, published, corrected):
    graph = RandomGraph("erdos_renyi", n)
    faulty = EntanglementAsPublished(graph).run()
    assert faulty.metrics["fidelity_initial"] == pytest.approx(untrained, abs=5e-4)
    assert faulty.metrics["fidelity"] == pytest.approx(published, abs=5e-4)
    assert faulty.notes[0].startswith("Faulty")
    same = VqcTraining(loss="kl", optimizer="sgd", lr=0.03, steps=30, restarts=1)
    true = Entanglement(graph, train=same).run()
    assert true.metrics["fidelity"] == pytest.approx(corrected, abs=5e-4)


def test_the_metrics_describe_the_exported_circuit():
    from qiskit import qasm3
    from qiskit.quantum_info import Statevector

    model = random_model(2, [2] * 5, zeros=0.7).given({3: 1})
    result = Entanglement(Given(model), Linear(depth=2), train=VqcTraining(steps=3)).run()
    circuit = qasm3.loads(result.artifacts["circuit.qasm"]).remove_final_measurements(inplace=False)
    q, p = Statevector(circuit).probabilities(), brute_force(model)[0]
    kept = q[p > 0] / q[p > 0].sum()
    expected = {
        "fidelity": np.sqrt(p * q).sum() ** 2,
        "kl": kept @ np.log(kept / p[p > 0]),
        "impossible_mass": q[p == 0].sum(),
        "tv": np.abs(p - q).sum() / 2,
        "marginal_mae": np.abs((p - q) @ all_states(model))[[0, 1, 2, 4]].mean(),
        "n_params": circuit.count_ops()["ry"],
        "cx_count": circuit.count_ops()["cx"],
        "compression": 2**4 / 10,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    angles = [[g.params[0] for g in circuit.data if g.qubits == (one,)] for one in circuit.qubits]
    assert result.artifacts["angles.npz"]["angles"].T.tolist() == angles


def test_the_product_start_is_reported_as_a_control():
    graph = RandomGraph("erdos_renyi", 8)
    untrained = Entanglement(graph, train=VqcTraining(steps=0, restarts=2)).run().metrics
    trained = Entanglement(graph, train=VqcTraining(restarts=1)).run().metrics
    assert trained["fidelity_product"] == pytest.approx(untrained["fidelity"])
    p, grid = brute_force(graph.build())[0], all_states(graph.build())
    product = np.where(grid, p @ grid, 1 - p @ grid).prod(axis=1)
    assert trained["fidelity_product"] == pytest.approx(np.sqrt(p * product).sum() ** 2, abs=0.03)


def test_a_state_too_unlikely_to_hold_is_not_impossible():
    model = MRF.from_pairwise([0, 0], [(0, 1)], [500], spins=True)
    result = Entanglement(Given(model), Linear(depth=1), train=VqcTraining(steps=0)).run()
    first, second = np.sin(result.artifacts["angles.npz"]["angles"][0] / 2) ** 2
    q = np.outer([1 - first, first], [1 - second, second]).ravel()
    assert result.metrics["kl"] == pytest.approx(q @ (np.log(2 * q) + np.array([0, 1000, 1000, 0])))
    assert (result.metrics["impossible_mass"], result.notes) == (0, [])


def test_line_searches_stop_at_the_number_of_gradients_that_was_priced(monkeypatch):
    model, train = random_mrf("chain", 3), VqcTraining(gradient="parameter_shift", restarts=1)
    free = train_vqc(model, Linear(depth=2), train).descent
    monkeypatch.setattr(VqcTraining, "most_gradients", 5)
    cut = train_vqc(model, Linear(depth=2), train)
    steps = len(cut.descent.losses)
    assert cut.gradients == 5
    assert 1 < steps < len(free.losses)
    assert cut.descent.curves == {name: curve[:steps] for name, curve in free.curves.items()}


def test_aer_trains_to_the_same_circuit():
    graph, train = RandomGraph("chain", 3), VqcTraining(steps=4, restarts=1)
    native, aer = (Entanglement(graph, Linear(depth=2), b, train).run() for b in (Native(), Aer()))
    assert aer.curves["loss"] == pytest.approx(native.curves["loss"], abs=1e-8)
    assert aer.metrics["circuits"] == 13 * aer.metrics["gradients"]


def test_bluequbit_gets_the_circuits_that_are_counted(monkeypatch):
    graph, ansatz = RandomGraph("chain", 2), Linear(depth=1)
    train = VqcTraining(optimizer="sgd", steps=1, restarts=1)
    with Service() as service:
        monkeypatch.setenv("BLUEQUBIT_MAIN_ENDPOINT", f"{service.address}/api/v1")
        monkeypatch.setenv("BLUEQUBIT_API_TOKEN", TOKEN)
        monkeypatch.setenv("BLUEQUBIT_TESTING", "1")
        remote = Entanglement(graph, ansatz, BlueQubit(), train).run().metrics
    native = Entanglement(graph, ansatz, Native(), train).run().metrics
    assert remote["fidelity"] == pytest.approx(native["fidelity"], abs=1e-6)
    assert len(service.jobs) >= remote["circuits"] == 10


def test_a_back_end_with_only_shots_needs_them_and_is_scored_beside_a_floor():
    graph = RandomGraph("chain", 3)
    with pytest.raises(InputError, match=r"train\.shots"):
        Entanglement(graph, backend=ShotsOnly())
    with pytest.raises(InputError, match=r"train\.shots"):
        Vqc(backend=ShotsOnly())
    train = VqcTraining(shots=1000, steps=30, restarts=1)
    found = Entanglement(graph, Linear(depth=2), ShotsOnly(), train).run().metrics
    assert found["fidelity_initial"] < 0.95 < found["fidelity"]
    assert 0.99 < found["fidelity_floor"] < 1


def test_the_sampler_leaves_warming_up_to_its_back_end_but_takes_its_shots_there():
    prepared = []

    @dataclass(frozen=True, kw_only=True)
    class Paid(Aer):
        def warm_up(self):
            pass

        def distributions(self, circuits, shots, rng):
            prepared.append("training")
            return super().distributions(circuits, shots, rng)

        def prepare(self, circuit):
            prepared.append("shots")
            return super().prepare(circuit)

    sampler = Vqc(backend=Paid(), train=VqcTraining(steps=0, restarts=1), draws=5)
    sampler.warm_up()
    assert not prepared
    sampler.sample(random_mrf("chain", 2), np.random.default_rng(0))
    assert prepared == ["training", "shots"]


def test_the_published_training_does_not_ask_for_shots_that_it_cannot_take():
    with pytest.raises(InputError, match=r"needs exact probabilities\. Use backend=native\.$"):
        EntanglementAsPublished(RandomGraph("chain", 3), backend=Backend())
