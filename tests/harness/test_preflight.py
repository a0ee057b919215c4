import pytest

from bornbench.errors import InputError
from bornbench.harness.config.composer import Grid
from bornbench.harness.config.plan import make_plan
from bornbench.harness.execution.preflight import check_inputs
from bornbench.mrf import ModelFile

UAI = "MARKOV 2 2 2 1 2 0 1 4 1 2 5 2"


def jobs(command):
    return make_plan(Grid(command.split())).jobs


@pytest.mark.parametrize(
    "command",
    [
        "graph=file graph.path=bad.txt",
        "graph=chain n=4 sampler=file sampler.path=bad.txt",
        "experiment=generative data=bits_file data.path=bad.txt",
        "experiment=turbulence model=anchor_mean data=field_file data.path=bad.txt",
    ],
)
def test_each_kind_of_file_is_tried(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.txt").write_text("0 1 0.5\n0 1 2 3 x\n")
    planned = jobs(command)
    with pytest.raises(InputError, match=r"bad\.txt"):
        check_inputs(planned)


def test_a_file_is_read_once_for_all_its_jobs(tmp_path, monkeypatch):
    (path := tmp_path / "m.uai").write_text(UAI)
    read = []
    monkeypatch.setattr(ModelFile, "build", lambda self: read.append(self.path))
    check_inputs(jobs(f"graph=file graph.path={path} graph.beta=1,2 seed=0,1"))
    assert read == [path]


@pytest.mark.parametrize(
    "keys",
    [
        "experiment=exact graph.path=good.uai,bad.uai",
        pytest.param("sweeps=tune_vqc graph.path=bad.uai", marks=pytest.mark.system),
    ],
)
def test_a_bad_file_stops_a_sweep_or_a_search_and_leaves_no_run(project, keys):
    project.write("good.uai", UAI)
    project.write("bad.uai", UAI[:-2])
    assert "bad.uai" in project.run("-m", "graph=file", *keys.split(), status=2)
    assert not project.runs() + project.runs(parents=True)
