"""Models given by `model.path`, and the record of what a saved model was trained on.

The record is a few more arrays in `model.npz`, with a hash of each row. It hides nothing: the
hash of a narrow row can be undone.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.data.bits import Bits, BitSource
from bornbench.errors import InputError, counted
from bornbench.generators.base import Reusable, Trained
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.file import GeneratedFile
from bornbench.generators.saved import read_arrays

_RECORD = "record", "seen_hashes", "seen_counts"
_READ = "The model was read from {}, so its training keys had no effect."
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)

_Files = Mapping[str, str | Mapping[str, np.ndarray]]


def is_given(model: object) -> bool:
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
        return _reused(model, _existing(model.path), Bits.joined(train, validation), test)
    draws = model.read(train, getattr(source, "column_names", lambda: None)())
    if getattr(source, "test_path", None):
        return draws
    return _unchecked(
        draws,
        "The test shots were split from the data here. If the generator was trained on them too, "
        "its scores flatter it: give shots that it has not seen as data.test_path.",
    )


def given_flow(model: Any, anchors: Anchors) -> TrainedFlow:
    """Read the model of fields at `model.path`, if it was trained on these very anchors.

    Raises:
        InputError: If it was not, or does not say. Other anchors might be test frames here.
    """
    path = _existing(model.path)
    trained, facts = model.load_fields(path), _facts_in(path)
    if facts.get("anchors") != _digest(anchors):
        raise InputError(
            f"{path} does not record these anchors as its training frames, so it may have seen the "
            "test frames. Use the data and the experiment keys of the run that saved it."
        )
    return replace(trained, notes=[_READ.format(path.name)], **facts["state"])


def saved_artifacts(model: object, trained: Trained | TrainedFlow, seen: Bits | Anchors) -> _Files:
    """The model's own, with the record in `model.npz`. A reused model keeps the record it had."""
    artifacts = dict(trained.artifacts())
    arrays = artifacts.get("model.npz")
    if not (isinstance(model, Reusable) and isinstance(arrays, Mapping)):
        return artifacts
    if model.path is not None:
        return artifacts | {"model.npz": {**arrays, **_record_in(_existing(model.path))}}
    state: dict[str, object] = {"untrained": bool(trained.untrained)}
    state["metrics"] = {name: float(value) for name, value in trained.metrics.items()}
    if isinstance(trained, Trained):
        state["converged"] = bool(trained.converged)
    facts: dict[str, object] = {"kind": type(trained).__name__, "state": state}
    if isinstance(seen, Bits):
        seen = seen.distinct()
        facts |= {"kind": model.trained_class.__name__, "n": seen.n}
        arrays = {**arrays, "seen_hashes": _hashes(seen), "seen_counts": seen.counts}
    else:
        facts["anchors"] = _digest(seen)
    return artifacts | {"model.npz": {**arrays, "record": np.array(json.dumps(facts))}}


def _reused(model: Reusable, path: Path, known: Bits, test: Bits) -> Trained:
    notes = [_READ.format(path.name)]
    if not (facts := _facts_in(path)):
        trained = replace(model.load(path), notes=notes)
        _require_width(path, _width_of(trained, path), known.n)
        return _unchecked(
            trained,
            f"{path.name} does not record its training rows, as the model.npz of a new run does. "
            "It may have seen the test shots, so it is not ranked.",
        )
    if facts["kind"] != (wanted := model.trained_class.__name__):
        raise InputError(
            f"{path} holds a {facts['kind']}, but this model needs a {wanted}. "
            "Set experiment= and model= as in the run that saved it."
        )
    _require_width(path, facts["n"], known.n)
    hashes, counts = read_arrays(path, "seen_hashes", "seen_counts").values()
    _require_unseen(path, hashes, counts, known.distinct(), test)
    return replace(model.load(path), notes=notes, **facts["state"])


def _existing(path: Path | str) -> Path:
    if not (path := Path(path).expanduser()).is_file():
        raise InputError(f"There is no file {path.absolute()}. Check model.path.")
    return path


def _record_in(path: Path) -> dict[str, np.ndarray]:
    """Empty for a file that was saved without one."""
    found = read_arrays(path, **dict.fromkeys(_RECORD, np.empty(0)))
    return {name: array for name, array in found.items() if array.size}


def _facts_in(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(str(_record_in(path).get("record", "{}"))))
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}. Give the model.npz that a run saved.") from error


def _digest(anchors: Anchors) -> str:
    content = anchors.times.astype("<i8").tobytes() + anchors.fields.astype("<f4").tobytes()
    return hashlib.sha256(content + str(anchors.codec.n).encode()).hexdigest()


def _width_of(trained: Trained, path: Path) -> int:
    if (n := read_arrays(path, n=np.empty(0))["n"]).size == 1:  # a circuit may not be drawn from
        return int(n.item())
    return np.asarray(trained.draw(1, np.random.default_rng(0))).size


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
