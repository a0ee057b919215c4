"""The classical baseline: a restricted Boltzmann machine. torch loads when one is first used."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from bornbench.categorical import bits_of, draw_indices
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least, require_positive
from bornbench.generators.base import Reusable, Trained, refuse_flow_keys, unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.independent import Independent
from bornbench.generators.rbm.flow import RbmFlow, RbmFlowKeys, RbmFlowTraining, TrainedRbmFlow
from bornbench.generators.saved import read_arrays

if TYPE_CHECKING:
    from bornbench.generators.rbm.machine import Machine

MAX_EXACT_BITS = 24
_WIDE_BRACKET = 1  # nats


@dataclass(frozen=True, kw_only=True)
class RbmTraining:
    """The `train` keys of the RBM.

    Args:
        steps: Updates: by default 40,000, or 12,000 past 32 bits.
        lr: The first learning rate, which falls quadratically to 0: by default 0.1 / sqrt(bits).
        weight_decay: On the couplings: by default 0.03 x bits / shots.
        batch: The shots of a step, and the number of persistent chains.
        sweeps: Gibbs sweeps of the chains in a step.
        patience: Stop after so many checks in a row that are clearly worse than the best.
    """

    steps: int | None = None
    lr: float | None = None
    weight_decay: float | None = None
    batch: int = 64
    sweeps: int = 1
    patience: int = 10

    def __post_init__(self) -> None:
        require_at_least(0, steps=self.steps or 0, weight_decay=self.weight_decay or 0)
        require_at_least(1, batch=self.batch, sweeps=self.sweeps, patience=self.patience)
        require_positive(lr=1 if self.lr is None else self.lr)

    def steps_for(self, data: Bits) -> int:
        """Narrow data, whose steps are cheap, gets more of them to settle the modes' weights."""
        default = 40_000 if data.n <= 32 else 12_000
        return default if self.steps is None else self.steps

    def rates(self, data: Bits) -> tuple[float, float]:
        """`lr` and `weight_decay`. By default both keep a hidden unit's field alike at any width,
        and the decay is a fixed prior, which more data outweighs."""
        lr = 0.1 / math.sqrt(data.n) if self.lr is None else self.lr
        decay = 0.03 * data.n / data.total if self.weight_decay is None else self.weight_decay
        return lr, decay


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedRbm(Trained):
    """An RBM fitted to bitstrings. Up to 24 bits its probabilities and draws are exact.

    Attributes:
        machine: Its parameters and arithmetic.
        mixing_sweeps: How long chains take to forget their state; 0 where draws are exact.
        tempering_steps: Where they never do, the steps of tempering between draws; else 0.
        log_z: The ends of a bracket on ln Z; None where it is exact, or a file did not hold them.
    """

    machine: Machine
    mixing_sweeps: int = 0
    tempering_steps: int = 0
    log_z: tuple[float, float] | None = None

    @classmethod
    def load(cls, path: str | Path, device: str = "cpu") -> TrainedRbm:
        """Read a `model.npz` onto `device`."""
        from bornbench.generators.rbm.machine import Machine

        optional = {"tempering_steps": np.array(0), "log_z": np.empty(0)}
        saved = read_arrays(path, "parameters", "centres", "mixing_sweeps", **optional)
        return cls(
            machine=Machine(saved["parameters"], saved["centres"], device),
            mixing_sweeps=int(saved["mixing_sweeps"]),
            tempering_steps=int(saved["tempering_steps"]),
            log_z=tuple(saved["log_z"].tolist()) or None,
        )

    @property
    def n_params(self) -> int:
        return self.machine.parameters.numel() - 1  # the corner only shifts log Z

    def artifacts(self) -> dict[str, dict[str, np.ndarray]]:
        arrays = {
            "parameters": self.machine.to_numpy(),
            "centres": self.machine.centres[:-1].cpu().numpy(),
            "mixing_sweeps": np.array(self.mixing_sweeps),
            "tempering_steps": np.array(self.tempering_steps),
            "log_z": np.array(self.log_z or ()),
        }
        return {"model.npz": arrays}

    @cached_property
    def _distribution(self) -> np.ndarray:
        return self.machine.all_log_weights().softmax(0).cpu().numpy()

    def distribution(self) -> np.ndarray | None:
        return self._distribution if self.machine.n <= MAX_EXACT_BITS else None

    def log_probability(self, rows: np.ndarray) -> np.ndarray | None:
        return self.machine.log_weight(rows) - sum(self.log_z) / 2 if self.log_z else None

    def likelihood_margin(self) -> float:
        return (self.log_z[1] - self.log_z[0]) / 2 if self.log_z else 0.0

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from bornbench.generators.rbm import chains, tempering

        if self.tempering_steps:
            return tempering.draw(self.machine, count, self.tempering_steps, rng)
        if (distribution := self.distribution()) is None:
            sweeps = self.mixing_sweeps or chains.mixing(self.machine, rng)[0]
            return chains.draw(self.machine, count, sweeps, rng)
        return bits_of(draw_indices(distribution, count, rng), self.machine.n)


@dataclass(frozen=True, kw_only=True)
class RbmBits(Reusable):
    """A restricted Boltzmann machine of bitstrings, with centred units.

    It is trained by persistent contrastive divergence (Tieleman, ICML 2008), with early stopping.

    Args:
        hidden: Hidden units: by default 4 a bit, and at most 256.
        train: The `train` keys.
        device: `cpu` or `cuda`.
    """

    hidden: int | None = None
    train: RbmTraining = field(default_factory=RbmTraining)
    device: Literal["cpu", "cuda"] = "cpu"

    def __post_init__(self) -> None:
        if self.hidden is not None:
            require_at_least(1, hidden=self.hidden)

    def load_libraries(self) -> None:
        import_module("bornbench.generators.rbm.fit")
        import_module("bornbench.generators.rbm.tempering")

    def fit(self, train: Bits, validation: Bits, rng: np.random.Generator) -> TrainedRbm:
        from bornbench.generators.rbm.fit import fit
        from bornbench.generators.rbm.machine import Machine, require_size

        self.check_for_bits()
        hidden = self.hidden or min(4 * train.n, 256)
        require_size(train.n, hidden, self.train.batch)
        start = Independent().fit(train, validation, rng).frequencies
        machine = Machine.untrained(start, hidden, rng, self.device)
        first = machine.to_numpy()
        kept_step, curves = fit(machine, train, validation, self.train, rng)
        trained = TrainedRbm(
            machine=machine,
            curves=curves,
            metrics={"kept_step": kept_step},
            untrained=unmoved(first, machine.to_numpy()),
        )
        if train.n <= MAX_EXACT_BITS:
            return trained
        return _with_log_z(_with_sampler(trained, train, rng), train, rng)


def _with_sampler(trained: TrainedRbm, train: Bits, rng: np.random.Generator) -> TrainedRbm:
    """Gibbs chains if they mix, and else tempering, by which the modes are first balanced."""
    from bornbench.generators.rbm import chains, tempering

    machine, steps, notes = trained.machine, 0, []
    sweeps, memory = chains.mixing(machine, rng, train)
    is_stuck = memory >= chains.MAX_MEMORY
    if is_stuck and (steps := tempering.mixing_steps(machine, rng)):
        tempering.balance_modes(machine, train, steps, rng)
        steps = tempering.mixing_steps(machine, rng)
    if is_stuck:
        outcome = (
            "So it draws by adaptive tempering, with which its visible biases were fitted again."
            if steps
            else "Tempering did not mix either, so its scores are not those of its equilibrium. "
            "Raise train.weight_decay for a model that mixes."
        )
        notes.append(
            f"The RBM's chains are not mixed: their correlation is {memory:.2f} after "
            f"{sweeps:,} sweeps. {outcome}"
        )
    metrics = {"mixing_sweeps": sweeps, "chain_memory": memory, "tempering_steps": steps}
    return replace(
        trained,
        mixing_sweeps=sweeps,
        tempering_steps=steps,
        metrics={**trained.metrics, **metrics},
        notes=notes,
        converged=steps > 0 or not is_stuck,
    )


def _with_log_z(trained: TrainedRbm, train: Bits, rng: np.random.Generator) -> TrainedRbm:
    from bornbench.generators.rbm.bracket import bracket_chains, bracket_log_z
    from bornbench.generators.rbm.chains import settled

    machine, notes = trained.machine, list(trained.notes)
    draws = trained.draw(bracket_chains(machine), rng)
    starts = draws, settled(machine, train, trained.mixing_sweeps, rng)
    low, high = bracket_log_z(machine, starts, rng)
    if high - low > _WIDE_BRACKET:
        notes.append(f"Annealing knows the RBM's likelihood only to {(high - low) / 2:.2g} nats.")
    return replace(trained, log_z=(low, high), notes=notes)


@dataclass(frozen=True, kw_only=True)
class Rbm(RbmBits):
    """`model=rbm`: an `RbmBits`, which hands fields to the `RbmFlow` with the same keys.

    Args:
        flow: The keys that only fields take.
    """

    flow: RbmFlowKeys = field(default_factory=RbmFlowKeys)

    def check_for_bits(self) -> None:
        refuse_flow_keys(self.flow)

    def check_for_fields(self) -> None:
        """Refuse, before any job runs, settings that do not apply to fields."""
        self._flow_model()

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedRbmFlow:
        """As `RbmFlow.fit_fields`."""
        return self._flow_model().fit_fields(anchors, rng)

    def _flow_model(self) -> RbmFlow:
        given = {key: getattr(self.train, key) for key in vars(RbmFlowTraining())}
        if self.train != RbmTraining(**given):
            raise InputError("On fields the RBM takes only train.steps, train.lr and train.batch.")
        train = RbmFlowTraining(**{key: each for key, each in given.items() if each is not None})
        hidden = self.hidden or RbmFlow.hidden
        return RbmFlow(hidden=hidden, train=train, device=self.device, **vars(self.flow))
