from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np
import pytest

from bornbench import progress
from bornbench.data.bits import Bits
from bornbench.data.blobs import Blobs
from bornbench.data.circuit_shots import RandomCircuit
from bornbench.data.files import BitsFile
from bornbench.errors import InputError
from bornbench.experiments.generative import Generative
from bornbench.fields.kolmogorov import Kolmogorov
from bornbench.generators.base import Trained
from bornbench.generators.histogram import Histogram
from bornbench.generators.independent import Independent
from bornbench.generators.iqp import Iqp
from bornbench.generators.iqp_flow.fit import IqpFlowKeys
from bornbench.generators.rbm import Rbm, RbmTraining
from bornbench.generators.rbm.flow import RbmFlowKeys
from bornbench.iqp.training import IqpTraining


@dataclass
class Given:
    bits: Bits
    test: Bits | None = None

    def load(self):
        return self.bits

    def load_test(self):
        return self.test


def two_modes(count, n, seed=0):
    rng = np.random.default_rng(seed)
    return Bits.of((rng.random((count, 1)) < 0.4) ^ (rng.random((count, n)) < 0.25))


def test_the_split_deals_each_shot_once_whatever_the_model_or_the_order_of_rows():
    bits = two_modes(1000, 6)
    parts = Generative(data=Given(bits), model=Independent()).split()
    assert [part.total for part in parts] == [700, 100, 200]
    np.testing.assert_allclose(sum(p.total * p.histogram() for p in parts), 1000 * bits.histogram())
    same = Generative(data=Given(Bits.of(bits.rows[::-1])), model=Rbm()).split()
    other = Generative(data=Given(bits), model=Rbm(), seed=1).split()
    np.testing.assert_array_equal(parts[2].histogram(), same[2].histogram())
    assert not np.array_equal(parts[2].histogram(), other[2].histogram())


def test_a_given_test_set_touches_only_the_test_metrics():
    model = Rbm(train=RbmTraining(steps=40))
    first, second = (
        Generative(data=Given(two_modes(500, 6), two_modes(50, 6, seed)), model=model).run().metrics
        for seed in (1, 2)
    )
    assert (first["train_shots"], first["test_shots"]) == (450, 50)
    for metric in "mmd2", "log_likelihood":
        assert first[f"{metric}_validation"] == second[f"{metric}_validation"]
        assert first[f"{metric}_test"] != second[f"{metric}_test"]


def test_an_rbm_scored_from_its_chains_beats_independent_bits():
    data = Given(two_modes(5000, 25))
    control = Generative(data=data, model=Independent()).run().metrics
    result = Generative(data=data, model=Rbm(hidden=8, train=RbmTraining(steps=1500))).run()
    assert control["mmd2_test"] > 10 * control["mmd2_floor"]
    assert result.metrics["mmd2_test"] < control["mmd2_test"] / 5
    low, middle, high = (
        result.metrics[f"log_likelihood_test{end}"] for end in ("_lower", "", "_upper")
    )
    assert control["log_likelihood_test"] < low < middle < high < low + 0.3
    assert result.metrics["loss_validation"] == -result.metrics["log_likelihood_validation_lower"]
    assert not result.notes
    assert [result.metrics[name] for name in ("converged", "copied", "untrained")] == [1, 0, 0]


@pytest.mark.system
def test_an_rbm_whose_chains_are_stuck_is_tempered():
    data, model = Blobs(n=100, rows=2000), Rbm(hidden=16, train=RbmTraining(steps=600))
    control, ours = (
        Generative(data=data, model=each, draws=512).run().metrics
        for each in (Independent(), model)
    )
    assert (ours["converged"], ours["tempering_steps"] > 0) == (1, True)
    assert ours["mmd2_test"] < control["mmd2_test"] / 3


@pytest.mark.system
def test_an_rbm_that_is_stuck_and_too_large_to_temper_has_not_converged(monkeypatch):
    monkeypatch.setattr("bornbench.generators.rbm.tempering.MAX_WEIGHTS", 1000)
    model = Rbm(hidden=16, train=RbmTraining(steps=600))
    result = Generative(data=Blobs(n=100, rows=2000), model=model, draws=64).run()
    assert result.metrics["converged"] == 0
    assert any("did not mix" in note for note in result.notes)


@pytest.mark.parametrize(
    ("model", "untrained"),
    [
        (Independent(), 0),
        (Rbm(train=RbmTraining(steps=0)), 1),
        (Rbm(train=RbmTraining(steps=300)), 0),
        (Iqp(train=IqpTraining(steps=0)), 1),
        (Iqp(train=IqpTraining(steps=20, lr=1e-12)), 1),
        (Iqp(train=IqpTraining(steps=3, lr=30)), 1),  # each step is worse than the start
        (Iqp(train=IqpTraining(steps=50)), 0),
    ],
)
def test_a_run_that_kept_its_start_says_so(model, untrained):
    result = Generative(data=Given(two_modes(2000, 6)), model=model, score_test=False).run()
    assert (result.metrics["untrained"], result.metrics["converged"]) == (untrained, 1)
    assert any("untrained start" in note for note in result.notes) == untrained


@dataclass(frozen=True, kw_only=True, eq=False)
class Replay(Trained):
    bits: Bits | None = None
    n_params = 0

    def fit(self, train, validation, rng):
        return Replay(bits=train)

    def artifacts(self):
        return {}

    def draw(self, count, rng):
        return rng.choice(self.bits.rows, count, p=self.bits.counts / self.bits.total)


@pytest.mark.parametrize("score_test", [True, False])
def test_a_model_that_replays_its_training_rows_is_called_a_copy(score_test):
    result = Generative(
        data=Given(two_modes(1000, 64)), model=Replay(), score_test=score_test
    ).run()
    assert (result.metrics["copied"], result.metrics["copy_rate"]) == (1, 1)
    assert result.metrics.get("copy_rate_floor") == (0 if score_test else None)
    assert "is a copy" in result.notes[0]


def test_a_model_that_replays_its_validation_rows_too_is_a_copy():
    class Refitted(Replay):
        def fit(self, train, validation, rng):
            return Replay(bits=Bits.of(np.r_[train.rows, validation.rows]))

    result = Generative(data=Given(two_modes(1000, 64)), model=Refitted()).run()
    assert result.metrics["copied"] == 1


@pytest.mark.system
def test_an_honest_fit_that_leans_towards_a_few_narrow_rows_is_no_copy():
    keys = {"data": Blobs(rows=1000, seed=1), "seed": 1, "score_test": False}
    result = Generative(model=Rbm(), **keys).run()
    assert result.metrics["copied"] == 0
    assert "lean towards" in result.notes[0]
    assert Generative(model=Replay(), **keys).run().metrics["copied"] == 1


def test_a_histogram_is_a_copy_only_where_held_out_shots_do_not_bear_it_out():
    def run(data, **keys):
        return Generative(data=data, model=Histogram(**keys), score_test=False).run()

    result = run(RandomCircuit(n=10))
    assert result.metrics["copied"] == 0
    assert "not called a copy" in result.notes[-1]
    assert run(RandomCircuit(n=10), flip=0, backoff=0).metrics["copied"] == 1  # rules out a row
    assert run(RandomCircuit(n=12, rows=3000), flip=0, backoff=0.2).metrics["copied"] == 1
    sharp = run(Blobs(n=40, rows=2000), flip=0.01, backoff=0.01).metrics
    assert (sharp["copied"], sharp["log_likelihood_validation"] > -15) == (1, True)


def test_a_model_that_cannot_be_sampled_is_said_to_be_unchecked():
    model = Iqp(train=IqpTraining(steps=1))
    result = Generative(data=Given(two_modes(200, 40)), model=model, score_test=False).run()
    assert result.metrics["copied"] == 0
    assert "copy_rate" not in result.metrics
    assert any("not checked for copying" in note for note in result.notes)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Given(two_modes(99, 4)), "at least 100"),
        (Given(two_modes(100, 4), two_modes(9, 4)), "at least 10 of 4 bits"),
        (Given(two_modes(100, 4), two_modes(50, 5)), "at least 10 of 4 bits"),
    ],
)
def test_too_little_data_is_refused_with_the_fix(data, message):
    with pytest.raises(InputError, match=message):
        Generative(data=data, model=Independent()).run()


@pytest.mark.parametrize("n", [1, 3, 20])
def test_constant_data_scores_its_closed_form(n):
    result = Generative(data=Given(Bits.of(np.ones((1, n)), [100])), model=Independent()).run()
    assert np.isfinite(list(result.metrics.values())).all()
    rates, mean = np.array([1, 2, 4]) / max(n, 10), 70 / 71  # of a spin, after smoothing
    exact = 1 - 2 * (1 - rates + rates * mean) ** n + (1 - rates + rates * mean**2) ** n
    assert (
        abs(result.metrics["mmd2_test"] - exact.mean()) < 4 * result.metrics["mmd2_test_se"] + 1e-12
    )


@pytest.mark.system
def test_the_command_compares_the_baselines(project):
    settings = "train.steps=500", "n=9", "workers=1", "tables=[generators]"
    printed = project.run("-m", "experiment=generative", "model=independent,rbm", *settings)
    assert "Each model less rbm" in printed
    runs = {run.data.params["model"]: run for run in project.runs()}
    scores = {name: run.data.metrics["log_likelihood_test"] for name, run in runs.items()}
    assert scores["rbm"] > scores["independent"] + 0.5
    files = {each.path for each in project.client.list_artifacts(runs["rbm"].info.run_id)}
    assert files >= {"model.npz", "draws.npz", "fit.png"}


@pytest.mark.system
def test_the_rbm_reaches_its_mark_on_nltcs(public_data):
    folder = public_data / "bits"
    data = BitsFile(path=folder / "nltcs.train.data", test_path=folder / "nltcs.test.data")
    metrics = Generative(data=data, model=Rbm()).run().metrics
    assert metrics["log_likelihood_test"] > -6.1
    assert (metrics["converged"], metrics["copied"]) == (1, 0)
    assert min(metrics["copy_rate"], metrics["copy_rate_floor"]) > 0.8
    assert Generative(data=data, model=Replay()).run().metrics["copied"] == 1


def test_fields_are_refused_before_they_are_simulated():
    with pytest.raises(InputError, match="needs bitstrings"):
        Generative(data=Kolmogorov(), model=Independent())


@pytest.mark.parametrize(("smoothing", "expected"), [(1e-30, 0), (1e308, -2 * np.log(2))])
def test_extreme_smoothing_has_a_likelihood(smoothing, expected):
    data, model = Given(Bits.of([[0, 1]], [100])), Independent(smoothing=smoothing)
    metrics = Generative(data=data, model=model).run().metrics
    assert metrics["log_likelihood_test"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("n", "folded"), [(16, False), (64, True)])
def test_only_wide_squares_are_drawn_as_pictures(n, folded):
    result = Generative(data=Given(two_modes(100, n)), model=Independent()).run()
    assert ("folded" in result.artifacts["fit.png"].axes[3].get_title()) == folded


def test_a_run_for_tuning_has_the_same_validation_scores_and_nothing_of_the_test():
    keys = {"data": Given(two_modes(500, 6)), "model": Rbm(train=RbmTraining(steps=40))}
    full, tuning = (Generative(**keys, score_test=scored).run() for scored in (True, False))
    words = "test", "floor", "worst_pattern", "classifier"
    left_out = {name for name in full.metrics if any(word in name for word in words)}
    assert set(full.metrics) - set(tuning.metrics) == left_out
    assert list(tuning.artifacts) == ["model.npz"]
    for name in set(tuning.metrics) - {"train_seconds"}:
        assert tuning.metrics[name] == full.metrics[name]
    assert not any(fnmatch(name, each) for name in left_out for each in Generative.tuning_metrics)


def test_a_test_seed_keeps_the_test_shots_from_every_seed():
    bits = two_modes(1000, 12)
    first, second = (
        Generative(data=Given(bits), model=Independent(), seed=seed, test_seed=0).split()
        for seed in (1, 2)
    )
    assert [part.total for part in first] == [700, 100, 200]
    np.testing.assert_allclose(sum(p.total * p.histogram() for p in first), 1000 * bits.histogram())
    np.testing.assert_array_equal(first[2].histogram(), second[2].histogram())
    assert not np.array_equal(first[1].histogram(), second[1].histogram())


@pytest.mark.parametrize(
    "keys",
    [{}, {"bandwidths": (0.4,)}, {"train": IqpTraining(steps=30, restarts=2, loss="kl")}],
)
def test_an_iqp_model_reports_the_score_that_it_will_get_whatever_it_trains_on(keys):
    model, reported = Iqp(max_weight=2, **{"train": IqpTraining(steps=30, restarts=2)} | keys), {}
    with progress.listening(lambda step, total, values: reported.update(values)):
        result = Generative(data=Given(two_modes(500, 6)), model=model, score_test=False).run()
    assert reported["kept_mmd2"] == pytest.approx(result.metrics["mmd2_validation"], abs=1e-5)


@pytest.mark.parametrize("model", [Iqp(flow=IqpFlowKeys(shots=5)), Rbm(flow=RbmFlowKeys(shots=5))])
def test_keys_for_fields_are_refused_before_a_run(model):
    with pytest.raises(InputError, match="are for experiment=turbulence"):
        Generative(data=Given(two_modes(100, 4)), model=model)
