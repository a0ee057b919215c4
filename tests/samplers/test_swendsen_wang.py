import itertools

import numpy as np
import pytest
from numpy.random import default_rng

from bornbench.errors import InputError
from bornbench.metrics.scoring import score_draws
from bornbench.mrf.model import MRF
from bornbench.mrf.potts import potts_of
from bornbench.samplers import SwendsenWang

EDGES = [(0, 1), (2, 1), (2, 3), (3, 0), (0, 2), (1, 0)]


def potts_model(q, couplings, field=0.0, seed=0):
    """Some of the fields are folded into the pair tables, as a file may have them."""
    rng = default_rng(seed)
    pairs = [
        (edge, coupling * np.eye(q) + field * rng.normal(size=(q, 1)) + rng.normal())
        for edge, coupling in zip(EDGES, couplings, strict=True)
    ]
    return MRF.from_factors([q] * 4, pairs + [([v], field * rng.normal(size=q)) for v in range(4)])


ATTRACTIVE, MIXED = [0.9, 0.4, 1.3, 0.7, 0.7, -0.3], [0.9, -1.2, 0.5, -0.7, -0.7, 0.2]


@pytest.mark.parametrize("q", [2, 3, 4])
@pytest.mark.parametrize("couplings", [ATTRACTIVE, MIXED], ids=["attractive", "mixed"])
@pytest.mark.parametrize(("field", "evidence"), [(0, {}), (0.4, {}), (0, {2: 1})])
def test_draws_match_enumeration(q, couplings, field, evidence):
    model = potts_model(q, couplings, field).given(evidence)
    draws = SwendsenWang(chains=4, draws=10_000, thin=4).sample(model, default_rng(0))
    assert score_draws(model, draws.states).status == "verified"


@pytest.mark.parametrize("q", [2, 3, 5])
def test_recognised_terms_give_the_model_s_weights(q):
    model = potts_model(q, MIXED, field=1.0, seed=q)
    potts, states = potts_of(model), np.array(list(itertools.product(range(q), repeat=4)))
    equal = states[:, potts.edges[:, 0]] == states[:, potts.edges[:, 1]]
    weights = equal @ potts.couplings + potts.fields[np.arange(4), states].sum(axis=1)
    assert np.ptp(weights - model.log_weight(states)) < 1e-12


def test_a_huge_coupling_hides_no_small_term():
    model = MRF.from_pairwise([0, 0, 1e-3], [(0, 1), (1, 2)], [5e9, 1e-3], spins=True)
    potts = potts_of(model)
    assert potts.has_fields
    assert potts.couplings == pytest.approx([1e10, 2e-3])


def test_clusters_cross_between_the_ordered_states_of_a_cold_ring():
    ring = [(i, (i + 1) % 200) for i in range(200)]
    model = MRF.from_pairwise(np.zeros(200), ring, np.full(200, 8.0), spins=True)
    states = SwendsenWang(chains=1, draws=1000).sample(model, default_rng(0)).states[0]
    assert abs(np.mean(states[1:, 0] != states[:-1, 0]) - 0.5) < 4 * 0.5 / 999**0.5


@pytest.mark.parametrize(
    ("sizes", "scope", "table", "reason"),
    [
        ([2, 3], [0, 1], np.zeros((2, 3)), "variable 0 has 2 states and 1 has 3"),
        ([2, 2, 2], [0, 1, 2], np.zeros((2, 2, 2)), "factor 0 joins 3 variables"),
        ([2, 2], [0, 1], [[0, 0], [0, -np.inf]], "factor 0 has a zero"),
        ([3, 3], [0, 1], np.diag([1, 1, 1.001]), "factor 0 depends on more than whether"),
    ],
)
def test_other_models_are_refused_with_the_reason(sizes, scope, table, reason):
    with pytest.raises(InputError, match=reason):
        SwendsenWang().sample(MRF.from_factors(sizes, [(scope, table)]), default_rng(0))
