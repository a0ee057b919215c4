"""What a verdict assumes of the quantum device."""

import math

from bornbench.reports.runs import Run, as_number, finished, mean_of
from bornbench.reports.verdict.problems import Contender
from bornbench.reports.verdict.words import rounded

_ERRORS = ("qpu.two_qubit_error", "qpu.one_qubit_error", "qpu.readout_error")
_MANY_GATES = 10
# The devices' defaults. Importing them would load Numba for every report.
USUAL_CALIBRATED = {"binding_time": 0, "error_scale": 1, "time_scale": 1, "shot_delay": None}
USUAL_IDEAL = {
    **{"binding_time": 0, "layer_time": 84e-9, "readout_time": 1.56e-6, "reset_time": 1e-6},
    **{"shot_delay": 0, "two_qubit_error": 0, "one_qubit_error": 0, "readout_error": 0},
}


def describe(contender: Contender) -> dict[str, str | bool | None]:
    """`device` is None for draws that were measured, and `noise` says where any came from."""
    run = _some_run(contender)
    if "qpu" not in run.params and not run.simulated:
        return {
            "device": None,
            "calibrated": False,
            "noise": "real",
            "bound": False,
            "changes": None,
        }
    device, backend = run.params.get("qpu", "ideal"), run.params.get("backend", "native")
    has_errors = device != "ideal" or any(map(as_number, run.settings(_ERRORS)))
    noise = "simulated" if backend == "aer_noisy" or (backend == "qpu" and has_errors) else "none"
    if backend == "qiskit" and not run.metrics.get("device_noiseless"):
        noise = "the back end's"
    is_target = bool(run.metrics.get("device_is_target"))
    return {
        "device": "the back end's target" if is_target else run.params.get("qpu.name", device),
        "calibrated": is_target or device != "ideal",
        "noise": noise,
        "bound": bool(mean_of(contender.runs.values(), "device_bound")),
        "changes": _changes(run),
    }


def where(contender: Contender) -> str:
    """A few words to follow its name."""
    facts = describe(contender)
    if _is_on_our_clock(_some_run(contender)):
        return " by this machine's clock"
    if not facts["device"]:
        return ""
    changes = f", changed by {facts['changes']}" if facts["changes"] else ""
    if not facts["calibrated"]:
        return f" on an ideal{', noise-free' if facts['noise'] == 'none' else ''} device{changes}"
    noise = "without" if facts["noise"] == "none" else "with"
    return f" on a calibrated device ({facts['device']}) {noise} its noise{changes}"


def assumptions(contender: Contender) -> str:
    """The same in full, as sentences."""
    facts, run = describe(contender), _some_run(contender)
    if _is_on_our_clock(run):
        return f"No device's time is known for {contender.name}, so this machine's clock stands in."
    if not facts["device"]:
        return f"The draws of {contender.name} are taken to be a quantum device's, as they stand."
    noise = {
        "none": "No noise was simulated, so a real device would do worse",
        "simulated": "Noise was simulated, without crosstalk, drift or idle decay",
    }.get(str(facts["noise"]), "Any noise is the back end's own")
    if not run.is_sampler:
        return f"{noise}. Quality is compared, and not time."
    device = (
        f"from the calibration of {facts['device']}"
        if facts["calibrated"]
        else "for an ideal device, with all qubits connected"
    )
    device += f", changed by {facts['changes']}" if facts["changes"] else ""
    omitted = {"circuit": "the making of the circuit"}.get(contender.choice)
    omitted = f"queues, and {omitted or 'any classical work between shots'}"
    bound = " The circuits were too long to route, which flatters it." if facts["bound"] else ""
    return f"Quantum times are computed {device}, and leave out {omitted}. {noise}.{bound}"


def cleaner(contender: Contender) -> str:
    """How low errors must be for half of the shots to see none."""
    runs = contender.runs.values()
    chance, gates = mean_of(runs, "error_free_chance"), mean_of(runs, "two_qubit_gates")
    if chance is not None and 0 < chance < 0.5:
        share = f"Only {rounded(100 * chance)}%" if chance >= 1e-4 else "Under 0.01%"
        return (
            f"{share} of its shots would see no error. For half to, the "
            f"device's errors would have to be {rounded(-math.log2(chance))} times lower."
        )
    if gates and gates >= _MANY_GATES and chance in (0, 1):
        return (
            f"A shot has {gates:,.0f} two-qubit gates. For half of the shots to see no error, each "
            f"gate could fail only once in {rounded(1 / -math.expm1(-math.log(2) / gates))}."
        )
    return ""


def _changes(run: Run) -> str | None:
    """The device's keys that are not at their defaults."""
    usual = USUAL_CALIBRATED if "qpu.name" in run.params else USUAL_IDEAL
    changed = [
        f"qpu.{key}={value}"
        for key, default in usual.items()
        if as_number(value := run.params.get(f"qpu.{key}", "")) not in (None, default)
    ]
    return " and ".join(changed) or None


def _is_on_our_clock(run: Run) -> bool:
    """As a sampler is that the user put on the quantum side, and that reports no circuits."""
    is_timed = run.is_sampler and not run.error and run.params.get("sampler") != "file"
    return is_timed and not run.simulated and "device_seconds" not in run.metrics


def _some_run(contender: Contender) -> Run:
    runs = list(contender.runs.values())
    return (finished(runs) or runs)[0]
