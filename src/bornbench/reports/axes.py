"""What a set of runs varies: which keys name the instance, and which the method."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from bornbench.reports.runs import Run, grouped, param_values

CHOICES = ("experiment", "graph", "data", "sampler", "model", "ansatz", "backend", "qpu")
# Instances of these kinds may be averaged or paired across. Any other key is a setting.
INSTANCE_NAMES = ("graph", "graph.path", "data", "data.path", "n", "seed")
# A loaded run has these beside its logged keys, as in sampler.code_hash and graph.file_hash.
CODE_HASH, FILE_HASH = "code_hash", "file_hash"
_TRAINED = ("experiment", "model", "sampler")


def find_axes(runs: Sequence[Run]) -> list[str]:
    """The keys that vary, less those that only follow a choice, as a sampler's own defaults do.

    Runs that agree on these agree on every key.
    """
    values = param_values(runs)
    keys = sorted(values, key=_place)
    axes = [key for key in keys if len(values[key]) > 1 and not _follows_a_choice(runs, key)]
    distinct, found = _count(runs, keys), _count(runs, axes)
    for key in keys:
        if found < distinct and (more := _count(runs, [*axes, key])) > found:
            axes, found = [*axes, key], more
    return sorted(axes, key=_place)


def poolable(runs: Sequence[Run], keys: Iterable[str]) -> list[str]:
    """Those keys that may be averaged over. Families that each have their own beta stay apart."""
    families = [run for run in runs if "graph.beta" in run.params]
    own_beta = _count(families, ["graph.beta"]) > 1 and (
        _count(families, ["graph", "graph.beta"]) == _count(families, ["graph"])
    )
    return [key for key in keys if key in INSTANCE_NAMES and not (key == "graph" and own_beta)]


def is_instance_key(key: str) -> bool:
    """Whether the key names the problem, and not the method."""
    return key in ("n", "seed") or key.partition(".")[0] in ("graph", "data")


def instance_keys(runs: Iterable[Run]) -> set[str]:
    """The keys of these runs that name the problem."""
    return set(filter(is_instance_key, set().union(*(run.params for run in runs))))


def labelled(runs: Sequence[Run], keys: Sequence[str]) -> dict[str, list[Run]]:
    """Runs by a name such as 'gibbs thin=4': their choices, and the keys that vary within those."""
    choices = [key for key in keys if key in CHOICES]
    others = [key for key in keys if key not in CHOICES]
    files = {run.params[key] for run in runs for key in run.params if key.endswith(".path")}
    whole_paths = len({PurePath(file).name for file in files}) < len(files)
    found: dict[str, list[Run]] = {}
    for chosen, members in grouped(runs, choices).items():
        varied = [key for key in others if _count(members, [key]) > 1]
        for values, each in grouped(members, varied).items():
            words = dict(zip(choices, chosen, strict=True))
            for key, value in zip(varied, values, strict=True):
                words[key] = f"{_short(key, keys)}={value}" if value else ""
            for group in CHOICES:  # a file goes by its name
                path = each[0].params.get(f"{group}.path")
                if path and (group in words or f"{group}.path" in words):
                    words.pop(f"{group}.path", None)
                    name = path if whole_paths else PurePath(path).name
                    kind = each[0].params.get(group, "file")  # a saved model keeps its kind too
                    words[group] = name if kind == "file" or group != "model" else f"{kind} {name}"
            order = sorted(words, key=_place)
            name = " ".join(filter(None, (words[key] for key in order)))
            while name in found:
                name += "'"
            found[name] = each
    return found


def _short(key: str, among: Sequence[str]) -> str:
    """Without its group, unless that is needed to tell it from another key."""
    leaf = key.rpartition(".")[2]
    clash = any(other != key and other.rpartition(".")[2] == leaf for other in among)
    return key if clash else leaf


def _follows_a_choice(runs: Sequence[Run], key: str) -> bool:
    group, _, leaf = key.partition(".")
    if not leaf or (group == "graph" and leaf not in ("family", CODE_HASH, FILE_HASH)):
        return False
    owners = [group] if group in CHOICES else list(_TRAINED)
    if leaf == FILE_HASH:
        owners += [f"{group}.path", f"{group}.evidence"]
    having = [run for run in runs if key in run.params]
    return _count(having, [*owners, key]) == _count(having, owners)


def _count(runs: Sequence[Run], keys: Sequence[str]) -> int:
    return len({run.settings(keys) for run in runs})


def _place(key: str) -> tuple[int, int, str]:
    """Instances come first, then methods, and the seed last."""
    group = key.partition(".")[0]
    side = 2 if key == "seed" else 0 if is_instance_key(key) else 1
    return side, CHOICES.index(group) if group in CHOICES else len(CHOICES), key
