"""The games in examples/ give their published results."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from learnscape.runs import read_game
from learnscape.worlds import InteractionWorld

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(("threshold", "expected"), [(0.5, 1), (0.2, 2)])
def test_bounded_confidence_leaves_the_published_number_of_clusters(threshold, expected):
    game = read_game(f"examples/published_games.py:BoundedConfidence(threshold={threshold})", ROOT)
    assert InteractionWorld(game, size=1000, collect_every=0, seed=1).run(100).summary()["large clusters"] == expected


def test_spatial_dilemma_keeps_the_published_share_of_cooperators():
    cycle = nx.cycle_graph(100)
    game = read_game("examples/published_games.py:SpatialDilemma", ROOT)
    world = InteractionWorld(game, nx.strong_product(cycle, cycle), seed=1).run(300)
    assert np.mean(world.collector.measures["mean cooperates"][100:]) == pytest.approx(0.318, abs=0.01)


@pytest.mark.parametrize("file_name", ["models.py", "naming.toml"])
def test_manual_quotes_the_example(file_name):
    source = (ROOT / "examples" / file_name).read_text().removeprefix('"""The game of docs/interaction.md."""\n\n')
    assert source in (ROOT / "docs" / "interaction.md").read_text()
