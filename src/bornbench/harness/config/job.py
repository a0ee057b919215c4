"""One run as it is planned: its parts, its identity and the code behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from bornbench.harness.config.identity import code_of
from bornbench.harness.config.parts import TARGET, Part
from bornbench.progress import Listener

_EXECUTES = "bornbench.harness.execution.job"  # the only harness code that can change a result


@dataclass(frozen=True)
class Job:
    """One run of an experiment: its parts, its identity and what is logged with it."""

    identity: str
    name: str
    experiment: Part
    used: Mapping[str, Any]  # the config it uses, by dotted key
    params: Mapping[str, str]  # the same as it is logged, with the group choices
    inputs: Mapping[str, str]  # content hash by file
    tags: Mapping[str, str] = field(default_factory=dict)  # for its MLflow run
    pruner: Listener | None = None  # is told its progress, and may raise `Pruned`
    headline: Sequence[str] = ()  # the metrics that matter most
    code: Mapping[str, str] = field(default_factory=dict)  # hash by module, version by library
    setting: str = ""  # a hash of what the config asks for, whatever the code and the files
    optional: bool = False  # a contender, which may refuse its problem or run out of time

    @property
    def checkpoints(self) -> Path:
        return Path("outputs", "checkpoints", self.identity)

    def config_yaml(self) -> str:
        tree: dict[str, Any] = {}
        for key, value in self.used.items():
            *branches, leaf = key.split(".")
            node = tree
            for branch in branches:
                node = node.setdefault(branch, {})
            node[leaf] = value
        dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
        return yaml.dump(tree, Dumper=dumper, sort_keys=False, allow_unicode=True)


def code_behind(used: Mapping[str, Any]) -> Mapping[str, str]:
    """The `code` of a job that uses this config, as this process has read it."""
    return code_of(frozenset(used[key] for key in used if key.endswith(TARGET)), _EXECUTES)
