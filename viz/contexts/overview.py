"""The figure of a whole model of contexts."""

import math
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from learnscape.viz.contexts.domains import plot_model_domains
from learnscape.viz.contexts.laws import plot_context_law, plot_contexts
from learnscape.viz.style import figure

if TYPE_CHECKING:
    from learnscape.analysis import ContextRegressor

__all__ = ["context_overview"]

#: The plots of the laws are this many to a row, each this many inches high.
PANELS_PER_ROW = 3
PANEL_HEIGHT = 3


def context_overview(model: "ContextRegressor", X: ArrayLike | None = None, y: ArrayLike | None = None) -> Figure:
    """Draw `plot_contexts`, then `plot_context_law` for each context, and then `plot_model_domains`.

    Args:
        model: A fitted model.
        X: The inputs to plot. By default, the training rows that the model retains.
        y: The target of each row in `X`.

    Returns:
        A new figure.

    Raises:
        InputError: `X` or `y` is invalid, only one is given, or neither is and the model has no training rows.
    """
    scatter_height = max(4, 0.5 * len(model.contexts_))
    domains_height = 1.2 + 0.22 * sum(len(context.models) for context in model.contexts_)
    column_count = min(len(model.contexts_), PANELS_PER_ROW)
    row_count = math.ceil(len(model.contexts_) / column_count)
    heights = [scatter_height, row_count * PANEL_HEIGHT, domains_height]
    overview = figure(11, sum(heights))
    scatter_figure, laws_figure, domains_figure = overview.subfigures(3, squeeze=False, height_ratios=heights).flat
    plot_contexts(model, X, y, scatter_figure.add_subplot())
    for index in range(len(model.contexts_)):
        plot_context_law(model, index, X, y, laws_figure.add_subplot(row_count, column_count, index + 1))
    plot_model_domains(model, X, y, domains_figure.add_subplot())
    return overview
