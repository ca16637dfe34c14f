import itertools
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from learnscape.agents import FiniteTask
from learnscape.worlds import TransmissionWorld
from learnscape.worlds.schedules import SCHEDULES
from learnscape.worlds.transmission import model

NOISY_TASK = FiniteTask([0.3, 0.7], [[0.7, 0.3], [0.4, 0.6]])
TASKS = {
    "finite": NOISY_TASK,
    "continuous": "proportions",
    "resampled": [(NOISY_TASK, 1), (FiniteTask([0.9, 0.1], NOISY_TASK.emissions), 1)],
    "zero likelihood": [(NOISY_TASK, 1), (FiniteTask([0.5, 0.5], np.eye(2)), 0.01)],
}


def run_single_steps(world, step_count):
    for _ in range(step_count):
        world.step()


def assign_hypothesis(world):
    first_agent, second_agent, *_ = world.agents
    first_agent.hypothesis = second_agent.hypothesis


def advance_copy(world):
    return np.concatenate(list(world.copy_state().simulate_steps(3)))


ACTIONS = {
    "run": lambda world: world.run(3).hypotheses,
    "assign": assign_hypothesis,
    "update": lambda world: next(iter(world.agents)).step(),
    "reseed": lambda world: world.reset_randomizer(5),
    "copy": advance_copy,
    "pickle": lambda world: pickle.loads(pickle.dumps(world)).run(3).hypotheses,
}


def get_results(world):
    return (
        world.trajectory(),
        world.task_indices,
        world.impossible,
        world.datacollector.get_model_vars_dataframe().reset_index().to_numpy(),
        world._accumulator.compute_means(),
    )


@pytest.mark.filterwarnings("ignore:A learner received data")
@settings(max_examples=60)
@given(
    task_name=st.sampled_from(list(TASKS)),
    schedule=st.sampled_from(SCHEDULES),
    interval=st.sampled_from([0, 1, 3]),
    script=st.lists(
        st.tuples(st.sampled_from([1, 17, 32, 45]), st.sampled_from(list(ACTIONS))), min_size=1, max_size=4
    ),
)
def test_lookahead_does_not_change_any_result(task_name, schedule, interval, script):
    def run_script():
        options = {"schedule": schedule, "collect_every": interval, "model_reporters": {"step": "steps"}}
        world = TransmissionWorld(TASKS[task_name], "ring", size=6, bottleneck=3, record=True, seed=1, **options)
        outputs = []
        for step_count, action_name in script:
            run_single_steps(world, step_count)
            outputs += [world.hypotheses, ACTIONS[action_name](world)]
        run_single_steps(world, 20)
        return outputs, get_results(world)

    actual = run_script()
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(model, "MIN_LOOKAHEAD_LENGTH", sys.maxsize)
        np.testing.assert_equal(actual, run_script())


def test_single_steps_call_the_kernel_once_for_each_block():
    world = TransmissionWorld(size=1, seed=1)
    kernel = world.simulation_state.update_kernel
    calls = []
    world.simulation_state.update_kernel = lambda *arguments: calls.append(arguments) or kernel(*arguments)
    run_single_steps(world, 1024)
    assert len(calls) == 16 + 6  # 16 single steps, then blocks of 16, 32, …, 512


def create_interrupting_tracer(line_count):
    def trace_line(frame, event, _):
        nonlocal line_count
        if not frame.f_globals.get("__name__", "").startswith("learnscape.worlds"):
            return None
        line_count -= event == "line"
        if not line_count:
            raise KeyboardInterrupt
        return trace_line

    return trace_line


def test_interrupt_at_any_line_leaves_the_world_at_a_completed_step():
    options = {"size": 6, "record": True, "model_reporters": {"step": "steps"}, "seed": 1}
    reference_world = TransmissionWorld(NOISY_TASK, "ring", size=6, record=True, seed=1).run(36)
    initial_world = pickle.dumps(TransmissionWorld(NOISY_TASK, "ring", **options).run(31))  # a lookahead ends at 32
    previous_tracer = sys.gettrace()
    completed_steps = set()
    for line_count in itertools.count(1):
        world = pickle.loads(initial_world)
        sys.settrace(create_interrupting_tracer(line_count))
        try:
            run_single_steps(world, 2)
            break
        except KeyboardInterrupt:
            completed_steps.add(world.steps)
        finally:
            sys.settrace(previous_tracer)
        assert world.time == world.steps == len(world.collector.steps) - 1
        world.run(36 - world.steps)
        np.testing.assert_equal(world.trajectory(), reference_world.trajectory())
        np.testing.assert_equal(world._accumulator.compute_means(), reference_world._accumulator.compute_means())
        assert world.collector.measures == reference_world.collector.measures
    assert completed_steps == {31, 32, 33}
