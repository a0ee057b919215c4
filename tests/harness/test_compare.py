"""`bornbench compare`: who enters, on what terms, and that the verdict can go either way."""

import json
import subprocess
import sys

import numpy as np
import pytest
import yaml

from bornbench.harness.cli import main
from bornbench.harness.compare.budget import NO_ROOM, Entrant, Entry, allot
from bornbench.harness.compare.contest import Nominee, Work
from bornbench.harness.compare.judgement import _missing_seeds, _was_held_back
from bornbench.mrf import random_mrf, solve
from bornbench.reports.generic import Asked
from bornbench.reports.verdict import decide

from ..reports.synthetic import sampler

TINY = ["graph=chain", "n=4", "seed=0"]
OWN_SAMPLERS = """
from dataclasses import dataclass

from bornbench.samplers import InverseCdf


@dataclass(frozen=True, kw_only=True)
class Mine(InverseCdf):
    pass
"""
# Makes one shipped contender refuse in its set-up, or crash there, and another hang.
COMMAND = """
import os, time
from bornbench.errors import InputError
from bornbench.harness.cli import main
from bornbench.samplers import InverseCdf, QuantumMcmc

def prepare(self, model, rng):
    raise ZeroDivisionError("On purpose.") if os.path.exists("crash") else InputError("Not today.")

InverseCdf.prepare = prepare
if os.path.exists("hang"):
    QuantumMcmc.prepare = lambda *_: time.sleep(100)
exit(main())
"""


@pytest.fixture
def planned(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)

    def plan(*words, status=0):
        assert main(["compare", *words, "--cfg", "job"]) == status
        out, error = capsys.readouterr()
        if status:
            return error
        head, *jobs = yaml.safe_load_all(out)
        return head["compare"] | {"jobs": jobs}

    return plan


def test_methods_that_do_not_apply_are_listed_with_the_reason(planned):
    found = planned("graph=potts", "n=25", "seed=0")
    assert {"junction_tree", "adaptive_tempering", "swendsen_wang"} <= found["classical"].keys()
    assert not found["quantum"]
    assert "binary pairwise" in found["left_out"]["quantum_mcmc"]
    assert "every state" in found["left_out"]["inverse_cdf"]


def test_a_path_alone_is_the_quantum_side(planned, project):
    project.write("shots.txt", "0101\n" * 100)
    project.write("circuit.txt", "// Mine.\nOPENQASM 2.0;\nqreg q[4];")
    assert [*planned(*TINY, "sampler.path=shots.txt", "compare.budget=1")["quantum"]] == ["file"]
    found = planned(*TINY, "sampler.path=circuit.txt", "compare.budget=1")
    assert [*found["quantum"]] == ["circuit"]


def test_own_parts_join_a_side_whatever_the_budget_and_typed_keys_win(planned, project):
    project.write("own_samplers.py", OWN_SAMPLERS)
    project.write("sampler/mine.yaml", "_target_: own_samplers.Mine\n")
    words = "--config-dir=.", "compare.budget=1", "rival=gibbs", "sampler.target_ess=300"
    found = planned(*TINY, "compare.quantum=mine", *words)
    assert [*found["quantum"]] == ["quantum_mcmc", "mine"]
    assert [*found["classical"]] == ["junction_tree", "adaptive_tempering", "gibbs"]
    assert "compare.budget" in found["left_out"]["mps"]
    assert {job["sampler"].get("target_ess") for job in found["jobs"]} == {None, 300}


def test_a_narrower_question_has_the_same_runs(planned):
    whole = planned(*TINY, "compare.budget=4")
    narrow = planned(*TINY, "compare.budget=4", "sampler=quantum_mcmc", "rival=adaptive_tempering")
    assert [*narrow["quantum"]] == ["quantum_mcmc"] != [*whole["quantum"]]
    assert all(job in whole["jobs"] for job in narrow["jobs"])


def test_the_data_tells_bitstrings_from_a_flow(planned, project):
    np.savetxt(project.folder / "a.csv", np.random.default_rng(0).random((300, 5)) < 0.5, "%d", ",")
    bits = planned("data=bits_file", "data.path=a.csv", "model.path=a.csv", "compare.budget=1")
    assert [*bits["classical"]] == ["chow_liu", "autoregressive"]
    assert bits["classical"]["autoregressive"]["train.steps"] == 40
    assert [*bits["quantum"]] == ["file"]
    flow = planned("data=kolmogorov", "model.budget=5000")
    assert [*flow["quantum"]] == ["iqp"]
    assert {job["model"]["budget"] for job in flow["jobs"]} == {5000}


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("sampler.target_ess=-1", "target_ess must be above 0"),
        ("sampler.trotter_step=100", "trotter_step must be"),
        ("compare.budgt=3", "Did you mean compare.budget?"),
        ("compare.budget=0", "budget must be above 0"),
        ("rival=gibs", "Did you mean gibbs?"),
        ("rival=vqc", "classical method"),
        ("experiment=exact", "Leave experiment out"),
        ("graph.path=model.uai", "Add graph=file"),
    ],
)
def test_a_mistake_is_an_error_and_no_absent_contender(planned, word, message):
    assert message in planned(*TINY, word, status=2)


@pytest.mark.parametrize("seed", range(20))
def test_the_allotted_work_fits_the_seconds(seed):
    rng, side = np.random.default_rng(seed), []
    for name in "abcdef":
        usual = rng.choice([np.inf, 2000])
        works = [Work(*draw) for draw in [(rng.random(), "k", rng.random() / 50, 100, usual)] * 3]
        entries = [Entry({}, None, work) for work in works]
        side.append(Entrant(Nominee(name, None, rng.integers(1, 5)), "", entries, False))
    allot(side, seconds := rng.uniform(20, 200))
    runs = [(each.limit, entry.work) for each in side for entry in each.entered]
    assert all(work.least <= (limit or work.usual) <= work.usual for limit, work in runs)
    spent = sum(work.fixed + work.each * (limit or work.usual) for limit, work in runs)
    assert spent <= 1.05 * seconds  # a limit is rounded to two digits
    assert spent >= 0.95 * seconds or not any(limit for limit, _ in runs)


@pytest.mark.system
def test_the_verdict_goes_both_ways_and_is_not_redone(project):
    draws = solve(random_mrf("chain", 4)).sample(5000, np.random.default_rng(1))
    np.savetxt(project.folder / "shots.csv", draws, "%d", ",")

    def compare(seconds, *more, status=0):
        words = ["compare", *TINY, "sampler.path=shots.csv", f"sampler.seconds={seconds}"]
        words += ["workers=1", "hydra.run.dir=out", *more]
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, *words], cwd=project.folder, capture_output=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert (project.folder / "out" / "report.html").exists()
        verdict = json.loads((project.folder / "out" / "verdict.json").read_text())
        return verdict, " ".join(done.stdout.decode().split())

    quick, output = compare("1e-9")
    assert (quick["winner"], quick["best_quantum"]) == ("quantum", "file")
    assert output.endswith(quick["sentence"])
    assert quick["left_out"]["inverse_cdf"] == "Not today."
    assert not list(project.folder.rglob("traceback.txt"))
    (parent,) = project.runs(parents=True)
    assert parent.info.run_name.startswith("compare on chain")
    assert parent.info.status == "FINISHED"
    assert parent.data.tags["mlflow.note.content"] == quick["sentence"]

    count = len(project.runs())
    assert compare("1e-9")[0] == quick
    assert len(project.runs()) == count

    (project.folder / "crash").touch()
    slow, output = compare("1e4", "force=true", "compare.budget=5", status=1)
    assert slow["winner"] == "classical"
    assert "ZeroDivisionError" in output


@pytest.mark.system
def test_runs_that_ran_out_of_time_decide_nothing_until_the_limit_is_raised(project):
    def compare(limit):
        words = [*TINY, "compare.budget=1", f"time_limit={limit}", "workers=1", "hydra.run.dir=out"]
        command = [sys.executable, "-c", COMMAND, "compare", *words]
        done = subprocess.run(command, cwd=project.folder, check=True, capture_output=True)
        return json.loads((project.folder / "out" / "verdict.json").read_text()), done.stdout

    (project.folder / "hang").touch()
    verdict, output = compare(1)
    assert verdict["winner"] == "undecided"
    assert b"did not apply or ran out of time" in output
    (project.folder / "hang").unlink()
    assert compare(300)[0]["winner"] == "classical"


def test_a_file_of_draws_meets_one_instance_of_a_family(planned, project):
    np.savetxt(project.folder / "shots.csv", np.eye(4), "%d", ",")
    assert {job["seed"] for job in planned(*TINY[:2], "sampler.path=shots.csv")["jobs"]} == {0}


def test_a_quantum_sampler_cannot_win_on_the_instances_that_it_was_let_into():
    runs = [sampler(name, t, seed) for name, t in (("a", 1), ("q", 99)) for seed in range(5)]
    runs += [sampler("qcgm", 1e-3, seed) for seed in range(4)]
    assert decide(runs).winner == "quantum"
    missing = _missing_seeds(runs, [sampler("qcgm", 1, 4).params])
    assert decide([*runs, *missing]).winner == "undecided"


@pytest.mark.parametrize(
    ("group", "reason", "key", "held"),
    [
        ("sampler", NO_ROOM, "", True),
        ("sampler", "Too long for compare.budget.", "", False),
        ("sampler", "", "sampler.max_updates", False),
        ("model", "Too long for compare.budget.", "", True),
        ("model", "", "train.steps", True),
        ("model", "It needs bits.", "", False),
    ],
)
def test_what_the_budget_held_back(group, reason, key, held):
    entries = [Entry({group: "a"}, None, Work(key=key), reason)]
    assert _was_held_back(Entrant(Nominee("a", None), "classical", entries, False, 9)) == held


@pytest.mark.system
def test_each_problem_gets_a_verdict_that_says_what_the_budget_cut(project):
    words = "data=blobs,uniform", "n=4", "compare.budget=0.1", "workers=1", "hydra.run.dir=out"
    command = [sys.executable, "-c", COMMAND, "compare", *words]
    subprocess.run(command, cwd=project.folder, check=True)
    verdicts = json.loads((project.folder / "out" / "verdict.json").read_text())["verdicts"]
    assert [each["problem"] for each in verdicts] == ["blobs", "uniform"]
    for each in verdicts:
        assert "compare.budget held iqp to 100 of its 1,000 steps." in each["details"]
    report = [sys.executable, "-c", COMMAND, "report"]
    said = subprocess.run(report, cwd=project.folder, check=True, capture_output=True).stdout
    assert all(each["sentence"] in " ".join(said.decode().split()) for each in verdicts)


def test_a_report_holds_back_only_what_every_comparison_did():
    small, large = (
        Asked(held_back={"a": "classical", "b": "quantum"}),
        Asked(held_back={"b": "quantum"}),
    )
    assert Asked().after(small, Asked(), large).held_back == {"b": "quantum"}
