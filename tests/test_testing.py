"""The public contract checks pass every part of ours, and catch parts that break a rule."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import ClassVar

import numpy as np
import pytest
import yaml
from qiskit.primitives import StatevectorSampler

from bornbench import samplers
from bornbench.backends import AerNoisy, Backend, Native
from bornbench.circuits import Linear
from bornbench.circuits.vqc import VqcTraining
from bornbench.errors import InputError
from bornbench.experiments import Ess
from bornbench.generators.controls import AnchorMean
from bornbench.generators.independent import Independent
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.mrf import RandomGraph
from bornbench.testing import check_backend, check_field_model, check_generator, check_sampler


def choices(group):
    return sorted(file.stem for file in (SHIPPED / "conf" / group).glob("*.yaml"))


def made(group, name):
    settings = yaml.safe_load((SHIPPED / "conf" / group / f"{name}.yaml").read_text())
    return resolve_name(settings.pop("_target_"))(**settings)


@pytest.mark.parametrize("name", sorted(set(choices("sampler")) - {"file", "circuit"}))
def test_our_samplers_pass(name):
    if name == "dimod":
        pytest.importorskip("dwave.samplers")  # an extra
    sampler = made("sampler", name)
    if name.endswith("_as_published"):  # faulty by design
        with pytest.raises(AssertionError, match="fidelity"):
            check_sampler(sampler)
    else:
        passed = check_sampler(sampler, exact=name != "vqc")
        assert len(passed) == {
            "amplitude": 4,
            "dimod": 2,
            "hybrid": 4,
            "mps": 4,
            "qcgm": 4,
            "quantum_mcmc": 3,
            "vqc": 4,
            "swendsen_wang": 2,
        }.get(name, 5)


@pytest.mark.parametrize("name", choices("backend"))
def test_our_back_ends_pass(name):
    check_backend(made("backend", name), noisy=name == "aer_noisy")


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda model, rng: (model.tempered(0.9), rng), "too hot"),
        (lambda model, rng: (model, np.random.default_rng()), "randomness"),
    ],
)
def test_a_wrong_sampler_is_caught(change, rule):
    class Wrong(samplers.SweepGibbs):
        def prepare(self, model, rng):
            draw = super().prepare(change(model, rng)[0], rng)
            return lambda rng: draw(change(model, rng)[1])

    with pytest.raises(AssertionError, match=rule):
        check_sampler(Wrong())


@dataclass(frozen=True)
class ShotsOnly(Backend):
    """As a device is: one parameterised circuit and a table of values in, shots out."""

    spoil: object = None
    max_qubits: ClassVar[int] = 10
    sent: ClassVar[list] = []

    def run(self, batch, shots, rng):
        self.sent.append(len(batch))
        circuit, values = batch.to_qiskit()
        circuit.measure_all()
        found = StatevectorSampler(seed=rng).run([(circuit, values)], shots=shots).result()[0]
        bits = found.data.meas.to_bool_array("little").astype(np.uint8)
        return map(self.spoil, bits) if self.spoil else bits


def test_a_back_end_needs_only_run_and_is_never_warmed_up():
    check_backend(ShotsOnly())
    ShotsOnly.sent.clear()
    run = Ess(RandomGraph("chain", 3), samplers.Amplitude(backend=ShotsOnly(), draws=200)).run()
    assert run.metrics["verified"] and ShotsOnly.sent == [1]
    train = VqcTraining(steps=1, restarts=1, shots=20)
    vqc = samplers.Vqc(ansatz=Linear(depth=2), backend=ShotsOnly(), train=train, draws=10)
    Ess(RandomGraph("chain", 3), vqc).run()
    assert ShotsOnly.sent == [1, 13, 13, 1]


def test_a_subclass_of_our_simulator_gets_no_shortcuts():
    class Own(Native):
        pass

    assert Native.allows_shortcuts and not Own.allows_shortcuts
    assert (Own.max_exact_qubits, ShotsOnly.max_exact_qubits) == (28, 0)


@pytest.mark.parametrize(
    ("backend", "error", "rule"),
    [
        (ShotsOnly(lambda bits: bits[:, ::-1]), AssertionError, "column i"),
        (ShotsOnly(lambda bits: bits[np.lexsort(bits.T)]), AssertionError, "sorted"),
        (ShotsOnly(lambda bits: bits[1:]), InputError, r"\(4000, 4\) array"),
        (ShotsOnly(lambda bits: bits * 0.9), InputError, "with other values"),
        (ShotsOnly(lambda bits: bits * np.nan), InputError, "with other values"),
        (AerNoisy(cx_error=0.1), AssertionError, "miss their distribution"),
    ],
)
def test_a_wrong_back_end_is_caught(backend, error, rule):
    with pytest.raises(error, match=rule):
        check_backend(backend)


def test_a_wrong_generator_is_caught():
    class Reversed(Independent):
        def fit(self, train, validation, rng):
            return super().fit(replace(train, rows=train.rows[:, ::-1]), validation, rng)

    class Scaled(AnchorMean):
        def fit_fields(self, anchors, rng):
            return super().fit_fields(replace(anchors, fields=anchors.fields / 10), rng)

    check_generator(Independent())
    with pytest.raises(AssertionError, match="Column i is bit i"):
        check_generator(Reversed())
    check_field_model(AnchorMean())
    with pytest.raises(AssertionError, match="units"):
        check_field_model(Scaled())
