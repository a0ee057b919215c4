"""Counts and shots as JSON, the way Qiskit writes them."""

import json
import re
from typing import Any

import numpy as np

from bornbench.data.bits import Bits, require_size
from bornbench.data.columns import Reading
from bornbench.data.setting_names import full_key
from bornbench.data.table import require_columns
from bornbench.errors import InputError

MAX_JSON_BYTES = 2**28
_HEX = re.compile(r"0x[\da-f]+", re.IGNORECASE)


def read_outcomes(document: Any, width: int | None = None) -> Reading:
    """The bits as written, so with qubit 0 last. `width` is for hexadecimal keys."""
    outcomes, slots = _unwrapped(document)
    keys = list(outcomes)
    counts = _counts(outcomes) if isinstance(outcomes, dict) else None
    said = []
    if keys[0][:2].lower() == "0x":
        if not (width or slots):
            said.append(
                f"hexadecimal keys as wide as the largest ({full_key('width')} says otherwise)"
            )
        keys = _from_hex(keys, width or slots)
    bits = Bits.counted(_rows(keys), counts)
    counted = counts is not None
    return Reading(
        bits, said, from_strings=True, order="right", counted=counted, width_guessed=bool(said)
    )


def rows_as_text(content: bytes) -> bytes:
    """A JSON list of rows as CSV, so that it is read and refused like any other table."""
    rows = parse_json(content)
    for number, row in enumerate(rows, 1):
        if not (row and isinstance(row, list)):
            raise InputError(f"row {number} is not a list of bits, as row 1 is. Correct it.")
    return "\n".join(json.dumps(row, separators=(",", ":"))[1:-1] for row in rows).encode()


def parse_json(content: bytes) -> Any:
    if len(content) > MAX_JSON_BYTES:
        raise InputError(f"it is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
    if b'"' not in content:  # as print(counts) writes it
        content = content.replace(b"'", b'"')
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise InputError(f"it is not valid JSON: {error}. Write it with json.dump.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        repeated = next(key for key, _ in pairs if found.pop(key, pairs) is pairs)
        raise ValueError(f"the key {repeated[:40]!r} appears twice")
    return found


def _unwrapped(node: Any) -> tuple[dict[str, Any] | list[str], int | None]:
    """The outcomes, and the number of bits if a `Result.to_dict()` states it."""
    slots = None
    while node and isinstance(node, dict | list):
        if isinstance(node, dict):
            if isinstance(header := node.get("header"), dict):
                slots = header.get("memory_slots")
            inner = next((key for key in ("results", "data", "counts") if key in node), None)
            if inner is None:
                return node, slots if isinstance(slots, int) else None
            node = node[inner]
        elif set(map(type, node)) == {str}:
            return node, None
        elif len(node) == 1:
            node = node[0]
        elif isinstance(node[0], dict):
            raise InputError(f"it holds {len(node)} results. Save one circuit's counts in a file.")
        else:
            break
    raise InputError('it holds neither counts, as in {"01": 5}, nor a list of strings or rows.')


def _counts(outcomes: dict[str, Any]) -> np.ndarray:
    for row, (key, count) in enumerate(outcomes.items(), 1):
        if type(count) not in (int, float) or not 0 <= count < 2**53 or count % 1:
            raise InputError(
                f"row {row}, key {key[:40]!r}: {str(count)[:40]!r} is not a count. Give whole "
                "numbers of shots, without quotes, and not probabilities."
            )
    return np.array(list(outcomes.values()), np.int64)


def _from_hex(keys: list[str], width: int | None) -> list[str]:
    for row, key in enumerate(keys, 1):
        if not _HEX.fullmatch(key):
            raise InputError(f"row {row}: {key[:40]!r} is not hexadecimal, as row 1 is.")
    states = [int(key, 16) for key in keys]
    needed = max(1, max(states).bit_length())
    if needed > (width := width or needed):
        raise InputError(
            f"{max(states):#x} needs {needed} bits, not {width}. Set {full_key('width')}."
        )
    require_columns(width)
    require_size(len(keys), width)
    return [f"{state:0{width}b}" for state in states]


def _rows(keys: list[str]) -> np.ndarray:
    plain = [key.replace(" ", "") for key in keys]
    n = len(plain[0])
    if not n:
        raise InputError("row 1 is an empty string. Write its bits, or remove it.")
    require_columns(n)
    if len(set(map(len, plain))) > 1:
        row = next(row for row, key in enumerate(plain) if len(key) != n)
        raise InputError(
            f"row {row + 1}: {keys[row][:40]!r} has {len(plain[row])} bits, but row 1 has {n}. "
            "Write every key in binary, with its leading zeros."
        )
    digits = np.frombuffer("".join(plain).encode("ascii", "replace"), np.uint8) - np.uint8(ord("0"))
    if (digits > 1).any():
        row, column = divmod(int(np.argmax(digits > 1)), n)
        raise InputError(
            f"row {row + 1}, column {column + 1}: {plain[row][column]!r} in {keys[row][:40]!r} is "
            "not 0 or 1. Correct or remove it."
        )
    return digits.reshape(len(keys), n)
