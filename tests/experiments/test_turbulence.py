import io
import logging
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from bornbench.data.blobs import Blobs
from bornbench.errors import InputError
from bornbench.experiments.turbulence import Turbulence
from bornbench.experiments.turbulence_times import choose_times
from bornbench.fields import Codec, FieldSeries
from bornbench.generators.controls import AnchorInterpolation, AnchorMean, AnchorSpline
from bornbench.generators.dcgan import Dcgan, DcganTraining
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.independent import Independent
from bornbench.generators.iqp import Iqp
from bornbench.generators.iqp_flow.fit import IqpFlowKeys
from bornbench.generators.iqp_flow.target import Target
from bornbench.generators.iqp_published import CoreTraining, IqpPublished
from bornbench.generators.modes import Dmd, Pod
from bornbench.generators.rbm import Rbm, RbmTraining
from bornbench.generators.rbm.flow import RbmFlowKeys
from bornbench.iqp.training import IqpTraining


@dataclass
class Given:
    values: np.ndarray

    def load(self):
        return FieldSeries(self.values)


@dataclass(frozen=True, kw_only=True, eq=False)
class Blank(TrainedFlow):
    seen: list = field(default_factory=list)
    n_params = 0
    follows_time = False

    def fit_fields(self, anchors, rng):
        self.seen.append(anchors)
        return self

    def generate(self, times, rng):
        return np.full((len(times), 16, 16), np.nan)

    def latents(self, times):
        return np.outer(times, np.arange(60))


def drifting(frames=60):
    """Linear in time about a strong steady pattern."""
    steady, drift = np.random.default_rng(0).normal(size=(2, 16, 16))
    return 10 * steady + np.linspace(-1, 1, frames)[:, None, None] * drift


def experiment(values, model, **keys):
    return Turbulence(data=Given(values), model=model, **{"x_bits": 4, "y_bits": 4} | keys)


def test_a_thousand_frames_get_the_papers_times():
    times = choose_times(1000)
    assert list(times.anchors + 1) == [1, *range(100, 1001, 100)]
    assert (len(times.test), len(times.validation)) == (200, 100)


@pytest.mark.parametrize("frames", [6, 7, 12, 23, 200, 1000])
@pytest.mark.parametrize("end", [0, 0.5])
def test_times_are_disjoint_and_the_scored_ones_ignore_the_anchor_count(frames, end):
    usual = choose_times(frames, held_out_end=end)
    for count in 2, 10, 11, 30, 100:
        times = choose_times(frames, count, held_out_end=end)
        together = np.concatenate(times)
        assert len(set(together)) == len(together)
        assert set(together) <= set(range(frames))
        assert min(count, frames // 2) <= len(times.anchors) <= count
        assert (np.diff(times.anchors) > 0).all()
        assert np.array_equal(times.test, usual.test)
        assert len(times.validation) > 0
        assert np.array_equal(times.validation, usual.validation)
        if end:
            assert times.anchors[-1] < min(times.test[0], times.validation[0])
        else:
            assert (times.anchors[0], times.anchors[-1]) == (0, frames - 1)


@pytest.mark.parametrize("end", [0, 0.5])
@pytest.mark.parametrize("frames", [60, 1000, 5000])
def test_no_validation_time_is_a_test_time_at_another_count(frames, end):
    draws = [choose_times(frames, 11, count, end) for count in (2, 50, 200, 201, 300, 2000)]
    for fewer, more in pairwise(draws):
        assert set(fewer.test) <= set(more.test)
        assert set(fewer.validation) <= set(more.validation)
        assert len(more.validation) == len(more.test) // 2
    assert not set(draws[-1].test) & set(draws[-1].validation)


@pytest.mark.parametrize("bits", [3, 4, 5])
@pytest.mark.parametrize(("size", "wild"), [(1, 9999), (1, 1e10), (5, -9999)])
def test_spurious_cells_count_as_missing_in_anchors_and_truth(bits, size, wild, caplog):
    def split(value):
        values = drifting()
        values[:, 4 : 4 + size, 4 : 4 + size] = value
        anchors, held = experiment(values, AnchorMean(), x_bits=bits, y_bits=bits).split()
        return anchors.codec, anchors.fields, *(truth.fields for _, truth in held.values())

    with caplog.at_level(logging.INFO):
        np.testing.assert_equal(split(wild), split(np.nan))
    (note,) = caplog.messages
    assert f"{11 * size**2} cells of the anchors and {30 * size**2} of the scored" in note


def test_a_spike_in_an_anchor_does_not_handicap_the_control():
    t, y, x = np.ogrid[:60, :16, :16]
    values = np.sin(x / 4 + t / 6) * np.cos(y / 5)
    clean = experiment(values, AnchorInterpolation()).run().metrics
    values[choose_times(60).anchors[3], 5, 9] = 9999
    spiked = experiment(values, AnchorInterpolation()).run().metrics
    for name in "correlation", "spectrum_error", "structure_error":
        assert spiked[name] == pytest.approx(clean[name], rel=0.05)


def test_a_real_small_feature_can_be_kept():
    values = drifting().astype(np.float32)
    values[:, 4, 4] = 9999
    experiment(values, AnchorMean()).split()  # it must leave the source's array as it was
    anchors, held = experiment(values, AnchorMean(), mask_spurious=False).split()
    assert anchors.codec.high == anchors.fields.max() == held["test"][1].fields.max() == 9999


def test_nothing_that_a_model_sees_depends_on_other_frames():
    values = drifting()
    before, _ = experiment(values, AnchorMean()).split()
    values[np.setdiff1d(np.arange(60), before.times)] *= 100
    after, _ = experiment(values, AnchorMean(), seed=1).split()
    assert before.codec == after.codec
    assert np.array_equal(before.fields, after.fields)


def test_the_controls_bridge_masked_cells_and_count_what_they_store():
    fields = np.array([[0, 0, np.nan], [1, np.nan, np.nan], [5, 8, np.nan]])[:, None]
    anchors = Anchors(np.array([0, 10, 40]), fields, Codec(0, 8))
    blend, mean = (each().fit_fields(anchors, None) for each in (AnchorInterpolation, AnchorMean))
    made = blend.generate(np.array([-5, 2.5, 25, 99]), None)[:, 0]
    hole = 2 + (1 - 1.25)  # bridged in time, plus its neighbour's departure from such a bridge
    expected = [[0, 0, 2.8], [0.25, hole / 4, 2.8], [3, (hole + 8) / 2, 2.8], [5, 8, 2.8]]
    np.testing.assert_allclose(made, expected)
    np.testing.assert_allclose(mean.generate(np.array([3, 99]), None)[:, 0], [[2, 4, 2.8]] * 2)
    assert (blend.n_params, mean.n_params) == (5, 2)


def test_the_spline_is_the_natural_cubic_that_the_iqp_flow_is_fitted_to():
    fields = np.array([1.0, 5, 1])[:, None, None] * np.ones((4, 4))
    anchors = Anchors(np.array([0, 10, 20]), fields, Codec(0, 8, 2, 2, 3))
    spline = AnchorSpline().fit_fields(anchors, None)
    times = np.array([-5, 0, 5, 10, 15, 99])
    halfway = 1 + 4 * (1.5 * 0.5 - 0.5 * 0.5**3)
    expected = np.array([1, 1, halfway, 5, halfway, 1])
    np.testing.assert_allclose(spline.generate(times, None)[:, 0, 0], expected)
    np.testing.assert_allclose([Target(anchors).levels(time)[0] for time in times], expected - 0.5)
    assert spline.n_params == 48


def test_every_run_logs_the_spline_beside_the_linear_control():
    values = drifting() + np.sin(np.arange(60) / 4)[:, None, None] * drifting()[0].T
    values[:, 2:5, 3:9] = values[11, 8] = np.nan
    own, other = (experiment(values, each()).run().metrics for each in (AnchorSpline, AnchorMean))
    names = [name.removesuffix("_mean_control") for name in other if "_mean_control" in name]
    assert len(names) == 6
    for name in names:
        assert other[f"{name}_spline_control"] == own[name]
    assert own["fluctuation_correlation"] > own["fluctuation_correlation_control"]


def test_interpolation_is_exact_on_a_linear_drift_with_holes():
    values = drifting()
    values[:, 2:5, 3:9] = values[7] = np.nan
    result = experiment(values, AnchorInterpolation()).run()
    scores = result.metrics
    assert np.isfinite(list(scores.values())).all()
    for name in "correlation", "fluctuation_correlation":
        assert scores[name] == scores[f"{name}_control"] == pytest.approx(1)
        assert scores[f"{name}_validation"] == pytest.approx(1)
        assert 0 < scores[f"{name}_floor"] < 1
    for name in "pdf_js", "conv_mmd2", "spectrum_error", "structure_error":
        assert scores[name] < 1e-5
        assert scores[name] < scores[f"{name}_floor"]
    saved = result.artifacts["fields.npz"]
    np.testing.assert_allclose(saved["generated"], values[saved["times"]], atol=1e-5)
    assert Image.open(io.BytesIO(result.artifacts["fields.gif"])).n_frames == len(saved["times"])


def test_a_steady_mean_inflates_only_the_plain_correlation():
    scores = experiment(drifting(), AnchorMean()).run().metrics
    assert scores["correlation"] > 0.99
    assert scores["fluctuation_correlation"] == 0
    other = experiment(drifting(), AnchorInterpolation()).run().metrics
    for name in "pdf_js", "correlation", "fluctuation_correlation", "spectrum_error":
        assert other[f"{name}_mean_control"] == scores[name]


@dataclass(frozen=True, kw_only=True, eq=False)
class Stack(Blank):
    fields: np.ndarray

    def generate(self, times, rng):
        return self.fields


def test_a_timeless_model_scores_the_same_in_any_order_under_moving_masks():
    values = drifting()
    values[:30, :8] = np.nan
    made = np.random.default_rng(0).normal(size=(10, 16, 16)) * np.arange(1, 11)[:, None, None]
    first, second = (
        experiment(values, Stack(fields=fields), score_test=False).run().metrics
        for fields in (made, made[::-1])
    )
    assert first["overall_error_validation"] == second["overall_error_validation"]


@pytest.mark.parametrize("moves", [True, False])
@pytest.mark.parametrize("kind", ["iqp", "iqp_published", "rbm", "dcgan"])
def test_a_run_that_kept_its_start_says_so(kind, moves):
    steps = 3 if moves else 0
    model = {
        "iqp": Iqp(train=IqpTraining(steps=steps), flow=IqpFlowKeys(shots=1000)),
        "iqp_published": IqpPublished(train=CoreTraining(steps=steps), shots=1000),
        "rbm": Rbm(hidden=8, train=RbmTraining(steps=steps), flow=RbmFlowKeys(shots=1000)),
        "dcgan": Dcgan(train=DcganTraining(steps=3, lr=2e-3 if moves else 1e-20)),
    }[kind]
    result = experiment(drifting(12), model, value_bits=3, score_test=False).run()
    assert result.metrics["untrained"] == (not moves)
    assert any("untrained start" in note for note in result.notes) == (not moves)


def test_a_timeless_model_that_emits_nan_on_a_short_series():
    result = experiment(drifting(12), Blank()).run()
    assert not [name for name in result.metrics if "correlation" in name]
    assert np.isfinite(list(result.metrics.values())).all()
    assert result.metrics["pdf_js"] > 0.9
    assert "room for 6 anchors" in result.notes[0]
    assert "100% of the cells" in result.notes[1]
    for name in "fields.png", "statistics.png", "latents.png":
        result.artifacts[name].savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": Blobs()}, "needs a field series"),
        ({"model": Independent()}, "not a model of fields"),
        ({"anchors": 1}, "anchors must be at least 2"),
        ({"held_out_end": 1.0}, "held_out_end"),
        ({"test_times": 10**6}, "test_times may be"),
        ({"x_bits": 99}, "over the limit"),
        ({"x_bits": 10, "y_bits": 10, "value_bits": 2}, "fewer times or fewer bits"),
    ],
)
def test_bad_settings_are_refused_before_any_work(keys, message):
    with pytest.raises(InputError, match=message):
        Turbulence(**{"data": Given(None), "model": AnchorMean()} | keys)


@pytest.mark.parametrize(
    ("frames", "keys", "message"),
    [(5, {}, "at least 6"), (60, {"held_out_end": 0.01}, "each side"), (9, {"x_bits": 3}, "shape")],
)
def test_what_cannot_be_scored_is_refused(frames, keys, message):
    with pytest.raises(InputError, match=message):
        experiment(drifting(frames), Blank(), **keys).run()


def test_the_data_is_kolmogorov_unless_the_user_names_another(project):
    command = "experiment=turbulence", "model=anchor_mean", "--cfg", "job"
    assert "Kolmogorov" in project.run(*command)
    assert "needs a field series" in project.run(*command, "data=blobs", status=2)


@pytest.mark.parametrize(
    ("sweep", "runs", "controls"),
    [
        ("turbulence", 51, 18),
        ("dcgan_scaling", 42, 21),
        ("turbulence_quick", 7, 3),
        ("compactness", 27, 3),
    ],
)
def test_each_named_sweep_has_its_runs_and_the_controls(project, sweep, runs, controls):
    output = project.run("-m", f"sweeps={sweep}", "--cfg", "job")
    assert output.count("turbulence.Turbulence") == runs
    assert output.count("generators.controls.") == controls


def test_a_run_for_tuning_has_the_same_validation_scores_whatever_the_test_frames_hold():
    values = drifting()
    full = experiment(values, AnchorInterpolation()).run().metrics
    values[choose_times(len(values)).test] *= -100
    tuning = experiment(values, AnchorInterpolation(), score_test=False).run()
    allowed = {
        name for name in full if any(fnmatch(name, each) for each in Turbulence.tuning_metrics)
    }
    assert set(tuning.metrics) == allowed | {"n_anchors", "untrained"}
    assert all(tuning.metrics[name] == full[name] for name in allowed if "seconds" not in name)
    assert not tuning.artifacts


def test_the_overall_error_is_the_geometric_mean_of_the_distances():
    metrics = experiment(drifting(), AnchorMean(), score_test=False).run().metrics
    names = "pdf_js", "conv_mmd2", "spectrum_error", "structure_error"
    product = np.prod([metrics[f"{name}_validation"] for name in names])
    assert metrics["overall_error_validation"] == pytest.approx(product**0.25)


@pytest.mark.parametrize("model", [Iqp(start_noise=1), Rbm(train=RbmTraining(sweeps=2))])
def test_keys_for_bitstrings_are_refused_before_a_run(model):
    with pytest.raises(InputError, match=r"[Oo]n fields"):
        experiment(drifting(), model)


def test_the_best_control_fits_the_models_size_and_is_picked_without_the_test_frames():
    t, y, x = np.ogrid[:60, :16, :16]
    values = np.sin(x / 4 + t / 6) * np.cos(y / 5)
    keys = {"held_out_end": 0.5}
    assert "No control is as small" in experiment(values, Blank()).run().notes[-1]

    result = experiment(values, Pod(budget=600), **keys).run()
    forecast = experiment(values, Dmd(budget=534), **keys).run().metrics
    assert result.metrics["correlation_best_control"] == forecast["correlation"] > 0.99
    assert result.metrics["correlation_best_control_dmd_size"] <= 534
    assert "stores 534 numbers" in result.notes[-1] and "for dmd" in result.notes[-1]

    values[choose_times(60, **keys).test] *= -1
    turned = experiment(values, Pod(budget=600), **keys).run().metrics
    assert turned["correlation_best_control"] < -0.99
