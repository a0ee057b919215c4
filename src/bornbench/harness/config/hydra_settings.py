"""The keys under `hydra`: which of them bornbench follows, and the node that they make."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from omegaconf import OmegaConf

from bornbench.errors import InputError, unknown
from bornbench.harness.config.launcher import GROUP
from bornbench.harness.config.overrides import key_of, parse
from bornbench.harness.config.parts import TARGET, Config, with_value

NO_SWEEPER = "For Optuna, write search.minimize=METRIC and search.trials=N; --help has an example."
PARAMS = "sweeper.params"
FILLED_BY_HYDRA = ("runtime", "overrides", "searchpath")
_DIRNAME = [f"job.config.override_dirname.{key}" for key in ("kv_sep", "item_sep", "exclude_keys")]
_TEXTS = ("run.dir", "sweep.dir", "sweep.subdir", "job.name", *_DIRNAME[:2])
_VALID = [f"hydra.{key}" for key in (*_TEXTS[:2], "job.name", "mode", "launcher.*", PARAMS)]
_NODES = ("run", "sweep", "job", "launcher", "sweeper", PARAMS)
# The last two say what bornbench does anyway.
_ONE_OF = {"mode": ("RUN", "MULTIRUN", None), "job.chdir": (False, None), "output_subdir": (None,)}


@cache
def hydra_defaults() -> Config:
    """Hydra's own config less its help texts and logging, which take longer than all the rest."""
    whole: Any = OmegaConf.to_container(OmegaConf.structured(HydraConf))
    return {
        "run": {"dir": None},
        "sweep": {"dir": None},
        "launcher": {},
        "sweeper": {"params": {}},
        "job": whole["job"] | {"name": "bornbench"},
        **{key: whole[key] for key in FILLED_BY_HYDRA},
    }


def is_hydra_override(text: str) -> bool:
    """Whether the override is for Hydra itself, and not for the jobs."""
    return key_of(text).partition(".")[0].partition("/")[0] == "hydra"


def typed_settings(overrides: Sequence[str]) -> dict[str, Any]:
    """The values of overrides of Hydra's keys, by dotted key. The launcher's name is at `GROUP`."""
    settings = {}
    for override in map(parse, overrides):
        key = override.key_or_group
        if key.startswith(("hydra/sweeper", "hydra.sweeper")):
            raise InputError(f"'{override.input_line}' is not supported. {NO_SWEEPER}")
        if override.is_sweep_override():
            raise InputError(f"{key} applies to the whole sweep. Give it one value.")
        if key != GROUP and ("/" in key or "." not in key):
            raise unknown("key", key, [GROUP, *_VALID])
        if (name := key.removeprefix("hydra.")) in settings:
            raise InputError(f"{key} is given twice. Give it once.")
        settings[name] = override.value()
    check_settings({key: value for key, value in settings.items() if key != GROUP})
    return settings


def check_settings(settings: Mapping[str, Any]) -> None:
    """Refuse a key under `hydra` that would have no effect, or a value of the wrong kind."""
    for key, value in settings.items():
        if key.startswith(("launcher.", f"{PARAMS}.")) or (value == {} and key in _NODES):
            continue
        if key == "launcher":
            raise InputError(
                f"Choose a launcher with {GROUP}=NAME, or in a file under defaults: "
                f"'- override /{GROUP}: NAME'."
            )
        if key in _ONE_OF:
            if value not in _ONE_OF[key]:
                valid = ", ".join("null" if each is None else str(each) for each in _ONE_OF[key])
                raise InputError(f"hydra.{key}={value} is not supported. Valid: {valid}.")
        elif key in _TEXTS:
            if isinstance(value, dict | list | bool) or value == "":
                raise InputError(f"hydra.{key}={value} is not valid: it should be a name.")
        elif key in (PARAMS, _DIRNAME[2]):
            if not isinstance(value, type(None) if key == PARAMS else list):
                form = "lines of the form 'key: value'" if key == PARAMS else "a list of keys"
                raise InputError(f"hydra.{key} holds {form}, not {value}.")
        else:
            near = ".".join(key.split(".")[: 2 if key.startswith("sweeper.") else None])
            hint = f" {NO_SWEEPER}" if key == "sweeper" or key.startswith("sweeper.n_") else ""
            raise InputError(f"{unknown('key', f'hydra.{near}', _VALID)}{hint}")


def under(prefix: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings below a dotted key, by the rest of their keys."""
    start = f"{prefix}."
    return {k.removeprefix(start): v for k, v in settings.items() if k.startswith(start)}


def hydra_node(
    runtime: Mapping[str, Any], settings: Mapping[str, Any], overrides: Sequence[str]
) -> Config:
    """What `--cfg hydra` prints and `${hydra:...}` reads, given the command's overrides."""
    node = hydra_defaults() | {"runtime": runtime}
    del node["searchpath"]
    for key, value in settings.items():
        if not key.startswith(PARAMS):
            node = with_value(node, key, value)
    task = [text for text in overrides if not is_hydra_override(text)]
    style = node["job"]["config"]["override_dirname"]
    named = sorted(text for text in task if key_of(text) not in style["exclude_keys"])
    dirname = str(style["item_sep"]).join(named).replace("=", str(style["kv_sep"]))
    return with_value(node, "job.override_dirname", dirname) | {
        "overrides": {"hydra": list(filter(is_hydra_override, overrides)), "task": task},
        "sweeper": {"params": under(PARAMS, settings)},
    }


def output_folder(key: str, value: Any) -> Path | None:
    """The folder that `key` names. One that cannot be written is refused before any run."""
    if value is None:
        return None
    if TARGET in str(value):
        raise InputError(
            f"{key} names a whole group. For its choice, write ${{hydra:runtime.choices.GROUP}}."
        )
    folder = Path(os.path.expanduser(str(value)))  # noqa: PTH111 (Path raises for an unknown user)
    there = next(each for each in [folder, *folder.parents] if each.exists())
    if not (there.is_dir() and os.access(there, os.W_OK)):
        raise InputError(f"{key}={value} cannot be written: {there} is a file, or is read-only.")
    return folder
