"""One sampler on one model: how many effective draws it makes, how fast, and how truly."""

import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bornbench.backends import DeviceCost, IdealQpu, Qpu, device_cost
from bornbench.errors import require_at_least
from bornbench.experiments.mitigation import noise_headline, noise_report
from bornbench.experiments.on_device import backend_of, runs_circuits, unless_circuits
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import best_timed
from bornbench.formats.saved_draws import draws_to_arrays
from bornbench.metrics.finite import finite_metrics
from bornbench.metrics.scoring import Score, score_draws
from bornbench.metrics.transition import exact_mixing, has_exact_mixing
from bornbench.mrf.families import RandomGraph
from bornbench.mrf.hard_families import HardModel
from bornbench.mrf.model import MRF, Graph
from bornbench.plots.ess import diagnostics_figure
from bornbench.samplers.base import Draws, ExternalDraws, MarkovChain, Sampler
from bornbench.samplers.file import temperature_metrics
from bornbench.streams import stream

if TYPE_CHECKING:
    from bornbench.backends import Backend

_warmed: set[str] = set()
_DEVICE_HEADLINE = ("ess_per_device_s", "two_qubit_gates", "error_free_chance")
_FILE_HEADLINE = (
    "ess",
    "converged",
    "verified",
    "tv",
    "tv_floor",
    "marginal_max_error",
    "marginal_max_error_floor",
    "beta_eff",
    "misread",
    "ess_per_s",
)


@dataclass(frozen=True)
class Ess:
    """Runs one sampler on one model, checks its draws, and measures their ESS and its cost.

    Args:
        graph: The model.
        sampler: What draws from it, or a file of draws made elsewhere.
        seed: For the sampler and the checks.
        qpu: The device on which circuits are costed.
    """

    graph: Graph
    sampler: Sampler | ExternalDraws
    seed: int = 0
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar[tuple[str, ...]] = (
        "ess_worst",
        "ess",
        "tau",
        "rhat",
        "converged",
        "verified",
        "ess_per_s",
    )

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        if not isinstance(self.sampler, Sampler):
            object.__setattr__(self, "headline", _FILE_HEADLINE)
            return
        if self.sampler.is_external:
            object.__setattr__(self, "headline", (*self.headline, "tv", "tv_floor", "beta_eff"))
        if runs_circuits(self.sampler):
            noisy = noise_headline(backend_of(self.sampler))
            object.__setattr__(self, "headline", (*self.headline, *noisy, *_DEVICE_HEADLINE))
        if isinstance(self.graph, RandomGraph | HardModel):  # a file's size shows once read
            self.sampler.require_variables(self.graph.n)

    @property
    def unused_groups(self) -> tuple[str, ...]:
        return unless_circuits(self.sampler)

    def input_checks(self) -> list[Callable[[], object]]:
        """What the harness calls before any job runs: a file of draws must fit its model."""
        return [partial(self.sampler.require_readable, self.graph)]

    def run(self) -> Result:
        model, sampler = self.graph.build(), self.sampler
        beta = getattr(self.graph, "beta", 1.0)
        if not isinstance(sampler, Sampler):
            score = sampler.score(model, stream(self.seed, "floors"), beta)
            figure = {"diagnostics.png": diagnostics_figure(score)}
            return Result(score.metrics, artifacts=figure, notes=score.notes)
        sampler.require_room(model)
        if repr(sampler) not in _warmed:
            sampler.warm_up()
            _warmed.add(repr(sampler))
        # With one stream per seed, a sweep's runs would share their luck and not average it out.
        rng = stream(self.seed, f"{type(sampler).__name__} {zlib.crc32(model.scopes.tobytes())}")
        backend, unspent = backend_of(sampler), deepcopy(rng)
        # Any other back end or client might charge for a repeat.
        is_free = not sampler.is_external and (backend is None or backend.allows_shortcuts)
        calls = 5 if is_free else 1
        draw, setup_seconds = best_timed(partial(sampler.set_up, model), rng, calls)
        draws, sampling_seconds = best_timed(draw, rng, calls)

        exact = _exact_metrics(model, sampler, draws)
        score = score_draws(
            model,
            draws.states,
            independent=sampler.independent,
            tau_exact=exact.get("tau_exact"),
            beta=beta,
            rng=stream(self.seed, "floors"),
        )
        device = self._on_device(sampler, draws, score, unspent)
        own = {**device.metrics, **draws.metrics}  # a client may report its own time
        rates = score.rates(
            ess_per_device_s=own.get("device_seconds", 0),
            ess_per_s=sampling_seconds,
            ess_per_s_amortized=setup_seconds + sampling_seconds,
            ess_per_update=draws.updates,
        )
        metrics = {
            **own,
            **score.metrics,
            **(temperature_metrics(score, beta) if sampler.is_external else {}),
            **exact,
            **rates,
            "setup_seconds": setup_seconds,
            "sampling_seconds": sampling_seconds,
            "updates": draws.updates,
            "n_variables": model.n,
        }
        notes = [*score.notes, *_short_of_target(sampler, score), *draws.notes, *device.notes]
        if hint := sampler.misreading(model, draws.states):
            metrics["misread"], notes = 1, [hint, *notes]
        if backend and backend.is_simulator:
            metrics["simulated"] = 1
            notes.append("The wall times and ess_per_s are a simulator's, not a device's.")
        return Result(
            finite_metrics(metrics),
            artifacts={
                "draws.npz": draws_to_arrays(draws.states, list(map(model.name, range(model.n)))),
                "diagnostics.png": diagnostics_figure(score),
            },
            notes=notes,
        )

    def _on_device(
        self, sampler: Any, draws: Draws, score: Score, unspent: np.random.Generator
    ) -> DeviceCost:
        """What the circuits would take, and the scores with and without mitigation."""
        if not runs_circuits(sampler):
            return DeviceCost({}, [])

        def draw_on(other: "Backend") -> np.ndarray:
            return replace(sampler, backend=other).sample(score.evidence.model, unspent).states

        backend, rng = backend_of(sampler), stream(self.seed, "mitigation")
        cost = device_cost(draws.circuits, self.qpu, backend)
        shots = next(iter(draws.circuits), None) if sampler.independent else None
        noise = noise_report(backend, score, shots, draw_on, self.qpu, rng)
        return DeviceCost(noise.added_to(cost.metrics), [*cost.notes, *noise.notes])


def _short_of_target(sampler: Sampler, score: Score) -> list[str]:
    target = sampler.target_ess if isinstance(sampler, MarkovChain) else None
    if not target or score.metrics["ess_worst"] >= target or "point_mass" in score.metrics:
        return []
    return [
        f"The worst ESS is under the target of {target:g}. Raise sampler.max_updates if the run "
        "used them all, and else sampler.target_ess."
    ]


def _exact_metrics(model: MRF, sampler: Sampler, draws: Draws) -> dict[str, float]:
    if sampler.independent and not sampler.is_external:
        return {"tau_exact": 1.0, "spectral_gap": 1.0}
    thin = int(draws.metrics.get("thin", getattr(sampler, "thin", 1)))
    blocks = sampler.random_scan_blocks(model) if has_exact_mixing(model) else None
    if blocks is None or not (exact := exact_mixing(model, blocks, thin)):
        return {}
    return {"spectral_gap": exact.spectral_gap} | ({"tau_exact": exact.tau} if exact.tau else {})
