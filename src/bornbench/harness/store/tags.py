"""The tags of runs in MLflow. Reports read old stores by them, so a name never changes."""

from collections.abc import Iterable, Mapping

PARENT_TAG = "mlflow.parentRunId"
COMMIT_TAG = "mlflow.source.git.commit"
SWEEP_TAG = "bornbench.sweep"
OWNER_TAG = "bornbench.owner"
CODE_TAG = "bornbench.code"
VERSIONS_TAG = "bornbench.versions"
MACHINE_TAG = "bornbench.machine"
THREADS_TAG = "bornbench.threads"

# Of a job's run.
IDENTITY_TAG = "bornbench.identity"
INPUTS_TAG = "bornbench.inputs"  # JSON: content hash by file
INPUTS_HASH_TAG = "bornbench.inputs_hash"  # of them all, as MLflow cuts a long tag short
OWN_CODE_TAG = "bornbench.own_code"  # JSON: the hash of the user's modules, by part
HEADLINE_TAG = "bornbench.headline"  # JSON: the metrics that matter most
NOTES_TAG = "bornbench.notes"
ERROR_TAG = "bornbench.error"

# Of a sweep's parent run.
SWEEP_IDENTITY_TAG = "bornbench.sweep_identity"
PLAN_TAG = "bornbench.plan"  # JSON: version, runs, tables, figures
SHOWN_TAG = "bornbench.shown"  # a hash of what its tables and figures show
_SKIPPED = "bornbench.skipped."  # and a number: jobs that had been run already, perhaps elsewhere

# Of a search's runs.
STUDY_TAG = "bornbench.study"
LEVEL_TAG = "bornbench.level"  # study, trial or member
TRIAL_TAG = "bornbench.trial"
STATE_TAG = "bornbench.trial_state"
ROLE_TAG = "bornbench.role"

_SKIPPED_PER_TAG = 280  # some servers cut a tag at 5,000 characters


def short_identity(identity: str) -> str:
    return identity[:16]


def machine_in(tags: Mapping[str, str]) -> str:
    """All that a run's timings depend on, beyond its identity."""
    threads = tags.get(THREADS_TAG, "1")
    return tags.get(MACHINE_TAG, "") + f", {threads} threads a run" * (threads != "1")


def skipped_tags(identities: Iterable[str]) -> dict[str, str]:
    words, size = sorted(map(short_identity, identities)), _SKIPPED_PER_TAG
    starts = range(0, len(words), size)
    return {f"{_SKIPPED}{start // size}": " ".join(words[start : start + size]) for start in starts}


def skipped_in(tags: Mapping[str, str]) -> list[str]:
    """As shortened identities."""
    return [word for key, text in tags.items() if key.startswith(_SKIPPED) for word in text.split()]
