import subprocess
import sys
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from bornbench.backends import (
    CalibratedQpu,
    CircuitBatch,
    CircuitUse,
    GateCounts,
    IdealQpu,
    Native,
    device_cost,
)
from bornbench.backends.batch import Structure
from bornbench.backends.routing import device_router
from bornbench.circuits.circuit import Circuit, DiagonalLayer, Gate
from bornbench.circuits.state_preparation import prepare_state
from bornbench.errors import InputError
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.families import random_mrf
from bornbench.mrf.hard_families import heavy_hex_edges

FEZ = CalibratedQpu(name="fez")
ENDS = 1.56e-6 + 1e-6


@dataclass
class Theirs:
    program: QuantumCircuit

    @property
    def n(self):
        return self.program.num_qubits

    def to_qiskit(self):
        return self.program


def trotter(n, terms, layers=1, seed=0):
    rng, terms = np.random.default_rng(seed), [*((i,) for i in range(n)), *map(tuple, terms)]
    phases = DiagonalLayer.from_subsets(terms, rng.normal(size=len(terms)))
    mixer = [Gate("ry", (qubit,), (rng.uniform(0.3, 1.3),)) for qubit in range(n)]
    return Circuit(n, mixer + [phases, *mixer] * layers)


def complete(n, layers=1, seed=0):
    return trotter(n, combinations(range(n), 2), layers, seed)


def cost(circuit, qpu=None):
    return (qpu or IdealQpu()).shot_costs([circuit])[0]


def output_of(routed):
    """The distribution of a routed circuit's bits, from the qubits that it touches."""
    steps = [step for step in routed.data if step.name != "barrier"]
    used = list(dict.fromkeys(qubit for step in steps for qubit in step.qubits))
    small, read = QuantumCircuit(len(used)), {}
    for step in steps:
        if step.name == "measure":
            read[routed.find_bit(step.clbits[0]).index] = used.index(step.qubits[0])
        else:
            small.append(step.operation, list(map(used.index, step.qubits)))
    return Statevector(small).probabilities([read[bit] for bit in sorted(read)])


@pytest.mark.parametrize(
    ("graph", "colours"),
    [
        (nx.complete_graph(8), 7),
        (nx.complete_graph(7), 7),
        (nx.cycle_graph(10), 2),
        (nx.cycle_graph(9), 3),
        (nx.star_graph(5), 5),
    ],
)
def test_zz_terms_take_as_many_layers_as_an_edge_colouring(graph, colours):
    found = cost(trotter(len(graph), graph.edges, layers=3))
    assert found[:2] == (3 * len(graph.edges), 3 * colours)
    assert found.seconds == pytest.approx(3 * colours * 84e-9 + ENDS)


def test_a_qiskit_circuit_has_its_zz_terms_in_parallel_too():
    program = QuantumCircuit(6)
    for _ in range(2):
        for pair in combinations(range(6), 2):
            program.rzz(0.3, *pair)
        program.rx(0.4, range(6))
    assert cost(Theirs(program))[:2] == (30, 10)


@pytest.mark.parametrize("seed", range(20))
def test_higher_terms_cost_their_ladders_with_one_gate_for_each_lone_rotation(seed):
    rng = np.random.default_rng(seed)
    terms = sorted({tuple(sorted(rng.permutation(6)[: rng.integers(2, 6)])) for _ in range(12)})
    layer = DiagonalLayer.from_subsets(terms, np.ones(len(terms)))
    gates = list(layer.elementary())
    triples = zip(gates, gates[1:], gates[2:], strict=False)
    fused = sum(a == c and (a.name, b.name) == ("cx", "rz") for a, b, c in triples)
    assert cost(Circuit(6, [layer])).two_qubit_gates == layer.cx_count - fused


@pytest.mark.parametrize("seed", range(5))
def test_plain_gates_have_the_depth_that_qiskit_finds(seed):
    rng = np.random.default_rng(seed)
    circuit = Circuit(6, [Gate("cx", tuple(rng.permutation(6)[:2].tolist())) for _ in range(30)])
    assert cost(circuit)[:2] == (30, circuit.to_qiskit().depth())


def test_a_reset_takes_time_and_its_readout_can_go_wrong():
    gates = [Gate("h", (0,)), Gate("x", (0,)), Gate("cx", (0, 1)), Gate("measure_reset", (1,))]
    qpu = IdealQpu(two_qubit_error=0.1, one_qubit_error=0.2, readout_error=0.3, shot_delay=1e-5)
    found = cost(Circuit(2, gates * 2), qpu)
    assert found.seconds == pytest.approx(2 * 84e-9 + 3 * ENDS + 1e-5)
    assert found.error_free_chance == pytest.approx(0.9**2 * 0.8**2 * 0.7**4)
    assert cost(GateCounts(2, 2, 2, 2, 2, 2), qpu) == pytest.approx(found)
    waited = cost(Circuit(2, gates * 2), FEZ).seconds - cost(Circuit(2, gates), FEZ).seconds
    assert waited > 1.56e-6 + 1.58e-6


def test_amplitude_encoding_pays_only_for_the_controls_that_matter():
    assert cost(prepare_state(np.random.default_rng(0).random(2**8))).two_qubit_gates == 2**8 - 2
    target = probabilities(random_mrf("chain", 8))
    assert cost(prepare_state(target)).two_qubit_gates == 2 * 7
    np.testing.assert_allclose(output_of(FEZ.route(prepare_state(target))), target, atol=1e-8)


def test_uses_add_up_by_stage_and_each_circuit_is_made_once():
    made = []

    def short():
        made.append(1)
        return GateCounts(3, 10, 5)

    uses = [
        CircuitUse(short, 300, bindings=2),
        CircuitUse(GateCounts(3, 50, 25), 100),
        CircuitUse(short, 1000, 10, "setup"),
    ]
    qpu = IdealQpu(layer_time=1, readout_time=2, reset_time=3, binding_time=0.5)
    assert device_cost(uses, qpu).metrics == {
        "device_seconds": 300 * 10 + 100 * 30 + 1.5,
        "device_setup_seconds": 1000 * 10 + 5,
        "device_shots": 400,
        "two_qubit_gates": 20,
        "depth": 10,
        "error_free_chance": 1,
    }
    assert made == [1]


def test_the_ideal_device_loads_no_qiskit():
    code = (
        "import sys; from bornbench.backends import IdealQpu;"
        "from bornbench.circuits.state_preparation import prepare_state;"
        "IdealQpu().shot_costs([prepare_state([1, 2, 3, 5])]); assert 'qiskit' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "circuit",
    [
        complete(5, 2),
        complete(6, 3),
        trotter(6, nx.wheel_graph(6).edges, 2),
        trotter(5, [(0, 1), (0, 1), (0, 2, 4), (1, 3)], 2),
    ],
)
def test_routing_keeps_the_distribution(circuit):
    expected = Native().probabilities(circuit)
    np.testing.assert_allclose(output_of(FEZ.route(circuit)), expected, atol=1e-6)


def test_one_routing_serves_a_batch():
    batch = CircuitBatch([complete(5, 2, seed) for seed in range(3)])
    routing = device_router("fez").route_structure(Structure.of(batch.circuits[0]))
    routed, values = routing.program, routing.values(batch)
    assert routed.count_ops()["cz"] == 2 * (3 * 10 - 4)  # two rounds of two need no swap
    for circuit, row in zip(batch, values, strict=True):
        output = output_of(routed.assign_parameters(row))
        np.testing.assert_allclose(output, Native().probabilities(circuit), atol=1e-6)


@pytest.mark.parametrize(("n", "gates", "seconds"), [(4, 254, 30e-6), (8, 1551, 95e-6)])
def test_fez_does_as_well_as_plain_transpiling_of_a_trotter_circuit(n, gates, seconds):
    found = cost(complete(n, 13), CalibratedQpu(name="fez", shot_delay=0))
    assert 2 * 13 * n * (n - 1) / 2 < found.two_qubit_gates <= gates
    assert found.depth * 68e-9 < found.seconds <= seconds
    assert cost(complete(n, 13), FEZ).seconds == pytest.approx(found.seconds + 250e-6)


@pytest.mark.parametrize("name", ["fez", "torino", "sherbrooke"])
def test_heavy_hex_needs_no_swaps_and_avoids_dead_gates(name):
    edges = heavy_hex_edges(42).tolist()
    found = cost(trotter(42, edges), CalibratedQpu(name=name))
    assert found[:2] == (2 * len(edges), 2 * 3)
    assert found.error_free_chance > 0.01


def test_errors_and_times_scale_apart():
    circuit = complete(4, 2)
    plain = cost(circuit, FEZ)
    cleaner = cost(circuit, CalibratedQpu(name="fez", error_scale=0.1))
    faster = cost(circuit, CalibratedQpu(name="fez", time_scale=0.1))
    assert cleaner[:3] == plain[:3]
    assert cleaner.error_free_chance == pytest.approx(plain.error_free_chance**0.1, rel=1e-3)
    assert faster == pytest.approx(plain._replace(seconds=plain.seconds / 10))
    assert cost(circuit, CalibratedQpu(name="fez", error_scale=0)).error_free_chance == 1


def test_what_cannot_be_routed_gets_a_bound_or_a_note():
    metrics, (note, _) = device_cost([CircuitUse(complete(60, 13), 10)], FEZ)
    assert (metrics["device_bound"], metrics["two_qubit_gates"]) == (1, 13 * 30 * 59)
    assert "bounds" in note
    metrics, (note,) = device_cost([CircuitUse(trotter(157, [(0, 1)]), 10)], FEZ)
    assert not metrics and "needs 157" in note

    program = QuantumCircuit(2, 1)
    program.measure(0, 0)
    with program.while_loop((0, 1)):
        program.cx(0, 1)
    for qpu in FEZ, IdealQpu():
        metrics, (note,) = device_cost([CircuitUse(Theirs(program), 10)], qpu)
        assert not metrics and "control flow" in note


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CalibratedQpu(name="fezz"), "Did you mean fez"),
        (lambda: CalibratedQpu(name="fez", time_scale=0), "time_scale"),
        (lambda: IdealQpu(readout_error=2), "readout_error"),
        (lambda: IdealQpu(layer_time=-1), "layer_time"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
