"""One IQP target, pushed up in QCLI, and a learner that lacks most of its gates."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import CircuitUse, IdealQpu, Qpu
from bornbench.categorical import bits_of, draw_indices
from bornbench.data.bits import Bits
from bornbench.errors import require_at_least, require_between
from bornbench.experiments.on_device import with_device_cost
from bornbench.experiments.result import Result
from bornbench.generators.qcli.targets import Push, raise_qcli
from bornbench.iqp import MAX_EXACT_QUBITS, ExactEngine, GateSet
from bornbench.iqp.gates import count_up_to_weight
from bornbench.iqp.start import start_from_data
from bornbench.metrics.cci import cci
from bornbench.metrics.qcli import qcli
from bornbench.mmd import default_bandwidths, order_weights, spectrum_weights
from bornbench.optimizers import Optimizer, require_settings
from bornbench.streams import stream
from bornbench.training import Trainer
from bornbench.walsh import walsh_hadamard

MAX_SHOTS = 10**7


@dataclass(frozen=True)
class LearnerTraining:
    """The paper's budget."""

    optimizer: Optimizer = "adam"
    steps: int = 5000
    lr: float = 1e-4

    def __post_init__(self) -> None:
        require_settings(self.optimizer, self.steps, self.lr)


@dataclass(frozen=True)
class SupportMismatch:
    """`experiment=support_mismatch`: how well a small IQP circuit learns a larger one's shots.

    Learners share a target, and higher goals lie further along one circuit's path.

    Args:
        seed: Fixes the target, its shots and the learner.
        qubits: Of both circuits.
        target_gates: How many random gates the target has.
        target_weight: The most qubits in one of them.
        push: Raises the target's QCLI by its exact `gradient`, or by `spsa`.
        push_steps: The most steps that this may take.
        qcli_goal: Where it stops.
        shots: Taken from the target, as the learner's data.
        learner_gates: Gates on one and two qubits.
        train: The learner's `train` keys.
        qpu: The device on which as many shots of the learner are costed.
    """

    seed: int = 0
    qubits: int = 16
    target_gates: int = 140
    target_weight: int = 4
    push: Push = "gradient"
    push_steps: int = 1500
    qcli_goal: float = 0.3
    shots: int = 10_000
    learner_gates: int = 100
    train: LearnerTraining = field(default_factory=LearnerTraining)
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = ("qcli", "cci", "mmd2", "mmd2_independent", "mmd2_floor", "mmd2_noise")

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed, push_steps=self.push_steps, qcli_goal=self.qcli_goal)
        require_at_least(1, target_weight=self.target_weight, learner_gates=self.learner_gates)
        require_between(2, MAX_EXACT_QUBITS, qubits=self.qubits)
        require_between(2, MAX_SHOTS, shots=self.shots)
        available = count_up_to_weight(self.qubits, self.target_weight)
        require_between(1, available, target_gates=self.target_gates)

    def run(self) -> Result:
        n = self.qubits
        rng = stream(self.seed, f"target {self.target_gates}")
        target = ExactEngine(GateSet.random(n, self.target_gates, self.target_weight, rng))
        angles, path = raise_qcli(
            target, self.push, self.qcli_goal, self.push_steps, self.shots, rng
        )
        data = Bits.of(bits_of(draw_indices(target.probabilities(angles), self.shots, rng), n))

        rng = stream(self.seed, "learner")
        learner = ExactEngine(self._learner_gates(rng))
        bandwidths, histogram = default_bandwidths(n), data.histogram()
        with Trainer("learner", self.train.steps) as trainer:
            descent = trainer.descend(
                learner.objective(learner.mmd(histogram, order_weights(n, bandwidths))),
                start_from_data(learner.gates, data, rng),
                watch=lambda step, _, loss: trainer.report(step, loss=loss),
                **vars(self.train),
            )

        weights, spectrum = spectrum_weights(n, bandwidths), walsh_hadamard(histogram)
        outside = np.delete(weights * spectrum**2, [0, *learner.gates.masks])
        exact = target.coefficients(angles)
        independent = np.ones(1)
        for mean in data.means:
            independent = np.concatenate([independent, (1 - 2 * mean) * independent])
        noise = Bits.of(stream(self.seed, "null").random((self.shots, n)) < data.means)
        metrics = {
            "qcli": qcli(data),
            "cci": cci(data),
            "cci_null": cci(noise),
            "mmd2": descent.loss,
            "mmd2_independent": weights @ (spectrum - independent) ** 2,
            "mmd2_initial": descent.losses[0],
            "mmd2_floor": outside.sum(),
            "mmd2_noise": weights @ (spectrum - exact) ** 2,
            "mmd2_true": weights @ (learner.coefficients(descent.parameters) - exact) ** 2,
            "n_params": len(learner.gates),
        }
        notes = []
        if len(learner.gates) < self.learner_gates:
            notes.append(f"Only {len(learner.gates)} gates of weight up to 2 exist; all are used.")
        if path[-1] < self.qcli_goal:
            notes.append(f"push={self.push} ran out of steps short of the QCLI goal.")
        circuits = {
            "target_subsets": target.gates.subsets,
            "target_angles": angles,
            "learner_subsets": learner.gates.subsets,
            "learner_angles": descent.parameters,
        }
        curves = {"target_qcli": path, **descent.curves}
        result = Result(metrics, curves, {"circuits.npz": circuits}, notes)
        uses = [CircuitUse(learner.gates.circuit(descent.parameters), self.shots)]
        return with_device_cost(result, uses, self.qpu)

    def _learner_gates(self, rng: np.random.Generator) -> GateSet:
        """The one-qubit gates, then pairs in one random order: a larger learner holds a smaller."""
        n, every = self.qubits, GateSet.up_to_weight(self.qubits, 2)
        order = np.concatenate([np.arange(n), n + rng.permutation(len(every) - n)])
        return GateSet(n, every.subsets[np.sort(order[: self.learner_gates])])
