"""Models given by `model.path`, and the record of what a saved model was trained on.

The record is a few more arrays in `model.npz`, with a hash of each row. It hides nothing: the
hash of a narrow row can be undone.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.data.bits import Bits, BitSource
from bornbench.errors import InputError, counted
from bornbench.generators.base import Generator, Reusable, Trained
from bornbench.generators.file import GeneratedFile
from bornbench.generators.saved import read_arrays

_RECORD = "record", "seen_hashes", "seen_counts"
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


def is_given(model: Generator) -> bool:
    """Whether the model comes from a file, and is not to be trained."""
    return isinstance(model, GeneratedFile | Reusable) and model.path is not None


def given_model(
    model: Any, source: BitSource, train: Bits, validation: Bits, test: Bits
) -> Trained:
    """Read the model at `model.path`, if it suits these parts of the source's shots.

    Where nothing shows that it has not seen the test shots, it has the metric `split_unknown`.

    Raises:
        InputError: If it is of another kind or width, or was trained on test shots.
    """
    if not isinstance(model, GeneratedFile):
        return _reused(model, Path(model.path).expanduser(), Bits.joined(train, validation), test)
    draws = model.read(train, getattr(source, "column_names", lambda: None)())
    if getattr(source, "test_path", None):
        return draws
    return _unchecked(
        draws,
        "The test shots were split from the data here. If the generator was trained on them too, "
        "its scores flatter it: give shots that it has not seen as data.test_path.",
    )


def saved_artifacts(
    model: Generator, trained: Trained, train: Bits, validation: Bits
) -> Mapping[str, str | Mapping[str, np.ndarray]]:
    """The model's own, with the record in `model.npz`. A reused model keeps the record it had."""
    artifacts = dict(trained.artifacts())
    arrays = artifacts.get("model.npz")
    if not (isinstance(model, Reusable) and isinstance(arrays, Mapping)):
        return artifacts
    if model.path is not None:
        return artifacts | {"model.npz": {**arrays, **_record_in(Path(model.path).expanduser())}}
    facts = {
        "kind": model.trained_class.__name__,
        "n": train.n,
        "metrics": {name: float(value) for name, value in trained.metrics.items()},
        "converged": bool(trained.converged),
        "untrained": bool(trained.untrained),
    }
    seen = Bits.joined(train, validation).distinct()
    record = np.array(json.dumps(facts)), _hashes(seen), seen.counts
    return artifacts | {"model.npz": {**arrays, **dict(zip(_RECORD, record, strict=True))}}


def _reused(model: Reusable, path: Path, known: Bits, test: Bits) -> Trained:
    if not path.is_file():
        raise InputError(f"There is no file {path.absolute()}. Check model.path.")
    note = f"The model was read from {path.name}, so its training keys had no effect."
    if not (record := _record_in(path)):
        trained = replace(model.load(path), notes=[note])
        _require_width(path, _width_of(trained, path), known.n)
        return _unchecked(
            trained,
            f"{path.name} does not record its training rows, so it may have seen the test shots "
            "and is not ranked. The model.npz of a run of this release does.",
        )
    try:
        facts = json.loads(str(record["record"]))
        kind, n = facts["kind"], facts["n"]
        kept = {key: facts[key] for key in ("metrics", "converged", "untrained")}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Give the model.npz that a run saved.") from None
    if kind != (wanted := model.trained_class.__name__):
        raise InputError(
            f"{path} holds a {kind}, but this model needs a {wanted}. "
            "Set model= as in the run that saved it."
        )
    _require_width(path, n, known.n)
    _require_unseen(path, record["seen_hashes"], record["seen_counts"], known.distinct(), test)
    return replace(model.load(path), notes=[note], **kept)


def _record_in(path: Path) -> dict[str, np.ndarray]:
    """Empty for a file that was saved without one."""
    found = read_arrays(path, **dict.fromkeys(_RECORD, np.empty(0)))
    return found if all(array.size for array in found.values()) else {}


def _width_of(trained: Trained, path: Path) -> int:
    if (n := read_arrays(path, n=np.empty(0))["n"]).size == 1:  # a circuit may not be drawn from
        return int(n.item())
    return np.shape(trained.draw(1, np.random.default_rng(0)))[-1]


def _require_width(path: Path, width: int, n: int) -> None:
    if width != n:
        raise InputError(
            f"{path} is a model of {counted(width, 'bit')}, but the data has {n}. "
            "Give the data that it was trained on."
        )


def _require_unseen(
    path: Path, hashes: np.ndarray, counts: np.ndarray, known: Bits, test: Bits
) -> None:
    """Narrow rows recur by chance, so a test row counts only if the model saw it more often than
    the present training and validation shots account for."""
    accounted = dict(zip(_hashes(known).tolist(), known.counts.tolist(), strict=True))
    surplus = counts > np.array([accounted.get(each, 0) for each in hashes.tolist()])
    if leaked := int(test.counts[np.isin(_hashes(test), hashes[surplus])].sum()):
        raise InputError(
            f"{path} was trained on another split, and on rows that {leaked:,} of the "
            f"{test.total:,} test shots equal. Use the data, seed and shares of the run that saved "
            "it. To test it on new shots, keep its data.path and give them as data.test_path."
        )


def _unchecked(trained: Trained, note: str) -> Trained:
    metrics = {**trained.metrics, "split_unknown": 1}
    return replace(trained, metrics=metrics, notes=[*trained.notes, note])


def _hashes(bits: Bits) -> np.ndarray:
    """64 bits for each row. Saved models hold these, so the function must not change."""
    hashes = np.zeros(len(bits.rows), np.uint64)
    for word in bits.packed().T:
        hashes ^= word
        for mixer in _MIXERS:
            hashes = (hashes ^ hashes >> np.uint64(31)) * mixer
    return hashes
