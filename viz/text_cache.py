"""An Agg canvas that rasterizes each text once. Matplotlib otherwise spends a quarter of a frame on the same labels."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from numpy.typing import NDArray

__all__ = ["TextCachingCanvas"]

MAX_CACHED_TEXTS = 2000


class _TextImage(NamedTuple):
    """The RGBA `pixels` of a text from the bottom row up, and the offset of their lower left corner from its origin."""

    pixels: NDArray[np.uint8]
    left: int
    bottom: int


@lru_cache(maxsize=MAX_CACHED_TEXTS)
def _rasterize_text(text: str, font: FontProperties, angle: float, color: tuple, dpi: float) -> _TextImage:
    width, _, _ = RendererAgg(1, 1, dpi).get_text_width_height_descent(text, font, ismath=False)
    margin = math.ceil(2 * font.get_size_in_points() * dpi / 72)
    x_reach, y_reach = (margin + math.ceil(abs(width * f(math.radians(angle)))) for f in (math.cos, math.sin))
    renderer = RendererAgg(2 * x_reach, 2 * y_reach, dpi)
    context = renderer.new_gc()
    context.set_foreground(color, isRGBA=True)
    renderer.draw_text(context, x_reach, y_reach, text, font, angle)
    pixels = np.asarray(renderer.buffer_rgba())[::-1]
    rows, columns = np.nonzero(pixels[..., 3])
    if not len(rows):
        return _TextImage(pixels[:1, :1].copy(), 0, 0)
    cropped_pixels = pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].copy()
    return _TextImage(cropped_pixels, columns.min() - x_reach, rows.min() - y_reach)


class _TextCachingRenderer(RendererAgg):
    def draw_text(
        self, gc: Any, x: float, y: float, s: str, prop: Any, angle: float, ismath: Any = False, mtext: Any = None
    ) -> None:
        if ismath or gc.get_alpha() != 1:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        pixels, left, bottom = _rasterize_text(s, prop.copy(), angle, tuple(gc.get_rgb()), self.dpi)
        self.draw_image(gc, round(x) + left, round(self.height - y) + bottom, pixels)  # a text's y is from the top


class TextCachingCanvas(FigureCanvasAgg):
    """The canvas of a `figure` whose size does not change. Texts are placed at whole pixels."""

    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        self.renderer = _TextCachingRenderer(*self.get_width_height(physical=True), figure.dpi)

    def get_renderer(self) -> RendererAgg:
        """Return the one renderer."""
        return self.renderer
