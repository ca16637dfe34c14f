"""The rules on imports that import-linter does not check."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE_PATHS = {
    ".".join(["learnscape", *path.relative_to(ROOT).with_suffix("").parts]): path
    for package in ("agents", "worlds", "analysis", "viz", "runs")
    for path in sorted((ROOT / package).rglob("*.py"))
}


def list_imports(path):
    """Return (module, name) for each name that the file imports from learnscape, lazily or not."""
    return [
        (node.module, alias.name)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("learnscape")
        for alias in node.names
    ]


def test_modules_have_no_import_cycle():
    dependencies = {
        importer: {target for module, name in list_imports(path) for target in (module, f"{module}.{name}")}
        for importer, path in SOURCE_PATHS.items()
    }
    try:
        graphlib.TopologicalSorter(dependencies).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" → ".join(error.args[1]))


def test_no_module_imports_a_private_name():
    private_imports = [
        f"{importer}: {module}.{name}"
        for importer, path in SOURCE_PATHS.items()
        for module, name in list_imports(path)
        if name.startswith("_")
    ]
    assert private_imports == []
