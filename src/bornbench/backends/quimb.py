"""Gates applied to a quimb matrix product state."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bornbench.backends.base import LocalMps, Shoot
from bornbench.circuits.circuit import Circuit, Gate
from bornbench.circuits.mps.draws import draw_canonical, right_canonical
from bornbench.errors import InputError

MAX_EXACT_BOND = 1024
_ROUNDING = 1e-14  # singular values this far below the largest are noise
_CX = np.eye(4, dtype=complex)[[0, 1, 3, 2]]


@dataclass(frozen=True, kw_only=True)
class Quimb(LocalMps):
    """quimb's matrix product states, with our own batched draws."""

    def probabilities(self, circuit: Circuit) -> np.ndarray:
        self.require_distribution(circuit.n, None)
        amplitudes = np.ones((1, 1))
        for tensor in self._tensors(circuit):  # each new qubit is the highest bit so far
            amplitudes = (amplitudes @ tensor.swapaxes(0, 1)).reshape(-1, tensor.shape[2])
        weights = np.abs(amplitudes.ravel()) ** 2
        return weights / weights.sum()

    def prepare(self, circuit: Circuit) -> Shoot:
        self.require_circuit(circuit)
        tensors = right_canonical(_as_real(self._tensors(circuit)))
        return lambda shots, rng: draw_canonical(tensors, shots, rng)[0][:, : circuit.n]

    def warm_up(self) -> None:
        Quimb().prepare(Circuit(3, [Gate("h", (0,)), Gate("cx", (0, 2))]))(
            1, np.random.default_rng(0)
        )

    def _tensors(self, circuit: Circuit) -> list[np.ndarray]:
        """The final state, as a (left, 2, right) array for each qubit."""
        from quimb.tensor import MPS_computational_state

        self.remark_on_truncation(circuit, self.max_bond)
        gates = circuit.elementary()
        # Complex even for real gates: quimb compiles its routines, slowly, for each type it meets.
        state = MPS_computational_state("0" * circuit.n, dtype="complex128")
        centre: dict[str, Any] = {}  # where quimb notes the canonical centre between gates
        for gate in gates:
            if gate.name != "cx":
                matrix = np.array(gate.matrix(), dtype=complex).reshape(2, 2)
                state.gate_(matrix, gate.qubits[0], contract=True)
                continue
            state.gate_with_auto_swap_(
                _CX,
                gate.qubits,
                info=centre,
                max_bond=self.max_bond,
                cutoff=_ROUNDING,
                cutoff_mode="rel",
            )
            crossed = (state.bond_size(site, site + 1) for site in range(*sorted(gate.qubits)))
            if self.max_bond is None and max(crossed) > MAX_EXACT_BOND:
                raise InputError(
                    f"The exact state needs a bond over {MAX_EXACT_BOND}. Use backend=native, "
                    "or set backend.max_bond to accept an approximation."
                )
        state.permute_arrays("lpr")
        tensors, left = [], 1
        for site in range(circuit.n):
            tensors.append(np.asarray(state[site].data).reshape(left, 2, -1))
            left = tensors[-1].shape[2]
        return tensors


def _as_real(tensors: list[np.ndarray]) -> list[np.ndarray]:
    """Real tensors with the same draws. A last, extra site picks the real or the imaginary part."""
    if not any(each.imag.any() for each in tensors):
        return [each.real for each in tensors]
    doubled = [np.block([[[each.real, each.imag]], [[-each.imag, each.real]]]) for each in tensors]
    return [doubled[0][:1], *doubled[1:], np.eye(2)[:, :, None]]
