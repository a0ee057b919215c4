"""Choosing the gates of an IQP flow, and training its angles."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bornbench.backends import Backend, Native
from bornbench.errors import InputError, require_at_least
from bornbench.fields.decoding import Rule, require_rule
from bornbench.generators.base import unmoved
from bornbench.generators.controls import AnchorSpline
from bornbench.generators.field_base import Anchors
from bornbench.generators.gate_model import load_libraries
from bornbench.generators.iqp_flow import SHOTS, Coarse, Knots, TrainedIqpFlow, gates_of
from bornbench.generators.iqp_flow.budget import Grid, splits
from bornbench.generators.iqp_flow.target import Target, coarsened, codec_for
from bornbench.generators.stages import adam_stage, flow_trainer
from bornbench.iqp.devices import Device, DeviceName, device_named, require_device
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.optimizers import Objective, require_settings

MAX_ANGLES = 2**25

_KNOTS_AT_ONCE = 32  # so that a step costs the same however many anchors there are
_TRIAL_TIMES = 13  # at which the splits of a budget are compared
_RATE = 0.15  # as a share of the typical angle


@dataclass(frozen=True, kw_only=True)
class IqpFlowKeys:
    """The `model.flow` keys. At each knot, a cell gets a gate on the bits of each of its
    `gates_per_cell` nearest states."""

    knots_per_gap: int = 3
    gates_per_cell: int = 2
    shots: int = SHOTS
    decoder: Rule = "peak"

    def __post_init__(self) -> None:
        require_at_least(1, knots_per_gap=self.knots_per_gap, gates_per_cell=self.gates_per_cell)
        require_at_least(1, shots=self.shots)
        require_rule(self.decoder)


@dataclass(frozen=True, kw_only=True)
class IqpFlowTraining:
    """The `train` keys of `IqpFlow`.

    Args:
        steps: Of Adam, for each run of up to 32 knots.
        lr: Their first learning rate: by default 0.15 / sqrt(gates of a knot).
    """

    steps: int = 1000
    lr: float | None = None

    def __post_init__(self) -> None:
        require_settings("adam", self.steps, 1 if self.lr is None else self.lr)


@dataclass(frozen=True, kw_only=True)
class IqpFlow(IqpFlowKeys):
    """An IQP circuit whose angles are a cubic spline in time, as a model of a field series.

    Args:
        knots_per_gap: Knots of the spline for each gap between anchors.
        gates_per_cell: Gates that each knot gives to each cell.
        shots: For each generated field.
        decoder: A cell's value: the `peak` of its shots, or their `mean` or `mode`.
        max_weight: Give every knot all gates up to this weight. The cells' own only give the start.
        budget: The most numbers to store. To fit it, knots and cells are thinned out.
        train: The `train` keys.
        device: Where training's transforms run: `cpu` or `cuda`.
        backend: Takes the shots.
    """

    max_weight: int | None = None
    budget: int | None = None
    train: IqpFlowTraining = field(default_factory=IqpFlowTraining)
    device: DeviceName = "cpu"
    backend: Backend = field(default_factory=Native)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_device(self.device)
        if self.budget is not None:
            require_at_least(1, budget=self.budget)
        if self.max_weight is not None:
            require_at_least(1, max_weight=self.max_weight)
            if self.gates_per_cell != IqpFlowKeys.gates_per_cell:
                raise InputError("Set model.max_weight or model.flow.gates_per_cell, not both.")

    def load_libraries(self) -> None:
        """Load what training would, so that it stays out of the timings."""
        load_libraries(self.device)

    def fit_fields(self, anchors: Anchors, rng: np.random.Generator) -> TrainedIqpFlow:
        """Choose the gates, and fit their angles to the cubic spline through the anchors."""
        backend, steps, device = self.backend, self.train.steps, device_named(self.device)
        require_at_least(2, anchors=len(anchors.times))
        require_rule(self.decoder, anchors.codec)
        if self.budget is None:  # a budget may need fewer qubits
            backend.require_distribution(anchors.codec.n, self.shots)
        model, target = self._start_within_budget(anchors, rng)
        backend.require_distribution(model.codec.n, self.shots)
        model, knots = replace(model, backend=backend), model.knots
        gates, angles = model.gates_at(knots.middle)
        cx_count = gates.circuit(angles).cx_count
        backend.require_gates(cx_count, len(gates))
        if backend.is_noisy:
            backend.require_budget(gates.circuit(angles), {self.shots: len(anchors.times)})

        rows = len(model.angles)
        runs = np.array_split(np.arange(rows), math.ceil(rows / _KNOTS_AT_ONCE))
        start, lr = model.angles.copy(), self.train.lr or _RATE / math.sqrt(model.masks.shape[1])
        with flow_trainer(steps * len(runs), rng) as trainer:
            for run in runs:
                first, end = int(run[0]), int(run[-1]) + 1
                loss = objective(model, target, first, end, device, rng)
                model.angles[first:end] = adam_stage(trainer, loss, start[first:end], steps, lr)
        metrics = {
            "n_angles": model.angles.size,
            "n_knots": knots.count,
            "n_cells": target.cells,
            "n_qubits": model.codec.n,
            "n_gates": len(gates),
            "mean_gate_weight": float(gates.weights.mean()),
            "cx_count": cx_count,
        }
        untrained = unmoved(start, model.angles)
        return replace(model, curves=trainer.curves, metrics=metrics, untrained=untrained)

    def _start_within_budget(
        self, anchors: Anchors, rng: np.random.Generator
    ) -> tuple[TrainedIqpFlow, Target]:
        """The model as asked for, if it fits. Otherwise the split of the budget whose untrained
        circuit comes nearest to the anchors' spline. A cell then has one gate at each knot, and
        they share an angle: that frees half the budget, and cells are worth more than angles."""
        codec, gaps = anchors.codec, len(anchors.times) - 1
        span = float(anchors.times[0]), float(anchors.times[-1])
        shown = np.isfinite(anchors.fields).any(axis=0)
        knots = Knots(*span, gaps * self.knots_per_gap + 1)
        per_knot = (min(self.gates_per_cell, codec.n_levels) + 1) * int(shown.sum())
        if self.max_weight:
            per_knot = count_up_to_weight(codec.n, self.max_weight)
        if self.budget is None or knots.count * per_knot <= self.budget:
            target = Target(anchors)
            return self._start(target, knots, self.gates_per_cell, rng), target

        # Steps of the golden ratio fall evenly between the knots, however many there are.
        times = np.interp(np.arange(1, _TRIAL_TIMES + 1) * (5**0.5 - 1) / 2 % 1, (0, 1), span)
        wanted = AnchorSpline().fit_fields(anchors, rng).generate(times, rng)

        def start(count: int, grid: Grid) -> tuple[TrainedIqpFlow, Target]:
            target = Target(coarsened(anchors, grid))
            model = self._start(target, Knots(*span, count), 1, rng)
            angles = model.angles if self.max_weight else model.angles[:1].copy()
            return replace(model, angles=angles, coarse=Coarse(grid, codec.shape)), target

        def error(trial: tuple[TrainedIqpFlow, Target]) -> float:
            # Squares would be ruled by the few cells that an untrained circuit loses by chance.
            return float(np.abs(trial[0].generate(times, rng) - wanted)[:, shown].sum())

        def stored(count: int, grid: Grid) -> int:
            if self.max_weight:
                return count * count_up_to_weight(codec_for(codec, grid).n, self.max_weight)
            return (count + 1) * math.prod(grid)

        options = splits(self.budget, gaps, self.knots_per_gap, codec.shape, stored)
        return min((start(*option) for option in options), key=error)

    def _start(
        self, target: Target, knots: Knots, gates_per_cell: int, rng: np.random.Generator
    ) -> TrainedIqpFlow:
        """At a small angle, a gate flips its qubits with a probability of about angle^2. If those
        add up to 1, then in 1/e of the shots just one gate acts, and the shot is its mask."""
        codec, max_weight = target.codec, self.max_weight
        count = min(gates_per_cell, codec.n_levels)
        each = count * target.cells
        if max_weight:
            each = count_up_to_weight(codec.n, max_weight)
        if knots.count * each > MAX_ANGLES:
            raise InputError(
                f"{knots.count:,} knots of {each:,} gates are over the limit of {MAX_ANGLES:,} "
                "angles. Use fewer anchors, knots_per_gap or gates."
            )
        nearest = [target.nearest(time, count) for time in knots.times]
        masks, shares = map(np.array, zip(*nearest, strict=True))
        # With equal signs, pairs of gates would add up to echoes of the field. At every knot a
        # gate has the same sign, so that it does not cancel itself in between.
        angles = rng.choice([-1.0, 1.0], 2**codec.n)[masks] * np.sqrt(shares / knots.power)
        if max_weight:
            allowed = GateSet.up_to_weight(codec.n, max_weight).masks
            rows = zip(masks, angles, strict=True)
            kept = [np.bincount(states, values, 2**codec.n)[allowed] for states, values in rows]
            masks = np.tile(allowed, (knots.count, 1))
            angles = np.array(kept) + rng.normal(0, 0.3 / math.sqrt(each), each)
        return TrainedIqpFlow(
            codec=codec,
            knots=knots,
            masks=masks,
            angles=angles,
            chosen=0 if max_weight else knots.count * target.cells,
            shots=self.shots,
            decoder=self.decoder,
        )


def objective(
    model: TrainedIqpFlow,
    target: Target,
    first: int,
    end: int,
    device: Device,
    rng: np.random.Generator,
) -> Objective:
    """The loss at a random time, as a function of `model.angles[first:end]`."""
    knots, shared = model.knots, len(model.angles) == 1
    if shared:
        first, end = 0, knots.count
    lowest = max(first - 4, 0)
    distinct, places = np.unique(model.masks[lowest : end + 4], return_inverse=True)
    engine = ExactEngine(gates_of(distinct, model.codec.n), device)
    span = knots.times[[max(first - 2, 0), min(end + 1, knots.count - 1)]]

    def function(free: np.ndarray) -> tuple[float, np.ndarray]:
        time = rng.uniform(*span)
        near, weights = knots.weights(time)
        own = (first <= near) & (near < end)
        rows, where = model.knot_angles[near], places[near - lowest]
        slots = np.zeros_like(near) if shared else near[own] - first
        rows[own] = free[slots]
        angles = np.bincount(where.ravel(), (weights[:, None] * rows).ravel(), len(distinct))
        value, by_angle = engine.loss_and_gradient(angles, target.loss(time, device))
        gradient = np.zeros_like(free)
        for slot, row in zip(slots, weights[own, None] * by_angle[where[own]], strict=True):
            gradient[slot] += row
        return value, gradient

    return function
