import pytest

from bornbench.backends import IdealQpu, Native, SimulatedQpu
from bornbench.circuits.ansatz import Linear
from bornbench.circuits.vqc import VqcTraining
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.experiments.entanglement import Entanglement
from bornbench.experiments.ess import Ess
from bornbench.harness.config.sources import modules_of
from bornbench.mrf.families import RandomGraph
from bornbench.samplers import Amplitude, Gibbs, QuantumMcmc, Vqc

CHAIN = RandomGraph(family="chain", n=4)
SLOW = IdealQpu(layer_time=1, readout_time=2, reset_time=3, two_qubit_error=0.5)


def test_a_samplers_rate_is_its_worst_ess_over_the_time_of_its_shots():
    result = Ess(CHAIN, Amplitude(chains=2, draws=500), qpu=SLOW).run()
    metrics = result.metrics
    assert (metrics["two_qubit_gates"], metrics["device_seconds"]) == (6, 1000 * (6 + 5))
    assert metrics["ess_per_device_s"] == metrics["ess_worst"] / 11_000
    assert metrics["error_free_chance"] == 0.5**6
    assert metrics["device_noiseless"]
    assert any("without the device's noise" in note for note in result.notes)
    assert "device_seconds" not in Ess(CHAIN, Gibbs(), qpu=SLOW).run().metrics


def test_a_failed_run_has_a_cost_and_no_rate():
    untrained = Vqc(train=VqcTraining(steps=0, restarts=1))
    metrics = Ess(CHAIN, untrained).run().metrics
    assert not metrics["converged"] and "ess_per_device_s" not in metrics
    assert metrics["device_seconds"] > 0


def test_an_edit_to_a_simulator_repeats_no_classical_run():
    targets = "bornbench.experiments.ess.Ess", "bornbench.samplers.gibbs.Gibbs"
    files = {module.name for target in targets for module in modules_of(target)}
    assert "bornbench/samplers/gibbs.py" in files
    assert not {"bornbench/backends/base.py", "bornbench/backends/native.py"} & files


def test_pilots_are_set_up():
    metrics = Ess(CHAIN, QuantumMcmc(draws=300, target_ess=50)).run().metrics
    share = metrics["pilot_updates"] / metrics["updates"]
    assert metrics["device_setup_seconds"] == pytest.approx(share * metrics["device_seconds"])


def test_training_is_costed_as_parameter_shift():
    train = VqcTraining(steps=3, restarts=1, shots=50)
    metrics = Entanglement(CHAIN, Linear(depth=2), train=train, qpu=SLOW).run().metrics
    assert metrics["depth"] == 3
    assert metrics["device_setup_seconds"] == metrics["circuits"] * 50 * (3 + 5)


def test_an_exact_check_is_costed_at_the_default_shots():
    metrics = AmplitudeCheck(CHAIN, Native(), qpu=SLOW).run().metrics
    assert metrics["device_seconds"] == 11 * metrics["device_shots"] == 110_000


def test_noise_falls_only_on_the_gates_that_are_costed():
    qpu = IdealQpu(two_qubit_error=0.002)
    metrics = (
        AmplitudeCheck(RandomGraph(family="chain", n=7), SimulatedQpu(qpu=qpu), qpu=qpu)
        .run()
        .metrics
    )
    assert 0 < metrics["tv"] < 1 - metrics["error_free_chance"]
