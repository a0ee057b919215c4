"""Draws and log Z for an RBM too wide to enumerate. Importing this module imports torch."""

import math

import numpy as np
import torch

from bornbench.generators.base import BLOCKS
from bornbench.generators.rbm_machine import Machine, Noise

MAX_MEMORY = 0.15
_MIXING_CHAINS = 256
_WEIGHED_CHAINS = 64
_ROWS_PER_CHAIN = 8
_ANNEALING_SWEEPS = 200
_PROBE_SWEEPS = 64, 128, 256, 512, 1024, 2048
_BURN_IN_SPANS = 2


def log_z(machine: Machine, rng: np.random.Generator) -> tuple[float, float]:
    """An estimate by annealed importance sampling, and its rough standard error."""
    _, logs = machine.anneal(_WEIGHED_CHAINS, _ANNEALING_SWEEPS, Noise(machine.device, rng))
    error = math.sqrt(float(logs.softmax(0).var()) * len(logs))
    return float(logs.logsumexp(0)) - math.log(len(logs)), error


def mixing(machine: Machine, rng: np.random.Generator) -> tuple[int, float]:
    """The sweeps in which chains forget their state, and the memory that is left after them.

    Memory is the correlation of the hidden fields, across chains, before and after. It is measured
    along their three main directions, which tell the modes apart, and the largest is taken.
    """
    noise = Noise(machine.device, rng)
    layer, _ = machine.anneal(_MIXING_CHAINS, _ANNEALING_SWEEPS, noise)
    for sweeps in _PROBE_SWEEPS:
        before = layer @ machine.parameters[:, :-1]
        layer = machine.run(layer, sweeps, noise)
        after = layer @ machine.parameters[:, :-1]
        before, after = before - before.mean(dim=0), after - after.mean(dim=0)
        main = torch.linalg.svd(before, full_matrices=False).Vh[:3].T
        memory = float(torch.cosine_similarity(before @ main, after @ main, dim=0).max())
        if memory < MAX_MEMORY:
            break
    return sweeps, memory


def draw(machine: Machine, count: int, span: int, rng: np.random.Generator) -> np.ndarray:
    """Rows from chains that start from no data, chain after chain. They forget in `span` sweeps."""
    noise = Noise(machine.device, rng)
    # A chain's rows may be alike, so none may straddle two of the blocks that scoring compares.
    each = 1 if count % BLOCKS else math.gcd(count // BLOCKS, _ROWS_PER_CHAIN)
    layer, _ = machine.anneal(count // each, _ANNEALING_SWEEPS, noise)
    layer = machine.run(layer, _BURN_IN_SPANS * span, noise)
    kept = []
    for _ in range(each):
        layer = machine.run(layer, span // 4, noise)
        kept.append(machine.rows(layer))
    return np.stack(kept, axis=1).reshape(count, machine.n)
