import itertools

import networkx
import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import MRF, RandomGraph, random_mrf
from oracles import all_states, brute_force, random_model


def networkx_graph(family, n):
    if family == "chain":
        return networkx.path_graph(n)
    if family == "erdos_renyi":
        return networkx.erdos_renyi_graph(n, 0.5, seed=1)
    if family == "grid":
        side = int(np.ceil(np.sqrt(n)))
        lattice = networkx.grid_2d_graph(side, side)
        return networkx.convert_node_labels_to_integers(lattice).subgraph(range(n))
    bell = max(2, n // {"two_clique": 2, "barbell": 3, "barbell_path": 4}[family])
    return networkx.barbell_graph(bell, n - 2 * bell)


@pytest.mark.parametrize(
    "family", ["chain", "erdos_renyi", "two_clique", "barbell", "barbell_path", "grid"]
)
def test_families_match_networkx(family):
    for n in 4, 9, 10, 13, 16:
        graph = networkx_graph(family, n)
        assert random_mrf(family, n, 1).edges.tolist() == sorted(map(sorted, graph.edges))
        tables = random_mrf(family, n, 1, "clique_table")
        cliques = sorted(map(sorted, networkx.find_cliques(graph)))
        assert [list(scope) for scope, _ in tables.factors()] == cliques


def test_a_family_past_the_size_limit_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="entries"):
        RandomGraph("erdos_renyi", 100_000)


@pytest.mark.parametrize("seed", range(10))
def test_edges_are_the_pairs_that_share_a_factor(seed):
    model = random_model(seed, [2] * 9, n_factors=seed, max_order=5)
    pairs = {p for scope, _ in model.factors() for p in itertools.combinations(sorted(scope), 2)}
    assert list(map(tuple, model.edges.tolist())) == sorted(pairs)


@pytest.mark.parametrize("seed", range(10))
def test_evidence_keeps_the_weight_of_the_states_that_agree(seed):
    model = random_model(seed, [2, 3, 1, 4, 2], n_factors=seed, max_order=4)
    observed = model.given({3: 2}).given({0: 1})
    states = all_states(model)
    probabilities, log_z = brute_force(model)
    probabilities *= (states[:, 3] == 2) & (states[:, 0] == 1)
    found, found_log_z = brute_force(observed)
    assert found == pytest.approx(probabilities / probabilities.sum())
    assert found_log_z == pytest.approx(log_z + np.log(probabilities.sum()))
    assert observed.free_variables.tolist() == [1, 4]


@pytest.mark.parametrize(
    ("evidence", "cause"), [({2: 0}, "no variable 2"), ({0: 2}, "0 to 1"), ({0: 0}, "Z = 0")]
)
def test_bad_evidence_is_refused(evidence, cause):
    model = MRF.from_factors([2, 2], [((0, 1), [[-np.inf, -np.inf], [0, 0]])])
    with pytest.raises(InputError, match=cause):
        model.given(evidence)


def test_log_potentials_that_would_hide_others_are_refused():
    with pytest.raises(InputError, match=r"size 1e\+18"):
        MRF.from_pairwise([0, 0.5], [(0, 1)], [-1e18])
    with pytest.raises(InputError, match=r"Lower graph\.beta"):
        random_mrf("chain", 3).tempered(1e308)
