import networkx as nx
import numpy as np
from matplotlib.colors import to_rgba

from learnscape.agents import FiniteTask
from learnscape.viz import plot_chains, plot_network
from learnscape.viz.style import figure
from learnscape.worlds import TransmissionWorld


def test_nodes_are_labeled_and_arrows_point_to_learners():
    graph = nx.DiGraph([("$a$", "b"), ("b", "$a$"), ("c", "b"), ("$a$", "d")])
    ax = plot_network(TransmissionWorld(graph=graph, seed=1), figure().add_subplot())
    positions = dict(zip(graph, (np.array(text.xy) for text in ax.texts), strict=True))
    (arrows,) = ax.collections
    arrow_directions = {(round(u, 3), round(v, 3)) for u, v in zip(arrows.U.tolist(), arrows.V.tolist(), strict=True)}
    edge_vectors = [positions[learner] - positions[teacher] for teacher, learner in (("c", "b"), ("$a$", "d"))]
    assert arrow_directions == {
        tuple(round(float(component), 3) for component in vector / np.hypot(*vector)) for vector in edge_vectors
    }


def test_history_uses_the_colors_of_its_world():
    task = FiniteTask([1 / 3] * 3, np.eye(3), ["zebra", "ant", "moth"])
    world = TransmissionWorld(task, "ring", size=30, record=True, seed=1).run(2)
    network = plot_network(world, figure().add_subplot()).get_legend().legend_handles
    chains = plot_chains(world.history(), figure().add_subplot()).get_legend().legend_handles
    assert {handle.get_label(): to_rgba(handle.get_color()) for handle in network} == {
        handle.get_label(): handle.get_facecolor() for handle in chains
    }
