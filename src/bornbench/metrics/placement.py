"""A data set's place on the correlation map, tested against independent bits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import stdev

import numpy as np

from bornbench.data.bits import Bits
from bornbench.data.serial import independent_shots
from bornbench.metrics import map_nulls
from bornbench.metrics.cci import ROUNDING_BITS, ChowLiuTree, chow_liu_tree
from bornbench.metrics.qcli import check_size, divergence_from_binomial, order_spectrum

SIGMAS = 6
# Smaller effects are of no use to a model, and the nulls' tails are heavy down there.
NEGLIGIBLE_DIVERGENCE = 1e-6
NEGLIGIBLE_BITS = 0.01
MAX_DISTINCT_SHARE = 0.9
# A tree does if it misses less than this share of what it holds, and than so many bits.
MAX_MISSED_SHARE = 0.1
MAX_MISSED_BITS = 0.25

_SIDES = {-1: "below", 0: "level with", 1: "above"}
_OF_ALL_ROWS = (
    *("shots", "distinct_rows", "total_correlation_bits"),
    *(figure + end for figure in ("qcli", "cci") for end in ("", "_null", "_null_sd")),
)


@dataclass(frozen=True, eq=False)
class Placement:
    """A data set's metrics and verdict, with the spectra and tree behind them."""

    metrics: dict[str, float]
    spectrum: np.ndarray
    null_spectrum: np.ndarray
    null_spectra: np.ndarray  # (draws, n + 1)
    tree: ChowLiuTree
    notes: tuple[str, ...] = ()


def place(bits: Bits, rng: np.random.Generator, thin: int | None = None) -> Placement:
    """Measure QCLI and CCI, and test them against independent bits with the same means.

    Args:
        bits: The shots.
        rng: For the null's samples.
        thin: The verdict uses one shot in this many; by default, those found independent.

    Returns:
        The scores of all shots, and the verdict of the independent ones.
    """
    thinned = independent_shots(bits, thin)
    whole = _place(bits, rng)
    if not thinned.reason:
        return whole
    metrics = _place(thinned.bits, rng).metrics | {key: whole.metrics[key] for key in _OF_ALL_ROWS}
    note = (
        f"The verdict is judged on {thinned.bits.total:,} of {bits.total:,} shots: "
        f"{thinned.reason}. QCLI, CCI and their nulls are those of all shots, so they can lie "
        "apart without structure. Set experiment.thin=1 if the shots are independent."
    )
    return replace(whole, metrics=metrics, notes=(note,))


def _place(bits: Bits, rng: np.random.Generator) -> Placement:
    bits = bits.distinct()
    check_size(bits)
    spectrum, tree = order_spectrum(bits), chow_liu_tree(bits)

    # The tests compare like with like, so where the null is smaller the data is cut down to it.
    share = map_nulls.simulated_shots(bits) / bits.total
    sample = bits if share == 1 else bits.split([share, 1 - share], rng)[0]
    null = map_nulls.simulate_null(sample, rng)
    gap = map_nulls.spectrum_gap(bits, spectrum)
    if sample is bits:
        sample_gap, sample_information = gap, tree.information
        spectra, null_cci = null.spectra, null.cci
    else:
        sample_gap = map_nulls.spectrum_gap(sample, order_spectrum(sample))
        sample_information = chow_liu_tree(sample).information
        spectra = map_nulls.approximate_null_spectra(bits, len(null.cci), rng)
        null_cci = map_nulls.approximate_null_cci(bits, null.tree_information, sample.total, rng)

    # Rare bits make a null so lumpy that its draws can miss what one chance coincidence does.
    shots = sample.total
    differs = _side(sample_gap**0.5, null.spectrum_gap**0.5, 0.25 / shots) > 0
    differs &= gap > NEGLIGIBLE_DIVERGENCE
    dependent = _side(sample_information, null.tree_information, np.log2(shots) / shots / 2) > 0
    enough_rows = len(bits.rows) <= MAX_DISTINCT_SHARE * bits.total

    qcli, null_qcli = divergence_from_binomial(spectrum), map_nulls.null_qcli(spectra)
    metrics = {
        "n_bits": bits.n,
        "shots": bits.total,
        "distinct_rows": len(bits.rows),
        "judged_shots": bits.total,
        "judged_distinct_rows": len(bits.rows),
        "null_shots": shots,
        **_beside_null("qcli", qcli, null_qcli),
        **_beside_null("cci", tree.cci, null_cci),
        "qcli_verdict": _side(qcli, null_qcli) if differs else 0,
        "spectrum_gap": gap,
        "spectrum_differs": differs,
        "total_correlation_bits": tree.total_correlation,
        "tree_bits": tree.information,
        "pairs_dependent": dependent,
        "cci_enough_rows": enough_rows,
        "promising": False,
    }
    if enough_rows:
        metrics |= _beyond_tree(bits, tree, rng)
        structured = dependent or metrics["beyond_tree"]
        metrics["cci_verdict"] = _side(tree.cci, null_cci) if structured else 0
        metrics["promising"] = differs and metrics["beyond_tree"]
    expected = map_nulls.null_spectrum(bits.means, bits.total)
    return Placement({k: float(v) for k, v in metrics.items()}, spectrum, expected, spectra, tree)


def verdict(metrics: Mapping[str, float]) -> str:
    """The verdict of a placement's metrics, in a few words. It describes the data and forecasts
    nothing: IQP loses on most data that has `promising` set."""
    if metrics["promising"]:
        return "structured beyond a tree"
    beyond_tree = metrics.get("beyond_tree")
    if not (metrics["spectrum_differs"] or metrics["pairs_dependent"] or beyond_tree):
        return "like independent bits"
    if metrics["total_correlation_bits"] <= ROUNDING_BITS:  # only too even for a sample
        return "like independent bits"
    if not metrics["cci_enough_rows"]:
        return "structured; too few rows for CCI"
    if beyond_tree:
        return "beyond a tree; spectrum like the null's"
    if not _tree_fits(metrics):
        return "structured; too few rows to tell whether a tree would do"
    return "a tree would do"


def against_null(metrics: Mapping[str, float], figure: str) -> str:
    """Where `qcli` or `cci` lies, in a word or three."""
    if f"{figure}_verdict" not in metrics:
        return "too few rows"
    if figure == "qcli" and max(metrics["qcli"], metrics["qcli_null"]) < NEGLIGIBLE_DIVERGENCE:
        return "negligible"
    return f"{_SIDES[int(metrics[f'{figure}_verdict'])]} null"


def null_text(metrics: Mapping[str, float], figure: str) -> str:
    """The null and its standard deviation, to the digit in which that begins."""
    mean, spread = metrics[f"{figure}_null"], metrics[f"{figure}_null_sd"]
    digits = np.floor(np.log10(mean)) - np.floor(np.log10(spread)) + 1 if mean and spread else 4
    return f"{mean:.{int(np.clip(digits, 2, 6))}g} +- {spread:.1g}"


def explanation(metrics: Mapping[str, float]) -> str:
    """Explain a placement.

    Args:
        metrics: Those of `place`.

    Returns:
        The verdict and its grounds, in a few sentences.
    """

    def beside_null(figure: str) -> str:
        return f"{figure.upper()} {metrics[figure]:.4g} (null {null_text(metrics, figure)})"

    spectrum = "differs from" if metrics["spectrum_differs"] else "is close to"
    text = (
        f"Verdict: {verdict(metrics)}. {beside_null('qcli')}: {against_null(metrics, 'qcli')}; "
        f"the order spectrum {spectrum} the null's. "
    )
    if not metrics["cci_enough_rows"]:
        return text + (
            f"There are too few rows for CCI: {metrics['judged_distinct_rows']:,.0f} of "
            f"{metrics['judged_shots']:,.0f} are distinct, so it only counts them. "
            "Give more rows or fewer columns."
        )
    text += f"{beside_null('cci')}: {against_null(metrics, 'cci')}; "
    if metrics["beyond_tree"]:
        return text + (
            f"the best tree misses {metrics['beyond_tree_bits']:.2g} bits a row more than chance "
            "explains. That is no sign that IQP would beat other classical models: "
            "sweeps=map_check tests it."
        )
    if _tree_fits(metrics):
        return text + "the best tree fits."
    return text + "these rows show nothing beyond a tree, but more rows might."


def _tree_fits(metrics: Mapping[str, float]) -> bool:
    """Shown to miss little, which is more than not being shown to miss anything."""
    most = metrics["beyond_tree_bits"] + 2 * metrics["beyond_tree_se"]
    little = min(max(NEGLIGIBLE_BITS, MAX_MISSED_SHARE * metrics["tree_bits"]), MAX_MISSED_BITS)
    return bool(metrics["pairs_dependent"]) and most < little


def _beside_null(name: str, value: float, null: np.ndarray) -> dict[str, float]:
    spread = stdev(null.tolist())  # NumPy would square a QCLI of 1e-200 to 0
    return {name: value, f"{name}_null": null.mean(), f"{name}_null_sd": spread}


def _side(value: float, null: np.ndarray, least_spread: float = 0) -> int:
    excess = value - null.mean()
    spread = max(null.std(ddof=1), least_spread, ROUNDING_BITS)
    return int(np.sign(excess)) if abs(excess) > SIGMAS * spread else 0


def _beyond_tree(bits: Bits, tree: ChowLiuTree, rng: np.random.Generator) -> dict[str, float]:
    """CCI's numerator, less what it would be if the rows were drawn from their own tree."""
    chance = map_nulls.sampling_divergence(bits, tree.edges, rng)
    excess = tree.total_correlation - tree.information - chance.mean()
    # Bounds the variance that a shot adds through its twins, whether they are few or many.
    twins = np.minimum(2 * chance, 1).mean()
    error = np.sqrt((twins + chance.var()) / bits.total + chance.var() / len(chance))
    found = excess > max(SIGMAS * error, NEGLIGIBLE_BITS)
    return {"beyond_tree_bits": excess, "beyond_tree_se": error, "beyond_tree": found}
