"""Train one model on a few snapshots of a flow, and score its fields at times it has not seen."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bornbench.data.bits import Bits
from bornbench.errors import InputError, require_at_least
from bornbench.experiments import turbulence_plot as plot
from bornbench.experiments.result import Artifact, Result
from bornbench.experiments.stopwatch import timed
from bornbench.experiments.turbulence_times import PAPER_ANCHORS, Times, choose_times
from bornbench.fields.codec import Codec
from bornbench.fields.series import FieldSeries, FieldSource
from bornbench.generators.controls import AnchorInterpolation, mean_field
from bornbench.generators.field_base import Anchors, FieldModel, TrainedFlow
from bornbench.metrics.field_scores import Statistics, Truth, pdf_js
from bornbench.streams import stream

MAX_TEST_TIMES = 2000
MAX_VALUES = 2**26  # in the anchors and test fields together
_NEEDS_FIELDS = "This experiment needs a field series. Use data=kolmogorov or field_file."


@dataclass(frozen=True, kw_only=True)
class Turbulence:
    """With `held_out_end`, the anchors leave out that share of the series, and it alone is scored.
    The grid has 2^x_bits by 2^y_bits cells, and the codec 2^value_bits levels."""

    data: FieldSource
    model: FieldModel
    seed: int = 0
    anchors: int = PAPER_ANCHORS
    test_times: int = 200
    held_out_end: float = 0.0
    x_bits: int = 6
    y_bits: int = 6
    value_bits: int = 6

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
                "iqp_published, rbm, dcgan, anchor_interpolation or anchor_mean."
            )

    def split(self) -> tuple[Anchors, dict[str, tuple[np.ndarray, Truth]]]:
        """What the model may see, and the times and true fields of `test` and `validation`."""
        series = self.data.load()
        if not isinstance(series, FieldSeries):
            raise InputError(_NEEDS_FIELDS)
        shown = np.flatnonzero([np.isfinite(frame).any() for frame in series.values])
        chosen = choose_times(len(shown), self.anchors, self.test_times, self.held_out_end)
        times = Times(*(shown[each] for each in chosen))

        def fields(frames: np.ndarray) -> np.ndarray:
            part = FieldSeries(series.values[frames], series.x, series.y)
            values = part.resampled(2**self.y_bits, 2**self.x_bits).values
            if (empty := np.isnan(values).all(axis=(1, 2))).any():
                raise InputError(
                    f"Frame {frames[empty][0]} is too heavily masked to fill one cell of the grid. "
                    "Leave it out, or raise experiment.x_bits and experiment.y_bits."
                )
            return values

        training = fields(times.anchors)
        codec = Codec.fit(training, self.x_bits, self.y_bits, self.value_bits)
        held = {"test": times.test, "validation": times.validation}
        return Anchors(times.anchors, training, codec), {
            name: (frames, Truth(fields(frames))) for name, frames in held.items()
        }

    def run(self) -> Result:
        anchors, held = self.split()
        mean = mean_field(anchors.fields)
        getattr(self.model, "load_libraries", lambda: None)()
        trained, seconds = timed(lambda: self.model.fit_fields(anchors, stream(self.seed, "model")))
        metrics = {**trained.metrics, "n_params": trained.n_params, "train_seconds": seconds}

        made = {}
        for name, suffix in ("validation", "_validation"), ("test", ""):
            times, truth = held[name]
            made[name], costs = self._generate(trained, times, truth, anchors.codec, name)
            scores = _scores(truth, made[name], mean, trained.follows_time) | costs
            metrics |= {key + suffix: value for key, value in scores.items()}

        times, truth = held["test"]
        quantised = truth.measure(anchors.codec.quantised(truth.fields).astype(np.float64))
        floors = _scores(truth, quantised, mean, trained.follows_time)
        # Bin centres alone make a comb in a histogram whose bins are not the codec's.
        within = stream(0, "floor").uniform(-0.5, 0.5, truth.fields.shape) * anchors.codec.bin_width
        floors["pdf_js"] = pdf_js(truth.fields, quantised.fields + within)
        chance = truth.distances(truth.measure(held["validation"][1].fields))
        control = AnchorInterpolation().fit_fields(anchors, stream(self.seed, "control"))
        blended, _ = self._generate(control, times, truth, anchors.codec, "control")
        beside = {
            "floor": floors,
            "sampling_floor": chance,
            "control": _scores(truth, blended, mean, trained.follows_time),
        }
        metrics |= {f"{key}_{kind}": each[key] for kind, each in beside.items() for key in each}
        metrics |= {"n_anchors": len(anchors.times), "n_test_times": len(times)}

        generated = made["test"]
        artifacts: dict[str, Artifact] = {
            **trained.artifacts(),
            "fields.npz": {
                "times": times,
                "generated": generated.fields.astype(np.float32),
                "true": truth.fields.astype(np.float32),
                "anchor_times": anchors.times,
                "validation_times": held["validation"][0],
            },
            **plot.pictures(trained, anchors.times, times, truth, generated, quantised, mean),
        }
        return Result(metrics, trained.curves, artifacts, [*trained.notes, *self._notes(metrics)])

    def _generate(
        self, trained: TrainedFlow, times: np.ndarray, truth: Truth, codec: Codec, purpose: str
    ) -> tuple[Statistics, dict[str, float]]:
        rng = stream(self.seed, purpose)
        fields, seconds = timed(lambda: np.asarray(trained.generate(times.astype(float), rng)))
        if fields.shape != truth.fields.shape:
            raise InputError(
                f"The model generated shape {fields.shape}. It must give {truth.fields.shape}."
            )
        fields, missing = truth.aligned(fields, missing=codec.low)
        return truth.measure(fields), {"generate_seconds": seconds, "missing_share": missing}

    def _notes(self, metrics: dict[str, float]) -> list[str]:
        notes = []
        if metrics["n_anchors"] < self.anchors:
            notes.append(
                f"The series has room for {metrics['n_anchors']} anchors beside its scored times, "
                f"not {self.anchors}."
            )
        if missing := metrics["missing_share"]:
            notes.append(
                f"The model left {100 * missing:.3g}% of the cells NaN or infinite. They are "
                "scored as the codec's lowest value."
            )
        return notes


def _scores(truth: Truth, made: Statistics, mean: np.ndarray, in_time: bool) -> dict[str, float]:
    scores = truth.distances(made)
    if in_time:
        scores["correlation"] = float(truth.correlations(made.fields).mean())
        scores["fluctuation_correlation"] = float(truth.correlations(made.fields, mean).mean())
    return scores
