import pkgutil
import re
import subprocess
import sys
from functools import partial

import pytest

from learnscape.runs import cli, commands


def test_internal_value_error_is_not_reported_as_bad_input(monkeypatch):
    monkeypatch.setattr(cli, "build_cli", partial(max, key=float))  # a test's function would be a user's code
    with pytest.raises(ValueError, match="could not convert"):
        cli.main(["transmit"])


def test_remedy_names_a_command_line_option(run_cli, tmp_path):
    table_path = tmp_path / "chains.csv"
    table_path.write_text("state\né\n", encoding="utf-8")
    result = run_cli("markov", table_path, "--encoding", "ascii")
    assert result.exit_code == 2
    assert result.stderr.endswith("Name the right one with --encoding.\n")


def test_building_the_command_line_imports_no_numerical_library():
    script = "import sys; from learnscape.runs import cli; cli.build_cli(); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_help_lists_every_command_module(run_cli):
    listed_names = re.findall(r"^  (\w+)  ", run_cli("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    assert sorted(listed_names) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
