from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from scipy.stats import entropy

from bornbench.data import Bits
from bornbench.data.files import read_bits
from bornbench.metrics.cci import cci, chow_liu_tree, mutual_information
from bornbench.metrics.qcli import qcli


def joint_entropy(bits, columns):
    labels = np.unique(bits.rows[:, columns], axis=0, return_inverse=True)[1]
    return entropy(np.bincount(labels.ravel(), bits.counts), base=2)


def pair_information(bits, i, j):
    return joint_entropy(bits, [i]) + joint_entropy(bits, [j]) - joint_entropy(bits, [i, j])


@pytest.mark.parametrize("scale", [1, 10**9 + 1])
@pytest.mark.parametrize("seed", range(3))
def test_tree_and_cci_match_networkx(seed, scale):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 7)) > rng.normal(size=7)
    rows[:, seed] = seed % 2
    bits = Bits.of(rows, rng.integers(1, 9, 200) * scale)
    tree, graph = chow_liu_tree(bits), nx.Graph()
    for i, j in combinations(range(7), 2):
        graph.add_edge(i, j, weight=pair_information(bits, i, j))
    assert tree.mutual_information == pytest.approx(nx.to_numpy_array(graph), abs=1e-12)
    assert nx.is_arborescence(nx.DiGraph(tree.edges.tolist()))
    total = sum(joint_entropy(bits, [i]) for i in range(7)) - joint_entropy(bits, list(range(7)))
    assert tree.cci == pytest.approx(1 - nx.maximum_spanning_tree(graph).size("weight") / total)


def test_a_matrix_of_several_blocks():
    rng = np.random.default_rng(0)
    bits = Bits.of(rng.random((40, 600)) < 0.4)
    matrix = mutual_information(bits)
    for i, j in rng.permutation(600)[:60].reshape(-1, 2):
        assert matrix[i, j] == pytest.approx(pair_information(bits, i, j), abs=1e-12)


def test_the_ends_of_the_scale():
    cube = np.array(list(product([0, 1], repeat=4)))
    assert cci(Bits.of(cube[cube.sum(axis=1) % 2 == 0])) == pytest.approx(1)
    assert cci(Bits.of(cube[[0, -1]])) == pytest.approx(0)
    assert cci(Bits.of(cube)) == cci(Bits.of([[1]])) == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("16_spins_8_blobs_train.csv", (0.032102, 0.554487)),
        ("16_spins_8_blobs_test.csv", (0.032858, 0.539696)),
        ("nltcs.train.data", (0.037822, 0.289871)),
    ],
)
def test_reference_values(public_data, name, expected):
    bits = read_bits(public_data / "bits" / name)
    assert (qcli(bits), cci(bits)) == pytest.approx(expected, abs=1e-6)
