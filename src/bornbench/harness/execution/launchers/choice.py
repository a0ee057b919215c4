"""Which of Hydra's launchers a command chose, and its settings, checked by its own schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from hydra._internal.config_repository import IConfigRepository
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from bornbench.cluster import runs_on_cluster
from bornbench.errors import InputError, unknown

GROUP = "hydra/launcher"
_NODE = "hydra.launcher"
_SUBMITIT = "hydra_plugins.hydra_submitit_launcher.config"
# (schema, the extra that installs it)
_LAUNCHERS = {
    "ray": ("hydra_plugins.hydra_ray_launcher._config:RayLauncherConf", "ray"),
    "submitit_slurm": (f"{_SUBMITIT}:SlurmQueueConf", "slurm"),
    "submitit_local": (f"{_SUBMITIT}:LocalQueueConf", "slurm"),
    "joblib": (f"{__name__}:_Joblib", ""),
    "basic": (f"{__name__}:_Basic", ""),
}


@dataclass
class _Joblib:
    n_jobs: int = -1


@dataclass
class _Basic:
    pass


@dataclass(frozen=True)
class Launcher:
    name: str
    given: Mapping[str, Any] = field(default_factory=dict)  # the settings that the user chose
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the launcher's own


def is_launcher_override(text: str) -> bool:
    return text.lstrip("+").startswith((GROUP, _NODE))


def offer_every_launcher() -> None:
    """After Hydra has found its plugins, and before a repository takes its copy of the store."""
    store = ConfigStore.instance()
    for name in *_LAUNCHERS, "ray_aws":
        if f"{name}.yaml" not in store.list(GROUP):  # `_checked` says how to install it
            store.store(name, {}, GROUP)


def defaults_list(files: IConfigRepository, overrides: list[Override]) -> DefaultsList:
    """Hydra's own defaults are slow to read, and needed only by a sweep that names a launcher."""
    try:
        return create_defaults_list(files, "config", overrides, False, skip_missing=False)
    except ConfigCompositionException as error:
        if GROUP not in str(error):
            raise
    found = create_defaults_list(files, "config", overrides, True, skip_missing=False)
    found.defaults = [d for d in found.defaults if not str(d.config_path).startswith("hydra/")]
    return found


def declared_launcher(
    defaults: DefaultsList, config: Mapping[str, Any]
) -> tuple[str | None, dict[str, Any]]:
    """The launcher that a sweep's file names, and the settings that it gives."""
    settings = config.get("hydra", {}).get("launcher") or {}
    if not isinstance(settings, dict):
        raise InputError(f"Name a sweep's launcher under defaults: '- override /{GROUP}: NAME'.")
    return defaults.overrides.known_choices.get(GROUP), settings


def chosen_launcher(
    name: str | None, declared: Mapping[str, Any], overrides: Sequence[Override]
) -> Launcher | None:
    """`name` and `declared` come from the sweep's file, and give way to the overrides."""
    typed = {}
    for override in overrides:
        key = override.key_or_group
        if override.is_sweep_override():
            raise InputError(f"{key} applies to the whole sweep. Give it one value.")
        if key != GROUP and not key.startswith(f"{_NODE}."):
            raise InputError(f"Write {GROUP}=NAME or {_NODE}.KEY=VALUE, not {override.input_line}.")
        typed[key.removeprefix(f"{_NODE}.")] = override.value()
    if (choice := typed.pop(GROUP, name)) != name and name:
        declared = {}
    runs_on_cluster.set(choice in ("ray", "submitit_slurm"))
    if choice is None:
        if typed or declared:
            raise InputError(f"{_NODE} has settings but no launcher. Add {GROUP}=NAME.")
        return None
    return _checked(str(choice), [*declared.items(), *typed.items()])


def _checked(name: str, settings: Sequence[tuple[str, Any]]) -> Launcher:
    if name == "ray_aws":
        raise InputError(
            "ray_aws runs the whole batch out of reach, so no result could come back as it ends. "
            f"Start the cluster with `ray up`, and use {GROUP}=ray {_NODE}.ray.init.address=..."
        )
    if name not in _LAUNCHERS:
        raise unknown("launcher", name, _LAUNCHERS)
    schema, extra = _LAUNCHERS[name]
    try:
        config = OmegaConf.structured(resolve_name(schema))
    except ImportError:
        raise InputError(
            f"{GROUP}={name} is not installed. In bornbench's folder, run: pip install '.[{extra}]'"
        ) from None
    defaults: Any = OmegaConf.to_container(config)
    defaults.pop("_target_", None)
    for key, value in settings:
        try:
            if key.partition(".")[0] not in defaults:
                raise unknown(f"setting of {name}", key, defaults)
            OmegaConf.update(config, key, value)
        except (ConfigAttributeError, ConfigKeyError) as error:
            raise unknown(f"setting of {name}", key, ["ray.init", "ray.remote"]) from error
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{_NODE}.{key}={value} is not valid: {reason}.") from error
    try:
        tops = dict.fromkeys(key.partition(".")[0] for key, _ in settings)
        given: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, [*tops]), resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot resolve {_NODE}.{error.full_key}: {reason}.") from error
    return Launcher(name, given, defaults)
