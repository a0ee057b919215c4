"""Population annealing from the uniform distribution to a model, and the tuning of its schedule."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bornbench.mrf.model import MRF
from bornbench.mrf.population import NewPopulation, populations_of

_FIRST_SWEEPS, _MAX_STAGES = 4, 32
_RESAMPLE_UNDER = 0.7  # the weights' effective share of the population
_EVEN_SHARE = 0.1  # of the spacing is kept from the round before, against the pilot's noise
_LEAST_POSSIBLE = 0.9
_MAX_PENALTY = 1e9


class Annealed(NamedTuple):
    """One population at its end. Relatives are next to each other in `states`."""

    states: np.ndarray
    log_z: float  # its exponential is unbiased; -inf if no member is possible
    family_size: float  # the mean over members: rho_t of Wang, Machta and Katzgraber (2015)
    possible: float  # the share of members that broke no zero
    lengths: np.ndarray  # per stage: the standard deviation of the log weight that it added


@dataclass(frozen=True, eq=False)
class Annealing:
    """A path to a model with no fixed variables, and a schedule along it.

    Z at beta = 0 must be the number of states, so on the path a zero is only `penalty` under its
    factor's least entry. Members that break one are dropped at the end, which is exact.
    """

    model: MRF
    penalty: float
    new_population: NewPopulation
    update_cost: float  # roughly, in nanoseconds
    bounds: np.ndarray  # the betas between stages, at which the population may be resampled
    sweeps: int

    @classmethod
    def of(cls, model: MRF, penalty: float | None = None) -> "Annealing":
        """With the schedule that tuning starts from."""
        tables, zero = model.log_tables, np.isneginf(model.log_tables)
        if penalty is None:
            penalty = 3 + math.log(zero.sum()) if zero.any() else 0.0
        if penalty:
            least = np.minimum.reduceat(np.where(zero, np.inf, tables), model.table_offsets[:-1])
            tables = np.where(zero, least.repeat(np.diff(model.table_offsets)) - penalty, tables)
        softened = replace(model, log_tables=tables) if penalty else model
        bounds = np.linspace(0, 1, _FIRST_SWEEPS + 1) ** 2
        return cls(model, penalty, *populations_of(softened), bounds, _FIRST_SWEEPS)

    @property
    def settling_sweeps(self) -> int:
        """At beta = 1, so that the last copies can part."""
        return 2 + self.sweeps // 16

    @property
    def updates_per_member(self) -> int:
        return (self.sweeps + self.settling_sweeps) * self.model.n

    def sweeps_within(self, updates_per_member: float) -> int:
        return int((updates_per_member / self.model.n - 2) * 16 / 17)

    def run(self, size: int, rng: np.random.Generator) -> Annealed:
        """Anneal one population. Resampling when its weights call for it leaves Z unbiased."""
        population, ancestors = self.new_population(size, rng), np.arange(size)
        log_z, log_weights = self.model.log2_states * math.log(2), np.zeros(size)
        lengths = np.empty(stages := len(self.bounds) - 1)
        for stage in range(stages):
            steps = (self.sweeps + stage) // stages
            betas = np.linspace(self.bounds[stage], self.bounds[stage + 1], steps + 1)
            added = population.anneal(betas)
            lengths[stage] = added.std()
            log_weights += added
            weights = np.exp(log_weights - log_weights.max())
            uneven = weights.sum() ** 2 < _RESAMPLE_UNDER * size * (weights @ weights)
            if uneven or stage == stages - 1:
                log_z += log_weights.max() + math.log(weights.mean())
                parents = _systematic(weights, rng)
                population.select(parents)
                ancestors, log_weights = ancestors[parents], np.zeros(size)
        population.anneal(np.ones(self.settling_sweeps + 1))

        states, possible = population.states, 1.0
        if self.penalty:
            kept = np.isfinite(self.model.log_weight(states))
            possible = float(kept.mean())
            log_z += math.log(possible) if possible else -math.inf
            if possible:
                parents = _systematic(kept, rng)
                states, ancestors = states[parents], ancestors[parents]
        family_size = np.square(np.bincount(ancestors)).sum() / size
        return Annealed(states, log_z, family_size, possible, lengths)

    def tuned(
        self, size: int, family_size: float, most_sweeps: int, rng: np.random.Generator
    ) -> "Pilot":
        """Double the sweeps until a pilot of `size` has families this small, respacing the stages.

        Each round gives the stages equal lengths (Syed, Bouchard-Cote, Chern and Doucet 2024). A
        stage's length grows with the autocorrelation inside it, so slow betas get more sweeps.
        """
        annealing, updates = self, 0
        while True:
            run, sweeps = annealing.run(size, rng), annealing.sweeps
            updates += size * annealing.updates_per_member
            enough = run.family_size <= family_size and run.possible >= _LEAST_POSSIBLE
            if enough or sweeps >= most_sweeps:
                return Pilot(annealing._respaced(run.lengths, sweeps), run.family_size, updates)
            annealing = annealing._respaced(run.lengths, min(2 * sweeps, most_sweeps))
            if run.possible < _LEAST_POSSIBLE:
                annealing = annealing._harder(1.4 if run.possible else 2)

    def _harder(self, factor: float) -> "Annealing":
        harder = Annealing.of(self.model, min(factor * self.penalty, _MAX_PENALTY))
        return replace(harder, bounds=self.bounds, sweeps=self.sweeps)

    def _respaced(self, lengths: np.ndarray, sweeps: int) -> "Annealing":
        distances = np.append(0, np.cumsum(lengths + _EVEN_SHARE * lengths.mean() + 1e-9))
        even = np.linspace(0, distances[-1], min(sweeps, _MAX_STAGES) + 1)
        return replace(self, bounds=np.interp(even, distances, self.bounds), sweeps=sweeps)


class Pilot(NamedTuple):
    """The schedule that tuning chose, its last run's family size, and the updates of all runs."""

    annealing: Annealing
    family_size: float
    updates: int


def _systematic(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Parents by systematic resampling (Kitagawa 1996). They rise, so families stay together."""
    totals = np.cumsum(weights)
    points = (np.arange(1, len(weights) + 1) - rng.random()) / len(weights)
    return np.searchsorted(totals, points * totals[-1])
