import numpy as np
import pandas as pd
import pytest

from learnscape.viz.niches import assign_species_colors, niche_overview, plot_domains
from learnscape.viz.style import figure
from learnscape.worlds import NicheWorld


def test_species_colors_are_unique_and_stable_across_steps():
    world = NicheWorld(seed=1, population=200)
    previous_colors = {}
    for _ in range(15):
        colors = assign_species_colors(world.run(1))
        assert len(set(colors.values())) == len(colors)
        assert all(colors[species] == previous_colors[species] for species in colors.keys() & previous_colors.keys())
        previous_colors = colors
    lines = plot_domains(world, figure().add_subplot()).lines
    assert [line.get_color() for line in lines] == list(colors.values())
    assert [len(line.get_xdata()) for line in lines] == list(world.species()["size"][:10])


@pytest.mark.parametrize("over", [None, "$day", ["$day", "site"]])
def test_overview_plots_every_row(over):
    table = pd.DataFrame({"$day": pd.date_range("2020", periods=60), "site": np.arange(60) % 7, "y": np.arange(60.0)})
    overview = niche_overview(NicheWorld(table, "y", over, lags=0, population=30, seed=1).run(2))
    overview.draw_without_rendering()
    assert sum(len(line.get_xdata()) for line in overview.axes[0].lines if line.get_marker() == "o") == 60
