import gzip

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector

from bornbench.backends import Aer, Native, Quimb
from bornbench.circuits.circuit import DiagonalLayer
from bornbench.circuits.from_qiskit import circuit_from_qiskit
from bornbench.circuits.state_preparation import prepare_state
from bornbench.errors import InputError
from bornbench.experiments.ess import Ess
from bornbench.formats import programs
from bornbench.mrf import DenseGlass, random_mrf
from bornbench.mrf.enumeration import probabilities
from bornbench.samplers import CircuitFile
from bornbench.testing.samplers import _models, check_sampler

HEAD = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3];\ncreg c[3];\n'


def saved(folder, program, form):
    path = folder / "circuit"
    if form == "qpy":
        with path.open("wb") as file:
            qpy.dump(program, file)
    else:
        path.write_text({"qasm2": qasm2, "qasm3": qasm3}[form].dumps(program))
    return path


def distribution(program):
    circuit, bits = circuit_from_qiskit(program)
    return Native().probabilities(circuit).reshape(-1, 2**bits).sum(axis=0)


def test_the_contract_holds_on_the_model_that_the_circuit_prepares(tmp_path):
    program = prepare_state(probabilities(_models()["pairwise"])).to_qiskit()
    sampler = CircuitFile(path=saved(tmp_path, program, "qasm2"))
    assert check_sampler(sampler, skip=["evidence", "higher_order", "zeros"]) == ["pairwise"]


def qaoa(n, layers):
    program, rng = QuantumCircuit(n), np.random.default_rng(0)
    program.h(range(n))
    for _ in range(layers):
        for i in range(n):
            for j in range(i):
                program.rzz(rng.normal(), i, j)
            program.rz(rng.normal(), i)
        program.rx(rng.normal(), range(n))
    return program


@pytest.mark.parametrize("seed", range(8))
def test_any_gates_give_qiskits_distribution_of_the_measured_bits(seed):
    program = random_circuit(5, 6, max_operands=3, seed=seed)
    read = np.random.default_rng(seed).permutation(5)[:3].tolist()
    measured = QuantumCircuit(5, 4).compose(program)
    measured.measure(read, [0, 2, 3])  # a bit that is never written is no variable
    assert distribution(program) == pytest.approx(Statevector(program).probabilities(), abs=1e-12)
    assert distribution(measured) == pytest.approx(
        Statevector(program).probabilities(read), abs=1e-12
    )


def test_openqasm_3_is_read_as_qiskit_reads_it_and_each_reading_is_the_callers_own(tmp_path):
    text = """OPENQASM 3.0; include "stdgates.inc"; qubit[3] q; bit[3] c;
        gate pair(a) x, y { cx x, y; rz(-a / 2 + pi) y; }
        h q; pair(2 * 0.3) q[0], q[2]; inv @ ctrl @ ry(pi / 3) q[1], q[0]; c = measure q;"""
    (path := tmp_path / "c.qasm").write_text(text)
    programs.read_program(path).x(0)
    assert programs.read_program(path) == qasm3.loads(text)
    for damaged in text.replace("h q;", "h q; `"), text.removesuffix(";"), text + " }":
        path.write_text(damaged)
        with pytest.raises(InputError, match="Cannot read"):
            programs.read_program(path)


def test_qaoa_keeps_one_diagonal_layer_a_round():
    circuit, _ = circuit_from_qiskit(program := qaoa(5, 3))
    assert sum(isinstance(gate, DiagonalLayer) for gate in circuit.gates) == 3
    assert distribution(program) == pytest.approx(Statevector(program).probabilities(), abs=1e-12)


@pytest.mark.parametrize("measure", [False, True])
def test_a_circuit_routed_for_a_wide_device_keeps_its_meaning(measure):
    program, line = qaoa(4, 1), [[k, k + 1] for k in range(39)]
    source = program.measure_all(inplace=False) if measure else program
    routed = transpile(source, GenericBackendV2(40, coupling_map=line, seed=0), seed_transpiler=0)
    assert distribution(routed) == pytest.approx(Statevector(program).probabilities(), abs=1e-6)


@pytest.mark.parametrize(
    ("form", "backend"), [("qasm2", Native()), ("qasm3", Aer()), ("qpy", Quimb())]
)
def test_an_exact_circuit_is_verified_and_its_mirror_image_only_when_flipped(
    tmp_path, form, backend
):
    graph = DenseGlass(n=4, seed=0, beta=0.5)
    program = prepare_state(probabilities(graph.build())).to_qiskit()
    right = Ess(graph, CircuitFile(path=saved(tmp_path, program, form), backend=backend)).run()
    assert right.metrics["verified"]
    assert right.metrics["beta_eff"] == pytest.approx(0.5, abs=4 * right.metrics["beta_eff_se"])
    assert right.metrics["device_seconds"] > 0
    program.x(range(4))
    path = saved(tmp_path, program, form)
    mirrored = Ess(graph, CircuitFile(path=path)).run()
    assert not mirrored.metrics["converged"]
    assert "sampler.flip=true" in mirrored.notes[0]
    assert Ess(graph, CircuitFile(path=path, flip=True)).run().metrics["verified"]


def test_the_bits_may_be_the_free_variables_and_the_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "circuit.qasm.gz"
    text = "// by José\n" + HEAD + "x q[1];\nmeasure q -> c;\n"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    model = random_mrf("chain", 4).given({1: 1})
    states = CircuitFile(path=path, draws=2).sample(model, np.random.default_rng(0)).states
    assert (states == [0, 1, 1, 0]).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start with"),
        (HEAD + "h q[7];", "out-of-range"),
        (HEAD + 'include "other.inc";', "other.inc"),
        (HEAD + "opaque mine a; mine q[0];", "Define each"),
        (HEAD + "measure q[0] -> c[0];", "gives 1 bits, and the model has 3"),
        (HEAD + "measure q -> c; h q[1];", "Qubit 1 is reset, or used after"),
        (HEAD + "h q[2]; reset q[2];", "Qubit 2 is reset"),
        (HEAD + "measure q[0] -> c[0]; measure q[1] -> c[0];", "into bit 0"),
        (HEAD + "if (c == 1) x q[0];", "branches"),
        (HEAD + "rz(1e999) q[0];", "not finite"),
        ("OPENQASM 3.0; qubit[3] q; h q[0", "Cannot read"),
        ("OPENQASM 3.0; qubit[4000000000] q;", "declares over"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "bad.qasm").write_text(text)
    with pytest.raises(InputError, match=message):
        CircuitFile(path=path).require_readable(DenseGlass(n=3, seed=0))


def test_unbound_parameters_state_preparation_and_several_circuits_are_refused(tmp_path):
    unbound, prepared = QuantumCircuit(3), QuantumCircuit(3)
    unbound.rx(Parameter("gamma"), 0)
    prepared.initialize(np.full(8, 8**-0.5))
    cases = [(unbound, "gamma"), (prepared, "wrong state"), ([qaoa(3, 1)] * 2, "2 circuits")]
    for program, message in cases:
        with pytest.raises(InputError, match=message):
            CircuitFile(path=saved(tmp_path, program, "qpy")).require_readable(DenseGlass(n=3))
