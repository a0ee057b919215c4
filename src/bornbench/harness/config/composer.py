"""From a command line to one config for each cell of the sweep, through Hydra."""

import copy
import glob
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bornbench.errors import InputError, unknown
from bornbench.harness.config.catalogue import SHIPPED, SWEEPS, catalogue
from bornbench.harness.execution.launchers import choice
from bornbench.harness.search.request import SEARCH, as_overrides, key_of, take_search

MAX_CELLS = 1_000_000
DEFINING_KEYS = {"graph.family"}  # a run would be filed under one family and made from another
_FROM_FILE = "_from_file"
_FILE_KEYS = ("path", ".evidence")
_NO_FILES = ("auto", "none", "None")  # settings, which a list of files is crossed with
# A file goes with its group's `path`. That in turn may have been made from another group's.
_MADE_FROM = {"sampler.path": "graph.path", "model.path": "data.path"}

Config = dict[str, Any]
Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class Cell:
    """One point of the grid: the choice in each group, and the config with overrides applied."""

    choices: Mapping[str, Any]
    config: Config


class Grid:
    """The product of a command's axes and those of its named sweep, for each of its cases.

    Composing is slow, so it is done once for each mix of group choices, and plain values are then
    laid over the result.
    """

    def __init__(self, overrides: Sequence[str], config_dirs: Sequence[Path] = ()) -> None:
        self._groups = catalogue(config_dirs)
        search_path = create_config_search_path(str(SHIPPED / "conf"))
        for folder in SHIPPED, *config_dirs:
            search_path.prepend("bornbench", f"file://{folder}", SearchPathQuery("schema"))
        choice.offer_every_launcher()
        self._loader = ConfigLoaderImpl(search_path)
        self._files = CachingConfigRepository(self._loader.repository)
        self._parser = OverridesParser.create(config_loader=self._loader)
        self._composed: dict[tuple[str, ...], tuple[Cell, list[list[str]]]] = {}
        self._added: set[str] = set()

        self._declared_launcher: tuple[str | None, Config] = None, {}
        launching = [text for text in overrides if choice.is_launcher_override(text)]
        naming = [text for text in overrides if key_of(text) == SWEEPS]
        self.name: str | None = None
        self._named: tuple[str, ...] = ()
        if naming:
            self._name_sweep(naming)
        declared, *listed = self._compose(self._named)[1] if naming else [[]]
        node = self._compose(self._named)[0].config.get(SEARCH) if naming else None
        rest = [text for text in overrides if text not in (*launching, *naming)]
        self.search, declared, rest = take_search(node, declared, rest, self._parse_one)
        if self.search:
            self._added.update(key for key, each in self.search.space.items() if each.is_add())
            for key in self.search.space.keys() & self._groups.keys():
                self._parse([str(self.search.space[key].input_line)])
        typed = self._parse(rest)
        shared, *cases = map(self._parse, [declared, *listed])
        self._set_blocks([shared | case for case in self._chosen(cases, typed)])
        self.launcher = choice.chosen_launcher(
            *self._declared_launcher, [self._parse_one(text) for text in launching]
        )
        self.typed_keys = list(typed)

    def at(self, *points: Mapping[str, Any]) -> Self:
        """The same grid at each of these settings."""
        return self._with([{key: [value] for key, value in each.items()} for each in points])

    def overridden(self, overrides: Sequence[str]) -> Self:
        return self._with([self._parse(overrides)])

    def formula(self, key: str) -> str | None:
        """The `${...}` that the named sweep gives for a key."""
        value: Any = self._compose(self._named)[0].config
        for name in key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, str) and "${" in value else None

    def __len__(self) -> int:
        return sum(math.prod(len(b[keys[0]]) for keys in _paired(b)) for b in self.blocks)

    def __iter__(self) -> Iterator[Cell]:
        for point in itertools.chain.from_iterable(map(_points, self.blocks)):
            picks = [f"{group}={point.pop(group)}" for group in self._groups if group in point]
            base, _ = self._compose((*self._named, *picks))
            config = base.config
            for key, value in point.items():
                top = key.partition(".")[0]
                if top not in config and key not in self._added:
                    raise unknown("key", top, [*config, SWEEPS, SEARCH])
                if key in DEFINING_KEYS:
                    raise InputError(f"{key} is set by the choice. Write {top}=... instead.")
                config = with_value(config, key, value)
            yield Cell(base.choices, _interpolated(config))

    def _with(self, changes: Sequence[Axes]) -> Self:
        other = copy.copy(self)
        other._set_blocks([block | change for change in changes for block in self.blocks])
        return other

    def _set_blocks(self, blocks: list[Axes]) -> None:
        self.blocks = blocks
        _require_few_enough(self.__len__())  # len() would overflow
        self.keys = list(dict.fromkeys(key for block in blocks for key in block))
        self.swept = [
            key
            for key in self.keys
            if len({repr(value) for each in blocks for value in each.get(key, [...])}) > 1
        ]

    def _name_sweep(self, naming: Sequence[str]) -> None:
        """By its name, or by the path of its file."""
        file = Path(naming[0].partition("=")[2])
        if len(naming) == 1 and file.suffix == ".yaml":
            try:
                ConfigStore.instance().store(_FROM_FILE, OmegaConf.load(file), SWEEPS, "_global_")
            except (OSError, yaml.YAMLError, ValueError) as error:
                raise InputError(f"Cannot read the sweep {file}: {error}") from error
            self._files = CachingConfigRepository(self._loader.repository)  # it copies the store
            self.name, self._named = file.stem, (f"{SWEEPS}={_FROM_FILE}",)
            return
        self.name, *others = self._parse(naming)[SWEEPS]
        if others:
            raise InputError("Name one sweep at a time.")
        self._named = (f"{SWEEPS}={self.name}",)

    def _chosen(self, cases: list[Axes], typed: Axes) -> list[Axes]:
        """What the user typed wins. A typed choice keeps the cases that have it, or adds one."""
        chosen = [case | typed for case in cases] or [typed]
        for key in typed.keys() & self._groups.keys():
            if cases and all(key in case for case in cases):
                for case, block in zip(cases, chosen, strict=False):
                    block[key] = [value for value in typed[key] if value in case[key]]
                new = [value for value in typed[key] if all(value not in c[key] for c in cases)]
                chosen.append(typed | {key: new})
        return [block for block in chosen if all(block.values())] or [typed]

    def _parse(self, overrides: Sequence[str]) -> Axes:
        axes = {}
        for text in overrides:
            key, _, value = text.partition("=")
            files = _files(value) if key.endswith(_FILE_KEYS) else []
            # Hydra's grammar has no room for the commas, brackets and accents of file names.
            override = self._parse_one(f"{key}=file" if files else text)
            key = override.key_or_group
            if key.startswith(("hydra/sweeper", "hydra.sweeper")):
                raise InputError(
                    f"'{text}' is not supported. For Optuna, write search.minimize=METRIC and "
                    "search.trials=N; --help has an example."
                )
            if override.is_hydra_override() or override.is_delete() or override.package:
                raise InputError(
                    f"'{text}' is not supported. Write key=value or key=a,b; --help lists the keys."
                )
            if override.is_add() or override.is_force_add():
                self._added.add(key)
            if key in axes:
                raise InputError(f"{key} is given twice. Give it once; sweep it as {key}=a,b.")
            axes[key] = files or _values(override)
            for value in axes[key] if key in self._groups else ():
                if str(value) not in self._groups[key]:
                    raise unknown(key.removesuffix("s"), str(value), self._groups[key])
        return axes

    def _parse_one(self, text: str) -> Override:
        try:
            return self._parser.parse_overrides([text])[0]
        except OverrideParseException as error:
            raise InputError(
                f"Cannot read '{text}'. Write key=value or key=a,b, and quote a value that has "
                "brackets or accents: \"key='...'\"."
            ) from error

    def _compose(self, picks: tuple[str, ...]) -> tuple[Cell, list[list[str]]]:
        """The config for these group choices, the axes that it declares, and then its cases."""
        if picks not in self._composed:
            # As `load_configuration` does, less Hydra's own node, which is most of its cost.
            try:
                overrides = [self._parse_one(pick) for pick in picks]
                defaults = choice.defaults_list(self._files, overrides)
                config = self._loader._compose_config_from_defaults_list(
                    defaults.defaults, self._files
                )
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
                cause = error.__cause__ or error.__context__ or error
                raise InputError(f"Cannot compose {' '.join(picks)}: {cause}") from error
            plain: Any = OmegaConf.to_container(config)
            self._declared_launcher = choice.declared_launcher(defaults, plain)
            declared = plain.pop("hydra", {}).get("sweeper", {}).get("params") or {}
            axes = as_overrides(declared)
            if SWEEPS in plain:
                raise InputError(
                    f"Start the sweep {self.name} with the line '# @package _global_'."
                )
            cases = plain.pop("cases", [])
            if not all(isinstance(c, list) and all(isinstance(o, str) for o in c) for c in cases):
                raise InputError('Write cases as lists of overrides: [[a=1], [a=2, "b=3,4"]].')
            self._composed[picks] = Cell(defaults.overrides.known_choices, plain), [axes, *cases]
        return self._composed[picks]


def _paired(block: Axes) -> list[list[str]]:
    """The keys of each axis. Lists of files that belong together share one."""
    lists = [
        key
        for key, values in block.items()
        if key.endswith(_FILE_KEYS)
        and len(values) > 1
        and any(str(value) not in _NO_FILES for value in values)
    ]
    axes: dict[str, list[str]] = {}
    for key in block:
        lead = key
        if key in lists and (main := f"{key.rpartition('.')[0]}.path") in lists:
            lead = _MADE_FROM[main] if _MADE_FROM.get(main) in lists else main
        keys = axes.setdefault(lead, [])
        if keys and len(block[key]) != len(block[keys[0]]):
            raise InputError(
                f"{keys[0]} has {len(block[keys[0]])} files and {key} has {len(block[key])}. "
                "They are paired in order, so give as many of each, or one for all."
            )
        keys.append(key)
    return list(axes.values())


def _points(block: Axes) -> Iterator[dict[str, Any]]:
    axes = [
        [dict(zip(keys, row, strict=True)) for row in zip(*(block[k] for k in keys), strict=True)]
        for keys in _paired(block)
    ]
    for settings in itertools.product(*axes):
        point = {key: value for setting in settings for key, value in setting.items()}
        yield {key: point[key] for key in block}


def _files(text: str) -> list[str]:
    """The file of this name, or else those that match it as a list of patterns."""
    name = os.path.expanduser(text)  # noqa: PTH111 (Path would raise for an unknown user)
    if os.path.exists(name):  # noqa: PTH110 (Path would raise for a long list of names)
        return [name]
    if "*" not in name:
        return []
    matches = [sorted(glob.glob(part)) or [part] for part in name.split(",")]  # noqa: PTH207
    return list(itertools.chain(*matches))


def _values(override: Override) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise InputError(
            f"'{override.input_line}' has no end. List the values, use range(), or search it "
            "by adding search.minimize=METRIC."
        )
    sweep: Any = override.value()
    if override.is_range_sweep():
        if not sweep.step:
            raise InputError(f"'{override.input_line}' has a step of 0. Give it another.")
        _require_few_enough((sweep.stop - sweep.start) / sweep.step)
    values = [Override._convert_value(value) for value in override.sweep_iterator()]
    if not values:
        raise InputError(f"'{override.input_line}' has no values. Give it at least one.")
    return values


def _require_few_enough(cells: float) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"A sweep may have {MAX_CELLS:,} runs, not {cells:,.0f}. Split it up.")


def with_value(config: Config, key: str, value: Any) -> Config:
    """A copy of the config with one dotted key set; untouched branches are shared."""
    head, _, rest = key.partition(".")
    node = config.get(head)
    if rest:
        if not isinstance(node, dict | None):
            raise InputError(f"{head} is a plain value and has no key '{rest}'. Write {head}=...")
        value = with_value(node or {}, rest, value)
    elif isinstance(node, dict):
        if not isinstance(value, dict):
            raise InputError(f"{head} holds several keys. Set one, as in {head}.<key>={value}.")
        value = node | value
    return config | {head: value}


def _interpolated(config: Config) -> Config:
    if "${" not in repr(config):
        return config
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(
            f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}"
        ) from error
    return resolved
