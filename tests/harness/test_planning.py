import pytest
from hydra import compose, initialize_config_dir

from bornbench.harness.cli import main
from bornbench.harness.config.catalogue import SHIPPED, catalogue
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.search.problem import SearchProblem


def plan(command, folders=()):
    return make_plan(Grid(command.split(), folders))


def identities(command):
    return [job.identity for job in plan(command).jobs]


@pytest.mark.parametrize(
    ("classical", "quantum"),
    [
        ("sampler=gibbs", "sampler=amplitude"),
        ("experiment=generative model=rbm", "experiment=generative model=iqp"),
        ("experiment=turbulence model=anchor_mean", "experiment=turbulence model=iqp_published"),
    ],
)
def test_only_runs_of_circuits_depend_on_the_device(classical, quantum):
    (job,) = plan(f"{classical} qpu=ideal,fez").jobs
    assert not [key for key in job.params if key.startswith("qpu")]
    assert len(identities(f"{quantum} qpu=ideal,fez")) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sampler=gibs", "Did you mean gibbs? Valid: adaptive_tempering, amplitude,"),
        ("-m sampler=gibbs,Gibbs", "Unknown sampler 'Gibbs'"),
        ("sampelr=gibbs", "Did you mean sampler?"),
        ("sampler.chians=2", "Did you mean sampler.chains?"),
        ("experiment=exact sampler.chians=2", "Did you mean sampler.chains?"),
        ("graph=file graph.paht=x.uai", "Did you mean graph.path?"),
        ("graph=chain graph.path=x.uai", "Add graph=file"),
        ("graph=chain graph.family=grid", "Write graph=..."),
        ("train.stpes=3", "has the key train.stpes"),
        ("experiment=exact sampler.draws=-5", "draws must be at least 1"),
        ("-m seed=range(0,5,0)", "step of 0"),
        ("graph=file", "graph.path is required"),
        ("graph=file graph.path=missing.uai", "missing.uai"),
        ("sweeps=es", "Did you mean ess?"),
        ("-m n=8,ten", "n=ten is not valid"),
        ("n=8.5", "valid integer"),
        ("n=true", "should be a number"),
        ("-m n=8,0", "n must be at least 1"),
        ("-m seed=0,-1", "seed must be at least 0"),
        ("graph.beta=nan", "finite"),
        ("graph.potentials=table", "'pairwise' or 'clique_table'"),
        ("-m sampler.draws=10,0", "draws must be at least 1"),
        ("n=8,10", "Add -m"),
        ("n=8 n=10", "given twice"),
        ("n.size=8", "plain value"),
        ("gibbs", "Cannot read 'gibbs'"),
        ("force=perhaps", "valid boolean"),
        ("workers=0", "workers must be at least 1"),
        ("tables=[nothing]", "Unknown table"),
        ("-m seed=range(10000000000)", "may have 1,000,000 runs"),
        ("-m seed=interval(0,1)", "has no end"),
        ("n=${nowhere}", "Cannot resolve n"),
    ],
)
def test_a_bad_command_says_what_is_valid_and_runs_nothing(
    command, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["run", *command.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_help_lists_every_choice(capsys):
    assert main(["run", "--help"]) == 0
    text = capsys.readouterr().out
    for group, choices in catalogue([]).items():
        assert f"\n{group}=\n" in text
        assert all(f"\n  {choice} " in text for choice in choices)


@pytest.mark.parametrize("name", catalogue([])["sweeps"])
def test_every_named_sweep_is_valid(name):
    grid = Grid([f"sweeps={name}"])
    assert len((SearchProblem(grid).plan if grid.search else make_plan(grid)).jobs) > 1


def test_an_axis_of_a_named_sweep_can_be_overridden():
    assert len(plan("sweeps=ess").jobs) == 360
    assert {job.params["seed"] for job in plan("sweeps=ess seed=0,1").jobs} == {"0", "1"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", ["inverse_cdf None", "gibbs 1", "gibbs 5"]),
        ("sampler=gibbs", ["gibbs 1", "gibbs 5"]),
        ("sampler=inverse_cdf,sweep_gibbs", ["inverse_cdf None", "sweep_gibbs 1"]),
        ("sampler.thin=3", ["inverse_cdf None", "gibbs 3"]),
    ],
)
def test_cases_are_grids_of_their_own(typed, expected, tmp_path):
    (tmp_path / "sweeps").mkdir()
    (tmp_path / "sweeps" / "mine.yaml").write_text(
        '# @package _global_\ncases: [[sampler=inverse_cdf], [sampler=gibbs, "sampler.thin=1,5"]]'
    )
    params = [job.params for job in plan(f"sweeps=mine {typed}", [tmp_path]).jobs]
    assert [f"{each['sampler']} {each.get('sampler.thin')}" for each in params] == expected


def test_a_cell_is_what_hydra_itself_composes():
    (cell,) = Grid(["graph=barbell", "n=7", "seed=${n}", "+sampler.thin=3"])
    with initialize_config_dir(str(SHIPPED / "conf"), version_base=None):
        expected = compose("config", ["graph=barbell", "n=7", "seed=${n}", "+sampler.thin=3"])
    assert {key: expected[key] for key in expected} == cell.config


def test_a_run_logs_only_what_it_uses():
    (exact,) = plan("experiment=exact graph=chain sampler=gibbs,amplitude").jobs
    assert {"experiment", "graph", "n", "seed", "graph.potentials"} <= exact.params.keys()
    assert not any(key.startswith(("sampler", "backend")) for key in exact.params)
    gibbs, *amplitudes = plan("sampler=gibbs,amplitude backend=native,aer sampler.thin=2").jobs
    assert gibbs.params["sampler.thin"] == "2"
    assert "backend" not in gibbs.params
    assert [job.params["backend"] for job in amplitudes] == ["native", "aer"]
    assert "sampler.thin" not in amplitudes[0].params


def test_a_key_applies_to_the_choices_that_have_it(tmp_path):
    file = tmp_path / "é(1),2.txt"
    file.write_text("1 2 0.5\n")
    chain, own = plan(f"graph=chain,file graph.path={file}").jobs
    assert "graph.path" not in chain.params
    assert own.params["graph.path"] == str(file)
    assert "n" not in own.params


def test_a_pattern_sweeps_over_files(tmp_path):
    for name in "b.txt", "a.txt", "other.csv":
        (tmp_path / name).write_text("1 2 0.5\n")
    jobs = plan(f"experiment=exact graph=file graph.path={tmp_path}/*.txt").jobs
    assert [job.name for job in jobs] == ["a.txt", "b.txt"]


def test_identity_follows_values_not_how_they_are_written():
    assert identities("n=10") == identities("graph.beta=1 n=10.0 force=true workers=1 backend=aer")
    assert len(set(identities("graph.beta=1,2 sampler.thin=1,2 seed=0,1 n=4,5"))) == 16


def test_raising_a_spending_cap_does_not_pay_for_finished_runs_again(monkeypatch):
    monkeypatch.setenv("BLUEQUBIT_API_TOKEN", "unused")
    command = "experiment=amplitude backend=bluequbit n=4 backend.max_cost="
    assert identities(f"{command}1") == identities(f"{command}2 backend.timeout=5")


def test_identity_follows_a_model_file_and_the_evidence_beside_it(tmp_path):
    model = tmp_path / "model.uai"
    seen = set()
    for file, text in [
        (model, "MARKOV 1 2 1 1 0 2 0.5 0.5"),
        (model, "MARKOV 1 2 1 1 0 2 0.25 0.5"),
        (tmp_path / "model.uai.evid", "1 0 1"),
        (tmp_path / "model.uai.evid", "1 0 0\n"),
    ]:
        file.write_text(text)
        seen.update(identities(f"graph=file graph.path={model}"))
    assert len(seen) == 4


def test_a_users_config_may_not_hide_behind_a_shipped_one(tmp_path, capsys):
    (tmp_path / "sampler").mkdir()
    (tmp_path / "sampler" / "gibbs.yaml").write_text("draws: 1")
    assert main(["run", "--config-dir", str(tmp_path)]) == 2
    assert "sampler=gibbs already exists" in capsys.readouterr().err
