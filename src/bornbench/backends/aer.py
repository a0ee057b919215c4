"""Qiskit Aer's statevector simulator."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bornbench.backends.base import Backend, Shoot, shots_from_counts
from bornbench.circuits.circuit import Circuit


@dataclass(frozen=True, kw_only=True)
class Aer(Backend):
    max_qubits: ClassVar[int] = 28

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        from qiskit_aer.library import SaveProbabilities

        self.require_qubits(circuit.n)
        program = circuit.to_qiskit()
        program.append(SaveProbabilities(circuit.n), program.qubits)
        return np.asarray(self._run(program, shots=1).data()["probabilities"])

    def prepare(self, circuit: Circuit) -> Shoot:
        self.require_qubits(circuit.n)
        program = circuit.to_qiskit()
        program.measure_all()

        def shoot(shots: int, rng: np.random.Generator) -> np.ndarray:
            result = self._run(program, shots=shots, seed_simulator=int(rng.integers(2**62)))
            return shots_from_counts(result.get_counts(), rng)

        return shoot

    def _run(self, program: Any, **options: Any) -> Any:
        from qiskit_aer import AerSimulator

        result = AerSimulator(method="statevector").run(program, **options).result()
        if not result.success:
            raise RuntimeError(f"Aer failed: {result.status}")
        return result
