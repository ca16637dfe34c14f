"""The plot of where each model of each context holds."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike, NDArray

from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD, FittedModel
from learnscape.viz.contexts.axes import (
    PlottedRows,
    list_condition_columns,
    map_column_to_axis,
    sample_rows,
    select_x_column,
)
from learnscape.viz.style import INK, escape_label, get_color, prepare_axes

if TYPE_CHECKING:
    from learnscape.analysis import ContextRegressor

__all__ = ["plot_model_domains"]

#: The rows are grouped into at most this many bins along a formula's stripe.
MAX_BIN_COUNT = 150
# Stripes are 1 apart on the y axis. These are distances from the center of a stripe.
STRIPE_HALF_HEIGHT = 0.3
FRAME_MARGIN = 0.42


def plot_model_domains(
    model: "ContextRegressor", X: ArrayLike | None = None, y: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a stripe for each formula, dark where it fits the data, and a frame around each context.

    This corresponds to Edmonds' figure 9.

    Args:
        model: A fitted model.
        X: The inputs to plot. By default, the training rows that the model retains.
        y: The target of each row in `X`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: `X` or `y` is invalid, only one is given, or neither is and the model has no training rows.
    """
    ax = prepare_axes(ax)
    fitted_model = model.fitted_model_
    rows = sample_rows(model, X, y)
    order, positions = _arrange_rows(ax, fitted_model, rows)
    bins = np.array_split(np.arange(len(order)), min(MAX_BIN_COUNT, len(order)))
    bin_edges = positions[[*(row_indices[0] for row_indices in bins), -1]]
    sorted_context_indices = rows.context_indices[order]
    segments = np.split(np.arange(len(order)), _find_context_changes(sorted_context_indices))

    stripe_labels: list[str] = []
    for context_index, context in enumerate(fitted_model.contexts):
        first_stripe = len(stripe_labels)
        for rank, formula in enumerate(context.models, 1):
            residuals = rows.target - fitted_model.evaluate_formula(formula, rows.table)
            is_fitted = abs(residuals) <= RESIDUAL_Z_THRESHOLD * context.noise
            stripe_colors = _compute_stripe_colors(is_fitted[order], bins, get_color(context_index))
            y_edges = len(stripe_labels) + np.array([-STRIPE_HALF_HEIGHT, STRIPE_HALF_HEIGHT])
            ax.pcolormesh(bin_edges, y_edges, stripe_colors[None])
            stripe_labels.append(f"{escape_label(formula, 36)}  ({rank})")
        for segment in segments:
            if sorted_context_indices[segment[0]] == context_index:
                _draw_frame(ax, positions[segment], first_stripe=first_stripe, stripe_count=len(context.models))
    ax.set_yticks(range(len(stripe_labels)), stripe_labels, fontsize="x-small")
    ax.set(ylim=(len(stripe_labels) - 0.4, -0.6), title="Where each model holds (dark), with the contexts framed")
    return ax


def _contexts_are_intervals(fitted_model: FittedModel) -> bool:
    """Return whether the x column is ordered, and no condition uses another column."""
    x_column = select_x_column(fitted_model)
    return set(list_condition_columns(fitted_model)) <= {x_column} and fitted_model.schema.columns[x_column].is_ordered


def _find_context_changes(context_indices: IndexArray) -> IndexArray:
    """Return the indices of the rows whose context differs from that of the previous row."""
    return np.flatnonzero(np.diff(context_indices)) + 1


def _arrange_rows(ax: Axes, fitted_model: FittedModel, rows: PlottedRows) -> tuple[IndexArray, NDArray]:
    """Label the x axis. Return the order of `rows` along it, and their positions in that order."""
    x_column = select_x_column(fitted_model)
    if _contexts_are_intervals(fitted_model):
        order = np.argsort(rows.table[x_column], kind="stable")
        return order, map_column_to_axis(fitted_model, rows.table, x_column, ax.xaxis)[order]
    ax.set_xlabel("rows, by context")
    order = np.lexsort([rows.table[x_column], rows.context_indices])
    return order, np.arange(len(order))


def _compute_stripe_colors(is_fitted: BoolArray, bins: list[IndexArray], color: str) -> FloatArray:
    """Return an RGBA color for each of `bins`, whose opacity is the fraction of its rows that the formula fits."""
    colors = np.tile(to_rgba(color), (len(bins), 1))
    colors[:, 3] = [is_fitted[row_indices].mean() for row_indices in bins]
    return colors


def _draw_frame(ax: Axes, positions: NDArray, *, first_stripe: int, stripe_count: int) -> None:
    """Draw a rectangle around `stripe_count` stripes, from the first of `positions` to the last."""
    left = ax.convert_xunits(positions[0])
    right = ax.convert_xunits(positions[-1])
    height = stripe_count - 1 + 2 * FRAME_MARGIN
    corner = (left, first_stripe - FRAME_MARGIN)
    ax.add_patch(Rectangle(corner, right - left, height, fill=False, edgecolor=INK, clip_on=False))
