from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.stats import wasserstein_distance
from torch import nn

from bornbench.checkpoint import checkpoints_in
from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.generators.dcgan import SIZES, Dcgan, DcganTraining, TrainedDcgan
from bornbench.generators.dcgan.networks import LATENT
from bornbench.generators.field_base import Anchors
from bornbench.harness.config.catalogue import SHIPPED
from bornbench.metrics.field_scores import TrueFields, overall_error
from manual import blocks
from stops import run_with_stops


def anchors_of(fields):
    ny, nx = fields.shape[1:]
    codec = Codec.fit(fields, nx.bit_length() - 1, ny.bit_length() - 1)
    return Anchors(np.arange(len(fields)), fields, codec)


def noise(shape=(8, 8), count=3):
    return np.random.default_rng(0).random((count, *shape))


def fitted(fields, seed=0, size="small", **train):
    model = Dcgan(size=size, train=DcganTraining(**{"steps": 6} | train))
    return model.fit_fields(anchors_of(fields), np.random.default_rng(seed))


def generated(trained, count=11):
    return trained.generate(np.arange(count), np.random.default_rng(1))


@pytest.mark.system
def test_it_learns_both_of_two_masked_snapshots_in_the_units_of_the_data():
    y, x = np.mgrid[:16, :16] / 16
    fields = 300 + 20 * np.stack([x**2, y**2])
    fields[:, 6:9, 6:9] = np.nan
    seen = ~np.isnan(fields[0])
    true, made = fields[:, seen], generated(fitted(fields, steps=700), 200)[:, seen]
    errors = np.sqrt(((made[:, None] - true) ** 2).mean(axis=2))
    # Their mean, the best single field, is half this distance from each.
    apart = np.sqrt(((true[0] - true[1]) ** 2).mean())
    assert np.median(errors.min(axis=1)) < apart / 4
    assert 0.3 < errors.argmin(axis=1).mean() < 0.7
    assert wasserstein_distance(made.ravel(), true.ravel()) < 0.15 * true.std()


@pytest.mark.parametrize(
    ("size", "count"), [("small", 51_641), ("medium", 206_169), ("large", 1_209_745)]
)
def test_sizes_name_the_generator_and_n_params_adds_the_discriminator(size, count):
    trained = fitted(noise((64, 64)), size=size, steps=1, batch=2)
    assert trained.metrics["generator_params"] == count
    widths = 1, *SIZES[size].discriminator
    convolutions = sum(16 * a * b + b for a, b in pairwise(widths))
    heads = 16 * widths[4] + widths[2] + widths[4]
    assert trained.n_params == trained.metrics["generator_params"] + convolutions + heads


@pytest.mark.parametrize("shape", [(2, 2), (2, 16), (32, 8), (128, 4), (16, 256)])
def test_any_grid_and_mask_give_finite_fields(shape):
    fields = noise(shape)
    fields[0, 0], fields[1] = np.nan, np.nan
    made = generated(fitted(fields, steps=2, batch=3))
    assert made.shape == (11, *shape)
    assert (abs(made - 0.5) < 0.54).all()


def test_a_seed_fixes_the_result_and_torch_keeps_its_state():
    state = torch.get_rng_state()
    first = generated(fitted(noise()))
    assert torch.equal(torch.get_rng_state(), state)
    with torch.no_grad():
        np.testing.assert_array_equal(generated(fitted(noise())), first)
    assert not np.allclose(generated(fitted(noise(), seed=1)), first)


def test_it_sees_only_quantised_values():
    anchors = anchors_of(noise())
    rounded = Anchors(anchors.times, anchors.codec.quantised(anchors.fields), anchors.codec)
    model = Dcgan(train=DcganTraining(steps=2))
    first, second = (model.fit_fields(a, np.random.default_rng(0)) for a in (anchors, rounded))
    np.testing.assert_array_equal(first.weights, second.weights)


def test_checks_change_no_weight_and_survive_a_stop(tmp_path, monkeypatch):
    unchecked = fitted(noise())
    monkeypatch.setattr("bornbench.generators.dcgan.fit._LEAST_STEPS_A_CHECK", 2)
    with checkpoints_in(tmp_path, seconds=0):
        checked = fitted(noise())
    with checkpoints_in(tmp_path, seconds=0):
        resumed = fitted(noise())
    assert len(checked.curves["anchor_error"]) == 3
    assert resumed.curves == checked.curves
    np.testing.assert_array_equal(checked.weights, unchecked.weights)

    truth = TrueFields(anchors_of(noise()).codec.quantised(noise()).repeat([22, 21, 21], axis=0))
    made = truth.measure(checked.generate(np.arange(64), np.random.default_rng(0)))
    assert checked.curves["anchor_error"][-1] == pytest.approx(overall_error(truth.distances(made)))


@pytest.mark.parametrize("key", [{"lr_ratio": 3}, {"shift": 0}, {"shift": 0.5}])
def test_the_searched_keys_take_effect(key):
    assert not np.allclose(fitted(noise(), **key).weights, fitted(noise()).weights)


def test_a_saved_model_generates_the_same_fields(tmp_path):
    trained = fitted(noise((8, 16)), batch=5)
    np.savez(tmp_path / "model.npz", allow_pickle=False, **trained.artifacts()["model.npz"])
    loaded = TrainedDcgan.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(generated(loaded), generated(trained))
    assert loaded.n_params == trained.n_params
    np.savez(tmp_path / "other.npz", weights=trained.weights)
    with pytest.raises(InputError, match="Cannot read"):
        TrainedDcgan.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": "huge"}, "small, medium or large"),
        ({"steps": 0}, "steps must"),
        ({"batch": 1}, "batch must"),
        ({"batch": 10**6}, "Lower train.batch"),
        ({"lr": 0}, "lr must"),
        ({"lr": 1e30}, "diverged"),
        ({"r1": -1}, "r1 must"),
        ({"lr_ratio": 0}, "lr_ratio must"),
        ({"shift": 0.6}, "shift is a share"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fitted(noise(), **settings)


PAGE = SHIPPED / "docs" / "reference" / "turbulence_models.md"


@pytest.mark.system
def test_the_docs_network_runs_from_the_command_line_and_reloads(project):
    project.write("my_gan.py", example := blocks(PAGE, "python")[-1])
    project.write("model/my_gan.yaml", blocks(PAGE, "yaml")[0])
    np.save(project.folder / "flow.npy", noise((16, 16), 30))
    command = blocks(PAGE, "sh")[-1].split()[2:]
    project.run(*command, "data=field_file", "data.path=flow.npy", "train.steps=2")
    (run,) = project.runs()
    assert run.data.metrics["generator_params"] == 129 * 256 + 257 * 64 * 64

    exec(example, names := {"__name__": __name__})
    (file,) = project.folder.rglob("artifacts/**/model.npz")
    assert generated(TrainedDcgan.load(file, model=names["MyGan"]())).shape == (11, 64, 64)
    with pytest.raises(InputError, match=r"made by MyGan\.generator"):
        TrainedDcgan.load(file)
    with pytest.raises(InputError, match="do not fit"):
        TrainedDcgan.load(file, model=names["MyGan"](hidden=3))


@dataclass(frozen=True, kw_only=True)
class Dense(Dcgan):
    side: int = 8
    logits: int = 1

    def generator(self, shape, rng):
        layers = nn.Linear(LATENT, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1)
        out = nn.Linear(32, self.side**2), nn.Unflatten(1, (1, self.side, self.side))
        return nn.Sequential(*layers, *out)

    def discriminator(self, shape, rng):
        first = nn.utils.parametrizations.spectral_norm(nn.Linear(64, 32))
        return nn.Sequential(nn.Flatten(), first, nn.LeakyReLU(0.2), nn.Linear(32, self.logits))


def test_networks_of_ones_own_learn_and_reload(tmp_path):
    fields = noise(count=1).repeat(2, axis=0)
    model = Dense(train=DcganTraining(steps=400, lr=0.01, shift=0))
    trained = model.fit_fields(anchors_of(fields), np.random.default_rng(0))
    assert (generated(trained) - fields[0]).std() < fields.std() / 2
    np.savez(tmp_path / "model.npz", **trained.artifacts()["model.npz"])
    loaded = TrainedDcgan.load(tmp_path / "model.npz", model=model)
    np.testing.assert_array_equal(generated(loaded), generated(trained))


def test_networks_with_dropout_and_buffers_resume_to_the_same_result(tmp_path):
    def fit():
        model = Dense(train=DcganTraining(steps=9))
        return generated(model.fit_fields(anchors_of(noise()), np.random.default_rng(0)))

    np.testing.assert_array_equal(run_with_stops(fit, tmp_path, [3, 7])[0], fit())


@pytest.mark.parametrize(
    ("keys", "message"), [({"side": 1}, "generator"), ({"logits": 2}, "logit")]
)
def test_outputs_of_the_wrong_shape_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Dense(**keys).fit_fields(anchors_of(noise()), np.random.default_rng(0))


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="device=cpu"):
        Dcgan(device="cuda").fit_fields(anchors_of(noise()), np.random.default_rng(0))


def test_bitstrings_are_refused_before_any_job_runs(project):
    output = project.run("experiment=generative", "data=blobs", "model=dcgan", status=2)
    assert "not a model of bitstrings" in output
    assert not (project.folder / "mlruns" / "mlflow.db").exists()
