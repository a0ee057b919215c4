"""Which of Hydra's launchers a command chose, and its settings, checked by its own schema."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from bornbench.cluster import runs_on_cluster
from bornbench.errors import InputError, unknown

GROUP = "hydra/launcher"
_NODE = "hydra.launcher"
_EXTRAS = {"ray": "ray", "submitit_slurm": "slurm", "submitit_local": "slurm"}  # install them


@dataclass
class _Joblib:
    n_jobs: int = -1


_LOCAL: dict[str, Any] = {"joblib": _Joblib, "basic": {}}
LAUNCHERS = (*_EXTRAS, *_LOCAL, "ray_aws")


@dataclass(frozen=True)
class Launcher:
    """One of Hydra's launchers, with its checked settings."""

    name: str
    given: Mapping[str, Any] = field(default_factory=dict)  # the settings that the user chose
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the launcher's own


def chosen_launcher(name: str | None, settings: Mapping[str, Any]) -> Launcher | None:
    """The launcher of this name with the user's `hydra.launcher`, or None if there is no name."""
    runs_on_cluster.set(name in ("ray", "submitit_slurm"))
    if name is None:
        if settings:
            raise InputError(f"{_NODE} has settings but no launcher. Add {GROUP}=NAME.")
        return None
    config = OmegaConf.structured(_schema(str(name)))
    defaults: Any = OmegaConf.to_container(config)
    defaults.pop("_target_", None)
    for key, value in settings.items():
        if key not in defaults:
            raise unknown(f"setting of {name}", key, defaults)
        try:
            OmegaConf.update(config, key, value)
        except (ConfigAttributeError, ConfigKeyError) as error:
            valid = [f"{key}.{each}" for each in defaults[key]]
            raise unknown(f"setting of {name}", f"{key}.{error.key}", valid) from error
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{_NODE}.{key}={value} is not valid: {reason}.") from error
    checked: Any = OmegaConf.to_container(config)
    return Launcher(name, {key: checked[key] for key in settings}, defaults)


def _schema(name: str) -> Any:
    if name == "ray_aws":
        raise InputError(
            "ray_aws runs the whole batch out of reach, so no result could come back as it ends. "
            f"Start the cluster with `ray up`, and use {GROUP}=ray {_NODE}.ray.init.address=..."
        )
    if name in _LOCAL:
        return _LOCAL[name]
    if name not in _EXTRAS:
        raise unknown("launcher", name, [*_EXTRAS, *_LOCAL])
    store = ConfigStore.instance()  # Hydra has found its plugins, which put their schemas here
    if f"{name}.yaml" not in store.list(GROUP):
        raise InputError(
            f"{GROUP}={name} is not installed. In bornbench's folder, run: "
            f"pip install '.[{_EXTRAS[name]}]'"
        )
    return OmegaConf.get_type(store.load(f"{GROUP}/{name}.yaml").node)
