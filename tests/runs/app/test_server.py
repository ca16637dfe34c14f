import socket
from importlib.metadata import PackageNotFoundError

from learnscape.runs.app import server


def test_without_the_extra_the_command_says_how_to_install_it(run_cli, monkeypatch):
    def raise_not_found(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(server, "version", raise_not_found)
    exit_code, _, error = run_cli("app")
    assert exit_code == 2 and 'pip install ".[app]"' in error


def test_occupied_port_and_missing_page_are_refused(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        exit_code, _, error = run_cli("app", "--port", listener.getsockname()[1])
    assert exit_code == 2 and "Choose another --port" in error
    exit_code, _, error = run_cli("app", "nowhere.py")
    assert exit_code == 2 and "nowhere.py" in error


def test_missing_game_is_refused_before_the_server_starts(run_cli):
    exit_code, _, error = run_cli("app", "--game", "nowhere.py:Game")
    assert exit_code == 2 and "nowhere.py" in error
