"""Quantum-enhanced Markov chain Monte Carlo."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bornbench import progress
from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.quench import TIME_RANGE, USUAL_TROTTER_STEP, ising_of
from bornbench.errors import InputError, counted, require_at_least
from bornbench.metrics.spectral_gap import Transitions
from bornbench.mrf.families import random_mrf
from bornbench.mrf.incidence import incidence_of
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, MarkovChain
from bornbench.samplers.metropolis import LocalMetropolis, start_chains
from bornbench.samplers.quench_transitions import quench_transitions
from bornbench.samplers.quenches import Quenches, spins_of
from bornbench.samplers.run_length import Advance

MAX_SIMULATED_QUBITS = 26
MIN_TROTTER_STEP = 0.001

_MOST_EXACT, _MOST_WHOLE, _GROUP = 10, 16, 12  # qubits, by default
_BUDGET_SECONDS, _REPORT_SECONDS = 60, 0.5
_BETWEEN_SHOTS = (
    "device_seconds leave out the Metropolis step between shots, and loading each shot's new "
    "circuit unless qpu.binding_time is set."
)
_CHARGED_AS_TROTTER = (
    "The evolution is exact, and a device is charged for its Trotter circuit at a step of "
    f"{USUAL_TROTTER_STEP}. sampler.trotter_step={USUAL_TROTTER_STEP} draws from that circuit."
)


class _WithoutShortcuts(Native):
    """Takes the path of any other back end, to compile it at no charge."""


@dataclass(frozen=True, kw_only=True)
class QuantumMcmc(MarkovChain):
    """A step evolves the state in a transverse field, measures it, and accepts by Metropolis.

    The chain of Layden et al. (Nature 619, 282), for binary pairwise models, with the coarse
    graining of Ferguson and Wallden (arXiv:2405.04247). `bornbench.circuits.quench` defines the
    proposal. The other arguments are `MarkovChain`'s.

    Args:
        backend: Where the circuits run, one shot each.
        trotter_step: The length of a Trotter step, or 0 for exact evolution. By default 0 for up
            to 10 qubits on our own simulator, and otherwise 0.8.
        qubits: How many spins evolve at once: a random connected group, in the field of the rest.
            By default all the free spins if there are up to 16, and otherwise 12.
    """

    backend: Backend = field(default_factory=Native)
    trotter_step: float | None = None
    qubits: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.qubits is not None:
            require_at_least(1, qubits=self.qubits)
        if self.trotter_step and not MIN_TROTTER_STEP <= self.trotter_step <= TIME_RANGE[0]:
            raise InputError(
                f"trotter_step must be from {MIN_TROTTER_STEP} to {TIME_RANGE[0]:g}, the shortest "
                f"time, or 0 for exact evolution, not {self.trotter_step}."
            )
        if self.trotter_step == 0 and not self.backend.allows_shortcuts:
            raise InputError(
                f"{type(self.backend).__name__} runs circuits, and exact evolution is not one. "
                "Leave sampler.trotter_step out, or use backend=native."
            )

    def group_size(self, model: MRF) -> int:
        """How many spins a step evolves."""
        free = len(model.free_variables)
        default = min(free if free <= _MOST_WHOLE else _GROUP, self.backend.max_qubits)
        return min(free, self.qubits or default)

    def step_length(self, model: MRF) -> float:
        """The Trotter step that is used, or 0 for exact evolution."""
        if self.trotter_step is not None:
            return float(self.trotter_step)
        is_exact = self.backend.allows_shortcuts and self.group_size(model) <= _MOST_EXACT
        return 0.0 if is_exact else USUAL_TROTTER_STEP

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        quenches, length = self._quenches(model), self.steps_per_chain
        if not quenches.qubits:
            return LocalMetropolis(chains=self.chains, draws=self.draws).prepare(model, rng)
        shots = self.chains * length
        self._require_affordable(quenches, shots)
        stride = max(1, int(_REPORT_SECONDS / quenches.step_seconds(self.chains)))
        metrics = {"qubits": quenches.qubits, "trotter_step": quenches.trotter_step}
        circuit = partial(quenches.typical_circuit, quenches.trotter_step or USUAL_TROTTER_STEP)

        def draw(rng: np.random.Generator) -> Draws:
            (chains, out), moves = start_chains(self, model, quenches.graph, rng), 0
            for first in range(0, length, stride):
                if first:
                    progress.report(first, length)
                moves += quenches.run(chains, first, min(first + stride, length), rng)
            return Draws(
                out,
                shots * quenches.qubits,
                metrics | {"acceptance_rate": moves / shots},
                [CircuitUse(circuit, shots, bindings=shots)],
                [_BETWEEN_SHOTS, *([] if quenches.trotter_step else [_CHARGED_AS_TROTTER])],
            )

        return draw

    def set_up(self, model: MRF, rng: np.random.Generator) -> Draw:
        if self.target_ess is None or not (qubits := self.group_size(model)):
            return self.prepare(model, rng)
        self._require_affordable(self._quenches(model), int(self.update_budget(model) / qubits))
        return super().set_up(model, rng)

    def start(self, model: MRF, rng: np.random.Generator) -> Advance:
        # A run to a target reports its own progress.
        return progress.listening(None)(super().start(model, rng))

    def warm_up(self) -> None:
        super().warm_up()
        if not self.backend.allows_shortcuts:
            QuantumMcmc(backend=_WithoutShortcuts(), qubits=2, chains=1, draws=1, burn_in=0).sample(
                random_mrf("chain", 4), np.random.default_rng(0)
            )

    def update_budget(self, model: MRF) -> float:
        """About a minute of our simulator. Elsewhere, the shots that the other keys ask for."""
        if self.max_updates:
            return self.max_updates
        steps = float(self.chains * self.steps_per_chain)
        if self.backend.allows_shortcuts:
            steps = max(steps, _BUDGET_SECONDS / self._quenches(model).step_seconds(1))
        return steps * self.group_size(model)

    def update_seconds(self, model: MRF) -> float:
        """Roughly what simulating an update takes, from counts and never from a clock."""
        quenches = self._quenches(model)
        return quenches.step_seconds(self.chains) / self.chains / max(1, quenches.qubits)

    def transitions(self, model: MRF, rng: np.random.Generator) -> Transitions:
        if not self.backend.allows_shortcuts:
            raise InputError(
                "The exact gap is that of circuits without noise. Use backend=native, with "
                f"sampler.trotter_step={USUAL_TROTTER_STEP} for the circuits that a device runs."
            )
        return quench_transitions(model, self.group_size(model), self.step_length(model))

    def _quenches(self, model: MRF) -> Quenches:
        spins, qubits = spins_of(ising_of(model), model.free_variables), self.group_size(model)
        limit = MAX_SIMULATED_QUBITS if self.backend.allows_shortcuts else self.backend.max_qubits
        if qubits > limit:
            raise InputError(
                f"quantum_mcmc evolves up to {limit} spins on {type(self.backend).__name__}, not "
                f"{qubits}. Lower sampler.qubits."
            )
        return Quenches(incidence_of(model), spins, qubits, self.step_length(model), self.backend)

    def _require_affordable(self, quenches: Quenches, shots: int) -> None:
        self.backend.require_time(
            shots / self.chains * quenches.step_seconds(self.chains),
            f"{shots:,} proposals on {counted(quenches.qubits, 'qubit')}",
            "Lower sampler.qubits, draws, burn_in or max_updates",
        )
        if not self.backend.allows_shortcuts:
            circuit = quenches.typical_circuit(quenches.trotter_step)
            self.backend.require_budget(circuit, {1: shots})
