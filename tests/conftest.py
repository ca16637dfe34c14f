import json
import signal
from typing import NamedTuple

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def default_sigint_handler():
    """Make SIGINT raise KeyboardInterrupt. A shell's background job ignores it, and so would its children."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture
def run_cli(capsys):
    """A function that runs the command line in this process."""
    from learnscape.runs.cli import main

    def run_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_command


@pytest.fixture
def mock_server():
    """A chat-completions server on loopback. By default it replies with the prompt and the seed."""
    from mock_server import MockServer

    with MockServer() as server:
        yield server
