"""The summaries of a set of draws on which their score rests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bornbench.kernels.weighing import add_move_gains
from bornbench.metrics.autocorrelation import MIN_DRAWS, Mixing, series_mixing
from bornbench.metrics.indicators import Indicators, indicators
from bornbench.mrf.model import MRF

# Past this many table look-ups, the log weight is taken at evenly spaced draws only.
_LOOKUP_BUDGET = 2**28
_LEAST_WEIGHED = 512
_PROBES = 16


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each summary of `states[chain, draw, variable]` is computed when first asked for."""

    model: MRF
    states: np.ndarray

    @property
    def chains(self) -> int:
        return self.states.shape[0]

    @property
    def draws(self) -> int:
        return self.states.shape[1]

    @property
    def count(self) -> int:
        return self.chains * self.draws

    @cached_property
    def hamming_weights(self) -> np.ndarray:
        """The number of variables not in state 0, by chain and draw."""
        if self.model.is_binary:
            return np.einsum("cdn->cd", self.states, dtype=np.int32)
        return np.array([np.count_nonzero(chain, axis=1) for chain in self.states])

    @cached_property
    def log_weights(self) -> np.ndarray:
        affordable = max(_LEAST_WEIGHED, _LOOKUP_BUDGET // (len(self.model.scopes) + 1))
        stride = min(-(-self.count // affordable), max(1, self.draws // MIN_DRAWS))
        return np.array([self.model.log_weight(chain[::stride]) for chain in self.states])

    @cached_property
    def chances_to_move(self) -> np.ndarray:
        """Each variable's median chance to take its next state, if offered that or its own."""
        flat = self.states.reshape(-1, self.model.n)
        probes = flat[np.linspace(0, len(flat) - 1, _PROBES).astype(int)].astype(np.int64)
        gains = np.zeros(probes.shape)
        for probe, gain in zip(probes, gains, strict=True):
            add_move_gains(self.model.terms, self.model.cardinalities, probe, gain)
        return np.median(1 + np.tanh(gains / 2), axis=0) / 2

    @cached_property
    def series(self) -> Indicators:
        return indicators(self.model.cardinalities, self.states)

    @cached_property
    def hamming_mixing(self) -> Mixing | None:
        """None where the weight is constant or the chains are too short."""
        return _mixing_of(self.hamming_weights)

    @cached_property
    def log_weight_mixing(self) -> Mixing | None:
        return _mixing_of(self.log_weights) if np.isfinite(self.log_weights).all() else None

    @cached_property
    def variable_mixing(self) -> Mixing | None:
        """None where no variable varies or the chains are too short."""
        found = self.series.mixing
        return None if found is None or np.isnan(found.tau).all() else found

    @cached_property
    def typical_tau(self) -> float:
        """The time to assume for a series too rare to show its own."""
        if self.variable_mixing is None:
            return float(self.draws)
        hamming = self.hamming_mixing.tau[0] if self.hamming_mixing else 1.0
        return float(max(1.0, hamming, np.nanmedian(self.variable_mixing.tau)))


def _mixing_of(series: np.ndarray) -> Mixing | None:
    # Equal log weights can differ by rounding.
    if series.shape[1] < MIN_DRAWS or np.ptp(series) <= 1e-12 * (1 + np.abs(series).max()):
        return None
    found = series_mixing(series)
    return None if np.isnan(found.tau[0]) else found
