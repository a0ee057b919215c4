"""Qiskit's counts, shots and results, as objects or as saved JSON.

`RuntimeDecoder` calls the classes that a file names, so only a result's arrays are taken out.
"""

import base64
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats import containers
from bornbench.formats.samples import (
    SampleKeys,
    SampleTable,
    bits_of_bytes,
    bits_of_integers,
    bits_of_strings,
    refuse_unpadded,
)

_WRAPPERS = "__value__", "pub_results", "results", "data", "counts", "quasi_dists"
_OUTCOME = re.compile(r"0x[\da-f]+|0b[01]+|[\d ]*", re.IGNORECASE)


def read_outcomes(outcomes: Mapping[Any, Any] | Sequence[Any], keys: SampleKeys) -> SampleTable:
    """Counts, probabilities or a list of shots. Outcomes are bitstrings or numbers."""
    texts = list(map(str, outcomes))
    if not texts:
        raise InputError("it has no outcomes.")
    if texts[0][:2].lower() in ("0x", "0b"):
        table = bits_of_integers([int(each, 0) for each in texts], keys.width or keys.n, keys)
    elif not isinstance(next(iter(outcomes)), str) or _are_decimal(texts, keys.width):
        if isinstance(next(iter(outcomes)), str):
            refuse_unpadded(map(int, texts))
        table = bits_of_integers(list(map(int, texts)), keys.width, keys)
    else:
        table = SampleTable(bits_of_strings(texts), order="right", indices=True)
    if not isinstance(outcomes, Mapping):
        return table
    for outcome, count in outcomes.items():
        if isinstance(count, bool) or not isinstance(count, Real):
            raise InputError(f"{str(outcome)[:40]!r} has {count!r:.40}, which is not a count.")
    return replace(table, counts=np.array(list(outcomes.values()), float))


def read_bit_array(array: np.ndarray, width: int) -> SampleTable:
    """The `array` and `num_bits` of a `BitArray`."""
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[-1] != -(-width // 8) or width < 1:
        raise InputError(f"{array.dtype} of shape {array.shape} is no BitArray of {width} bits.")
    if np.prod(array.shape[:-2]) != 1:
        raise InputError(
            f"it holds shots for {array.shape[:-2]} sets of parameters. Give those of one."
        )
    return replace(bits_of_bytes(array.reshape(array.shape[-2:]), width), independent=True)


def read_result(document: Any, keys: SampleKeys) -> SampleTable | None:
    """A SamplerV2 result as `RuntimeEncoder` saves it, `Result.to_dict()`, or plain outcomes.

    None if the document is none of these. `member` is a circuit's number, a register, or `2/meas`.
    """
    choices = [] if keys.member is None else str(keys.member).split("/")
    node = document
    while node and isinstance(node, dict | list):
        if isinstance(node, list):
            if set(map(type, node)) in ({str}, {int}):
                return read_outcomes(node, keys)
            number = int(choices[0]) if choices and choices[0].isdecimal() else 0
            if len(node) > 1 and not isinstance(node[0], dict):
                return None
            if len(node) > 1 and not 1 <= number <= len(node):
                raise InputError(
                    f"it holds {len(node)} results. Choose one, as in {keys.key('member')}=1."
                )
            node = node[number - 1]
        elif "field_names" in node:
            return _registers(node, [each for each in choices if not each.isdecimal()], keys)
        elif "num_bits" in node:
            return read_bit_array(_decoded(node["array"]["__value__"]), node["num_bits"])
        elif inner := [key for key in _WRAPPERS if key in node]:
            if isinstance(header := node.get("header"), dict):
                keys = replace(keys, width=keys.width or header.get("memory_slots"))
            node = node[inner[0]]
        else:
            return read_outcomes(node, keys) if _OUTCOME.fullmatch(next(iter(node))) else None
    return None


def _are_decimal(texts: list[str], width: int | None) -> bool:
    """Bitstrings have one length, which is the width if that is given."""
    if not all(re.fullmatch(r"0|[1-9]\d*", each) for each in texts):
        return False
    lengths = set(map(len, texts))
    return lengths != {width or len(texts[0])} or any(each.strip("01") for each in texts)


def _registers(data: dict[str, Any], chosen: list[str], keys: SampleKeys) -> SampleTable | None:
    """Joined as `join_data` does: the first register has the lowest bits."""
    names = chosen or data["field_names"]
    if set(names) - set(data["fields"]):
        raise InputError(f"choose {keys.key('member')} from {data['field_names']!s:.300}.")
    fields = [data["fields"][name] for name in names]
    if not all(isinstance(each, dict) and each.get("__type__") == "BitArray" for each in fields):
        return None
    parts, size = [], 0
    for each in fields[::-1]:
        array = _decoded(each["__value__"]["array"]["__value__"])
        containers.require_bytes(size := size + 8 * array.size)
        parts.append(read_bit_array(array, each["__value__"]["num_bits"]))
    joined = replace(parts[0], values=np.hstack([each.values for each in parts]))
    return joined.noting(f"the register {', then '.join(names):.200}")


def _decoded(text: str) -> np.ndarray:
    content = zlib.decompressobj().decompress(base64.b64decode(text), containers.MAX_BYTES + 1)
    containers.require_bytes(len(content))
    return containers.read_array(content)
