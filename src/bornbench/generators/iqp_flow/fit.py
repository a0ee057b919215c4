"""Choosing the gates of an IQP flow, and training its angles."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bornbench.backends import Backend, Native
from bornbench.errors import InputError, require_at_least
from bornbench.fields.decoding import Rule, require_rule
from bornbench.generators.base import unmoved
from bornbench.generators.field_base import Anchors
from bornbench.generators.iqp_flow import SHOTS, Knots, TrainedIqpFlow, gates_of
from bornbench.generators.iqp_flow.target import Target
from bornbench.iqp.devices import Device, DeviceName, device_named
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.optimizers import Objective
from bornbench.training import Training

MAX_ANGLES = 2**25

_KNOTS_AT_ONCE = 32  # so that a step costs the same however many anchors there are
_RATE = 0.15  # as a share of the typical angle


@dataclass(frozen=True, kw_only=True)
class IqpFlow:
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

    def fit(
        self,
        anchors: Anchors,
        rng: np.random.Generator,
        *,
        steps: int,
        lr: float | None = None,
        max_weight: int | None = None,
        device: DeviceName | Device = "cpu",
        backend: Backend | None = None,
    ) -> TrainedIqpFlow:
        """`steps` are taken for each run of up to 32 knots. With `max_weight`, every knot has all
        the gates up to that weight, and the cells' own gates only give the start."""
        if max_weight and self.gates_per_cell != IqpFlow.gates_per_cell:
            raise InputError("Set model.max_weight or model.flow.gates_per_cell, not both.")
        backend = backend or Native()
        times = anchors.times
        require_at_least(2, anchors=len(times))
        require_rule(self.decoder, anchors.codec)
        backend.require_distribution(anchors.codec.n, self.shots)
        knots = Knots(float(times[0]), float(times[-1]), (len(times) - 1) * self.knots_per_gap + 1)
        target = Target(anchors)
        model = replace(self._start(target, knots, max_weight, rng), backend=backend)
        gates, angles = model.gates_at(knots.middle)
        cx_count = gates.circuit(angles).cx_count
        backend.require_gates(cx_count, len(gates))

        runs = np.array_split(np.arange(knots.count), math.ceil(knots.count / _KNOTS_AT_ONCE))
        training, start = Training(steps * len(runs)), model.angles.copy()
        for run in runs:
            first, end = int(run[0]), int(run[-1]) + 1
            model.angles[first:end] = training.descend(
                objective(model, target, first, end, device_named(device), rng),
                model.angles[first:end],
                steps=steps,
                lr=lr or _RATE / math.sqrt(model.masks.shape[1]),
                rng=rng,
            )
        metrics = {
            "n_angles": model.angles.size,
            "n_gates": len(gates),
            "mean_gate_weight": float(gates.weights.mean()),
            "cx_count": cx_count,
        }
        untrained = unmoved(start, model.angles)
        return replace(model, curves=training.curves, metrics=metrics, untrained=untrained)

    def _start(
        self, target: Target, knots: Knots, max_weight: int | None, rng: np.random.Generator
    ) -> TrainedIqpFlow:
        """At a small angle, a gate flips its qubits with a probability of about angle^2. If those
        add up to 1, then in 1/e of the shots just one gate acts, and the shot is its mask."""
        codec = target.codec
        count = min(self.gates_per_cell, codec.n_levels)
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
    knots = model.knots
    lowest = max(first - 4, 0)
    distinct, places = np.unique(model.masks[lowest : end + 4], return_inverse=True)
    engine = ExactEngine(gates_of(distinct, model.codec.n), device)
    span = knots.times[[max(first - 2, 0), min(end + 1, knots.count - 1)]]

    def function(free: np.ndarray) -> tuple[float, np.ndarray]:
        time = rng.uniform(*span)
        near, weights = knots.weights(time)
        own = (first <= near) & (near < end)
        rows, where = model.angles[near], places[near - lowest]
        rows[own] = free[near[own] - first]
        angles = np.bincount(where.ravel(), (weights[:, None] * rows).ravel(), len(distinct))
        value, slope = engine.loss_and_gradient(angles, target.loss(time, device))
        gradient = np.zeros_like(free)
        gradient[near[own] - first] = weights[own, None] * slope[where[own]]
        return value, gradient

    return function
