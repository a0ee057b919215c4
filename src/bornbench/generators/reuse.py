"""Models given by `model.path`, and the record of what a saved model was trained on.

The record is one more entry in `model.npz`. Models get shared, so it holds digests of whole sets
of shots, and nothing about a single row: the hash of a narrow row could be undone.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bornbench.data.bits import Bits, BitSource
from bornbench.errors import InputError, counted, existing_file
from bornbench.generators.base import Reusable, Trained
from bornbench.generators.field_base import Anchors, TrainedFlow
from bornbench.generators.file import GeneratedFile
from bornbench.generators.saved import read_arrays

_READ = "The model was read from {}, so its training keys had no effect."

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
        return _reused(model, existing_file(model.path, "model.path"), train, validation, test)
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
    path = existing_file(model.path, "model.path")
    trained, facts = model.load_fields(path), _facts_in(path)
    if facts.get("anchors") != _digest(anchors):
        raise InputError(
            f"{path} does not record these anchors as its training frames, so it may have seen the "
            "test frames. Use the data and the experiment keys of the run that saved it."
        )
    return replace(trained, notes=[_READ.format(path.name)], **facts["state"])


def saved_artifacts(
    model: object, trained: Trained | TrainedFlow, data: Sequence[Bits] | Anchors
) -> _Files:
    """The model's own, with the record in `model.npz`. A reused model keeps the record it had.

    Args:
        model: The part that was trained or read.
        trained: What it gave.
        data: The training, validation and test shots, or the anchors.

    Returns:
        Text or named arrays by file name.
    """
    artifacts = dict(trained.artifacts())
    arrays = artifacts.get("model.npz")
    if not (isinstance(model, Reusable) and isinstance(arrays, Mapping)):
        return artifacts
    facts = (
        _facts_in(existing_file(model.path, "model.path"))
        if model.path
        else _facts_of(model, trained, data)
    )
    return artifacts | {"model.npz": {**arrays, "record": np.array(json.dumps(facts))}}


def _facts_of(
    model: Reusable, trained: Trained | TrainedFlow, data: Sequence[Bits] | Anchors
) -> dict[str, object]:
    state: dict[str, object] = {"untrained": bool(trained.untrained)}
    state["metrics"] = {name: float(value) for name, value in trained.metrics.items()}
    if isinstance(trained, Trained):
        state["converged"] = bool(trained.converged)
    if isinstance(data, Anchors):
        return {"kind": type(trained).__name__, "state": state, "anchors": _digest(data)}
    supersets = [_digest_of_shots(*data[:2]), _digest_of_shots(*data)]
    kind = model.trained_class.__name__
    return {"kind": kind, "state": state, "n": data[0].n, "trained_within": supersets}


def _reused(model: Reusable, path: Path, train: Bits, validation: Bits, test: Bits) -> Trained:
    facts, wanted = _facts_in(path), model.trained_class.__name__
    if (kind := facts.get("kind", wanted)) != wanted:
        raise InputError(
            f"{path} holds a {kind}, but this model needs a {wanted}. "
            "Set experiment= and model= as in the run that saved it."
        )
    trained = replace(model.load(path), notes=[_READ.format(path.name)], **facts.get("state", {}))
    if (width := facts.get("n") or _width_of(trained, path)) != train.n:
        raise InputError(
            f"{path} is a model of {counted(width, 'bit')}, but the data has {train.n}. "
            "Give the data that it was trained on."
        )

    def holds_its_shots(*parts: Bits) -> bool:
        return _digest_of_shots(*parts) in facts.get("trained_within", ())

    unseen = holds_its_shots(train, validation) or holds_its_shots(train)
    if holds_its_shots(test) or (not unseen and holds_its_shots(train, validation, test)):
        raise InputError(
            f"{path} was trained on another split, and so on some of these test shots. Use the "
            "data, seed and shares of the run that saved it. To test it on new shots, keep its "
            "data.path and give them as data.test_path."
        )
    if unseen:
        return trained
    return _unchecked(
        trained,
        f"{path.name} does not record this data as what it was trained on. It may have seen the "
        "test shots, so it is not ranked. Keep the data.path of the run that saved it, and give "
        "new shots as data.test_path.",
    )


def _facts_in(path: Path) -> dict[str, Any]:
    """Empty for a file that was saved without a record."""
    record = read_arrays(path, record=np.array("{}"))["record"]
    try:
        return dict(json.loads(str(record)))
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path}. Give the model.npz that a run saved.") from error


def _digest_of_shots(*parts: Bits) -> str:
    """Of all their shots, in any order. Saved models hold these, so it must not change."""
    return Bits.joined(*parts).distinct().digest().hex()


def _digest(anchors: Anchors) -> str:
    content = anchors.times.astype("<i8").tobytes() + anchors.fields.astype("<f4").tobytes()
    return hashlib.sha256(content + str(anchors.codec.n).encode()).hexdigest()


def _width_of(trained: Trained, path: Path) -> int:
    if (n := read_arrays(path, n=np.empty(0))["n"]).size == 1:  # a circuit may not be drawn from
        return int(n.item())
    return np.asarray(trained.draw(1, np.random.default_rng(0))).size


def _unchecked(trained: Trained, note: str) -> Trained:
    metrics = {**trained.metrics, "split_unknown": 1}
    return replace(trained, metrics=metrics, notes=[*trained.notes, note])
