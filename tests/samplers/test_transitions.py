"""Each chain's transition matrix, against the steps that the sampler itself takes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import binom

from bornbench import samplers
from bornbench.circuits.quench_matrix import proposal_matrix
from bornbench.circuits.vqc import VqcTraining
from bornbench.mrf import MRF
from bornbench.mrf.hard_families import DenseGlass
from bornbench.samplers.transitions import StateSpace
from oracles import brute_force, random_model


def potts(couplings):
    rng, edges = np.random.default_rng(0), [[0, 1], [1, 2], [0, 2]]
    pairs = [(edge, coupling * np.eye(3)) for edge, coupling in zip(edges, couplings, strict=True)]
    return MRF.from_factors([3] * 3, [*pairs, *(([k], rng.normal(size=3) / 2) for k in range(3))])


MODELS = {
    "glass": DenseGlass(4, beta=0.5).build(),
    "observed": DenseGlass(5, seed=1, beta=0.5).build().given({1: 1}),
    "path": MRF.from_pairwise([0.3, -0.2, 0.5, 0.1, 0.4], [[0, 1], [1, 2], [2, 3]], [1, -1.5, 2]),
    "zeros": random_model(1, [2, 3, 2, 2], zeros=0.4).tempered(0.5),
    "flat": MRF.from_factors([2, 2], [([0, 1], np.zeros((2, 2)))]),
    "potts": potts([1.0, 0.5, 0.8]),
    "frustrated": potts([1.0, -1.5, 0.8]),
}
ANY_MODEL = [
    samplers.Gibbs(),
    samplers.BlockGibbs(),
    samplers.SweepGibbs(),
    samplers.TunedBlockGibbs(),
    samplers.LocalMetropolis(),
    samplers.UniformMetropolis(),
]
CASES = [
    (samplers.Hybrid(proposal="mps", chi=1), "observed"),
    (samplers.Hybrid(local_moves=1, train=VqcTraining(steps=2, restarts=1)), "glass"),
    *((sampler, name) for sampler in ANY_MODEL for name in ("observed", "path", "zeros", "flat")),
    *((samplers.SwendsenWang(), name) for name in ("glass", "observed", "potts", "frustrated")),
    *(
        (samplers.QuantumMcmc(trotter_step=step, qubits=qubits), name)
        for step in (0, 0.8)
        for qubits, name in [(None, "glass"), (3, "observed"), (2, "path")]
    ),
]


def matrix_of(sampler, model):
    chain = sampler.transitions(model, np.random.default_rng(0))
    step = chain.build()
    return step(np.eye(chain.size)) if callable(step) else step


def counted_steps(sampler, model):
    """counts[chain, from, to]."""
    space = StateSpace(model)
    states = sampler.sample(model, np.random.default_rng(0)).states
    rows = np.zeros(3**model.n, int)
    rows[space.states @ 3 ** np.arange(model.n)] = np.arange(space.size)
    paths = rows[states @ 3 ** np.arange(model.n)]
    pairs = paths[:, :-1] * space.size + paths[:, 1:]
    counts = [np.bincount(each, minlength=space.size**2) for each in pairs]
    return np.reshape(counts, (-1, space.size, space.size))


@pytest.mark.parametrize(
    ("sampler", "name"), CASES, ids=lambda x: x if isinstance(x, str) else type(x).__name__
)
def test_the_matrix_is_the_law_of_the_samplers_steps(sampler, name):
    model = MODELS[name]
    matrix, table = matrix_of(sampler, model), brute_force(model)[0]
    assert table[table > 0] @ matrix == pytest.approx(table[table > 0], rel=1e-9)
    counts = counted_steps(replace(sampler, draws=15_000), model).sum(axis=0)
    law = binom(counts.sum(axis=1, keepdims=True), matrix.clip(0, 1))
    assert np.minimum(law.cdf(counts), law.sf(counts - 1)).min() > 1e-6


@pytest.mark.parametrize(("replicas", "interval"), [(2, 1), (3, 2), (4, 1)])
def test_temperings_matrix_gives_the_cold_replicas_steps(replicas, interval):
    model = MRF.from_pairwise([0.3, -0.1], [[0, 1]], [1.6], spins=True)
    sampler = samplers.ParallelTempering(
        replicas=replicas, swap_interval=interval, thin=interval, chains=64, draws=4000
    )
    joint = np.ones(1)
    for beta in sampler.betas:
        joint = np.kron(joint, brute_force(model.tempered(beta))[0])
    flows = joint[:, None] * matrix_of(sampler, model)
    assert flows.sum(axis=0) == pytest.approx(joint)
    expected = flows.reshape(4, len(joint) // 4, 4, -1).sum(axis=(1, 3))
    shares = counted_steps(sampler, model) / (sampler.draws - 1)
    assert (np.abs(shares.mean(axis=0) - expected) < 4.5 * shares.std(axis=0) / 8).all()


@pytest.mark.parametrize("n", [1, 3, 5])
def test_exact_evolution_against_matrix_exponentials(n):
    energies = np.random.default_rng(n).normal(size=2**n) * n**0.5
    mixer = np.bitwise_count(np.arange(2**n)[:, None] ^ np.arange(2**n)) == 1
    expected, simpson = np.zeros((2**n, 2**n)), np.array([1, *[4, 2] * 299, 4, 1]) / 1800
    for gamma in np.linspace(0.25, 0.6, 41)[1::2]:
        generator = -1j * ((1 - gamma) * np.diag(energies) + gamma * mixer)
        unitary, tick = expm(2 * generator), expm(0.03 * generator)
        for weight in simpson:
            expected += weight * np.abs(unitary) ** 2 / 20
            unitary = tick @ unitary
    assert proposal_matrix(energies, 0) == pytest.approx(expected, rel=2e-4)
