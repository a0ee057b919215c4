"""Train one variational circuit on one model, and score it against enumeration."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, Native
from bornbench.categorical import draw_indices
from bornbench.circuits.ansatz import Ansatz, Clique
from bornbench.circuits.losses import moments
from bornbench.circuits.vqc import TrainedVqc, VqcTraining, distributions_at, train_vqc
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.result import Artifact, Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import fidelity, kl_divergence, total_variation
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.model import MRF, Graph
from bornbench.optimizers import load_libraries
from bornbench.streams import stream

_SLICE = 2**20  # states scored at once, so that scoring needs less memory than training


@dataclass(frozen=True)
class Entanglement:
    graph: Graph
    ansatz: Ansatz = field(default_factory=Clique)
    backend: Backend = field(default_factory=Native)
    train: VqcTraining = field(default_factory=VqcTraining)
    seed: int = 0

    headline: ClassVar = ("fidelity", "kl", "tv", "n_params", "cx_count", "train_seconds")

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        self.train.on(self.backend, getattr(self.graph, "n", 1))  # a file's size shows once read

    def run(self) -> Result:
        model = self.graph.build()
        if self.train.on(self.backend, model.n).gradient != "adjoint":
            self.backend.warm_up()
        load_libraries()
        trained, seconds = timed(
            lambda: train_vqc(model, self.ansatz, self.train, self.backend, self.seed)
        )
        return score_vqc(model, trained, seconds, self.backend, self.seed)


def score_vqc(
    model: MRF, trained: TrainedVqc, seconds: float, backend: Backend, seed: int
) -> Result:
    layers, settings, rng = trained.layers, trained.settings, stream(seed, "scoring")
    shots = None if _is_exact(backend, model.n) else settings.shots
    target = probabilities(model)

    def output_at(angles: np.ndarray) -> np.ndarray:
        return next(distributions_at(layers, [angles], backend, shots, rng))

    initial = fidelity(output_at(trained.initial_angles), target)
    output, circuit = output_at(trained.angles), trained.circuit
    impossible = float(output.sum(where=target == 0))
    metrics = {
        "fidelity": fidelity(output, target),
        "fidelity_initial": initial,
        "kl": _kl_where_possible(output, target),
        "impossible_mass": impossible,
        "tv": total_variation(output, target),
        "marginal_mae": float(np.abs(np.diag(moments(output) - moments(target))).mean()),
        "n_params": layers.n_params,
        "cx_count": circuit.cx_count,
        "compression": 2**model.n / layers.n_params,
        "density": len(model.edges) / max(math.comb(model.n, 2), 1),
        "n_variables": model.n,
        "restarts": settings.restarts or 1,
        "gradients": trained.gradients,
        "train_seconds": seconds,
    }
    notes = []
    if impossible:
        notes.append("The model rules out some states: kl leaves them out; see impossible_mass.")
    if settings.gradient == "parameter_shift":
        metrics["circuits"] = trained.gradients * (2 * layers.n_params + 1)
    if shots:
        exact = np.bincount(draw_indices(target, shots, rng), minlength=len(target)) / shots
        metrics["fidelity_floor"] = fidelity(exact, target)
        metrics["tv_floor"] = total_variation(exact, target)
        notes.append(f"Scored from {shots:,} shots; the floors are for as many exact draws.")
    angles = {
        "angles": trained.angles.reshape(layers.depth, layers.n),
        "pairs": np.array(layers.pairs, dtype=np.int64).reshape(-1, 2),
    }
    artifacts: dict[str, Artifact] = {"angles.npz": angles, "circuit.qasm": circuit.to_qasm()}
    return Result(metrics, trained.descent.curves, artifacts, notes)


def _is_exact(backend: Backend, n: int) -> bool:
    try:
        backend.require_distribution(n, None)
    except InputError:
        return False
    return True


def _kl_where_possible(output: np.ndarray, target: np.ndarray) -> float:
    """KL(output || target) after discarding impossible outcomes, any of which makes it infinite."""
    if not (kept := output.sum(where=target > 0)):
        return math.inf
    slices = (slice(start, start + _SLICE) for start in range(0, len(target), _SLICE))
    return sum(kl_divergence(output[at] * (target[at] > 0) / kept, target[at]) for at in slices)
