"""Shots from a circuit that encodes the whole distribution in its amplitudes."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.backends.routing import without_idle_controls
from bornbench.circuits.circuit import Circuit
from bornbench.circuits.state_preparation import prepare_state, require_binary
from bornbench.errors import InputError
from bornbench.mrf.enumeration import MAX_STATES, probabilities
from bornbench.mrf.model import MRF
from bornbench.samplers.base import Draw, Draws, Sampler


@dataclass(frozen=True, kw_only=True)
class Amplitude(Sampler):
    """Exact shots from a circuit that prepares the square roots of all 2^n probabilities.

    The state is built by uniformly controlled rotations (Mottonen et al., 2004).

    Args:
        backend: Where the circuit runs.
    """

    backend: Backend = field(default_factory=Native)

    independent: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.backend.require_shots(self.chains * self.draws)

    def require_variables(self, n: int) -> None:
        require_encodable(n, self.backend)

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        require_binary(model)
        self.require_variables(model.n)
        circuit = prepare_state(probabilities(model))
        sent = as_sent(circuit, self.backend)
        shooter = self.backend.when_due(lambda: self.backend.prepare(sent))

        def draw(rng: np.random.Generator) -> Draws:
            states = shooter()(self.chains * self.draws, rng).reshape(self.chains, -1, model.n)
            observed = model.fixed_states >= 0  # known, so their qubits' errors do not count
            states[..., observed] = model.fixed_states[observed]
            updates = self.chains * self.draws * len(model.free_variables)
            uses = [CircuitUse(circuit, self.chains * self.draws)]
            return Draws(states, updates, {"cx_count": circuit.cx_count}, uses)

        return draw


def as_sent(circuit: Circuit, backend: Backend) -> Circuit:
    """A device, real or simulated, runs only the gates that it is costed for."""
    return without_idle_controls(circuit) if backend.has_device_noise else circuit


def require_encodable(n: int, backend: Backend) -> None:
    """Refuse a state of n qubits that cannot be enumerated, or whose circuit will not run."""
    backend.require_qubits(n)
    if 2**n > MAX_STATES:
        raise InputError(
            f"Amplitude encoding lists every state, for up to {MAX_STATES.bit_length() - 1} "
            f"variables, not {n}. Use a smaller model, or sampler=mps."
        )
    backend.require_gates(2**n - 2, rotations=2**n - 1)
