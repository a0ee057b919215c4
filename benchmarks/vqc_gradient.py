"""One loss and gradient of the depth-3 ansatz, against qulacs and pennylane-lightning.

All three compute the infidelity's adjoint gradient in double precision, and must agree. The peers
hold complex amplitudes, having no real mode. Lightning is called through its compiled bindings,
which spares it PennyLane's Python overhead. With `--memory`, train 26 qubits for two steps instead.
"""

import resource
import sys
from functools import partial

import numpy as np

from bornbench.circuits.ansatz import Clique, Linear
from bornbench.circuits.losses import make_loss
from bornbench.circuits.simulator import Simulator
from bornbench.circuits.vqc import VqcTraining
from bornbench.experiments.entanglement import Entanglement
from bornbench.mrf import RandomGraph, random_mrf
from bornbench.mrf.enumeration import probabilities
from common import best_times, pin_to_one_core, print_table, ratio


def cotangent(amplitudes, loss):
    """The loss, and its derivative in each amplitude."""
    gradient = np.square(amplitudes.real)
    value = loss(gradient)
    gradient *= 2
    return value, gradient * amplitudes


def with_qulacs(circuit, loss):
    import qulacs

    program = qulacs.ParametricQuantumCircuit(circuit.n)
    for name, qubits, angles in circuit.gates:
        if name == "ry":
            program.add_parametric_RY_gate(*qubits, -angles[0])  # qulacs turns the other way
        else:
            program.add_CNOT_gate(*qubits)
    state = qulacs.QuantumState(circuit.n)

    def call():
        state.set_zero_state()
        program.update_quantum_state(state)
        value, adjoint = cotangent(state.get_vector(), loss)
        state.load(adjoint)
        return value, -np.array(program.backprop_inner_product(state))

    return call


def with_lightning(circuit, loss):
    from pennylane_lightning import lightning_qubit_ops as lightning

    names = [{"ry": "RY", "cx": "CNOT"}[gate.name] for gate in circuit.gates]
    angles = [list(gate.angles) for gate in circuit.gates]
    wires = [[circuit.n - 1 - qubit for qubit in gate.qubits] for gate in circuit.gates]
    nothing, no_matrix = [[]] * len(names), [np.empty(0, complex)] * len(names)
    program = lightning.algorithms.create_ops_listC128(
        names, angles, wires, [False] * len(names), no_matrix, nothing, nothing
    )
    state, amplitudes = lightning.StateVectorC128(circuit.n), np.empty(2**circuit.n, complex)
    product = lightning.algorithms.VectorJacobianProductC128()

    def call():
        state.resetStateVector()
        for name, where, angle in zip(names, wires, angles, strict=True):
            getattr(state, name)(where, False, angle)
        state.getState(amplitudes)
        value, adjoint = cotangent(amplitudes, loss)
        return value, product(state, program, adjoint, range(names.count("RY"))).real

    return call


def compare(ansatz, n):
    model, rng = random_mrf("erdos_renyi", n), np.random.default_rng(0)
    layers = ansatz.layers(model, rng)
    angles = rng.uniform(-1, 1, layers.n_params)
    loss = make_loss("infidelity", probabilities(model), model.edges)
    calls = {
        "ours": partial(Simulator(layers).loss_and_gradient, angles, loss),
        "qulacs": with_qulacs(layers.circuit(angles), loss),
        "lightning": with_lightning(layers.circuit(angles), loss),
    }
    ours, *peers = (np.append(*call()) for call in calls.values())
    for peer in peers:
        np.testing.assert_allclose(peer, ours, atol=1e-12)
    seconds = list(best_times(calls, repeats={12: 200, 16: 20, 20: 3}[n]).values())
    speed_up = ratio(min(seconds[1:]) / seconds[0], 5)
    return [type(ansatz).__name__.lower(), n, *(1e3 * each for each in seconds), speed_up]


def memory():
    rows = []
    for loss in "infidelity", "kl":
        train = VqcTraining(loss=loss, steps=2, restarts=1)
        found = Entanglement(RandomGraph("erdos_renyi", 26), train=train).run().metrics
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
        seconds = found["train_seconds"] / found["gradients"]
        rows.append([loss, found["fidelity_initial"], found["fidelity"], seconds, peak])
    headers = ["loss", "F before", "F after", "s per gradient", "peak GB so far"]
    print_table("26 qubits, target and scoring included", headers, rows)


if __name__ == "__main__":
    pin_to_one_core()
    if "--memory" in sys.argv:
        memory()
    else:
        print_table(
            "Milliseconds for a loss and gradient (erdos_renyi, depth 3)",
            ["ansatz", "n", "bornbench", "qulacs", "lightning", "speed-up"],
            [compare(ansatz, n) for ansatz in (Linear(), Clique()) for n in (12, 16, 20)],
        )
