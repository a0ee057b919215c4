"""Composes the YAML files for one mix of group choices, with Hydra's Compose API."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.conf import RuntimeConf
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bornbench.errors import InputError, unknown
from bornbench.harness.config.catalogue import SHIPPED, SWEEPS, catalogue
from bornbench.harness.config.hydra_settings import (
    FILLED_BY_HYDRA,
    NO_SWEEPER,
    PARAMS,
    check_settings,
    hydra_defaults,
)
from bornbench.harness.config.launcher import GROUP, LAUNCHERS
from bornbench.harness.config.overrides import changes, flattened, key_of, written
from bornbench.harness.config.parts import Config, with_value

_CONF = SHIPPED / "conf"
# Names in Hydra's ConfigStore.
_SHIPPED, _PRIMARY, _SWEEP_FILE = "_shipped", "_primary", "_from_file"
_UNREADABLE = (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError)


@dataclass(frozen=True)
class Composition:
    """What the YAML files give for one mix of choices."""

    choices: Mapping[str, Any]  # by group
    config: Config
    hydra: Mapping[str, Any]  # what the files set under `hydra`, by dotted key
    runtime: Mapping[str, Any]  # the node `hydra.runtime`


class Loader:
    """The primary config, the sweep's file and the folders of a command.

    Args:
        config_dirs: Folders that are searched after the shipped ones.
        config_name: The primary config, less its suffix.
        config_path: A folder that is searched before the shipped ones.
    """

    def __init__(
        self, config_dirs: Sequence[Path], config_name: str | None, config_path: Path | None
    ) -> None:
        self._folders = [*([config_path] if config_path else []), _CONF, SHIPPED, *config_dirs]
        self.groups = catalogue(config_dirs, config_path)
        self.name = (config_name or "config").removesuffix(".yaml")
        self._files: list[str] = []  # the user's primary config and the sweep, if there are any
        self._shipped_groups = list(self.groups)
        self._composed: dict[tuple[str, ...], Composition] = {}
        self._named: dict[str, str] = {}
        self._listed = set(self.groups)  # the groups of the primary config's defaults list
        self._shipped = _read("config", _CONF / "config.yaml")
        self._stored: dict[tuple[str | None, str], Config] = {}  # by group and name
        self._primary = self._base = _SHIPPED if config_path else "config"
        if config_path:  # which may hide the file
            self._stored[None, _SHIPPED] = self._shipped
        files = [folder / f"{self.name}.yaml" for folder in self._folders if folder != SHIPPED]
        if not (file := next(filter(Path.is_file, files), None)):
            names = dict.fromkeys(each.stem for f in files for each in f.parent.glob("*.yaml"))
            error = unknown("config", self.name, names)
            raise InputError(f"{error} Name its folder with --config-dir.")
        if file.parent != _CONF:
            self._use_primary(self._checked(_read("config", file)))

    @property
    def is_customised(self) -> bool:
        """Whether there is a sweep, or a primary config of the user's."""
        return bool(self._files)

    def use_sweep(self, name: str | Path) -> None:
        """Add a sweep to every composition, by its name or its file."""
        file = name if isinstance(name, Path) else self.groups[SWEEPS][name]
        node = self._checked(_read("sweep", file))
        if isinstance(name, Path):
            self._stored[SWEEPS, _SWEEP_FILE] = node
        self._named = {SWEEPS: _SWEEP_FILE if isinstance(name, Path) else name}
        self._files.append(file.name)

    def compose(self, choices: Mapping[str, Any]) -> Composition:
        """The files composed with these choices. It takes a while, so each mix is kept."""
        return self._compose(self._primary, self._picks(choices))

    def composed(self) -> list[Composition]:
        """Every composition so far."""
        return list(self._composed.values())

    def without_customisation(self, composition: Composition) -> Config:
        """The config that the same choices give with the shipped primary config and no sweep."""
        chosen = composition.choices
        groups = [group for group in self._shipped_groups if group != SWEEPS and chosen.get(group)]
        return self._compose(self._base, [f"{g}={written(chosen[g])}" for g in groups]).config

    def show_info(self, topic: str, choices: Mapping[str, Any], overrides: Sequence[str]) -> None:
        """Print Hydra's `--info`, which it offers only on its own command line."""
        arguments = sys.argv
        sys.argv = ["bornbench", "--info", topic, self._search_path, *self._picks(choices)]
        sys.argv += overrides
        try:
            with self._store():
                hydra.main(str(self._folders[0]), self._primary, version_base=None)(print)()
        finally:
            sys.argv = arguments

    def _checked(self, node: Config) -> Config:
        """Before Hydra has the file, since it would trip over some of these faults."""
        settings = node.get("hydra", {})
        if not isinstance(settings, dict):
            raise InputError(f"hydra holds lines of the form 'key: value', not {settings}.")
        check_settings(flattened(settings))
        if SWEEPS in node:
            raise InputError("To build on another sweep, name it under defaults: '- /sweeps/ess'.")
        self._check_form(node)
        return node

    def _check_form(self, config: Config) -> None:
        """Refuse in a file what is meant for the command line: a choice, or a dotted key."""
        shipped = self._shipped
        for name, value in config.items():
            if name in self.groups and not isinstance(value, dict):
                choice = value if isinstance(value, str) else "NAME"
                raise InputError(
                    f"'{name}: {written(value)}' does not choose the {name}. Write "
                    f"'{name}: {choice}' under hydra.{PARAMS}, or '- override /{name}: {choice}' "
                    "under defaults."
                )
            if name in shipped and name != "defaults":
                for key, each in flattened({name: value}).items():
                    with_value(shipped, key, each)
            is_ours = isinstance(value, dict) and (name in self.groups or name in shipped)
            for key in map(str, [name, *(value if is_ours else ())]):
                if "." in key:
                    nested = ": {".join(key.split(".")) + ": ..." + "}" * key.count(".")
                    raise InputError(f"A file nests its keys. For {key}, write '{nested}'.")

    def _use_primary(self, node: Config) -> None:
        """One whose defaults list chooses nothing of its own extends the shipped config."""
        defaults = node.get("defaults") or []
        if not isinstance(defaults, list):
            raise InputError(f"In {self.name}.yaml, defaults is a list: '- config', '- _self_'.")
        overrides = [each for each in defaults if str(each).startswith("{'override ")]
        rest = [each for each in defaults if each not in (*overrides, "_self_")]
        if not rest:
            defaults = [self._base, "_self_", *overrides]
        elif "_self_" not in defaults:  # as Hydra would, without its warning
            defaults = [*rest, "_self_", *overrides]
        self._stored[None, _PRIMARY] = node | {"defaults": defaults}
        self._primary, self._files = _PRIMARY, [f"{self.name}.yaml"]
        self._listed = set(self.compose({}).choices)
        for group in self._listed - self.groups.keys():
            files = [file for folder in self._folders for file in (folder / group).glob("*.yaml")]
            self.groups[group] = {file.stem: file for file in sorted(files)}

    def _picks(self, choices: Mapping[str, Any]) -> list[str]:
        return [
            f"{'' if group in self._listed else '+'}{group}={written(str(choice))}"
            for group, choice in {**self._named, **choices}.items()
        ]

    @property
    def _search_path(self) -> str:
        return f"hydra.searchpath={written([f'file://{each}' for each in self._folders[1:]])}"

    def _compose(self, primary: str, picks: Sequence[str]) -> Composition:
        if (primary, *picks) in self._composed:
            return self._composed[primary, *picks]
        try:
            with (
                self._store() as store,
                hydra.initialize_config_dir(str(self._folders[0]), version_base=None),
            ):
                own = {"defaults": ["_self_", {"launcher": None}], "runtime": RuntimeConf}
                store.store("config", hydra_defaults() | own, "hydra", "hydra")
                composed = hydra.compose(primary, [self._search_path, *picks], True)
        except (*_UNREADABLE, AttributeError, TypeError, RecursionError) as error:
            named = [pick.replace('"', "") for pick in picks if key_of(pick) != SWEEPS]
            raise _explained(error, " ".join([*self._files, *named]) or "config.yaml") from error
        config: Any = OmegaConf.to_container(composed)
        node = config.pop("hydra")
        runtime, *_ = (node.pop(key) for key in FILLED_BY_HYDRA)
        del node["job"]["override_dirname"], node["job"]["config_name"]
        changed = changes(hydra_defaults(), node)
        check_settings(changed)
        self._check_form(config)
        for key, value in self._shipped.items():
            if key != "defaults":
                config.setdefault(key, value)
        found = Composition(runtime["choices"], config, changed, runtime)
        return self._composed.setdefault((primary, *picks), found)

    @contextmanager
    def _store(self) -> Iterator[ConfigStore]:
        """Hydra's ConfigStore with this command's files, and as it was afterwards.

        The launchers are empty meanwhile, so `hydra.launcher` holds just what the files set.
        """
        Plugins.instance()  # they add their own configs when they are found
        store = ConfigStore.instance()
        before = store.repo
        store.repo = before | {"hydra": before["hydra"] | {"launcher": {}}, SWEEPS: {}}
        try:
            for name in LAUNCHERS:
                store.store(name, {}, GROUP)
            for (group, name), node in self._stored.items():
                store.store(name, node, group, "_global_")
            yield store
        finally:
            store.repo = before


def _read(what: str, file: Path) -> Config:
    try:
        node: Any = OmegaConf.to_container(OmegaConf.load(file))
    except _UNREADABLE as error:
        raise InputError(f"Cannot read the {what} {file}: {error}") from error
    if not isinstance(node, dict):
        raise InputError(f"The {what} {file} must hold lines of the form 'key: value'.")
    return node


def _explained(error: Exception, what: str) -> InputError:
    text = str(error.__cause__ or error.__context__ or error).partition("Config search path:")[0]
    hint = ""
    if "hydra/sweeper" in text:
        text, hint = "Hydra's sweepers are not supported.", f" {NO_SWEEPER}"
    elif isinstance(error, RecursionError):
        text = "its defaults list includes the file itself. Remove that line."
    elif f"'{SWEEPS}/" in text or f" {SWEEPS}/" in text:
        hint = "\nIn a sweep's defaults, a choice is written '- override /graph: grid'."
    return InputError(f"Cannot compose {what}: {text.strip()}{hint}")
