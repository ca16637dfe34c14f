"""Fast redrawing of a figure for animation.

Most of matplotlib's time goes into creating, laying out and drawing ticks and legends. A canvas repeats each of those
only when it must, which also keeps the axes from moving between frames.
"""

import io
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from PIL import Image

from learnscape.viz.text_cache import TextCachingCanvas

__all__ = ["Canvas", "PlotFunction"]

#: One of the `plot_*` functions, or a user's own function of (world, ax).
PlotFunction = Callable[[Any, Axes], object]
_LAYOUT = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.05)


class Canvas:
    """A figure of `row_count` stacked axes that share their x axis, `width` × `height` inches at `dpi`."""

    def __init__(self, width: float, height: float, dpi: float, row_count: int = 1) -> None:
        self.figure = Figure((width, height), dpi, layout=_LAYOUT)
        self._row_count = row_count
        self.figure.set_layout_engine("none")  # `render_png` runs the layout only when it is needed
        self._agg = TextCachingCanvas(self.figure)
        self._axes: list[Axes] = []
        self._layout_keys: list[object] = []
        self._margin_keys: list[object] = []
        #: The key and the pixels of the legend that was last drawn beside each of the axes.
        self._legend_images: dict[Axes, tuple[object, Any]] = {}

    def render_png(self, subject: object, plot_functions: Sequence[PlotFunction]) -> bytes:
        """Draw `subject` with one of `plot_functions` in each row, and return the image."""
        needs_new_axes = (
            not self._axes or self.figure.axes != self._axes
        )  # a plot may have added a color bar or twin axes
        if needs_new_axes:
            self.figure.clear()
            self._axes = list(self.figure.subplots(self._row_count, sharex=True, squeeze=False)[:, 0])
        for ax in self._axes:
            _remove_artists(ax)
        for plot_function, ax in zip(plot_functions, self._axes, strict=True):
            plot_function(subject, ax)
            ax.set_title(ax.get_title(), y=1, fontsize=11)  # an explicit y avoids measuring every tick
        for ax in self._axes[:-1]:
            ax.set_xlabel("")
        layout_keys = [_get_layout_key(ax) for ax in self._axes]
        foreground = [artist for ax in self._axes for artist in _get_foreground_artists(ax)]
        if needs_new_axes or layout_keys != self._layout_keys:
            margin_keys = [_get_margin_key(ax) for ax in self._axes]
            if needs_new_axes or (margin_keys != self._margin_keys and not all(map(self._fits_in_figure, self._axes))):
                _LAYOUT.execute(self.figure)
            self._margin_keys = margin_keys
            for artist in foreground:
                artist.set_visible(False)
            self._agg.draw()
            self._legend_images.clear()
            self._layout_keys = layout_keys
            self._background = self._agg.copy_from_bbox(self.figure.bbox)
        self._agg.restore_region(self._background)
        for artist in foreground:
            artist.set_visible(True)
            if isinstance(artist, Legend):
                self._draw_legend(artist)
            else:
                self.figure.draw_artist(artist)
        buffer = io.BytesIO()
        pixels = self._agg.buffer_rgba()
        Image.frombuffer("RGBA", pixels.shape[1::-1], pixels).convert("RGB").save(buffer, "png", compress_level=1)
        return buffer.getvalue()

    def _draw_legend(self, legend: Legend) -> None:
        """Draw `legend`, or copy its pixels from the previous frame if it is the same and has no data behind it."""
        ax: Any = legend.axes
        key = _get_legend_key(legend)
        previous_key, pixels = self._legend_images.get(ax, (None, None))
        if key != previous_key:
            self.figure.draw_artist(legend)
            box = legend.get_window_extent().padded(2)  # with the line of its frame
            is_beside_axes = not any(box.overlaps(other_ax.bbox) for other_ax in self._axes)
            self._legend_images[ax] = key, self._agg.copy_from_bbox(box) if is_beside_axes else None
        elif pixels is None:
            self.figure.draw_artist(legend)
        else:
            self._agg.restore_region(pixels)

    def _fits_in_figure(self, ax: Axes) -> bool:
        """Return whether the labels and the legend are still inside the figure."""
        extra_artists = [ax.legend_] if ax.legend_ else []
        figure_box = self.figure.bbox
        box = ax.get_tightbbox(bbox_extra_artists=extra_artists, for_layout_only=True)
        return box is not None and figure_box.contains(box.x0, box.y0) and figure_box.contains(box.x1, box.y1)


def _get_added_artists(ax: Axes) -> list[Artist]:
    """Return the artists that plot functions have added."""
    containers = ax.images, ax.collections, ax.patches, ax.lines, ax.texts, ax.artists, ax.tables, ax.child_axes
    return [*itertools.chain(*containers), *filter(None, [ax.legend_])]


def _get_foreground_artists(ax: Axes) -> list[Artist]:
    """Return the artists that are drawn in every frame, in z-order."""
    artists = *_get_added_artists(ax), *(ax.spines.values() if ax.axison else ()), ax.title
    return sorted(filter(Artist.get_visible, artists), key=Artist.get_zorder)


def _get_layout_key(ax: Axes) -> object:
    """Return the values that determine the appearance of both axes, and the margins around them."""
    ax.apply_aspect()
    return ax.get_xlim(), ax.get_ylim(), _format_ticks(ax.xaxis), _get_margin_key(ax)


def _get_margin_key(ax: Axes) -> object:
    """Return the values that determine the margins. They stay the same while the x axis scrolls."""
    x_extent = np.ptp(ax.get_xlim()), [len(label) for label in _format_ticks(ax.xaxis)]
    legend_labels = [text.get_text() for text in ax.legend_.texts] if ax.legend_ else []
    return x_extent, _format_ticks(ax.yaxis), ax.get_xlabel(), ax.get_ylabel(), len(ax.get_title()), legend_labels


def _format_ticks(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def _get_legend_key(legend: Legend) -> object:
    """Return the position of `legend`, its texts, and the colors and the styles of its handles."""
    styles = [
        np.asarray(getattr(handle, getter)(), object).tolist()
        for handle in legend.legend_handles
        for getter in ("get_color", "get_facecolor", "get_marker", "get_linestyle")
        if hasattr(handle, getter)
    ]
    texts = [text.get_text() for text in (legend.get_title(), *legend.texts)]
    return legend.get_bbox_to_anchor().bounds, texts, styles


def _remove_artists(ax: Axes) -> None:
    """Remove the added artists but, unlike `Axes.clear`, keep the ticks."""
    for artist in _get_added_artists(ax):
        artist.remove()
    ax.containers.clear()
    ax.relim()
    ax.set_autoscale_on(True)
    ax.set_prop_cycle(None)
