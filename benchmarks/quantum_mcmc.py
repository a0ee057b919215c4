"""One Trotterised proposal of quantum-enhanced MCMC, against qulacs, on one core.

A proposal starts from a basis state of `dense_glass`, makes its phases for a new gamma, takes 14
Trotter steps and gives one shot. Both sides have the table of energies beforehand.

qulacs gets the quickest of each kind of layer. The phases are one diagonal gate, or several on
fewer qubits. The mixer is RX or RY gates, merged or not, or diagonal gates between Hadamards. Its
circuits are built outside the timing, so it alone is not charged for a new gamma.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations
from typing import Any

import numpy as np
from qulacs import QuantumCircuit, QuantumState, gate
from scipy.special import softmax

from bornbench.categorical import bits_of
from bornbench.circuits.quench import USUAL_TROTTER_STEP, Ising, ising_of
from bornbench.circuits.quench_matrix import proposal_matrix
from bornbench.errors import counted
from bornbench.kernels.evolution import LANES, measure
from bornbench.kernels.quench import Register, condition_group, evolve, fill_energies
from bornbench.mrf.hard_families import DenseGlass
from bornbench.samplers.quenches import first_group, new_register, spins_of
from common import best_times, pin_to_one_core, print_table, ratio

SIZES, TARGET = (10, 14, 18), 5
READOUT_ERRORS = 0.0, 0.01, 0.03
GAMMA, STEPS, START = 0.4, 14, 5
ANGLE = 2 * GAMMA * USUAL_TROTTER_STEP

Layers = dict[str, list[Any]]


def our_register(ising: Ising) -> Register:
    n = len(ising.fields)
    spins = spins_of(ising, np.arange(n))
    group, register = first_group(spins, n), new_register(n, USUAL_TROTTER_STEP)
    condition_group(spins, group, np.zeros(n, np.uint32))
    fill_energies(group.fields, group.couplings, register)
    return register


def our_proposal(register: Register, step: float) -> None:
    evolve(register, START, GAMMA, STEPS * USUAL_TROTTER_STEP, step)
    measure(register.state, 0.5, register.totals)


def diagonal_gate(qubits: np.ndarray, angles: Callable[[np.ndarray], np.ndarray]) -> Any:
    """exp(-i angles(s)), where the spins of the other qubits count as 0."""
    spins = np.zeros((2 ** len(qubits), max(SIZES)))
    spins[:, qubits] = 2.0 * bits_of(np.arange(len(spins)), len(qubits)) - 1
    return gate.DiagonalMatrix(qubits.tolist(), np.exp(-1j * angles(spins)))


def phase_layers(ising: Ising) -> Layers:
    """A gate for each pair of 2, 3 or 4 blocks of qubits. A term goes to the first that has it."""
    n, layers = len(ising.fields), {}
    terms = np.vstack([np.column_stack([np.arange(n)] * 2), ising.edges])
    weights = -(1 - GAMMA) * USUAL_TROTTER_STEP * ising.alpha
    weights *= np.append(ising.fields, ising.couplings)
    for count in 2, 3, 4:
        gates, left = [], np.ones(len(terms), bool)
        for qubits in map(np.concatenate, combinations(np.array_split(np.arange(n), count), 2)):
            taken, matrix = left & np.isin(terms, qubits).all(axis=1), np.zeros((max(SIZES),) * 2)
            matrix[*terms[taken].T], left = weights[taken], left & ~taken
            gates.append(diagonal_gate(qubits, partial(quadratic_form, matrix)))
        layers[counted(len(gates), "diagonal gate")] = gates
    return layers


def quadratic_form(matrix: np.ndarray, spins: np.ndarray) -> np.ndarray:
    """With the fields on the diagonal."""
    return spins @ matrix.diagonal() + (spins @ np.triu(matrix, 1) * spins).sum(axis=1)


def mixer_layers(n: int) -> Layers:
    layers = {
        "RX": [gate.RotX(qubit, ANGLE) for qubit in range(n)],
        "RY": [gate.RotY(qubit, ANGLE) for qubit in range(n)],
    }
    for width in range(2, 6):
        blocks = (layers["RY"][first : first + width] for first in range(0, n, width))
        layers[f"RY merged by {width}"] = [reduce(gate.merge, block) for block in blocks]
    hadamards = [gate.H(qubit) for qubit in range(n)]
    for count in 1, 2:
        halves = np.array_split(np.arange(n), count)
        turns = [diagonal_gate(half, lambda s: -ANGLE / 2 * s.sum(axis=1)) for half in halves]
        layers[f"H, {count} diagonal, H"] = [*hadamards, *turns, *hadamards]
    return layers


def circuit_of(n: int, gates: list[Any]) -> QuantumCircuit:
    circuit = QuantumCircuit(n)
    for part in gates:
        circuit.add_gate(part)
    return circuit


def qulacs_proposal(circuit: QuantumCircuit, state: QuantumState) -> None:
    state.set_computational_basis(START)
    circuit.update_quantum_state(state)
    state.sampling(1, 0)


def milliseconds(calls: dict[str, Callable[[], None]], n: int) -> dict[str, float]:
    count = max(1, 2**18 >> n)

    def repeated(call: Callable[[], None]) -> None:
        for _ in range(count):
            call()

    times = best_times({name: partial(repeated, call) for name, call in calls.items()})
    return {name: 1e3 * seconds / count for name, seconds in times.items()}


def quickest(layers: Layers, n: int) -> tuple[str, list[Any]]:
    state = QuantumState(n)
    state.set_Haar_random_state(0)
    circuits = {name: circuit_of(n, gates) for name, gates in layers.items()}
    times = milliseconds(
        {k: partial(c.update_quantum_state, state) for k, c in circuits.items()}, n
    )
    best = min(times, key=times.__getitem__)
    return best, layers[best]


def compare(n: int) -> list[object]:
    ising, state = ising_of(DenseGlass(n=n).build()), QuantumState(n)
    register = our_register(ising)
    phase_name, phases = quickest(phase_layers(ising), n)
    mixer_name, mixer = quickest(mixer_layers(n), n)
    calls = {
        "exact": partial(our_proposal, register, 0.0),
        "ours": partial(our_proposal, register, USUAL_TROTTER_STEP),
        "qulacs": partial(
            qulacs_proposal, circuit_of(n, mixer + (STEPS - 1) * (phases + mixer)), state
        ),
    }
    exact, ours, theirs = milliseconds(calls, n).values()
    outcomes = np.square(register.state.reshape(-1, 2, LANES)).sum(axis=1).ravel()
    distance = np.abs(np.abs(state.get_vector()) ** 2 - outcomes).sum() / 2
    assert distance < 1e-4, f"The two differ by a total variation of {distance:.2g}."
    return [n, ours, theirs, f"{phase_name}; {mixer_name}", ratio(theirs / ours, TARGET), exact]


def readout_bias(n: int, seed: int, error: float) -> float:
    """The total variation from the model of a chain whose proposed bits flip with this chance."""
    model = DenseGlass(n=n, seed=seed).build()
    log_weights = model.log_weight(bits_of(np.arange(2**n), n))
    exact = softmax(log_weights)
    readout = reduce(np.kron, [np.array([[1 - error, error], [error, 1 - error]])] * n)
    proposals = proposal_matrix(-ising_of(model).alpha * log_weights, USUAL_TROTTER_STEP) @ readout
    moves = proposals * np.minimum(1, exact / exact[:, None])
    moves += np.diag(1 - moves.sum(axis=1))
    return np.abs(np.linalg.matrix_power(moves, 2**20)[0] - exact).sum() / 2


def main() -> None:
    pin_to_one_core()
    headers = ["n", "ours", "qulacs", "its best gates", "times as fast", "ours, exact evolution"]
    print_table(f"Milliseconds a proposal of {STEPS} Trotter steps", headers, map(compare, SIZES))
    rows = [
        [n, *(max(readout_bias(n, seed, error) for seed in range(5)) for error in READOUT_ERRORS)]
        for n in (4, 6, 8)
    ]
    headers = ["n", *(f"{error:.0%} misread" for error in READOUT_ERRORS)]
    print_table("The bias that twirled readout leaves, at worst over five seeds", headers, rows)


if __name__ == "__main__":
    main()
