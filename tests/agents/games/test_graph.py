import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from learnscape.agents import Game, GameError
from learnscape.worlds import InteractionWorld

NODES = st.integers(0, 5)


@given(
    changes=st.lists(st.tuples(NODES, NODES, st.sampled_from([1, 1, 2.5])), max_size=60),
    graph_class=st.sampled_from([nx.Graph, nx.DiGraph]),
    initiator=st.sampled_from(["speaker", "hearer"]),
)
def test_changes_to_edges_match_networkx(changes, graph_class, initiator):
    expected = nx.path_graph(6, create_using=graph_class)
    nx.set_edge_attributes(expected, 1, "weight")
    world = InteractionWorld("voter", expected, initiator=initiator, compiled=False)
    graph = world.game_graph
    for source, target, weight in changes:
        assert graph.has_edge(source, target) == expected.has_edge(source, target)
        if expected.has_edge(source, target):
            assert graph.get_weight(source, target) == expected[source][target]["weight"]
            graph.remove_edge(source, target)
            expected.remove_edge(source, target)
        else:
            graph.add_edge(source, target, weight)
            expected.add_edge(source, target, weight=weight)
    assert nx.utils.graphs_equal(world.graph, expected)
    partners = expected.pred if initiator == "hearer" and expected.is_directed() else expected.adj
    for node in expected:
        assert sorted(graph.get_neighbors(node)) == sorted(partners[node])


def test_neighbors_are_sampled_by_weight_after_changes():
    star = nx.Graph([(0, leaf, {"weight": leaf}) for leaf in (1, 2, 3, 4)])
    graph = InteractionWorld("voter", star, compiled=False).game_graph
    graph.remove_edge(0, 2)
    graph.add_edge(0, 0, 2.0)
    rng = np.random.default_rng(1)
    shares = np.bincount([graph.sample_neighbor(0, rng) for _ in range(10_000)]) / 10_000
    assert shares == pytest.approx([0.2, 0.1, 0, 0.3, 0.4], abs=4 * 0.005)


class Churn(Game):
    """Toggles random edges, so that the graph outgrows its storage many times and becomes weighted."""

    state_fields = {"partner_sum": 0}

    def update_agent(self, agents, index, graph, rng):
        other_index = rng.integers(len(agents))
        if graph.has_edge(index, other_index):
            graph.remove_edge(index, other_index)
        else:
            graph.add_edge(index, other_index, 3.0 if rng.random() < 0.002 else 1.0)
        if graph.get_degree(index):
            agents[index].partner_sum += graph.sample_neighbor(index, rng)

    def update_population(self, agents, graph, step, rng):
        for neighbor in graph.get_neighbors(0):
            graph.remove_edge(0, neighbor)


@pytest.mark.parametrize("graph", ["ring", "line"])
def test_growing_graph_is_the_same_compiled_stepped_or_in_python(graph):
    compiled, stepped, plain = (
        InteractionWorld(Churn(), graph, size=60, seed=1, compiled=flag) for flag in (True, True, False)
    )
    for _ in range(40):
        stepped.step()
    assert compiled.run(40).game_graph.is_weighted
    assert compiled.graph.number_of_edges() > 500
    assert compiled.game_graph.get_degree(0) == 0
    for world in (stepped, plain.run(40)):
        assert nx.utils.graphs_equal(world.graph, compiled.graph)
        assert world.get_agent_states().equals(compiled.get_agent_states())


def test_sampling_from_an_isolated_node_is_an_error():
    class Careless(Game):
        state_fields = {"partner": 0}

        def update_agent(self, agents, index, graph, rng):
            agents[index].partner = graph.sample_neighbor(index, rng)

    with pytest.raises(GameError, match="no neighbors"):
        InteractionWorld(Careless(), nx.empty_graph(3)).run(1)
