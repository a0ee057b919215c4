"""Geyer's autocorrelation time and split R-hat, across chains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError

MIN_DRAWS = 10
MAX_RHAT = 100.0

# (series, lags) -> their autocovariances, averaged over the half chains.
Autocovariance = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mixing:
    """How each of several series mixes. A constant series has NaN throughout."""

    tau: np.ndarray
    # The lag at which Geyer's sum stopped.
    window: np.ndarray
    rhat: np.ndarray
    # The share of the variance that lies between the half chains.
    between_share: np.ndarray
    # Their disagreement, over what the autocorrelation inside them explains: near 1 if they mix.
    dispersion: np.ndarray


def mixing(
    means: np.ndarray, length: int, autocovariance: Autocovariance, resolution: int | None = None
) -> Mixing:
    """From `means[series, half chain]`, each over `length` draws.

    `resolution` limits the pairs of lags evaluated in each doubling of the lag.
    """
    variance = autocovariance(np.arange(len(means)), np.zeros(1, dtype=np.int64))[:, 0]
    within = variance * length / (length - 1)
    between = (means - means[:, :1]).var(axis=1, ddof=1)
    pooled = variance + between
    least = 1 / np.log10(length * means.shape[1])
    tau, window = _geyer(autocovariance, within, pooled, length, resolution)
    inner_tau, _ = _geyer(autocovariance, variance, variance, length, resolution)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Mixing(
            np.maximum(tau, least),
            window,
            np.minimum(np.sqrt(pooled / within), MAX_RHAT),
            between / pooled,
            length * between / (within * np.fmax(inner_tau, 1)),
        )


def _geyer(
    autocovariance: Autocovariance,
    within: np.ndarray,
    pooled: np.ndarray,
    length: int,
    resolution: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum pairs of autocorrelations while they are positive, each capped by the one before."""
    tau = np.where(pooled > 0, -1.0, np.nan)
    window = tau + 1
    rows = np.flatnonzero(pooled > 0)
    ceiling = np.full(len(rows), np.inf)
    start, end = 0, (length - 1) // 2
    while len(rows):
        stop = min(max(2 * start, 2), end)
        pairs = np.arange(start, stop, max(1, start // resolution) if resolution else 1)
        widths = np.diff(pairs, append=stop)
        lags = (2 * pairs[:, None] + np.arange(2)).ravel()
        rho = 1 - (within[rows, None] - autocovariance(rows, lags)) / pooled[rows, None]
        rho[:, lags == 0] = 1
        even = rho[:, ::2]
        sums = np.minimum.accumulate(np.minimum(even + rho[:, 1::2], ceiling[:, None]), axis=1)
        counted = sums > 0
        counted[:, -1] &= stop < end
        tau[rows] += 2 * (sums * counted * widths).sum(axis=1)
        window[rows] += 2 * (counted * widths).sum(axis=1)
        done = ~counted[:, -1]
        # The even lag of the first pair left out lowers the variance for antithetic chains.
        tau[rows[done]] += np.maximum(even[done, counted[done].sum(axis=1)], 0)
        rows, ceiling, start = rows[~done], sums[~done, -1], stop
    return tau, window


def half_autocovariance(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each half of each chain, and their mean autocovariance at every lag."""
    length = series.shape[1] // 2
    halves = np.concatenate([series[:, :length], series[:, -length:]]) - np.float64(series[0, 0])
    means = halves.mean(axis=1)
    size = 1 << (2 * length).bit_length()
    power = (np.abs(np.fft.rfft(halves - means[:, None], size)) ** 2).mean(axis=0)
    return means, np.fft.irfft(power, size)[:length] / length


def series_mixing(series: ArrayLike) -> Mixing:
    """The mixing of one real series of shape (chains, draws)."""
    values = np.atleast_2d(np.asarray(series, dtype=np.float64))
    if values.ndim != 2 or not len(values) or values.shape[1] < MIN_DRAWS:
        raise InputError(
            f"A series needs the shape (chains, draws) with at least {MIN_DRAWS} draws, "
            f"not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError("The series holds NaN or infinite values. Pass finite ones.")
    means, table = half_autocovariance(values)
    return mixing(means[None], values.shape[1] // 2, lambda _, lags: table[None, lags])


def effective_sample_size(series: ArrayLike) -> float:
    """The ESS of the mean of a (chains, draws) series, over all chains. A constant one has 1."""
    tau = series_mixing(series).tau[0]
    return 1.0 if np.isnan(tau) else float(np.size(series) / tau)


def split_rhat(series: ArrayLike) -> float:
    """R-hat over the halves of the chains, at most MAX_RHAT, which a constant series gets."""
    return float(np.nan_to_num(series_mixing(series).rhat[0], nan=MAX_RHAT))
