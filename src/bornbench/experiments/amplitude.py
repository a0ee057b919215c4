"""Prepare one model's state, and check the circuit's output against enumeration."""

from dataclasses import dataclass
from typing import ClassVar

from bornbench.backends import Backend
from bornbench.circuits.state_preparation import prepare_state, require_binary
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import fidelity, total_variation
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.model import Graph

MAX_EXPORTED_QUBITS = 16


@dataclass(frozen=True)
class AmplitudeCheck:
    graph: Graph
    backend: Backend

    headline: ClassVar = ("fidelity", "tv", "cx_count", "seconds")

    def run(self) -> Result:
        model = self.graph.build()
        require_binary(model)
        self.backend.require_qubits(model.n)
        self.backend.warm_up()
        target = probabilities(model)
        circuit, building = timed(lambda: prepare_state(target))
        output, running = timed(lambda: self.backend.probabilities(circuit))
        metrics = {
            "fidelity": fidelity(output, target),
            "tv": total_variation(output, target),
            "cx_count": circuit.cx_count,
            "n_variables": model.n,
            "seconds": building + running,
        }
        exported = {"circuit.qasm": circuit.to_qasm()} if model.n <= MAX_EXPORTED_QUBITS else {}
        return Result(metrics, artifacts=exported)
