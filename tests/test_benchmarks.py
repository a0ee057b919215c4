"""The benchmarks are too slow to run here, but what they import from us must exist."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

SCRIPTS = {
    path.stem: ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).parents[1].glob("benchmarks/*.py"))
}


def defined_in(script):
    stored = (node for node in ast.walk(script) if isinstance(node, ast.Name))
    names = {node.id for node in stored if isinstance(node.ctx, ast.Store)}
    return names | {getattr(node, "name", None) for node in script.body}


@pytest.mark.parametrize("name", SCRIPTS)
def test_its_imports_exist(name):
    for node in ast.walk(SCRIPTS[name]):
        if isinstance(node, ast.ImportFrom):
            wanted = {alias.name for alias in node.names}
            if node.module in SCRIPTS:
                assert wanted <= defined_in(SCRIPTS[node.module])
            elif node.module.startswith("bornbench"):
                module = import_module(node.module)
                for each in wanted:
                    assert hasattr(module, each) or import_module(f"{node.module}.{each}")
