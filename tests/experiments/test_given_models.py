"""`model=file` and `model.path`."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name

import numpy as np
import pytest
import yaml

from bornbench.backends import Aer
from bornbench.data import BitsFile, Blobs, Cardinality
from bornbench.errors import InputError
from bornbench.experiments import scorecard
from bornbench.experiments.generative import Generative
from bornbench.experiments.turbulence import Turbulence
from bornbench.fields.files import FieldFile
from bornbench.generators import (
    ChowLiu,
    GeneratedFile,
    Generator,
    Independent,
    Iqp,
    IqpTraining,
    Rbm,
    Reusable,
)
from bornbench.harness.config.catalogue import SHIPPED

DATA = Blobs(n=6, rows=500)
_YAMLS = sorted((SHIPPED / "conf" / "model").glob("*.yaml"))
_CLASSES = {
    file.stem: resolve_name(yaml.safe_load(file.read_text())["_target_"]) for file in _YAMLS
}
BIT_MODELS = [name for name, kind in _CLASSES.items() if issubclass(kind, Generator)]


@pytest.fixture(autouse=True)
def no_figure(monkeypatch):
    monkeypatch.setattr(scorecard, "fit_figure", lambda *arguments: b"")


def saved(folder, model, data=DATA, **keys):
    result = Generative(data=data, model=model, **keys).run()
    np.savez(folder / "model.npz", **result.artifacts["model.npz"])
    return result, folder / "model.npz"


def written(path, rows, **keys):
    np.savetxt(path, rows, "%d", ",", **keys)
    return path


def check(**keys):
    for each in Generative(**{"data": DATA} | keys).input_checks():
        each()


@pytest.mark.parametrize("name", sorted(set(BIT_MODELS) - {"file"}))
def test_every_model_of_bits_can_be_read_back(name):
    assert issubclass(_CLASSES[name], Reusable)
    assert callable(_CLASSES[name].__new__(_CLASSES[name]).trained_class.load)


@pytest.mark.system
@pytest.mark.parametrize("name", sorted(set(BIT_MODELS) - {"file", "iqp_graph"}))
def test_a_reused_model_has_the_scores_that_it_had(name, tmp_path):
    model = _CLASSES[name]()
    if hasattr(model, "train"):
        model = replace(model, train=replace(model.train, steps=20))
    first, path = saved(tmp_path, model)
    again = Generative(data=DATA, model=replace(model, path=path)).run()
    expected = {key: value for key, value in first.metrics.items() if key != "train_seconds"}
    assert again.metrics == pytest.approx(expected, abs=1e-6)


@pytest.mark.system
def test_a_saved_circuit_runs_on_another_back_end(tmp_path):
    first, path = saved(tmp_path, Iqp(max_weight=2, train=IqpTraining(steps=20)))
    model = Iqp(path=path, backend=Aer())
    assert model.load(path).backend == Aer()
    metrics = Generative(data=DATA, model=model).run().metrics
    assert metrics["mmd2_test"] == pytest.approx(first.metrics["mmd2_test"], abs=1e-6)


def test_a_saved_model_must_suit_the_run(tmp_path):
    _, path = saved(tmp_path, Independent())
    model = Independent(path=path)
    check(model=model)
    for keys, message in [
        ({"model": ChowLiu(path=path)}, "holds a TrainedIndependent"),
        ({"model": model, "data": Blobs(n=7)}, "model of 6 bits, but the data has 7"),
        ({"model": model, "seed": 1}, "another split"),
        ({"model": model, "test_share": 0.4}, "another split"),
        ({"model": Independent(path=tmp_path / "none.npz")}, "no file"),
        ({"model": Independent(path=written(tmp_path / "a.csv", [[1]]))}, r"read \S+a.csv. Give"),
    ]:
        with pytest.raises(InputError, match=message):
            check(**keys)


def test_a_published_test_set_lets_a_model_be_reused_under_any_seed_but_not_on_its_own_rows(
    tmp_path,
):
    rows = Blobs(n=6, rows=700).load().rows
    train, test = written(tmp_path / "a.csv", rows[:500]), written(tmp_path / "b.csv", rows[500:])
    _, path = saved(tmp_path, Independent(), BitsFile(train))
    again, path = saved(tmp_path, Independent(path=path), BitsFile(train, test), seed=1)
    assert "split_unknown" not in again.metrics
    with pytest.raises(InputError, match="another split"):
        check(model=Independent(path=path), data=BitsFile(test, train))


def test_a_saved_model_holds_nothing_for_each_row(tmp_path):
    few, many = (
        saved(tmp_path, Independent(), Cardinality(n=20, rows=rows))[0].artifacts["model.npz"]
        for rows in (100, 1000)
    )
    assert set(few) == {"frequencies", "record"}
    assert few["record"].nbytes == many["record"].nbytes


def test_a_model_of_other_shots_may_have_seen_these(tmp_path):
    rows = Cardinality(n=20, rows=300).load().rows
    _, path = saved(tmp_path, Independent(), BitsFile(written(tmp_path / "a.csv", rows)))
    fewer = BitsFile(written(tmp_path / "b.csv", rows[1:]))
    for _ in range(2):  # saving it again does not make it this data's
        again, path = saved(tmp_path, Independent(path=path), fewer)
        assert again.metrics["split_unknown"] == 1


def test_a_model_with_no_record_is_marked(tmp_path):
    np.savez(path := tmp_path / "model.npz", frequencies=np.full(6, 0.5))
    assert Generative(data=DATA, model=Independent(path=path)).run().metrics["split_unknown"] == 1
    with pytest.raises(InputError, match="model of 6 bits"):
        check(model=Independent(path=path), data=Blobs(n=7))


@pytest.mark.system
def test_a_flow_is_reused_only_on_its_own_anchors(tmp_path):
    times, angles = np.arange(60)[:, None, None], np.linspace(0, 6, 16)
    np.save(tmp_path / "wave.npy", np.sin(angles + times / 20) * np.cos(angles)[:, None])
    keys = {"data": FieldFile(tmp_path / "wave.npy"), "anchors": 4, "test_times": 5}
    keys |= {"x_bits": 4, "y_bits": 4, "value_bits": 3, "score_test": False}
    first = Turbulence(model=Iqp(train=IqpTraining(steps=2)), **keys).run()
    np.savez(path := tmp_path / "model.npz", **first.artifacts["model.npz"])
    again = Turbulence(model=Iqp(path=path), **keys).run().metrics
    assert all(again[key] == first.metrics[key] for key in first.metrics if "seconds" not in key)
    with pytest.raises(InputError, match="may have seen the test frames"):
        Turbulence(model=Iqp(path=path), **keys | {"anchors": 5}).run()
    with pytest.raises(InputError, match="only model=iqp"):
        Turbulence(model=Rbm(path=path), **keys)
    with pytest.raises(InputError, match="holds a TrainedIqpFlow"):
        check(model=Iqp(path=path))


def test_a_users_own_path_keeps_its_meaning(tmp_path):
    @dataclass
    class Own(Generator):
        path: str

        def fit(self, train, validation, rng):
            return Independent().fit(train, validation, rng)

    assert "train_seconds" in Generative(data=DATA, model=Own("notes.txt")).run().metrics


def test_few_draws_give_wider_errors_and_none_is_used_twice(tmp_path):
    data, rows = Cardinality(n=24, rows=8000), Cardinality(n=24, seed=1, rows=4000).load().rows
    few, many = (
        Generative(data=data, model=GeneratedFile(path=written(tmp_path / "a.csv", each))).run()
        for each in (rows[:50], rows)
    )
    assert [len(each.artifacts["draws.npz"]["rows"]) for each in (few, many)] == [50, 4000]
    for name in "mmd2_test", "worst_pattern_error", "classifier_accuracy":
        assert few.metrics[f"{name}_se"] > 2 * many.metrics[f"{name}_se"]
    for metrics in few.metrics, many.metrics:
        assert abs(metrics["mmd2_test"]) < 4 * metrics["mmd2_test_se"]
        assert (metrics["validity"], metrics["copied"], metrics["split_unknown"]) == (1, 0, 1)


def test_a_file_of_draws_is_held_to_the_data_before_any_job(tmp_path):
    rows = DATA.load().rows
    for given, message in (rows[:, :5], "5 bits a row, but the data has 6"), (rows[:9], "least 32"):
        with pytest.raises(InputError, match=message):
            check(model=GeneratedFile(path=written(tmp_path / "a.csv", given)))


def test_draws_that_replay_the_whole_data_set_are_a_copy(tmp_path):
    data = Cardinality(n=40, rows=500)
    model = GeneratedFile(path=written(tmp_path / "a.csv", data.load().rows))
    assert Generative(data=data, model=model).run().metrics["copied"] == 1


def test_named_columns_are_matched_and_a_reversed_file_is_noted(tmp_path):
    rows = np.random.default_rng(0).random((1000, 3)) < [0.1, 0.5, 0.8]
    data = BitsFile(written(tmp_path / "data.csv", rows[:500], header="a,b,c", comments=""))
    path = written(tmp_path / "draws.csv", rows[500:, ::-1], header="c,b,a", comments="")
    result = Generative(data=data, model=GeneratedFile(path=path)).run()
    np.testing.assert_allclose(result.artifacts["draws.npz"]["rows"].mean(0), rows[500:].mean(0))
    result = Generative(data=data, model=GeneratedFile(path=written(path, rows[500:, ::-1]))).run()
    assert "model.bit_order=right" in result.notes[0]
