import io
import re

import numpy as np
import pytest

from bornbench.data import Bits
from bornbench.experiments.correlation_map import CorrelationMap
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


def test_the_sweep_maps_the_built_in_sets_and_a_file(project):
    project.write("mine.csv", "0,0,0\n0,1,1\n1,0,1\n1,1,0\n" * 100)
    output = project.run("-m", "sweeps=correlation_map", "n=6", "data.path=mine.csv", "workers=1")
    verdicts = dict(re.findall(r"^(\S+)  +(\S.*?)  ", output, re.MULTILINE))
    assert verdicts["uniform"] == "like independent bits"
    assert all(verdicts[name] == "promising" for name in ["blobs", "iqp_circuit", "mine.csv"])
    assert (project.folder / "outputs/correlation_map/correlation_map.png").exists()
