"""Prepare one model's state, and check the circuit's output against enumeration."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, CircuitUse, IdealQpu, Qpu
from bornbench.circuits.state_preparation import prepare_state, require_binary
from bornbench.errors import require_at_least
from bornbench.experiments.mitigation import (
    NoiseReport,
    is_mitigated,
    noise_headline,
    noise_report,
    uniform_scores,
)
from bornbench.experiments.on_device import with_device_cost
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import fidelity, total_variation
from bornbench.metrics.scoring import score_draws
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.families import RandomGraph
from bornbench.mrf.hard_families import HardModel
from bornbench.mrf.model import Graph
from bornbench.samplers.amplitude import Amplitude, as_sent, require_encodable
from bornbench.streams import stream

MAX_EXPORTED_QUBITS = 16
DEFAULT_SHOTS = 10_000
_OF_SHOTS = [name + end for name in ("fidelity", "tv") for end in ("", "_floor", "_uniform")]


@dataclass(frozen=True)
class AmplitudeCheck:
    """Without `shots` the check is exact, if the back end can give exact probabilities."""

    graph: Graph
    backend: Backend
    shots: int | None = None
    seed: int = 0
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = ("fidelity", "fidelity_floor", "tv", "tv_floor", "cx_count", "seconds")

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        headline = dict.fromkeys([*self.headline, *noise_headline(self.backend)])
        object.__setattr__(self, "headline", tuple(headline))
        if self.shots is not None:
            self.backend.require_shots(self.shots)
        if isinstance(self.graph, RandomGraph | HardModel):
            require_encodable(self.graph.n, self.backend)

    def run(self) -> Result:
        model, backend, shots = self.graph.build(), self.backend, self.shots
        require_binary(model)
        require_encodable(model.n, backend)
        if shots is None and (model.n > backend.max_exact_qubits or is_mitigated(backend)):
            shots = DEFAULT_SHOTS
        if shots is not None:
            Amplitude(chains=1, draws=shots).require_room(model)
        backend.warm_up()
        target, listing = timed(lambda: probabilities(model))
        circuit, building = timed(lambda: prepare_state(target))
        sent, notes, noise = as_sent(circuit, backend), [], NoiseReport()
        uses = [CircuitUse(circuit, shots or DEFAULT_SHOTS)]
        if shots is None:
            output, running = timed(lambda: backend.probabilities(sent))
            metrics = {"fidelity": fidelity(output, target), "tv": total_variation(output, target)}
            metrics |= uniform_scores(backend, target)
        else:
            rng = stream(self.seed, "shots")
            bits, running = timed(lambda: backend.sample(sent, shots, rng))
            score = score_draws(model, bits[None], independent=True, rng=rng)
            metrics = {name: score.metrics[name] for name in _OF_SHOTS}

            def draw_on(other: Backend) -> np.ndarray:
                return other.sample(sent, len(bits), stream(self.seed, "shots"))[None]

            noise = noise_report(backend, score, uses[0], draw_on, self.qpu, rng)
            metrics["shots"] = shots
            notes.append(f"From {shots:,} shots; the floors are those of as many exact draws.")
        metrics |= {
            "cx_count": circuit.cx_count,
            "n_variables": model.n,
            "setup_seconds": listing + building,
            "seconds": building + running,
        }
        exported = {"circuit.qasm": circuit.to_qasm()} if model.n <= MAX_EXPORTED_QUBITS else {}
        result = Result(metrics, artifacts=exported, notes=notes + noise.notes)
        result = with_device_cost(result, uses, self.qpu, backend)
        return replace(result, metrics=noise.added_to(result.metrics))
