"""An annealer's reads: dimod's sample sets, and the JSON of D-WISC."""

import math
from typing import Any

import numpy as np

from bornbench.errors import InputError
from bornbench.formats.extras import optional_module
from bornbench.formats.samples import SampleTable, require_size


def read_sample_set(sample_set: Any) -> SampleTable:
    """From a `dimod.SampleSet`."""
    record, timing = sample_set.record, sample_set.info.get("timing")
    return _reads(record.sample, record.num_occurrences, sample_set.variables, timing)


def read_serialized(document: dict[str, Any]) -> SampleTable:
    """From `SampleSet.to_serializable()`, with the variables in the order stored."""
    dimod = optional_module("dimod", "dimod", "Sample sets")
    vectors = {name: document["vectors"][name] for name in ("energy", "num_occurrences")}
    for array in document["sample_data"], *vectors.values():
        if np.dtype(array["data_type"]).kind not in "biuf":
            raise InputError("its sample set holds something other than numbers.")
    labels = list(dimod.variables.iter_deserialize_variables(document["variable_labels"]))
    require_size(len(document["sample_data"]["data"]), len(labels))
    # dimod sorts the variables by label, so it is given their positions.
    plain = {"variable_labels": range(len(labels)), "info": {}, "sample_type": "int8"}
    record = dimod.SampleSet.from_serializable(document | plain | {"vectors": vectors}).record
    return _reads(record.sample, record.num_occurrences, labels, document["info"].get("timing"))


def read_solutions(document: dict[str, Any]) -> SampleTable:
    """From the reads of a bqpjson model, as D-WISC collects them."""
    rows = np.array([each["solution"] for each in document["solutions"]])
    counts = np.array([each["num_occurrences"] for each in document["solutions"]], float)
    return _reads(rows, counts, document["variable_ids"], document.get("timing"))


def _reads(rows: np.ndarray, counts: np.ndarray, labels: Any, timing: Any) -> SampleTable:
    if not rows.size or rows.shape != (len(counts), len(labels)):
        raise InputError("it has no reads, or they do not have one value for each variable.")
    if rows.dtype.kind not in "biu" and (rows % 1 != 0).any():
        raise InputError("its reads are not whole numbers.")
    timing = timing if isinstance(timing, dict) else {}
    if "qpu_sampling_time" in timing:  # in microseconds
        seconds = timing["qpu_sampling_time"] / 1e6
        setup = timing.get("qpu_programming_time", 0) / 1e6
    else:
        seconds, setup = (timing.get(f"{key}_ns", 0) / 1e9 for key in ("sampling", "preprocessing"))
    timed = 0 < seconds < math.inf and setup >= 0
    return SampleTable(
        rows.astype(int) if rows.dtype.kind == "f" else rows,
        counts,
        tuple(map(str, labels)),
        seconds=seconds if timed else None,
        setup_seconds=setup if timed else None,
    )
