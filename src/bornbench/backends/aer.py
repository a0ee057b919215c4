"""Qiskit Aer's simulators: statevector, matrix product state, and noisy."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bornbench.backends.base import (
    Backend,
    LocalMps,
    Shoot,
    shots_from_counts,
)
from bornbench.backends.batch import CircuitBatch
from bornbench.circuits.circuit import ONLY_SHOTS, Circuit
from bornbench.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Aer(Backend):
    """Qiskit Aer's statevector simulator."""

    max_qubits: ClassVar[int] = 28
    can_reset: ClassVar[bool] = True

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_distribution(circuit.n, None)
        return self.run_exactly(CircuitBatch([circuit]))[0]

    def prepare(self, circuit: Circuit) -> Shoot:
        self.require_qubits(circuit.n)
        self._before(CircuitBatch([circuit]), 1)
        program = circuit.to_qiskit(measure=True)

        def shoot(shots: int, rng: np.random.Generator) -> np.ndarray:
            self._before(CircuitBatch([circuit]), shots)
            return self.run_programs([program], shots, rng)[0]

        return shoot

    def run(self, batch: CircuitBatch, shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        self._before(batch, shots)
        programs = [circuit.to_qiskit(measure=True) for circuit in batch]
        return self.run_programs(programs, shots, rng)

    def warm_up(self) -> None:
        AerNoisy().sample(Circuit(1, []), 1, np.random.default_rng(0))

    def _before(self, batch: CircuitBatch, shots: int | None) -> None:
        self.require_budget(batch.circuits[0], {shots: len(batch)})

    def _options(self, n: int, shots: int | None) -> dict[str, Any]:
        return {"method": "statevector"}

    def run_exactly(self, batch: CircuitBatch) -> list[np.ndarray]:
        from qiskit_aer.library import SaveProbabilities

        if batch.n_bits > batch.n:
            raise InputError(ONLY_SHOTS)
        self._before(batch, None)
        programs = [circuit.to_qiskit() for circuit in batch]
        for program in programs:
            program.append(SaveProbabilities(program.num_qubits), program.qubits)
        result = self._run(programs, None)
        tables = [result.data(index)["probabilities"].clip(min=0) for index in range(len(programs))]
        return [table / table.sum() for table in tables]  # a truncated MPS loses its norm

    def run_programs(
        self, programs: list[Any], shots: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """The shots of Qiskit circuits that measure."""
        self.require_shots(shots)
        result = self._run(programs, int(shots), seed_simulator=int(rng.integers(2**62)))
        return [shots_from_counts(result.get_counts(index), rng) for index in range(len(programs))]

    def _run(self, programs: list[Any], shots: int | None, **options: Any) -> Any:
        from qiskit_aer import AerSimulator

        # OpenMP reads the variable only when it is loaded, which may have been before it was set.
        threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        settings = self._options(programs[0].num_qubits, shots)
        simulator = AerSimulator(max_parallel_threads=threads, **settings)
        result = simulator.run(programs, shots=shots or 1, **options).result()
        if not result.success:
            raise RuntimeError(f"Aer failed: {result.status}")
        return result


@dataclass(frozen=True, kw_only=True)
class AerMps(LocalMps, Aer):
    """Qiskit Aer's matrix product state simulator."""

    def _before(self, batch: CircuitBatch, shots: int | None) -> None:
        self.remark_on_truncation(batch.circuits[0], self.max_bond)

    def _options(self, n: int, shots: int | None) -> dict[str, Any]:
        return {
            "method": "matrix_product_state",
            "matrix_product_state_max_bond_dimension": self.max_bond,
            "mps_sample_measure_algorithm": "mps_probabilities",
        }


@dataclass(frozen=True, kw_only=True)
class AerNoisy(Aer):
    """After a gate, its qubits become maximally mixed with probability `gate_error` (one qubit) or
    `cx_error`. Each measured bit then flips with probability `readout_error`."""

    gate_error: float = 0.001
    cx_error: float = 0.01
    readout_error: float = 0.01

    max_qubits: ClassVar[int] = 20
    max_exact_qubits: ClassVar[int] = 12  # a density matrix has 4^n entries
    is_noisy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "gate_error", "cx_error", "readout_error":
            if not 0 <= (chance := getattr(self, name)) <= 1:
                raise InputError(f"{name} is a probability, from 0 to 1, not {chance}.")

    def batch_size(self, n: int) -> int:
        # Trajectories take consecutive seeds, which would overlap between the circuits of a batch.
        return super().batch_size(n) if n <= self.max_exact_qubits else 1

    def seconds(self, circuit: Circuit, shots: int | None) -> float:
        gates, n = circuit.cx_count + len(circuit.gates), circuit.n
        is_density = self._holds_density(n, shots)
        repeats = shots or 1 if circuit.resets or not is_density else 1
        each = 5e-9 * 4.0**n if is_density else self._gate_seconds(n)
        return gates * (2e-5 + repeats * (2e-6 + each))

    def _holds_density(self, n: int, shots: int | None) -> bool:
        """A few shots are less work as a trajectory each, and too few for seeds to overlap."""
        return n <= self.max_exact_qubits and (shots is None or 8 * shots > 2**n)

    def _options(self, n: int, shots: int | None) -> dict[str, Any]:
        from qiskit_aer.noise import NoiseModel, depolarizing_error

        noise = NoiseModel(["x", "h", "ry", "rz", "cx"])
        if self.gate_error:
            error = depolarizing_error(self.gate_error, 1)
            noise.add_all_qubit_quantum_error(error, ["x", "h", "ry", "rz"])
        if self.cx_error:
            noise.add_all_qubit_quantum_error(depolarizing_error(self.cx_error, 2), ["cx"])
        method = "density_matrix" if self._holds_density(n, shots) else "statevector"
        return {"method": method, "noise_model": noise}

    def run_exactly(self, batch: CircuitBatch) -> list[np.ndarray]:
        tables = super().run_exactly(batch)
        for table in tables:
            for qubit in range(batch.n):
                pairs = table.reshape(-1, 2, 2**qubit)
                pairs += self.readout_error * (pairs[:, ::-1] - pairs)
        return tables

    def run_programs(
        self, programs: list[Any], shots: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        clean = super().run_programs(programs, shots, rng)
        return [bits ^ (rng.random(bits.shape) < self.readout_error) for bits in clean]
