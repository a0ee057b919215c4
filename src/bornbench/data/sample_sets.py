"""dimod's sample sets, as `json.dump(sampleset.to_serializable(), file)` writes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bornbench.data.bits import require_size
from bornbench.data.table import Table
from bornbench.errors import InputError

_DAMAGED = "it is an empty or damaged sample set. Save sampleset.to_serializable() with json.dump."


def is_sample_set(document: Any) -> bool:
    return isinstance(document, dict) and document.get("type") == "SampleSet"


def sample_table(document: dict[str, Any]) -> Table:
    """A column for each variable, named by its label, and then the counts."""
    try:
        names = tuple(map(str, document["variable_labels"]))
        is_packed = document.get("sample_packed", True)
        rows = np.array(document["sample_data"]["data"], "<u4" if is_packed else np.float32)
        counts = np.array(document["vectors"]["num_occurrences"]["data"], np.uint64, ndmin=1)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(_DAMAGED) from None
    width = -(-len(names) // 32) if is_packed else len(names)
    if rows.shape != (*counts.shape[:1], width) or counts.ndim != 1 or not rows.size:
        raise InputError(_DAMAGED)
    require_size(len(rows), len(names))
    if is_packed:
        rows = np.unpackbits(rows.view(np.uint8), axis=1, count=len(names), bitorder="little")
    table = Table.of_array(np.column_stack([rows, counts.astype(np.min_scalar_type(counts.max()))]))
    return replace(table, names=(*names, "num_occurrences"))
