"""Deferred figures for reports, so that a command imports matplotlib only when it saves a figure."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from learnscape import viz

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["defer_plot"]


def defer_plot(plot_name: str, *arguments: object, figure_size: tuple[float, float] = (7, 5)) -> Callable[[], "Figure"]:
    """Return a function that creates a figure with one plot.

    Args:
        plot_name: The name of a `plot_*` function in `learnscape.viz`.
        *arguments: The positional arguments of that function.
        figure_size: The width and height in inches.
    """

    def create_figure() -> "Figure":
        from learnscape.viz import style

        figure = style.figure(*figure_size)
        getattr(viz, plot_name)(*arguments, ax=figure.add_subplot())
        return figure

    return create_figure
