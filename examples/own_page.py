"""A custom SolaraViz page, built from components. Open it with `learnscape app examples/own_page.py`."""

import solara
from mesa.visualization import Slider, SolaraViz

from learnscape.viz import plot_course, plot_network
from learnscape.viz.components import LongRun, make_plot
from learnscape.worlds import TransmissionWorld

FIXED_PARAMETERS = {"task": "two-languages", "graph": "karate", "start": "rarest", "seed": 1}


def plot_agreement(world, ax):
    """Plot agreement over time. Any function of (world, ax) can be a component."""
    ax.plot(world.datacollector.get_model_vars_dataframe()["agreement"], marker=".")
    ax.set(xlabel="generation", ylabel="agreement of neighbors", ylim=(0, 1.05))


@solara.component
def Page():
    """The page that `learnscape app` serves."""
    world = solara.use_memo(lambda: TransmissionWorld(**FIXED_PARAMETERS, bottleneck=3), [])  # a world for each tab
    SolaraViz(
        world,
        components=[make_plot(plot_network), make_plot(plot_course), make_plot(plot_agreement), LongRun],
        model_params={**FIXED_PARAMETERS, "bottleneck": Slider("Bottleneck (press Reset)", 3, 1, 10)},
        name="The karate club",
    )
