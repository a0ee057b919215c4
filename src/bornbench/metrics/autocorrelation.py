"""Geyer's autocorrelation time and split R-hat, across chains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bornbench.errors import InputError
from bornbench.kernels.geyer import add_lagged_products, extend_sums

MIN_DRAWS = 10
MAX_RHAT = 100.0
# Past this lag, one Fourier transform is cheaper than a product per lag.
_MAX_DIRECT_LAG = 400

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

    With a `resolution`, long lags are sampled at steps of about lag / resolution.
    """
    variance = autocovariance(np.arange(len(means)), np.zeros(1, dtype=np.int64))[:, 0]
    within = variance * length / (length - 1)
    between = (means - means[:, :1]).var(axis=1, ddof=1)
    pooled = variance + between
    least = 1 / np.log10(length * means.shape[1])
    # The second estimate ignores the differences between the halves.
    variances = np.array([within, variance]), np.array([pooled, variance])
    (tau, inner_tau), (window, _) = _geyer(autocovariance, variances, length, resolution)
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
    variances: tuple[np.ndarray, np.ndarray],
    length: int,
    resolution: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Geyer's sums and their last lags, asking for long lags only of the series that need them."""
    ceiling = np.where(variances[1] > 0, np.inf, 0)
    tau = np.where(ceiling, -1.0, np.nan)
    window = tau + 1
    start, end = 0, (length - 1) // 2
    while len(rows := np.flatnonzero(ceiling.any(axis=0))):
        stop = min(start + max(4, start // 2), end)
        pairs = np.arange(start, stop, max(1, start // resolution) if resolution else 1)
        lags = (2 * pairs[:, None] + (0, 1)).ravel()
        found = autocovariance(rows, lags)
        extend_sums(rows, lags, found, 2 * stop, 2 * end, variances, (tau, window, ceiling))
        start = stop
    return tau, window


class HalfChains:
    """One real series, split into the centred halves of its chains."""

    def __init__(self, series: np.ndarray) -> None:
        self.length = series.shape[1] // 2
        halves = [series[:, : self.length], series[:, -self.length :]]
        self._centred = np.concatenate(halves, dtype=np.float64)
        self._centred -= series[0, 0]  # so that a constant series is exactly zero
        self.means = self._centred.mean(axis=1)
        self._centred -= self.means[:, None]

    def autocovariance(self, lags: np.ndarray) -> np.ndarray:
        """The mean over the halves, at rising lags."""
        if lags[-1] > _MAX_DIRECT_LAG:
            return self._all_products[lags] / self._centred.size
        sums = np.zeros(len(lags))
        add_lagged_products(self._centred, lags, sums)
        return sums / self._centred.size

    @cached_property
    def _all_products(self) -> np.ndarray:
        size = 1 << (2 * self.length).bit_length()
        return np.fft.irfft((np.abs(np.fft.rfft(self._centred, size)) ** 2).sum(axis=0))


def series_mixing(series: ArrayLike) -> Mixing:
    """The mixing of one real series of shape (chains, draws)."""
    values = np.atleast_2d(np.asarray(series))
    if values.ndim != 2 or not len(values) or values.shape[1] < MIN_DRAWS:
        raise InputError(
            f"A series needs the shape (chains, draws) with at least {MIN_DRAWS} draws, "
            f"not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise InputError("The series holds NaN or infinite values. Pass finite ones.")
    halves = HalfChains(values)
    return mixing(halves.means[None], halves.length, lambda _, at: halves.autocovariance(at)[None])


def effective_sample_size(series: ArrayLike) -> float:
    """The ESS of a series' mean, by Geyer's (1992) initial sequence on split chains.

    Args:
        series: Of shape (chains, draws).

    Returns:
        The ESS over all chains. A constant series has 1.
    """
    tau = series_mixing(series).tau[0]
    return 1.0 if np.isnan(tau) else float(np.size(series) / tau)


def split_rhat(series: ArrayLike) -> float:
    """R-hat (Gelman and Rubin 1992) over the halves of the chains.

    Args:
        series: Of shape (chains, draws).

    Returns:
        At most MAX_RHAT, which a constant series gets.
    """
    return float(np.nan_to_num(series_mixing(series).rhat[0], nan=MAX_RHAT))
