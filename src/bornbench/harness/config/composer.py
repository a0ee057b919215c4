"""From a command line to one config for each cell of the sweep."""

import copy
import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bornbench.errors import InputError, unknown
from bornbench.harness.config import hydra_settings
from bornbench.harness.config.axes import FILE_KEYS, Axes, axes_of, paired, points_of
from bornbench.harness.config.catalogue import SWEEPS
from bornbench.harness.config.hydra_settings import PARAMS, is_hydra_override, under
from bornbench.harness.config.interpolation import Interpolator
from bornbench.harness.config.launcher import GROUP, chosen_launcher
from bornbench.harness.config.loader import Composition, Loader
from bornbench.harness.config.overrides import (
    as_overrides,
    changes,
    files_named,
    flattened,
    key_of,
    parse,
    require_few_enough,
    values_of,
    written,
)
from bornbench.harness.config.parts import Config, with_value
from bornbench.harness.config.search_request import SEARCH, take_search
from bornbench.harness.config.search_settings import DEFAULT_SETTINGS

DEFINING_KEYS = {"graph.family"}  # a run would be filed under one family and made from another
CASES = "cases"
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
_EXTEND = "To extend the shipped config, start its defaults list with '- config'."


@dataclass(frozen=True)
class Cell:
    """One point of the grid: the choice in each group, and the config with overrides applied."""

    choices: Mapping[str, Any]
    config: Config
    undated: Mapping[str, str] = field(default_factory=dict)  # see `Interpolator.undated`


class Grid:
    """The product of a command's axes and those of its named sweep, for each of its cases.

    Composing is slow, so it is done once for each mix of group choices, and plain values are then
    laid over the result.

    Args:
        overrides: The command's `key=value` words.
        config_dirs: The folders of `--config-dir`, as absolute paths.
        config_name: `--config-name`.
        config_path: The folder of `--config-path`, as an absolute path.
        multirun: Whether `-m` was given. A named sweep or a search implies it.

    Attributes:
        name: Of the named sweep or the user's primary config, if there is one.
        keys: Those that the command and the sweep's axes set; `swept` have several values.
        file_keys: Those that the sweep's file or the user's primary config sets in its body.
        known_keys: The top-level keys that there would be without those two files.
        folder: `hydra.run.dir` or `hydra.sweep.dir`, whichever applies, if it is set.
    """

    def __init__(
        self,
        overrides: Sequence[str],
        config_dirs: Sequence[Path] = (),
        config_name: str | None = None,
        config_path: Path | None = None,
        multirun: bool = False,
    ) -> None:
        self._loader = loader = Loader(config_dirs, config_name, config_path)
        self._groups, self._overrides = loader.groups, overrides
        self._interpolator = Interpolator()
        self._added: set[str] = set()
        self.name = None if loader.name == "config" else Path(loader.name).name
        if naming := [text for text in overrides if key_of(text) == SWEEPS]:
            self._name_sweep(naming)
        self._head = loader.compose({}) if loader.is_customised else Composition({}, {}, {}, {})
        self.known_keys: list[str] = []
        self.file_keys = self._checked_file_keys() if loader.is_customised else []

        rest = [text for text in overrides if text not in naming and not is_hydra_override(text)]
        declared = as_overrides(f"hydra.{PARAMS}", under(PARAMS, self._head.hydra))
        self.search, declared, rest = take_search(
            self._head.config.get(SEARCH), declared, rest, self._groups
        )
        if self.search:
            self._added.update(key for key, each in self.search.space.items() if each.is_add())
            for key in self.search.space.keys() & self._groups.keys():
                self._parse([str(self.search.space[key].input_line)])
        typed = self._parse(rest)
        shared, *cases = map(self._parse, [declared, *_cases(self._head.config.get(CASES))])
        self._set_blocks([shared | case for case in self._chosen(cases, typed)])
        self.typed_keys = list(typed)
        self._configure(multirun, implied=bool(naming or self.search))

    def at(self, *points: Mapping[str, Any]) -> Self:
        """The same grid at each of these settings."""
        return self._with([block | axes_of(each) for each in points for block in self.blocks])

    def overridden(self, overrides: Sequence[str]) -> Self:
        """The same grid with further overrides."""
        edit = self._parse(overrides)
        return self._with([block | edit for block in self.blocks])

    def points(self) -> Iterator[dict[str, Any]]:
        """The settings of each cell."""
        return itertools.chain.from_iterable(map(points_of, self.blocks))

    def only(self, points: Sequence[Mapping[str, Any]]) -> Self:
        """The same files and options, with these settings in place of the command's."""
        return self._with(list(map(axes_of, points)))

    def formula(self, key: str) -> str | None:
        """The `${...}` that the named sweep gives for a key."""
        value = flattened(self._head.config).get(key)
        return value if isinstance(value, str) and "${" in value else None

    def formulas(self) -> str:
        """The text of the files and the command, in which to look for a `${...}`."""
        return repr([self._loader.composed(), self._overrides])

    def hydra_config(self, resolve: bool) -> Config:
        """The node `hydra`, as `--cfg hydra` prints it."""
        composition, config = self._laid_over(self._first_point())
        node = self._hydra(composition)
        if resolve:  # but for the axes and the jobs' overrides, which each run resolves
            wanted = {key: node[key] for key in ("run", "sweep", "launcher", "job", "runtime")}
            wanted["overrides"] = {"hydra": node["overrides"]["hydra"]}
            found = self._interpolator.resolved({"hydra": wanted}, config, node)["hydra"]
            node |= found | {"overrides": node["overrides"] | found["overrides"]}
        defaults = self.launcher.defaults if self.launcher else {}
        # A default with a formula is for Hydra's own way of launching.
        plain = {key: None if "${" in str(value) else value for key, value in defaults.items()}
        return node | {"launcher": plain | node["launcher"]}

    def show_info(self, topic: str) -> None:
        """Print Hydra's `--info` for the first cell."""
        point = self._first_point()
        choices = {group: point.pop(group) for group in self._groups if group in point}
        overrides = [f"++{key}={written(value)}" for key, value in point.items()]
        overrides += [f"{GROUP}={self.launcher.name}"] if self.launcher else []
        self._loader.show_info(topic, choices, overrides)

    def __len__(self) -> int:
        return sum(math.prod(len(b[keys[0]]) for keys in paired(b)) for b in self.blocks)

    def __iter__(self) -> Iterator[Cell]:
        for point in self.points():
            composition, config = self._laid_over(point)
            if "${" not in repr(config):
                yield Cell(composition.choices, config)
                continue
            hydra = self._hydra(composition)
            resolved = self._interpolator.resolved(config, config, hydra)
            undated = self._interpolator.undated(config, hydra, resolved)
            yield Cell(composition.choices, resolved, undated)

    def _first_point(self) -> dict[str, Any]:
        return {key: values[0] for key, values in self.blocks[0].items()}

    def _laid_over(self, point: dict[str, Any]) -> tuple[Composition, Config]:
        choices = {group: point.pop(group) for group in self._groups if group in point}
        composition = self._loader.compose(choices)
        if under(PARAMS, composition.hydra) != under(PARAMS, self._head.hydra):
            raise InputError(f"hydra.{PARAMS} belongs in a sweep's file, not in a choice's.")
        config = {key: value for key, value in composition.config.items() if key != CASES}
        if self.search:
            config[SEARCH] = DEFAULT_SETTINGS | self.search.settings
        for key, value in point.items():
            top = key.partition(".")[0]
            if top == SEARCH:
                raise InputError("Write search.KEY=VALUE in the command, or a file's node search.")
            if top not in config and key not in self._added:
                raise unknown("key", top, [*config, SWEEPS, SEARCH])
            config = _set(config, key, value)
        if "experiment" not in config:
            raise InputError(f"{self._loader.name}.yaml has no experiment. {_EXTEND}")
        return composition, config

    def _hydra(self, composition: Composition) -> Config:
        return hydra_settings.hydra_node(composition.runtime, self._settings, self._overrides)

    def _configure(self, multirun: bool, implied: bool) -> None:
        """Settle what holds for the whole command. Its interpolations read the first cell."""
        composition, config = self._laid_over(self._first_point())
        self.known_keys = self.known_keys or list(composition.config)
        _limit_threads(config)
        typed = hydra_settings.typed_settings(list(filter(is_hydra_override, self._overrides)))
        declared, named = composition.hydra, composition.choices.get(GROUP)
        if (launcher := typed.pop(GROUP, named)) != named and named:
            declared = {k: v for k, v in declared.items() if not k.startswith("launcher.")}
        names = {"job.name": self.name or "bornbench", "job.config_name": self._loader.name}
        self._settings = names | dict(declared) | typed
        node = self._hydra(composition)
        multirun = multirun or self._settings.get("mode") == "MULTIRUN"
        self.multirun = multirun or implied
        # Without -m, a named sweep or a search may be thought of as either.
        mode = "sweep" if multirun or (implied and node["sweep"]["dir"] is not None) else "run"
        wanted = {"hydra": {"launcher": node["launcher"], mode: {"dir": node[mode]["dir"]}}}
        if self.search:
            wanted[SEARCH] = self.search.settings
        found = self._interpolator.resolved(wanted, config, node)
        if self.search:
            self.search = replace(self.search, settings=found[SEARCH])
        self.launcher = chosen_launcher(launcher, found["hydra"]["launcher"])
        self.folder = hydra_settings.output_folder(f"hydra.{mode}.dir", found["hydra"][mode]["dir"])
        self._settings[f"runtime.choices.{GROUP}"] = launcher
        if self.folder:
            start = "" if self.folder.is_absolute() else "${hydra.runtime.cwd}/"
            self._settings["runtime.output_dir"] = f"{start}${{hydra.{mode}.dir}}"
        idle = typed.keys() & {"run.dir", "sweep.dir", "sweep.subdir"} - {f"{mode}.dir"}
        self.idle_keys = [f"hydra.{key}" for key in sorted(idle)]

    def _checked_file_keys(self) -> list[str]:
        """What the user's files change must pass the checks that a typed override does."""
        config, shipped = self._head.config, self._loader.without_customisation(self._head)
        if isinstance(config.get(SWEEPS), dict):
            raise InputError(f"Start the sweep {self.name} with the line '# @package _global_'.")
        self.known_keys = list(shipped)
        own_groups = self._groups.keys() - shipped.keys()
        body = {k: v for k, v in config.items() if k not in (SEARCH, CASES, *own_groups)}
        changed = changes(shipped, body)
        for key, value in changed.items():
            _set(shipped, key, value)
        return list(changed)

    def _with(self, blocks: list[Axes]) -> Self:
        other = copy.copy(self)
        other._set_blocks(blocks)
        return other

    def _set_blocks(self, blocks: list[Axes]) -> None:
        self.blocks = blocks
        require_few_enough(self.__len__())  # len() would overflow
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
            self.name = file.stem
            self._loader.use_sweep(file)
            return
        names = [name for text in naming for name in self._choices(SWEEPS, parse(text))]
        if len(names) > 1:
            raise InputError("Name one sweep at a time.")
        self.name = str(names[0])
        self._loader.use_sweep(self.name)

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
            files = files_named(value) if key.endswith(FILE_KEYS) else []
            # Hydra's grammar has no room for the commas, brackets and accents of file names.
            override = parse(f"{key}=file" if files else text)
            key = override.key_or_group
            if override.is_delete() or override.package:
                raise InputError(
                    f"'{text}' is not supported. Write key=value or key=a,b; --help lists the keys."
                )
            if is_hydra_override(key) or key == SWEEPS:
                raise InputError(f"{key} applies to the whole sweep, so it is no axis or case.")
            if override.is_add() or override.is_force_add():
                self._added.add(key)
            if key in axes:
                raise InputError(f"{key} is given twice. Give it once; sweep it as {key}=a,b.")
            is_group = key in self._groups
            axes[key] = files or (self._choices(key, override) if is_group else values_of(override))
        return axes

    def _choices(self, group: str, override: Override) -> list[Any]:
        values = values_of(override, list(self._groups[group]))
        for value in values:
            if str(value) not in self._groups[group]:
                raise unknown(group.removesuffix("s"), str(value), self._groups[group])
        return values


def _set(config: Config, key: str, value: Any) -> Config:
    if key in DEFINING_KEYS:
        raise InputError(f"{key} is set by the choice. Write {key.partition('.')[0]}=... instead.")
    return with_value(config, key, value)


def _cases(node: Any) -> list[list[str]]:
    cases: Any = [] if node is None else node
    lists = isinstance(cases, list) and all(isinstance(case, list) for case in cases)
    if not (lists and all(isinstance(text, str) for case in cases for text in case)):
        raise InputError('Write cases as lists of overrides: [[a=1], [a=2, "b=3,4"]].')
    return cases


def _limit_threads(config: Config) -> None:
    """Numerical libraries read these once, and the parts are about to import them."""
    threads = config["threads"]
    try:
        threads = OmegaConf.create(config).threads if "${" in str(threads) else threads
    except OmegaConfBaseException as error:
        raise InputError(
            "Cannot resolve threads: it may refer only to keys that are set."
        ) from error
    with suppress(TypeError, ValueError, OverflowError):  # the plan refuses it
        count = str(max(1, int(threads)))
        os.environ.update({f"{name}_NUM_THREADS": count for name in _THREAD_VARIABLES})
