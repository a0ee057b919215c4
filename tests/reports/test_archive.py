"""Which runs a report puts together, and which it keeps apart."""

import json
from pathlib import Path

import pytest

from bornbench.errors import InputError
from bornbench.reports import load_runs
from bornbench.reports.archive import Archive
from bornbench.reports.document import document
from bornbench.tracking import Store, tags
from bornbench.tracking.embedded import local_path


def sections(chapter="Your sweeps", chosen=()):
    chapters = document(Archive(Store()), chosen).chapters
    return next((each.sections for each in chapters if each.title == chapter), [])


def means(section, metric="ess"):
    (table,) = (block for stem, block in section.blocks.items() if stem.endswith("means"))
    return [cell and cell.value for cell in table.column(metric)]


def fill(made_up, parent, seeds, offset=0, **more):
    return [made_up.job(parent, {"seed": seed}, {"ess": seed + offset}, **more) for seed in seeds]


def test_a_job_that_another_sweep_had_run_is_in_both(made_up):
    first = fill(made_up, made_up.sweep("first", 3), [0, 1, 50])
    fill(made_up, made_up.sweep("second", 3, skipped=first[:2]), [5])
    made_up.sweep("third", 2, skipped=first[1:])
    assert [means(each) for each in sections()] == [[25.5], [2], [17]]
    assert sorted(load_runs("second").seed) == [0, 1, 5]


def test_a_parent_that_lists_no_plan_shows_the_runs_filed_under_it(made_up):
    fill(made_up, made_up.parent("first", "first: 2 runs over seed", {}), [0, 1])
    fill(made_up, made_up.parent("second", "second: 3 runs over seed", {}), [13])
    assert [means(each) for each in sections()] == [[13], [0.5]]
    assert sorted(load_runs().seed) == [0, 1, 13]


def test_the_first_release_did_not_name_a_users_code_so_its_commands_stay_apart(made_up):
    fill(made_up, "ess", [0, 1], own={tags.OWN_CODE_TAG: ""})
    assert means(sections()[0]) == [0.5]
    for record in Archive(Store()).records:
        (folder := local_path(record.artifact_uri)).mkdir(parents=True)
        (folder / "config.yaml").write_text("sampler:\n  _target_: mine.Sampler\n")
    assert sorted(means(sections()[0])) == [0, 1]


def test_an_identity_counts_once_as_its_latest_finished_run(made_up):
    parent = made_up.sweep("mine", 2)
    fill(made_up, parent, [0], offset=100, status="FAILED")
    fill(made_up, parent, [0, 1], offset=50)
    fill(made_up, made_up.sweep("mine", 2), [0, 1])
    fill(made_up, "mine", [1], offset=9, status="KILLED")
    assert [means(each) for each in sections()] == [[0.5]]
    assert list(load_runs().state) == ["finished"] * 2


def test_more_seeds_join_a_sweep_and_other_code_does_not(made_up):
    fill(made_up, made_up.sweep("mine", 2), [0, 1])
    fill(made_up, made_up.sweep("mine", 2), [2, 3])
    fill(made_up, made_up.sweep("mine", 2, code="b"), [4, 5])
    newer, older = sections()
    assert (means(newer), means(older)) == ([4.5], [1.5])
    assert "kept apart" in " ".join(older.warnings)


@pytest.mark.parametrize(
    ("tag", "template", "said"),
    [
        (tags.OWN_CODE_TAG, '{"sampler": "%s"}', "your own module"),
        (tags.INPUTS_TAG, '{"model.uai": "%s"}', "an input file"),
        (tags.INPUTS_TAG, '{"cut short": "%s', "an input file"),
        (tags.VERSIONS_TAG, '{"numpy": "%s"}', "library versions"),
    ],
)
def test_single_runs_of_different_versions_are_never_averaged(made_up, tag, template, said):
    for version, seeds in ("1", [0, 2]), ("2", [10, 12]):
        own = {tag: template % version, tags.INPUTS_HASH_TAG: version}
        fill(made_up, "ess", seeds, own=own)
    assert sorted(mean for each in sections() for mean in means(each)) == [1, 11]
    assert all(said in " ".join(each.warnings) for each in sections())


def test_a_file_that_moved_is_still_one_instance(made_up):
    def job(parent, path, seed):
        inputs = {tags.INPUTS_TAG: json.dumps({path: "hash"})}
        return made_up.job(parent, {"graph.path": path, "seed": seed}, {"ess": seed}, own=inputs)

    job(made_up.sweep("mine", 2, skipped=[job("ess", "old/a.uai", 0)]), "new/a.uai", 2)
    assert means(sections(chosen=["mine"])[0]) == [1]


def test_unfinished_runs_are_shown_and_their_curves_enter_no_mean(made_up):
    parent = made_up.sweep("mine", 6)
    for seed, status in enumerate(["FINISHED", "FAILED", "KILLED", "RUNNING"]):
        fill(made_up, parent, [seed], status=status)
    (section,) = sections()
    (troubles,) = (each for stem, each in section.blocks.items() if stem.endswith("troubles"))
    assert means(section) == [0]
    assert troubles.column("state") == ["errored", "killed", "running"]
    assert "not started or cannot be found: 2." in " ".join(section.warnings)


def test_a_search_gets_a_section_and_its_runs_join_no_sweep(made_up):
    study = made_up.parent("ess", "a search", {tags.LEVEL_TAG: "study"})
    fill(made_up, study, [7, 8], own={tags.TRIAL_TAG: "0"})
    fill(made_up, study, [9], own={tags.ROLE_TAG: "winner"})
    fill(made_up, "ess", [0, 1])
    (folder := local_path(study[0].artifact_uri)).mkdir(parents=True)
    (folder / "summary.txt").write_text("Best trials")
    assert [means(each) for each in sections()] == [[0.5]]
    assert [each.text for each in sections("Searches")[0].blocks.values()] == ["Best trials"]
    assert sorted(load_runs().seed) == [0, 1, 9]
    assert load_runs(trials=True).trial.count() == 2


def test_only_the_papers_setting_fills_the_papers_chapter(made_up):
    for graph in "erdos_renyi", "file":
        parent = made_up.sweep("hardness", 1, tables=["hardness"])
        made_up.job(parent, {"experiment": "exact", "graph": graph, "n": 8}, {"head_mass": 0.5})
    paper = {each.name: each for each in sections("The MRF paper")}
    assert paper["hardness"].blocks["tables/hardness"].headers[-1] == "head mass (paper)"
    assert list(paper) == ["hardness"]
    assert next(iter(sections()[0].blocks.values())).headers == ["n", "head mass"]


def test_the_frame_has_typed_columns_and_reading_changes_nothing(made_up, tmp_path, monkeypatch):
    params = {"seed": 1, "train.lr": 1e-05, "flag": "true", "steps": "null", "label": "007"}
    made_up.job("ess", params, {"ess": 0.1 + 0.2, "seed": 5, "loss": float("nan")})
    before = (database := Path("mlruns/mlflow.db").absolute()).read_bytes()
    row = load_runs().iloc[0]
    assert (row.seed, row["train.lr"], row.flag, row.steps, row.label) == (
        1,
        1e-5,
        True,
        None,
        "007",
    )
    assert (row.ess, row["metrics.seed"], "loss" in row) == (0.1 + 0.2, 5, False)
    with pytest.raises(InputError, match="Did you mean ess"):
        load_runs("es")

    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert len(load_runs(uri=f"sqlite:///{database}")) == 1
    with pytest.raises(InputError, match="There are no runs"):
        load_runs()
    assert (list(Path().iterdir()), database.read_bytes()) == ([], before)


def test_a_run_that_was_killed_before_it_got_its_params_is_counted(made_up):
    head, *_ = parent = made_up.sweep("mine", 3)
    fill(made_up, parent, [0, 1])
    own = {key: head.tags[key] for key in (tags.SWEEP_TAG, tags.CODE_TAG, tags.VERSIONS_TAG)}
    own |= {tags.IDENTITY_TAG: "bare", tags.PARENT_TAG: head.id}
    run = made_up.tracking.create(head.experiment, "bare", head.started + 9000, own)
    made_up.tracking.set_status(run, "KILLED")
    assert [mean for mean in means(sections()[0]) if mean] == [0.5]
    assert list(load_runs().state) == ["finished", "finished", "killed"]
