"""Tables III to IX of the MRF paper, and its faulty procedures rerun."""

from collections.abc import Callable, Sequence

from bornbench.reports.axes import find_axes, is_instance_key, labelled
from bornbench.reports.blocks import Cell, ReportTable, Row
from bornbench.reports.estimates import Estimate, fit_line, matched, paired
from bornbench.reports.formats.cells import shown
from bornbench.reports.mrf.comparison import Column, ComparisonTable
from bornbench.reports.published import PaperColumns, with_paper
from bornbench.reports.runs import Run, grouped, of_experiment

VQC, MPS = "entanglement", "mps_scaling"
INSTANCES = ("graph", "n", "seed")
_AS_PUBLISHED = "entanglement_as_published"


def _at_last_row(words: str, *headers: str) -> Callable[[Sequence[Row], Sequence[str]], str]:
    """A sentence about the last row whose cells cover the same number of instances."""

    def finding(rows: Sequence[Row], labels: Sequence[str]) -> str:
        for row, label in reversed(list(zip(rows, labels, strict=True))):
            cells = [row[header] for header in headers]
            if all(cells) and len(counts := {getattr(cell, "count", 1) for cell in cells}) == 1:
                at = label + (", on one instance," if counts == {1} else "")
                return words.format(*(with_paper(row, header) for header in headers), at=at)
        return ""

    return finding


_COMPARISONS = [
    ComparisonTable(
        "amplitude",
        "Table III. Amplitude encoding",
        ["n"],
        [
            Column("fidelity", "amplitude", "fidelity"),
            Column("its floor", "amplitude", "fidelity_floor"),
            Column("TV", "amplitude", "tv"),
            Column("TV floor", "amplitude", "tv_floor"),
            Column("CX", "amplitude", "cx_count"),
            Column("simulator time (s)", "amplitude", "seconds"),
        ],
    ),
    ComparisonTable(
        "vqc_vs_mps",
        "Table IV. VQC against MPS",
        ["n"],
        [
            Column("VQC fidelity", VQC, "fidelity"),
            Column("its floor", VQC, "fidelity_floor"),
            Column("MPS fidelity", MPS, "fidelity"),
            Column("gap", VQC, "fidelity", against=MPS),
            Column("VQC compression", VQC, "compression"),
            Column("VQC size", VQC, "n_params"),
            Column("MPS size", MPS, "n_params"),
        ],
        note="The gap is the VQC's fidelity less the MPS's on one instance. Sizes are parameters.",
        finding=_at_last_row(
            "Fidelity {at} is {} for the VQC and {} for the MPS, a gap of {}.",
            "VQC fidelity",
            "MPS fidelity",
            "gap",
        ),
    ),
    ComparisonTable(
        "costs",
        "Table VIII. Seconds to train or build",
        ["n"],
        [
            Column("VQC time", VQC, "train_seconds"),
            Column("MPS time", MPS, "train_seconds"),
            Column("ratio", VQC, "train_seconds", against=MPS, ratio=True),
        ],
        note="The VQC is trained on a simulator, so its time is not a quantum device's.",
    ),
    ComparisonTable(
        "entanglement",
        "Table V. Entanglement strategies",
        ["ansatz"],
        [
            Column("fidelity", VQC, "fidelity"),
            Column("its floor", VQC, "fidelity_floor"),
            Column("untrained", VQC, "fidelity_initial"),
            Column("product of marginals", VQC, "fidelity_product"),
            Column("CX", VQC, "cx_count"),
        ],
        pooled=INSTANCES,
    ),
    ComparisonTable(
        "approximate_fidelities",
        "Table VI. Fidelity",
        ["n"],
        [
            Column("VQC fidelity", VQC, "fidelity"),
            Column("mean-field fidelity", "mean_field", "fidelity"),
            Column("VQC less mean field", VQC, "fidelity", against="mean_field"),
            Column("amplitude encoding", "amplitude", "fidelity"),
        ],
        finding=_at_last_row(
            "Fidelity {at} is {} for the VQC and {} for mean field, a paired gap of {}.",
            "VQC fidelity",
            "mean-field fidelity",
            "VQC less mean field",
        ),
    ),
    ComparisonTable(
        "approximate_marginals",
        "Table VI. Mean absolute error of the marginals",
        ["n"],
        [
            Column("VQC error", VQC, "marginal_mae"),
            Column("mean-field error", "mean_field", "marginal_mae"),
            Column("loopy BP error", "loopy_bp", "marginal_mae"),
            Column("VQC less BP", VQC, "marginal_mae", against="loopy_bp"),
        ],
    ),
    ComparisonTable(
        "hardness",
        "Table VII. Hardness",
        ["n"],
        [
            Column("head mass", "exact", "head_mass"),
            Column("entropy (bits)", "exact", "entropy_bits"),
            Column("largest probability", "exact", "max_prob"),
        ],
    ),
    ComparisonTable(
        "vqc_scaling",
        "The values of Fig. 3. VQC by size and depth",
        ["n", "ansatz.depth"],
        [
            Column("fidelity", VQC, "fidelity"),
            Column("parameters", VQC, "n_params"),
            Column("compression", VQC, "compression"),
        ],
    ),
    ComparisonTable(
        "mps_scaling",
        "Table IX. MPS against the true MRF",
        ["n", "chi"],
        [
            Column("fidelity", MPS, "fidelity"),
            Column("error of one run", MPS, "fidelity_se"),
            Column("parameters", MPS, "n_params"),
            Column("compression", MPS, "compression"),
        ],
        finding=_at_last_row("The MPS's fidelity to the model {at} is {}.", "fidelity"),
    ),
    ComparisonTable(
        "shift_rule_as_published",
        "FAULTY PROCEDURE, as published: the shift rule applied to the loss (Table IV)",
        ["n"],
        [
            Column("fidelity", _AS_PUBLISHED, "fidelity"),
            Column("untrained", _AS_PUBLISHED, "fidelity_initial"),
        ],
        note="The rule holds for probabilities, not for a loss; see sweeps=vqc_vs_mps.",
    ),
    ComparisonTable(
        "two_blocks_as_published",
        "FAULTY PROCEDURE, as published: only the two largest cliques are updated (Table I)",
        ["sampler"],
        [
            Column("tau, chain by chain", "ess", "tau_as_published"),
            Column("TV from the target", "ess", "tv"),
            Column("TV floor", "ess", "tv_floor"),
            Column("share converged", "ess", "converged"),
        ],
        pooled=INSTANCES,
        note="Variables outside the two cliques never move; see sweeps=ess.",
    ),
]


def against_linear(runs: Sequence[Run]) -> dict[str, list[tuple[Run, Run]]]:
    """Each other strategy's runs, beside those of linear entanglement that are otherwise alike."""
    runs = of_experiment(runs, VQC)
    keys = [key for key in find_axes(runs) if key not in INSTANCES and key != "ansatz"]
    shared = [key for key in keys if not is_instance_key(key)]
    linear = grouped((run for run in runs if run.params.get("ansatz") == "linear"), shared)
    others = [run for run in runs if run.params.get("ansatz") != "linear"]
    found = {
        name: matched(members, linear.get(members[0].settings(shared), []))
        for name, members in labelled(others, ["ansatz", *keys]).items()
    }
    return {name: pairs for name, pairs in found.items() if paired(pairs, "fidelity")}


def gains_by_density(pairs: Sequence[tuple[Run, Run]]) -> tuple[list[float], list[float]]:
    """Each instance's graph density, and its gain in fidelity."""
    done = [(ours.metrics, base.metrics) for ours, base in pairs if not (ours.error or base.error)]
    gains = [ours["fidelity"] - base["fidelity"] for ours, base in done]
    return [ours["density"] for ours, _ in done], gains


def entanglement_gains(runs: Sequence[Run]) -> list[ReportTable]:
    """Table V: each strategy's gain over linear entanglement."""
    paper, rows, found = PaperColumns("entanglement_gains"), [], []
    for name, pairs in against_linear(runs).items():
        gain, line = paired(pairs, "fidelity"), fit_line(*gains_by_density(pairs))
        assert isinstance(gain, Estimate)
        row: dict[str, Cell] = {"ansatz": name, "gain in fidelity": gain, "pairs": len(pairs)}
        row |= {"slope on density": line and line.estimated_slope, "R²": line and line.r_squared}
        members = [ours for ours, base in pairs if not base.error]
        rows.append(paper.row(row, members[0].params["ansatz"], f"for {name}", members))
        found.append(f"{shown(gain)} for {name}")
    finding = f"The gain in fidelity over linear entanglement is {' and '.join(found[:3])}."
    title = "Table V. Against linear, instance by instance"
    return [ReportTable(title, rows, paper.notes(), finding)] if rows else []


TABLES: dict[str, Callable[[Sequence[Run]], list[ReportTable]]] = {
    **{comparison.name: comparison for comparison in _COMPARISONS},
    "entanglement_gains": entanglement_gains,
}
