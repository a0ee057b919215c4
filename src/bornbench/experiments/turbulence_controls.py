"""The best control that stores no more numbers than a model does."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from bornbench.generators.controls import AnchorInterpolation, AnchorMean, AnchorSpline
from bornbench.generators.field_base import Anchors, FieldModel, TrainedFlow
from bornbench.generators.modes import Dct, Dmd, Pod
from bornbench.metrics.field_scores import TrueFields, pdf_js

Held = tuple[np.ndarray, TrueFields]

_PLAIN: dict[str, FieldModel] = {
    "anchor_mean": AnchorMean(),
    "anchor_interpolation": AnchorInterpolation(),
    "anchor_spline": AnchorSpline(),
}
# Each score, and the sign that makes it an error.
_SCORES: dict[str, tuple[Callable[[TrueFields, np.ndarray], float], int]] = {
    "pdf_js": (lambda truth, fields: pdf_js(truth.fields, fields), 1),
    "correlation": (lambda truth, fields: float(truth.correlations(fields).mean()), -1),
}


def best_controls(
    own: Mapping[str, float], anchors: Anchors, validation: Held, test: Held
) -> tuple[dict[str, float], str]:
    """For each score, pick a control at the validation times, and score it at the test times.

    Args:
        own: The model's metrics.
        anchors: What the controls are fitted to.
        validation: Times and true fields.
        test: The same.

    Returns:
        The metrics, and a sentence that sets them beside the model's.
    """
    rng, size = np.random.default_rng(0), int(own["stored_params"])
    controls = dict(_within(size, anchors, rng))
    if not controls:
        return {}, f"The model stores {size:,} numbers. No control is as small."

    def scores(control: TrainedFlow, times: np.ndarray, truth: TrueFields) -> dict[str, float]:
        fields, _ = truth.aligned(control.generate(times, rng), anchors.codec.low)
        return {key: score(truth, fields) for key, (score, _) in _SCORES.items() if key in own}

    tried = {name: scores(control, *validation) for name, control in controls.items()}
    metrics: dict[str, float] = {}
    phrases = []
    for key, (_, sign) in _SCORES.items():
        if key in own:
            # Rounded, so that among controls that make the same fields the plainest is named.
            errors = {name: round(sign * each[key], 9) for name, each in tried.items()}
            name = min(errors, key=errors.__getitem__)
            value, stored = scores(controls[name], *test)[key], controls[name].n_params
            metrics |= {f"{key}_best_control": value, f"{key}_best_control_{name}_size": stored}
            phrases.append(f"{key} {own[key]:.4f} against {value:.4f} for {name} ({stored:,})")
    sentence = f"The model stores {size:,} numbers. Beside the best control of at most that size: "
    return metrics, f"{sentence}{'; '.join(phrases)}."


def _within(
    size: int, anchors: Anchors, rng: np.random.Generator
) -> Iterator[tuple[str, TrainedFlow]]:
    for name, model in _PLAIN.items():
        if (control := model.fit_fields(anchors, rng)).n_params <= size:
            yield name, control
    for name, kind in ("dct", Dct), ("pod", Pod), ("dmd", Dmd):
        if size >= kind().smallest(len(anchors.times), anchors.fields[0].size):
            yield name, kind(size).fit_fields(anchors, rng)
