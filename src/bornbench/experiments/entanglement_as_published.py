"""The MRF paper's faulty training, kept only to show where its figures come from."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bornbench.backends import Backend, IdealQpu, Native, Qpu
from bornbench.circuits.ansatz import Ansatz, Clique
from bornbench.circuits.losses import make_loss
from bornbench.circuits.state_preparation import require_binary
from bornbench.circuits.vqc import (
    TrainedVqc,
    VqcTraining,
    distributions_at,
    require_runnable,
    shifted,
    small_angles,
)
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.entanglement import score_vqc, scoring_circuits
from bornbench.experiments.result import Result
from bornbench.experiments.stopwatch import timed
from bornbench.mrf.enumeration import probabilities
from bornbench.mrf.model import MRF, Graph
from bornbench.streams import stream
from bornbench.training import Trainer

WARNING = (
    "Faulty procedure, as published: the shift rule is applied to the KL value, where it gives no "
    "gradient. Use experiment=entanglement to train the circuit."
)


@dataclass(frozen=True)
class EntanglementAsPublished:
    """As `Entanglement`, with the paper's `steps` of SGD at rate `lr` on its faulty gradient."""

    graph: Graph
    ansatz: Ansatz = field(default_factory=Clique)
    backend: Backend = field(default_factory=Native)
    seed: int = 0
    steps: int = 30
    lr: float = 0.03
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = ("fidelity", "fidelity_initial", "kl", "n_params")

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        self._settings(getattr(self.graph, "n", 1))

    def run(self) -> Result:
        model = self.graph.build()
        require_binary(model)
        settings = self._settings(model.n)
        self.backend.warm_up()
        trained, seconds = timed(lambda: self._train(model, settings))
        result = score_vqc(model, trained, seconds, self.backend, self.seed, self.qpu)
        return replace(result, notes=[WARNING, *result.notes])

    def _settings(self, n: int) -> VqcTraining:
        if not self.backend.max_exact_qubits:
            raise InputError("The paper's training needs exact probabilities. Use backend=native.")
        published = VqcTraining(loss="kl", optimizer="sgd", restarts=1, gradient="parameter_shift")
        return replace(published, steps=self.steps, lr=self.lr).on(self.backend, n)

    def _train(self, model: MRF, settings: VqcTraining) -> TrainedVqc:
        layers = self.ansatz.layers(model, stream(self.seed, "ansatz"))
        scoring = scoring_circuits(settings, self.backend, model.n)
        require_runnable(layers, settings, self.backend, scoring)
        loss, rng = make_loss("kl", probabilities(model), model.edges), stream(self.seed, "shots")

        def shift_the_loss(angles: np.ndarray) -> tuple[float, np.ndarray]:
            outputs = distributions_at(layers, shifted(angles), self.backend, None, rng)
            losses = np.array([loss(output) for output in outputs])
            return losses[0], (losses[1::2] - losses[2::2]) / 2

        start = small_angles(layers, self.seed)
        with Trainer("as_published", self.steps) as trainer:
            descent = trainer.descend(
                shift_the_loss,
                start,
                optimizer="sgd",
                steps=self.steps,
                lr=self.lr,
                watch=lambda step, _, loss: trainer.report(step, loss=loss),
            )
        return TrainedVqc(layers, start, descent, settings, gradients=len(descent.losses))
