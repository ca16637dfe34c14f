"""A mistake in a hook is an error that quotes its line, and never a wrong number."""

import random

import numpy as np
import pytest
from scipy import stats

from learnscape.agents import Game, GameError, InputError
from learnscape.worlds import InteractionWorld

TEMPLATE = """
class Mistake(Game):
    state_fields = {{"word": 0, "flag": False, "counts": np.zeros(3, int)}}
    table = np.ones(3)
    options = {{"a": 1}}

    def update_agent(self, agents, index, graph, rng):
        self.call_statement(agents, agents[index], graph, rng)

    def call_statement(self, agents, agent, graph, rng):
        agent.word = 1
        {statement}
"""


@pytest.fixture
def create_game(tmp_path):
    def define_game(statement):
        path = tmp_path / "mistake.py"
        path.write_text(TEMPLATE.format(statement=statement))
        namespace = {"Game": Game, "np": np, "stats": stats, "random": random}
        exec(compile(path.read_text(), str(path), "exec"), namespace)
        return namespace["Mistake"]()

    return define_game


def assert_quotes_statement(error, statement):
    lines = str(error).splitlines()
    assert lines[0].startswith("mistake.py, line 12: ")
    assert lines[1].strip() == statement
    assert len(lines) <= 3


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("agent.wrod = 1", 'no field "wrod".*word, flag, counts'),
        ("agent.word = agent.wrod", 'no field "wrod"'),
        ("agent.word += 0.5", "float cannot be stored as an integer"),
        ("agent.counts[0] = rng.random()", "float cannot be stored as an integer"),
        ("agents.word[0] /= 2", "float cannot be stored as an integer"),
        ("agent.counts = self.table", "float cannot be stored as an integer"),
        ("agent.counts.fill(0.5)", "float cannot be stored as an integer"),
        ("agent.counts *= 0.9", "float"),
        ("agent.flag = 2", "cannot be stored as a boolean"),
        ("agent.word = agent.counts", "array"),
        ("agent.counts[agent.word + 2] = 1", "out of bounds"),
        ("agent.word = agents[len(agents)].word", "out of bounds"),
        ("agent.counts = agents.word", "shape"),
        ("agent.counts[1:] = agent.counts", "shape"),
        ("agent.word = 1 // (agent.word - 1)", "ZeroDivisionError"),
        ("agent.word = int(agent.word * np.nan)", "cannot convert"),
        ("graph.sample_neighbor(-1, rng)", "out of bounds"),
        ("graph.has_edge(0, 4)", "out of bounds"),
        ("graph.add_edge(0, 1)", "the edge exists"),
        ("graph.add_edge(0, 0, -1.0)", "above 0"),
        ("graph.remove_edge(0, 0)", "no such edge"),
        ("assert agent.flag, 'my own check'", "my own check"),
    ],
)
def test_mistake_is_an_error_in_both_modes(create_game, statement, message, compiled):
    with pytest.raises(GameError, match=message) as error_info:
        InteractionWorld(create_game(statement), size=4, compiled=compiled, seed=1).run(1)
    assert_quotes_statement(error_info.value, statement)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("agent.word = int(stats.poisson.rvs(3, random_state=rng))", "poisson"),
        ("agent.word = self.options['a']", 'no attribute "options"'),
        ("agent.word = len(graph.to_matrix().data)", "to_matrix"),
        ("agent.word = len(np.einsum('i->i', agent.counts))", "einsum"),
        ("agent.word = len([1, 'a'] + list(agents))", "line 12"),
        ("import math", "line 12"),
    ],
)
def test_uncompilable_hook_gets_short_advice_and_runs_in_python(create_game, statement, message):
    with pytest.raises(GameError, match=f"(?s){message}.*compiled=False") as error_info:
        InteractionWorld(create_game(statement), size=4)
    assert_quotes_statement(error_info.value, statement)
    assert InteractionWorld(create_game(statement), size=4, compiled=False).run(1).steps == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("agent.word = np.random.randint(3)", "ignore the world's seed"),
        ("agent.flag = random.random() < 0.5", "ignore the world's seed"),
        ("self.table = self.table", "cannot change Mistake.table"),
        ("self.table[0] = 2", "readonly"),
        ("graph.get_neighbors(0)[0] = 2", "readonly"),
    ],
)
def test_unseeded_draws_and_changes_to_the_game_are_refused(create_game, statement, message):
    with pytest.raises(GameError, match=message) as error_info:
        InteractionWorld(create_game(statement), size=4)
    assert_quotes_statement(error_info.value, statement)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("result", [2, -0.1, np.nan, "yes"])
def test_success_outside_zero_to_one_is_refused(result, compiled):
    class BadSuccess(Game):
        state_fields = {"word": 0}

        def run_interaction(self, speaker, hearer, rng):
            return result

    with pytest.raises(GameError, match="success from 0 to 1"):
        InteractionWorld(BadSuccess, compiled=compiled).run(1)


@pytest.mark.parametrize("compiled", [True, False])
def test_hook_with_a_missing_parameter_is_named(compiled):
    class MissingGenerator(Game):
        state_fields = {"word": 0}

        def run_interaction(self, speaker, hearer):
            pass

    with pytest.raises(InputError, match=r"run_interaction must take \(self, speaker, hearer, rng\)"):
        InteractionWorld(MissingGenerator, compiled=compiled)
