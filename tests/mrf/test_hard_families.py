import itertools
import json
import math
from importlib.util import find_spec
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import rustworkx

from bornbench.errors import InputError
from bornbench.mrf import EA2D, EA3D, HARD_FAMILIES, HeavyHex, Potts, hard_mrf, log_partition


def all_states(n, q=2):
    return np.array(list(itertools.product(range(q), repeat=n)))


@pytest.mark.parametrize(
    ("family", "n", "settings", "log_z"),
    [
        ("ea2d", 144, {"beta": 1.5}, 280.90065429),
        ("ea2d", 256, {}, 652.36455053),
        ("ferromagnet", 16, {}, 15.52191546),
        ("dense_glass", 4, {}, 4.92543776),
        ("dense_glass", 6, {}, 7.72934641),
        ("dense_glass", 8, {}, 12.10146220),
    ],
)
def test_log_z_matches_the_reference(family, n, settings, log_z):
    assert log_partition(hard_mrf(family, n, **settings)) == pytest.approx(log_z, abs=1e-7)


def test_sk_couplings_have_variance_one_over_n():
    bqm = hard_mrf("sk", 200, beta=1).to_bqm()
    couplings = np.array(list(bqm.quadratic.values()))
    assert len(couplings) == 200 * 199 // 2
    assert 200 * couplings.var() == pytest.approx(1, abs=4 * math.sqrt(2 / len(couplings)))
    assert np.allclose(list(bqm.linear.values()), 0)


@pytest.mark.parametrize(
    ("graph", "sides", "periodic"),
    [(EA2D(25), [5, 5], False), (Potts(9), [3, 3], True), (EA3D(64), [4, 4, 4], True)],
)
def test_lattices_are_networkx_s_numbered_row_by_row(graph, sides, periodic):
    grid = nx.convert_node_labels_to_integers(nx.grid_graph(sides, periodic), ordering="sorted")
    assert graph.edges().tolist() == sorted(map(sorted, grid.edges))


def test_two_state_potts_is_the_ferromagnet_and_both_are_critical():
    gap = log_partition(hard_mrf("potts", 16, q=2)) - log_partition(hard_mrf("ferromagnet", 16))
    assert gap == pytest.approx(32 * math.log(1 + math.sqrt(2)) / 2)


def test_potts_counts_equal_pairs():
    graph = Potts(9)
    states = np.random.default_rng(0).integers(3, size=(50, 9))
    equal = (states[:, graph.edges()[:, 0]] == states[:, graph.edges()[:, 1]]).sum(axis=1)
    assert graph.build().log_weight(states) == pytest.approx(math.log(1 + math.sqrt(3)) * equal)


@pytest.mark.parametrize("alpha", [0.25, 0.75, 2.5])
@pytest.mark.parametrize("seed", range(3))
def test_wishart_s_planted_states_are_its_ground_states(seed, alpha):
    model, states = hard_mrf("wishart", 12, seed, alpha=alpha), all_states(12)
    heaviest = states[np.argsort(model.log_weight(states))[-2:]]
    assert sorted(heaviest.tolist()) == sorted(model.planted.tolist())


def test_wishart_s_ground_energy_is_minus_alpha_n_over_two():
    model = hard_mrf("wishart", 200, beta=1)
    assert model.log_weight(model.planted) == pytest.approx(75, abs=4 * math.sqrt(0.75 / 2))


@pytest.mark.parametrize("family", sorted(set(HARD_FAMILIES) - {"potts"}))
def test_spins_are_named_and_beta_scales_the_energy(family):
    cold, hot = (hard_mrf(family, 64, 1, beta=beta) for beta in (3, 1))
    assert set(cold.state_names) == {(-1, 1)}
    assert cold.log_tables == pytest.approx(3 * hot.log_tables)


def test_heavy_hex_is_connected_at_every_size():
    for n in [*range(2, 260), 1000, 5003]:
        graph = nx.Graph(HeavyHex(n).edges().tolist())
        assert len(graph) == n
        assert nx.is_connected(graph)
        assert max(degree for _, degree in graph.degree) <= 3
    assert len(HeavyHex(12).edges()) == 12


@pytest.mark.parametrize("device", ["fez", "torino", "sherbrooke"])
def test_heavy_hex_needs_no_routing(device):
    if not (package := find_spec("qiskit_ibm_runtime")):
        pytest.skip("needs qiskit-ibm-runtime")
    folder = Path(package.origin).parent / "fake_provider" / "backends" / device
    settings = json.loads((folder / f"conf_{device}.json").read_text())

    def graph(edges):
        made = rustworkx.PyGraph(multigraph=False)
        made.extend_from_edge_list(list(map(tuple, edges)))
        return made

    chip, qubits = graph(settings["coupling_map"]), settings["n_qubits"]
    for n in range(2, qubits + 1):
        patch = graph(HeavyHex(n).edges().tolist())
        assert rustworkx.is_subgraph_isomorphic(chip, patch, induced=False, call_limit=10**6), n
    assert patch.num_edges() == chip.num_edges()


@pytest.mark.parametrize(
    ("family", "n", "settings", "message"),
    [
        ("ea2d", 10, {}, "Set n=9 or n=16"),
        ("ea2d", 15, {}, "Set n=9 or n=16"),
        ("ea3d", 10, {}, r"Set n=27\."),
        ("ea3d", 8, {}, r"Set n=27\."),
        ("ea3d", 215, {}, "Set n=125 or n=216"),
        ("ferromagnet", 4, {}, r"Set n=9\."),
        ("potts", 9, {"q": 1}, "q must be"),
        ("potts", 9, {"q": 10**5}, "tables would hold"),
        ("sk", 10**5, {}, "tables would hold"),
        ("heavy_hex", 10**9, {}, "variables"),
        ("sk", 8, {"beta": math.nan}, "beta must be"),
        ("wishart", 8, {"alpha": 0}, "alpha must be"),
        ("ea_2d", 9, {}, "Did you mean ea2d"),
    ],
)
def test_bad_settings_are_refused_with_the_fix(family, n, settings, message):
    with pytest.raises(InputError, match=message):
        hard_mrf(family, n, **settings)
