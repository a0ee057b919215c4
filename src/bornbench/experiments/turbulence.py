"""Train one model on a few snapshots of a flow, and score its fields at times it has not seen."""

import logging
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from bornbench.backends import IdealQpu, Qpu, device_cost
from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.experiments.on_device import (
    DEVICE_METRICS,
    backend_of,
    runs_circuits,
    unless_circuits,
)
from bornbench.experiments.result import Artifact, Result
from bornbench.experiments.stopwatch import timed
from bornbench.experiments.turbulence_controls import best_controls
from bornbench.experiments.turbulence_times import (
    PAPER_ANCHORS,
    USUAL_TEST_TIMES,
    Times,
    choose_times,
)
from bornbench.fields.codec import Codec
from bornbench.fields.series import FieldSeries, FieldSource
from bornbench.fields.snapshots import snapshots
from bornbench.generators.base import UNTRAINED_NOTE
from bornbench.generators.controls import AnchorInterpolation, AnchorMean, AnchorSpline
from bornbench.generators.field_base import Anchors, FieldModel, TrainedFlow
from bornbench.generators.reuse import given_flow, is_given, saved_artifacts
from bornbench.metrics.field_scores import Statistics, TrueFields, overall_error, pdf_js
from bornbench.plots import turbulence as plot
from bornbench.streams import stream

MAX_TEST_TIMES = 2000
MAX_VALUES = 2**26  # in the anchors and test fields together
_NEEDS_FIELDS = "This experiment needs a field series. Use data=kolmogorov or field_file."
_CONTROLS: dict[str, FieldModel] = {
    "control": AnchorInterpolation(),
    "spline_control": AnchorSpline(),
    "mean_control": AnchorMean(),
}


@dataclass(frozen=True, kw_only=True)
class Turbulence:
    """`experiment=turbulence`: train on a few snapshots of a flow, and score at other times.

    Args:
        data: The source of the series.
        model: What is trained.
        seed: Fixes the training and the shots.
        anchors: How many snapshots the model sees.
        test_times: How many frames it is scored on.
        held_out_end: The anchors leave out this last share of the series, and it alone is scored.
        x_bits: The grid has 2^x_bits columns.
        y_bits: And 2^y_bits rows.
        value_bits: The codec has 2^value_bits levels.
        mask_spurious: Count spikes and undeclared fill values as missing.
        score_test: With False, the test frames are not used.
        qpu: The device on which circuits are costed.
    """

    data: FieldSource
    model: FieldModel
    seed: int = 0
    anchors: int = PAPER_ANCHORS
    test_times: int = USUAL_TEST_TIMES
    held_out_end: float = 0.0
    x_bits: int = 6
    y_bits: int = 6
    value_bits: int = 6
    mask_spurious: bool = True
    score_test: bool = True
    qpu: Qpu = field(default_factory=IdealQpu)

    headline: ClassVar = (
        "pdf_js",
        "conv_mmd2",
        "correlation",
        "fluctuation_correlation",
        "spectrum_error",
        "structure_error",
        "n_params",
        "train_seconds",
    )
    tuning_metrics: ClassVar = (
        *("*_validation", "*_params", "n_gates", "cx_count", "train_seconds"),
        *DEVICE_METRICS,
    )

    def __post_init__(self) -> None:
        require_at_least(2, anchors=self.anchors, test_times=self.test_times)
        require_at_least(2, x_bits=self.x_bits, y_bits=self.y_bits)
        ny, nx = Codec(0, 1, self.x_bits, self.y_bits, self.value_bits).shape
        if self.test_times > MAX_TEST_TIMES:
            raise InputError(f"test_times may be {MAX_TEST_TIMES:,}, not {self.test_times:,}.")
        if (self.anchors + self.test_times) * ny * nx > MAX_VALUES:
            raise InputError(
                f"{self.anchors:,} anchors and {self.test_times:,} test times of {ny} x {nx} cells "
                f"are over the limit of {MAX_VALUES:,} values. Use fewer times or fewer bits."
            )
        if not 0 <= self.held_out_end < 1:
            raise InputError(f"held_out_end is a share from 0 to under 1, not {self.held_out_end}.")
        if getattr(self.data.load, "__annotations__", {}).get("return") in (Bits, "Bits"):
            raise InputError(_NEEDS_FIELDS)
        if not hasattr(self.model, "fit_fields"):
            raise InputError(
                f"{type(self.model).__name__} is not a model of fields. Use model=iqp, "
                "iqp_published, rbm, dcgan, dct, pod, dmd or one of the anchor_* controls."
            )
        if is_given(self.model) and not hasattr(self.model, "load_fields"):
            raise InputError("On fields, only model=iqp takes model.path. Leave it out.")
        getattr(self.model, "check_for_fields", lambda: None)()

    @property
    def unused_groups(self) -> tuple[str, ...]:
        return unless_circuits(self.model)

    def split(self) -> tuple[Anchors, dict[str, tuple[np.ndarray, TrueFields]]]:
        """What the model may see, and the times and true fields of `validation` and `test`."""
        series = self.data.load()
        if not isinstance(series, FieldSeries):
            raise InputError(_NEEDS_FIELDS)
        shown = np.flatnonzero([np.isfinite(frame).any() for frame in series.values])
        chosen = choose_times(len(shown), self.anchors, self.test_times, self.held_out_end)
        times = Times(*(shown[each] for each in chosen))

        scored = {"validation": times.validation}
        if self.score_test:
            scored["test"] = times.test
        shape, wanted = (2**self.y_bits, 2**self.x_bits), (times.anchors, *scored.values())
        (training, *truths), masked = zip(
            *(snapshots(series, frames, shape, self.mask_spurious) for frames in wanted),
            strict=True,
        )
        if any(masked):
            logging.getLogger(__name__).info(
                f"Masked spikes or fill values in {masked[0]:,} cells of the anchors and "
                f"{sum(masked[1:]):,} of the scored frames. If they are real, set "
                "experiment.mask_spurious=false."
            )
        bits = self.x_bits, self.y_bits, self.value_bits
        codec = Codec.fit(training, *bits, clip_spurious=self.mask_spurious)
        return Anchors(times.anchors, training, codec), {
            name: (scored[name], TrueFields(fields))
            for name, fields in zip(scored, truths, strict=True)
        }

    def run(self) -> Result:
        anchors, held = self.split()
        trained, timing = self._trained(anchors)
        saved = saved_artifacts(self.model, trained, anchors)
        metrics = {**trained.metrics, "n_params": trained.n_params, **timing}
        metrics |= {"n_anchors": len(anchors.times), "untrained": int(trained.untrained)}
        metrics["stored_params"] = metrics.get("generator_params", trained.n_params)

        made = {}
        for name, (times, truth) in held.items():
            suffix = "" if name == "test" else f"_{name}"
            made[name], costs = self._generate(trained, times, truth, anchors.codec, name)
            scores = _scores(truth, made[name], trained.follows_time)
            scores |= {"overall_error": overall_error(scores), **costs}
            metrics |= {key + suffix: value for key, value in scores.items()}
        times = held["test" if self.score_test else "validation"][0]
        uses = trained.circuit_uses(times) if runs_circuits(self.model) else ()
        cost = device_cost(uses, self.qpu, backend_of(self.model))
        metrics |= cost.metrics
        notes = [*trained.notes, *self._notes(metrics), *cost.notes]
        if not self.score_test:
            return Result(metrics, trained.curves, dict(saved), notes)

        times, truth = held["test"]
        quantised = truth.measure(anchors.codec.quantised(truth.fields).astype(np.float64))
        floors = _scores(truth, quantised, trained.follows_time)
        # Bin centres alone make a comb in a histogram whose bins are not the codec's.
        within = stream(0, "floor").uniform(-0.5, 0.5, truth.fields.shape) * anchors.codec.bin_width
        floors["pdf_js"] = pdf_js(truth.fields, quantised.fields + within)
        chance = truth.distances(truth.measure(held["validation"][1].fields))
        beside = {"floor": floors, "sampling_floor": chance}
        for kind, model in _CONTROLS.items():
            control = model.fit_fields(anchors, stream(self.seed, kind))
            plain, _ = self._generate(control, times, truth, anchors.codec, kind)
            beside[kind] = _scores(truth, plain, trained.follows_time)
        metrics |= {f"{key}_{kind}": each[key] for kind, each in beside.items() for key in each}
        sized, comparison = best_controls(metrics, anchors, held["validation"], held["test"])
        metrics |= {**sized, "n_test_times": len(times)}

        generated = made["test"]
        artifacts: dict[str, Artifact] = {
            **saved,
            "fields.npz": {
                "times": times,
                "generated": generated.fields.astype(np.float32),
                "true": truth.fields.astype(np.float32),
                "anchor_times": anchors.times,
                "validation_times": held["validation"][0],
            },
            **plot.pictures(trained, anchors.times, times, truth, generated, quantised),
        }
        return Result(metrics, trained.curves, artifacts, [*notes, comparison])

    def _trained(self, anchors: Anchors) -> tuple[TrainedFlow, dict[str, float]]:
        """The model, and the time that it took if it was trained here."""
        if is_given(self.model):
            return given_flow(self.model, anchors), {}
        getattr(self.model, "load_libraries", lambda: None)()
        trained, seconds = timed(lambda: self.model.fit_fields(anchors, stream(self.seed, "model")))
        return trained, {"train_seconds": seconds}

    def _generate(
        self, trained: TrainedFlow, times: np.ndarray, truth: TrueFields, codec: Codec, purpose: str
    ) -> tuple[Statistics, dict[str, float]]:
        rng = stream(self.seed, purpose)
        fields, seconds = timed(lambda: np.asarray(trained.generate(times.astype(float), rng)))
        if fields.shape != truth.fields.shape:
            raise InputError(
                f"The model generated shape {fields.shape}. It must give {truth.fields.shape}."
            )
        if not trained.follows_time:
            # Its order means nothing, yet would decide which field gets which frame's mask.
            ordered = np.array(sorted(fields, key=np.ndarray.tobytes))
            fields = stream(self.seed, "order").permutation(ordered)
        fields, missing = truth.aligned(fields, missing=codec.low)
        return truth.measure(fields), {"generate_seconds": seconds, "missing_share": missing}

    def _notes(self, metrics: dict[str, float]) -> list[str]:
        notes = [UNTRAINED_NOTE] if metrics["untrained"] else []
        if metrics["n_anchors"] < self.anchors:
            notes.append(
                f"The series has room for {metrics['n_anchors']} anchors beside its scored times, "
                f"not {self.anchors}."
            )
        if missing := metrics["missing_share" if self.score_test else "missing_share_validation"]:
            notes.append(
                f"The model left {100 * missing:.3g}% of the cells NaN or infinite. They are "
                "scored as the codec's lowest value."
            )
        return notes


def _scores(truth: TrueFields, made: Statistics, in_time: bool) -> dict[str, float]:
    scores = truth.distances(made)
    if in_time:
        for name, fluctuations in ("correlation", False), ("fluctuation_correlation", True):
            scores[name] = float(truth.correlations(made.fields, fluctuations).mean())
    return scores
