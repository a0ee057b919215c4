import numpy as np
import pytest

from bornbench import samplers
from bornbench.errors import InputError
from bornbench.experiments import SpectralGap
from bornbench.metrics.spectral_gap import Transitions, spectral_gap
from bornbench.metrics.transition import exact_mixing
from bornbench.mrf import MRF
from bornbench.mrf.hard_families import SK, DenseGlass
from bornbench.samplers.two_blocks import TwoBlocksAsPublished
from oracles import all_states

PROPOSALS = samplers.QuantumMcmc(), samplers.LocalMetropolis(), samplers.UniformMetropolis()


def chain_of(sampler, model):
    return sampler.transitions(model, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("n", "seed", "gaps"),
    [
        (4, 0, [0.10330, 0.019998, 0.099372]),
        (6, 0, [0.09080, 0.008415, 0.046911]),
        (6, 1, [0.14044, 0.048180, 0.076269]),
    ],
)
def test_reference_gaps(n, seed, gaps):
    found = [SpectralGap(DenseGlass(n, seed), each).run().metrics for each in PROPOSALS]
    assert [each["spectral_gap"] for each in found] == pytest.approx(gaps, rel=1e-4)


def test_the_mean_is_over_seeds_from_the_first_on():
    metrics = SpectralGap(DenseGlass(6), PROPOSALS[1], instances=2).run().metrics
    assert metrics["spectral_gap"] == pytest.approx((0.008415 + 0.048180) / 2, rel=1e-4)
    assert metrics["spectral_gap_se"] == pytest.approx((0.048180 - 0.008415) / 2, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("sampler", "n"),
    [
        (samplers.SweepGibbs(), 8),
        (samplers.TunedBlockGibbs(), 8),
        (samplers.ParallelTempering(replicas=4, swap_interval=2), 2),
    ],
)
def test_arnoldi_against_all_the_eigenvalues(sampler, n, seed):
    chain = chain_of(sampler, DenseGlass(n, seed).build())
    second = np.sort(np.abs(np.linalg.eigvals(chain.build()(np.eye(chain.size)))))[-2]
    assert spectral_gap(chain).value == pytest.approx(1 - second ** (1 / chain.steps), rel=1e-6)


@pytest.mark.parametrize(("seed", "beta"), [(0, 0.2), (1, 1), (2, 2)])
@pytest.mark.parametrize("sampler", PROPOSALS[1:])
def test_metropolis_against_all_the_eigenvalues_of_its_definition(sampler, seed, beta):
    model = DenseGlass(8, seed, beta).build()
    weights, indices = model.log_weight(all_states(model)), np.arange(256)
    is_flip = np.bitwise_count(indices ^ indices[:, None]) == 1
    offers = is_flip / 8 if sampler.is_local else 1 / 256
    moves = offers * np.exp(np.minimum(weights - weights[:, None], 0))
    values = np.linalg.eigvalsh(np.sqrt(moves * moves.T) + np.diag(1 - moves.sum(axis=1)))
    gap = spectral_gap(chain_of(sampler, model)).value
    assert gap == pytest.approx(1 - np.abs(values[:-1]).max(), rel=1e-6, abs=1e-14)


def test_the_uniform_proposals_gap_counts_the_offers_of_impossible_states():
    model = MRF.from_factors([3, 2], [([0, 1], [0, -np.inf, 1, 0.5, -np.inf, 2])])
    chain = chain_of(samplers.UniformMetropolis(), model)
    second = np.sort(np.abs(np.linalg.eigvals(chain.build())))[-2]
    assert spectral_gap(chain).value == pytest.approx(1 - second)


def test_random_scan_agrees_with_lanczos():
    model, sampler = DenseGlass(11).build(), samplers.Gibbs()
    expected = exact_mixing(model, sampler.random_scan_blocks(model)).spectral_gap
    assert spectral_gap(chain_of(sampler, model)).value == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("coupling", [2, 10, 30, 200])
@pytest.mark.parametrize("loose", [0, 6])
def test_tiny_gaps_keep_their_digits(coupling, loose):
    """Two coupled spins, whose eigenvalues have closed forms, beside some loose ones."""
    model = MRF.from_pairwise(np.zeros(2 + loose), [[0, 1]], [coupling], spins=True)
    expected = np.cosh(coupling) ** -2.0, 2 / (1 + np.exp(2 * coupling)) / model.n
    for sampler, gap in zip([samplers.SweepGibbs(), samplers.Gibbs()], expected, strict=True):
        assert spectral_gap(chain_of(sampler, model)) == (pytest.approx(gap, 1e-6, 0), False)


def test_a_tiny_gap_of_a_large_chain_is_only_bounded():
    result = SpectralGap(SK(13, beta=60), samplers.SweepGibbs()).run()
    assert result.metrics == {"unresolved_instances": 1, "spectral_gap_bound": 1e-11}
    assert "could not be resolved" in result.notes[0]


def test_periodic_stuck_and_independent_chains():
    assert spectral_gap(Transitions(2, 0, lambda: 1 - np.eye(2))).is_bound
    equal = MRF.from_factors([2, 2], [([0, 1], [0, -np.inf, -np.inf, 0])])
    assert spectral_gap(chain_of(samplers.SweepGibbs(), equal)) == (0, False)
    one_clique = chain_of(samplers.BlockGibbs(), DenseGlass(9).build())
    assert spectral_gap(one_clique).value == pytest.approx(1)
    assert SpectralGap(DenseGlass(20), samplers.JunctionTree()).run().metrics["spectral_gap"] == 1
    for sampler in *PROPOSALS, samplers.TunedBlockGibbs(), samplers.ParallelTempering():
        assert spectral_gap(chain_of(sampler, equal.given({0: 0, 1: 0}))) == (1, False)


@pytest.mark.parametrize(
    ("sampler", "n", "reason"),
    [
        (samplers.AdaptiveTempering(), 4, "no fixed transition matrix"),
        (samplers.PopulationAnnealing(), 4, "no fixed transition matrix"),
        (TwoBlocksAsPublished(), 4, "no fixed transition matrix"),
        (samplers.ParallelTempering(), 3, "Lower sampler.replicas"),
        (samplers.SwendsenWang(), 10, "every way to cluster"),
        (samplers.QuantumMcmc(), 13, r"2\^13 states"),
        (samplers.QuantumMcmc(trotter_step=0.001), 12, "minutes"),
        (samplers.BlockGibbs(), 300, r"2\^300 states"),
    ],
)
def test_refusals_come_before_the_run(sampler, n, reason):
    with pytest.raises(InputError, match=reason):
        SpectralGap(DenseGlass(n), sampler)
