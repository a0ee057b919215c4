"""Training a layered circuit so that its measurements follow a model."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from bornbench.categorical import bits_of
from bornbench.circuits.ansatz import Ansatz, Layers
from bornbench.circuits.circuit import Circuit
from bornbench.circuits.losses import Loss, LossName, make_loss, moments
from bornbench.circuits.runner import CircuitRunner
from bornbench.circuits.simulator import Simulator
from bornbench.circuits.state_preparation import require_binary
from bornbench.errors import InputError, require_at_least, require_one_of
from bornbench.mrf.enumeration import MAX_STATES, probabilities
from bornbench.mrf.model import MRF
from bornbench.optimizers import Descent, Objective, Optimizer, require_settings
from bornbench.streams import stream
from bornbench.training import Trainer

Gradient = Literal["adjoint", "parameter_shift"]

MAX_QUBITS = MAX_STATES.bit_length() - 1

_REPORTS = 20


@dataclass(frozen=True, kw_only=True)
class VqcTraining:
    """The `train` keys. Those left at None follow from the back end, the shots and the size.

    Args:
        loss: `infidelity`, `kl`, `forward_kl`, `squared_error` or `marginals`.
        optimizer: `lbfgs`, `adam` or `sgd`.
        steps: For each start.
        restarts: Starts, counting the first.
        budget: Gradients of all starts together.
        hop: A restart moves each of the best angles by up to so many radians.
        tolerance: L-BFGS ends a start once a step gains under this.
        lr: For Adam and SGD.
        gradient: `adjoint` or `parameter_shift`.
        shots: For each circuit. Without them, probabilities are exact.
    """

    loss: LossName = "infidelity"
    optimizer: Optimizer | None = None
    steps: int = 200
    restarts: int | None = None
    budget: int | None = None
    hop: float = 1.4
    tolerance: float = 1e-6
    lr: float = 0.05
    gradient: Gradient | None = None
    shots: int | None = None

    def __post_init__(self) -> None:
        restarts = 1 if self.restarts is None else self.restarts
        require_settings(self.optimizer or "adam", self.steps, self.lr, restarts)
        require_at_least(0, hop=self.hop, tolerance=self.tolerance)
        if self.budget is not None:
            require_at_least(1, budget=self.budget)
        require_one_of(LossName, self.loss)
        if self.gradient is not None:
            require_one_of(Gradient, self.gradient)
        if self.shots is None:
            return
        require_at_least(1, shots=self.shots)
        if self.optimizer == "lbfgs":
            raise InputError("L-BFGS cannot search through shot noise. Use train.optimizer=adam.")
        if self.gradient == "adjoint":
            raise InputError("The adjoint takes no shots. Use train.gradient=parameter_shift.")

    def on(self, backend: CircuitRunner | None, n: int) -> "VqcTraining":
        """These settings with nothing left open, or a refusal if the back end cannot meet them."""
        if n > MAX_QUBITS:
            raise InputError(
                f"Training holds all 2^n probabilities, so it stops at {MAX_QUBITS} variables, "
                f"not {n}. Use a smaller model, or an MPS."
            )
        try:
            if backend:
                backend.require_distribution(n, self.shots)
        except InputError as error:
            raise InputError(f"{error} Training takes its shots from train.shots.") from error
        native = backend is None or backend.allows_shortcuts
        if self.gradient == "adjoint" and not native:
            raise InputError(
                f"{type(backend).__name__} has no adjoint gradient. "
                "Use train.gradient=parameter_shift, or backend=native."
            )
        adjoint = native and self.shots is None and self.gradient != "parameter_shift"
        affordable = min(max(2 ** (21 - n), 2), 24) if adjoint else 2
        return replace(
            self,
            gradient="adjoint" if adjoint else "parameter_shift",
            optimizer=self.optimizer or ("adam" if self.shots else "lbfgs"),
            restarts=self.restarts or self.budget or int(affordable),
        )

    @property
    def most_gradients(self) -> int:
        """Of one start with parameter shift. The line searches of L-BFGS need some spare."""
        return 2 * self.steps + 5 if self.optimizer == "lbfgs" and self.steps else self.steps + 1


@dataclass(frozen=True, eq=False)
class TrainedVqc:
    """A trained circuit.

    Attributes:
        layers: Its gates.
        initial_angles: Of the first start.
        descent: The start that ended lowest.
        settings: With nothing left open.
        gradients: Of all starts.
        starts: How many were made.
    """

    layers: Layers
    initial_angles: np.ndarray
    descent: Descent
    settings: VqcTraining
    gradients: int
    starts: int = 1

    @property
    def angles(self) -> np.ndarray:
        return self.descent.parameters

    @property
    def metrics(self) -> dict[str, float]:
        """What a sampler that draws from it logs."""
        sizes = {"cx_count": self.circuit.cx_count, "n_params": self.layers.n_params}
        return sizes | {"train_loss": self.descent.loss}

    @property
    def circuit(self) -> Circuit:
        return self.layers.circuit(self.angles)


def train_vqc(
    model: MRF,
    ansatz: Ansatz,
    train: VqcTraining | None = None,
    backend: CircuitRunner | None = None,
    seed: int = 0,
    afterwards: Mapping[int | None, int] | None = None,
) -> TrainedVqc:
    """Train a layered circuit so that its measurements follow a model, with basin hopping.

    Args:
        model: A binary MRF of up to 26 variables.
        ansatz: Where the CX gates go.
        train: The loss, the optimiser and the starts.
        backend: Runs the circuits. By default they are simulated here.
        seed: Fixes the starts and the shots.
        afterwards: How many circuits the caller will then run, by their shots, for the budget.

    Returns:
        The circuit with the lowest final loss.
    """
    require_binary(model)
    train = (train or VqcTraining()).on(backend, model.n)
    layers = ansatz.layers(model, stream(seed, "ansatz"))
    if backend:
        require_runnable(layers, train, backend, afterwards or {})
    target = probabilities(model)
    loss = make_loss(train.loss, target, model.edges, train.shots)
    simulator = cache(partial(Simulator, layers))
    adjoint = train.gradient == "adjoint"
    rng = stream(seed, "shots")
    objective: Objective
    if adjoint:
        objective = partial(simulator().loss_and_gradient, loss=loss)
    else:
        objective = parameter_shift(layers, loss, backend, train.shots, rng)

    def infidelity(angles: np.ndarray, value: float) -> float:
        """Simulated, so that watching a run sends no circuit to its back end."""
        if adjoint and train.loss == "infidelity":
            return value
        overlaps = simulator().probabilities(angles)
        return 1 - np.sqrt(np.multiply(overlaps, target, out=overlaps), out=overlaps).sum() ** 2

    firsts = first_starts(target, layers, seed)
    scale = float(target @ target) if train.loss == "squared_error" else 1
    with Trainer("vqc", train.budget or (train.restarts or 1) * (train.steps + 1), rng) as trainer:
        best, starts = _restart(
            trainer, objective, infidelity, firsts, train, scale, stream(seed, "restarts")
        )
    return TrainedVqc(layers, firsts[0], best, train, trainer.gradients, starts)


def _restart(
    trainer: Trainer,
    objective: Objective,
    infidelity: Callable[[np.ndarray, float], float],
    firsts: list[np.ndarray],
    train: VqcTraining,
    scale: float,
    rng: np.random.Generator,
) -> tuple[Descent, int]:
    """Basin hopping: the descent that ends lowest, and the number of starts."""
    budget, starts = train.budget or math.inf, 0
    each = math.inf if train.gradient == "adjoint" else train.most_gradients

    def report(steps: int) -> None:
        done = trainer.gradients if train.budget else starts * (train.steps + 1) + steps
        last = trainer.reports[-1][0] if trainer.reports else 0
        if _REPORTS * done // trainer.total > _REPORTS * last // trainer.total:
            best = trainer.best
            trainer.report(done, best_infidelity=infidelity(best["angles"], best["loss"]))

    def watch(step: int, angles: np.ndarray, loss: float) -> None:
        trainer.keep(loss, angles=angles)
        report(step + 1)

    def descend(start: np.ndarray) -> Descent:
        return trainer.descend(
            objective,
            start,
            optimizer=train.optimizer,
            steps=train.steps,
            lr=train.lr,
            tolerance=train.tolerance * scale,
            max_gradients=min(each, budget - trainer.gradients),
            watch=watch,
            after=lambda _: report(train.steps + 1),
        )

    best = descend(firsts[0])
    while (starts := starts + 1) < (train.restarts or 1) and trainer.gradients < budget:
        if starts < len(firsts):
            start = firsts[starts]
        else:
            start = best.parameters + rng.uniform(-train.hop, train.hop, len(best.parameters))
        best = min(best, descend(start), key=lambda descent: descent.loss)
    return best, starts


def require_runnable(
    layers: Layers, train: VqcTraining, backend: CircuitRunner, afterwards: Mapping[int | None, int]
) -> None:
    """Refuse, before the first circuit, a training that the back end could not see through."""
    backend.require_gates(len(layers.pairs) * (layers.depth - 1), layers.n_params)
    if train.gradient == "parameter_shift":
        gradients = (train.restarts or 1) * train.most_gradients
        circuits = min(gradients, train.budget or gradients) * (2 * layers.n_params + 1)
        counts = Counter({train.shots: circuits}) + Counter(afterwards)
        backend.require_budget(layers.circuit(np.ones(layers.n_params)), counts)


def first_starts(target: np.ndarray, layers: Layers, seed: int) -> list[np.ndarray]:
    """Angles next to the most probable state, and next to the product of the marginals."""
    # With the earlier layers near 0 the CX gates do little, and the last layer sets each qubit.
    noise, earlier = small_angles(layers, seed), (layers.n_params - layers.n, 0)
    mode = bits_of(target.argmax(), layers.n).astype(float)
    marginals = np.diag(moments(target)).clip(0, 1)
    return [noise + np.pad(2 * np.arcsin(np.sqrt(ones)), earlier) for ones in (mode, marginals)]


def small_angles(layers: Layers, seed: int) -> np.ndarray:
    """The paper's start, next to the state of all zeros."""
    return np.random.default_rng(seed).uniform(-0.1, 0.1, layers.n_params)


def shifted(angles: np.ndarray) -> Iterator[np.ndarray]:
    """The angles as they are, then with each in turn raised and lowered by pi / 2."""
    yield angles
    for index in range(len(angles)):
        for shift in np.pi / 2, -np.pi / 2:
            moved = angles.copy()
            moved[index] += shift
            yield moved


def distributions_at(
    layers: Layers,
    points: Iterable[np.ndarray],
    backend: CircuitRunner | None,
    shots: int | None,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """The circuit's output on the back end at each set of angles, in arrays free to overwrite."""
    if backend and not backend.allows_shortcuts:
        outputs = backend.distributions(map(layers.circuit, points), shots, rng)
        return (np.array(output, dtype=np.float64) for output in outputs)
    exact = map(Simulator(layers).probabilities, points)
    return exact if shots is None else (rng.multinomial(shots, q / q.sum()) / shots for q in exact)


def parameter_shift(
    layers: Layers,
    loss: Loss,
    backend: CircuitRunner | None,
    shots: int | None,
    rng: np.random.Generator,
) -> Objective:
    """The loss and its gradient from 2 n_params + 1 circuits.

    The shift rule gives the derivative of each probability, and the chain rule does the rest.
    """

    def objective(angles: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = distributions_at(layers, shifted(angles), backend, shots, rng)
        by_probability = next(outputs)
        value = loss(by_probability)
        linear = np.array([by_probability @ output for output in outputs])
        return value, (linear[::2] - linear[1::2]) / 2

    return objective
