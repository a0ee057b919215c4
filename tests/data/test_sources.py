from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.linalg import hadamard

from bornbench.backends import Native
from bornbench.data.blobs import Blobs
from bornbench.data.circuit_shots import IqpCircuit, RandomCircuit
from bornbench.data.uniform import Uniform
from bornbench.errors import InputError
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.families import RandomGraph
from bornbench.mrf.files import ModelFile
from bornbench.samplers.mrf_draws import MrfDraws

STATES = np.arange(32)[:, None] >> np.arange(5) & 1
GRAPH = RandomGraph(family="erdos_renyi", n=5)


def assert_drawn_from(bits, exact):
    error = np.sqrt(exact * (1 - exact) / bits.total)
    assert (abs(bits.histogram() - exact) <= 4.5 * error + 2 / bits.total).all()


@pytest.mark.parametrize("source", [Blobs(9), Uniform(9), IqpCircuit(9), RandomCircuit(9)])
def test_the_seed_fixes_the_rows(source):
    rows = replace(source, rows=50).load().rows
    assert rows.shape == (50, 9)
    assert (rows == replace(source, rows=50).load().rows).all()
    assert (rows != replace(source, rows=50, seed=1).load().rows).any()
    with pytest.raises(InputError, match="limit"):
        replace(source, rows=10**12)


def test_uniform_and_blobs_follow_their_formulas():
    assert_drawn_from(Uniform(5).load(), np.full(32, 1 / 32))
    blobs = Blobs(5, patterns=3, noise=0.1)
    flips = (STATES[:, None] != blobs.centres().rows).sum(axis=2)
    assert_drawn_from(blobs.load(), (0.1**flips * 0.9 ** (5 - flips)).mean(axis=1))


def test_iqp_shots_follow_the_dense_formula():
    source = IqpCircuit(5, gates=12, max_weight=3)
    layer = source.circuit().gates[5]
    subsets = [tuple(row[row >= 0]) for row in layer.subsets]
    assert len(set(subsets)) == 12 and max(map(len, subsets)) == 3
    phases = layer.angles @ [(-1) ** STATES[:, subset].sum(axis=1) for subset in subsets]
    assert_drawn_from(source.load(), abs(hadamard(32) @ np.exp(1j * phases) / 32) ** 2)


def test_the_random_circuit_is_deep_enough_for_porter_thomas():
    scaled = 2**13 * Native().probabilities(RandomCircuit(13).circuit())
    assert abs(np.mean(scaled**2) - 2) < 4 * np.sqrt(20 / 2**13)


def test_exact_draws_and_chains_match_enumeration():
    source, model = MrfDraws(GRAPH, rows=10_001), GRAPH.build()
    for bits in source.load(), source.from_chains(model, np.random.default_rng(0)):
        assert bits.total == 10_001
        assert_drawn_from(bits, probabilities(model))


def test_chains_stuck_in_two_modes_are_refused(tmp_path):
    path = tmp_path / "magnet.txt"
    path.write_text("".join(f"{i} {j} -5.0\n" for i in range(40) for j in range(i)))
    with pytest.raises(InputError, match=r"too wide.*max_updates.*(frozen|disagree)"):
        MrfDraws(ModelFile(path, vartype="spin"), max_updates=2e7).load()


def test_a_model_that_is_not_binary_is_refused(tmp_path):
    (path := tmp_path / "three.uai").write_text("MARKOV\n1\n3\n1\n1 0\n3\n1 2 3\n")
    with pytest.raises(InputError, match="3 states"):
        MrfDraws(ModelFile(path)).load()


@pytest.mark.parametrize(
    "make", [partial(IqpCircuit, 3, gates=7), partial(RandomCircuit, 40), partial(Blobs, noise=0.7)]
)
def test_impossible_settings_are_refused_at_once(make):
    with pytest.raises(InputError):
        make()
