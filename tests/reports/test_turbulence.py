import io

import pytest

from bornbench.reports import FIGURES, TABLES, Run

AXES = ["seed", "model", "model.size", "experiment.anchors", "train.steps"]


def run(model, anchors, seed, pdf_js, **keys):
    params = {"experiment": "turbulence", "data": "kolmogorov", "experiment.held_out_end": "0.0"}
    params |= {"model": model, "seed": str(seed), "experiment.anchors": str(anchors)} | keys
    metrics = {"n_anchors": anchors, "n_params": 7, "pdf_js_control": 0.002, "pdf_js_floor": 1e-5}
    scores = "pdf_js", "conv_mmd2", "spectrum_error", "structure_error"
    return Run(model, params, metrics | dict.fromkeys(scores, pdf_js))


RUNS = [
    *(run("dcgan", 11, seed, 0.1 + seed / 10, **{"model.size": "small"}) for seed in range(3)),
    run("dcgan", 100, 0, 0.05, **{"model.size": "small"}),
    *(run("iqp", 11, 0, 1 / steps, **{"train.steps": str(steps)}) for steps in (10, 20)),
]


def lines(runs, axes=AXES):
    return [" ".join(line.split()) for line in TABLES["turbulence"](runs, axes).splitlines()]


def test_the_table_pools_only_seeds_and_labels_the_papers_figures():
    shown = lines(RUNS)
    assert "dcgan small 11 7 0.2000 +- 0.2484 0.3668 0.2000 +- 0.2484 1.398" in shown
    assert "dcgan small 100 7 0.05 0.1356 0.05 1.328" in shown
    assert "iqp train.steps=20 11 7 0.05 0.05" in shown
    assert "floor: the codec 1e-05" in shown
    assert any("the paper's own data" in line for line in shown)


def test_the_control_is_shown_even_if_it_was_not_asked_for():
    assert "anchor_interpolation 100 0.002" in lines(RUNS)


def test_extrapolation_gets_a_table_of_its_own_without_the_paper():
    key = "experiment.held_out_end"
    shown = lines([run("rbm", 11, 0, 0.5), run("rbm", 11, 0, 0.7, **{key: "0.1"})], [key])
    assert "rbm 11 7 0.5 0.1688 0.5 1.472" in shown
    assert "rbm 11 7 0.7 0.7" in shown


@pytest.mark.parametrize("name", ["turbulence", "dcgan_scaling"])
def test_figures_plot_the_means_or_the_seeds(name):
    figure = FIGURES[name](RUNS, AXES)
    figure.savefig(io.BytesIO())
    x, y = figure.axes[0].lines[0].get_data()
    if name == "turbulence":
        assert list(x) == pytest.approx([0.1, 0.2, 0.3])
    else:
        assert (list(x), list(y)) == ([11, 100], pytest.approx([0.2, 0.05]))
