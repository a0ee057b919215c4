"""Resolves `${...}` with OmegaConf, against a config that has its constructors' defaults."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bornbench.errors import InputError
from bornbench.harness.config.overrides import flattened
from bornbench.harness.config.parts import Config, with_defaults

_NAMES_A_PLACE = re.compile(r"(path|dir|directory|folder|root|file|name|label|out|output)s?$")


class Interpolator:
    """Resolves the configs of one command, for which `${now:...}` is one moment."""

    def __init__(self) -> None:
        self._started = datetime.now()

    def resolved(self, wanted: Config, config: Config, hydra: Config) -> Config:
        """Values in place of the interpolations in `wanted`.

        Args:
            wanted: The config, or a tree of some of its keys and those under `hydra`.
            config: What `${key}` reads, together with the defaults of its parts.
            hydra: What `${hydra:key}` and `${hydra.key}` read.
        """
        if "${" not in repr(wanted):
            return wanted

        def value_of(plain: Any, parent: Any, name: Any, key: str) -> Any:
            # A key that this choice lacks may be meant for another choice of the sweep.
            if "${" not in repr(plain) or key in unknown_keys:
                return plain
            node = parent[name]
            if isinstance(plain, dict):
                return {k: value_of(each, node, k, f"{key}.{k}") for k, each in plain.items()}
            return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node

        try:
            tree, unknown_keys = _tree(config, hydra, self._started.strftime)
            return {key: value_of(plain, tree, key, key) for key, plain in wanted.items()}
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"Cannot resolve {error.full_key}: {reason}") from error

    def undated(self, config: Config, hydra: Config, resolved: Config) -> dict[str, str]:
        """The folders and names that hold `${now:...}`, with its pattern in place of the time."""
        if "now:" not in repr([config, hydra]):
            return {}
        dated = flattened(resolved)
        texts = {
            key: value
            for key, value in flattened(config).items()
            if _NAMES_A_PLACE.search(key) and isinstance(dated.get(key), str) and "${" in str(value)
        }
        if not texts:
            return {}
        tree = _tree(config, hydra, lambda pattern: f"<now:{pattern}>")[0]
        found = {k: OmegaConf.select(tree, k, throw_on_resolution_failure=False) for k in texts}
        return {key: text for key, text in found.items() if "<now:" in str(text)}


def _tree(config: Config, hydra: Config, now: Callable[[str], str]) -> tuple[Any, set[str]]:
    # Hydra registers its own of these names again whenever it composes.
    OmegaConf.register_new_resolver("now", lambda pattern: now(pattern), replace=True)
    OmegaConf.register_new_resolver("hydra", _from_hydra, replace=True)
    texts = map(str, flattened(config | {"hydra": hydra}).values())
    formulas = " ".join(text for text in texts if "${" in text)
    full, unknown_keys = with_defaults(config, formulas)
    return OmegaConf.create(full | {"hydra": hydra}), unknown_keys


def _from_hydra(key: str, *, _root_: Any) -> Any:
    value = OmegaConf.select(_root_.hydra, key, default=KeyError, throw_on_missing=True)
    if value is KeyError:
        raise KeyError(f"hydra.{key}")
    return value
