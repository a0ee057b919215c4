"""The summaries of a set of draws on which their score rests."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bornbench.metrics.autocorrelation import MIN_DRAWS, Mixing, series_mixing
from bornbench.metrics.conditionals import Conditionals, probe_stride
from bornbench.metrics.indicators import Disagreements, Indicators, disagreements, indicators
from bornbench.mrf.model import MRF
from bornbench.mrf.zero_field import as_zero_field

# Past this many table look-ups, the log weight is taken at evenly spaced draws only.
_LOOKUP_BUDGET = 2**28
_LEAST_WEIGHED, _WEIGHED_AT_ONCE = 512, 2**20
_MAX_FOLLOWED_EDGES, _DISTANT_PAIRS = 2048, 256
# Spaced draws whose tau is under this may as well be independent.
_SEEN_MEMORY = 2


class Followed(NamedTuple):
    """Series of one kind, each over `chains` chains. `name` words the one at an index."""

    name: Callable[[np.intp], str]
    mixing: Mixing
    chains: int


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each summary of `states[chain, draw, variable]` is computed when first asked for.

    `rng` picks the pairs to follow. Draws that are not `ordered` have no mixing.
    """

    model: MRF
    states: np.ndarray
    rng: np.random.Generator
    ordered: bool = True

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
        if self.states.size <= _WEIGHED_AT_ONCE:
            return self.model.log_weight(self.states[:, ::stride])
        return np.array([self.model.log_weight(chain[::stride]) for chain in self.states])

    @cached_property
    def effective_weighed(self) -> float:
        """How many independent log weights the finite ones are worth."""
        mixing = self.log_weight_mixing
        return np.isfinite(self.log_weights).sum() / (max(1, mixing.tau[0]) if mixing else 1)

    @cached_property
    def conditionals(self) -> Conditionals | None:
        """At evenly spaced draws, chain after chain. None if all of those are impossible."""
        stride = probe_stride(self.model, self.count)
        probes = self.states.reshape(-1, self.model.n)[::stride]
        whole = self.log_weights.size == self.count
        weights = self.log_weights.ravel()[::stride] if whole else self.model.log_weight(probes)
        possible = np.isfinite(weights)
        return Conditionals(self.model, probes[possible]) if possible.any() else None

    def score_tau(self, conditionals: Conditionals) -> float:
        """The autocorrelation time of the probes' pseudo-likelihood scores."""
        mixing = self._mixing_of(conditionals.untempered.scores[None])
        return max(1.0, mixing.tau[0]) if mixing else 1.0

    @cached_property
    def series(self) -> Indicators:
        return indicators(self.model.cardinalities, self.states)

    @cached_property
    def distant_pairs(self) -> np.ndarray:
        """Random pairs of free variables that share no factor."""
        free, n = self.model.free_variables, self.model.n
        if len(free) < 2:
            return np.empty((0, 2), np.int64)
        pairs = np.sort(self.rng.choice(free, (_DISTANT_PAIRS, 2)))
        codes = np.unique(pairs[pairs[:, 0] < pairs[:, 1]] @ (n, 1))
        taken = np.append(self.model.edges @ (n, 1), n * n)
        return np.column_stack(np.divmod(codes[taken[np.searchsorted(taken, codes)] != codes], n))

    @cached_property
    def pair_series(self) -> Disagreements:
        """Of the distant pairs, and of the edges or a random sample of them."""
        edges = self.model.edges
        if len(edges) > _MAX_FOLLOWED_EDGES:
            edges = self.rng.choice(edges, _MAX_FOLLOWED_EDGES, replace=False)
        pairs = np.concatenate([edges, self.distant_pairs])
        return disagreements(self.states, pairs, mixed=self.ordered)

    @cached_property
    def coupled_series(self) -> Disagreements:
        """Of every coupled pair of an Ising model with no field, in its solution's order."""
        spins = as_zero_field(self.model)
        return disagreements(
            self.states, spins.edges if spins else self.model.edges, mixed=self.ordered
        )

    @cached_property
    def hamming_mixing(self) -> Mixing | None:
        """None where the weight is constant or the chains are too short."""
        return self._mixing_of(self.hamming_weights)

    @cached_property
    def log_weight_mixing(self) -> Mixing | None:
        return self._mixing_of(self.log_weights) if np.isfinite(self.log_weights).all() else None

    @cached_property
    def variable_mixing(self) -> Mixing | None:
        """None where no variable varies or the chains are too short."""
        return _if_varying(self.series.mixing)

    @cached_property
    def followed(self) -> list[Followed]:
        """Every series that varies, with its time in draws."""
        pairs, chains, label = self.pair_series.pairs, self.chains, self.model.name
        found: list[tuple[Callable[[np.intp], str], Mixing | None, int]] = [
            (lambda k: f"variable {label(self.series.variable[k])}", self.variable_mixing, chains),
            (lambda _: "the Hamming weight", self.hamming_mixing, chains),
            (lambda _: "the log weight", self._log_weight_mixing_in_draws(), chains),
            (
                lambda k: f"the product of variables {label(pairs[k, 0])} and {label(pairs[k, 1])}",
                _if_varying(self.pair_series.mixing),
                chains,
            ),
            (lambda _: "the overlap between chains", self._overlap_mixing(), chains // 2),
        ]
        return [Followed(name, mixing, over) for name, mixing, over in found if mixing]

    @cached_property
    def worst_tau(self) -> float:
        """The longest time among the followed series; the chains' length if none varies."""
        times = (float(np.nanmax(each.mixing.tau)) for each in self.followed)
        return max(times, default=float(self.draws))

    @cached_property
    def typical_tau(self) -> float:
        """The time to assume for a series too rare to show its own."""
        if self.variable_mixing is None:
            return float(self.draws)
        hamming = self.hamming_mixing.tau[0] if self.hamming_mixing else 1.0
        return float(max(1.0, hamming, np.nanmedian(self.variable_mixing.tau)))

    @cached_property
    def variable_taus(self) -> np.ndarray:
        """The time to assume for each variable: its slowest state's, and at least the typical."""
        taus = np.full(self.model.n, self.typical_tau)
        if self.variable_mixing:
            np.fmax.at(taus, self.series.variable, self.variable_mixing.tau)
        return taus

    def _log_weight_mixing_in_draws(self) -> Mixing | None:
        mixing = self.log_weight_mixing
        if mixing and mixing.tau[0] > _SEEN_MEMORY:
            return replace(mixing, tau=mixing.tau * self.count / self.log_weights.size)
        return mixing

    def _overlap_mixing(self) -> Mixing | None:
        """Of the overlap's distance from its mean, which flipping every spin leaves as it is."""
        if self.chains < 2:
            return None
        couples = zip(self.states[::2], self.states[1::2], strict=False)
        overlaps = np.array([np.einsum("dn->d", a == b, dtype=np.int32) for a, b in couples])
        return self._mixing_of(np.abs(overlaps - overlaps.mean()))

    def _mixing_of(self, series: np.ndarray) -> Mixing | None:
        if not self.ordered or series.shape[1] < MIN_DRAWS:
            return None
        # Equal log weights can differ by rounding.
        constant = np.ptp(series) <= 1e-12 * (1 + np.abs(series).max())
        return None if constant else _if_varying(series_mixing(series))


def _if_varying(mixing: Mixing | None) -> Mixing | None:
    return None if mixing is None or np.isnan(mixing.tau).all() else mixing
