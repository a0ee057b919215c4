"""Every column is explained, and its interval and digits suit its quantity."""

import math
from pkgutil import resolve_name

import numpy as np
import pytest
import yaml

from bornbench.harness.config.catalogue import SHIPPED
from bornbench.reports import Run, mean
from bornbench.reports.archive import Archive
from bornbench.reports.blocks import ReportTable
from bornbench.reports.document import document
from bornbench.reports.estimates import Estimate, estimate, within
from bornbench.reports.formats.cells import shown
from bornbench.reports.glossary import meaning, metric_entry
from bornbench.tracking import Store
from every_table import every_table


def unexplained(tables):
    headers = ((header, table) for table in tables for header in table.headers)
    return {header for header, table in headers if not (header in table.legend or meaning(header))}


def mean_of(metric, values, **more):
    return mean([Run("", {}, {metric: float(value), **more}) for value in values], metric)


def test_no_shipped_table_has_a_column_that_the_glossary_lacks(made_up):
    made_up.hostile_sweep()
    blocks = [b for each in document(Archive(Store())).sections for b in each.blocks.values()]
    plain = [block for block in blocks if isinstance(block, ReportTable)]
    assert not unexplained([*every_table().values(), *plain])
    assert unexplained([ReportTable("", [{"kappa": 1}])]) == {"kappa"}


def test_the_glossary_has_each_experiments_leading_metrics():
    configs = [yaml.safe_load(file.read_bytes()) for file in SHIPPED.glob("conf/experiment/*.yaml")]
    targets = {(each.get("experiment") or each).get("_target_") for each in configs} - {None}
    names = {name for target in targets for name in getattr(resolve_name(target), "headline", ())}
    assert len(names) > 40
    assert not {name for name in names if not meaning(name)}


def test_a_metric_named_after_another_takes_its_range():
    assert metric_entry("fidelity_floor")[1:] == ((0, 1), 0)
    assert metric_entry("simulator_ess_per_s")[1:] == ((0, math.inf), 1)
    assert metric_entry("log_z_se").range == metric_entry("my_seconds").range == (0, math.inf)


@pytest.mark.parametrize(
    ("metric", "draw", "truth"),
    [
        ("ess", lambda rng, size: rng.exponential(size=size), 1),
        ("tau", lambda rng, size: rng.lognormal(0, 0.7, size), math.exp(0.7**2 / 2)),
        ("fidelity", lambda rng, size: rng.beta(9, 1, size), 0.9),
        ("tv", lambda rng, size: rng.beta(2, 8, size), 0.2),
    ],
)
@pytest.mark.parametrize("count", [2, 3, 5])
def test_intervals_stay_in_range_and_cover_as_often_as_students(metric, draw, truth, count):
    samples = draw(np.random.default_rng(count), (1000, count))
    ours = [mean_of(metric, each) for each in samples]
    least, most = metric_entry(metric).range
    assert all(least <= each.low <= each.value <= each.high <= most for each in ours)
    students = [estimate(each.tolist()) for each in samples]
    assert any(each.low < least or each.high > most for each in students)
    missed, allowed = (np.mean([e.excludes(truth) for e in each]) for each in (ours, students))
    assert missed <= allowed + 2 * math.sqrt(0.05 * 0.95 / len(samples))


def test_a_users_metric_with_one_of_our_names_keeps_its_own_range():
    assert mean_of("tau", [-0.1, 0.5]).low < -1


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (mean_of("log_z", [1437.29137], log_z_se=0.02), "1437.291"),
        (mean_of("log_z_exact", [14370.29137]), "14370.291"),
        (mean_of("fidelity", [0.9999912], fidelity_se=2e-6), "0.9999912"),
        (mean_of("ess", [1437.29137]), "1437"),
        (Estimate(1.0012, 1.0007, 1.0017, is_ratio=True), "1.0012 [1.0007, 1.0017]"),
        (Estimate(0.99999991, 0.99999989, 0.99999993), "0.99999991 ± 2e-08"),
    ],
)
def test_a_value_has_the_digits_that_its_error_calls_for(cell, text):
    assert shown(cell) == text


def test_an_interval_close_to_its_end_is_cut_and_does_not_explode():
    found = within(Estimate(0.001, -0.02, 0.022), (0, math.inf))
    assert (found.low, found.high) == (0, 0.022)
