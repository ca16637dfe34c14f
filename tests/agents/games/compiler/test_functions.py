"""What compiled hooks can refer to, and when they are compiled again."""

import subprocess
import sys

import numba
import numpy as np
from numba.core import event

from learnscape import agents as agents_module
from learnscape.agents import Game, NamingGame
from learnscape.worlds import InteractionWorld

OFFSETS = [10, 20]


def compute_factorial(number):
    return 1 if number <= 1 else number * compute_factorial(number - 1)


@numba.njit
def double_value(value):
    return 2 * value


class Everything(Game):
    state_fields = {"total": 0.0, "matrix": np.zeros((2, 2))}
    mode: str = "add"
    rate: float = 1

    def __post_init__(self):
        self.table = np.arange(6).reshape(2, 3).T
        self.pair = (1, 0.5)

    @property
    def scale(self):
        return 100 * self.rate

    @staticmethod
    def negate(value):
        return -value

    def add(self, first, second=1):
        return first + second

    def update_agent(self, agents, index, graph, rng):
        agent = agents[index]
        agent.matrix += 1
        agent.matrix[0] = agent.matrix[1] * 2
        if self.mode == "add":
            agent.total = self.add(self.scale) + self.add(self.table[2, 1], second=self.pair[1]) + self.negate(3)
            agent.total += compute_factorial(4) + double_value(OFFSETS[1]) + agents_module.sample_index((0, 1), rng)

    def update_population(self, agents, graph, step, rng):
        parents = agents.copy()
        agents["total"][:] = 0
        agents[-1] = parents[0]


def test_hooks_use_attributes_methods_and_functions():
    for compiled in (True, False):
        states = InteractionWorld(Everything(), size=2, schedule="fixed", compiled=compiled).run(1).get_agent_states()
        assert states["total"].tolist() == [0, 101 + 5.5 - 3 + 24 + 40 + 1]
        assert states["matrix"][1].tolist() == [[2, 2], [1, 1]]


def test_subclass_calls_the_hook_of_its_parent():
    class CountingGame(NamingGame):
        state_fields = {**NamingGame.state_fields, "heard_count": 0}

        def run_interaction(self, speaker, hearer, rng):
            hearer.heard_count += 1
            return NamingGame.run_interaction(self, speaker, hearer, rng)

    states = InteractionWorld(CountingGame(), seed=1).run(3).get_agent_states()
    assert states["heard_count"].sum() == 300
    assert states["word"].equals(InteractionWorld("naming", seed=1).run(3).get_agent_states()["word"])


NOTEBOOK_CELL = """
class Counter(Game):
    length: int = 2
    step_size: float = 1

    @property
    def state_fields(self):
        return {"values": np.zeros(self.length)}

    def run_interaction(self, speaker, hearer, rng):
        speaker.values[-1] += self.step_size * FACTOR
"""


def test_game_is_compiled_again_only_if_its_code_or_globals_change():
    namespace = {"Game": Game, "np": np, "FACTOR": 2, "__name__": "notebook"}

    def run_counter(**parameters):
        world = InteractionWorld(namespace["Counter"](**parameters), size=3, schedule="fixed").run(1)
        return world.agent_array.values[0, -1]

    exec(NOTEBOOK_CELL, namespace)
    assert run_counter() == 2
    with event.install_recorder("numba:compile") as recorder:
        namespace["step_size"] = 7
        assert run_counter(step_size=0.25, length=9) == 0.5
        exec(NOTEBOOK_CELL, namespace)
        assert run_counter(step_size=3) == 6
    assert not recorder.buffer
    namespace["FACTOR"] = 5
    assert run_counter() == 5
    exec(NOTEBOOK_CELL.replace("+=", "-="), namespace)
    assert run_counter() == -5


def test_changed_parameter_takes_effect_at_the_next_step():
    world = InteractionWorld(Everything(), size=2, schedule="fixed").run(1)
    first_total = world.agent_array.total[1]
    world.game.rate = 2
    assert world.run(1).agent_array.total[1] == first_total + 100


def test_catalogue_game_is_loaded_from_disk_in_a_new_process():
    expected = InteractionWorld("naming", seed=1).run(2).summary()
    script = """
from numba.core import event
from learnscape.worlds import InteractionWorld
with event.install_recorder("numba:compile") as recorder:
    summary = InteractionWorld("naming", seed=1).run(2).summary()
print(len(recorder.buffer), summary)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.strip() == f"0 {expected}"
