"""pyproject.toml, checked against the source."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
SOURCE_DIRECTORIES = [ROOT / name for name in PYPROJECT["tool"]["setuptools"]["package-dir"].values()]
SOURCE_FILES = [path for directory in SOURCE_DIRECTORIES for path in directory.rglob("*.py")]
USER_EXTRAS = sorted(EXTRAS.keys() - {"dev", "docs", "bench"})


def parse_requirements(extras):
    texts = PYPROJECT["project"]["dependencies"] + [text for extra in extras for text in EXTRAS[extra]]
    return [Requirement(text) for text in texts]


def find_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def find_undeclared_imports(paths, extras, local_modules=()):
    declared_names = {canonicalize_name(requirement.name) for requirement in parse_requirements(extras)}
    distributions = packages_distributions()
    ignored_modules = {"learnscape", *sys.stdlib_module_names, *local_modules}
    return {
        module: str(path.relative_to(ROOT))
        for path in paths
        for module in set(find_imported_modules(path)) - ignored_modules
        if declared_names.isdisjoint(map(canonicalize_name, [module, *distributions.get(module, [])]))
    }


def test_every_import_of_the_source_is_declared():
    assert find_undeclared_imports(SOURCE_FILES, USER_EXTRAS) == {}


def test_every_import_of_the_tests_is_declared():
    test_files = list(ROOT.glob("tests/**/*.py"))
    local_modules = [path.stem for path in (*test_files, *ROOT.glob("benchmarks/*.py"), *ROOT.glob("docs/*.py"))]
    assert find_undeclared_imports(test_files, [*USER_EXTRAS, "dev"], local_modules) == {}


def test_every_requirement_has_a_lowest_version():
    unbounded_names = [
        requirement.name
        for requirement in parse_requirements(USER_EXTRAS)
        if not any(specifier.operator in (">=", "==") for specifier in requirement.specifier)
    ]
    assert unbounded_names == []


def test_packages_are_discovered_and_not_listed():
    assert "packages" not in PYPROJECT["tool"]["setuptools"]
    assert {path.parent for path in SOURCE_FILES if not path.with_name("__init__.py").exists()} == set()
    assert set(SOURCE_DIRECTORIES) == {path.parent for path in ROOT.glob("*/__init__.py")}
