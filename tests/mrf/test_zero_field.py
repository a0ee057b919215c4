"""Planar and toroidal Ising models with no field, against enumeration and the junction tree."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import Delaunay

from bornbench.experiments.exact import Exact
from bornbench.metrics.scoring import score_draws
from bornbench.mrf import MRF, TooWideError, dissection, log_partition, planar, solve
from bornbench.mrf import solve_zero_field as solved
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.hard_families import EA2D, Ferromagnet, hard_mrf
from bornbench.mrf.lattices import lattice_edges
from bornbench.samplers import SweepGibbs, SwendsenWang, score_file
from oracles import all_states


def ising(n, edges, couplings):
    return MRF.from_pairwise(np.zeros(n), edges, couplings, spins=True)


def assert_matches_enumeration(model):
    found, exact = solved(model), solve(model)
    spins = 2.0 * all_states(model) - 1
    products = spins[:, found.edges[:, 0]] * spins[:, found.edges[:, 1]]
    assert found.log_z == pytest.approx(exact.log_z, abs=1e-10)
    assert found.entropy_bits == pytest.approx(exact.entropy_bits, abs=1e-9)
    assert found.correlations == pytest.approx(probabilities(model) @ products, abs=1e-11)


@pytest.mark.parametrize("seed", range(30))
def test_random_planar_graphs_with_bridges_and_isolated_spins(seed):
    rng = np.random.default_rng(seed)
    triangles = Delaunay(rng.random((12, 2))).simplices
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2)), axis=0)
    edges = edges[rng.random(len(edges)) < seed / 25]
    assert_matches_enumeration(ising(12, edges, rng.normal(0, 1.5, len(edges))))


@pytest.mark.parametrize("graph", [nx.wheel_graph(14), nx.complete_bipartite_graph(2, 12)])
def test_hubs_and_couplings_of_any_size(graph):
    couplings = np.random.default_rng(0).normal(size=len(graph.edges))
    couplings[:4] = 1e-13, 0, -1e-7, 900
    assert_matches_enumeration(ising(14, list(graph.edges), couplings))


def test_a_hub_of_a_thousand_edges():
    edges = list(nx.wheel_graph(1000).edges)
    model = ising(1000, edges, np.random.default_rng(0).normal(size=len(edges)))
    assert solved(model).log_z == pytest.approx(solve(model).log_z, abs=1e-8)


def test_a_qubo_and_tables_are_recognised_and_a_field_is_not():
    rng, edges = np.random.default_rng(0), lattice_edges(9, 2, periodic=False)
    weights = rng.normal(size=len(edges))
    fields = -np.bincount(edges.ravel(), weights.repeat(2)) / 2
    assert_matches_enumeration(MRF.from_pairwise(fields, edges, weights))
    tables = [(edge[::-1], w * np.eye(2) + 3) for edge, w in zip(edges, weights, strict=True)]
    model = MRF.from_factors([2] * 9, [*tables, tables[0], ((), 1.5)])
    assert_matches_enumeration(model)
    assert solved(MRF.from_pairwise(fields + 1e-5, edges, weights)) is None
    assert solved(model.given({0: 1})) is None


@pytest.mark.parametrize(
    ("rows", "columns", "across", "down"),
    [(3, 3, 0.1, 0.1), (3, 4, -0.9, 0.3), (4, 3, 0.44, -0.44), (4, 4, 2, 30), (3, 5, 1e-6, 0.5)],
)
def test_tori_match_enumeration(rows, columns, across, down):
    sites = np.arange(rows * columns).reshape(rows, columns)
    edges = np.vstack([np.c_[sites.ravel(), np.roll(sites, 1, k).ravel()] for k in (1, 0)])
    assert_matches_enumeration(ising(sites.size, edges, np.repeat([across, down], sites.size)))


@pytest.mark.parametrize(
    ("family", "n", "settings", "log_z"),
    [
        ("ea2d", 144, {"beta": 1.5}, 280.90065429),
        ("ea2d", 256, {}, 652.36455053),
        ("ea2d", 1024, {"beta": 1}, 1437.29413824),
        ("ferromagnet", 16, {}, 15.52191546),
        ("ferromagnet", 1024, {}, 952.64807955),
        ("ferromagnet", 4096, {}, 3808.67228342),
    ],
)
def test_reference_values(family, n, settings, log_z):
    model = hard_mrf(family, n, **settings)
    assert [solved(model).log_z, log_partition(model)] == pytest.approx([log_z] * 2, abs=1e-8)


@pytest.mark.parametrize("kind", [np.sign, np.positive])
def test_the_error_estimate_holds_until_a_cold_glass_is_refused(kind):
    edges, outcomes = lattice_edges(64, 2, periodic=False), set()
    for seed, beta in enumerate(np.geomspace(1, 60, 60)):
        model = ising(64, edges, beta * kind(np.random.default_rng(seed).normal(size=len(edges))))
        exact = solve(model)
        try:
            found = solved(model)
        except TooWideError as refusal:
            assert beta > 4 and "rounding" in str(refusal)
            assert log_partition(model) == pytest.approx(exact.log_z)
            outcomes.add("refused")
        else:
            assert abs(found.log_z - exact.log_z) <= found.error <= 2 * planar.MAX_ERROR
            for (one, other), correlation in zip(
                edges[::16], found.correlations[::16], strict=True
            ):
                agree = solve(model.given({one: 1})).marginals[other, 1]
                assert abs(correlation - (2 * agree - 1)) <= found.error
            outcomes.add("solved")
    assert len(outcomes) == 2


def test_refusals_say_why(monkeypatch):
    with pytest.raises(TooWideError, match=r"width \d+ .* rounding .* Lower graph.beta"):
        Exact(EA2D(n=1600, beta=100)).run()
    with pytest.raises(TooWideError, match="neither planar nor a uniform torus"):
        solved(hard_mrf("ferromagnet", 25, beta=1).tempered(-1))
    monkeypatch.setattr(dissection, "MAX_EDGES", 10)
    with pytest.raises(TooWideError, match="10 edges, not 12"):
        solved(hard_mrf("ea2d", 9))


@pytest.mark.parametrize("family", [EA2D, Ferromagnet])
def test_the_experiment_logs_the_energy_and_correlations(family):
    result, step = Exact(family(n=1024, beta=0.4)).run(), 1e-5
    low, high = (log_partition(family(n=1024, beta=0.4 + k * step).build()) for k in (-1, 1))
    assert result.metrics["mean_energy"] == pytest.approx((low - high) / (2 * step), abs=1e-3)
    saved = result.artifacts["correlations.npz"]
    assert len(saved["edges"]) == len(saved["correlations"]) >= 1984


@pytest.fixture(scope="module")
def warm_glass():
    model = hard_mrf("ea2d", 900, beta=0.5)
    sampler = SweepGibbs(draws=600, thin=3, burn_in=100)
    return model, sampler.sample(model, np.random.default_rng(0)).states


@pytest.mark.parametrize("keys", [{}, {"ordered": False}], ids=str)
def test_draws_of_a_wide_planar_glass_are_verified(warm_glass, keys):
    score = score_draws(*warm_glass, **keys)
    assert score.status == "verified"
    error, floor = (score.metrics[f"correlation_max_error{end}"] for end in ("", "_floor"))
    assert floor / 2 < error < 2 * floor


def test_a_file_at_another_temperature_fails_and_is_told_which(warm_glass, tmp_path):
    model, states = warm_glass
    np.save(tmp_path / "draws.npy", states)
    score = score_file(model.tempered(1.03), tmp_path / "draws.npy")
    assert score.status == "failed" and "their mean log weight" in " ".join(score.notes)
    assert abs(score.metrics["beta_eff"] - 1 / 1.03) < 4 * score.metrics["beta_eff_se"] < 0.01


def test_a_frozen_valley_fails_though_its_marginals_and_conditionals_are_right():
    model, rng = hard_mrf("ea2d", 900), np.random.default_rng(0)
    states = SweepGibbs(chains=1, draws=1000, thin=5, burn_in=500).sample(model, rng).states
    states = states ^ rng.integers(2, size=(1, 1000, 1), dtype=states.dtype)
    score = score_draws(model, states, independent=True)
    assert score.status == "failed" and "have correlation" in " ".join(score.notes)


def test_draws_of_the_critical_ferromagnet_are_verified():
    model = hard_mrf("ferromagnet", 1024)
    states = SwendsenWang(draws=600).sample(model, np.random.default_rng(0)).states
    assert score_draws(model, states).status == "verified"
