import numpy as np
import pytest
from scipy.fft import dctn
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist, jensenshannon, pdist

from bornbench.metrics.field_scores import TrueFields, median_mmd2, pdf_js
from bornbench.metrics.field_statistics import (
    conv_features,
    encoder_weights,
    energy_spectrum,
    structure_functions,
)


def smooth(seed, frames=12, shape=(32, 32)):
    noise = np.random.default_rng(seed).normal(size=(frames, *shape))
    return 3 + 10 * gaussian_filter(noise, (0, 2, 2))


def scored(true, generated):
    truth = TrueFields(true)
    fields, _ = truth.aligned(generated, missing=np.nanmin(true))
    return truth.distances(truth.measure(fields)) | {"r": truth.correlations(fields).mean()}


def test_pdf_js_is_scipys_on_50_bins_over_the_joint_range():
    true, generated = smooth(0), smooth(1) * 0.8
    span = min(true.min(), generated.min()), max(true.max(), generated.max())
    p, q = (np.histogram(each, 50, span)[0] for each in (true, generated))
    assert pdf_js(true, generated) == pytest.approx(jensenshannon(p, q, base=2) ** 2)


@pytest.mark.parametrize("side", [0, 1])
def test_one_wild_value_does_not_flatter_pdf_js(side):
    stacks = [smooth(0), smooth(1) + 2]
    clean = pdf_js(*stacks)
    stacks[side][0, 0, 0] = 1e9
    assert pdf_js(*stacks) == pytest.approx(clean, rel=0.05)


def test_the_encoder_is_torchs_convolution_with_weights_that_never_change():
    import torch

    fields = smooth(0, shape=(16, 32))
    layer = torch.tensor(fields)[:, None]
    for weights in encoder_weights():
        layer = torch.conv2d(layer, torch.tensor(weights), stride=2, padding=1).relu()
    np.testing.assert_allclose(conv_features(fields), layer.mean((2, 3)).numpy(), atol=1e-12)
    assert [len(each) for each in encoder_weights()] == [16, 32, 64]
    assert encoder_weights()[0][0, 0, 0, 0] == pytest.approx(1.764052346 * (2 / 9) ** 0.5)


def test_mmd2_is_the_biased_estimate_at_the_median_distance():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(9, 4)), rng.normal(1, size=(5, 4))
    sigma = np.median(pdist(np.vstack([a, b])))
    aa, bb, ab = (
        np.exp(-(cdist(x, y) ** 2) / (2 * sigma**2)).mean() for x, y in [(a, a), (b, b), (a, b)]
    )
    assert median_mmd2(a, b) == pytest.approx(aa + bb - 2 * ab)


def test_the_spectrum_puts_a_waves_variance_in_its_shell():
    wave = 2 * np.cos(2 * np.pi * 5 * (np.arange(32) + 0.5) / 32)
    spectrum = energy_spectrum(np.tile(7 + wave, (3, 16, 1)))
    np.testing.assert_allclose(spectrum, [0, 0, 0, 0, 2, 0, 0, 0], atol=1e-12)


def test_the_spectrum_sums_scipys_cosine_transform():
    fields = smooth(0, shape=(16, 32))
    power = (dctn(fields, axes=(1, 2), norm="ortho") ** 2).mean(axis=0) / (16 * 32)
    waves = np.hypot(*np.indices((16, 32))) / 2
    expected = [power[(waves > k - 1) & (waves <= k)].sum() for k in range(1, 9)]
    np.testing.assert_allclose(energy_spectrum(fields), expected)


def test_structure_functions_average_over_unmasked_pairs():
    fields = smooth(0, 2, (4, 8))
    fields[0, 1, 2] = fields[1, :, 5] = np.nan
    for column, lag in enumerate([1, 2]):
        steps = [
            abs(fields[t, y + dy, x + dx] - fields[t, y, x])
            for t, y, x in np.ndindex(fields.shape)
            for dy, dx in [(lag, 0), (0, lag)]
            if y + dy < 4 and x + dx < 8
        ]
        expected = [np.nanmean(np.power(steps, order)) for order in (2, 3, 4)]
        np.testing.assert_allclose(structure_functions(fields)[:, column], expected)


def test_errors_are_in_decades():
    scores = scored(smooth(0), 10 * smooth(0))
    assert (scores["spectrum_error"], scores["structure_error"]) == pytest.approx((2, 1))


def test_correlations_are_numpys_over_unmasked_cells():
    true = smooth(0)
    true[:, 3:9, 4:20] = np.nan
    truth, seen = TrueFields(true), ~np.isnan(true[0])
    generated, _ = truth.aligned(smooth(0) + smooth(1), missing=0)
    for fluctuations in False, True:
        pairs = zip(
            *(each - fluctuations * each.mean(0) for each in (true, generated)), strict=True
        )
        expected = [np.corrcoef(a[seen], b[seen])[0, 1] for a, b in pairs]
        np.testing.assert_allclose(truth.correlations(generated, fluctuations), expected)


def test_no_steady_field_follows_the_fluctuations():
    true = smooth(0)
    true[4, 3:9] = np.nan
    truth = TrueFields(true)
    for steady in 3.0, true[0], smooth(1)[0]:
        generated, _ = truth.aligned(np.broadcast_to(steady, true.shape), missing=0)
        assert not truth.correlations(generated, fluctuations=True).any()


def test_a_perfect_model_is_perfect_whatever_it_puts_under_the_mask():
    true = smooth(0)
    true[:, 3:9] = np.nan
    scores = scored(true, np.nan_to_num(true, nan=1e9))
    assert scores.pop("r") == pytest.approx(1)
    assert max(scores.values()) < 1e-12


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300, 3.1])
def test_a_useless_model_gets_finite_and_bad_scores(value):
    true = smooth(0)
    scores, unrelated = scored(true, np.full_like(true, value)), scored(true, smooth(1))
    assert scores.pop("r") == 0
    assert all(3 * unrelated[name] < score < np.inf for name, score in scores.items())


def test_a_model_gains_nothing_by_leaving_out_the_cells_it_gets_wrong():
    true = smooth(0)
    generated = np.where(np.arange(32) < 16, true, np.nan)
    assert TrueFields(true).aligned(generated, 0)[1] == 0.5
    assert scored(true, generated)["r"] < 0.5


def test_a_mask_does_not_hide_the_detail_that_a_model_lacks():
    true = smooth(0) + 0.1 * np.random.default_rng(1).normal(size=(12, 32, 32))
    blurred = gaussian_filter(true, (0, 1, 1))
    whole = scored(true, blurred)
    true[:, 10:20, 8:14] = true[:, 5::9, 3::7] = np.nan
    masked = scored(true, blurred)
    for name in "spectrum_error", "structure_error":
        assert masked[name] > 0.75 * whole[name]


def test_scores_do_not_depend_on_units():
    true, generated = smooth(0), smooth(0) + smooth(1) / 2
    assert scored(1e-9 * true + 1e-7, 1e-9 * generated + 1e-7) == pytest.approx(
        scored(true, generated)
    )
