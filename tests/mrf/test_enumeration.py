import numpy as np
import pytest

from bornbench.categorical import draw_indices
from bornbench.errors import InputError
from bornbench.mrf import random_mrf
from bornbench.mrf.enumeration import (
    is_enumerable,
    log_weights,
    probabilities,
    state_indices,
    states_at,
)
from oracles import all_states, brute_force, random_model


@pytest.mark.parametrize("cardinalities", [[1], [2] * 11, [2, 3, 1, 4, 2], [3, 600], [600, 2, 2]])
def test_enumeration_matches_brute_force(cardinalities):
    model = random_model(3, cardinalities, zeros=0.3)
    expected, log_z = brute_force(model)
    assert probabilities(model) == pytest.approx(expected)
    assert np.logaddexp.reduce(log_weights(model)) == pytest.approx(log_z)
    states = states_at(model, np.arange(len(expected)))
    assert states.dtype == model.state_dtype
    assert np.array_equal(states, all_states(model))
    assert np.array_equal(state_indices(model, states), np.arange(len(expected)))


def test_enumeration_stops_at_its_limit():
    assert is_enumerable(random_mrf("chain", 26))
    with pytest.raises(InputError, match=r"2\^27 states"):
        probabilities(random_mrf("chain", 27))


@pytest.mark.parametrize("size", [5, 20_000])
def test_indices_invert_the_cumulative_distribution(size):
    weights = np.random.default_rng(0).random(size) ** 8
    weights[::2] = 0
    uniforms = np.random.default_rng(1).random(10_000)
    expected = np.searchsorted(weights.cumsum() / weights.sum(), uniforms, side="right")
    assert np.array_equal(draw_indices(weights, 10_000, np.random.default_rng(1)), expected)


def test_the_extreme_uniforms_miss_states_of_probability_zero():
    class Extremes:
        def random(self, count):
            return np.array([0.0, np.nextafter(1, 0)])

    assert draw_indices([0, 0.1, 0.2, 0], 2, Extremes()).tolist() == [1, 2]


@pytest.mark.parametrize("weights", [[], [0, 0], [1, -0.5], [np.nan, 1], [np.inf, 1]])
def test_bad_probabilities_are_refused(weights):
    with pytest.raises(InputError):
        draw_indices(weights, 1, np.random.default_rng(0))
