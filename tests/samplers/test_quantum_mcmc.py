"""Quantum-enhanced MCMC and its rivals, against dense matrices and Qiskit."""

from dataclasses import dataclass, field
from typing import ClassVar

import networkx as nx
import numpy as np
import pytest
from numpy.random import default_rng
from scipy.linalg import expm

from bornbench.backends import Aer, AerNoisy, Backend, Native
from bornbench.categorical import bits_of, indices_of
from bornbench.circuits.quench import (
    ising_of,
    trotter_circuit,
    trotter_step_weights,
    trotter_steps,
)
from bornbench.errors import InputError
from bornbench.kernels.evolution import LANES, measure
from bornbench.kernels.quench import choose_group, condition_group, evolve, fill_energies
from bornbench.mrf import MRF, random_mrf
from bornbench.mrf.hard_families import DenseGlass
from bornbench.samplers import LocalMetropolis, QuantumMcmc, UniformMetropolis
from bornbench.samplers.quenches import first_group, new_register, spins_of
from oracles import brute_force


@dataclass(frozen=True, kw_only=True)
class Device(Backend):
    """Runs every circuit, keeps the size of each batch, and may read a 1 as a 0."""

    decay: float = 0.0
    batches: list = field(default_factory=list)

    max_qubits: ClassVar[int] = 8
    is_simulator: ClassVar[bool] = False

    def run(self, batch, shots, rng):
        self.batches.append(len(batch))
        clean = [Native().sample(circuit, shots, rng) for circuit in batch]
        return [bits & (rng.random(bits.shape) >= self.decay) for bits in clean]


def glass(n, beta=1.0):
    return DenseGlass(n=n, seed=1, beta=beta).build()


def scaled_energies(model):
    """alpha E with no fields or couplings: its mean square is that of sum X, which is n."""
    energies = -model.log_weight(bits_of(np.arange(2**model.n), model.n))
    return (energies - energies.mean()) / energies.std() * model.n**0.5


def dense_proposal(model, gamma, time, step):
    energies, index = scaled_energies(model), np.arange(2**model.n)
    mixer = gamma * (np.bitwise_count(index[:, None] ^ index) == 1)
    if not step:
        return np.abs(expm(-1j * time * (mixer + np.diag((1 - gamma) * energies)))) ** 2
    half = np.diag(np.exp(-0.5j * step * (1 - gamma) * energies))
    one = half @ expm(-1j * step * mixer) @ half
    return np.abs(np.linalg.matrix_power(one, round(time / step))) ** 2


def loaded(model, step, qubits=None, state=None):
    spins = spins_of(ising_of(model), model.free_variables)
    group = first_group(spins, qubits or model.n)
    register = new_register(len(group.members), step)
    condition_group(spins, group, np.zeros(model.n, np.uint32) if state is None else state)
    fill_energies(group.fields, group.couplings, register)
    return register


def outcomes(register, n, start, gamma, time, step):
    evolve(register, start, gamma, time, step)
    squares = np.square(register.state.astype(float)).reshape(-1, 2, LANES).sum(axis=1)
    return squares.reshape(-1, 2**n).sum(axis=0)


@pytest.mark.parametrize("step", [0.0, 0.1, 0.8, 2.0])
@pytest.mark.parametrize("n", [2, 3, 5, 7])
def test_the_proposal_is_the_evolution_and_is_symmetric(n, step):
    model = glass(n)
    register = loaded(model, step)
    for gamma, time in (0.25, 2.1), (0.6, 20.0):
        matrix = np.array([outcomes(register, n, s, gamma, time, step) for s in range(2**n)])
        np.testing.assert_allclose(matrix, dense_proposal(model, gamma, time, step), atol=1e-4)
        np.testing.assert_allclose(matrix, matrix.T, atol=1e-5)


@pytest.mark.parametrize("n", range(8, 18))
def test_wide_kernels_agree_with_the_circuit(n):
    model, start = glass(n), 2**n // 3
    gauges = np.zeros((3, n), np.uint8)
    circuit = trotter_circuit(ising_of(model), bits_of(start, n), 0.4, 0.8, gauges)
    ours = outcomes(loaded(model, 0.8), n, start, 0.4, 2.4, 0.8)
    assert np.abs(ours - Native().probabilities(circuit)).sum() < 1e-4


def test_wide_exact_evolution_is_the_limit_of_short_steps():
    register = loaded(glass(12), 0.0)
    exact, stepped = (outcomes(register, 12, 77, 0.5, 3.0, step) for step in (0.0, 0.01))
    assert np.abs(exact - stepped).sum() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_any_gauges_give_the_same_proposal_in_qiskit(seed):
    from qiskit.quantum_info import Statevector

    model, rng = glass(4), default_rng(seed)
    start, gauges = rng.integers(16), rng.integers(2, size=(5, 4))
    circuit = trotter_circuit(ising_of(model), bits_of(start, 4), 0.45, 0.8, gauges)
    shots = Statevector(circuit.to_qiskit()).probabilities()
    expected = dense_proposal(model, 0.45, 4.0, 0.8)[start]
    np.testing.assert_allclose(shots[np.arange(16) ^ indices_of(gauges[-1])], expected, atol=1e-10)


def test_a_group_feels_the_rest_as_evidence():
    model, state = glass(8), np.array([0, 0, 0, 0, 1, 0, 1, 1], np.uint32)
    given = model.given(dict(zip(range(4, 8), state[4:], strict=True))).restricted_to_free()
    energies = loaded(model, 0.0, 4, state).energies
    np.testing.assert_allclose(energies, scaled_energies(given), atol=1e-5)


def test_groups_are_connected_and_reach_every_spin():
    model, rng, seen = random_mrf("grid", 36), default_rng(0), set()
    spins, graph = spins_of(ising_of(model), model.free_variables), nx.Graph(model.edges.tolist())
    group = first_group(spins, 5)
    for _ in range(200):
        choose_group(spins, group, rng)
        members = graph.subgraph(group.members.tolist())
        assert len(members) == 5
        assert nx.is_connected(members)
        seen |= set(members)
    assert len(seen) == 36


def test_a_measurement_inverts_the_distribution():
    register, count = loaded(glass(7), 0.8), 5000
    expected = outcomes(register, 7, 9, 0.4, 8.0, 0.8)
    shots = [measure(register.state, (k + 0.5) / count, register.totals) for k in range(count)]
    np.testing.assert_allclose(np.bincount(shots, minlength=128) / count, expected, atol=1 / count)


@pytest.mark.parametrize("step", [0.3, 0.8, 2.0])
def test_step_weights_follow_the_rule(step):
    counts = [trotter_steps(time, step) for time in np.linspace(2, 20, 9000)]
    np.testing.assert_allclose(trotter_step_weights(step), np.bincount(counts) / 9000, atol=3e-4)


def mean_proposal(model, step):
    gammas, times = 0.25 + 0.35 * (np.arange(8) + 0.5) / 8, 2.1 + 0.2 * np.arange(90)
    return np.mean([dense_proposal(model, g, t, step) for g in gammas for t in times], axis=0)


def assert_moves_by(sampler, model, proposal):
    """Given its start, each step is an independent draw from that row of the Metropolis matrix."""
    draws, exact = sampler.sample(model, default_rng(0)), brute_force(model)[0]
    moves = proposal * np.minimum(1, exact / exact[:, None])
    np.fill_diagonal(moves, 0)
    expected = moves + np.diag(1 - moves.sum(axis=1))
    path, counts = indices_of(draws.states), np.zeros_like(expected)
    np.add.at(counts, (path[:, :-1], path[:, 1:]), 1)
    means = counts.sum(axis=1, keepdims=True) * expected
    assert (np.abs(counts - means) <= 4.5 * np.sqrt(means * (1 - expected)) + 2).all()
    moved = counts.sum() - counts.trace()
    assert abs(draws.metrics["acceptance_rate"] * path.size - moved) <= sampler.chains + 1e-6


@pytest.mark.parametrize("step", [0.0, 0.8])
def test_the_quantum_chain_has_laydens_transitions(step):
    model, sampler = glass(3, 0.5), QuantumMcmc(trotter_step=step, draws=20_000, burn_in=0)
    assert_moves_by(sampler, model, mean_proposal(model, step))


def test_the_classical_chains_have_their_transitions():
    model, index = glass(3, 0.5), np.arange(8)
    flips = (np.bitwise_count(index[:, None] ^ index) == 1) / 3
    assert_moves_by(LocalMetropolis(draws=20_000, burn_in=0), model, flips)
    assert_moves_by(UniformMetropolis(draws=20_000, burn_in=0), model, np.full((8, 8), 1 / 8))


@pytest.mark.system
def test_circuits_on_a_back_end_have_the_same_transitions():
    model, sampler = glass(3, 0.5), QuantumMcmc(backend=Device(), draws=1000, burn_in=0)
    assert_moves_by(sampler, model, mean_proposal(model, 0.8))


def test_twirling_hides_a_one_sided_readout():
    """With no gauge, a device that reads every bit as 0 would propose nothing else."""
    model = glass(2, 0.5)
    sampler = QuantumMcmc(backend=Device(decay=1.0), trotter_step=2, draws=150, burn_in=0)
    assert_moves_by(sampler, model, np.full((4, 4), 1 / 4))


@pytest.mark.parametrize("qubits", [1, 3])
def test_groups_keep_the_distribution(qubits):
    """Two components, evidence and a forbidden pair."""
    rng, edges = default_rng(0), [(0, 1), (1, 2), (0, 2), (2, 3), (4, 5)]
    soft = MRF.from_pairwise(rng.normal(0, 0.4, 6), edges, rng.normal(0, 0.6, 5), spins=True)
    model = MRF.from_factors([2] * 6, [*soft.factors(), ((2, 3), [0, 0, 0, -np.inf])]).given({1: 1})
    states = QuantumMcmc(qubits=qubits, chains=64, draws=2000).sample(model, rng).states
    shares = np.array([np.bincount(path, minlength=64) for path in indices_of(states)]) / 2000
    errors = shares.std(axis=0, ddof=1) / 8
    assert (np.abs(shares.mean(axis=0) - brute_force(model)[0]) <= 4.5 * errors).all()


def test_groups_on_a_back_end_feel_their_own_neighbours():
    """A chain that moves by the wrong spins' energy is still exact, but has other transitions."""
    model = MRF.from_pairwise([0.1, -0.9, 0.4], [(0, 1), (1, 2)], [0.8, -0.3], spins=True)
    states, proposal = bits_of(np.arange(8), 3), np.zeros((8, 8))
    for rest, value in (0, 0), (0, 1), (2, 0), (2, 1):
        rows, pair = np.flatnonzero(states[:, rest] == value), model.given({rest: value})
        proposal[np.ix_(rows, rows)] += mean_proposal(pair.restricted_to_free(), 2.0) / 2
    for backend, draws in (Native(), 20_000), (Device(), 500):
        sampler = QuantumMcmc(backend=backend, qubits=2, trotter_step=2, draws=draws, burn_in=0)
        assert_moves_by(sampler, model, proposal)


@pytest.mark.parametrize(
    ("n", "qubits", "step"), [(10, 10, 0.0), (11, 11, 0.8), (16, 16, 0.8), (17, 12, 0.8)]
)
def test_defaults_are_logged_and_every_step_is_a_shot(n, qubits, step):
    draws = QuantumMcmc(chains=2, draws=3, burn_in=2).sample(glass(n), default_rng(0))
    assert (draws.metrics["qubits"], draws.metrics["trotter_step"]) == (qubits, step)
    assert any("charged for its Trotter circuit" in note for note in draws.notes) == (step == 0)
    (use,) = draws.circuits
    assert (use.shots, use.bindings, draws.updates) == (10, 10, 10 * qubits)
    assert use.made().cx_count == 13 * qubits * (qubits - 1)


def test_a_device_gets_one_batch_a_step_and_nothing_else():
    sampler = QuantumMcmc(backend=Device(), chains=3, draws=4, burn_in=1)
    sampler.warm_up()
    draws = sampler.sample(random_mrf("grid", 25), default_rng(0))
    assert sampler.backend.batches == [3] * 5
    assert draws.metrics["qubits"] == 8


def test_a_target_takes_no_more_shots_of_a_device_than_were_asked_for():
    sampler = QuantumMcmc(backend=Device(), chains=2, draws=20, burn_in=5, target_ess=1000)
    draws = sampler.sample(glass(3), default_rng(0))
    assert sum(sampler.backend.batches) == sum(use.shots for use in draws.circuits) <= 50


def test_pilots_are_charged_to_set_up():
    draws = QuantumMcmc(target_ess=200).sample(glass(4), default_rng(0))
    shots = {use.stage: 4 * use.shots for use in draws.circuits}
    assert shots == {"sampling": draws.updates, "setup": draws.metrics["pilot_updates"]}


@pytest.mark.parametrize(
    ("settings", "n", "message"),
    [
        ({"qubits": 26}, 30, "hours"),
        ({"target_ess": 10, "max_updates": 1e12}, 12, "hours"),
        ({"backend": AerNoisy(), "draws": 10**5}, 10, "hours"),
        ({"backend": Device(), "draws": 10**5}, 3, "hours"),
        ({"qubits": 27}, 30, "up to 26"),
        ({"qubits": 9, "backend": Device()}, 30, "up to 8"),
        ({"qubits": 0}, 4, "qubits"),
        ({"trotter_step": -1}, 4, "trotter_step"),
        ({"trotter_step": float("nan")}, 4, "trotter_step"),
        ({"trotter_step": 0, "backend": Aer()}, 4, "exact evolution"),
    ],
)
def test_bad_or_endless_runs_are_refused_in_set_up(settings, n, message):
    with pytest.raises(InputError, match=message):
        QuantumMcmc(**settings).set_up(glass(n), default_rng(0))
