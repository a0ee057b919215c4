import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.fields.codec import Codec
from bornbench.fields.cosines import resized
from bornbench.generators import Anchors, Dct, Dmd, Pod
from bornbench.generators.controls import AnchorSpline
from bornbench.testing import check_field_model

CODEC = Codec(-3, 3, 4, 3, 3)
TIMES = np.array([0, 9, 20, 30, 40, 50, 60, 70])
NOISE = np.random.default_rng(0).normal(size=(len(TIMES), *CODEC.shape))


def fit(model, fields, times=TIMES):
    return model.fit_fields(Anchors(times, fields, CODEC), None)


def cosine(ky, kx, shape=CODEC.shape):
    y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    return np.cos(np.pi * ky * y) * np.cos(np.pi * kx * x)


def test_resizing_keeps_a_cosine():
    np.testing.assert_allclose(resized(cosine(2, 3), (5, 23)), cosine(2, 3, (5, 23)), atol=1e-12)


@pytest.mark.parametrize("kind", [Dct, Pod, Dmd])
def test_what_is_saved_fits_the_budget_and_more_rebuilds_better(kind):
    errors = []
    for budget in 136, 300, 700, 1023, 1024:
        model = fit(kind(budget), NOISE)
        saved = model.artifacts()["model.npz"].values()
        assert sum(each.size for each in saved) == model.n_params <= budget
        errors.append(np.mean((model.generate(TIMES, None) - NOISE) ** 2))
    assert (np.diff(errors) < 0).all()
    assert errors[-1] < 1e-20


@pytest.mark.parametrize("kind", [Dct, Pod])
def test_with_no_budget_it_is_the_spline(kind):
    made = [fit(each(), NOISE).generate([-4, 3.5, 66, 99], None) for each in (kind, AnchorSpline)]
    np.testing.assert_allclose(*made, atol=1e-10)


@pytest.mark.parametrize("kind", [Dct, Pod, Dmd])
def test_the_contract(kind):
    check_field_model(kind(9000))


def test_pod_is_the_truncated_svd():
    left, sizes, right = np.linalg.svd(NOISE.reshape(8, -1), full_matrices=False)
    made = fit(Pod(3 * (128 + 8) + 100), NOISE).generate(TIMES, None)
    np.testing.assert_allclose(made.reshape(8, -1), left[:, :3] * sizes[:3] @ right[:3], atol=1e-10)


@pytest.mark.parametrize(
    ("patterns", "budget"),
    [
        ([cosine(0, 0), cosine(0, 1)], 16),  # the lowest need no indices
        ([cosine(7, 2), cosine(5, 15)], 18),
        ([NOISE[0]], 136),
    ],
)
def test_dct_finds_the_one_split_that_loses_nothing(patterns, budget):
    fields = np.tensordot(NOISE[:, 0, : len(patterns)], patterns, 1)
    np.testing.assert_allclose(fit(Dct(budget), fields).generate(TIMES, None), fields, atol=1e-10)


@pytest.mark.parametrize(("times", "tolerance"), [(np.arange(0, 80, 10), 1e-8), (TIMES, 0.02)])
def test_dmd_forecasts_a_damped_wave(times, tolerance):
    def wave(times):
        turning = np.exp((0.07j - 0.003) * np.reshape(times, (-1, 1, 1)))
        return NOISE[0] + (turning * (NOISE[1] + 1j * NOISE[2])).real / 2

    later = np.array([14, 75, 93.5, 120])
    made = fit(Dmd(3 * 136), wave(times), times).generate(later, None)
    np.testing.assert_allclose(made, wave(later), atol=tolerance)


@pytest.mark.parametrize("kind", [Dct, Pod, Dmd])
@pytest.mark.parametrize("scale", [0, 1])
def test_two_masked_or_blank_anchors_give_bounded_fields(kind, scale):
    fields = scale * NOISE[:2]
    fields[:, :2, :3] = fields[0, 5, 5] = np.nan
    assert np.abs(fit(kind(200), fields, TIMES[:2]).generate([-1, 4, 1e6], None)).max() < 20


@pytest.mark.parametrize(("model", "least"), [(Dct(7), 8), (Pod(135), 136)])
def test_too_small_a_budget_is_refused(model, least):
    with pytest.raises(InputError, match=f"stores {least} numbers"):
        fit(model, NOISE)
