"""Users' circuits, in OpenQASM 2 or 3 or in QPY, read by Qiskit."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from bornbench.errors import InputError
from bornbench.formats.containers import UNREADABLE, read_bytes, read_start

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

MAX_PROGRAM_BYTES = 2**26
MAX_DECLARED_BITS = 10_000
_HEADER_BYTES = 2**16
_QPY = b"QISKIT"
_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_REGISTERS = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)\s*\]")


def read_program(path: Path) -> QuantumCircuit:
    """The one circuit in a file, whose format shows in its contents. It may be compressed."""
    content = read_bytes(path)
    if len(content) > MAX_PROGRAM_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_PROGRAM_BYTES >> 20} MiB for a circuit."
        )
    try:
        programs = _from_qpy(content) if content.startswith(_QPY) else [_from_qasm(content)]
    except Exception as error:  # each parser has errors of its own, and some have no text
        reason = str(error).strip("'\"") or "its syntax is wrong"
        raise InputError(f"Cannot read {path} as OpenQASM or QPY: {reason}") from None
    if len(programs) != 1:
        raise InputError(f"{path} holds {len(programs)} circuits. Save one to a file.")
    return programs[0].copy()


def is_program(path: Path) -> bool:
    """Whether the file starts as OpenQASM or QPY does."""
    try:
        start = read_start(path, _HEADER_BYTES)
    except UNREADABLE:
        return False
    code = _COMMENTS.sub("", start.decode("utf-8-sig", errors="replace"))
    return start.startswith(_QPY) or code.lstrip().startswith("OPENQASM")


def operation_names(program: QuantumCircuit) -> Iterator[str]:
    """Of its operations, and of those that define any that are not standard gates."""
    for instruction in program.data:
        yield instruction.name
        if not instruction.is_standard_gate() and (
            definition := getattr(instruction.operation, "definition", None)
        ):
            yield from operation_names(definition)


def _from_qpy(content: bytes) -> list[QuantumCircuit]:
    from qiskit import qpy

    return qpy.load(io.BytesIO(content))


@lru_cache(maxsize=4)  # a command reads a file to check it, and again in each job
def _from_qasm(content: bytes) -> QuantumCircuit:
    from qiskit import qasm2, qasm3

    text = content.decode("utf-8-sig", errors="replace")
    code = _COMMENTS.sub("", text)
    if not (version := re.match(r"\s*OPENQASM\s+([23])", code)):
        raise InputError("it must start with 'OPENQASM 2.0;' or 'OPENQASM 3.0;', in UTF-8.")
    if sum(map(int, _REGISTERS.findall(code))) > MAX_DECLARED_BITS:
        raise InputError(f"it declares over {MAX_DECLARED_BITS:,} bits and qubits.")
    if version[1] == "3":
        return qasm3.loads(text)
    # No other file is included, since a run's identity would not cover it.
    return qasm2.loads(text, include_path=(), custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
