"""What the harness and the reports must agree on to tell whether two runs had the same code."""

import hashlib
import json
from typing import Any

# The libraries whose version can change a number.
NUMERICAL = [
    *("numpy", "scipy", "numba", "networkx", "torch"),
    *("qiskit", "qiskit-aer", "qiskit-ibm-runtime", "quimb", "bluequbit"),
]


def digest(value: Any) -> str:
    """The SHA-256 of a value's JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_ours(name: str) -> bool:
    """Whether a dotted name, or a module's name, lies in bornbench."""
    return name.replace("/", ".").partition(".")[0] == "bornbench"
