"""Train one variational circuit on one model, and score it against enumeration."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, IdealQpu, Native, Qpu
from bornbench.categorical import draw_indices
from bornbench.circuits.ansatz import Ansatz, Clique
from bornbench.circuits.losses import moments
from bornbench.circuits.vqc import (
    TrainedVqc,
    VqcTraining,
    distributions_at,
    first_starts,
    train_vqc,
)
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.amplitude import DEFAULT_SHOTS
from bornbench.experiments.mitigation import uniform_scores
from bornbench.experiments.on_device import with_device_cost
from bornbench.experiments.result import Artifact, Result
from bornbench.experiments.stopwatch import timed
from bornbench.metrics.distances import fidelity, kl_from_logs, marginal_mae, total_variation
from bornbench.mrf.enumeration import log_weights, probabilities
from bornbench.mrf.model import MRF, Graph
from bornbench.optimizers import load_libraries
from bornbench.samplers.vqc import circuit_uses
from bornbench.streams import stream

_SLICE = 2**20  # states scored at once, so that scoring needs less memory than training


@dataclass(frozen=True)
class Entanglement:
    """`experiment=entanglement`: train a variational circuit, and score it against enumeration.

    Args:
        graph: Builds the binary model.
        ansatz: Where the CX gates go.
        backend: Runs the circuits.
        train: The `train` keys.
        seed: Fixes the starts and the shots.
        qpu: The device on which circuits are costed.
    """

    graph: Graph
    ansatz: Ansatz = field(default_factory=Clique)
    backend: Backend = field(default_factory=Native)
    train: VqcTraining = field(default_factory=VqcTraining)
    seed: int = 0
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = ("fidelity", "kl", "tv", "n_params", "cx_count", "train_seconds")

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        if self.backend.is_noisy:
            object.__setattr__(self, "headline", (*self.headline, "fidelity_uniform"))
        self.train.on(self.backend, getattr(self.graph, "n", 1))  # a file's size shows once read

    def run(self) -> Result:
        model = self.graph.build()
        if self.train.on(self.backend, model.n).gradient != "adjoint":
            self.backend.warm_up()
        load_libraries()
        scoring = scoring_circuits(self.train, self.backend, model.n)
        trained, seconds = timed(
            lambda: train_vqc(model, self.ansatz, self.train, self.backend, self.seed, scoring)
        )
        return score_vqc(model, trained, seconds, self.backend, self.seed, self.qpu)


def scoring_circuits(train: VqcTraining, backend: Backend, n: int) -> dict[int | None, int]:
    """How many circuits `score_vqc` runs, by their shots."""
    return {None if _is_exact(backend, n) else train.shots: 3}


def score_vqc(
    model: MRF, trained: TrainedVqc, seconds: float, backend: Backend, seed: int, qpu: Qpu
) -> Result:
    """The metrics, curves and files of a circuit whose training took `seconds`."""
    layers, settings, rng = trained.layers, trained.settings, stream(seed, "scoring")
    (shots,) = scoring_circuits(settings, backend, model.n)
    target = probabilities(model)

    def output_at(angles: np.ndarray) -> np.ndarray:
        return next(distributions_at(layers, [angles], backend, shots, rng))

    initial = fidelity(output_at(trained.initial_angles), target)
    product = fidelity(output_at(first_starts(target, layers, seed)[1]), target)
    output, circuit = output_at(trained.angles), trained.circuit
    kl, impossible = _kl_and_impossible_mass(output, model)
    metrics = {
        "fidelity": fidelity(output, target),
        "fidelity_initial": initial,
        "fidelity_product": product,
        "kl": kl,
        "impossible_mass": impossible,
        "tv": total_variation(output, target),
        "marginal_mae": marginal_mae(_marginals(output), _marginals(target), model.free_variables),
        "n_params": layers.n_params,
        "cx_count": circuit.cx_count,
        "compression": 2 ** len(model.free_variables) / layers.n_params,
        "density": len(model.edges) / max(math.comb(model.n, 2), 1),
        "n_variables": model.n,
        "restarts": trained.starts,
        "gradients": trained.gradients,
        "train_seconds": seconds,
        **uniform_scores(backend, target),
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
    result = Result(metrics, trained.descent.curves, artifacts, notes)
    return with_device_cost(result, circuit_uses(trained, shots or DEFAULT_SHOTS), qpu, backend)


def _is_exact(backend: Backend, n: int) -> bool:
    try:
        backend.require_distribution(n, None)
    except InputError:
        return False
    return True


def _marginals(distribution: np.ndarray) -> np.ndarray:
    ones = np.diag(moments(distribution))
    return np.column_stack([1 - ones, ones])


def _kl_and_impossible_mass(output: np.ndarray, model: MRF) -> tuple[float, float]:
    """KL(output || P) after discarding impossible outcomes, any of which makes it infinite.

    It works from logs, as a state can be possible and yet have a probability that rounds to 0.
    """
    logs = log_weights(model)
    logs -= logs.max()
    possible = logs > -np.inf
    impossible = float(output.sum(where=~possible))
    if not (kept := output.sum(where=possible)):
        return math.inf, impossible
    slices = [slice(start, start + _SLICE) for start in range(0, len(logs), _SLICE)]
    logs -= math.log(sum(np.exp(logs[at]).sum() for at in slices))
    kl = sum(kl_from_logs(output[at] * possible[at] / kept, logs[at]) for at in slices)
    return kl, impossible
