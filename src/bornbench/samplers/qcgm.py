"""Exact draws by post-selection, from a circuit that is built factor by factor."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from bornbench import progress
from bornbench.backends import Backend, Native
from bornbench.backends.base import Shoot
from bornbench.backends.circuit_use import CircuitUse
from bornbench.circuits.circuit import MAX_WRITTEN_CX, Circuit
from bornbench.circuits.qcgm import QcgmCircuit, qcgm_circuit
from bornbench.circuits.state_preparation import require_binary
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.mrf.model import MRF
from bornbench.mrf.shifted import expected_success, shifted
from bornbench.samplers.base import Draw, Draws, Sampler
from bornbench.samplers.rejection import DEFAULT_MAX_TRIES, out_of_tries

_GROWTH = 8  # of the shots from one round to the next, at most
_LUCK = 32  # successes that chance alone would not add to a small count


@dataclass(frozen=True, kw_only=True)
class Qcgm(Sampler):
    """The quantum circuit for graphical models of Piatkowski and Zoufal (arXiv:2206.00398).

    The shots in which every ancilla reads 0 are exact draws. Their share is Z / 2^n, for the n free
    variables and with each factor shifted so that its largest log weight is 0.

    Args:
        backend: Where the circuit runs.
        ancillas: How many the factors share, by measuring and resetting them. By default each has
            its own, or all share one if the back end has no room for that.
        merge: Add each factor to one that contains it before shifting, for a higher success rate.
        max_shots: A run that is expected to need more is refused. By default 1e8; 1e10 on
            `Native` up to 32 variables; 1e6 on a device, or if another simulator must run each
            shot alone to reset.
    """

    backend: Backend = field(default_factory=Native)
    ancillas: int | None = None
    merge: bool = False
    max_shots: float | None = None

    independent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ancillas is not None:
            require_at_least(1, ancillas=self.ancillas)
        if self.max_shots is not None:
            require_positive(max_shots=self.max_shots)

    def require_variables(self, n: int) -> None:
        self.backend.require_circuit(Circuit(n, []))

    def warm_up(self) -> None:
        Sampler.warm_up(Qcgm(backend=self.backend))

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        if len(model.free_variables):
            require_binary(model.restricted_to_free())
        chances, wanted = shifted(model, self.merge), self.chains * self.draws
        if (cx_count := len(chances.log_tables) - chances.n_factors) > MAX_WRITTEN_CX:
            raise InputError(
                f"The factors need up to {cx_count:,} CX gates, and the limit is "
                f"{MAX_WRITTEN_CX:,}. Use a smaller model, or sampler=rejection."
            )
        self.backend.require_gates(cx_count)
        circuit, variables = self._fitting(chances)
        limit = self.max_shots or self._default_limit(circuit, chances.n)
        expected = expected_success(chances, wanted, limit, "max_shots")
        jobs = math.ceil(wanted / expected / self.backend.shots_at_once(circuit))
        self.backend.require_budget(circuit, {math.ceil(wanted / expected / jobs): jobs})
        prepare = partial(self.backend.prepare_post_selected, circuit, variables)
        shooter = self.backend.when_due(prepare)
        # With no free variable, one idle qubit stands in.
        qubits = dict(zip(model.free_variables.tolist(), variables, strict=False))
        metrics = {
            "success_rate_expected": expected,
            "cx_count": circuit.cx_count,
            "ancillas": circuit.n - chances.n,
        }

        def draw(rng: np.random.Generator) -> Draws:
            rows, shots = _until(wanted, shooter(), expected, int(limit), rng)
            return Draws(
                model.with_fixed(rows[:wanted]).reshape(self.chains, self.draws, model.n),
                shots * len(model.free_variables),
                metrics | {"success_rate": len(rows) / shots},
                circuits=[CircuitUse(circuit, shots, read_from=qubits)],
            )

        return draw

    def _fitting(self, chances: MRF) -> QcgmCircuit:
        built = qcgm_circuit(chances, self.ancillas)
        try:
            self.backend.require_circuit(built.circuit)
        except InputError as error:
            if self.ancillas or not self.backend.can_reset:
                raise InputError(
                    f"{error} The circuit has {chances.n:,} variables and {chances.n_factors:,} "
                    "factors, which share ancillas only if sampler.ancillas is lower than that."
                ) from error
            built = qcgm_circuit(chances, 1)
            self.backend.require_circuit(built.circuit)
        return built

    def _default_limit(self, circuit: Circuit, n: int) -> float:
        if self.backend.allows_shortcuts:
            return DEFAULT_MAX_TRIES if n <= 32 else 1e8  # past that, few shots share a branch
        return 1e6 if circuit.resets or not self.backend.is_simulator else 1e8


def _until(
    wanted: int, shoot: Shoot, expected: float, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """At least so many successes, and the shots taken. Noise moves the rate, so rounds learn it."""
    rounds: list[np.ndarray] = []
    kept = shots = 0
    while (missing := wanted - kept) > 0:
        rate = (kept + 1) / (shots + 1 / expected)
        # A round that may be the last aims a little high, and the one before it a little low.
        aim = missing + math.sqrt(missing) if len(rounds) > 1 else 0.9 * missing
        most = _GROWTH * shots or wanted / expected / _GROWTH
        count = min(math.ceil(min(aim / rate, most)), limit - shots)
        # Shots may be paid for, so it stops once even a lucky rate would not be enough.
        lucky_rate = (kept + 8 * math.sqrt(kept) + _LUCK) / max(1, shots)
        if not count or missing > lucky_rate * (limit - shots) + _LUCK:
            raise out_of_tries(kept, wanted, shots, "max_shots")
        rounds.append(shoot(count, rng))
        kept, shots = kept + len(rounds[-1]), shots + count
        progress.report(min(kept, wanted), wanted)
    return np.concatenate(rounds), shots
