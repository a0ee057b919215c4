"""Population annealing, with a schedule that sets itself."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bornbench import progress
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.metrics.log_z import LogZEstimate, missed_planted, planted_share, standard_error
from bornbench.mrf.annealing import Annealed, Annealing, Pilot
from bornbench.mrf.model import MRF
from bornbench.mrf.starts import scattered_starts
from bornbench.samplers.base import Draw, Draws, Sampler

MIN_FAMILIES = 10
MAX_POPULATION_VALUES = 2**28

_DEFAULT_NANOSECONDS = 3e10
# The schedule aims at this many families, whose size stays in this range.
_FAMILIES, _FAMILY_SIZES = 32, (3, 8)
# Past this spread of ln Z, the mean of Z rests on values too rare to have been seen.
_MAX_SPREAD = 1.0
# A pilot's variance, and then the run's own estimate of it, are each off by about a third.
_VARIANCE_MARGIN = 2
_SMALL_PILOT, _LARGE_PILOT = 256, 4096
_PILOT_SLACK = 1.5  # so that the large pilot does not overrule the small one by chance
_WIPED_OUT = (
    "Every member of a population broke one of the model's zeros: raise sampler.max_updates or "
    "sampler.draws."
)


@dataclass(frozen=True, kw_only=True)
class PopulationAnnealing(Sampler):
    """Population annealing (Hukushima and Iba 2003; Machta 2010).

    Uniform draws are cooled to beta = 1 with a sweep at each step, and resampled by weight.
    Pilots fix the schedule first, so the estimate of Z is unbiased. Each population is returned
    as a chain with relatives side by side, where their likeness shows as autocorrelation.

    Args:
        chains: Independent populations.
        draws: The members of each.
        sweeps: Steps from beta = 0 to 1. By default, enough to keep the families small.
        max_updates: The most that the pilots and the run may take, unless `sweeps` is given. By
            default under a minute's work, reckoned from the model's size.
    """

    chains: int = 16
    draws: int = 512
    sweeps: int | None = None
    max_updates: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sweeps is not None:
            require_at_least(4, sweeps=self.sweeps)
        if self.max_updates is not None:
            require_positive(max_updates=self.max_updates)
            if self.sweeps:
                raise InputError("sweeps fixes the length that max_updates bounds. Give one.")

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        annealing, _, pilot_updates = self._tune(model, rng)
        free = model.free_variables

        def draw(rng: np.random.Generator) -> Draws:
            states = model.blank_states(self.chains, self.draws)
            sizes = []
            for chain, run in zip(states, self._runs(annealing, self.draws, rng), strict=True):
                if not run.possible:
                    raise InputError(_WIPED_OUT)
                chain[:, free if len(free) < model.n else slice(None)] = run.states[:, : len(free)]
                sizes.append(run.family_size)
            metrics = _metrics(annealing, self.draws, sizes) | {"pilot_updates": pilot_updates}
            return Draws(states, self.chains * self.draws * annealing.updates_per_member, metrics)

        return draw

    def estimate_log_z(
        self, model: MRF, rng: np.random.Generator, target_se: float | None = None
    ) -> LogZEstimate:
        """Estimate ln Z, with an error from the spread between the populations.

        Args:
            model: The MRF.
            rng: For the pilots and the run.
            target_se: The error to aim for. The populations grow, within `max_updates`, if the
                pilot says that they are too small for it or for their families.

        Returns:
            The estimate. It has a fault if the families collapsed.
        """
        require_at_least(2, chains=self.chains)
        annealing, family_size, updates = self._tune(model, rng)
        wanted, member_updates = _FAMILIES * family_size, self.chains * annealing.updates_per_member
        if target_se:
            # The variance of ln Z is about the excess family size over the number of members.
            members = _VARIANCE_MARGIN * (family_size - 0.9) / target_se**2
            wanted = max(wanted, members / self.chains)
        affordable = (self._budget(annealing) - updates) / member_updates
        size = max(self.draws, int(min(wanted, affordable, _largest_size(annealing.model))))
        log_zs, sizes, planted = np.transpose(
            [
                (run.log_z, run.family_size, planted_share(model, run.states))
                for run in self._runs(annealing, size, rng)
            ]
        )
        metrics = _metrics(annealing, size, sizes.tolist())
        log_z, se = float(np.logaddexp.reduce(log_zs)) - math.log(self.chains), math.nan
        if not (faults := list(self._faults(log_zs, metrics["families"]))):
            left_out = np.log1p(-np.exp(log_zs - log_z) / self.chains)
            se = (self.chains - 1) * standard_error(left_out)  # the jackknife's
            faults += missed_planted(model, log_z, se, planted.mean())
        return LogZEstimate(log_z, se, updates + size * member_updates, metrics, faults)

    def _faults(self, log_zs: np.ndarray, families: float) -> Iterator[str]:
        remedy = f"raise sampler.{'sweeps' if self.sweeps else 'max_updates'} or sampler.draws"
        if log_zs.min() == -math.inf:
            yield _WIPED_OUT
        elif families < MIN_FAMILIES:
            yield (
                f"A population descends from {families:.1f} ancestors in effect, and under "
                f"{MIN_FAMILIES} cannot be trusted: {remedy}."
            )
        elif (spread := log_zs.std(ddof=1)) > _MAX_SPREAD:
            yield f"The populations differ by {spread:.2g} in ln Z, which is too much: {remedy}."

    def _tune(self, model: MRF, rng: np.random.Generator) -> Pilot:
        """The schedule, short enough that pilots and run fit in the budget.

        Small pilots come first. Large ones then show the heavy modes that few members find.
        """
        free = model.restricted_to_free()
        if (size := max(self.draws, _SMALL_PILOT)) > _largest_size(free):
            raise InputError(
                f"A population of {size:,} states of {free.n:,} variables is over the limit of "
                f"{MAX_POPULATION_VALUES:,} values. Lower sampler.draws, or use a smaller model."
            )
        annealing = Annealing.of(free)
        if annealing.penalty:
            scattered_starts(free, 1, rng)  # refuses zeros that contradict each other
        if self.sweeps:
            return annealing.tuned(_SMALL_PILOT, 0, self.sweeps, rng)
        large = max(_SMALL_PILOT, self.chains * self.draws // 4)
        large = min(large, _LARGE_PILOT, _largest_size(free))
        # The rounds of a pilot together take under three times the sweeps of the last.
        members = self.chains * self.draws + 3 * (_SMALL_PILOT + large)
        if (budget := self._budget(annealing)) < (least := members * annealing.updates_per_member):
            raise InputError(
                f"The shortest schedule takes {least:.2g} updates, and {budget:.2g} are allowed. "
                "Raise sampler.max_updates, or lower sampler.draws."
            )
        most_sweeps = annealing.sweeps_within(budget / members)
        family_size = np.clip(self.draws / _FAMILIES, *_FAMILY_SIZES)
        first = annealing.tuned(_SMALL_PILOT, family_size, most_sweeps, rng)
        second = first.annealing.tuned(large, _PILOT_SLACK * family_size, most_sweeps, rng)
        return second._replace(updates=first.updates + second.updates)

    def _budget(self, annealing: Annealing) -> float:
        return self.max_updates or _DEFAULT_NANOSECONDS / annealing.update_cost

    def _runs(
        self, annealing: Annealing, size: int, rng: np.random.Generator
    ) -> Iterator[Annealed]:
        for done in range(self.chains):
            progress.report(done, self.chains)
            yield annealing.run(size, rng)


def _largest_size(model: MRF) -> int:
    """A member's weights and ancestry take as much room as about 16 variables."""
    return MAX_POPULATION_VALUES // (model.n + 16)


def _metrics(annealing: Annealing, size: int, family_sizes: Sequence[float]) -> dict[str, float]:
    families = size / float(np.mean(family_sizes))
    return {"sweeps": annealing.sweeps, "population": size, "families": families}
