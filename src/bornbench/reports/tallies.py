"""How runs are counted by verdict, and what the verdicts mean."""

from collections import Counter
from collections.abc import Iterable, Sequence

from bornbench.reports.runs import Run, finished

_SAMPLERS = {
    "verified": "A verified run passed its checks against the exact answer.",
    "unverified": "An unverified run passed all the checks that need no exact answer, and may "
    "still be wrong.",
    "failed": "A failed run broke a check or was shown wrong by another run, and has no rate, "
    "ratio or rank.",
}
VERDICTS = " ".join(_SAMPLERS.values())
_DISPUTED = "A disputed run disagrees with another, and nothing shows which is wrong."
_SIMULATOR = "A simulator's speed is not a quantum device's, and is not ranked."
_TRUNCATED = "A truncated run's back end kept a smaller bond than its circuit may need."
_GENERATORS = {
    "failed": "A generator has failed if its own sampler did not mix, and is not ranked.",
    "copy": "A copy repeats its training rows, and is not ranked.",
    "untrained": "An untrained run kept the parameters that it started with.",
}
_ORDER = ("verified", "unverified", "failed", "copy", "unconverged", "untrained", "truncated")


def tally(runs: Sequence[Run]) -> str:
    """Count runs by verdict.

    Args:
        runs: Finished or not.

    Returns:
        Such as '4 verified, 1 failed' for samplers, or else '5 (1 copy, +2 errored)'. Those with a
        plus have no results.
    """
    done = finished(runs)
    counts = Counter(word for run in done for word in _words(run))
    parts = [f"{counts[word]:,} {word}" for word in _ORDER if counts[word]]
    lost = Counter(run.label for run in runs if run.error)
    parts += [f"+{count:,} {word}" for word, count in sorted(lost.items())]
    listed = ", ".join(parts)
    if done and all(run.is_sampler for run in done):
        disputed = sum(run.disputed for run in done)
        return f"{listed} ({disputed:,} disputed)" if disputed else listed
    return f"{len(done):,} ({listed})" if listed else f"{len(done):,}"


def weakest(runs: Iterable[Run]) -> str:
    """How far a figure made of these runs can be trusted. Empty unless they are samplers'."""
    words = {"disputed" if run.disputed else run.verdict for run in runs}
    return next((word for word in ("disputed", "unverified", "verified") if word in words), "")


def meanings(runs: Iterable[Run]) -> str:
    """Of the words that tables have for these runs."""
    done = finished(runs)
    samplers = {run.verdict for run in done if run.is_sampler}
    generators = {word for run in done if not run.is_sampler for word in _words(run)}
    sentences = {
        **{text: word in samplers for word, text in _SAMPLERS.items()},
        _DISPUTED: any(run.disputed for run in done),
        _TRUNCATED: any("truncated" in _words(run) for run in done),
        _SIMULATOR: any(run.simulated for run in done),
        _on_devices(done): any("device_seconds" in run.metrics for run in done),
        **{text: word in generators for word, text in _GENERATORS.items()},
    }
    return " ".join(text for text, applies in sentences.items() if applies)


def _on_devices(runs: Sequence[Run]) -> str:
    devices = sorted({run.device for run in runs if "device_seconds" in run.metrics})
    return f"Device figures are for {' or '.join(devices)}, and leave out classical work."


def _words(run: Run) -> list[str]:
    caveats = {
        "untrained": run.metrics.get("untrained"),
        "truncated": any(note.startswith("Truncated:") for note in run.notes),
    }
    return [run.label, *(word for word, applies in caveats.items() if applies)]
