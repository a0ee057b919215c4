from itertools import pairwise

import pytest

from bornbench.reports import FIGURES, TABLES, Run, summarise


def run(model, anchors, seed, pdf_js, **keys):
    params = {"experiment": "turbulence", "data": "kolmogorov", "experiment.held_out_end": "0.0"}
    params |= {"model": model, "seed": str(seed), "experiment.anchors": str(anchors)} | keys
    metrics = {"n_anchors": anchors, "n_params": 7, "pdf_js_floor": 1e-5}
    scores = "pdf_js", "conv_mmd2", "spectrum_error", "structure_error"
    for suffix, value in ("_control", 0.002), ("_mean_control", 0.03):
        metrics |= {score + suffix: value for score in scores}
    return Run(model, params, metrics | dict.fromkeys(scores, pdf_js))


RUNS = [
    *(run("dcgan", 11, seed, 0.1 + seed / 10, **{"model.size": "small"}) for seed in range(3)),
    run("dcgan", 100, 0, 0.05, **{"model.size": "small"}),
    *(run("iqp", 11, 0, 1 / steps, **{"train.steps": str(steps)}) for steps in (10, 20)),
]


def lines(runs):
    return [" ".join(line.split()) for line in summarise(runs, [], ["turbulence"]).splitlines()]


def test_the_table_pools_only_seeds_and_labels_the_papers_figures():
    shown = lines(RUNS)
    assert "dcgan small 11 7 0.2 [0.0503, 0.541] 0.3668 0.200 +- 0.248 1.398" in shown
    assert "dcgan small 100 7 0.05 0.1356 0.05 1.328" in shown
    assert "iqp train.steps=20 11 7 0.05 0.05" in shown
    assert "floor: the codec 1e-05" in shown
    assert any("on its own data" in line for line in shown)


def test_both_controls_are_shown_even_if_they_were_not_asked_for():
    assert {"anchor_interpolation 100 0.002 0.002", "anchor_mean 100 0.03 0.03"} <= set(lines(RUNS))
    dots = FIGURES["turbulence"](RUNS)[0].draw().axes[0]
    names = {label.get_text() for label in dots.get_yticklabels()}
    assert {"anchor_interpolation (11)", "anchor_mean (100)"} <= names
    curves = FIGURES["dcgan_scaling"](RUNS)[0].draw().axes[0].lines
    heights = {line.get_label(): line.get_ydata()[0] for line in curves}
    assert (heights["anchor_interpolation"], heights["anchor_mean"]) == pytest.approx((0.002, 0.03))


def test_a_control_that_was_run_is_shown_once():
    shown = lines([*RUNS, run("anchor_mean", 100, 0, 0.04)])
    assert "anchor_mean 100 7 0.04 0.04" in shown
    assert "anchor_mean 100 0.03 0.03" not in shown


@pytest.mark.parametrize("span", [1.5, 8, 12, 250])
def test_tick_labels_do_not_overprint(span):
    runs = [run("rbm", 11, seed, 0.00012 * span**seed) for seed in (0, 1)]
    own = "n_anchors", "pdf_js"
    runs = [Run(each.name, each.params, {key: each.metrics[key] for key in own}) for each in runs]
    figure = FIGURES["turbulence"](runs)[0].draw()
    figure.draw_without_rendering()
    plot = figure.axes[0]
    low, high = plot.get_xlim()
    labels = [each for each in plot.get_xticklabels(which="both") if each.get_text()]
    boxes = [each.get_window_extent() for each in labels if low <= each.get_position()[0] <= high]
    assert len(boxes) >= 2
    assert all(a.x1 < b.x0 for a, b in pairwise(sorted(boxes, key=lambda box: box.x0)))


def test_extrapolation_gets_a_table_of_its_own_without_the_paper():
    key = "experiment.held_out_end"
    shown = lines([run("rbm", 11, 0, 0.5), run("rbm", 11, 0, 0.7, **{key: "0.1"})])
    assert "rbm 11 7 0.5 0.1688 0.5 1.472" in shown
    assert "rbm 11 7 0.7 0.7" in shown


@pytest.mark.parametrize("name", ["turbulence", "dcgan_scaling"])
def test_figures_plot_the_means_or_the_seeds(name):
    figure = FIGURES[name](RUNS)[0].draw()
    drawn = [(list(line.get_xdata()), list(line.get_ydata())) for line in figure.axes[0].lines]
    if name == "turbulence":
        assert pytest.approx([0.1, 0.2, 0.3]) in [x for x, _ in drawn]
    else:
        assert ([11, 100], pytest.approx([0.2, 0.05])) in drawn


def test_a_failed_seed_is_counted_and_a_users_flow_gets_no_published_figures():
    failed = Run("", {**RUNS[0].params, "seed": "3"}, {}, error="Out of memory.")
    assert any("0.200 +- 0.248 (3 of 4)" in line for line in lines([*RUNS, failed]))
    own = [run("rbm", 11, seed, 0.5, data="field_file", **{"data.path": "a.h5"}) for seed in (0, 1)]
    table = TABLES["turbulence"](own)[0]
    assert "a.h5" in table.title
    assert not any("paper" in header for header in table.headers)


def test_models_are_compared_with_the_iqp_model_seed_by_seed():
    runs = [run("iqp", 11, seed, 0.1**seed) for seed in range(3)]
    runs += [run("rbm", 11, seed, 4 * 0.1**seed) for seed in (1, 2, 3)]
    first, _, paired = TABLES["turbulence"](runs)
    ratio = paired.rows[0]["pdf_js"]
    assert (paired.rows[0]["model"], ratio.value, ratio.count) == ("rbm", pytest.approx(4), 2)
    assert any("different instances" in note for note in first.notes)
    assert not first.finding  # rbm's mean is the lower only because its seeds are others


def test_iqp_stands_beside_the_spline_and_never_beside_the_line_alone():
    (table, _) = TABLES["turbulence"]([iqp := run("iqp", 11, 0, 0.001)])
    assert "0.002" not in table.finding and "cubic spline" in table.finding
    iqp = Run("", iqp.params, iqp.metrics | {"pdf_js_spline_control": 0.0009})
    assert "anchor_spline 11 0.0009" in lines([iqp])
    assert "that iqp is fitted to scores 0.0009" in TABLES["turbulence"]([iqp])[0].finding
    for name in "turbulence", "dcgan_scaling":
        plot = FIGURES[name]([iqp])[0].draw().axes[0]
        assert any(0.0009 in [*line.get_xdata(), *line.get_ydata()] for line in plot.lines)


@pytest.mark.parametrize(("flag", "word"), [({"converged": 0}, "failed"), ({"copied": 1}, "copy")])
def test_a_model_that_failed_or_copied_does_not_win(flag, word):
    rbm = run("rbm", 11, 0, 1e-4)
    runs = [Run("", rbm.params, rbm.metrics | flag), run("dcgan", 11, 0, 0.1)]
    assert "rbm" not in TABLES["turbulence"](runs)[0].finding
    assert any(line.startswith("rbm") and f"(1 {word})" in line for line in lines(runs))


def sized(model, size, correlation, **keys):
    plain = run(model, 11, 0, 1 - correlation, **keys)
    metrics = dict.fromkeys(["correlation", "correlation_validation"], correlation)
    metrics |= {"stored_params": size, "correlation_best_control": 0.98}
    metrics |= {"correlation_best_control_dct_size": size - 1, "pdf_js_best_control": 0.003}
    return Run(model, plain.params, plain.metrics | metrics | {"pdf_js_best_control_pod_size": 99})


def test_a_finding_states_the_size_and_the_best_control_of_that_size():
    runs = [
        sized("iqp", 12000, 0.95, **{"model.budget": "12000"}),
        sized("iqp", 3000, 0.8, **{"model.budget": "3000"}),
        sized("dct", 500, 0.97),
    ]
    first = TABLES["turbulence"](runs)[0].finding
    assert "0.05 for iqp model.budget=12000 (12,000 numbers; against 0.003 for pod (99)" in first
    assert "for dct" not in first  # a control is not ranked as a model
    (table,) = TABLES["compactness"](runs)
    assert [row["size"] for row in table.rows] == ["500", "3,000", "12,000"]
    assert "0.95 from 12,000 numbers, against 0.98 for dct (11,999)" in table.finding
    drawn = {
        line.get_label(): line for line in FIGURES["compactness"](runs)[0].draw().axes[0].lines
    }
    assert drawn["iqp"].get_xydata().ravel() == pytest.approx([3000, 0.2, 12000, 0.05])
