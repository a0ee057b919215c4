"""The tables and figures that a sweep can name, and those that any sweep gets."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath

from bornbench.reports import generators, generic, generic_plot
from bornbench.reports.axes import CHOICES, INSTANCE_NAMES
from bornbench.reports.blocks import Block, Plot, ReportTable, Section
from bornbench.reports.iqp import (
    compactness,
    correlation_map,
    map_check,
    support_mismatch,
    turbulence,
    turbulence_plots,
)
from bornbench.reports.mrf import ess, leaders, noise, plots, qcgm, quantum_mcmc, tables
from bornbench.reports.runs import Run, finished, param_values

_BUILT_IN: dict[str, Callable[[Sequence[Run]], list[ReportTable]]] = {
    "ess_ratios": ess.ess_ratios,
    "ess_rates": ess.ess_rates,
    "ess_mixing": ess.ess_mixing,
    "leaders": leaders.leaders,
    "noise": noise.table,
    "qcgm": qcgm.table,
    "gap_scaling": quantum_mcmc.gap_table,
    "mixing_rates": quantum_mcmc.rate_tables,
    **tables.TABLES,
    "correlation_map": correlation_map.verdict_table,
    "map_check": map_check.tables,
    "support_mismatch": support_mismatch.trends,
    "turbulence": turbulence.scores,
    "generators": generators.ranking,
    "compactness": compactness.tables,
}
# The user's own. Only the command line fills this: a name in a store never loads code.
USER_TABLES: dict[str, Callable[[Sequence[Run]], list[ReportTable]]] = {}
TABLES = ChainMap(_BUILT_IN, USER_TABLES)
RESERVED_NAMES = {*_BUILT_IN, "means", "paired", "disagreements", "troubles", "notes", "settings"}
FIGURES: dict[str, Callable[[Sequence[Run]], list[Plot]]] = {
    "ess_by_family": plots.ess_by_family,
    "ess_against_mixing": plots.ess_against_mixing,
    "vqc_scaling": plots.vqc_scaling,
    "gain_against_density": plots.gain_against_density,
    "entanglement": plots.entanglement,
    "vqc_vs_mps": plots.vqc_vs_mps,
    "mps_scaling": plots.mps_scaling,
    "noise": noise.plot,
    "qcgm": qcgm.plot,
    "gap_scaling": quantum_mcmc.gap_plot,
    "mixing_rates": quantum_mcmc.rate_plot,
    "correlation_map": correlation_map.map_plot,
    "map_check": map_check.plots,
    "mmd_against_qcli": support_mismatch.mmd_against_qcli,
    "cci_against_qcli": support_mismatch.cci_against_qcli,
    "turbulence": turbulence_plots.score_plots,
    "generators": generators.ranking_plots,
    "dcgan_scaling": turbulence_plots.scaling_plots,
    "compactness": compactness.plots,
}
# These read the runs' files, so only a report has them. Each comes with the figure of this name.
FROM_FILES: dict[str, dict[str, Callable[[Sequence[Run]], list[Plot]]]] = {
    "correlation_map": {"order_spectra": correlation_map.spectra},
    "turbulence": {
        "generated_fields": turbulence_plots.field_plots,
        "latent_trajectories": turbulence_plots.latent_plots,
    },
}


def sweep_section(
    runs: Sequence[Run],
    headline: Sequence[str],
    tables: Sequence[str],
    figures: Sequence[str],
    asked: generic.Asked = generic.USUAL,
) -> Section:
    """The named tables and figures, or the plain ones if the runs do not suit those."""
    warnings = [
        f"The table {name} is not built in. For it, give the sweep's --config-dir to the report."
        for name in tables
        if name not in TABLES
    ]
    try:
        blocks = _blocks(runs, headline, tables, figures, asked)
    except (ArithmeticError, LookupError, ValueError) as error:
        warnings.append(f"Its own tables could not be made ({type(error).__name__}: {error}).")
        blocks = _blocks(runs, headline, (), (), asked)
    return Section("sweep", "", blocks=blocks, warnings=warnings, subject=subject(runs))


def subject(runs: Sequence[Run]) -> str:
    """What all the runs have in common."""
    values = param_values(runs)
    fixed = [
        f"{key}={PurePath(*values[key]).name}"
        for key in dict.fromkeys([*CHOICES, *INSTANCE_NAMES, "graph.beta"])
        if len(values.get(key, ())) == 1 and all(key in run.params for run in finished(runs))
    ]
    seeds = len(values.get("seed", ()))
    return (
        f"From {len(runs):,} {'run' if len(runs) == 1 else 'runs'} of bornbench"
        + (f" on {seeds:,} seeds" if seeds > 1 else "")
        + (f", with {', '.join(fixed)}." if fixed else ".")
    )


def _blocks(
    runs: Sequence[Run],
    headline: Sequence[str],
    tables: Sequence[str],
    figures: Sequence[str],
    asked: generic.Asked,
) -> dict[str, Block]:
    """By the stem of their files, such as 'tables/means'."""
    metrics = generic.chosen_metrics(runs, headline, asked.extra_columns)
    shown = {name: TABLES[name](runs) for name in tables if name in TABLES}
    drawn = {name: FIGURES[name](runs) for name in figures if name in FIGURES}
    for name in figures:
        drawn |= {extra: plots(runs) for extra, plots in FROM_FILES.get(name, {}).items()}
    if not any(table.rows for each in shown.values() for table in each):
        shown |= {"means": [generic.means(runs, metrics)]}
        shown |= {"paired": generic.comparisons(runs, metrics, asked.rival)}
        if not any(drawn.values()):
            drawn["overview"] = generic_plot.overview(runs, generic.chosen_metrics(runs, headline))
    elif extra := generic.scored_among(runs, asked.extra_columns):
        shown["means"] = [generic.means(runs, extra)]
    details = {"troubles": generic.troubles, "notes": generic.notes, "settings": generic.settings}
    detailed = {name: table(runs) for name, table in details.items()}
    shown = {"disagreements": generic.disagreements(runs)} | shown
    return _numbered("tables", shown) | _numbered("figures", drawn) | _numbered("tables", detailed)


def _numbered(folder: str, groups: Mapping[str, Sequence[Block]]) -> dict[str, Block]:
    return {
        f"{folder}/{name}" + (f"_{number}" if number > 1 else ""): block
        for name, blocks in groups.items()
        for number, block in enumerate(blocks, 1)
    }
