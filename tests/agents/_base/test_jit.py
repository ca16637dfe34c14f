import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGE_NAMES = ("agents", "worlds", "analysis", "viz", "runs")
SOURCE_FILES = [path for name in PACKAGE_NAMES for path in (ROOT / name).rglob("*.py")]

#: Compiles a user's kernel, which shares numba's own subroutines with ours, and then prints the errors of some fits.
FIT_AFTER_USER_KERNEL_SCRIPT = """
import sys, numba, numpy as np
from learnscape.agents import Formula
from learnscape.agents.formulas.evaluation import DataWindows, fit_programs
from learnscape.agents.formulas.programs import encode_programs

numba.njit(fastmath=sys.argv[1] == "True", error_model="numpy")(lambda x: max(abs(x), x ** 2))(1.5)
data = np.random.default_rng(0).normal(size=(2, 300))
programs = encode_programs([Formula.parse("sin(x)").nodes], ["x"])
fits = fit_programs(programs, np.zeros(100, np.intp), np.arange(100), DataWindows(data[:1], data[1], 200, True))
print(np.array(fits).tolist())
"""
#: Uses a kernel, a compiled C function and matplotlib.
READ_ONLY_SCRIPT = """
import sys
from learnscape import agents
from learnscape.runs.cli import main

print(agents.__file__, agents.Formula.parse("x + 1")({"x": [1.0]}))
main(["markov", sys.argv[1], "--out", "result"])
"""
#: Root ignores permissions. This runs a command as nobody, who may still read an interpreter in root's home directory.
AS_NOBODY = [
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]


def iterate_syntax_nodes():
    for path in SOURCE_FILES:
        for node in ast.walk(ast.parse(path.read_text())):
            yield path, node


def is_kernel(node):
    return isinstance(node, ast.FunctionDef) and any("jit_" in ast.unparse(item) for item in node.decorator_list)


def test_only_the_jit_module_sets_fastmath_or_cache():
    paths = {
        path.relative_to(ROOT).as_posix()
        for path, node in iterate_syntax_nodes()
        if (isinstance(node, ast.keyword) and (node.arg == "fastmath" or ast.unparse(node) == "cache=True"))
        or (isinstance(node, ast.Constant) and node.value == "fastmath")
    }
    assert paths == {"agents/_base/jit.py"}


def test_no_kernel_has_an_integer_power():
    """Write x * x. The subroutine for x ** 2 has the flags of the first kernel to use it, which may be a user's."""
    locations = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path, kernel in iterate_syntax_nodes()
        if is_kernel(kernel)
        for node in ast.walk(kernel)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow) and ast.unparse(node.right).isdigit()
    ]
    assert locations == []


def test_fits_do_not_depend_on_what_was_compiled_first(tmp_path):
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", FIT_AFTER_USER_KERNEL_SCRIPT, fastmath],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / fastmath)},
        )
        for fastmath in ("True", "False")
    ]
    assert outputs[0] == outputs[1]
    assert list(tmp_path.rglob("evaluation.*.nbi"))


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions")
def test_read_only_installation_runs_without_a_writable_home_directory(tmp_path):
    installation = tmp_path / "installation"
    for name in PACKAGE_NAMES:
        shutil.copytree(ROOT / name, installation / "learnscape" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (installation, *installation.rglob("*")):
        path.chmod(0o555)
    tmp_path.chmod(0o777)
    result = subprocess.run(
        [
            *(AS_NOBODY if os.geteuid() == 0 else []),
            sys.executable,
            "-c",
            READ_ONLY_SCRIPT,
            ROOT / "examples/weather.csv",
        ],
        env={"PATH": os.environ["PATH"], "HOME": str(installation), "PYTHONPATH": str(installation)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"{installation}/learnscape/agents/__init__.py [2.]")
    assert list(tmp_path.glob("result/*.png"))
    assert not list(installation.rglob("*.nbi"))
