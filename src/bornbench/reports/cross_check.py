"""Sampler runs held against the others on their model, whichever commands made them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from bornbench.metrics.agreement import Claim, Conflict, conflicts
from bornbench.reports.axes import CODE_HASH, FILE_HASH, is_instance_key
from bornbench.reports.runs import Run

_OF_THE_METHOD = ("experiment", "sampler", "backend", "ansatz", "train", "chi", "device")
_NOISY = ("qpu", "aer_noisy")
_EXACT = ("inverse_cdf", "junction_tree", "rejection")


@dataclass
class Objection:
    """What other runs say of one. `sentences` tell of every conflict that it has a part in."""

    sentences: list[str] = field(default_factory=list)
    shown_wrong: str = ""  # why, if it is
    disputed: bool = False

    def applied(self, run: Run) -> Run:
        """A run that is shown wrong has failed, like one that failed its own checks."""
        run = replace(run, disagreements=self.sentences, disputed=self.disputed)
        if not self.shown_wrong:
            return run
        metrics = {**run.metrics, "converged": 0.0, "verified": 0.0}
        notes = [note for note in run.notes if not note.startswith("Unverified")]
        return replace(run, metrics=metrics, notes=[self.shown_wrong, *notes])


def cross_check(runs: Mapping[str, Run], releases: Mapping[str, str]) -> dict[str, Objection]:
    """By MLflow's id, as the arguments are. Another release may read a file as another model."""
    models: dict[tuple[object, ...], list[str]] = {}
    for key, run in runs.items():
        if run.is_sampler:
            models.setdefault((releases[key], *_model(run)), []).append(key)
    found: dict[str, Objection] = {}
    for keys in models.values():
        claims = [_claim(runs[key]) for key in keys]
        for conflict in conflicts(claims):
            ours, theirs = keys[conflict.run], keys[conflict.other]
            own, other = (found.setdefault(key, Objection()) for key in (ours, theirs))
            names = {
                place: _name(runs[keys[place]], keys[place])
                for place in (conflict.run, conflict.other)
            }
            sentence = _sentence(conflict, claims, names)
            if conflict.proof:
                own.shown_wrong = sentence
            else:
                own.disputed = True
            own.sentences.append(sentence)
            other.sentences.append(sentence)
    return found


def _model(run: Run) -> tuple[object, ...]:
    """Equal only for runs on one distribution."""
    params = run.params
    if f"graph.{CODE_HASH}" in params:  # a user's graph may take any top-level key
        keys = {key for key in params if key.partition(".")[0] not in _OF_THE_METHOD}
    else:
        keys = set(filter(is_instance_key, params))
        if params.get("graph") == "file" and f"graph.{FILE_HASH}" in params:
            # The hash covers the model and its evidence, wherever they lie.
            keys -= {"n", "seed", "graph.path"}
            if not params.get("graph.evidence", "").startswith("{"):  # given in the command
                keys -= {"graph.evidence"}
    suffix = PurePath(params.get("graph.path", "")).suffix.lower()  # it can pick the reader
    settings = frozenset((key, _by_value(params[key])) for key in keys)
    return settings, suffix, run.metrics.get("n_variables"), "verified" in run.metrics


def _by_value(text: str) -> str:
    """graph.beta=6 is graph.beta=6.0."""
    return text.removesuffix(".0")


def _claim(run: Run) -> Claim:
    metrics = run.metrics
    return Claim(
        metrics.get("mean_log_weight") if "mean_log_weight_se" in metrics else None,
        metrics.get("mean_log_weight_se", 0.0),
        metrics.get("ess_worst", metrics.get("n_draws")),
        passed=run.verdict != "failed",
        # Noise biases a run, if too little for its own checks, so it is no witness of the truth.
        verified=run.verdict == "verified" and run.params.get("backend") not in _NOISY,
        log_z_lower=metrics.get("log_z_lower", -math.inf),
        log_z_upper=metrics.get("log_z_upper", math.inf),
        exact=run.verdict == "verified" and run.params.get("sampler") in _EXACT,
    )


def _name(run: Run, run_id: str) -> str:
    """A run's own name tells it only from the others of its command."""
    sampler = PurePath(run.params.get("sampler.path", "")).name or run.params.get("sampler", "")
    return f"{sampler} (seed {run.params.get('seed', 0)}, run {run_id[:6]})"


def _sentence(conflict: Conflict, claims: list[Claim], names: Mapping[int, str]) -> str:
    places = conflict[:2] if conflict.proof else sorted(conflict[:2])
    (ours, theirs), (run, other) = (claims[k] for k in places), (names[k] for k in places)
    means = ""
    if ours.mean is not None and theirs.mean is not None:
        first, second = (f"{each.mean:.6g} ± {each.se:.2g}" for each in (ours, theirs))
        means = f" Their mean log weights are {first} and {second}."
    if conflict.proof == "bound":
        return (
            f"{run} is shown wrong by {other}. Its draws put ln Z under {ours.log_z_upper:.6g}, "
            f"but the other run shows that it is over {theirs.log_z_lower:.6g}.{means}"
        )
    if conflict.proof == "verified":
        return f"{run} is shown wrong by {other}, which is verified.{means}"
    return f"{run} and {other} disagree: at least one is wrong, and nothing shows which.{means}"
