import io

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from scipy.ndimage import center_of_mass

from learnscape.viz.beliefs import plot_beliefs, plot_nodes
from learnscape.viz.canvas import Canvas
from learnscape.viz.text_cache import TextCachingCanvas
from learnscape.viz.transmission.networks import plot_network
from learnscape.viz.transmission.results import plot_course, plot_long_run
from learnscape.worlds import TransmissionWorld


def decode_pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)), int)


@pytest.mark.parametrize(
    ("task", "plots"),
    [
        ("telephone", [plot_beliefs, plot_network, plot_course, plot_long_run]),
        ("proportions", [plot_beliefs, plot_nodes, plot_network, plot_course, plot_long_run]),
        ("concepts", [plot_beliefs]),
        ("functions", [plot_beliefs]),
        ("letter-spacing", [plot_beliefs]),
    ],
)
def test_frame_matches_a_new_figure_and_is_not_clipped(task, plots):
    world = TransmissionWorld(task, "chain", size=20, record=True, seed=1)
    canvases = {plot: Canvas(5, 3.3, 60) for plot in plots}
    for steps in (0, 1, 1):
        world.run(steps)
        frames = {plot: decode_pixels(canvas.render_png(world, [plot])) for plot, canvas in canvases.items()}
    for plot, canvas in canvases.items():
        new_figure = Canvas(5, 3.3, 60).figure
        plot(world, ax := new_figure.add_axes(canvas.figure.axes[0].get_position(original=True), label="new"))
        ax.set_title(ax.get_title(), y=1, fontsize=11)
        new_figure.canvas.draw()
        differing = np.abs(np.asarray(new_figure.canvas.buffer_rgba())[..., :3] - frames[plot]).max(axis=2) > 60
        assert differing.mean() < 0.002, plot.__name__
        assert (frames[plot][[0, -1]] == 255).all() and (frames[plot][:, [0, -1]] == 255).all()


def test_layout_adapts_to_longer_labels():
    def draw_plot(label, ax):
        ax.set_yticks([0.5], [label])

    canvas = Canvas(4, 2, 60)
    canvas.render_png("a", [draw_plot])
    canvas.render_png("a much longer label", [draw_plot])
    assert canvas.figure.axes[0].get_tightbbox().x0 >= 0


def test_color_bars_do_not_accumulate():
    def draw_plot(_, ax):
        ax.figure.colorbar(ax.imshow([[0, 1]]), ax=ax)

    canvas = Canvas(4, 2, 60)
    assert canvas.render_png(None, [draw_plot]) == canvas.render_png(None, [draw_plot])
    assert len(canvas.figure.axes) == 2


def test_legend_is_drawn_again_when_only_a_color_changes():
    def draw_plot(color, ax):
        ax.legend(handles=[Patch(color=color, label="label")], loc="upper left", bbox_to_anchor=(1, 1))

    canvas = Canvas(4, 2, 60)
    frames = [canvas.render_png(color, [draw_plot]) for color in ("red", "red", "blue")]
    assert frames[0] == frames[1] != frames[2]


@pytest.mark.parametrize("angle", [0, 30, 90])
def test_cached_text_has_the_position_and_the_color_that_matplotlib_gives_it(angle):
    def measure_ink(canvas_class):
        canvas = canvas_class(Figure((2, 2), 96))
        canvas.figure.text(0.2, 0.3, "Typography", rotation=angle, color="#0072B2")
        canvas.draw()
        ink = 255 - np.asarray(canvas.buffer_rgba(), float)[..., :3]
        return center_of_mass(ink.sum(axis=2)), ink.sum(axis=(0, 1))

    (center, totals), (expected_center, expected_totals) = map(measure_ink, (TextCachingCanvas, FigureCanvasAgg))
    assert center == pytest.approx(expected_center, abs=0.75)  # the position is rounded to a pixel
    assert totals == pytest.approx(expected_totals, rel=0.03)
