"""The contract that every world fulfills as a Mesa model."""

import copy
import gc
import itertools
import pickle
import random
import sys
import weakref
from functools import partial

import mesa
import numpy as np
import pytest

from learnscape.agents import InputError
from learnscape.worlds import SCHEDULES, InteractionWorld, NicheWorld, TransmissionWorld

WORLDS = {
    TransmissionWorld: (
        {"graph": "small-world(degree=4)", "size": 30, "teachers": "many", "bottleneck": 3},
        "hypothesis",
    ),
    NicheWorld: ({"population": 30, "depth": 3}, "formula"),
    InteractionWorld: ({"game": "voter(opinion_count=5, rewire=0.3)", "graph": "small-world", "size": 30}, "opinion"),
}


@pytest.fixture(params=WORLDS)
def world_class(request):
    return request.param


@pytest.fixture
def create_world(world_class):
    return partial(world_class, **WORLDS[world_class][0])


def get_agent_states(world):
    field = next(field for world_class, (_, field) in WORLDS.items() if isinstance(world, world_class))
    return [str(value) for value in world.agents.get(field)]


def get_measures(world):
    return world.datacollector.get_model_vars_dataframe()


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_seed_repeats_a_run_however_it_is_split_or_collected(create_world, world_class, schedule):
    if world_class is InteractionWorld and schedule == "synchronous":
        pytest.skip("An interaction changes agents in place.")
    single_run = create_world(schedule=schedule, seed=5).run(12)
    stepped = create_world(schedule=schedule, rng=5)
    thinned = create_world(schedule=schedule, seed=5, collect_every=5)
    for _ in range(12):
        stepped.step()
    thinned.run(3).run(0).run(9)
    assert (
        get_agent_states(single_run)
        == get_agent_states(stepped)
        == get_agent_states(thinned)
        == get_agent_states(create_world(schedule=schedule, seed=5, collect_every=0).run(12))
    )
    assert get_measures(single_run).equals(get_measures(stepped))
    assert get_measures(single_run).loc[[0, 5, 10]].equals(get_measures(thinned))
    assert get_agent_states(single_run) != get_agent_states(create_world(schedule=schedule, seed=6).run(12))


def test_unseeded_run_is_reproducible_and_keeps_global_random_state(create_world):
    global_state = random.getstate(), np.random.get_state()[1].tolist()
    first_run = create_world().run(3)
    second_run = create_world().run(3)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == global_state
    assert get_agent_states(first_run) != get_agent_states(second_run)
    assert get_agent_states(first_run) == get_agent_states(create_world(seed=first_run.seed).run(3))


def test_n_steps_give_n_plus_one_rows(create_world):
    world = create_world(seed=1).run(4)
    world.step()
    world.run_for(2)
    world.run_until(9)
    world.datacollector.collect(world)
    assert (world.steps, world.time, get_measures(world).index.tolist()) == (9, 9, list(range(10)))


def test_run_calls_a_step_that_a_subclass_overrides(world_class):
    class StepCountingWorld(world_class):
        calls = 0

        def step(self):
            self.calls += 1
            super().step()

    world = StepCountingWorld(**WORLDS[world_class][0], seed=1).run(3)
    assert (world.calls, world.steps, len(get_measures(world))) == (3, 3, 4)


def test_agents_are_a_mesa_agent_set(create_world):
    world = create_world(seed=1).run(2)
    assert type(world.agents) is type(mesa.Model().agents)
    assert world.agents.get("unique_id") == list(range(1, 31))
    assert len(world.agents.select(lambda agent: agent.unique_id > 20)) == 10
    assert len(world.agents_by_type[world.agent_types[0]]) == 30


def test_reporters_see_each_collected_step(create_world, world_class):
    name = WORLDS[world_class][1]
    reporters = {"model_reporters": {"now": lambda world: world.steps}, "agent_reporters": {name: name}}
    world = create_world(collect_every=2, seed=1, **reporters).run(5)
    assert get_measures(world)["now"].tolist() == [0, 2, 4]
    agents = world.datacollector.get_agent_vars_dataframe()
    for step in (0, 2, 4):
        assert [str(value) for value in agents.loc[step, name]] == get_agent_states(create_world(seed=1).run(step))


@pytest.mark.parametrize("copy_world", [copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))])
@pytest.mark.parametrize("with_agents", [False, True])
def test_copy_continues_like_the_original(create_world, world_class, copy_world, with_agents):
    world = create_world(seed=1, agent_reporters={"value": WORLDS[world_class][1]} if with_agents else None).run(3)
    world_copy = copy_world(world).run(4)
    assert world.steps == 3
    assert get_agent_states(world_copy) == get_agent_states(world.run(4))
    assert get_measures(world_copy).equals(get_measures(world))


def test_a_finished_world_is_freed(create_world):
    world = create_world(seed=1).run(2)
    assert len(world.agents) == 30
    reference = weakref.ref(world)
    del world
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("period", [-1, 1, 2])
def test_batch_run_reports_each_seed_and_the_last_step(world_class, create_world, period):
    parameters = {**WORLDS[world_class][0], "rng": [1, 2]}
    rows = mesa.batch_run(world_class, parameters, max_steps=4, data_collection_period=period, display_progress=False)
    assert [row["Step"] for row in rows] == {-1: [4], 1: [0, 1, 2, 3, 4], 2: [0, 2, 4]}[period] * 2
    for row in rows:
        expected = get_measures(create_world(seed=row["rng"]).run(4)).loc[row["Step"]]
        assert np.array_equal([row[name] for name in expected.index], expected, equal_nan=True)


@pytest.mark.parametrize("interval", [0, 3])
def test_batch_run_refuses_a_thinned_collector(world_class, interval):
    with pytest.raises(IndexError, match="data_collection_period"):
        mesa.batch_run(
            world_class, {**WORLDS[world_class][0], "collect_every": interval}, max_steps=4, display_progress=False
        )


def test_batch_run_works_in_spawned_processes(world_class):
    run_batch = partial(
        mesa.batch_run, world_class, {**WORLDS[world_class][0], "rng": [1, 2]}, max_steps=3, display_progress=False
    )
    assert sorted(run_batch(number_processes=2), key=lambda row: row["RunId"]) == run_batch()


requires_mesa_events = pytest.mark.skipif(not hasattr(mesa.Model, "schedule_event"), reason="new in Mesa 3.5")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "reseed",
    [
        lambda world, seed: world.reset_rng(seed),
        lambda world, seed: world.reset_randomizer(seed),
        lambda world, seed: setattr(world, "rng", np.random.default_rng(seed)),
    ],
)
def test_reseeding_a_copy_determines_its_future(create_world, reseed):
    world = create_world(seed=1).run(2)
    futures = []
    for seed in (10, 10, 11):
        world_copy = copy.deepcopy(world)
        reseed(world_copy, seed)
        futures.append(get_measures(world_copy.run(5)))
    assert futures[0].equals(futures[1])
    assert not futures[0].equals(futures[2])


def test_assigned_data_collector_gets_one_row_for_each_step(create_world, world_class):
    field = WORLDS[world_class][1]
    world = create_world(seed=1)
    world.datacollector = mesa.DataCollector({"step": "steps"}, {field: field})
    world.run(3)
    world.datacollector.collect(world)
    assert world.datacollector.model_vars == {"step": [0, 1, 2, 3]}
    values = world.datacollector.get_agent_vars_dataframe().loc[2, field]
    assert [str(value) for value in values] == get_agent_states(create_world(seed=1).run(2))
    assert world.summary() == create_world(seed=1).run(3).summary()


def test_subclass_in_the_style_of_mesa_advances_and_collects(world_class):
    class MesaStyleWorld(world_class):
        def __init__(self, **arguments):
            super().__init__(**arguments)
            self.datacollector = mesa.DataCollector({"step": "steps"})
            self.datacollector.collect(self)

        def step(self):
            self.agents.shuffle_do("step")
            self.datacollector.collect(self)

    world, repeated_world = (MesaStyleWorld(**WORLDS[world_class][0], seed=1) for _ in range(2))
    initial_states = get_agent_states(world)
    world.run(2).step()
    assert (world.steps, world.time, world.datacollector.model_vars) == (3, 3, {"step": [0, 1, 2, 3]})
    assert initial_states != get_agent_states(world) == get_agent_states(repeated_world.run(3))
    assert len(world.collector.get_model_vars_dataframe()) == 4


def test_removing_an_agent_of_the_population_is_refused(create_world):
    world = create_world(seed=1)
    with pytest.raises(InputError, match="fixed population"):
        next(iter(world.agents)).remove()
    with pytest.raises(InputError, match="fixed population"):
        world.remove_all_agents()
    assert len(world.agents) == 30


def test_other_agents_can_be_added_and_removed(create_world):
    world = create_world(seed=1)
    observers = [mesa.Agent(world), mesa.Agent(world)]
    assert world.agents.get("unique_id") == list(range(1, 33))
    observers[0].remove()
    assert len(world.run(1).agents) == 31


@pytest.mark.parametrize("seed_name", ["seed", "rng"])
@pytest.mark.parametrize("is_subclass", [False, True])
def test_batch_run_uses_the_seeds_under_either_name(world_class, create_world, seed_name, is_subclass):
    class ForwardingWorld(world_class):
        def __init__(self, **arguments):
            super().__init__(**arguments)

    parameters = {**WORLDS[world_class][0], seed_name: [1, 2]}
    rows = mesa.batch_run(
        ForwardingWorld if is_subclass else world_class, parameters, max_steps=2, display_progress=False
    )
    for seed, row in zip((1, 2), rows, strict=True):
        expected = get_measures(create_world(seed=seed).run(2)).loc[2]
        assert [row[name] for name in (seed_name, *expected.index)] == [seed, *expected]


def run_until_line(world, step_count, line_count):
    """Raise KeyboardInterrupt after `line_count` lines of learnscape.worlds. Return whether that happened."""

    def trace_line(frame, event, _):
        nonlocal line_count
        if not frame.f_globals.get("__name__", "").startswith("learnscape.worlds"):
            return None
        line_count -= event == "line"
        if not line_count:
            raise KeyboardInterrupt
        return trace_line

    previous_trace = sys.gettrace()
    sys.settrace(trace_line)
    try:
        world.run(step_count)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous_trace)
    return False


def test_interrupt_at_any_line_leaves_the_world_at_a_completed_step(create_world, world_class):
    options = {"seed": 1, "model_reporters": {"step": "steps"}}
    if world_class is TransmissionWorld:
        options["record"] = True
    expected = create_world(**options).run(4)
    initial_world = pickle.dumps(create_world(**options).run(1))
    completed_steps = set()
    for line_count in itertools.count(1, 3):
        world = pickle.loads(initial_world)
        if not run_until_line(world, 2, line_count):
            break
        completed_steps.add(world.steps)
        assert world.time == world.steps == len(get_measures(world)) - 1
        assert get_measures(world.run(4 - world.steps)).equals(get_measures(expected))
        if world_class is TransmissionWorld:
            assert np.array_equal(world.trajectory(), expected.trajectory())
            assert world.stationary().equals(expected.stationary())
    assert completed_steps >= {1, 2}


def test_exception_in_an_overridden_step_undoes_that_step(world_class, create_world):
    class FailingWorld(world_class):
        failing_step = 3

        def step(self):
            super().step()
            if self.steps == self.failing_step:
                raise RuntimeError("failed")

    world = FailingWorld(**WORLDS[world_class][0], seed=1)
    with pytest.raises(RuntimeError):
        world.run(5)
    assert world.steps == world.time == 2
    world.failing_step = None
    assert get_measures(world.run(3)).equals(get_measures(create_world(seed=1).run(5)))


@requires_mesa_events
def test_data_recorder_gets_a_row_for_each_step(create_world):
    from mesa.experimental.data_collection import DataRecorder

    world = create_world(seed=1)
    world.data_registry.track_model(world, "progress", "steps")
    recorder = DataRecorder(world, {"progress": {"interval": 1}})
    world.run_for(10)
    table = recorder.get_table_dataframe("progress")
    assert table["time"].tolist() == table["steps"].tolist() == list(range(10))


@requires_mesa_events
def test_timed_events_run_between_steps(create_world):
    from mesa.time import Schedule

    world = create_world(seed=1)
    log = []

    def record_time():
        log.append((world.time, world.steps))

    world.schedule_event(record_time, at=2.5)
    world.schedule_recurring(record_time, Schedule(interval=2))
    world.run_for(2.75)
    assert (world.time, log) == (2.75, [(2, 2), (2.5, 2)])
    world.run(3)
    assert log[2:] == [(4, 4)]
    assert get_measures(world).equals(get_measures(create_world(seed=1).run(5)))
