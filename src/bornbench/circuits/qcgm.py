"""The circuit of a quantum graphical model (Piatkowski and Zoufal, arXiv:2206.00398)."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from bornbench.circuits.circuit import Circuit, Gate
from bornbench.mrf.model import MRF, Factor
from bornbench.walsh import walsh_hadamard

_ROUNDING = 1e-14  # a smaller angle is what is left of a zero


class QcgmCircuit(NamedTuple):
    """A circuit whose shots are exact draws, if every column but the variables' reads 0.

    Args:
        circuit: The gates.
        variables: The qubit of each variable.
    """

    circuit: Circuit
    variables: list[int]


def qcgm_circuit(model: MRF, ancillas: int | None = None) -> QcgmCircuit:
    """Uniform superposition, then an ancilla turned by each factor.

    Args:
        model: A binary MRF with no log weight above 0, as `bornbench.mrf.shifted.shifted` gives.
        ancillas: How many the factors share in turn, by measuring and resetting them. By default
            each has its own.

    Returns:
        The circuit, in which a factor of k variables takes at most 2^k - 1 CX gates.
    """
    factors = _in_layers(model)
    shared = len(factors) if ancillas is None else min(ancillas, len(factors))
    places = np.arange(model.n + shared, dtype=np.float64)
    if shared == len(factors):  # each lies among its variables, which keeps an MPS's bonds small
        places[model.n :] = [np.mean(scope) for scope, _ in factors]
    qubits = places.argsort(kind="stable").argsort().tolist()
    variables, gates = qubits[: model.n], []
    untouched = set(variables)
    for place, (scope, table) in enumerate(factors):
        controls, ancilla = [variables[each] for each in scope], qubits[model.n + place % shared]
        gates += [Gate("h", (qubit,)) for qubit in controls if qubit in untouched]
        untouched.difference_update(controls)
        if place >= shared:
            gates.append(Gate("measure_reset", (ancilla,)))
        gates += _turn(ancilla, controls[::-1], table.ravel())
    gates += [Gate("h", (qubit,)) for qubit in sorted(untouched)]
    return QcgmCircuit(Circuit(len(qubits), gates), variables)


def _in_layers(model: MRF) -> list[Factor]:
    """The factors, in groups that share no variable and so run at once on a device."""
    factors, layers = list(model.factors()), []
    busy: list[set[int]] = [set() for _ in range(model.n)]
    for scope, _ in factors:
        layers.append(next(k for k in count() if not any(k in busy[each] for each in scope)))
        for variable in scope:
            busy[variable].add(layers[-1])
    return [factors[place] for place in np.argsort(layers, kind="stable")]


def _turn(ancilla: int, controls: Sequence[int], log_weights: np.ndarray) -> Iterator[Gate]:
    """Make the ancilla read 0 with chance exp(log_weights[k]) where the controls spell k.

    This is the multiplexed RY of Möttönen et al. (2004), run backwards from |+>. A CX does nothing
    to that state, so the first is left out, as is each rotation by zero.
    """
    angles = 2 * np.arctan2(np.sqrt(-np.expm1(log_weights)), np.exp(log_weights / 2))
    spectrum = walsh_hadamard(angles - np.pi / 2) / len(angles)
    gray = (step ^ step >> 1 for step in reversed(range(len(angles))))
    masks = [mask for mask in gray if not mask or abs(spectrum[mask]) > _ROUNDING]
    spectrum[masks[0]] += np.pi / 2
    for mask, following in zip(masks, [*masks[1:], 0], strict=True):
        yield Gate("ry", (ancilla,), (float(spectrum[mask]),))
        changing = (qubit for bit, qubit in enumerate(controls) if (mask ^ following) >> bit & 1)
        yield from (Gate("cx", (qubit, ancilla)) for qubit in changing)
