import numpy as np
import pytest
from scipy.stats import entropy

from bornbench.errors import InputError
from bornbench.metrics import fidelity, kl_divergence, total_variation
from bornbench.metrics.distances import marginal_mae


def test_known_values():
    p, q = [0.5, 0.5, 0], [0.125, 0.125, 0.75]
    assert fidelity(p, q) == pytest.approx(0.25)
    assert total_variation(p, q) == pytest.approx(0.75)
    assert kl_divergence(p, q) == pytest.approx(np.log(4))
    assert kl_divergence(q, p) == np.inf


@pytest.mark.parametrize("seed", range(5))
def test_the_distances_bound_each_other(seed):
    p, q = np.random.default_rng(seed).dirichlet(np.ones(9), 2)
    assert kl_divergence(p, q) == pytest.approx(entropy(p, q))
    assert 1 - fidelity(p, q) ** 0.5 <= total_variation(p, q) <= (1 - fidelity(p, q)) ** 0.5


def test_different_shapes_are_refused():
    with pytest.raises(InputError, match="same shape"):
        fidelity([1.0], [0.5, 0.5])


def test_marginal_errors_are_averaged_over_the_free_variables():
    p, q = [[1, 0], [0.5, 0.5], [0.2, 0.8]], [[0.9, 0.1], [0.3, 0.7], [0.6, 0.4]]
    assert marginal_mae(p, q, np.array([1, 2])) == pytest.approx(0.3)
    assert marginal_mae(p, q, np.array([], dtype=int)) == 0
