"""BlueQubit's cloud simulators. Nothing is contacted until a circuit is run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bornbench.backends.base import (
    JOB_SECONDS,
    MAX_MPS_QUBITS,
    Backend,
    Shoot,
    shots_from_counts,
    sufficient_bond,
)
from bornbench.backends.batch import CircuitBatch
from bornbench.circuits.circuit import Circuit, Gate
from bornbench.errors import InputError, require_at_least, require_between

if TYPE_CHECKING:
    from bornbench.backends.bluequbit_account import Account, LocalAccount

MAX_REQUEST_BYTES = 10_000_000
MAX_QUEUED_JOBS = 10
MAX_MPS_BOND = 2048
MAX_LOCAL_QUBITS = 20  # the SDK lists every outcome as a string
MAX_MPS_CX = 10_000
_CX_BYTES, _ROTATION_BYTES = 65, 81  # as QPY in base64, rounded down
_ORDER_CHECK = Circuit(2, [Gate("x", (0,))])


@dataclass(frozen=True, kw_only=True)
class BlueQubit(Backend):
    """BlueQubit's statevector simulator. The token is read from BLUEQUBIT_API_TOKEN.

    Args:
        execution_mode: "cloud", or "local" for the SDK's simulator on this machine. By default
            that of BLUEQUBIT_EXECUTION_MODE, or else "cloud".
        max_cost: US dollars for all the jobs of this object. On the command line, for all the
            jobs of the command.
        timeout: Seconds that a batch of jobs may take.
        batch: How many jobs are queued at once.
    """

    # A key, so that a local run never stands for one in the cloud.
    execution_mode: str = field(
        default_factory=lambda: os.environ.get("BLUEQUBIT_EXECUTION_MODE", "cloud")
    )
    # These cannot change a result, so changing them must not pay for finished runs again.
    max_cost: float = field(default=0.0, metadata={"identity": False})
    timeout: float = field(default=600.0, metadata={"identity": False})
    batch: int = field(default=5, metadata={"identity": False})

    service_device: ClassVar[str] = "cpu"
    max_qubits: ClassVar[int] = 34
    max_exact_qubits: ClassVar[int] = 16
    max_shots: ClassVar[int] = 100_000

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(0, max_cost=self.max_cost, timeout=self.timeout)
        require_between(1, MAX_QUEUED_JOBS, batch=self.batch)
        if self.execution_mode == "cloud":
            _token()
        elif self.execution_mode != "local":
            raise InputError(
                "execution_mode, or BLUEQUBIT_EXECUTION_MODE, is cloud or local, not "
                f"{self.execution_mode!r}."
            )

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_distribution(circuit.n, None)
        return self.run_exactly(CircuitBatch([circuit]))[0]

    def prepare(self, circuit: Circuit) -> Shoot:
        request = self._request(circuit)
        return lambda shots, rng: self._shots([request], shots, rng)[0]

    def run(self, batch: CircuitBatch, shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        return self._shots(list(map(self._request, batch)), shots, rng)

    def run_exactly(self, batch: CircuitBatch) -> list[np.ndarray]:
        tables, is_reversed = self._run(list(map(self._request, batch)), None)
        shape = [2] * batch.n
        return [table.reshape(shape).T.ravel() if is_reversed else table for table in tables]

    def batch_size(self, n: int) -> int:
        return self.batch

    def rough_seconds(self, gates: int, n: int, circuits: int) -> float:
        waits = -(-circuits // self.batch) if self.execution_mode == "cloud" else 0
        return super().rough_seconds(gates, n, circuits) + JOB_SECONDS * waits

    def warm_up(self) -> None:
        """Only loads the libraries: a job might be paid for."""
        self._request(_ORDER_CHECK)
        _ = self._account

    def require_qubits(self, n: int) -> None:
        super().require_qubits(n)
        if self.execution_mode == "local" and n > MAX_LOCAL_QUBITS:
            raise InputError(
                f"BlueQubit's local mode runs up to {MAX_LOCAL_QUBITS} qubits, not {n}. "
                "Use a smaller model or another back end."
            )

    def require_gates(self, cx_count: int, rotations: int = 0) -> None:
        size = cx_count * _CX_BYTES + rotations * _ROTATION_BYTES
        if size > MAX_REQUEST_BYTES:
            raise InputError(
                f"The circuit takes over {size / 1e6:,.1f} MB, and BlueQubit accepts "
                f"{MAX_REQUEST_BYTES // 10**6} MB. Use a smaller model or backend=native."
            )

    def require_budget(self, circuit: Circuit, counts: Mapping[int | None, int]) -> None:
        request = self._request(circuit)
        planned = [(request, shots, count) for shots, count in counts.items()]
        unchecked = {shots is None: shots for shots in reversed(list(counts))}
        for exact in unchecked.keys() - self._reversed.keys():
            planned.append((self._request(_ORDER_CHECK), unchecked[exact], 1))
        self._account.require_affordable(planned)

    @cached_property
    def _account(self) -> Account | LocalAccount:
        from bornbench.backends.bluequbit_account import Account, LocalAccount

        if self.execution_mode == "local":
            return LocalAccount()
        return Account(_token(), self.service_device, self.max_cost, self.timeout, self.batch)

    @cached_property
    def _reversed(self) -> dict[bool, bool]:
        """Whether qubit 0 comes back as the highest bit, by whether the result is exact."""
        return {}

    def _options(self, circuit: Circuit) -> dict[str, int] | None:
        return None

    def _request(self, circuit: Circuit) -> tuple[Any, dict[str, int] | None]:
        self.require_circuit(circuit)
        self.require_gates(circuit.cx_count)
        gates = circuit.elementary()
        # The service may leave out the qubits that no gate touches.
        idle = set(range(circuit.n)).difference(*(gate.qubits for gate in gates))
        written = Circuit(circuit.n, gates + [Gate("ry", (qubit,), (0.0,)) for qubit in idle])
        self.require_gates(written.cx_count, sum(len(gate.angles) for gate in gates))
        return written.to_qiskit(), self._options(written)

    def _run(self, requests: list[Any], shots: int | None) -> tuple[list[Any], bool]:
        """The results, and whether they are reversed. The bit order is not documented, so the
        first circuits take along one whose answer is known."""
        exact = shots is None
        if exact in self._reversed:
            return self._account.run(requests, shots), self._reversed[exact]
        known, *results = self._account.run([self._request(_ORDER_CHECK), *requests], shots)
        outcomes = [f"{index:02b}" for index in np.flatnonzero(known > 1e-6)] if exact else [*known]
        if outcomes not in (["01"], ["10"]):
            raise RuntimeError(f"BlueQubit gave {outcomes} for an X on one of two qubits.")
        return results, self._reversed.setdefault(exact, outcomes == ["10"])

    def _shots(self, requests: list[Any], shots: int, rng: np.random.Generator) -> list[np.ndarray]:
        self.require_shots(shots)
        counts, is_reversed = self._run(requests, int(shots))
        return [shots_from_counts(each, rng)[:, :: -1 if is_reversed else 1] for each in counts]


@dataclass(frozen=True, kw_only=True)
class BlueQubitMps(BlueQubit):
    """BlueQubit's MPS simulator, which gives shots only. It also takes `BlueQubit`'s arguments.

    Args:
        max_bond: The bond dimension to truncate at. By default, one that holds the exact state.
    """

    max_bond: int | None = None

    service_device: ClassVar[str] = "mps.cpu"
    max_qubits: ClassVar[int] = MAX_MPS_QUBITS
    max_exact_qubits: ClassVar[int] = 0
    max_shots: ClassVar[int] = 2**17  # it takes more, but returns only so many distinct outcomes

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_bond is not None:
            require_between(1, MAX_MPS_BOND, max_bond=self.max_bond)
            if self.execution_mode == "local":
                raise InputError("BlueQubit's local mode cannot truncate. Remove backend.max_bond.")

    def require_gates(self, cx_count: int, rotations: int = 0) -> None:
        if cx_count > MAX_MPS_CX:
            raise InputError(
                f"BlueQubit's MPS takes up to {MAX_MPS_CX:,} CX gates, not {cx_count:,}. "
                "Use a smaller model or another back end."
            )
        super().require_gates(cx_count, rotations)

    def _options(self, circuit: Circuit) -> dict[str, int]:
        self.remark_on_truncation(circuit, self.max_bond)
        bond = self.max_bond or sufficient_bond(circuit)
        if bond > MAX_MPS_BOND:
            raise InputError(
                f"The exact state may need a bond over BlueQubit's {MAX_MPS_BOND}. Use another "
                "back end, or set backend.max_bond to accept an approximation."
            )
        return {"mps_bond_dimension": bond}


def _token() -> str:
    token = os.environ.get("BLUEQUBIT_API_TOKEN", "").strip()
    if not token:
        raise InputError("Set the environment variable BLUEQUBIT_API_TOKEN to your API token.")
    if not (token.isascii() and token.isprintable()):  # the HTTP library would quote it back
        raise InputError("BLUEQUBIT_API_TOKEN holds a line break or a stray symbol. Copy it again.")
    return token
