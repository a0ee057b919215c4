"""Made-up runs of every experiment, from which every shipped table gets rows."""

import itertools

import numpy as np

from bornbench.block_metrics import as_metrics
from bornbench.reports import TABLES, ReportTable, Run
from bornbench.reports.verdict import decide, split_problems

_SCORES = """ess ess_worst tau rhat ess_per_s ess_per_s_amortized ess_per_update sampling_seconds
setup_seconds spectral_gap fidelity fidelity_se fidelity_floor fidelity_uniform fidelity_initial
fidelity_product tv tv_floor tv_uniform tv_mitigated success_rate success_rate_expected seconds
tau_as_published train_seconds compression density marginal_mae head_mass entropy_bits max_prob
qcli qcli_null qcli_null_sd qcli_shuffled cci cci_null cci_null_sd cci_shuffled mmd2 mmd2_floor
mmd2_independent mmd2_noise mmd2_test log_likelihood_test worst_pattern_error classifier_accuracy
validity coverage pdf_js conv_mmd2 correlation correlation_validation fluctuation_correlation
spectrum_error structure_error pdf_js_best_control correlation_best_control lead lead_se
worst_pattern_error_floor"""
_FIXED = {
    **dict.fromkeys(["converged", "verified", "promising", "qcli_verdict", "cci_verdict"], 1),
    **{"in_envelope": 1, "rival_is_rbm": 1, "n_bits": 8, "shots": 9000, "judged_shots": 4000},
    **{"n_params": 31180, "cx_count": 4094, "n_variables": 8, "n_anchors": 11, "test_shots": 500},
    **{"pdf_js_best_control_dct_size": 31000, "correlation_best_control_pod_size": 29000},
    "updates": 1e6,
}
_ON_A_DEVICE = "device_seconds device_setup_seconds ess_per_device_s error_free_chance"
_CHAIN = {"sampler.thin": 1, "sampler.chains": 4, "sampler.draws": 3000}
_MODEL = {"graph": ["erdos_renyi"], "n": [8, 10, 12]}
_GRIDS = [
    {"experiment": ["ess"], "sampler": ["gibbs", "parallel_tempering"], **_MODEL, **_CHAIN},
    {"experiment": ["ess"], "sampler": ["amplitude"], **_MODEL, "qpu": ["fez"]},
    {"experiment": ["ess"], "sampler": ["quantum_mcmc"], **_MODEL, **_CHAIN, "qpu.error_scale": 1},
    {"experiment": "spectral_gap", "sampler": "gibbs", **_MODEL, "experiment.instances": 1},
    {"experiment": ["entanglement"], "ansatz": ["linear", "clique"], "ansatz.depth": 3, **_MODEL},
    {"experiment": ["mps_scaling"], "chi": [2, 8], **_MODEL},
    {"experiment": ["amplitude", "exact", "mean_field", "loopy_bp"], **_MODEL},
    {"experiment": ["entanglement_as_published"], **_MODEL},
    {"experiment": ["correlation_map", "map_check"], "data": ["blobs", "uniform"]},
    {"experiment": ["support_mismatch"], "experiment.push": "up", "experiment.learner_gates": 50},
    {"experiment": ["generative"], "data": ["blobs"], "model": ["iqp", "rbm", "chow_liu"]},
    {
        "experiment": "turbulence",
        "data": "kolmogorov",
        "model": ["iqp", "rbm"],
        "experiment.anchors": 11,
    },
]


def made_up_runs(seeds=3):
    rng, runs = np.random.default_rng(0), []
    for grid in _GRIDS:
        axes = {key: np.atleast_1d(values) for key, values in grid.items()} | {"seed": range(seeds)}
        for point in itertools.product(*axes.values()):
            params = dict(zip(axes, map(str, point), strict=True))
            is_quantum = any(key.startswith("qpu") for key in params)
            names = _SCORES.split() + (_ON_A_DEVICE.split() if is_quantum else [])
            metrics = dict(zip(names, rng.uniform(0.1, 0.9, len(names)).tolist(), strict=True))
            metrics |= _FIXED | ({"simulated": 1} if is_quantum else {})
            if params["experiment"] == "generative":
                paired = "log_likelihood_test", "mmd2_test", "worst_pattern_error"
                metrics |= as_metrics({name: rng.normal(size=8) for name in paired}, 0)
            if params["experiment"] != "ess":
                del metrics["verified"]
            if params["experiment"] != "correlation_map":
                del metrics["qcli_verdict"]
            runs.append(Run(" ".join(params.values()), params, metrics))
    return runs


def every_table():
    """By the name that a sweep gives it, and its place among that name's."""
    runs = made_up_runs()
    found = {name: [table for table in make(runs) if table.rows] for name, make in TABLES.items()}
    for name, own in split_problems(runs).items():
        blocks = decide(own).blocks.values()
        found[f"verdict-{name}"] = [each for each in blocks if isinstance(each, ReportTable)]
    assert not [name for name, tables in found.items() if not tables], "Add runs for these."
    return {f"{name}-{k}": each for name, tables in found.items() for k, each in enumerate(tables)}
