import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.experiments.exact import Exact
from bornbench.mrf import MRF, ModelFile, RandomGraph, log_partition, random_mrf, read_mrf, solve
from bornbench.mrf.enumeration import log_weights, probabilities, state_indices, states_at
from bornbench.mrf.exact import TooWideError
from bornbench.mrf.repulsive import repulsive_log_partition
from oracles import random_model


@pytest.fixture(params=["listed", "tree"])
def either_method(request, monkeypatch):
    if request.param == "tree":
        monkeypatch.setattr("bornbench.mrf.exact._ENUMERATED_BITS", -1)


@pytest.mark.parametrize("beta", [1, 500])
@pytest.mark.parametrize("seed", range(20))
def test_solution_matches_enumeration(seed, beta, either_method):
    rng = np.random.default_rng(seed)
    cardinalities = rng.choice([1, 2, 2, 2, 3, 4], 1 + seed % 14)
    model = random_model(seed, cardinalities, 2 * seed, max_order=4, zeros=0.2).tempered(beta)
    expected = probabilities(model)
    states = states_at(model, np.arange(len(expected)))
    solution = solve(model)
    log_z = np.logaddexp.reduce(log_weights(model))
    assert [solution.log_z, log_partition(model)] == pytest.approx([log_z] * 2, abs=1e-9)
    marginals = np.array([np.bincount(x, expected, cardinalities.max()) for x in states.T])
    assert solution.marginals == pytest.approx(marginals, abs=1e-9)
    positive = expected[expected > 0]
    assert solution.entropy_bits == pytest.approx(-positive @ np.log2(positive), abs=1e-9)

    count = 20_000
    counts = np.bincount(state_indices(model, solution.sample(count, rng)), minlength=len(expected))
    assert not counts[expected == 0].any()
    # By the Dvoretzky-Kiefer-Wolfowitz inequality, exact draws fail this once in 100,000 times.
    assert np.abs(np.cumsum(counts / count - expected)).max() < 2.5 / np.sqrt(count)


def test_a_state_too_unlikely_for_floats_can_be_the_only_one_left(either_method):
    equal = [[0, -np.inf], [-np.inf, 0]]
    factors = [((0,), [0, -5000]), ((0, 1), equal), ((1, 2), equal), ((2,), [-np.inf, 0])]
    solution = solve(MRF.from_factors([2, 2, 2], factors))
    assert solution.log_z == pytest.approx(-5000)
    assert solution.marginals.tolist() == [[0, 1]] * 3


@pytest.mark.parametrize("method", [solve, log_partition, probabilities])
def test_contradictory_factors_are_refused(method, either_method):
    differ = [[-np.inf, 0], [0, -np.inf]]
    with pytest.raises(InputError, match="Z = 0"):
        method(MRF.from_factors([2] * 3, [(pair, differ) for pair in [(0, 1), (1, 2), (0, 2)]]))


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_large_trees_match_the_closed_form(shape):
    n, rng = 50_000, np.random.default_rng(0)
    children, couplings = np.arange(1, n), rng.normal(size=n - 1)
    edges = np.column_stack([children - 1 if shape == "chain" else 0 * children, children])
    solution = solve(
        MRF.from_pairwise(np.zeros(n), rng.permutation(n)[edges], couplings, spins=True)
    )
    assert solution.width == 1
    assert solution.log_z == pytest.approx(np.log(2) + np.log(2 * np.cosh(couplings)).sum())
    assert np.allclose(solution.marginals, 0.5)


def test_a_grid_is_swept_where_min_fill_is_wider():
    assert solve(random_mrf("grid", 256)).width == 16


@pytest.mark.parametrize(("family", "n"), [("erdos_renyi", 300), ("grid", 2500), ("barbell", 15)])
def test_too_wide_a_model_is_refused_with_its_width_and_the_limit(family, n):
    with pytest.raises(TooWideError, match=r"width \d+ .* limit is 64 "):
        solve(random_mrf(family, n), max_entries=64)


def test_log_partition_needs_less_room_than_solve():
    model = random_mrf("grid", 64)
    with pytest.raises(TooWideError):
        solve(model, max_entries=2048)
    assert log_partition(model, max_entries=2048) == pytest.approx(solve(model).log_z)


@pytest.mark.parametrize(("n", "log_z"), [(24, 2.766696), (32, 3.764098), (40, 4.067685)])
def test_log_z_of_dense_graphs_matches_the_reference(n, log_z):
    assert log_partition(random_mrf("erdos_renyi", n)) == pytest.approx(log_z, abs=1e-6)


def test_the_pruned_sum_is_within_its_tolerance_or_declines():
    model = random_mrf("erdos_renyi", 26, seed=1)
    assert repulsive_log_partition(model, 2**20) == pytest.approx(solve(model).log_z, abs=1e-9)
    assert repulsive_log_partition(model, 100) is None
    assert repulsive_log_partition(model.tempered(-1), 2**20) is None
    tables = MRF.from_factors([2] * 3, [((2, 0), [[1, 2], [4, 3]]), ((1,), [5, 7]), ((), 2.0)])
    assert repulsive_log_partition(tables, 100) == pytest.approx(solve(tables).log_z)


@pytest.mark.parametrize(
    ("family", "log_z", "entropy"),
    [
        ("chain", 1.835521703, 4.736470),
        ("erdos_renyi", 1.699832631, 4.223476),
        ("two_clique", 1.558729893, 4.020745),
        ("barbell", 1.741098376, 4.430606),
    ],
)
def test_the_experiment_matches_the_reference(family, log_z, entropy):
    result = Exact(RandomGraph(family, 10)).run()
    assert result.metrics["log_z"] == pytest.approx(log_z, abs=1e-9)
    assert result.metrics["entropy_bits"] == pytest.approx(entropy, abs=1e-6)
    assert result.artifacts["marginals.npz"]["marginals"].shape == (10, 2)


@pytest.mark.parametrize(
    ("n", "expected"),
    [
        (8, [0.97672, 2.93146, 0.35144]),
        (10, [0.99723, 3.55503, 0.27704]),
        (12, [0.99981, 4.25842, 0.23067]),
    ],
)
def test_hardness_figures_match_table_vii(n, expected):
    runs = [Exact(RandomGraph("erdos_renyi", n, seed)).run().metrics for seed in range(3)]
    means = [np.mean([r[name] for r in runs]) for name in ("head_mass", "entropy_bits", "max_prob")]
    assert means == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "name", ["CSP_12", "Grids_12", "Pedigree_11", "Promedus_24", "Segmentation_11"]
)
def test_published_answers(public_data, name):
    path = public_data / "uai" / f"{name}.uai"
    model = read_mrf(path)
    solution = solve(model)
    log10_z = float(path.with_suffix(".uai.PR").read_text().split()[1])
    assert solution.log_z / np.log(10) == pytest.approx(log10_z, rel=5e-6)
    rows = zip(model.cardinalities, solution.marginals, strict=True)
    listed = [model.n, *(number for size, row in rows for number in (size, *row[:size]))]
    published = np.array(path.with_suffix(".uai.MAR").read_text().split()[1:], dtype=float)
    assert listed == pytest.approx(published, abs=1e-6)


def test_a_large_lattice_is_refused_and_a_long_strip_is_not():
    with pytest.raises(TooWideError, match="width 250 "):
        solve(random_mrf("grid", 250**2))
    n, rng = 60_000, np.random.default_rng(0)
    edges = np.vstack([np.column_stack([np.arange(n - k), np.arange(k, n)]) for k in (1, 2)])
    model = MRF.from_pairwise(np.zeros(n), rng.permutation(n)[edges], np.zeros(len(edges)))
    assert log_partition(model) == pytest.approx(n * np.log(2))


def test_the_experiment_falls_back_on_ln_z_alone():
    result = Exact(RandomGraph("erdos_renyi", 40)).run()
    assert result.metrics["log_z"] == pytest.approx(4.067685, abs=1e-6)
    assert "entropy_bits" not in result.metrics
    assert "only ln Z" in result.notes[-1]


@pytest.mark.parametrize(("family", "n"), [("erdos_renyi", 100), ("grid", 1600)])
def test_the_experiment_refuses_a_model_too_wide_for_ln_z(family, n):
    with pytest.raises(TooWideError, match=r"width \d+ .* limit is"):
        Exact(RandomGraph(family, n)).run()


def test_hardness_figures_count_free_variables(tmp_path):
    (tmp_path / "m.txt").write_text("".join(f"{i} {i} 1\n" for i in range(40)))
    (tmp_path / "m.evid").write_text("35 " + " ".join(f"{i} 0" for i in range(35)))
    metrics = Exact(ModelFile(tmp_path / "m.txt", vartype="spin")).run().metrics
    assert metrics["max_prob"] == pytest.approx((1 + np.exp(-2)) ** -5)
