"""The tags of runs in MLflow. Reports read old stores by them, so a name never changes."""

from collections.abc import Iterable, Mapping
from functools import cache
from textwrap import wrap

from bornbench.digests import digest

PARENT_TAG = "mlflow.parentRunId"
COMMIT_TAG = "mlflow.source.git.commit"
SWEEP_TAG = "bornbench.sweep"
OWNER_TAG = "bornbench.owner"
CODE_TAG = "bornbench.code"
VERSIONS_TAG = "bornbench.versions"
MACHINE_TAG = "bornbench.machine"
THREADS_TAG = "bornbench.threads"
ORIGINAL_KEY = "bornbench.key."  # and a hash: the name of a metric or param that MLflow refuses

# Of a job's run.
IDENTITY_TAG = "bornbench.identity"
SETTING_TAG = "bornbench.setting"  # the same for runs that differ only in code or in input files
ARTIFACTS_TAG = "bornbench.artifacts"  # their names, one to a line
_MODULES = "bornbench.modules."  # and a number: name=hash of its modules, and its libraries
INPUTS_TAG = "bornbench.inputs"  # JSON: content hash by file
INPUTS_HASH_TAG = "bornbench.inputs_hash"  # of them all, as MLflow cuts a long tag short
OWN_CODE_TAG = "bornbench.own_code"  # JSON: the hash of the user's modules, by part
HEADLINE_TAG = "bornbench.headline"  # JSON: the metrics that matter most
NOTES_TAG = "bornbench.notes"
ERROR_TAG = "bornbench.error"
WITHDRAWN_TAG = "bornbench.withdrawn"  # of a contender: refusal or time_limit
TIME_LIMIT_TAG = "bornbench.time_limit"  # that a contender was given

# Of a sweep's parent run.
SWEEP_IDENTITY_TAG = "bornbench.sweep_identity"
PLAN_TAG = "bornbench.plan"  # JSON: version, runs, tables, figures
SHOWN_TAG = "bornbench.shown"  # a hash of what its tables and figures show
WINNER_TAG = "bornbench.winner"  # classical, quantum or undecided
DESCRIPTION_TAG = "mlflow.note.content"  # the verdict, which the UI shows first
_SKIPPED = "bornbench.skipped."  # and a number: jobs that had been run already, perhaps elsewhere

# Of a search's runs.
STUDY_TAG = "bornbench.study"
LEVEL_TAG = "bornbench.level"  # study, trial or member
TRIAL_TAG = "bornbench.trial"
STATE_TAG = "bornbench.trial_state"
ROLE_TAG = "bornbench.role"

MAX_TAG_LENGTH = 5000  # some servers cut a tag here
_SKIPPED_PER_TAG = 280


def short_identity(identity: str) -> str:
    """As a parent lists a job that it skipped."""
    return identity[:16]


def machine_in(tags: Mapping[str, str]) -> str:
    """All that a run's timings depend on, beyond its identity."""
    threads = tags.get(THREADS_TAG, "1")
    return tags.get(MACHINE_TAG, "") + (f", {threads} threads a run" if threads != "1" else "")


def inputs_hash(inputs: Mapping[str, str]) -> str:
    """One hash of the contents of all input files."""
    return digest(list(inputs.values()))


def code_tags(code: Mapping[str, str]) -> dict[str, str]:
    """The tags that `code_in` reads."""
    return _code_tags(" ".join(map("=".join, code.items())))


@cache
def _code_tags(text: str) -> dict[str, str]:
    lines = wrap(text, MAX_TAG_LENGTH, break_on_hyphens=False)
    return {f"{_MODULES}{number}": line for number, line in enumerate(lines)}


def code_in(tags: Mapping[str, str]) -> Mapping[str, str]:
    """The hash of each module of a run, and the version of each library. Old runs have none."""
    return _code_in(" ".join(text for key, text in tags.items() if key.startswith(_MODULES)))


@cache
def _code_in(text: str) -> dict[str, str]:
    return dict(word.rpartition("=")[::2] for word in text.split())


def skipped_tags(identities: Iterable[str]) -> dict[str, str]:
    """The tags that `skipped_in` reads."""
    words, size = sorted(map(short_identity, identities)), _SKIPPED_PER_TAG
    starts = range(0, len(words), size)
    return {f"{_SKIPPED}{start // size}": " ".join(words[start : start + size]) for start in starts}


def skipped_in(tags: Mapping[str, str]) -> list[str]:
    """As shortened identities."""
    return [word for key, text in tags.items() if key.startswith(_SKIPPED) for word in text.split()]
