import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from learnscape.agents import InputError
from learnscape.agents.tasks.language_models.calls import forbid_calls


def test_cache_of_format_1_answers_its_run(create_world, tmp_path):
    shutil.copy(Path(__file__).with_name("calls_1.sqlite"), tmp_path / "calls.sqlite")
    with forbid_calls():
        world = create_world({"base_url": "http://127.0.0.1:1/v1", "prompt": "Retell: {input}"}, size=2).run(1)
    assert world.hypotheses.tolist() == ["первый", "second"]


@pytest.mark.parametrize(
    ("options", "is_cached"),
    [
        ({"concurrency": 1, "timeout": 5, "refusal_pattern": ""}, True),
        ({"temperature": 0.5}, False),
        ({"max_tokens": 5}, False),
        ({"system_prompt": "Be brief."}, False),
        ({"prompt": "Retell: {input}"}, False),
        ({"request_options": {"top_p": 0.5}}, False),
    ],
)
def test_reply_is_reused_only_for_the_same_request(create_world, mock_server, options, is_cached):
    create_world().run(1)
    create_world(options).run(1)
    assert len(mock_server.bodies) == (1 if is_cached else 2)


def test_default_cache_is_in_the_user_cache_directory(create_world, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    create_world({"cache_path": None}).run(1)
    assert (tmp_path / "learnscape" / "calls.sqlite").exists()


@pytest.mark.parametrize(
    ("statement", "message"),
    [(None, "not a database"), ("PRAGMA application_id = 0", "another program"), ("PRAGMA user_version = 2", "later")],
)
def test_other_file_is_refused_unchanged_before_any_call(create_world, mock_server, tmp_path, statement, message):
    path = tmp_path / "calls.sqlite"
    if statement is None:
        path.write_text("chain,generation\n" * 100)
    else:
        shutil.copy(Path(__file__).with_name("calls_1.sqlite"), path)
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    content = path.read_bytes()
    with pytest.raises(InputError, match=message):
        create_world().run(1)
    assert (path.read_bytes(), mock_server.bodies) == (content, [])
