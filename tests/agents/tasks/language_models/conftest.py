import pytest

from learnscape.agents import LanguageModelTask
from learnscape.worlds import TransmissionWorld


@pytest.fixture
def create_world(mock_server, tmp_path):
    """A function that creates a recorded world whose learners call the mock server."""

    def create_recorded_world(task_options=None, **world_options):
        options = {"prompt": "{input}", "base_url": mock_server.base_url, "cache_path": tmp_path / "calls.sqlite"}
        task = LanguageModelTask("mock", **options | (task_options or {}))
        return TransmissionWorld(task, **{"size": 1, "start": "story", "record": True, "seed": 1} | world_options)

    return create_recorded_world
