import logging
import pickle
import threading
import traceback

import pytest
from mock_server import MockServer, append_seed, build_completion, build_error

from learnscape.agents import InputError, LanguageModelError, LanguageModelTask

KEY = "sk-test-0123456789"


def test_request_follows_the_protocol(create_world, mock_server):
    options = {"system_prompt": "Be brief.", "temperature": 0.5, "request_options": {"top_p": 0.9, "seed": None}}
    mock_server.build_response = lambda body: build_completion("{input} {0} }{")
    create_world({"prompt": 'As {"a": 1}: {input}', "max_tokens": 7, **options}).run(2)
    assert mock_server.bodies[1] == {
        "model": "mock",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": 'As {"a": 1}: {input} {0} }{'},
        ],
        **{"temperature": 0.5, "max_tokens": 7, "top_p": 0.9},
    }


def test_rate_limits_errors_and_stalls_are_retried(create_world, mock_server):
    release = threading.Event()

    def build_response(body):
        attempt = len(mock_server.bodies)
        if attempt == 3:
            release.wait(60)
        return {1: build_error(429), 2: build_error(503), 3: build_completion("late")}.get(attempt) or append_seed(body)

    mock_server.build_response = build_response
    world = create_world({"timeout": 0.5}).run(1)
    release.set()
    assert len(mock_server.bodies) >= 4
    assert world.hypotheses.tolist() == [f"story {mock_server.bodies[0]['seed']}"]


@pytest.mark.parametrize(
    ("response", "attempt_count", "message"),
    [
        (build_error(429, "Slow down."), 3, "Slow down"),
        (build_error(404, "No such model."), 1, "No such model"),
        (build_error(401), 1, "No key was sent"),
        ((200, {"choices": []}, {}), 1, "not a chat completion"),
        ((200, "<html>", {"Content-Type": "text/html"}), 1, "not a chat completion"),
    ],
)
def test_lasting_failure_is_an_error_and_is_not_cached(create_world, mock_server, response, attempt_count, message):
    mock_server.build_response = lambda body: response
    world = create_world({"max_retries": 2})
    with pytest.raises(LanguageModelError, match=message):
        world.run(1)
    assert (len(mock_server.bodies), world.steps) == (attempt_count, 0)
    mock_server.build_response = append_seed
    assert world.run(1).hypotheses[0].startswith("story ")


def test_openai_variables_do_not_reach_another_server(create_world, mock_server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Api-Key: {KEY}")
    create_world().run(1)
    assert KEY not in str(mock_server.headers[0])
    assert "Authorization" not in mock_server.headers[0]

    monkeypatch.setenv("MOCK_KEY", "other\n")
    create_world({"api_key_variable": "MOCK_KEY"}, seed=2).run(1)
    assert KEY not in str(mock_server.headers[1])
    assert mock_server.headers[1].get_all("Authorization") == ["Bearer other"]


@pytest.mark.parametrize(
    ("base_url", "expected"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://API.openai.com:443/v1/", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com:8443/v1", None),
        ("https://api.openai.com.example.invalid/v1", None),
        ("https://example.invalid/api.openai.com/v1", None),
    ],
)
def test_default_key_is_for_openai_alone(base_url, expected):
    assert LanguageModelTask("model", "{input}", base_url=base_url).learner.backend.key_variable == expected


def test_key_is_in_no_cache_log_pickle_or_error(create_world, mock_server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("MOCK_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    world = create_world({"api_key_variable": "MOCK_KEY"}).run(1)
    mock_server.build_response = lambda body: build_error(401, f"Incorrect key: {KEY}")
    with pytest.raises(LanguageModelError, match=r"Incorrect key: \[key\]") as error_info:
        world.run(1)
    assert KEY not in "".join(traceback.format_exception(error_info.value)) + caplog.text
    assert KEY.encode() not in (tmp_path / "calls.sqlite").read_bytes() + pickle.dumps(world)


def test_no_request_follows_a_redirect_or_a_proxy_from_loopback(create_world, mock_server, monkeypatch):
    with MockServer() as other_server:
        monkeypatch.setenv("http_proxy", other_server.base_url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        mock_server.build_response = lambda body: (307, {}, {"Location": f"{other_server.base_url}/chat/completions"})
        with pytest.raises(LanguageModelError, match="307"):
            create_world().run(1)
    assert other_server.bodies == []


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": f"http://user:{KEY}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
        {"api_key_variable": KEY},
    ],
)
def test_misplaced_key_is_refused_and_not_repeated(create_world, options):
    with pytest.raises(InputError) as error_info:
        create_world(options)
    assert KEY not in str(error_info.value)


@pytest.mark.parametrize(("value", "message"), [("", "is not set"), (f"{KEY} é", "has a space")])
def test_unusable_key_is_refused_before_any_call(create_world, mock_server, monkeypatch, value, message):
    monkeypatch.setenv("MOCK_KEY", value)
    with pytest.raises(InputError, match=f"MOCK_KEY.*{message}"):
        create_world({"api_key_variable": "MOCK_KEY"}).run(1)
    assert mock_server.bodies == []
