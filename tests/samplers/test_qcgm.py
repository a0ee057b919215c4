"""QCGM, and rejection sampling, its classical control."""

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from qiskit.quantum_info import Statevector

from bornbench.backends import Aer, AerMps, AerNoisy, Native, Quimb
from bornbench.circuits.qcgm import qcgm_circuit
from bornbench.errors import InputError
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.shifted import expected_success, shifted
from bornbench.samplers import Amplitude, Qcgm, Rejection
from oracles import brute_force, random_model


def stated_rate(model):
    """Z / 2^n, with each factor shifted."""
    peaks = sum(table.max() for _, table in model.factors())
    return np.exp(brute_force(model)[1] - peaks) / model.cardinalities.prod()


def nested(seed):
    rng, scopes = default_rng(seed), [(3, 0, 2), (2, 3), (1,), (1, 4), (4, 0), (0,), ()]
    tables = [rng.normal(0, 0.5, [2] * len(scope)) for scope in scopes]
    tables[0][1, 0, 1] = -np.inf
    return MRF.from_factors([2] * 6, zip(scopes, tables, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_the_circuit_prepares_the_model_where_the_ancillas_are_zero(seed):
    model = nested(seed)
    circuit, variables = qcgm_circuit(shifted(model))
    order = [*variables, *sorted(set(range(circuit.n)) - set(variables))]
    chances = Statevector(circuit.to_qiskit()).probabilities(order)[: 2**model.n]
    assert chances == pytest.approx(brute_force(model)[0] * stated_rate(model), abs=1e-14)
    assert (circuit.n, circuit.cx_count) == (6 + 3, 7 + 3 + 3)


@pytest.mark.parametrize("kind", [Amplitude, Qcgm])
@pytest.mark.parametrize("simulates", [True, False])
def test_only_a_device_prepares_its_circuit_in_the_set_up(kind, simulates):
    prepared = []

    class Watched(Native):
        is_simulator = simulates

        def prepare(self, circuit):
            prepared.append(circuit)
            return super().prepare(circuit)

    sampler = kind(backend=Watched(), draws=10)
    draw = sampler.set_up(random_mrf("chain", 3).tempered(0.1), default_rng(0))
    assert len(prepared) == (0 if simulates else 1)
    draw(default_rng(0))
    assert len(prepared) == 1


def test_a_coupling_with_no_field_takes_two_cx():
    model = MRF.from_pairwise(np.zeros(3), [(0, 1), (1, 2)], [0.3, -0.2], spins=True)
    circuit, variables = qcgm_circuit(shifted(model))
    assert (circuit.cx_count, variables) == (4, [0, 2, 4])
    assert Native().probabilities(circuit)[np.arange(32) & 0b1010 == 0].sum() == pytest.approx(
        stated_rate(model)
    )


@pytest.mark.parametrize(
    "sampler",
    [
        Rejection(),
        Qcgm(),
        Qcgm(ancillas=1),
        Qcgm(ancillas=2),
        Qcgm(backend=Aer(), draws=300),
        Qcgm(backend=Aer(), ancillas=1, draws=50),
    ],
    ids=repr,
)
def test_the_success_rate_is_z_over_the_states_and_failures_are_paid_for(sampler):
    model = nested(0)
    draws, rate = sampler.sample(model, default_rng(0)), stated_rate(model)
    count = sampler.chains * sampler.draws
    assert draws.metrics["success_rate_expected"] == pytest.approx(rate)
    assert draws.metrics["success_rate"] == pytest.approx(rate, rel=5 / np.sqrt(count))
    assert draws.updates == pytest.approx(model.n * count / rate, rel=6 / np.sqrt(count))
    assert score_draws(model, draws.states, independent=True).status != "failed"
    if isinstance(sampler, Qcgm):
        assert sum(use.shots for use in draws.circuits) * model.n == draws.updates


@pytest.mark.parametrize("seed", range(10))
def test_merging_keeps_the_distribution_and_never_lowers_the_rate(seed):
    model = random_model(seed, [2, 3, 2, 2], n_factors=8, zeros=0.2)
    (plain, low), (merged, high) = (brute_force(shifted(model, merge)) for merge in (False, True))
    assert plain == pytest.approx(brute_force(model)[0]) == merged
    assert high >= low - 1e-12
    assert shifted(model, merge=True).log_tables.max() == 0


@pytest.mark.parametrize(
    "sampler",
    [
        Qcgm(),
        pytest.param(Qcgm(backend=Quimb(), draws=1000), marks=pytest.mark.system),
        pytest.param(Qcgm(backend=AerMps(), draws=250), marks=pytest.mark.system),
    ],
    ids=repr,
)
def test_a_weakly_coupled_chain_of_thirty(sampler):
    model = random_mrf("chain", 30).tempered(0.05)
    draws = sampler.sample(model, default_rng(0))
    assert draws.metrics["ancillas"] == 29
    assert score_draws(model, draws.states, independent=True).status == "verified"


def test_one_ancilla_is_reset_where_there_is_no_room_for_all():
    model = random_mrf("two_clique", 8).tempered(0.02)
    draws = Qcgm(backend=AerNoisy(), chains=1, draws=1).sample(model, default_rng(0))
    assert draws.metrics["ancillas"] == 1
    with pytest.raises(InputError, match=r"cannot measure and reset.*sampler\.ancillas"):
        Qcgm(backend=Quimb(), ancillas=1).sample(model, default_rng(0))


def test_a_factor_of_fourteen_variables():
    table = default_rng(0).normal(0, 0.5, [2] * 14) + np.array([0, 1])
    model = MRF.from_factors([2] * 14, [(default_rng(0).permutation(14), table)])
    draws = Qcgm().sample(model, default_rng(0))
    assert draws.metrics["success_rate"] == pytest.approx(np.exp(table - table.max()).mean(), 0.05)
    assert score_draws(model, draws.states, independent=True).status == "verified"


class Untouched(Native):
    def prepare(self, circuit):
        raise AssertionError("A hopeless circuit was run.")


@pytest.mark.parametrize("sampler", [Rejection(), Qcgm(backend=Untouched())], ids=repr)
def test_a_hopeless_rate_is_refused_with_its_estimate(sampler):
    with pytest.raises(InputError, match=r"success rate is about \d.*e-\d+, so 12,000 draws"):
        sampler.sample(MRF.from_pairwise(np.full(26, 9), [], []), default_rng(0))


def test_the_rate_of_a_model_too_wide_to_solve_is_estimated():
    model = random_mrf("two_clique", 60).tempered(0.004)
    measured = Rejection().sample(model, default_rng(0)).metrics["success_rate"]
    assert expected_success(shifted(model), 1, 1e9, "") == pytest.approx(measured, rel=0.05)


def test_a_device_that_never_succeeds_stops_at_the_limit():
    class AllOnes(Native):
        def prepare(self, circuit):
            return lambda shots, rng: np.ones((shots, circuit.n), np.uint8)

    with pytest.raises(InputError, match="Only 0 of 5,000 tries"):
        Qcgm(backend=AllOnes(), draws=10, max_shots=5000).sample(nested(0), default_rng(0))


@pytest.mark.system
def test_the_sweep_sets_the_noisy_device_beside_its_controls(project):
    project.run("-m", "sweeps=qcgm", "n=3", "seed=0", "workers=1")
    assert list(project.folder.glob("outputs/qcgm/*/qcgm.png"))
    (file,) = project.folder.rglob("qcgm.csv")
    table = pd.read_csv(file, index_col="method")
    assert list(table.index) == ["qcgm native ideal", "qcgm qpu fez", "rejection"]
    assert (table["fidelity"] > table["of uniform bits"] + 0.1).all()
    assert table["success rate"].to_numpy() == pytest.approx(table["Z / 2^n"], rel=0.05)
