"""Draws per second from one MPS, on one core: ours against each of Aer's methods."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from bornbench.circuits.mps import Mps
from bornbench.circuits.mps_build import build_mps
from bornbench.mrf import random_mrf
from common import best_times, pin_to_one_core, print_table, ratio

TARGET = 5
# Aer's slower method gets fewer shots; its cost for each is constant.
SHOTS = {"ours": 20_000, "mps_probabilities": 20_000, "mps_apply_measure": 500}
CASES = [("erdos_renyi", 40, 32), ("erdos_renyi", 40, 8), ("erdos_renyi", 24, 16), ("grid", 49, 64)]


def vidal_form(state: Mps) -> tuple[list, list]:
    """Aer's form of the same state: a pair of matrices per site, and Schmidt values per bond."""
    gammas, lambdas, values, basis = [], [], np.ones(1), np.ones((1, 1))
    for tensor in state.tensors:
        rotated = np.tensordot(basis, tensor, 1)
        centre = (values[:, None, None] * rotated).reshape(-1, tensor.shape[2])
        _, values, basis = np.linalg.svd(centre, full_matrices=False)
        gamma = (rotated @ basis.T / values).astype(complex)
        gammas.append((gamma[:, 0].copy(), gamma[:, 1].copy()))
        lambdas.append(values)
    return gammas, lambdas[:-1]


def compare(family: str, n: int, chi: int) -> list[object]:
    state, rng = build_mps(random_mrf(family, n), chi), np.random.default_rng(0)
    circuit = QuantumCircuit(n)
    circuit.set_matrix_product_state(vidal_form(state))
    circuit.measure_all()
    results = {}

    def run_aer(method: str) -> None:
        simulator = AerSimulator(
            method="matrix_product_state",
            mps_sample_measure_algorithm=method,
            max_parallel_threads=1,
        )
        results[method] = simulator.run(circuit, shots=SHOTS[method], seed_simulator=0).result()

    seconds = best_times(
        {
            "ours": lambda: state.sample(SHOTS["ours"], rng),
            "mps_probabilities": lambda: run_aer("mps_probabilities"),
            "mps_apply_measure": lambda: run_aer("mps_apply_measure"),
        },
        repeats=2,
    )
    counts = results["mps_probabilities"].get_counts()
    bits = np.array([[int(bit) for bit in reversed(key)] for key in counts])
    seen = np.average(bits, axis=0, weights=list(counts.values()))
    if np.abs(seen - state.marginals()[state.order, 1]).max() > 2.5 / np.sqrt(sum(counts.values())):
        raise SystemExit("Aer drew from a different state.")
    ours, *aer = (SHOTS[name] / seconds[name] for name in SHOTS)
    return [family, n, state.bond, round(ours), *map(round, aer), ratio(ours / max(aer), TARGET)]


if __name__ == "__main__":
    pin_to_one_core()
    print_table(
        "Draws per second",
        ["graph", "n", "bond", "bornbench", "Aer probabilities", "Aer apply_measure", "speed-up"],
        [compare(*case) for case in CASES],
    )
