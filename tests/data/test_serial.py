import numpy as np
import pytest

from bornbench.data import Bits
from bornbench.data.blobs import Blobs
from bornbench.data.files import BitsFile
from bornbench.data.serial import independent_shots
from bornbench.errors import InputError
from bornbench.experiments.correlation_map import CorrelationMap
from bornbench.experiments.generative import Generative
from bornbench.generators.independent import Independent
from bornbench.metrics.cci import cci
from bornbench.metrics.placement import verdict
from bornbench.metrics.qcli import qcli


class Given:
    def __init__(self, rows, test=None):
        self.load = lambda: Bits.of(rows)
        self.load_test = lambda: None if test is None else Bits.of(test)


def gibbs(rows, n, thin=1, seed=0):
    """Single-site updates of fair bits: a bit's correlation at lag k is (1 - 1/n)^(k thin)."""
    rng = np.random.default_rng(seed)
    flips = np.zeros((rows * thin, n), np.uint8)
    flips[np.arange(len(flips)), rng.integers(n, size=len(flips))] = rng.random(len(flips)) < 0.5
    return (flips.cumsum(axis=0) + rng.integers(2, size=n))[::thin] % 2


FAIR = np.random.default_rng(0).integers(2, size=(1000, 16))
DEPENDENT = {
    "chain": gibbs(5000, 16),
    "thinned chain": gibbs(5000, 16, 4),
    "wide chain": gibbs(5000, 100, 4),
    "chains in turn": np.stack([gibbs(1000, 16, 2, s) for s in range(7)], 1).reshape(-1, 16),
    "chains in a row": np.concatenate([gibbs(1000, 16, 2, s) for s in range(7)]),
    "chain twice": np.tile(gibbs(3000, 16, 2), (2, 1)),
    "twice": np.tile(FAIR, (2, 1)),
    "thrice, shuffled": np.random.default_rng(0).permutation(np.tile(FAIR, (3, 1))),
}


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_of_fair_bits_are_not_structure(name):
    rows = DEPENDENT[name]
    result = CorrelationMap(Given(rows)).run()
    assert verdict(result.metrics) == "like independent bits"
    assert 40 < result.metrics["judged_shots"] < result.metrics["shots"] == len(rows)
    assert "judged on" in result.notes[1]
    whole = qcli(Bits.of(rows)), cci(Bits.of(rows))
    assert (result.metrics["qcli"], result.metrics["cci"]) == pytest.approx(whole)


def test_structure_survives_thinning():
    rows = gibbs(20_000, 7)
    result = CorrelationMap(Given(np.c_[rows, rows.sum(axis=1) % 2])).run()
    assert verdict(result.metrics) == "structured beyond a tree"
    assert result.metrics["judged_shots"] < 2000


@pytest.mark.parametrize("noise", [0, 0.01, 0.1, 0.5])
@pytest.mark.parametrize(("n", "count"), [(4, 300), (16, 200), (16, 5000), (70, 1000)])
def test_sorted_and_grouped_rows_are_not_a_chain(n, count, noise):
    blobs = Blobs(n=n, rows=count, noise=noise)
    rows, rng = blobs.load().rows, np.random.default_rng(0)
    classes = (rows[:, None] != blobs.centres().rows).sum(axis=2).argmin(axis=1)
    states = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    orders = {
        "drawn": np.arange(count),
        "sorted": np.lexsort(rows.T),
        "sorted down": np.lexsort(rows.T[::-1])[::-1],
        "by class": np.argsort(classes, kind="stable"),
        "sorted in each class": np.lexsort([*rows.T, classes]),
        "counts written out": np.argsort(rng.permutation(count)[states]),
    }
    assert not [name for name, at in orders.items() if independent_shots(Bits.of(rows[at])).reason]


def test_the_public_files_are_left_whole(public_data):
    for path in (public_data / "bits").iterdir():
        source = BitsFile(path, count_column=1 if path.name == "dwave_samples.zip" else None)
        assert not independent_shots(source.load()).reason, path.name


@pytest.mark.parametrize("rows", [gibbs(10_000, 16), DEPENDENT["twice"]])
def test_test_shots_have_no_twins_in_training(rows):
    def twins(**settings):
        train, _, test = Generative(data=Given(rows), model=Independent(), **settings).split()
        return np.isin(test.packed(), train.packed()).mean()

    assert twins() < 0.05 < 0.4 < twins(thin=1)
    assert "are used" in Generative(data=Given(rows), model=Independent()).run().notes[0]


def test_a_test_file_is_thinned_and_a_short_chain_is_refused():
    result = Generative(data=Given(FAIR, gibbs(2000, 16)), model=Independent()).run()
    assert result.metrics["train_shots"] == 900
    assert result.metrics["test_shots"] < 200
    with pytest.raises(InputError, match=r"too few.*Markov chain"):
        Generative(data=Given(gibbs(500, 16)), model=Independent()).run()
