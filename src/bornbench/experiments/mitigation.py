"""A noisy run's distances from the truth, with and without mitigation, beside uniform bits'."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from bornbench.backends import CircuitUse, Qpu, device_cost
from bornbench.circuits.circuit import Circuit, Gate
from bornbench.errors import InputError
from bornbench.metrics.distances import fidelity, total_variation
from bornbench.metrics.evidence import Evidence
from bornbench.metrics.readout import MAX_CORRECTED_BITS, corrected_distances, corrected_marginals
from bornbench.metrics.scoring import Score
from bornbench.metrics.truth import Truth, distances
from bornbench.mrf.enumeration import FreeStates
from bornbench.progress import listening

if TYPE_CHECKING:
    from bornbench.backends import Backend
    from bornbench.backends.mitigating import Mitigating

_SCORES = ("fidelity", "tv", "marginal_max_error")


@dataclass
class NoiseReport:
    """Metrics and notes to add to a run's. Calibration makes no draws, so it is set-up."""

    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def added_to(self, metrics: Mapping[str, float]) -> dict[str, float]:
        merged = {**metrics, **self.metrics}
        if "device_setup_seconds" in merged:
            merged["device_setup_seconds"] += self.metrics.get("device_calibration_seconds", 0)
        return merged


def is_mitigated(backend: Backend | None) -> TypeGuard[Mitigating]:
    """Whether the user asked for mitigation."""
    return backend is not None and backend.mitigates


def noise_headline(backend: Backend | None) -> tuple[str, ...]:
    """The fidelities that a run on this back end shows side by side."""
    if not (backend and backend.is_noisy):
        return ()
    if is_mitigated(backend):
        return "fidelity_unmitigated", "fidelity_mitigated", "fidelity_uniform"
    return "fidelity", "fidelity_uniform"


def uniform_scores(backend: Backend, target: np.ndarray) -> dict[str, float]:
    """What a noisy back end's distribution must beat."""
    if not backend.is_noisy:
        return {}
    flat = np.full(len(target), 1 / len(target))
    return {"fidelity_uniform": fidelity(flat, target), "tv_uniform": total_variation(flat, target)}


def noise_report(
    backend: Backend | None,
    score: Score,
    use: CircuitUse | None,
    draw_on: Callable[[Backend], np.ndarray],
    qpu: Qpu,
    rng: np.random.Generator,
) -> NoiseReport:
    """Score a noisy run with and without its mitigation. Its ESS and verdict stay as they are.

    Args:
        backend: Where the run's circuits ran.
        score: Of its draws.
        use: The circuit whose shots are the draws; None for a chain.
        draw_on: Draws again on another back end, from the same seed: the control of twirling.
        qpu: Prices the calibration.
        rng: For the calibration and the floors.
    """
    report, truth, model = NoiseReport(), score.truth, score.evidence.model
    if not (backend and backend.is_noisy and truth):
        return report
    free, count = model.free_variables, score.evidence.count
    ones = rng.binomial(count, 0.5, len(free)) / count
    report.metrics["marginal_max_error_uniform"] = _marginal_error(ones, free, truth)
    if not is_mitigated(backend):
        return report
    mitigated = {name: score.metrics[name] for name in _SCORES if name in score.metrics}
    plain = dict(mitigated)
    if backend.twirls:
        try:
            with listening(None):
                states = draw_on(replace(backend, mitigation=False))
            plain = distances(Evidence(model, states, rng, ordered=False), truth)
            note = "*_unmitigated are of a second run that is not, and is not in device_seconds."
        except (InputError, RuntimeError) as error:  # the first run may have been paid for
            plain, note = {}, f"A second run, without twirling, failed. {error}"
        report.notes.append(f"The draws are twirled. {note}")
    if backend.corrects_readout:
        try:
            mitigated |= _corrected(backend, score.evidence, truth, use, qpu, rng, report)
        except InputError as error:
            report.notes.append(f"Readout is not mitigated. {error}")
    report.metrics |= {f"{name}_mitigated": value for name, value in mitigated.items()}
    report.metrics |= {f"{name}_unmitigated": plain[name] for name in mitigated if name in plain}
    return report


def _corrected(
    backend: Mitigating,
    evidence: Evidence,
    truth: Truth,
    use: CircuitUse | None,
    qpu: Qpu,
    rng: np.random.Generator,
    report: NoiseReport,
) -> dict[str, float]:
    model, free = evidence.model, evidence.model.free_variables
    if not (use and isinstance(circuit := use.made(), Circuit)):
        raise InputError("It corrects a histogram of shots, and these draws are not shots.")
    qubits = use.read_from or {variable: variable for variable in range(circuit.n)}
    rates = backend.calibrate(circuit, rng)[[qubits[variable] for variable in free]]
    rates = rates[:, ::-1] if use.flipped else rates
    flips = Circuit(circuit.n, [Gate("x", (qubit,)) for qubit in range(circuit.n)])
    cost = device_cost([CircuitUse(flips, 2 * backend.calibration_shots, bindings=2)], qpu, backend)
    if "device_seconds" in cost.metrics:
        report.metrics["device_calibration_seconds"] = cost.metrics["device_seconds"]
    ones = corrected_marginals(evidence.states[..., free].mean(axis=(0, 1)), rates)
    found = {"marginal_max_error": _marginal_error(ones, free, truth)}
    if (table := truth.probabilities) is None:
        return found
    if len(free) > MAX_CORRECTED_BITS:
        report.notes.append(f"Past {MAX_CORRECTED_BITS} bits only the marginals are corrected.")
        return found
    indices = FreeStates(model).indices(evidence.states).ravel()
    frequencies = np.bincount(indices[indices >= 0], minlength=len(table)) / len(indices)
    return found | corrected_distances(frequencies, rates, table)


def _marginal_error(ones: np.ndarray, free: np.ndarray, truth: Truth) -> float:
    return float(np.abs(ones - (1 - truth.marginals[free, 0])).max(initial=0))
