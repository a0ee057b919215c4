"""The modules that a part can import, and a hash of each that ignores comments and docstrings."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from bornbench.cache import cache_folder
from bornbench.digests import is_ours
from bornbench.errors import InputError
from bornbench.harness.config.catalogue import PACKAGE
from bornbench.harness.output import save

_ALL = "*"  # ends a name that stands for all that a package exports
_BELOW = "**"  # ends a name that stands for every module in a package


class EditedError(InputError):
    """The code on disk is no longer the code that the runs are filed under."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} changed during the sweep. Run the command again.")


@dataclass(frozen=True)
class Module:
    """A source file as it was when this process first read it."""

    name: str  # as in bornbench/samplers/gibbs.py
    file: Path
    content: str  # the hash of its bytes
    code: str  # the hash of its syntax tree; empty if it does nothing but export names
    imports: Sequence[str]  # dotted names, lazy imports included
    exports: dict[str, str]  # the dotted name behind each name that it only passes on

    @property
    def is_users(self) -> bool:
        return not is_ours(self.name)


def is_installed(path: Path) -> bool:
    """Whether the path lies in this Python's own installation."""
    return any(map(path.is_relative_to, (sys.prefix, sys.base_prefix)))


@cache
def modules_of(target: str) -> tuple[Module, ...]:
    """The module of a `_target_` and all that it can import, but for installed libraries.

    From now on this process refuses to import one of them whose code has changed since.
    """
    if _Guard not in sys.meta_path:
        sys.meta_path.insert(0, _Guard)
    start = target.replace(":", ".")
    found: dict[str, Module] = {}
    pending, seen = [start], set()
    while pending:
        if (dotted := pending.pop()) in seen:
            continue
        seen.add(dotted)
        top = dotted.partition(".")[0]
        if top != start.partition(".")[0] and _is_library(top):
            continue
        for module, wanted in _along(dotted):
            found[module.name] = module
            pending += module.imports
            pending += [home for name, home in module.exports.items() if wanted in (name, _ALL)]
    return tuple(found[name] for name in sorted(found))


def module_named(dotted: str) -> Module:
    """That module alone, without what it imports."""
    return list(_along(dotted))[-1][0]


def forget() -> None:
    """For a process that imports none of the modules itself, and starts others that do."""
    modules_of.cache_clear()
    _locate.cache_clear()
    _first_read.clear()


_first_read: dict[str, Module] = {}  # by dotted name


class _Guard:
    """Python reads a lazily imported module long after its hash was taken."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if (known := _first_read.get(name)) and (spec := PathFinder.find_spec(name, path)):
            same_file = spec.origin and Path(spec.origin) == known.file
            if same_file and _read(name, known.file).code != known.code:
                raise EditedError(known.name)


def _along(dotted: str) -> Iterator[tuple[Module, str]]:
    """Each module that importing this name runs, with the name that is taken from it."""
    names = dotted.split(".")
    for depth in range(1, len(names) + 1):
        name, wanted = ".".join(names[:depth]), [*names, _ALL][depth]
        file, folders = _locate(name)
        if file:
            if name not in _first_read or _first_read[name].file != file:
                _first_read[name] = _read(name, file)
            yield _first_read[name], wanted
        for folder in folders if wanted == _BELOW else ():
            for inner in folder.rglob("*.py"):
                parts = inner.relative_to(folder).with_suffix("").parts
                yield from _along(".".join([name, *parts]).removesuffix(".__init__"))
        if not folders:
            return


@cache
def _locate(name: str) -> tuple[Path | None, list[Path]]:
    """A module's source and, if it is a package, its folders. Nothing is imported."""
    package, _, last = name.rpartition(".")
    if name == "bornbench":
        return PACKAGE / "__init__.py", [PACKAGE]
    if package:
        places = [folder / last for folder in _locate(package)[1]]
        for place in places:
            if (place / "__init__.py").is_file():
                return place / "__init__.py", [place]
            if place.with_suffix(".py").is_file():
                return place.with_suffix(".py"), []
        return None, list(filter(Path.is_dir, places))
    with suppress(ImportError, ValueError):
        if spec := find_spec(name):
            file = Path(spec.origin) if spec.origin and spec.has_location else None
            return file, list(map(Path, spec.submodule_search_locations or ()))
    return None, []


def _is_library(top: str) -> bool:
    if is_ours(top):
        return False
    file, folders = _locate(top)
    places = [file] if file else folders
    return all(is_installed(place) or "site-packages" in place.parts for place in places)


def _read(name: str, file: Path) -> Module:
    """Parsing takes longer than a small run, so what it finds is kept in the user's cache."""
    source, is_package = file.read_bytes(), file.name == "__init__.py"
    shown = name.replace(".", "/") + ("/__init__.py" if is_package else file.suffix)
    content = _hash(source)
    entry = cache_folder() / "sources" / _hash(f"{_parser()} {shown} {content}".encode())
    with suppress(OSError, ValueError, TypeError):
        return Module(shown, file, content, *json.loads(entry.read_bytes()))
    try:
        found = _parse(source, name if is_package else name.rpartition(".")[0], is_package)
    except (SyntaxError, ValueError):  # an extension module, or an error that its import reports
        found = content, [], {}
    with suppress(OSError):
        save(entry, json.dumps(found).encode())
    return Module(shown, file, content, *found)


@cache
def _parser() -> str:
    return _hash(sys.version.encode() + Path(__file__).read_bytes())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse(source: bytes, package: str, is_package: bool) -> tuple[str, list[str], dict[str, str]]:
    """The `code`, `imports` and `exports` of a module."""
    tree, exports = ast.parse(source), {}
    # A user's package may import a module for what that does. Ours only gather names.
    if is_package and is_ours(package):
        exports = _take_exports(tree, package)
    tree = _Inert().visit(tree)
    imports = {name for node in ast.walk(tree) for name in _imported(node, package)}
    return _hash(ast.dump(tree).encode()) if tree.body else "", sorted(imports), exports


def _take_exports(tree: ast.Module, package: str) -> dict[str, str]:
    """Remove `__all__`, and the imports of names that the package's own code does not use."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    exports = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias, home in zip(list(node.names), list(_imported(node, package)), strict=False):
                if alias.name not in {*used, _ALL} and not alias.asname:
                    exports[alias.name] = home
                    node.names.remove(alias)
    tree.body = [
        node
        for node in tree.body
        if not (isinstance(node, ast.ImportFrom) and not node.names)
        and not (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__")
    ]
    return exports


class _Inert(ast.NodeTransformer):
    """Removes what does nothing when it is run: docstrings, and imports for type checkers."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        name = getattr(node.test, "id", None) or getattr(node.test, "attr", None)
        return node.orelse if name == "TYPE_CHECKING" else node


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    with suppress(ImportError):  # a relative import with no package to be relative to
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args:
            called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            if called in ("import_module", "__import__") and (name := _spelt(node.args[0])):
                yield resolve_name(name, package)


def _spelt(name: ast.expr) -> str:
    """A literal name, or else every module that one like f"models.{kind}" could be."""
    if isinstance(name, ast.Constant):
        return str(name.value)
    start = name.values[0] if isinstance(name, ast.JoinedStr) and name.values else None
    start = name.left if isinstance(name, ast.BinOp) else start
    package, dot, _ = str(getattr(start, "value", "")).rpartition(".")
    return f"{package}.{_BELOW}" if dot and isinstance(start, ast.Constant) else ""
