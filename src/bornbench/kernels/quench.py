"""Quantum-enhanced MCMC on our own simulator. `circuits.quench` defines the proposal."""

import math
from typing import NamedTuple

import numpy as np

from bornbench.kernels.evolution import evolve_exactly, evolve_trotter, measure
from bornbench.kernels.incidence import Incidence
from bornbench.kernels.jit import helper, kernel
from bornbench.kernels.metropolis import Chains, metropolis_step

GAMMA_RANGE = (0.25, 0.6)
TIME_RANGE = (2.0, 20.0)

_OUTSIDE, _FRONTIER = -1, -2


class Spins(NamedTuple):
    """An Ising energy as lists of neighbours. Spin k is the model's variable `variables[k]`."""

    variables: np.ndarray
    fields: np.ndarray
    offsets: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray


class Group(NamedTuple):
    """The spins that evolve, and their energy in the field of the rest.

    `places` holds each spin's qubit, or -1. `frontier` has room for every spin.
    """

    members: np.ndarray
    variables: np.ndarray
    fields: np.ndarray
    couplings: np.ndarray
    places: np.ndarray
    frontier: np.ndarray


class Register(NamedTuple):
    """A simulator's memory. Qubits beyond the group's fill out its vectors, and are uncoupled."""

    energies: np.ndarray
    state: np.ndarray
    scratch: np.ndarray
    totals: np.ndarray
    bits: np.ndarray


@helper(allocates=False)
def energy_scale(n: int, squares: float) -> float:
    """Layden's alpha, from the sum of the squared fields and couplings."""
    return math.sqrt(n) / math.sqrt(squares) if squares else 0.0


@helper(allocates=False)
def trotter_steps(time: float, step: float) -> int:
    """The whole number of steps that is nearest to a time. Each has the full length."""
    return max(1, int(time / step + 0.5))


@kernel(allocates=False)
def choose_group(spins: Spins, group: Group, rng: np.random.Generator) -> None:
    """Add a uniform neighbour of the group, or any spin if it has none, until it is full.

    The choice does not look at the state, so each group's move is in detailed balance by itself.
    """
    places, frontier, waiting = group.places, group.frontier, 0
    for spin in group.members:
        places[spin] = _OUTSIDE
    for qubit in range(len(group.members)):
        if waiting:
            chosen, waiting = int(rng.random() * waiting), waiting - 1
            spin, frontier[chosen] = frontier[chosen], frontier[waiting]
        else:
            spin = int(rng.random() * len(places))
            while places[spin] != _OUTSIDE:
                spin = int(rng.random() * len(places))
        group.members[qubit], group.variables[qubit] = spin, spins.variables[spin]
        places[spin] = qubit
        for other in spins.neighbours[spins.offsets[spin] : spins.offsets[spin + 1]]:
            if places[other] == _OUTSIDE:
                places[other], frontier[waiting] = _FRONTIER, other
                waiting += 1
    for spin in frontier[:waiting]:
        places[spin] = _OUTSIDE


@kernel(allocates=False)
def condition_group(spins: Spins, group: Group, state: np.ndarray) -> None:
    """Fill in the group's couplings, and its fields given the other spins."""
    group.couplings[:] = 0
    for qubit, spin in enumerate(group.members):
        field = spins.fields[spin]
        for link in range(spins.offsets[spin], spins.offsets[spin + 1]):
            other = spins.neighbours[link]
            if group.places[other] == _OUTSIDE:
                field += spins.weights[link] * (2.0 * state[spins.variables[other]] - 1)
            else:
                group.couplings[qubit, group.places[other]] = spins.weights[link]
        group.fields[qubit] = field


@kernel(allocates=False)
def fill_energies(fields: np.ndarray, couplings: np.ndarray, register: Register) -> None:
    """Tabulate alpha E, doubling the table for each qubit. `couplings` is a symmetric matrix."""
    n, energies, pulls, squares = len(fields), register.energies, register.scratch, 0.0
    for qubit in range(n):
        squares += fields[qubit] ** 2
        for lower in range(qubit):
            squares += couplings[qubit, lower] ** 2
    alpha = energy_scale(n, squares)
    energies[0], qubit = 0, 0
    while 1 << qubit < len(energies):
        pulls[0] = alpha * (fields[qubit] - couplings[qubit, :qubit].sum()) if qubit < n else 0
        for lower in range(qubit):
            rise = np.float32(2 * alpha * couplings[qubit, lower] if qubit < n else 0)
            raised = pulls[1 << lower :]
            for at in range(1 << lower):
                raised[at] = pulls[at] + rise
        raised = energies[1 << qubit :]
        for at in range(1 << qubit):
            raised[at], energies[at] = energies[at] - pulls[at], energies[at] + pulls[at]
        qubit += 1


@kernel()
def evolve(register: Register, start: int, gamma: float, time: float, step: float) -> None:
    """Leave in `register.state` what a proposal measures. A `step` of 0 is exact evolution."""
    energies, state, scratch = register.energies, register.state, register.scratch
    if step:
        steps = trotter_steps(time, step)
        evolve_trotter(energies, start, (1 - gamma) * step, gamma * step, steps, state, scratch)
    else:
        reach = np.float32(0)
        for energy in energies:
            reach = max(reach, abs(energy))
        evolve_exactly(energies, reach, start, (1 - gamma) * time, gamma * time, state, scratch)


@kernel()
def run_quenches(
    graph: Incidence,
    chains: Chains,
    first: int,
    last: int,
    spins: Spins,
    group: Group,
    register: Register,
    trotter_step: float,
    rng: np.random.Generator,
) -> int:
    """Take every chain from step `first` to `last`. Returns the number of moves."""
    variables, bits = group.variables, register.bits
    is_whole, is_stale, moves = len(variables) == len(spins.fields), True, 0
    for chain in range(len(chains.states)):
        state = chains.states[chain]
        for step in range(first, last):
            if not is_whole:
                choose_group(spins, group, rng)
            if is_stale:
                condition_group(spins, group, state)
                fill_energies(group.fields, group.couplings, register)
                is_stale = not is_whole
            start = np.int64(0)
            for qubit, variable in enumerate(variables):
                start |= np.int64(state[variable]) << qubit
            gamma, time = rng.uniform(*GAMMA_RANGE), rng.uniform(*TIME_RANGE)
            evolve(register, start, gamma, time, trotter_step)
            shot = measure(register.state, rng.random(), register.totals)
            for qubit in range(len(bits)):
                bits[qubit] = shot >> qubit & 1
            moves += metropolis_step(graph, chains, chain, step, variables, bits, rng.random())
    return moves
