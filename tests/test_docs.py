"""The examples in the manual and in docstrings."""

import doctest
import importlib
import pkgutil
import re

import matplotlib.pyplot as plt
import pytest
from page_examples import EXAMPLE_PATTERN, PAGES, run_examples

PACKAGES = [importlib.import_module(f"learnscape.{name}") for name in ("agents", "worlds", "analysis", "viz", "runs")]
NUMBER_PATTERN = re.compile(r"-?\d[\d.,]*(e[-+]?\d+)?")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty directory. The registries are restored afterwards."""
    from learnscape.agents import TASKS
    from learnscape.agents.functions import FUNCTIONS
    from learnscape.worlds import TOPOLOGIES

    monkeypatch.chdir(tmp_path)
    snapshots = [(registry, dict(registry)) for registry in (TASKS, TOPOLOGIES, FUNCTIONS)]
    yield tmp_path
    for registry, entries in snapshots:
        registry.clear()
        registry.update(entries)
    plt.close("all")


def mask_numbers(text):
    """Numbers, and so the widths of columns, can differ between versions of the dependencies."""
    return NUMBER_PATTERN.sub("#", text).split()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE_PATTERN.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_on_a_page_print_its_output(page, working_directory):
    assert mask_numbers(run_examples(page)) == mask_numbers(page.read_text()), f"Run docs/page_examples.py {page}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", EXAMPLE_PATTERN.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_exports_exist_and_doctests_pass(package):
    for module_info in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        assert doctest.testmod(importlib.import_module(module_info.name)).failed == 0
    modules = [name for name in package.__all__ if type(getattr(package, name)) is type(package)]
    assert modules in ([], ["catalogue"])
