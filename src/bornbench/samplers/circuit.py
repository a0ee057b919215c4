"""Shots of a user's own circuit."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, CircuitUse, Native
from bornbench.circuits.circuit import Circuit
from bornbench.circuits.from_qiskit import circuit_from_qiskit
from bornbench.data.draws import likely_misreading
from bornbench.errors import InputError
from bornbench.formats.programs import read_program
from bornbench.mrf.model import MRF, Graph
from bornbench.samplers.base import Draw, Draws, Sampler

_JUDGED_SHOTS = 4096


@dataclass(frozen=True, kw_only=True)
class CircuitFile(Sampler):
    """Shots of the circuit in an OpenQASM or QPY file, such as a QAOA circuit.

    Args:
        path: The file. Its measured bits, in order, are the model's variables or its free ones.
        flip: A bit of 0 is the variable's state 1. Set it for a circuit that takes spin +1 for
            Z = +1, since a model's state 1 is spin +1.
        backend: Where the circuit runs.
    """

    path: Path
    flip: bool = False
    backend: Backend = field(default_factory=Native)

    independent: ClassVar[bool] = True
    is_external: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.backend.require_shots(self.chains * self.draws)

    def require_readable(self, graph: Graph) -> None:
        """Refuse a circuit that does not fit this graph's model or the back end."""
        self._read(graph.build())

    def warm_up(self) -> None:
        from qiskit import QuantumCircuit

        circuit_from_qiskit(QuantumCircuit(1))
        self.backend.warm_up()

    def prepare(self, model: MRF, rng: np.random.Generator) -> Draw:
        circuit, variables = self._read(model)
        shoot, shots = self.backend.prepare(circuit), self.chains * self.draws
        qubits = {int(variable): qubit for qubit, variable in enumerate(variables)}

        def draw(rng: np.random.Generator) -> Draws:
            states = model.blank_states(shots)
            states[:, variables] = shoot(shots, rng)[:, : len(variables)] ^ self.flip
            return Draws(
                states.reshape(self.chains, self.draws, model.n),
                shots * len(variables),
                {"cx_count": circuit.cx_count},
                [CircuitUse(circuit, shots, read_from=qubits, flipped=self.flip)],
            )

        return draw

    def misreading(self, model: MRF, states: np.ndarray) -> str | None:
        """Say so if the shots fit far better under another convention."""
        if not len(model.free_variables):
            return None
        rows, free = states.reshape(-1, model.n)[:_JUDGED_SHOTS], model.free_variables
        bits, flip = rows[:, free], f"sampler.flip={str(not self.flip).lower()}"
        reverse = "its bits reversed, as by Qiskit's reverse_bits"
        readings = {"": bits, flip: 1 - bits, reverse: bits[:, ::-1]}
        readings[f"{flip} and {reverse}"] = 1 - bits[:, ::-1]
        weigh = model.restricted_to_free().log_weight
        return likely_misreading({name: weigh(each) for name, each in readings.items()}, False)

    def _read(self, model: MRF) -> tuple[Circuit, np.ndarray]:
        """The circuit, and the variable that each of its first qubits stands for."""
        if not model.is_binary:
            raise InputError("A circuit's bits stand for binary variables. Use a binary model.")
        circuit, bits = circuit_from_qiskit(read_program(Path(self.path)))
        free = model.free_variables
        if bits not in (model.n, len(free)):
            unobserved = f", {len(free)} of them free" if len(free) < model.n else ""
            raise InputError(
                f"{self.path} gives {bits} bits, and the model has {model.n} variables"
                f"{unobserved}. Measure one bit for each, or choose the circuit's own model."
            )
        self.backend.require_circuit(circuit)
        self.backend.require_gates(circuit.cx_count)
        return circuit, free if bits == len(free) else np.arange(model.n)
