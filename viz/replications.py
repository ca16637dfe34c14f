"""A grouped bar chart, for comparing computed values with published ones."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from learnscape.viz.style import GREY, escape_label, get_color, legend, prepare_axes

__all__ = ["plot_grouped_bars"]

#: The total width of a group of bars, as a fraction of the distance between groups.
GROUP_WIDTH = 0.8
#: If any value is larger, the labels of the bars have no decimals.
MAX_DECIMAL_VALUE = 10


def plot_grouped_bars(table: pd.DataFrame, y_label: str, ax: Axes | None = None) -> Axes:
    """Plot a group of bars for each row of `table`. The first column is the reference, and is gray."""
    ax = prepare_axes(ax)
    bar_width = GROUP_WIDTH / len(table.columns)
    value_format = "%.0f" if table.max(axis=None) > MAX_DECIMAL_VALUE else "%.2f"
    for column_index, (name, values) in enumerate(table.items()):
        positions = np.arange(len(table)) + (column_index + 0.5) * bar_width - GROUP_WIDTH / 2
        color = GREY if column_index == 0 else get_color(column_index - 1)
        bars = ax.bar(positions, values, bar_width, color=color, label=escape_label(name))
        ax.bar_label(bars, fmt=value_format, fontsize=7)
    ax.set_xticks(range(len(table)), [escape_label(label) for label in table.index])
    ax.set(xlabel=escape_label(table.index.name or ""), ylabel=escape_label(y_label, 60))
    legend(ax)
    return ax
