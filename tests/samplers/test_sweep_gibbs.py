import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

from bornbench.kernels.random import BATCH, STREAMS, fill_logistic, seed_streams
from bornbench.mrf import MRF, pairwise_sweeps, random_mrf
from bornbench.mrf.pairwise import as_pairwise
from bornbench.mrf.pairwise_sweeps import PairwiseSweeps, SweepCounts
from bornbench.samplers.sweep_gibbs import SweepGibbs
from oracles import all_states, brute_force, random_model

WORDS = 2 * STREAMS


def logistic_noise(streams, size):
    noise = np.empty(size, np.float32)
    fill_logistic(streams, noise)
    return noise


def reference_noise(streams, size):
    """The same variates in float64, from NumPy's own SFC64."""
    generators = [np.random.SFC64() for _ in range(STREAMS)]
    for generator, state in zip(generators, streams.T, strict=True):
        generator.state = generator.state | {"state": {"state": state.copy()}}

    def words():
        return np.array([each.random_raw() for each in generators], np.uint64).view(np.uint32)

    noise = []
    for _ in range(size // WORDS):
        negative, cells = np.divmod(words(), 2**31)
        fractions = (words() % 2**31 + 0.5) / 2**31 if cells.min() < 2**20 else 0.5
        noise.append(np.where(negative, 1, -1) * special.logit((cells + fractions) / 2**32))
    return np.concatenate(noise)


def streams_that_give(first, second):
    """States whose next two outputs hold these 32-bit words."""
    streams = np.zeros((4, STREAMS), np.uint64)
    streams[0] = np.asarray(first, np.uint32).view(np.uint64)
    streams[2] = (np.asarray(second, np.uint32).view(np.uint64) - 1) * np.uint64(pow(9, -1, 2**64))
    return streams


def test_noise_matches_numpys_generator_across_calls():
    streams = seed_streams(np.random.default_rng(0))
    expected = reference_noise(streams, 2**16)
    noise = np.concatenate([logistic_noise(streams, 2**14) for _ in range(4)])
    np.testing.assert_allclose(noise, expected, rtol=2e-7, atol=2e-7)


@pytest.mark.parametrize("sign", [0, 2**31])
def test_noise_keeps_float32_precision_far_into_both_tails(sign):
    rng = np.random.default_rng(1)
    for bits in range(63):
        cells, fractions = np.divmod(rng.integers(2**bits, size=WORDS), 2**31)
        streams = streams_that_give(cells + sign, fractions)
        expected = reference_noise(streams, BATCH)
        assert abs(expected[:WORDS]).min() >= (62 - bits) * np.log(2)
        np.testing.assert_allclose(logistic_noise(streams, BATCH), expected, rtol=2e-7, atol=2e-7)


def test_lanes_are_logistic_and_independent():
    noise = logistic_noise(seed_streams(np.random.default_rng(2)), 2**21)
    uniforms = special.expit(noise.astype(float)).reshape(-1, 4 * WORDS)
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 1e-3
    for values in uniforms, abs(uniforms - 0.5):
        correlations = np.corrcoef(values.T) - np.eye(4 * WORDS)
        assert abs(correlations).max() < 4.5 / np.sqrt(len(values))


@pytest.mark.parametrize("seed", range(5))
def test_pairwise_form_keeps_the_distribution(seed):
    model = random_model(seed, [2] * 5, n_factors=25, max_order=2)
    fields, edges, couplings = as_pairwise(model)
    np.testing.assert_array_equal(edges, model.edges)
    rebuilt = MRF.from_pairwise(fields, edges, couplings)
    np.testing.assert_allclose(brute_force(rebuilt)[0], brute_force(model)[0])


@pytest.mark.parametrize(
    ("cardinalities", "factors"),
    [
        ([2, 3], [([0, 1], np.zeros(6))]),
        ([2, 2, 2], [([0, 1, 2], np.zeros(8))]),
        ([2], [([0], [0, -np.inf]), ([0], [-np.inf, 0])]),
        *(([2, 2], [([0, 1], np.where(np.arange(4) == at, -np.inf, 0))]) for at in range(4)),
    ],
)
def test_other_models_have_no_pairwise_form(cardinalities, factors):
    assert as_pairwise(MRF.from_factors(cardinalities, factors)) is None


@pytest.fixture(params=["lockstep", "follow_flips"])
def method(request, monkeypatch):
    monkeypatch.setattr(PairwiseSweeps, "prefers_lockstep", lambda *_: request.param == "lockstep")


def glass(n, density, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    edges = np.argwhere(np.triu(rng.random((n, n)) < density, 1))
    couplings = rng.normal(0, scale, len(edges))
    return MRF.from_pairwise(rng.normal(0, scale, n), edges, couplings, spins=True)


def replay(model, start, thresholds):
    """Plain float64 Gibbs sweeps, one for each row of logistic thresholds."""
    fields, edges, couplings = as_pairwise(model)
    matrix = np.zeros((model.n, model.n))
    matrix[tuple(edges.T)] = matrix[tuple(edges.T[::-1])] = couplings
    state, states = start.copy(), []
    for row in thresholds:
        for variable in range(model.n):
            state[variable] = fields[variable] + matrix[variable] @ state > row[variable]
        states.append(state.copy())
    return np.array(states)


@pytest.mark.parametrize("scale", [0.3, 8.0])
@pytest.mark.parametrize(("n", "density"), [(1, 0), (5, 1), (32, 0.5), (33, 0.05), (77, 0.5)])
@pytest.mark.parametrize("width", [None, 4, 8, 16, 32])
def test_every_update_matches_a_plain_sweep(monkeypatch, width, n, density, scale):
    monkeypatch.setattr(pairwise_sweeps, "_NOISE_SIZE", 2**16)
    model, schedule = glass(n, density, scale=scale), SweepCounts(burn_in=3, draws=4, thin=2)
    sweeps, chains = PairwiseSweeps.of(as_pairwise(model)), width or 3
    starts = np.random.default_rng(0).integers(2, size=(chains, n), dtype=np.uint8)
    noise = logistic_noise(seed_streams(np.random.default_rng(1)), 2**16)[: chains * 11 * n]
    if width:
        states = sweeps.lockstep(starts, schedule, np.random.default_rng(1))
        thresholds = noise.reshape(11, n, chains).transpose(2, 0, 1)
    else:
        states, _ = sweeps.follow_flips(starts, schedule, np.random.default_rng(1))
        thresholds = noise.reshape(chains, 11, n)
    for chain in range(chains):
        expected = replay(model, starts[chain], thresholds[chain])[4::2]
        np.testing.assert_array_equal(states[chain], expected)


def test_conditionals_hold_from_even_odds_to_certainty(method):
    fields = np.array([0, 0.1, 1, 4, 9, 11, 30, 100, 1e10])
    fields = np.concatenate([fields, -fields])
    sampler = SweepGibbs(chains=32, draws=50_000, burn_in=0)
    states = sampler.sample(MRF.from_pairwise(fields, [], []), np.random.default_rng(3)).states
    rare = np.where(fields > 0, 1 - states, states).sum(axis=(0, 1)).tolist()
    for count, chance in zip(rare, special.expit(-abs(fields)), strict=True):
        assert stats.binomtest(count, 32 * 50_000, chance).pvalue > 1e-4


def assert_follows(model, states):
    """A chi-square test of draws that are far enough apart to be independent."""
    probabilities, _ = brute_force(model)
    counts = (states.reshape(-1, 1, model.n) == all_states(model)).all(axis=2).sum(axis=0)
    possible = probabilities > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], probabilities[possible] * counts.sum()).pvalue > 1e-4


@pytest.mark.parametrize("chains", [1, 3, 4, 13, 33, 70])
def test_any_number_of_chains_matches_enumeration(method, chains):
    model = glass(6, 0.7, seed=chains, scale=0.4).given({1: 1, 4: 0})
    sampler = SweepGibbs(chains=chains, draws=30_000 // chains, burn_in=50, thin=20)
    draws = sampler.sample(model, np.random.default_rng(4))
    assert draws.states.shape == (chains, sampler.draws, 6)
    assert draws.states.dtype == np.uint8
    assert draws.updates == chains * (50 + 20 * sampler.draws) * 4
    assert len({chain.tobytes() for chain in draws.states}) == chains
    assert_follows(model, draws.states)


@pytest.mark.parametrize("large", [5e3, 1e9])
def test_large_terms_that_cancel_leave_the_right_field(large):
    model = MRF.from_pairwise([3 * large, 0.7 - large], [(0, 1)], [large])
    states = SweepGibbs(chains=32).sample(model, np.random.default_rng(5)).states
    assert states[..., 0].all()
    assert stats.binomtest(int(states[..., 1].sum()), 96_000, special.expit(0.7)).pvalue > 1e-4


def test_other_models_match_enumeration():
    model = random_model(0, [2, 3, 2], zeros=0.3)
    assert_follows(model, SweepGibbs(thin=20).sample(model, np.random.default_rng(6)).states)


def test_the_method_suits_the_model():
    def prefers_lockstep(family, n, chains):
        sweeps = PairwiseSweeps.of(as_pairwise(random_mrf(family, n)))
        return sweeps.prefers_lockstep(chains, np.random.default_rng(0))

    assert prefers_lockstep("grid", 1024, 64)
    assert not prefers_lockstep("erdos_renyi", 300, 64)
    assert not prefers_lockstep("erdos_renyi", 40, 1)


def test_a_seed_fixes_the_draws():
    def sample(seed):
        return SweepGibbs(draws=50).sample(glass(20, 0.3), np.random.default_rng(seed)).states

    assert (sample(0) == sample(0)).all()
    assert (sample(0) != sample(1)).any()


def test_memory_is_linear_in_the_model(method):
    model, sampler = random_mrf("grid", 100_000), SweepGibbs(draws=2, burn_in=2)
    sampler.sample(random_mrf("chain", 4), np.random.default_rng(0))
    tracemalloc.start()
    sampler.sample(model, np.random.default_rng(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 400 * model.n
