"""The style that all figures share: a color-blind-safe palette, minimal axes, and escaping of users' text."""

import io
from typing import Any

import matplotlib.colors
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import MaxNLocator

__all__ = ["GREY", "INK", "PALETTE", "escape_label", "figure", "get_color", "legend", "prepare_axes", "round_limits"]

#: Okabe and Ito's colors, then five of Paul Tol's muted ones.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999933", "#44AA99", "#AA4499"),
)
INK = "#222222"
GREY = "#A6A6A6"
#: Fonts of Linux, macOS and Windows for the scripts that matplotlib's own font lacks.
FALLBACK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Noto Sans Devanagari", "Noto Sans Thai"),
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)


def _add_fallback_fonts() -> None:
    """Append the installed `FALLBACK_FONTS` to matplotlib's families. They draw only glyphs that the others lack.

    This must be a global setting, because matplotlib creates tick labels while it draws.
    """
    installed_names = set(get_font_names())
    families = [*matplotlib.rcParams["font.family"], *(name for name in FALLBACK_FONTS if name in installed_names)]
    matplotlib.rcParams["font.family"] = list(dict.fromkeys(families))


_add_fallback_fonts()


def get_color(index: int) -> str:
    """Return the color of hypothesis, species or context `index`. The palette repeats in lighter shades."""
    cycle, palette_index = divmod(int(index), len(PALETTE))
    saturation = (1.0, 0.55, 0.3)[cycle % 3]
    return matplotlib.colors.to_hex(
        tuple(1 - saturation * (1 - np.array(matplotlib.colors.to_rgb(PALETTE[palette_index]))))
    )


class _DisplayableFigure(Figure):
    """A notebook displays a plain `Figure` only after pyplot has drawn something."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def figure(width: float = 7, height: float = 4) -> Figure:
    """Create a figure that is not registered with pyplot, for files and pages.

    Args:
        width: The width in inches.
        height: The height in inches.

    Returns:
        An empty figure with constrained layout.
    """
    return _DisplayableFigure(figsize=(width, height), layout="constrained")


def prepare_axes(ax: Axes | None = None) -> Axes:
    """Return `ax`, or else new pyplot axes that a notebook displays, without the top and right spines."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(7, 4), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def round_limits(low: float, high: float) -> tuple[float, float]:
    """Round the limits of an axis outwards, so that they change only occasionally during a run."""
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    return float(ticks[0]), float(ticks[-1])


def escape_label(text: object, max_length: int = 40) -> str:
    """Truncate a user's `text`, and escape what matplotlib would parse as mathematics or omit from a legend."""
    label = str(text)
    if len(label) > max_length:
        label = label[: max_length - 1] + "…"
    if label.startswith("_"):
        label = "\N{ZERO WIDTH SPACE}" + label
    return label.replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    """Add a legend outside the axes, where it covers no data.

    Args:
        ax: The axes.
        **options: Arguments of `Axes.legend`, such as `handles` and `title`.
    """
    ax.legend(**{"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small", **options})
