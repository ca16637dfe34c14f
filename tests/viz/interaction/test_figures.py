import pytest
from matplotlib.colors import to_hex

from learnscape import viz
from learnscape.agents import GAMES, InputError
from learnscape.viz.style import figure, get_color
from learnscape.worlds import InteractionWorld


def test_nodes_have_the_colors_of_their_labels():
    world = InteractionWorld("naming", "ring", size=3, start={"word": ["both", "A", "B"]})
    ax = viz.plot_agents(world, ax=figure().add_subplot())
    assert list(map(to_hex, ax.collections[0].get_facecolors())) == [get_color(2), get_color(0), get_color(1)]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["A", "B", "both"]
    with pytest.raises(InputError, match="word, committed"):
        viz.plot_agents(world, "age")


def test_line_has_the_collected_values():
    world = InteractionWorld("naming", seed=1).run(20)
    ax = viz.plot_measures(world, "share word=A", ax=figure().add_subplot())
    assert ax.lines[0].get_ydata().tolist() == list(world.collector.measures["share word=A"])


@pytest.mark.parametrize("name", GAMES)
def test_overview_plots_every_field_of_a_game(name):
    world = InteractionWorld(name, "lattice", size=16, compiled=False, seed=1).run(1)
    assert len(viz.interaction_overview(world).axes) >= 2
    for field in world.field_names:
        assert len(viz.plot_agents(world, field, figure().add_subplot()).collections[0].get_offsets()) == 16


def test_edges_are_current_while_nodes_keep_their_positions():
    world = InteractionWorld("voter(rewire=0.9)", "ring", size=30, compiled=False, seed=1).run(2)
    positions = viz.plot_agents(world, ax=figure().add_subplot()).collections[0].get_offsets()
    previous_edges = set(map(frozenset, world.graph.edges))
    ax = viz.plot_agents(world.run(1), ax=figure().add_subplot())
    assert (ax.collections[0].get_offsets() == positions).all()
    nodes = {tuple(position): node for node, position in enumerate(positions.tolist())}
    segments = ax.lines[0].get_xydata().reshape(-1, 3, 2)[:, :2].tolist()
    edges = {frozenset(nodes[tuple(point)] for point in segment) for segment in segments}
    assert edges == set(map(frozenset, world.graph.edges)) != previous_edges
