import pytest
from matplotlib.path import Path

from learnscape.viz.beliefs import plot_nodes
from learnscape.viz.canvas import Canvas
from learnscape.worlds import TransmissionWorld


@pytest.mark.parametrize("word", ["cap", "xylophone", "internationalization"])
def test_every_tile_is_labeled_whatever_the_length_of_the_words(word):
    world = TransmissionWorld(f"telephone(words=['cat', 'hat', '{word}'])", start="hat", record=True, seed=1)
    canvas = Canvas(4.9, 6.5, 96)
    for steps in (0, 1, 20):
        canvas.render_png(world.run(steps), [plot_nodes])
        (ax,) = canvas.figure.axes
        label_count = sum(len(line.get_xdata()) for line in ax.lines if isinstance(line.get_marker(), Path))
        assert label_count == ax.collections[0].get_array()[..., 0].size
