import os
import signal
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

from bluequbit_service import TOKEN, Service
from bornbench.backends import BlueQubit, BlueQubitMps, Native, bluequbit_account
from bornbench.circuits import Circuit, Gate
from bornbench.circuits.ansatz import Linear
from bornbench.circuits.vqc import VqcTraining
from bornbench.errors import InputError
from bornbench.experiments.amplitude import AmplitudeCheck
from bornbench.experiments.entanglement import Entanglement
from bornbench.experiments.entanglement_as_published import EntanglementAsPublished
from bornbench.experiments.ess import Ess
from bornbench.mrf import RandomGraph
from bornbench.samplers.amplitude import Amplitude
from bornbench.samplers.vqc import Vqc
from bornbench.spending import Ledger, sharing

CIRCUIT = Circuit(3, [Gate("x", (0,)), Gate("cx", (0, 1))])
COMMAND = "experiment=amplitude", "backend=bluequbit", "n=4"


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(bluequbit_account, "_PAUSES", (0.01, 0.01))
    with Service() as own:
        monkeypatch.setenv("BLUEQUBIT_MAIN_ENDPOINT", f"{own.address}/api/v1")
        yield own


def shoot(backend, circuit=CIRCUIT, shots=10):
    return backend.sample(circuit, shots, np.random.default_rng(0))


def test_making_and_warming_up_contact_nothing(service):
    for backend in BlueQubit(), BlueQubitMps():
        Amplitude(backend=backend).warm_up()
        assert TOKEN not in repr(backend) + repr(vars(backend))
    assert service.requests == []


@pytest.mark.parametrize("token", ["", " ", f"{TOKEN}\nmore"])
def test_a_missing_or_broken_token_is_refused_at_once(monkeypatch, token):
    monkeypatch.setenv("BLUEQUBIT_API_TOKEN", token)
    with pytest.raises(InputError, match="BLUEQUBIT_API_TOKEN") as caught:
        BlueQubit()
    assert TOKEN not in str(caught.value)


def test_a_wrong_token_is_named_as_the_cause(service, monkeypatch):
    monkeypatch.setenv("BLUEQUBIT_API_TOKEN", "mistyped")
    with pytest.raises(RuntimeError, match="not authorized"):
        shoot(BlueQubit())


def test_a_token_that_is_revoked_while_a_job_waits_fails_at_once(service):
    service.failed_polls, service.poll_status = 1000, 401
    with pytest.raises(RuntimeError, match="not authorized"):
        shoot(BlueQubit(timeout=5))
    assert service.failed_polls == 999


def test_a_submission_that_is_not_authorized_is_neither_repeated_nor_sought(service, caplog):
    service.faults = [(401, False)]
    with pytest.raises(RuntimeError, match="not authorized"):
        shoot(BlueQubit())
    assert service.requests == ["GET", "POST", "POST", "POST"]  # two prices, and the submission
    assert "Check on BlueQubit" not in caplog.text


def test_local_mode_needs_no_token_and_sends_nothing(service, monkeypatch):
    monkeypatch.setenv("BLUEQUBIT_EXECUTION_MODE", "local")
    monkeypatch.delenv("BLUEQUBIT_API_TOKEN")
    circuit = Circuit(4, [Gate("x", (0,)), Gate("ry", (1,), (1.0,)), Gate("cx", (1, 2))])
    exact = Native().probabilities(circuit)
    np.testing.assert_allclose(BlueQubit().probabilities(circuit), exact, atol=1e-12)
    assert shoot(BlueQubitMps()).tolist() == [[1, 1, 0]] * 10
    BlueQubit().require_budget(circuit, {None: 1000})
    with pytest.raises(InputError, match="up to 20 qubits"):
        shoot(BlueQubit(), Circuit(21, []))
    with pytest.raises(InputError, match="cannot truncate"):
        BlueQubitMps(max_bond=2)
    monkeypatch.setenv("BLUEQUBIT_EXECUTION_MODE", "Local")
    with pytest.raises(InputError, match="cloud or local"):
        BlueQubit()
    assert service.requests == []


@pytest.mark.system
def test_a_local_run_does_not_stand_for_one_in_the_cloud(service, project):
    project.run(*COMMAND, BLUEQUBIT_EXECUTION_MODE="local", BLUEQUBIT_API_TOKEN="")
    assert service.requests == []
    assert "1 finished" in project.run(*COMMAND)
    modes = [run.data.params["backend.execution_mode"] for run in project.runs()]
    assert modes == ["local", "cloud"]


def test_limits_are_refused_without_a_request(service):
    with pytest.raises(InputError, match="10 MB"):
        AmplitudeCheck(RandomGraph("chain", 17), BlueQubit())
    with pytest.raises(InputError, match="10,000 CX"):
        AmplitudeCheck(RandomGraph("chain", 14), BlueQubitMps())
    with pytest.raises(InputError, match="100,000 shots"):
        Amplitude(backend=BlueQubit(), draws=25_001)
    with pytest.raises(InputError, match="past 16 qubits"):
        BlueQubit().probabilities(Circuit(17, []))
    with pytest.raises(InputError, match="max_bond"):
        shoot(BlueQubitMps(), Circuit(30, [Gate("cx", (low, low + 15)) for low in range(15)]))
    assert service.requests == []


def test_the_mps_is_given_a_bond_that_suffices(service):
    ladder = [Gate("cx", (low, low + 1)) for low in range(39)]
    shoot(BlueQubitMps(), Circuit(40, ladder * 3))
    assert service.jobs["job1"]["device_options"] == {"mps_bond_dimension": 8}


@pytest.mark.parametrize("reverse_bits", [False, True])
def test_either_bit_order_and_long_results_are_read_rightly(service, reverse_bits):
    service.reverse_bits = reverse_bits
    circuit = Circuit(9, [Gate("x", (0,)), *(Gate("h", (qubit,)) for qubit in range(1, 9))])
    backend = BlueQubit()
    bits = shoot(backend, circuit, 2000)
    assert bits[:, 0].all()
    assert len(np.unique(bits, axis=0)) > 128
    np.testing.assert_allclose(backend.probabilities(circuit), Native().probabilities(circuit))


@pytest.mark.parametrize(("estimate", "reason"), [(1, "max_cost"), (None, "no price")])
def test_by_default_only_what_is_known_to_be_free_is_submitted(service, estimate, reason):
    service.estimate = estimate
    with pytest.raises(InputError, match=reason):
        shoot(BlueQubit())
    assert not service.jobs


@pytest.mark.parametrize("figure", ["estimate", "bill"])
def test_the_cap_holds_for_the_total(service, figure):
    setattr(service, figure, 20)
    backend = BlueQubit(max_cost=1.0 if figure == "estimate" else 0.9)
    for _ in range(4):
        shoot(backend)
    with pytest.raises(InputError, match="max_cost"):
        shoot(backend)
    assert len(service.jobs) == 5  # one was the check of bit order


@pytest.mark.system
def test_the_cap_holds_for_a_whole_sweep(service, project):
    service.estimate = 20  # and a run has two jobs
    command = "-m", *COMMAND, "seed=range(6)", "workers=2", "backend.max_cost=1"
    output = project.run(*command, status=1)
    assert "2 finished, 4 failed" in output
    assert "over the cap of $1.00" in output
    assert len(service.jobs) == 4


def test_training_reserves_its_price_and_frees_what_it_did_not_spend(service):
    service.estimate, ledger = 20, Ledger()
    with sharing(ledger):
        first = BlueQubit(max_cost=1.1)
        first.require_budget(CIRCUIT, {10: 3})
        with pytest.raises(InputError, match=r"\$1.20 in all"):
            shoot(BlueQubit(max_cost=1.1))
        shoot(first)
        assert ledger.total == pytest.approx(0.8)
    assert ledger.total == pytest.approx(0.2 * len(service.jobs)) == 0.4


def test_a_job_quoted_over_the_cap_once_submitted_is_cancelled(service):
    service.quote, service.status = 500, "QUEUED"
    with pytest.raises(InputError, match="max_cost"):
        shoot(BlueQubit(max_cost=1))
    assert service.statuses == ["CANCELED"]


def test_limits_on_spending_and_waiting_are_no_part_of_a_runs_identity():
    incidental = {
        each.name for each in fields(BlueQubitMps) if each.metadata.get("identity") is False
    }
    assert incidental == {"max_cost", "max_hours", "timeout", "batch"}


PAIR, FLAT = RandomGraph("chain", 2), Linear(depth=1)
BRIEF = VqcTraining(steps=0, restarts=1)
TRAININGS = {  # 5 circuits a gradient; then the scores or draws, and the checks of bit order
    "exact": (lambda backend: Entanglement(PAIR, FLAT, backend, BRIEF), 5 + 3 + 1),
    "shots": (
        lambda backend: Entanglement(PAIR, FLAT, backend, VqcTraining(steps=0, shots=50)),
        10 + 3 + 2,
    ),
    "published": (
        lambda backend: EntanglementAsPublished(PAIR, FLAT, backend, steps=1),
        10 + 3 + 1,
    ),
    "sampler": (
        lambda backend: Ess(PAIR, Vqc(ansatz=FLAT, backend=backend, train=BRIEF, draws=50)),
        5 + 1 + 2,
    ),
}


@pytest.mark.parametrize("case", TRAININGS)
def test_training_is_paid_for_in_full_or_not_begun(service, case):
    experiment, jobs = TRAININGS[case]
    service.estimate = 20
    with pytest.raises(InputError, match=rf"{jobs} BlueQubit jobs and cost \${jobs / 5:.2f}"):
        experiment(BlueQubit(max_cost=jobs / 5 - 0.01)).run()
    assert not service.jobs
    experiment(BlueQubit(max_cost=jobs / 5)).run()
    assert len(service.jobs) == jobs


def test_a_failure_to_price_training_hides_the_token(service):
    service.estimate = "fail"
    with pytest.raises((InputError, RuntimeError)) as caught:
        Entanglement(PAIR, FLAT, BlueQubit()).run()
    assert TOKEN not in "".join(traceback.format_exception(caught.value))
    assert not service.jobs


def test_jobs_submitted_at_once_keep_their_own_results(service):
    circuits = [Circuit(4, [Gate("x", (qubit,))]) for qubit in range(4)]
    BlueQubit().warm_up()  # imports Qiskit in a thread that lasts
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda circuit: shoot(BlueQubit(), circuit)[0], circuits))
    assert np.array_equal(found, np.eye(4))
    assert len(service.jobs) == 8


@pytest.mark.parametrize(
    "fault", [(408, True), (499, True), (502, True), (503, True), (504, True), (429, False)]
)
def test_a_job_runs_once_through_gateway_errors(service, fault):
    service.faults, service.failed_polls = [(200, True), fault], 2
    assert shoot(BlueQubit()).tolist() == [[1, 1, 0]] * 10
    assert len(service.jobs) == 2


def test_a_submission_that_cannot_be_found_is_not_sent_again(service, caplog):
    service.faults = [(502, False)]
    with pytest.raises(RuntimeError, match="billed twice") as caught:
        shoot(BlueQubit())
    assert not service.jobs
    assert "Check on BlueQubit" in caplog.text
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_missing_shots_and_failed_jobs_are_errors(service):
    service.lost_shots = 1
    with pytest.raises(RuntimeError, match="sum to 9, not 10"):
        shoot(BlueQubit())
    service.status = "NOT_ENOUGH_FUNDS"
    with pytest.raises(RuntimeError, match="NOT_ENOUGH_FUNDS"):
        shoot(BlueQubit())


def test_a_time_out_cancels(service):
    service.status = "RUNNING"
    with pytest.raises(TimeoutError, match=r"backend\.timeout"):
        shoot(BlueQubit(timeout=0.1))
    assert service.statuses == ["CANCELED"] * 2


def test_ctrl_c_cancels_even_a_job_whose_submission_is_unanswered(service, project):
    service.status, service.faults = "RUNNING", [(200, True), ("hang", True)]
    process = project.start(*COMMAND)
    service.wait_for_jobs(2)
    project.wait_for(["RUNNING"])
    os.killpg(process.pid, signal.SIGINT)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 130, output
    assert service.statuses == ["CANCELED"] * 2


@pytest.mark.system
def test_the_token_is_written_nowhere(service, project):
    home = project.folder / "home"
    home.mkdir()
    settings = {"HOME": str(home), "BLUEQUBIT_LOG_LEVEL": "DEBUG"}
    service.faults = [(400, False)]
    output = project.run("-m", *COMMAND, "seed=0,1", "workers=1", status=1, **settings)
    service.estimate = "fail"
    output += project.run(*COMMAND, "seed=2", status=1, **settings)
    assert [run.info.status for run in project.runs()] == ["FAILED", "FINISHED", "FAILED"]
    assert "Refused: SDK [token]" in output
    assert TOKEN not in output
    files = [file for file in project.folder.rglob("*") if file.is_file()]
    assert any(file.name == "traceback.txt" for file in files)
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]
