import numpy as np
import pytest
from scipy.stats import spearmanr

from bornbench.data.blobs import Blobs
from bornbench.errors import InputError
from bornbench.experiments.generative import Generative
from bornbench.experiments.map_check import MapCheck
from bornbench.generators import ChowLiu, Independent
from bornbench.reports.iqp import map_check
from bornbench.reports.runs import Run


def test_the_lead_is_over_the_best_rival_on_the_generative_experiments_test_shots():
    data, rivals = Blobs(n=6, rows=1000, patterns=2), ("independent", "chow_liu")
    metrics = MapCheck(data=data, model=Independent(), rivals=rivals).run().metrics
    ours, theirs = (
        Generative(data=data, model=model).run().metrics["log_likelihood_test"]
        for model in (Independent(), ChowLiu())
    )
    assert metrics["rival_is_chow_liu"] == 1
    assert metrics["lead"] == pytest.approx(ours - theirs)
    assert metrics["lead"] < -4 * metrics["lead_se"] < 0


def test_wide_rows_are_cut_and_unknown_rivals_refused():
    keys = {"data": Blobs(n=40, rows=500), "model": Independent()}
    result = MapCheck(**keys, rivals=("independent",), max_bits=5).run()
    assert (result.metrics["n_bits"], result.metrics["lead"]) == (5, 0)
    assert "first 5 of 40 bits" in result.notes[-1]
    with pytest.raises(InputError, match="rivals must be some of"):
        MapCheck(**keys, rivals=("replay",))


def runs_of(qcli, leads):
    fixed = {"qcli_null": 0, "cci": 0.5, "cci_null": 1, "lead_se": 0.01, "test_shots": 600}
    return [
        Run(
            "",
            {"experiment": "map_check", "data": f"set{source}", "seed": str(seed)},
            fixed | {"qcli": x, "lead": leads[source, seed], "promising": x > 0, "rival_is_mps": 1},
        )
        for (source, seed), x in np.ndenumerate(qcli)
    ]


def test_the_report_finds_a_trend_that_is_there():
    qcli = np.arange(-4.0, 8).reshape(6, 2)
    runs = runs_of(qcli, qcli - 3)
    _, flags, trends = map_check.tables(runs)
    assert [flags.rows[0][key] for key in ("wins", "ties", "loses")] == [4, 1, 2]
    assert "wins on 4 of the 7" in flags.finding
    assert "rank correlation with QCLI (+1.00)" in trends.finding
    assert [row["predictor"] for row in trends.rows] == ["QCLI", "QCLI less its null"]
    assert len(map_check.plots(runs)[0].draw().axes) == 4
    assert "too few sources" in map_check.tables(runs[:6])[2].finding


def test_more_seeds_of_the_same_sources_do_not_make_a_trend():
    qcli, leads = np.random.default_rng(0).normal(size=(2, 7, 1)).repeat(30, axis=2)
    trends = map_check.tables(runs_of(qcli, leads))[2]
    naive = spearmanr(qcli.ravel(), leads.ravel())
    assert naive.pvalue < 0.01
    assert trends.rows[0]["rho"] == pytest.approx(naive.statistic)
    assert trends.finding.startswith("Neither")
