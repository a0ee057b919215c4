"""The region of the correlation map that IQP circuits of one width reach."""

from collections.abc import Iterator

import numpy as np

from bornbench.categorical import bits_of
from bornbench.data.bits import Bits
from bornbench.generators.qcli.targets import ExpectedQcli
from bornbench.iqp.exact import ExactEngine
from bornbench.iqp.gates import GateSet, count_up_to_weight
from bornbench.metrics.cci import cci
from bornbench.metrics.qcli import qcli
from bornbench.optimizers import minimize

MAX_ENVELOPE_QUBITS = 22

# The last three span the IQP paper's targets.
_GATE_COUNTS = 10, 20, 50, 140, 450, 1050
_MAX_WEIGHT = 4
# These two are divided by the root of the gate count. The scales run from near all zeros to noise.
_SCALES, _RATE = (0.25, 0.5, 1, 1.5, 2, 4), 0.15
_PUSHES, _STEPS = 4, 50


def iqp_points(n: int, shots: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of (QCLI, CCI) for so many shots of random circuits on n qubits, some with random
    angles and some whose QCLI is raised by gradient ascent. Other circuits may lie further out."""
    points = []
    for probabilities in _distributions(n, shots, rng):
        counts = rng.multinomial(shots, probabilities / probabilities.sum())
        seen = np.flatnonzero(counts)
        bits = Bits(bits_of(seen, n), counts[seen])
        points.append((qcli(bits), cci(bits)))
    return np.array(points)


def _distributions(n: int, shots: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for count in _GATE_COUNTS:
        gates = GateSet.random(n, min(count, count_up_to_weight(n, _MAX_WEIGHT)), _MAX_WEIGHT, rng)
        engine, unit = ExactEngine(gates), len(gates) ** -0.5
        for scale in _SCALES:
            yield engine.probabilities(rng.normal(0, scale * unit, len(gates)))
        objective = engine.objective(ExpectedQcli(n, shots).negated())
        angles = rng.normal(0, unit, len(gates))
        for _ in range(_PUSHES):
            descent = minimize(objective, angles, optimizer="adam", steps=_STEPS, lr=_RATE * unit)
            yield engine.probabilities(angles := descent.parameters)
