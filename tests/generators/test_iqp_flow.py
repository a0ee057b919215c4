from dataclasses import replace

import numpy as np
import pytest

from bornbench.backends import Native
from bornbench.data.bits import Bits
from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.generators.controls import AnchorInterpolation
from bornbench.generators.field_base import Anchors
from bornbench.generators.iqp import Iqp
from bornbench.generators.iqp_flow import Knots, TrainedIqpFlow, gates_of
from bornbench.generators.iqp_flow.fit import IqpFlow, IqpFlowKeys, IqpFlowTraining, objective
from bornbench.generators.iqp_flow.target import Target
from bornbench.iqp.devices import Device, TorchDevice
from bornbench.iqp.training import IqpTraining

CODEC = Codec(-1, 1, 4, 4, 5)
TINY = Codec(-1, 1, 2, 2, 3)


def wave(times, codec=CODEC):
    y, x = np.indices(codec.shape) / np.reshape(codec.shape, (2, 1, 1))
    return 0.9 * np.sin(6 * x + 3 * y - np.reshape(times, (-1, 1, 1)) / 10)


def anchors_at(times, codec=CODEC):
    return Anchors(np.array(times), wave(times, codec), codec)


def fit(anchors, steps=200, **keys):
    model = Iqp(train=IqpTraining(steps=steps), **keys)
    return model.fit_fields(anchors, np.random.default_rng(0))


def error(model, times, shown=...):
    """In levels, where the wave's own deviation is 10."""
    made = model.generate(np.array(times), np.random.default_rng(1))
    return np.sqrt(np.mean((made - wave(times))[shown] ** 2)) / CODEC.bin_width


@pytest.fixture(scope="module")
def fitted():
    return fit(anchors_at([0, 9, 20, 30]))


def test_between_the_anchors_it_follows_a_wave_better_than_the_control(fitted):
    times = [4.5, 13, 16, 24.2]
    control = AnchorInterpolation().fit_fields(anchors_at([0, 9, 20, 30]), np.random.default_rng(0))
    assert error(fitted, times) < 0.8 * error(control, times)


def test_training_clears_the_background_that_hides_a_field_of_few_levels():
    codec, times = Codec(-1, 1, 3, 3, 3), np.array([1, 2.5, 4])
    models = [fit(anchors_at([0, 5], codec), steps) for steps in (0, 500)]
    made = [model.generate(times, np.random.default_rng(1)) for model in models]
    before, after = np.mean((made - wave(times, codec)) ** 2, axis=(1, 2, 3))
    assert after < before / 2


def test_gates_of_bounded_weight_learn_it_too():
    model = fit(anchors_at([0, 10]), steps=400, max_weight=6)
    assert model.gates_at(5)[0].weights.max() == 6
    assert model.n_params == 4 * 4095
    assert error(model, [3, 5]) < 2


def test_many_anchors_are_trained_in_runs_that_join_up():
    model = fit(anchors_at(range(0, 130, 10)), steps=150)
    assert len(model.curves["loss"]) == 300
    assert error(model, model.knots.times[17:21]) < 0.7


def test_two_anchors_with_masked_cells():
    anchors = anchors_at([0, 5])
    anchors.fields[:, :5, :6] = np.nan
    anchors.fields[0, 12, 12] = np.nan
    model = fit(anchors)
    assert model.n_params == 4 * (256 - 30) * 3  # two angles and a level
    assert error(model, [2.5], np.isfinite(anchors.fields[:1])) < 0.7


def test_beyond_the_anchors_it_holds_the_nearest(fitted):
    for outside, end in (-50, 0), (1e6, 30):
        assert np.array_equal(fitted.gates_at(outside)[1], fitted.gates_at(end)[1])
        assert error(fitted, [end]) < 1


def test_knots_are_cubic_b_splines():
    from scipy.interpolate import BSpline

    knots, values = Knots(10, 22, 7), np.random.default_rng(0).normal(size=7)
    spline = BSpline(np.arange(4, 29, 2), np.pad(values, 1, "edge"), 3)
    for time in np.linspace(10, 22, 31):
        near, weights = knots.weights(time)
        assert weights @ values[near] == pytest.approx(spline(time))


def test_gates_keep_their_masks():
    masks = np.random.default_rng(0).permutation(2**10)
    assert np.array_equal(gates_of(masks, 10).masks, masks)


@pytest.mark.parametrize(("first", "end", "budget"), [(0, 13, None), (6, 8, None), (0, 1, 230)])
@pytest.mark.parametrize("device", [Device, lambda: TorchDevice("cpu")])
def test_the_gradient_matches_finite_differences(device, first, end, budget):
    anchors = anchors_at([0, 10, 20, 30, 40], TINY)
    model = fit(anchors, steps=0, budget=budget)

    def at(free):
        return objective(model, Target(anchors), first, end, device(), np.random.default_rng(0))(
            free
        )

    free = model.angles[first:end]
    step = np.random.default_rng(2).normal(0, 3e-4, free.shape)
    change = (at(free + step)[0] - at(free - step)[0]) / 2
    assert np.sum(at(free)[1] * step) == pytest.approx(change, rel=0.01)


def test_the_exported_circuit_matches_qiskit():
    from qiskit import qasm3
    from qiskit.quantum_info import Statevector

    model = fit(anchors_at([0, 10], TINY), steps=20)
    for time, text in (3.7, model.circuit(3.7).to_qasm()), (5, model.artifacts()["circuit.qasm"]):
        circuit = qasm3.loads(text).remove_final_measurements(inplace=False)
        own = Native().probabilities(model.circuit(time))
        np.testing.assert_allclose(Statevector(circuit).probabilities(), own, atol=1e-10)


def test_it_reloads(fitted, tmp_path):
    fitted.save(tmp_path / "model.npz")
    loaded = TrainedIqpFlow.load(tmp_path / "model.npz")
    assert (loaded.codec, loaded.n_params) == (CODEC, fitted.n_params)
    assert error(loaded, [7.5]) == error(fitted, [7.5])
    replace(fitted, masks=fitted.masks << 1).save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="not an IQP flow"):
        TrainedIqpFlow.load(tmp_path / "model.npz")


def test_latents_keep_distances_between_angles():
    model = fit(anchors_at([0, 10], TINY), steps=0)  # four knots span three dimensions
    ends = [model.gates_at(time) for time in (1, 8)]
    first, second = (np.bincount(gates.masks, angles, 2**TINY.n) for gates, angles in ends)
    apart = np.diff(model.latents(np.array([1, 8])), axis=0)
    assert np.linalg.norm(apart) == pytest.approx(np.linalg.norm(first - second))


def test_the_config_choice_is_the_flow_model_with_the_same_keys():
    anchors, train = anchors_at([0, 10], TINY), IqpFlowTraining(steps=5)
    own = IqpFlow(knots_per_gap=2, train=train).fit_fields(anchors, np.random.default_rng(0))
    assert np.array_equal(own.angles, fit(anchors, 5, flow=IqpFlowKeys(knots_per_gap=2)).angles)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"random_gates": 5}, "model.random_gates"),
        ({"budget": 47}, "smallest IQP flow stores 48"),
        ({"budget": 0}, "budget must be at least 1"),
        ({"bandwidths": (1.0,)}, "model.bandwidths"),
        ({"train": IqpTraining(loss="kl", restarts=2)}, "train.loss, train.restarts"),
        ({"flow": IqpFlowKeys(knots_per_gap=10**7)}, "over the limit"),
        ({"max_weight": 3, "flow": IqpFlowKeys(gates_per_cell=4)}, "not both"),
    ],
)
def test_keys_that_cannot_apply_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Iqp(**keys).fit_fields(anchors_at([0, 10], TINY), np.random.default_rng(0))


def test_flow_keys_are_refused_on_bitstrings():
    bits = Bits.of(np.eye(3))
    with pytest.raises(InputError, match=r"model\.flow"):
        Iqp(flow=IqpFlowKeys(shots=10)).fit(bits, bits, np.random.default_rng(0))


@pytest.mark.parametrize("budget", [70, 900, 3000])
def test_a_budget_caps_every_gate_and_angle_that_is_saved(budget, tmp_path):
    model = fit(anchors_at([0, 9, 20, 30]), steps=20, budget=budget)
    model.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as saved:
        assert budget / 2 < saved["masks"].size + saved["angles"].size == model.n_params <= budget
        assert sum(each.size for each in saved.values()) - model.n_params == 13
    assert error(TrainedIqpFlow.load(tmp_path / "model.npz"), [7.5]) == error(model, [7.5])


def test_an_eighth_of_the_numbers_follow_the_wave_from_the_shots_alone():
    anchors = anchors_at([0, 9, 20, 30])
    anchors.fields[:, 5:7, 6:9] = np.nan
    model = fit(anchors, budget=960)
    assert model.coarse.grid < CODEC.shape
    assert error(model, [4.5, 13, 24.2]) < 1.5
    assert error(replace(model, angles=0 * model.angles), [4.5, 13, 24.2]) > 10


def test_a_budget_that_the_model_fits_changes_nothing():
    anchors = anchors_at([0, 10], TINY)
    free = fit(anchors, 5)
    assert np.array_equal(fit(anchors, 5, budget=free.n_params).angles, free.angles)
    assert fit(anchors, 5, budget=free.n_params - 1).n_params < free.n_params


def test_a_budget_holds_for_gates_of_bounded_weight_and_a_long_grid():
    anchors = anchors_at([0, 10, 20], Codec(-1, 1, 5, 3, 3))
    for model in fit(anchors, 5, budget=500, max_weight=3), fit(anchors, 5, budget=500):
        assert model.n_params <= 500
        assert model.generate(np.array([3]), np.random.default_rng(0)).shape == (1, 8, 32)
