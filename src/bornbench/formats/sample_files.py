"""A file of draws or bitstrings, handed to the reader of its kind."""

import codecs
import csv
import json
import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats import containers, qiskit_results, sample_sets
from bornbench.formats.sample_columns import read_columns, read_text, role_of
from bornbench.formats.samples import SampleKeys, SampleTable, bits_of_integers
from bornbench.formats.saved_draws import states_of_arrays
from bornbench.formats.tables import MAX_COLUMNS, TextTable

MAX_JSON_BYTES = 2**28
_JSON = re.compile(rb"\s*(\{|\[\s*[\"'{\[\]]|\[[-+.e\d\s,]+\]\s*$)")
_FORMATS = (
    "These are read: UTF-8 tables and bitstrings; .npy and .npz; and as JSON, counts, "
    "probabilities, lists of bitstrings or rows, Qiskit's Result and SamplerV2 result, dimod's "
    "SampleSet and D-WISC's reads. Any may be in .gz, .bz2, .xz or .zip."
)
# What a document with a missing or mistyped field raises.
_DAMAGED = LookupError, TypeError, ValueError, AttributeError, OverflowError


def read_samples(path: Path, keys: SampleKeys) -> SampleTable:
    """The rows of a file, with variable 0 first and with whole counts."""
    try:
        with path.open("rb") as stream:
            is_archive = stream.read(4) == containers.ZIP
        if is_archive:
            with zipfile.ZipFile(path) as archive:
                table = _from_archive(archive, keys)
        else:
            table = _from_bytes(containers.read_bytes(path), keys)
        if keys.width not in (None, found := table.values.shape[1]):
            raise InputError(f"it has {found} bits a row; {keys.key('width')} is {keys.width}.")
        return table.with_shots(keys).oriented(keys.bit_order)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (*containers.UNREADABLE, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}.") from None


def _from_bytes(content: bytes, keys: SampleKeys) -> SampleTable:
    if content.startswith(containers.NPY):
        return _from_array(containers.read_array(content), keys)
    try:
        start = codecs.getincrementaldecoder("utf-8-sig")().decode(content[:4096])
    except UnicodeDecodeError:
        start = "\0"
    if "\0" in start:
        raise InputError(f"it is of an unknown kind. {_FORMATS}")
    content = content.removeprefix(codecs.BOM_UTF8)
    if not _JSON.match(content):
        return read_text(content, keys)
    if len(content) > MAX_JSON_BYTES:
        raise InputError(f"it is over the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
    if b'"' not in content:  # as print(counts) writes it
        content = re.sub(rb"(?<!\d)(\d+):", rb'"\1":', content.replace(b"'", b'"'))
    try:
        table = _from_json(json.loads(content, object_pairs_hook=_without_repeats), keys)
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"its JSON is damaged ({error!s:.200}). Save it again.") from None
    if table is None:
        raise InputError(f"it is JSON of an unknown kind. {_FORMATS}")
    return table


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {repeated[:40]!r} appears twice. Merge or remove one.")
    return found


def _from_json(document: Any, keys: SampleKeys) -> SampleTable | None:
    if isinstance(document, list) and document and isinstance(document[0], list) and document[0]:
        if isinstance(document[0][0], list):
            return _from_chains([np.array(chain) for chain in document], keys)
        if len(document) > 1 or not isinstance(document[0][0], str):
            rows = (json.dumps(row, separators=(",", ":")).strip("[]") for row in document)
            return read_text("\n".join(rows).encode(), replace(keys, header=False))
    if keys.label_columns or keys.count_column is not None:
        raise InputError(f"{keys.key('count_column')} and label_columns apply only to tables.")
    if isinstance(document, dict) and document.get("type") == "SampleSet":
        return sample_sets.read_serialized(document)
    if isinstance(document, dict) and {"solutions", "variable_ids"} <= document.keys():
        return sample_sets.read_solutions(document)
    return qiskit_results.read_result(document, keys)


def _from_array(array: np.ndarray, keys: SampleKeys) -> SampleTable:
    import pandas as pd

    width = keys.width or 0
    if array.dtype.kind in "SU" and array.shape[1:] in ((), (1,)):
        return read_text("\n".join(array.ravel().astype(str)).encode(), keys)
    if not array.size or array.ndim not in (1, 2, 3) or array.dtype.kind in "SU":
        raise InputError(f"it holds {array.dtype} of shape {array.shape}. Save (shots, bits).")
    if array.dtype == np.uint8 and array.ndim > 1 and array.shape[-1] == -(-width // 8) < width:
        return qiskit_results.read_bit_array(array, width)
    if array.ndim == 1:
        return _from_vector(array, keys)
    if array.ndim == 3:
        return _from_chains(list(array), keys)
    if array.shape[1] > MAX_COLUMNS:
        raise InputError(f"{array.shape[1]:,} columns are over the limit of {MAX_COLUMNS:,}.")
    native = array.astype(array.dtype.newbyteorder("="), order="F")
    cells = pd.DataFrame(native, range(1, len(array) + 1), copy=False)
    head = [" ".join(map(str, row.tolist())) for row in array[:3]]
    try:
        return read_columns(TextTable(cells, None, [], head), keys)
    except InputError as error:
        packed = f" If it is a BitArray's array, set {keys.key('width')}."
        message = re.sub("^line", "row", str(error))
        raise InputError(message + (packed if array.dtype == np.uint8 else "")) from None


def _from_vector(array: np.ndarray, keys: SampleKeys) -> SampleTable:
    """A number for each shot, or a weight for each of the 2^n states."""
    width, whole = len(array).bit_length() - 1, bool((array == np.floor(array)).all())
    complete = len(array) == 2 ** (keys.width or width) > 1
    if complete and whole and keys.width and keys.count_column is None:
        key = keys.key("count_column")
        raise InputError(
            f"it starts {array[:4].tolist()}. If those are the counts of states 0, 1, 2 and so "
            f"on, set {key}=1. If they are shots, set {key}=none."
        )
    if complete and (keys.count_column == 1 or not whole):
        return replace(bits_of_integers(list(range(len(array))), width, keys), counts=array)
    if not whole or not np.isfinite(array).all():
        raise InputError(f"its {len(array):,} numbers are neither shots nor 2^n probabilities.")
    return bits_of_integers(list(map(int, array.tolist())), keys.width, keys)


def _from_chains(chains: list[np.ndarray], keys: SampleKeys) -> SampleTable:
    if not keys.n or not chains or {each.shape[1:] for each in chains} != {chains[0].shape[-1:]}:
        raise InputError(
            "it holds several tables. Save one, reshaped to (shots, bits), or for a sampler, "
            "chains of shape (draws, variables)."
        )
    rows = np.concatenate(chains)
    whole = rows.dtype.kind in "iu" and rows.size and rows.shape[1] == keys.n
    table = SampleTable(rows) if whole else _from_array(rows, keys)
    return replace(table, chains=np.repeat(np.arange(len(chains)), list(map(len, chains))))


def _from_archive(archive: zipfile.ZipFile, keys: SampleKeys) -> SampleTable:
    files, layouts = containers.archived_files(archive), containers.archived_layouts(archive)
    if "[Content_Types].xml" in files or "mimetype" in files:
        raise InputError("it is a spreadsheet or a document. Save it as CSV.")
    containers.require_bytes(sum(files[name].file_size for name in layouts))

    def array(name: str) -> np.ndarray:
        return containers.read_array(containers.read_member(archive, files[name]))

    if keys.n and keys.member is None:
        saved = layouts.keys() - {"labels"}
        if saved == {"packed_states", "n"} or (
            saved == {"states"} and len(layouts["states"][0]) == 3
        ):
            states = states_of_arrays({name: array(name) for name in saved})
            labels = tuple(map(str, array("labels").ravel())) if "labels" in layouts else None
            if labels is not None and len(labels) != states.shape[2]:
                raise InputError("it does not have one label for each variable.")
            table = _from_chains(list(states), keys)
            return replace(table, labels=labels, indices=True)
        if layouts and all(re.fullmatch(r"chain_?\d+", name) for name in files):
            return _from_chains(list(map(array, files)), keys)

    free = {k: v for k, v in layouts.items() if k != keys.count_column and role_of(k) != "count"}
    tables = [k for k, (shape, dtype) in free.items() if shape[1:] or dtype.kind in "SU"]
    tables = [k for k in tables if np.prod(free[k][0][1:]) > 1] or tables or list(free or files)
    chosen = str(keys.member).removesuffix(".npy") if keys.member else tables[0]
    if chosen not in files or (len(tables) > 1 and not keys.member):
        raise InputError(f"choose with {keys.key('member')} from {list(files)!s:.300}.")
    content, keys = containers.read_member(archive, files[chosen]), replace(keys, member=None)
    if counts := _count_array(layouts, chosen, keys):
        table = _from_bytes(content, replace(keys, count_column="none"))
        weights = array(counts).ravel()
        if len(weights) != len(table.values) or weights.dtype.kind not in "iuf":
            raise InputError(f"{len(table.values):,} rows need as many counts in {counts!r}.")
        return replace(table, counts=weights).noting(f"{chosen!r} as bits and {counts!r} as counts")
    table = _from_bytes(content, keys)
    return table.noting(f"its member {chosen!r} alone") if len(files) > 1 else table


def _count_array(layouts: containers.Layouts, chosen: str, keys: SampleKeys) -> str | None:
    if keys.count_column is not None or chosen not in layouts:
        return str(keys.count_column) if keys.count_column in layouts else None
    rows, others = layouts[chosen][0][:1], {k: v[0] for k, v in layouts.items() if k != chosen}
    for role in "count", "probability":
        if len(named := [k for k, shape in others.items() if shape and role_of(k) == role]) == 1:
            return named[0]
    for name, shape in others.items():
        if shape in (rows, (*rows, 1)) and role_of(name) not in ("label", "aside", "bookkeeping"):
            key = keys.key("count_column")
            raise InputError(f"is the array {name!r} counts? Set {key}={name}, or {key}=none.")
    return None
