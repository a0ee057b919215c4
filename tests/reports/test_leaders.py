from bornbench.reports import Run
from bornbench.reports.mrf.leaders import leaders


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
