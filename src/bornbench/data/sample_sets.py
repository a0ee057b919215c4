"""dimod's sample sets, as `json.dump(sampleset.to_serializable(), file)` writes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bornbench.data.table import Table
from bornbench.errors import InputError


def is_sample_set(document: Any) -> bool:
    return isinstance(document, dict) and document.get("type") == "SampleSet"


def sample_table(document: dict[str, Any]) -> Table:
    """A column for each variable, named by its label, and then the counts."""
    try:
        names = tuple(map(str, document["variable_labels"]))
        rows = np.array(document["sample_data"]["data"], np.float64, ndmin=2)
        if document.get("sample_packed", True):
            octets = rows.astype("<u4").view(np.uint8)
            rows = np.unpackbits(octets, axis=1, bitorder="little")[:, : len(names)]
        counts = np.array(document["vectors"]["num_occurrences"]["data"], np.float64)
        if rows.shape != (len(counts), len(names)) or not rows.size:
            raise ValueError
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "it is an empty or damaged sample set. Save sampleset.to_serializable() with json.dump."
        ) from None
    table = Table.of_array(np.column_stack([rows, counts]))
    return replace(table, names=(*names, "num_occurrences"))
