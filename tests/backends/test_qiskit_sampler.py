"""backend=qiskit, on samplers that run in this process."""

import traceback

import numpy as np
import pytest
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_aer.primitives import SamplerV2

from bornbench.backends import QiskitSampler
from bornbench.circuits import Circuit, Gate
from bornbench.circuits.vqc import VqcTraining
from bornbench.errors import InputError
from bornbench.experiments.ess import Ess
from bornbench.harness.config.parts import Resolver
from bornbench.mrf import RandomGraph
from bornbench.samplers import Amplitude, Qcgm, Vqc
from bornbench.testing import check_backend

AER = {"_target_": "qiskit_aer.primitives.SamplerV2", "seed": 0}


def line(n=5):
    edges = [pair for a in range(n - 1) for pair in ([a, a + 1], [a + 1, a])]
    return GenericBackendV2(n, coupling_map=edges, seed=0)


class Recording(StatevectorSampler):
    def __init__(self):
        super().__init__(seed=np.random.default_rng(0))
        self.jobs = []

    def run(self, pubs, *, shots=None):
        self.jobs.append(pubs)
        return super().run(pubs, shots=shots)


@pytest.mark.parametrize("mitigation", [False, "twirling"])
def test_routed_circuits_keep_the_contract_and_use_only_the_targets_gates(mitigation):
    sampler, target = Recording(), line().target
    backend = QiskitSampler(
        sampler=sampler, target=target, mitigation=mitigation, twirl_instances=3
    )
    check_backend(backend, shots=1000)
    assert [len(pubs) for pubs in sampler.jobs] == [3 if mitigation else 1] * 2
    for program, values in sampler.jobs[1]:
        assert len(values) == 3
        for step in program.data:
            qubits = tuple(program.find_bit(qubit).index for qubit in step.qubits)
            assert step.name == "barrier" or target.instruction_supported(step.name, qubits)


@pytest.mark.parametrize("mitigation", ["readout", True])
def test_calibration_finds_uneven_readout_errors_and_twirling_evens_them(mitigation):
    noise = NoiseModel()
    noise.add_readout_error(ReadoutError([[1, 0], [0.3, 0.7]]), [1])
    node = AER | {"options": {"backend_options": {"noise_model": noise}}}
    backend, rng = QiskitSampler(sampler=node, mitigation=mitigation), np.random.default_rng(0)
    circuit = Circuit(2, [Gate("x", (1,))])
    expected = [0.15, 0.15] if backend.twirls else [0, 0.3]
    np.testing.assert_allclose(backend.calibrate(circuit, rng), [[0, 0], expected], atol=0.03)
    misread = 1 - backend.sample(circuit, 3200, rng)[:, 1].mean()
    assert misread == pytest.approx(expected[1], abs=4 * np.sqrt(0.21 / 3200))


def test_a_reset_gives_its_bit_after_the_qubits():
    circuit = Circuit(2, [Gate("x", (0,)), Gate("measure_reset", (0,)), Gate("x", (1,))])
    for mitigation in False, True:
        backend = QiskitSampler(sampler=AER, target=line(), mitigation=mitigation)
        assert backend.sample(circuit, 6, np.random.default_rng(0)).tolist() == [[0, 1, 1]] * 6


def test_a_users_sampler_is_a_device_and_gets_one_job():
    sampler = Recording()
    backend = QiskitSampler(sampler=sampler)
    metrics = Ess(RandomGraph("chain", 3), Amplitude(backend=backend, draws=200)).run().metrics
    assert len(sampler.jobs) == 1
    assert metrics["verified"] == 1
    assert "simulated" not in metrics
    assert QiskitSampler().is_simulator
    assert QiskitSampler(sampler=sampler, simulator=True).is_simulator


def test_qiskits_simulators_are_never_ranked_as_devices():
    runtime = {"_target_": "qiskit_ibm_runtime.SamplerV2"}
    fake = {"_target_": "qiskit_ibm_runtime.fake_provider.FakeFez"}
    statevector = {"_target_": "qiskit.primitives.StatevectorSampler"}
    for sampler in AER, SamplerV2(), StatevectorSampler(), statevector, runtime | {"mode": fake}:
        assert QiskitSampler(sampler=sampler).is_simulator
    real = runtime | {"mode": {"_target_": "mine.device"}}
    assert not QiskitSampler(sampler=real, target=fake).is_simulator


def test_circuits_are_costed_on_the_target_as_they_were_sent():
    sampler, device, graph = Recording(), line(), RandomGraph("two_clique", 4)
    device.default_rep_delay = 1e-3
    backend = QiskitSampler(sampler=sampler, target=device)
    metrics = Ess(graph, Amplitude(backend=backend, draws=200)).run().metrics
    (((sent, _),),) = sampler.jobs
    assert metrics["two_qubit_gates"] == sent.count_ops()["cx"]
    assert metrics["device_seconds"] == pytest.approx(
        800 * (sent.estimate_duration(device.target) + 1e-3), rel=0.01
    )
    assert metrics["device_is_target"] and metrics["error_free_chance"] < 1
    assert "device_noiseless" not in metrics
    simulated = Amplitude(backend=QiskitSampler(target=device), draws=200)
    assert Ess(graph, simulated).run().metrics["device_noiseless"]


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (Amplitude, {"draws": 10**7}, "hours"),
        (Vqc, {"train": VqcTraining(shots=10_000)}, "hours"),
        (Qcgm, {"draws": 10**5}, "max_shots"),
    ],
)
def test_a_device_gets_no_shot_of_a_run_that_is_out_of_all_proportion(kind, settings, message):
    sampler, model = Recording(), RandomGraph("chain", 6, beta=0.25).build()
    with pytest.raises(InputError, match=message):
        kind(backend=QiskitSampler(sampler=sampler), **settings).sample(
            model, np.random.default_rng(0)
        )
    assert not sampler.jobs


def test_qcgm_stops_buying_shots_once_they_cannot_suffice():
    taken = []

    class Hopeless(QiskitSampler):
        def run(self, batch, shots, rng):
            taken.append(shots)
            return [np.ones((shots, batch.n_bits))]

    model = RandomGraph("chain", 3, beta=0.25).build()
    with pytest.raises(InputError, match="Only 0 of"):
        Qcgm(backend=Hopeless(sampler=Recording())).sample(model, np.random.default_rng(0))
    assert sum(taken) < 50_000


def test_planning_builds_neither_the_sampler_nor_the_target():
    fails = {"_target_": "math.sqrt", "inner": {"_target_": "math.sqrt"}}
    node = {"_target_": "bornbench.backends.QiskitSampler", "sampler": fails, "target": fails}
    resolver = Resolver({"seed": 0})
    backend = resolver.part("backend", node).build()
    backend.warm_up()
    assert resolver.used["backend.sampler.inner._target_"] == "math.sqrt"
    with pytest.raises(RuntimeError, match="sqrt"):
        backend.sample(Circuit(1, []), 1, np.random.default_rng(0))


def test_a_token_is_refused_in_a_config_and_removed_from_errors(monkeypatch):
    secret = "made-up-" + "for-this-test"
    with pytest.raises(InputError, match=r"backend\.sampler\.mode\.token") as refusal:
        QiskitSampler(sampler=AER | {"mode": {"token": secret}})
    assert secret not in str(refusal.value)

    class Refusing:
        def run(self, pubs, shots):
            raise PermissionError(f"{secret} has expired")

    monkeypatch.setenv("QISKIT_IBM_TOKEN", secret)
    with pytest.raises(RuntimeError, match=r"\[QISKIT_IBM_TOKEN\] has expired") as failure:
        QiskitSampler(sampler=Refusing()).sample(Circuit(1, []), 1, np.random.default_rng(0))
    assert secret not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler": SamplerV2(seed=1)}, "fixed seed"),
        ({"sampler": AER | {"options": {"run_options": {"seed_simulator": 1}}}}, "fixed seed"),
        ({"sampler": AER | {"headers": [{"Authorization": "x"}]}}, "would be stored"),
        ({"sampler": "SamplerV2"}, "_target_"),
        ({"sampler": 3}, "not a SamplerV2"),
        ({"target": 3}, "not a Target"),
        ({"target": line(2)}, "has 2 connected"),
        ({"mitigation": "zne"}, "readout or twirling"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        QiskitSampler(**settings).sample(Circuit(3, []), 1, np.random.default_rng(0))
