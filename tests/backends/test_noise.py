"""The simulated device, its mitigation, and what is refused or remarked on."""

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix
from qiskit_aer.noise import depolarizing_error
from scipy.stats import chisquare

from bornbench.backends import (
    Aer,
    AerMps,
    AerNoisy,
    CalibratedQpu,
    CircuitBatch,
    IdealQpu,
    Native,
    SimulatedQpu,
    calibration,
)
from bornbench.backends.batch import Structure
from bornbench.backends.noise import _device_error, _transfer_matrix, noisy_circuit
from bornbench.backends.routing import device_router
from bornbench.circuits import Circuit, DiagonalLayer, Gate
from bornbench.circuits.state_preparation import prepare_state
from bornbench.errors import InputError
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.experiments.ess import Ess
from bornbench.experiments.generative import Generative
from bornbench.generators.iqp import Iqp, IqpTraining
from bornbench.metrics.readout import corrected_table
from bornbench.mrf import RandomGraph
from bornbench.mrf.enumeration import probabilities
from bornbench.samplers import Amplitude, Qcgm, QuantumMcmc, Vqc
from bornbench.samplers.mrf_draws import MrfDraws

GRAPH = RandomGraph("chain", 3)


def layered(seed, n=4, middle=()):
    rng, gates = np.random.default_rng(seed), []
    pairs = [(a, b) for a in range(n) for b in range(a)]
    for after in middle, ():
        gates += [Gate("ry", (qubit,), (rng.uniform(0.3, 1),)) for qubit in range(n)]
        gates += [DiagonalLayer.from_subsets([(0,), *pairs], rng.normal(size=1 + len(pairs)))]
        gates += [Gate("cx", (n - 1, 0)), *after]
    return Circuit(n, [*gates, Gate("h", (1,))])


def counts_of(bits):
    return np.bincount(bits @ 2 ** np.arange(bits.shape[1]), minlength=2 ** bits.shape[1])


def test_the_ideal_devices_errors_are_the_chances_that_it_is_costed_with():
    qpu = IdealQpu(one_qubit_error=0.03, two_qubit_error=0.1, readout_error=0.05)
    turns = [Gate("h", (0,)), Gate("ry", (0,), (0.4,))]  # a run counts as one gate
    state = DensityMatrix(Circuit(2, turns).to_qiskit())
    state = state.evolve(depolarizing_error(0.03 * 4 / 3, 1).to_quantumchannel(), [0])
    state = state.evolve(Circuit(2, [Gate("cx", (0, 1))]).to_qiskit())
    state = state.evolve(depolarizing_error(0.1 * 16 / 15, 2).to_quantumchannel())
    read = np.array([[0.95, 0.05], [0.05, 0.95]])
    found = SimulatedQpu(qpu=qpu).probabilities(Circuit(2, [*turns, Gate("cx", (0, 1))]))
    np.testing.assert_allclose(found, np.kron(read, read) @ state.probabilities(), atol=1e-12)


def test_the_density_matrix_agrees_with_aers_trajectories_across_a_reset():
    circuit = layered(0, 3, [Gate("measure_reset", (1,))])
    qpu = IdealQpu(one_qubit_error=0.02, two_qubit_error=0.05, readout_error=0.1)
    noisy, rng = noisy_circuit(Structure.of(circuit), qpu, False), np.random.default_rng(0)
    (values,) = noisy.routed.values(CircuitBatch([circuit]))
    (bits,) = Aer().run_programs([noisy.to_aer(values)], 4000, rng)
    bits ^= rng.random(bits.shape) < 0.1
    assert chisquare(counts_of(bits), 4000 * noisy.probabilities(values)).pvalue > 1e-4


def test_a_wide_circuit_runs_as_trajectories_with_its_readout_errors():
    backend = SimulatedQpu(qpu=IdealQpu(readout_error=0.2))
    bits = backend.sample(Circuit(13, [Gate("x", (2,))]), 2000, np.random.default_rng(0))
    expected = np.where(np.arange(13) == 2, 0.8, 0.2)
    assert np.abs(bits.mean(axis=0) - expected).max() < 4.5 * np.sqrt(0.16 / 2000)


@pytest.mark.parametrize("subsets", [[(0, 1), (1, 2), (0,)], [(0, 1), (1, 2), (0, 1), (0, 1, 2)]])
def test_a_remembered_structure_takes_each_circuits_own_angles(subsets):
    rng, turns = np.random.default_rng(0), [Gate("h", (qubit,)) for qubit in range(3)]
    for angles in np.zeros(len(subsets)), *rng.normal(size=(2, len(subsets))):
        layer = DiagonalLayer.from_subsets(subsets, angles)
        circuit = Circuit(3, [*turns, layer, Gate("ry", (1,), (angles[0],)), *turns])
        exact = Native().probabilities(circuit)
        np.testing.assert_allclose(SimulatedQpu().probabilities(circuit), exact, atol=1e-12)


def test_one_structure_is_routed_once():
    noisy_circuit.cache_clear()
    for seed in range(3):
        SimulatedQpu().sample(layered(seed), 1, np.random.default_rng(0))
    assert noisy_circuit.cache_info().misses == 1


@pytest.mark.system
def test_fez_agrees_with_qiskits_own_simulation_of_it():
    from qiskit_aer import AerSimulator

    qpu, circuit, shots = CalibratedQpu(name="fez"), layered(1), 400_000
    routing = device_router("fez").route_structure(Structure.of(circuit))
    routed, (values,) = routing.program, routing.values(CircuitBatch([circuit]))
    device = AerSimulator.from_backend(calibration.snapshot("fez"), method="density_matrix")
    job = device.run(routed.assign_parameters(values), shots=shots, seed_simulator=0)
    counts = job.result().get_counts()
    seen = [counts.get(f"{index:04b}", 0) for index in range(16)]
    assert chisquare(seen, shots * SimulatedQpu(qpu=qpu).probabilities(circuit)).pvalue > 1e-4
    for scale in 0, 0.8:  # the test can tell a fifth of the noise
        other = SimulatedQpu(qpu=CalibratedQpu(name="fez", error_scale=scale))
        assert chisquare(seen, shots * other.probabilities(circuit)).pvalue < 1e-6


@pytest.mark.system
@pytest.mark.parametrize("name", ["fez", "sherbrooke"])
def test_a_device_without_errors_is_exact(name):
    backend = SimulatedQpu(qpu=CalibratedQpu(name=name, error_scale=0), mitigation=True)
    for circuit in layered(2, 5), prepare_state(np.arange(1, 9) / 36):
        exact = Native().probabilities(circuit)
        np.testing.assert_allclose(backend.probabilities(circuit), exact, atol=1e-9)


@pytest.mark.system
def test_twirling_keeps_the_diagonal_of_a_gates_error_and_nothing_else():
    qpu = CalibratedQpu(name="fez")
    edge, gate = next(iter(qpu.target["cz"])), _transfer_matrix("cz", None)
    plain, twirled = (
        _transfer_matrix("cz", _device_error(qpu, "cz", edge, each)) @ gate.T
        for each in (False, True)
    )
    assert np.abs(plain - np.diag(plain.diagonal())).max() > 1e-4
    np.testing.assert_allclose(twirled, np.diag(plain.diagonal()), atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_readout_correction_inverts_uneven_errors_and_projects_as_qiskit_does(seed):
    from qiskit.result import QuasiDistribution

    rng, read = np.random.default_rng(seed), np.eye(1)
    rates, table = rng.uniform(0, 0.2, (4, 2)), rng.dirichlet(np.full(16, 0.2))
    for up, down in rates:
        read = np.kron([[1 - up, down], [up, 1 - down]], read)
    np.testing.assert_allclose(corrected_table(read @ table, rates), table, atol=1e-12)
    seen = rng.multinomial(100, read @ table) / 100
    quasi = QuasiDistribution(dict(enumerate(np.linalg.solve(read, seen))))
    nearest = quasi.nearest_probability_distribution()
    expected = [nearest.get(index, 0) for index in range(16)]
    np.testing.assert_allclose(corrected_table(seen, rates), expected, atol=1e-12)


def test_readout_mitigation_improves_distances_and_earns_no_verdict():
    qpu = IdealQpu(readout_error=0.1)
    plain, mitigated = (
        Ess(GRAPH, Amplitude(backend=SimulatedQpu(qpu=qpu, mitigation=each)), qpu=qpu).run().metrics
        for each in (False, "readout")
    )
    assert mitigated["tv_mitigated"] < 0.3 * plain["tv"] < 0.3 * plain["tv_uniform"]
    assert mitigated["marginal_max_error_mitigated"] < 0.4 * plain["marginal_max_error"]
    assert mitigated["tv_unmitigated"] == mitigated["tv"] == plain["tv"]
    assert (mitigated["ess"], mitigated["verified"]) == (plain["ess"], 0)
    assert "ess_per_device_s" not in mitigated
    calibrating = 2 * 4096 * (qpu.readout_time + qpu.reset_time)
    assert mitigated["device_seconds"] == plain["device_seconds"]
    assert mitigated["device_setup_seconds"] == pytest.approx(calibrating)


def test_each_variable_is_corrected_with_the_rates_of_its_own_qubit():
    class OneBadQubit(SimulatedQpu):
        """The last variable of a QCGM is not on the qubit of its own number."""

        def prepare_post_selected(self, circuit, kept):
            vars(self)["bad"], shoot = kept[-1], Native().prepare_post_selected(circuit, kept)

            def misread(shots, rng):
                bits = shoot(shots, rng)
                bits[:, -1] &= rng.random(len(bits)) > 0.4
                return bits

            return misread

        def calibrate(self, circuit, rng):
            return np.outer(np.arange(circuit.n) == self.bad, [0, 0.4])

    backend = OneBadQubit(mitigation="readout")
    metrics = Ess(RandomGraph("chain", 3, beta=0.2), Qcgm(backend=backend)).run().metrics
    assert backend.bad != 2
    assert metrics["tv_mitigated"] < 3 * metrics["tv_floor"] < metrics["tv"]


def test_a_chain_is_twirled_but_has_no_histogram_to_correct():
    backend = SimulatedQpu(qpu=IdealQpu(readout_error=0.1), mitigation=True)
    result = Ess(GRAPH, QuantumMcmc(backend=backend, chains=2, draws=20, burn_in=0)).run()
    # These errors are symmetric already, and the control has the same seed.
    metrics = result.metrics
    assert metrics["tv_mitigated"] == metrics["tv_unmitigated"] == metrics["tv"]
    assert any(note.startswith("Readout is not mitigated") for note in result.notes)


def test_the_unmitigated_scores_are_of_shots_without_twirling():
    class StuckUnlessTwirled(SimulatedQpu):
        def prepare(self, circuit):
            return Native().prepare(circuit if self.twirls else Circuit(circuit.n, []))

    backend = StuckUnlessTwirled(mitigation="twirling")
    for experiment in Ess(GRAPH, Amplitude(backend=backend)), AmplitudeCheck(GRAPH, backend):
        metrics = experiment.run().metrics
        assert metrics["tv_mitigated"] == metrics["tv"] < 0.03
        assert metrics["tv_unmitigated"] == pytest.approx(1 - probabilities(GRAPH.build())[0])
        assert "device_calibration_seconds" not in metrics


def test_the_amplitude_check_shows_uniform_bits_and_mitigation():
    qpu = IdealQpu(readout_error=0.5)
    exact = AmplitudeCheck(GRAPH, SimulatedQpu(qpu=qpu)).run().metrics
    assert exact["fidelity"] == pytest.approx(exact["fidelity_uniform"])
    hopeless = AmplitudeCheck(GRAPH, SimulatedQpu(qpu=qpu, mitigation="readout")).run()
    assert any("almost at random" in note for note in hopeless.notes)
    backend = SimulatedQpu(qpu=IdealQpu(readout_error=0.1), mitigation=True)
    metrics = AmplitudeCheck(GRAPH, backend).run().metrics
    assert metrics["fidelity_mitigated"] > 0.99 > metrics["fidelity_unmitigated"]


@pytest.mark.parametrize("backend", [AerNoisy(), SimulatedQpu()], ids=["aer_noisy", "qpu"])
@pytest.mark.parametrize(
    ("sampler", "n"), [(Amplitude, 14), (Vqc, 10), (QuantumMcmc, 12)], ids=["shots", "vqc", "chain"]
)
def test_hours_of_noise_are_refused_before_they_start(backend, sampler, n):
    model = RandomGraph("two_clique", n).build()
    with pytest.raises(InputError, match=r"would take about .* hours"):
        sampler(backend=backend, draws=100_000).sample(model, np.random.default_rng(0))


def test_a_noisy_generator_shows_what_uniform_bits_score():
    model = Iqp(backend=AerNoisy(readout_error=0.5), train=IqpTraining(steps=1))
    metrics = Generative(data=MrfDraws(graph=GRAPH), model=model).run().metrics
    assert metrics["mmd2_test"] == pytest.approx(metrics["mmd2_uniform"])
    assert metrics["mmd2_uniform"] > metrics["mmd2_floor"]


def test_one_key_lets_a_long_chain_start():
    model, rng = RandomGraph("two_clique", 8).build(), np.random.default_rng(0)
    with pytest.raises(InputError, match=r"raise backend\.max_hours"):
        QuantumMcmc(backend=SimulatedQpu(), draws=10**7).set_up(model, rng)
    assert callable(
        QuantumMcmc(backend=SimulatedQpu(max_hours=1e6), draws=10**7).set_up(model, rng)
    )


def test_single_noisy_shots_are_trajectories_with_the_density_matrixs_distribution():
    backend, circuit = (
        AerNoisy(cx_error=0.3, readout_error=0.1),
        prepare_state(np.arange(1, 17) / 136),
    )
    assert backend.seconds(Circuit(12, circuit.gates), 1) < 0.01
    bits = np.vstack(list(backend.shots([circuit] * 1000, 1, np.random.default_rng(0))))
    seen = np.bincount(bits @ 2 ** np.arange(4), minlength=16)
    assert chisquare(seen, 1000 * backend.probabilities(circuit)).pvalue > 1e-4


def test_an_observed_variable_is_not_misread():
    backend = SimulatedQpu(qpu=IdealQpu(readout_error=0.1))
    draws = Amplitude(backend=backend).sample(GRAPH.build().given({1: 1}), np.random.default_rng(0))
    assert draws.states[..., 1].all()


def test_a_control_that_fails_leaves_the_run_its_scores():
    class OnlyTwirled(SimulatedQpu):
        def prepare(self, circuit):
            if not self.twirls:
                raise RuntimeError("The queue is closed.")
            return super().prepare(circuit)

    result = Ess(GRAPH, Amplitude(backend=OnlyTwirled(mitigation="twirling"))).run()
    assert "tv_mitigated" in result.metrics and "tv_unmitigated" not in result.metrics
    assert any("The queue is closed" in note for note in result.notes)


@pytest.mark.system
def test_a_noisy_run_is_costed_on_its_back_ends_device_for_the_gates_that_ran():
    graph, qpu = RandomGraph("two_clique", 5), CalibratedQpu(name="fez")
    noisy = Ess(graph, Amplitude(backend=SimulatedQpu(qpu=qpu))).run().metrics
    ran = SimulatedQpu(qpu=qpu)._noisy(prepare_state(probabilities(graph.build())))
    assert noisy["two_qubit_gates"] == ran.two_qubit_gates
    assert noisy["device_seconds"] > 250e-6 * noisy["device_shots"]
    assert not {"device_noiseless", "device_is_target"} & noisy.keys()


def test_truncation_is_remarked_on_once_and_only_where_it_can_happen(caplog):
    rng = np.random.default_rng(0)
    AerMps(max_bond=4).sample(layered(0), 1, rng)
    AerMps(max_bond=2).sample(Circuit(6, [Gate("h", (0,)), Gate("cx", (0, 1))]), 1, rng)
    assert not caplog.messages
    backend = AerMps(max_bond=2)
    backend.sample(layered(0), 1, rng), backend.probabilities(layered(0))
    (message,) = caplog.messages
    assert "keeps a bond of 2" in message
