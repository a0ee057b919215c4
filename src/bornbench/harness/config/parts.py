"""Typed configs. A part's constructor is its schema: it names the keys, types and defaults."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bornbench.digests import is_ours
from bornbench.errors import InputError, unknown
from bornbench.formats.extras import load_named
from bornbench.harness.config.inputs import files_at, leaves, named_by_text
from bornbench.harness.config.overrides import flattened
from bornbench.harness.config.sources import modules_of

TARGET = "_target_"
_REQUIRED = inspect.Parameter.empty

Config = dict[str, Any]


class MissingKeyError(InputError):
    """A key that has no default was not given."""

    def __init__(self, key: str) -> None:
        super().__init__(f"{key} is required. Add {key}=... to the command.")
        self.key = key


class InvalidValueError(InputError):
    """A value that is not of its key's type."""

    def __init__(self, key: str, value: Any, reason: str) -> None:
        super().__init__(f"{key}={value} is not valid: it {reason}.")
        self.key = key


@dataclass(frozen=True)
class Part:
    """A constructor and its checked arguments, some of which are parts themselves."""

    key: str
    target: str
    arguments: Mapping[str, Any]

    def build(self, files: list[Path] | None = None) -> Any:
        """Make the object. `files` collects the input files of it and of the parts inside it."""
        arguments = {
            name: value.build(files) if isinstance(value, Part) else value
            for name, value in self.arguments.items()
        }
        try:
            made = load(self.target)(**arguments)
        except ValueError as error:
            raise InputError(f"{self.key}: {error}") from error
        if files is not None:
            files += map(Path, made.input_files()) if hasattr(made, "input_files") else ()
            for name, value in self._undeclared(made).items():
                texts = [] if is_ours(self.target) else named_by_text(name, value)
                files += [file for path in [*_paths_in(value), *texts] for file in files_at(path)]
        return made

    def paths(self) -> list[Path]:
        """The arguments of type `Path`, here and in the parts inside."""
        return [path for part in self.family() for path in _paths_in(part.arguments)]

    def texts_that_are_paths(self) -> list[Path]:
        """The files and folders that the strings of a user's parts name."""
        users = [part.arguments for part in self.family() if not is_ours(part.target)]
        return [path for each in users for item in each.items() for path in named_by_text(*item)]

    def family(self) -> list["Part"]:
        """This part and those inside it."""
        inner = [part for part in self.arguments.values() if isinstance(part, Part)]
        return [self, *(member for part in inner for member in part.family())]

    def _undeclared(self, made: Any) -> dict[str, Any]:
        """The arguments that `input_files` does not speak for. Ours knows none of a subclass's."""
        known = set(_incidental_fields(self.target))
        if hasattr(made, "input_files"):
            base = next((each for each in type(made).__mro__ if is_ours(each.__module__)), None)
            method = getattr(base, "input_files", None)
            if is_ours(self.target) or not (base and method and type(made).input_files is method):
                return {}
            known.update(inspect.signature(base).parameters)
        return {name: value for name, value in self.arguments.items() if name not in known}


def _paths_in(value: Any) -> list[Path]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Path)]


@dataclass
class Resolver:
    """Follows a part through one config, noting what it uses and what it has no use for."""

    config: Mapping[str, Any]
    used: dict[str, Any] = field(default_factory=dict)  # by dotted key, as plain values
    incidental: set[str] = field(default_factory=set)  # used keys that cannot change a result
    defaulted: set[str] = field(default_factory=set)  # used keys that are as the constructor has
    strays: dict[str, list[str]] = field(default_factory=dict)  # unknown key -> the valid ones

    def part(self, key: str, node: Mapping[str, Any], target: str | None = None) -> Part:
        """The checked part of the node at `key`. `target` serves if the node names none."""
        if TARGET in node:
            target = self.used[f"{key}.{TARGET}"] = node[TARGET]
            modules_of(str(target))  # hashed before it is imported, so that no edit goes unseen
        if target is None:
            raise InputError(f"The config of {key} needs a line '{TARGET}: module.Class'.")
        schema = _schema(target)
        own = [name for name in schema if name in node or name not in self.config]
        for name in node.keys() - schema.keys() - {TARGET}:
            self.strays[f"{key}.{name}"] = [f"{key}.{valid}" for valid in own]
        self.incidental.update(f"{key}.{name}" for name in _incidental_fields(target))
        arguments = {}
        for name, (annotation, default) in schema.items():
            if name in own:
                if name not in node or (default is not _REQUIRED and _same(node[name], default)):
                    self.defaulted.add(f"{key}.{name}")
                read = self._deferred if name in _deferred_fields(target) else self._argument
                arguments[name] = read(f"{key}.{name}", node.get(name, default), annotation)
            else:
                arguments[name] = self._argument(name, self.config[name], annotation)
        return Part(key, target, arguments)

    def _argument(self, key: str, value: Any, annotation: Any) -> Any:
        if isinstance(value, dict) and TARGET in value:
            return self.part(key, value)
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            target = f"{annotation.__module__}.{annotation.__qualname__}"
            if isinstance(value, dict):
                return self.part(key, value, target)
        return self._value(key, value, annotation)

    def _deferred(self, key: str, value: Any, annotation: Any) -> Any:
        """The node as it is, for a part that builds it only once it runs."""
        if not isinstance(value, dict):
            return self._value(key, value, annotation)
        if TARGET in value:
            modules_of(str(value[TARGET]))
            load(str(value[TARGET]))
        return {name: self._deferred(f"{key}.{name}", each, Any) for name, each in value.items()}

    def _value(self, key: str, value: Any, annotation: Any) -> Any:
        if value is _REQUIRED or (isinstance(value, str) and value == "???"):
            for misspelt in get_close_matches(key, self.strays, 1, cutoff=0.8):
                raise unknown("key", misspelt, self.strays[misspelt])
            raise MissingKeyError(key)
        checked, self.used[key] = _checked(key, json.dumps(value, default=str), annotation)
        return checked


class _Defaults(Resolver):
    """Notes the defaults of a config that still has interpolations. Faults are left for later."""

    def part(self, key: str, node: Mapping[str, Any], target: str | None = None) -> Part:
        with suppress(InputError):
            return super().part(key, node, target)
        return Part(key, "", {})

    def _value(self, key: str, value: Any, annotation: Any) -> Any:
        with suppress(InputError):
            return super()._value(key, value, annotation)


def with_defaults(config: Config, formulas: str) -> tuple[Config, set[str]]:
    """The config with its constructors' defaults, and those of its keys that they do not take.

    Loading a part takes time, so a group that the experiment has no use for is left as it is,
    unless it has a `${...}` or the text `formulas` names it.
    """
    resolver = _Defaults(config)
    for key, node in config.items():
        wanted = key == "experiment" or str(key) in formulas or "${" in repr(node)
        if wanted and isinstance(node, dict) and TARGET in node:
            resolver.part(key, node)
    given = flattened(config)
    for key, value in resolver.used.items():
        if key not in given and not any(other.startswith(f"{key}.") for other in given):
            config = with_value(config, key, value)
    return config, set(resolver.strays)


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


def _same(value: Any, default: Any) -> bool:
    return isinstance(default, str | int | float | None) and value == default


@cache
def load(target: str) -> Callable[..., Any]:
    """The class or function that a `_target_` names."""
    return load_named(
        target, f"Correct the {TARGET} or the file, and name the file's folder with --config-dir."
    )


@cache
def _schema(target: str) -> dict[str, tuple[Any, Any]]:
    """The (annotation, default) of each keyword that a constructor takes."""
    constructor = load(target)
    factories = {}
    if dataclasses.is_dataclass(constructor):
        hints = get_type_hints(constructor)
        factories = {
            each.name: each.default_factory()
            for each in dataclasses.fields(constructor)
            if each.default_factory is not dataclasses.MISSING
        }
    else:
        hints = get_type_hints(
            constructor.__init__ if inspect.isclass(constructor) else constructor
        )
    schema = {}
    for name, parameter in inspect.signature(constructor).parameters.items():
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            default = factories.get(name, parameter.default)
            if dataclasses.is_dataclass(default) and not isinstance(default, type):
                kind, wanted = type(default), hints.get(name)
                default = dataclasses.asdict(default)
                if isinstance(wanted, type) and kind is not wanted:  # a group that a config lacks
                    default[TARGET] = f"{kind.__module__}.{kind.__qualname__}"
            schema[name] = hints.get(name, Any), default
    return schema


@cache
def _incidental_fields(target: str) -> list[str]:
    return [each.name for each in _fields(target) if not each.metadata.get("identity", True)]


@cache
def _deferred_fields(target: str) -> list[str]:
    return [each.name for each in _fields(target) if each.metadata.get("deferred")]


def _fields(target: str) -> tuple[dataclasses.Field[Any], ...]:
    constructor = load(target)
    return dataclasses.fields(constructor) if dataclasses.is_dataclass(constructor) else ()


@cache
def _checked(key: str, encoded: str, annotation: Any) -> tuple[Any, Any]:
    """The value as its annotation wants it, and in the one plain form that is logged and hashed."""
    value = json.loads(encoded)
    if get_origin(annotation) in (tuple, list) and not isinstance(value, list):
        value = [value]
    adapter = _adapter(annotation)
    try:
        checked = adapter.validate_python(value)
    except ValidationError as error:
        reasons = "; or ".join(
            "should be a path"
            if each["type"] == "path_type"
            else each["msg"].removeprefix("Input ")
            for each in error.errors()
        )
        raise InvalidValueError(key, value, reasons) from error
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise InvalidValueError(key, encoded, "should be a number")
    return checked, adapter.dump_python(checked, mode="json")


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    settings = ConfigDict(
        allow_inf_nan=False, arbitrary_types_allowed=True, coerce_numbers_to_str=True
    )
    return TypeAdapter(annotation, config=settings)
