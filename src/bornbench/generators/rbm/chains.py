"""Draws and log Z for an RBM too wide to enumerate. Importing this module imports torch."""

import numpy as np
import torch

from bornbench.categorical import Categorical
from bornbench.data.bits import Bits
from bornbench.generators.rbm.bracket import CHAINS, log_mean
from bornbench.generators.rbm.machine import Machine, Noise

MAX_MEMORY = 0.15
_MIXING_CHAINS = 256
_CHAINS_AT_ONCE = 512
_ANNEALING_SWEEPS = 200
_SHORTEST_SPAN, _USUAL_LONGEST_SPAN, _LONGEST_SPAN = 64, 2048, 8192
_WEIGHT_SWEEPS = 2**26  # a machine with few weights is given a longer span to mix in
_BURN_IN_SPANS = 2


def log_z(machine: Machine, rng: np.random.Generator) -> tuple[float, float]:
    """An estimate by annealed importance sampling, and its rough standard error."""
    noise = Noise(machine.device, rng)
    return log_mean(machine.anneal(CHAINS, _ANNEALING_SWEEPS, noise)[1])


def settled(machine: Machine, data: Bits, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """The ends of a few chains that start from the data."""
    layer = machine.layer(data.rows[Categorical(data.counts).draw(CHAINS, rng)])
    return machine.rows(machine.run(layer, sweeps, Noise(machine.device, rng)))


def mixing(
    machine: Machine, rng: np.random.Generator, data: Bits | None = None
) -> tuple[int, float]:
    """The sweeps in which chains forget their state, and the memory that is left after them.

    Memory is the correlation of the hidden fields, across chains, before and after. It is measured
    along their three main directions, which tell the modes apart, and the largest is taken. As
    many chains again start from `data`, so that a mode which annealing misses shows as memory too.
    """
    noise = Noise(machine.device, rng)
    layer, _ = machine.anneal(_MIXING_CHAINS, _ANNEALING_SWEEPS, noise)
    if data is not None:
        rows = data.rows[Categorical(data.counts).draw(_MIXING_CHAINS, rng)]
        layer = torch.cat([layer, machine.layer(rows)])
    affordable = min(_LONGEST_SPAN, _WEIGHT_SWEEPS // (machine.n * machine.hidden))
    longest, sweeps = max(_USUAL_LONGEST_SPAN, affordable), _SHORTEST_SPAN
    while True:
        before = layer @ machine.parameters[:, :-1]
        layer = machine.run(layer, sweeps, noise)
        after = layer @ machine.parameters[:, :-1]
        before, after = before - before.mean(dim=0), after - after.mean(dim=0)
        main = torch.linalg.svd(before, full_matrices=False).Vh[:3].T
        if data is not None:  # and the direction that parts the two kinds of chain
            main = torch.column_stack([main, before[_MIXING_CHAINS:].mean(dim=0)])
        memory = float(torch.cosine_similarity(before @ main, after @ main, dim=0).max())
        # Memory falls no faster than exponentially, so a stuck chain need not be run to the end.
        if memory < MAX_MEMORY or 2 * sweeps > longest or memory ** (longest / sweeps) > 0.5:
            return sweeps, memory
        sweeps *= 2


def draw(machine: Machine, count: int, span: int, rng: np.random.Generator) -> np.ndarray:
    """Independent rows, one from each chain. Chains see no data, and forget in `span` sweeps."""
    noise = Noise(machine.device, rng)
    rows = []
    for start in range(0, count, _CHAINS_AT_ONCE):
        layer, _ = machine.anneal(min(_CHAINS_AT_ONCE, count - start), _ANNEALING_SWEEPS, noise)
        rows.append(machine.rows(machine.run(layer, _BURN_IN_SPANS * span, noise)))
    return np.concatenate(rows)
