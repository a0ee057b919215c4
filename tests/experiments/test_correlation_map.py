import io
import re

import numpy as np
import pytest

from bornbench.data import Bits
from bornbench.errors import InputError
from bornbench.experiments.correlation_map import CorrelationMap
from bornbench.experiments.field_map import FieldKeys, Snapshot
from bornbench.fields import Codec, FieldSeries
from bornbench.generators.qcli.envelope import iqp_points
from bornbench.metrics.envelope import encloses, envelope_of
from bornbench.reports import FIGURES, Run, summarise
from bornbench.reports.formats.pictures import pictures


class Given:
    def __init__(self, rows):
        self.rows = rows

    def load(self):
        return Bits.of(self.rows)


@pytest.mark.parametrize("shape", [(1, 1), (30, 100)])
def test_artifacts_fit_the_data_and_can_be_drawn(shape):
    result = CorrelationMap(Given(np.random.default_rng(0).integers(2, size=shape))).run()
    arrays, n = result.artifacts["correlations.npz"], shape[1]
    assert arrays["mutual_information"].shape == (n, n)
    assert arrays["tree_edges"].shape == (n - 1, 2)
    assert arrays["order_spectrum"].sum() == pytest.approx(1)
    assert "too few rows for CCI" in result.notes[0]
    for name in "order_spectrum.png", "mutual_information.png":
        result.artifacts[name].savefig(io.BytesIO())


def test_file_names_stay_text_and_stay_apart():
    metrics = CorrelationMap(Given(np.eye(3))).run().metrics
    paths = ["a/_$x^{$.csv", "b/_$x^{$.csv"]
    runs = [Run("", {"data": "bits_file", "data.path": path}, metrics) for path in paths]
    runs.append(Run("failed", {"data": "blobs"}, {}, error="no"))
    (plot,) = FIGURES["correlation_map"](runs)
    assert pictures(plot, ["png"])["png"].startswith(b"\x89PNG")
    assert set(paths) <= {text.get_text() for text in plot.draw().texts}
    assert all(path in summarise(runs, [], ["correlation_map"]) for path in paths)


@pytest.mark.system
def test_the_sweep_maps_the_built_in_sets_and_a_file(project):
    project.write("mine.csv", "0,0,0\n0,1,1\n1,0,1\n1,1,0\n" * 100)
    flow = "data.grid=16", "data.size=16", "data.spin_up=50", "data.frames=1"
    command = "sweeps=correlation_map", "n=6", "data.path=mine.csv", "workers=1"
    output = project.run("-m", *command, *flow)
    assert "the shuffled control" in " ".join(output.split())
    verdicts = dict(re.findall(r"^(\S+)  +(\S.*?)  ", output, re.MULTILINE))
    assert verdicts["uniform"] == "like independent bits"
    assert {verdicts[name] for name in ["blobs", "iqp_circuit", "mine.csv"]} == {
        "structured beyond a tree"
    }
    assert (project.folder / "outputs/correlation_map/correlation_map.png").exists()


class Flow:
    def __init__(self, *frames):
        self.frames = np.array(frames)

    def load(self):
        return FieldSeries(self.frames)


RAMP = np.tile(np.arange(16.0), (16, 1))
SMALL = {"x_bits": 4, "y_bits": 4, "value_bits": 4, "points": 20_000}


def test_the_shuffled_control_tells_a_fields_order_from_the_codecs():
    noise = np.random.default_rng(0).permutation(RAMP.ravel()).reshape(16, 16)
    ramp, mixed = (
        CorrelationMap(Flow(RAMP, noise), frame=frame, envelope=False, **SMALL).run().metrics
        for frame in (0, 1)
    )
    # A ramp's value copies the four bits of x, which a tree holds whole.
    assert (ramp["tree_bits"], ramp["cci"]) == pytest.approx((4, 0), abs=0.02)
    assert ramp["cci_shuffled"] > 0.9
    for name in "qcli", "cci":
        assert abs(mixed[name] - ramp[f"{name}_shuffled"]) < 4 * ramp[f"{name}_shuffled_sd"]
    assert mixed["promising"] == mixed["promising_shuffled"]


def test_shuffling_keeps_the_mask_and_the_values():
    field = np.where(np.arange(16)[:, None] < 4, np.nan, RAMP**2)
    snapshot = Snapshot(Flow(field).load(), FieldKeys(**SMALL), 0)
    own, mixed = (
        Codec(0, 1, 4, 4, 4).decode(bits.rows)
        for bits in (snapshot.bits, snapshot.shuffled(np.random.default_rng(0)))
    )
    assert np.array_equal(own[:2], mixed[:2]) and own[1].min() == 4
    assert sorted(own[2]) == sorted(mixed[2]) != list(mixed[2])


def test_the_envelope_holds_other_iqp_circuits_and_is_drawn():
    result = CorrelationMap(Flow(RAMP), **SMALL).run()
    others = iqp_points(12, 20_000, np.random.default_rng(1))
    assert np.mean([encloses(result.metrics, *each) for each in others]) > 0.6
    assert result.metrics["in_envelope"] == 0  # none of them has a CCI of 0
    assert len(result.artifacts["map.png"].axes[0].patches) == 1
    triangle = envelope_of(np.array([[0, 0], [1, 0], [0.2, 0.2], [0, 1]]))
    assert [encloses(triangle, x, x) for x in (-0.1, 0.4, 0.6)] == [False, True, False]


@pytest.mark.parametrize(
    ("data", "keys", "message"),
    [
        (Flow(RAMP), {"frame": 1}, "from 0 to 0"),
        (Flow(RAMP), {"x_bits": 11}, "envelope=false"),
        (Flow(RAMP * np.nan), {}, "masked"),
        (Given(np.eye(3)), {"points": 9}, "it is for fields"),
    ],
)
def test_what_cannot_be_placed_is_refused(data, keys, message):
    with pytest.raises(InputError, match=message):
        CorrelationMap(data, **keys).run()
