import itertools

import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import MRF, random_mrf, starts
from bornbench.mrf.files import ModelFile
from bornbench.mrf.starts import scattered_starts
from oracles import all_states


def scatter(model, count):
    return scattered_starts(model, count, np.random.default_rng(0))


def test_starts_span_the_states():
    states = scatter(random_mrf("chain", 1000), 5)
    assert states.shape == (5, 1000)
    assert states.dtype == np.uint8
    assert states.mean(axis=1) == pytest.approx([0, 1, 0.5, 0.5, 0.5], abs=0.08)
    assert len(np.unique(states, axis=0)) == 5


@pytest.mark.parametrize("seed", range(60))
def test_a_start_is_found_exactly_when_one_exists(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 7)
    factors = []
    for _ in range(10):
        scope = rng.choice(7, 3, replace=False)
        table = np.where(rng.random(sizes[scope]) < 0.45, -np.inf, 0)
        table.flat[rng.integers(table.size)] = 0
        factors.append((scope, table))
    model = MRF.from_factors(sizes, factors)
    if np.isfinite(model.log_weight(all_states(model))).any():
        assert np.isfinite(model.log_weight(scatter(model, 6))).all()
    else:
        with pytest.raises(InputError, match="Z = 0"):
            scatter(model, 1)


def test_a_hopeless_search_ends_with_advice(monkeypatch):
    monkeypatch.setattr(starts, "SEARCH_ENTRIES", 10**5)
    differ = np.where(np.eye(11), -np.inf, 0)
    pigeons = MRF.from_factors(
        [11] * 12, [(pair, differ) for pair in itertools.combinations(range(12), 2)]
    )
    with pytest.raises(InputError, match="Found no state"):
        scatter(pigeons, 1)


@pytest.mark.parametrize("name", ["Promedus_24", "Pedigree_11"])
def test_deterministic_benchmarks_get_distinct_possible_starts(name, public_data):
    path = public_data / "uai" / f"{name}.uai"
    model = ModelFile(path=path, evidence=path.with_suffix(".uai.evid")).build()
    states = scatter(model, 16)
    assert np.isfinite(model.log_weight(states)).all()
    assert (states[:, list(model.evidence)] == list(model.evidence.values())).all()
    assert min((a != b).mean() for a, b in itertools.combinations(states, 2)) > 0.05
