import numpy as np
import pytest
from scipy.signal import lfilter

from bornbench.errors import InputError
from bornbench.metrics import indicators as packing
from bornbench.metrics.autocorrelation import MAX_RHAT, effective_sample_size, split_rhat


@pytest.fixture(scope="module")
def arviz():
    import arviz

    return arviz


def autoregressive(seed, shape, memory):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise, axis=1)


@pytest.mark.parametrize("memory", [-0.6, 0, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("shape", [(4, 3000), (1, 500), (3, 101), (2, 10)])
def test_ess_and_rhat_match_arviz(arviz, shape, memory):
    series = autoregressive(0, shape, memory)
    used = 2 * (shape[1] // 2) / shape[1]
    expected = arviz.ess(series, method="mean")
    assert effective_sample_size(series) * used == pytest.approx(expected)
    if shape[0] > 1:
        assert split_rhat(series) == pytest.approx(arviz.rhat(series, method="split"))


def test_ess_of_an_autoregressive_series_is_known():
    series = autoregressive(1, (8, 50_000), 0.8)
    assert series.size / effective_sample_size(series) == pytest.approx(1.8 / 0.2, rel=0.07)


def test_constant_chains_are_not_a_sample():
    assert effective_sample_size(np.full((4, 1000), 0.1)) == 1
    apart = np.arange(4.0)[:, None] * np.ones(1000)
    assert effective_sample_size(apart) < 4.1
    assert split_rhat(apart) == MAX_RHAT


@pytest.mark.parametrize("series", [np.zeros((2, 3)), np.zeros((2, 20, 2)), [np.nan] * 20])
def test_bad_series_are_refused(series):
    with pytest.raises(InputError):
        effective_sample_size(series)


@pytest.mark.parametrize("draws", [10, 128, 129, 131, 1000])
def test_packed_series_match_plain_ones(draws, monkeypatch):
    monkeypatch.setattr(packing, "_CHUNK_BYTES", 1)
    sizes = np.tile([2, 3, 1, 2, 5], 8)
    smooth = autoregressive(draws, (3, draws, len(sizes)), 0.9)
    states = (sizes / (1 + np.exp(-2 * smooth))).astype(np.uint8)
    found = packing.indicators(sizes, states)
    assert len(found.variable) == 8 * 11
    for k, (variable, state) in enumerate(zip(found.variable, found.state, strict=True)):
        series = states[:, :, variable] == state
        halves = series[:, : draws // 2], series[:, -(draws // 2) :]
        assert found.chain_frequency[k] == pytest.approx(series.mean(axis=1))
        assert (found.changes[k] == sum(np.diff(half).sum(axis=1) for half in halves)).all()
        if series.min() == series.max():
            assert np.isnan(found.mixing.tau[k])
            continue
        assert found.mixing.rhat[k] == pytest.approx(split_rhat(series))
        # Long lags are sampled, not summed one by one.
        ess = series.size / found.mixing.tau[k]
        assert ess == pytest.approx(effective_sample_size(series), rel=0.05)
