from bornbench.reports import Run
from bornbench.reports.mrf.leaders import leaders
from bornbench.reports.runs import timed_on_one_machine
from bornbench.reports.tallies import meanings


def run(graph, sampler, seed, rate, **metrics):
    params = {"experiment": "ess", "graph": graph, "sampler": sampler, "seed": str(seed)}
    passed = {"converged": 1, "verified": 1, "ess_per_s_amortized": rate}
    return Run(sampler, params, (passed if rate else {"converged": 0, "verified": 0}) | metrics)


def test_a_sampler_leads_only_if_it_failed_no_instance_and_is_no_simulator():
    rates = {"lucky": (900, None), "steady": (10, 30), "slow": (1, 2)}
    runs = [run("sk", name, seed, rates[name][seed]) for name in rates for seed in (0, 1)]
    runs += [run("sk", "circuit", seed, 1e6, simulated=1) for seed in (0, 1)]
    runs += [run("ea2d", "slow", seed, None) for seed in (0, 1)]
    matrix, fastest = leaders(runs)
    cells = {row["sampler"]: row for row in matrix.rows}
    assert cells["steady"]["sk"].value == 20
    assert cells["lucky"]["sk"].is_doubtful
    assert (cells["circuit"]["sk"], cells["slow"]["ea2d"]) == ("simulated", "failed")
    assert cells["steady"]["ea2d"] is None
    assert {row["model"]: row["fastest"] for row in fastest.rows} == {
        "sk": "steady",
        "ea2d": "none",
    }


def on_fez(sampler, seed, rate):
    timed = {"simulated": 1, "device_seconds": 2, "setup_seconds": 5, "ess_per_device_s": rate}
    made = run("sk", sampler, seed, rate and 1e6, **timed)
    return Run(sampler, {**made.params, "qpu": "fez"}, made.metrics)


def test_device_rates_are_ranked_beside_the_classical_one_and_name_their_device():
    rates = {"lucky": (900, 0), "slow": (1, 3), "steady": (10, 30)}
    runs = [on_fez(name, seed, rates[name][seed]) for name in rates for seed in (0, 1)]
    runs += [run("sk", "gibbs", seed, 50) for seed in (0, 1)]
    rows = leaders(runs)[2].rows
    assert [row["sampler"] for row in rows] == ["steady", "slow", "lucky"]
    assert (rows[0]["ESS per device second"].value, rows[0]["fastest classical"].value) == (20, 50)
    assert (rows[0]["device"], rows[0]["classical set-up (s)"]) == ("qpu=fez", 5)
    assert "qpu=fez" in meanings(runs)


def test_a_devices_seconds_hold_on_any_machine():
    *_, moved = timed_on_one_machine([on_fez("vqc", seed, 7) for seed in range(3)], "aab")
    assert "setup_seconds" not in moved.metrics
    assert (moved.scores["device_seconds"], moved.scores["ess_per_device_s"]) == (2, 7)
