import os
import signal
import threading

import pandas as pd
import pytest
from mock_server import append_seed, build_completion, build_error

from learnscape import viz
from learnscape.agents import FailedReply, InputError, LanguageModelError, LanguageModelTask, Learner
from learnscape.agents.tasks.language_models.updates import sample_seeds
from learnscape.analysis import compare, estimate_prior, exact, measure_chains
from learnscape.worlds import TransmissionWorld


class SequentialTask(LanguageModelTask):
    """Computes the mock's reply itself, so that a world runs it with the ordinary loop over updates."""

    def learn(self, utterances, rule, rng):
        return "\n\n".join(utterances) + f" {sample_seeds(1, rng)[0]}"


@pytest.mark.parametrize("schedule", ["synchronous", "shuffled", "fixed", "random"])
@pytest.mark.parametrize("options", [{"graph": "line"}, {"graph": "ring", "teachers": "many", "bottleneck": 2}])
def test_concurrent_updates_equal_sequential_ones(create_world, mock_server, schedule, options):
    options = {"size": 4, "start": list("abcd"), "schedule": schedule, **options}
    world = create_world(**options).run(1).run(2)
    expected = TransmissionWorld(SequentialTask("none", "{input}"), record=True, seed=1, **options).run(3)
    pd.testing.assert_frame_equal(world.history(), expected.history())
    assert 0 < len(mock_server.bodies) <= 3 * world.count_step_updates()


def test_concurrency_is_reached_and_not_exceeded(create_world, mock_server):
    barrier = threading.Barrier(3, timeout=60)

    def build_response(body):
        barrier.wait()
        return append_seed(body)

    mock_server.build_response = build_response
    world = create_world({"concurrency": 3}, size=12).run(1)
    assert mock_server.max_active_count == 3
    assert len(set(world.hypotheses)) == 12  # equal prompts are separate calls


def test_slow_chain_does_not_delay_the_others(create_world, mock_server):
    has_finished = threading.Event()
    outcomes = []

    def build_response(body):
        words = body["messages"][0]["content"].split()
        if words == ["slow"]:
            outcomes.append(has_finished.wait(30))
        elif len(words) == 3:
            has_finished.set()
        return append_seed(body)

    mock_server.build_response = build_response
    create_world(size=2, start=["slow", "fast"]).run(3)
    assert outcomes == [True]


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("error_class", [LanguageModelError, KeyboardInterrupt])
def test_stopped_run_keeps_its_steps_and_repeats_no_call(create_world, mock_server, tmp_path, error_class):
    def build_response(body):
        if len(mock_server.bodies) == 8:
            if error_class is LanguageModelError:
                return build_error(400)
            os.kill(os.getpid(), signal.SIGINT)
        return append_seed(body)

    mock_server.build_response = build_response
    world = create_world({"concurrency": 1}, size=3)
    with pytest.raises(error_class):
        world.run(4)
    assert world.steps == 2
    world.run(2)
    assert len(mock_server.bodies) == 12 + (error_class is LanguageModelError)
    expected = create_world({"cache_path": tmp_path / "other.sqlite"}, size=3).run(4)
    pd.testing.assert_frame_equal(world.history(), expected.history())


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (build_completion("Once upon", "length"), "truncated"),
        (build_completion(" \n"), "empty"),
        (build_completion(None), "empty"),
        (build_completion("<think>Well</think>"), "empty"),
        (build_completion(None, refusal="No."), "refused"),
        (build_completion("Once upon", "content_filter"), "refused"),
        (build_error(400, code="content_filter"), "refused"),
        (build_completion("I’m sorry, but I can’t help with that."), "refused"),
    ],
)
def test_failed_reply_is_reported_and_not_passed_on(create_world, mock_server, response, reason):
    mock_server.build_response = lambda body: (
        response if len(mock_server.bodies) == 1 else build_completion("I can't help it")
    )
    world = create_world()
    with pytest.warns(UserWarning, match=f"1 of 1 replies were not passed on: 1 {reason}"):
        assert isinstance(world.run(1).hypotheses[0], FailedReply)
    history = world.run(1).history()
    assert mock_server.bodies[1]["messages"][0]["content"] == "story"
    assert history["state"].fillna("").tolist() == ["story", "", "I can't help it"]
    assert history["failure"].tolist() == ["", reason, ""]
    assert world.collector.get_model_vars_dataframe()["mean failed_reply"].tolist() == [0, 1, 0]
    assert measure_chains(history).measures["response_count"].tolist() == [1, 0, 1]


@pytest.mark.filterwarnings("ignore:.*not passed on")
def test_run_stops_if_all_first_replies_fail(create_world, mock_server):
    mock_server.build_response = lambda body: build_completion("Once", "length")
    with pytest.raises(InputError, match=r"first 50 replies all failed: 50 truncated.*max_tokens"):
        create_world({"concurrency": 1}, size=200).run(10)
    assert len(mock_server.bodies) == 50


@pytest.mark.parametrize("step_count", [3, 30])
def test_analyses_and_figures_make_no_call(create_world, mock_server, step_count):
    world = create_world(graph="ring", size=3).run(step_count)
    table = compare(world).table
    assert (table["low"] <= table["mean"]).all()
    assert (table["mean"] <= table["high"]).all()
    world.stationary(by="node")
    viz.transmission_overview(world)
    assert measure_chains(world.history()).trends["low"].isna().all()  # the nodes of a ring are not independent
    assert len(mock_server.bodies) == 3 * step_count


def test_server_replies_are_matched_to_choices(create_world, mock_server):
    replies = iter(["**Blue**.", "green", "red"])
    mock_server.build_response = lambda body: build_completion(next(replies))
    world = create_world({"choices": ["red", "blue"]}, start="red")
    with pytest.warns(UserWarning, match="1 not a choice"):
        history = world.run(3).history()
    assert history["state"].fillna("").tolist() == ["red", "blue", "", "red"]
    assert set(estimate_prior(history, seed=1).table.index) == {"red", "blue"}
    with pytest.raises(InputError, match="no exact chain"):
        exact(world.task)


def test_minority_and_python_learners_call_their_own_tasks(create_world, mock_server, tmp_path):
    class ShoutingLearner(Learner):
        def learn(self, utterances):
            return super().learn(utterances).upper()

    minority = LanguageModelTask("other", "b {input}", base_url=mock_server.base_url, cache_path=tmp_path / "b.sqlite")
    world = create_world(size=3, minority=minority, minority_at=[1], learners={2: ShoutingLearner}).run(1)
    assert [text.rpartition(" ")[0] for text in world.hypotheses] == ["story", "b story", "STORY"]


@pytest.mark.parametrize(
    ("task_options", "world_options", "message"),
    [
        ({"prompt": "Retell {story}"}, {}, "must contain {input}"),
        ({"batch_size": 4}, {}, "batch_size applies only to a local model"),
        ({"base_url": None, "timeout": 5}, {}, "timeout applies only to a server"),
        ({"choices": "red,blue"}, {}, "must be a list"),
        ({"choices": ["red", "Red"]}, {}, "would also count as"),
        ({"choices": [1, 1.5]}, {}, '"1.5" would also count as "1"'),
        ({"refusal_pattern": "("}, {}, "not a regular expression"),
        ({}, {"start": None}, "need a text"),
        ({}, {"start": "story.txt"}, "must be the text"),
        ({}, {"start": ["a", "b"]}, "2 texts for 1 nodes"),
        ({}, {"start": 3}, "must be a text"),
        ({}, {"rule": "map"}, "no other rule applies"),
    ],
)
def test_invalid_arguments_are_refused(create_world, task_options, world_options, message):
    with pytest.raises(InputError, match=message):
        create_world(task_options, **world_options)
