from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.generators.field_base import Anchors
from bornbench.generators.iqp_published import CoreTraining, IqpFamily, IqpPublished
from bornbench.generators.latent import Adaptation, Trajectory
from bornbench.generators.rbm import Rbm, RbmTraining
from bornbench.generators.rbm.family import RbmFamily
from bornbench.generators.rbm.flow import RbmFlowKeys
from bornbench.iqp.gates import GateSet

CODEC = Codec(-1, 1, 2, 2, 2)
STATES = np.arange(64)[:, None] >> np.arange(6) & 1
FIELDS = CODEC.quantised(np.random.default_rng(0).uniform(-1, 1, (3, 4, 4)))
ANCHORS = Anchors(np.array([0, 10, 30]), FIELDS, CODEC)
POINTS = CODEC.points(FIELDS[0], 500, np.random.default_rng(0))


def iqp(steps, **keys):
    train = CoreTraining(steps=steps, lr=0.05)
    return IqpPublished(**{"latent_size": 10, "shots": 2000, "train": train} | keys)


def rbm(steps, **keys):
    flow = RbmFlowKeys(**{"latent_size": 10, "shots": 2000} | keys)
    return Rbm(hidden=40, train=RbmTraining(steps=steps, batch=8), flow=flow)


def fit(model, anchors=ANCHORS):
    return model.fit_fields(anchors, np.random.default_rng(1))


def finite_differences(function, at, step):
    moves = step * np.eye(len(at))
    return np.array([function(at + move) - function(at - move) for move in moves]) / (2 * step)


both = pytest.mark.parametrize("model", [iqp, rbm])


class Means:
    """The loss is least where latent + core is the points' mean of each bit."""

    def __init__(self):
        self.starts = []

    def core_objective(self, points, latent):
        return lambda core: (0.0, latent + core - points.means)

    def latent_objective(self, points, core):
        self.starts.append(seen := [])
        return lambda latent: (seen.append(latent) or 0.0, latent + core - points.means)


def test_the_core_fits_the_first_anchor_and_the_latent_each_later_one():
    family, rng = Means(), np.random.default_rng(0)
    start = rng.normal(size=12)
    settings = Adaptation(latent_size=6, latent_lr=0.05, points=10**6)
    path, curves = settings.adapt(family, start, ANCHORS, rng, steps=3000, lr=0.05)
    y, x = np.indices(CODEC.shape).reshape(2, -1)
    means = [STATES[CODEC.index(x, y, CODEC.level(field).ravel())].mean(0) for field in FIELDS]
    assert path.core + path.latents == pytest.approx(np.array(means), abs=5 * 0.5e-3)
    assert np.array_equal(path.latents[0], start[:6])
    assert np.array_equal([seen[0] for seen in family.starts], path.latents[:2])
    assert len(curves["loss"]) == 3000 + 2 * 300


def test_latents_are_linear_between_and_beyond_the_anchors():
    path = Trajectory(np.ones(1), np.array([0, 10, 30]), np.array([[0.0], [5], [1]]))
    times = np.array([-2, 0, 2.5, 10, 20, 30, 40])
    assert path.at(times)[:, 0] == pytest.approx([-1, 0, 1.25, 5, 3, 1, -1])
    alone = Trajectory(np.ones(1), np.array([3]), np.array([[2.0]]))
    assert alone.at(times).tolist() == [[2.0]] * 7


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (IqpPublished(train=CoreTraining(steps=0)), 31_180),
        (IqpPublished(max_weight=7, train=CoreTraining(steps=0)), 63_004),
        (Rbm(train=RbmTraining(steps=0)), 18 * 630 + 18 + 630),
    ],
)
def test_the_papers_sizes(model, size):
    trained = fit(model, Anchors(np.arange(3), np.zeros((3, 64, 64)), Codec(-1, 1)))
    assert trained.metrics["n_params_per_time"] == size
    assert trained.n_params == size + 2 * 50


@both
def test_the_first_anchor_is_learnt_and_the_latent_lowers_the_loss(model):
    trained = fit(model(800, latent_lr=0.03, decoder="mode"))
    (field,) = trained.generate(np.zeros(1), np.random.default_rng(0))
    assert field == pytest.approx(FIELDS[0])
    second = trained.curves["loss"][800:880]
    assert np.mean(second[-10:]) < np.mean(second[:10])


@both
def test_a_saved_model_gives_the_same_fields(model, tmp_path):
    fields = FIELDS.copy()
    fields[:, :3] = np.nan
    trained = fit(model(20), Anchors(ANCHORS.times, fields, replace(CODEC, gray=True)))
    trained.save(file := tmp_path / "model.npz")
    times = np.array([-1, 4.5, 50])
    first, second = (
        each.generate(times, np.random.default_rng(0)) for each in (trained, trained.load(file))
    )
    assert np.array_equal(first, second)

    arrays = trained.artifacts()["model.npz"]
    for name in arrays:
        np.savez(file, **arrays | {name: np.array([3.0, 2.0])})
        with pytest.raises(InputError, match="damaged"):
            trained.load(file)


def test_the_iqp_loss_is_the_kernels_mmd():
    gates, sigma = GateSet.up_to_weight(6, 3, empty=True), 0.7
    latent, core = np.split(np.random.default_rng(0).normal(0, 0.3, len(gates)), [10])
    kernel = np.exp(-(STATES[:, None] != STATES).sum(axis=2) / (2 * sigma**2))
    signs = 1.0 - 2 * (np.bitwise_count(np.arange(64)[:, None] & np.arange(64)) & 1)

    def mmd(angles):
        amplitudes = signs @ np.exp(1j * signs[:, gates.masks] @ angles) / 64
        gap = np.abs(amplitudes) ** 2 - POINTS.histogram()
        return gap @ kernel @ gap

    family = IqpFamily(gates, "cpu", (sigma,))
    _, by_latent = family.latent_objective(POINTS, core)(latent)
    _, by_core = family.core_objective(POINTS, latent)(core)
    expected = finite_differences(mmd, np.r_[latent, core], 1e-5)
    assert np.r_[by_latent, by_core] == pytest.approx(expected, abs=1e-6)


def enumerated(family, parameters):
    matrix = family.matrix(parameters[:1], parameters[1:])
    visible = np.c_[STATES - 0.5, np.ones(64)]
    hidden = np.c_[(np.arange(2**9)[:, None] >> np.arange(9) & 1) - 0.5, np.ones(2**9)]
    logs = logsumexp(visible @ matrix @ hidden.T, axis=1)
    return logs - logsumexp(logs)


@pytest.mark.parametrize("scale", [0.5, 5, 100])
@pytest.mark.parametrize("latent_size", [3, 12, 30])
def test_the_rbms_distribution_is_exact(scale, latent_size):
    family = RbmFamily(CODEC, 9)
    parameters = np.random.default_rng(0).normal(0, scale, 69)
    latent, core = np.split(parameters, [latent_size])
    expected = np.exp(enumerated(family, parameters))
    assert family.distributions(core)(latent) == pytest.approx(expected, abs=1e-5 * scale)


def test_with_every_cell_the_rbms_loss_is_the_likelihood():
    rng = np.random.default_rng(0)
    family, parameters = RbmFamily(CODEC, 9, batch=16, rng=rng), rng.normal(size=69)
    latent, core = np.split(parameters, [4])
    stages = family.latent_objective(POINTS, core), family.core_objective(POINTS, latent)

    def loss(at):
        return -POINTS.histogram() @ enumerated(family, at)

    assert [stages[0](latent)[0], stages[1](core)[0]] == pytest.approx([loss(parameters)] * 2)
    drawn = np.array([np.r_[stages[0](latent)[1], stages[1](core)[1]] for _ in range(300)])
    errors = drawn.std(axis=0) / np.sqrt(300) + 1e-6
    assert np.all(
        np.abs(drawn.mean(axis=0) - finite_differences(loss, parameters, 1e-5)) < 5 * errors
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: iqp(1, latent_lr=0), "latent_lr"),
        (lambda: iqp(1, shots=10**12), "at most"),
        (lambda: iqp(1, decoder="best"), "not one of"),
        (lambda: iqp(1, bandwidths=()), "bandwidths"),
        (lambda: fit(iqp(1, max_weight=1)), "no core"),
        (lambda: fit(Rbm(train=RbmTraining(sweeps=5))), "takes only"),
        (lambda: fit(Rbm(hidden=10**8)), "over the limit"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
