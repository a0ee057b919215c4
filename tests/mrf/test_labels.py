import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.mrf import MRF

CHAIN = MRF.from_pairwise([0.1, 0.2, 0.3], [(0, 1), (1, 2)], [1, -1], spins=True)


def test_labels_and_state_names_follow_the_variables():
    model = CHAIN.named(["a", ("b", 1), 7]).tempered(0.5).given({0: 1})
    assert model.labels == ("a", ("b", 1), 7)
    assert model.state_names == ((-1, 1),) * 3
    assert (model.name(np.int64(1)), model.state_name(1, 0)) == ("('b', 1)", "-1")
    free = model.restricted_to_free()
    assert (free.labels, free.state_names) == ((("b", 1), 7), ((-1, 1),) * 2)


def test_numbered_variables_keep_their_numbers():
    assert CHAIN.named(range(3)).labels is None
    assert CHAIN.name(2) == "2"
    assert CHAIN.given({1: 0}).restricted_to_free().labels == (0, 2)


@pytest.mark.parametrize("names", [("aab", None), ("ab", None), ("abc", ["xy", "xy", "xyz"])])
def test_names_must_fit(names):
    with pytest.raises(InputError, match="need"):
        CHAIN.named(*names)
