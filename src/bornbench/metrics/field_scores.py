"""How far generated fields are from true ones. Both are (time, ny, nx), with NaN where masked."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bornbench.kernels.field_sums import squared_distances
from bornbench.metrics.distances import jensen_shannon
from bornbench.metrics.field_statistics import (
    ORDERS,
    anomalies,
    conv_features,
    energy_spectrum,
    inpainted,
    structure_functions,
)

PDF_BINS = 50
_TAIL = 0.001
_NEGLIGIBLE = 1e-6  # of the true fields' standard deviation


@dataclass(frozen=True, eq=False)
class Statistics:
    """Of one stack of fields. All but `fields` are in units of the true standard deviation."""

    fields: np.ndarray
    spectrum: np.ndarray
    structure: np.ndarray
    features: np.ndarray


class TrueFields:
    """The true fields at some times, measured once and compared with any number of stacks."""

    def __init__(self, fields: np.ndarray) -> None:
        self.fields = np.asarray(fields, dtype=np.float64)
        self._mean = float(np.nanmean(self.fields))
        self._deviation = float(np.nanstd(self.fields)) or 1.0
        self.statistics = self.measure(self.fields)

    def aligned(self, generated: np.ndarray, missing: float) -> tuple[np.ndarray, float]:
        """`generated` under the true mask, with `missing` in every other cell that is not finite,
        and the share of such cells. Leaving them out would let a model skip the hard ones."""
        seen = ~np.isnan(self.fields)
        finite = np.isfinite(generated)
        filled = np.where(finite, np.asarray(generated, dtype=np.float64), missing)
        reach = self._deviation / _NEGLIGIBLE  # keeps fourth powers finite
        filled = filled.clip(self._mean - reach, self._mean + reach)
        return np.where(seen, filled, np.nan), float((seen & ~finite).sum() / seen.sum())

    def measure(self, fields: np.ndarray) -> Statistics:
        scaled = (fields - self._mean) / self._deviation
        whole = inpainted(scaled)
        return Statistics(
            fields, energy_spectrum(whole), structure_functions(scaled), conv_features(whole)
        )

    def distances(self, other: Statistics) -> dict[str, float]:
        """The scores that take no notice of time."""
        own = self.statistics
        roots = 1 / np.array(ORDERS)[:, None]
        return {
            "pdf_js": pdf_js(own.fields, other.fields),
            "conv_mmd2": median_mmd2(own.features, other.features),
            "spectrum_error": _decades(own.spectrum, other.spectrum, _NEGLIGIBLE**2),
            "structure_error": _decades(own.structure**roots, other.structure**roots, _NEGLIGIBLE),
        }

    def correlations(self, generated: np.ndarray, fluctuations: bool = False) -> np.ndarray:
        """Pearson's r at each time, or 0 if either field is constant.

        With `fluctuations`, each stack first loses its own mean over time. Taking one estimate of
        the mean from both would give them its error in common, and so a correlation.
        """
        first, second = (
            anomalies(anomalies(fields, over=0, masked=np.nan) if fluctuations else fields)
            for fields in (self.fields, generated)
        )
        pairs = (first, second), (first, first), (second, second)
        product, *squares = (np.einsum("tyx,tyx->t", a, b) for a, b in pairs)
        varies = np.minimum(*squares) > first[0].size * (_NEGLIGIBLE * self._deviation) ** 2
        norms = np.sqrt(squares[0]) * np.sqrt(squares[1])
        return np.divide(product, norms, out=np.zeros(len(product)), where=varies)


def overall_error(scores: Mapping[str, float]) -> float:
    """The geometric mean of the four distances, in which a tenth off any one counts the same."""
    names = "pdf_js", "conv_mmd2", "spectrum_error", "structure_error"
    return float(np.exp(np.mean([np.log(max(scores[name], _NEGLIGIBLE)) for name in names])))


def histograms(true: np.ndarray, generated: np.ndarray) -> tuple[np.ndarray, ...]:
    """The edges of 50 bins over the joint range, and each stack's share of values in them.

    One wild value would squeeze all others into one bin, where any two fields agree. So the range
    stops at twice the width of the true values' bulk, and values beyond it join the end bins.
    """
    stacks = [fields[~np.isnan(fields)] for fields in (true, generated)]
    low, high = np.quantile(stacks[0], [_TAIL, 1 - _TAIL])
    margin = (high - low) / 2 or np.ptp(stacks[0]) or abs(low) or 1.0
    span = (
        max(min(values.min() for values in stacks), low - margin),
        min(max(values.max() for values in stacks), high + margin),
    )
    counted = [np.histogram(values.clip(*span), PDF_BINS, span) for values in stacks]
    return counted[0][1], *(counts / counts.sum() for counts, _ in counted)


def pdf_js(true: np.ndarray, generated: np.ndarray) -> float:
    """The Jensen-Shannon divergence of the pooled values, in bits: from 0 to 1."""
    _, p, q = histograms(true, generated)
    return jensen_shannon(p, q)


def median_mmd2(first: np.ndarray, second: np.ndarray) -> float:
    """Biased MMD^2 between rows, with a Gaussian whose sigma is their median non-zero distance."""
    rows = np.ascontiguousarray(np.concatenate([first, second]), np.float64)
    squares = np.empty(len(rows) * (len(rows) - 1) // 2)
    squared_distances(rows, squares)
    apart = squares[squares > _NEGLIGIBLE**4]
    if not len(apart):
        return 0.0
    squares /= -2 * np.median(apart, overwrite_input=True)
    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    by_row = np.split(np.exp(squares, out=squares), np.arange(len(rows) - 1).cumsum())
    below = [likeness @ weights[: len(likeness)] for likeness in by_row]
    return max(0.0, float(weights @ weights + 2 * weights @ below))


def _decades(true: np.ndarray, generated: np.ndarray, least: float) -> float:
    return float(np.abs(np.log10(np.maximum(generated, least) / np.maximum(true, least))).mean())
