import io
import itertools

import numpy as np
import pandas as pd
import pytest

from learnscape.agents._base.errors import InputError
from learnscape.viz.style import figure
from learnscape.viz.sweep_heatmaps import heatmap_overview, plot_heatmap
from learnscape.viz.sweeps import plot_sweep, sweep_overview


def build_summary(measures=("share", "degree"), **varied_values):
    rows = itertools.product(*varied_values.values(), measures)
    table = pd.DataFrame(rows, columns=[*varied_values, "measure"], dtype=object)
    means = np.arange(len(table), dtype=float)
    return table.assign(mean=means, low=means - 1, high=means + 2, runs=3, exact=means + 0.5)


def test_points_intervals_and_exact_values_match_the_summary():
    ax = plot_sweep(build_summary(size=[30, 10, 20]), "share", "size", ax=figure().add_subplot())
    mean_line, exact_line = ax.lines
    assert mean_line.get_xydata().tolist() == [[10, 2], [20, 4], [30, 0]]
    assert exact_line.get_xydata().tolist() == [[10, 2.5], [20, 4.5], [30, 0.5]]
    assert ax.collections[0].get_segments()[0].tolist() == [[10, 1], [10, 4]]


def test_plot_sweep_rejects_rows_that_differ_in_another_parameter():
    with pytest.raises(InputError, match="also differ in rule"):
        plot_sweep(build_summary(size=[1, 2], rule=["map", 2]), "share", "size")


def test_overview_puts_further_parameters_in_columns_or_holds_them_constant():
    overview = sweep_overview(build_summary(a=[1, 2, 3], b=["x", "y", "z"], c=[1, 2], d=[1, 2], e=["u", "v"]))
    assert [ax.get_title() for ax in overview.axes] == ["c = 1\nd = 1", "c = 1\nd = 2", "c = 2\nd = 1", "c = 2\nd = 2"]
    assert overview.get_suptitle().endswith("at e = u")


@pytest.mark.parametrize("varied_values", [{}, {"task": ["$\\bad$", "_b"], "rule": ["$\\bad$", 2]}, {"m": [None, 2]}])
def test_overview_renders_missing_mixed_and_mathtext_values(varied_values):
    overview = sweep_overview(build_summary(["share $\\bad$"], **varied_values))
    overview.savefig(io.BytesIO(), dpi=20)
    point_count = sum(len(line.get_xdata()) for line in overview.axes[0].lines)
    assert point_count == 2 * np.prod([len(values) for values in varied_values.values()])


def test_interval_of_a_share_is_clipped_to_the_unit_interval():
    ax = plot_sweep(build_summary(["share OV"], size=[5]), "share OV", "size", ax=figure().add_subplot())
    assert ax.collections[0].get_segments()[0][:, 1].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("values", "scale"),
    [([1, 2, 3, 20], "log"), ([10, 20, 30], "linear"), ([0, 0.001, 0.01, 0.1, 1], "symlog"), ([0, 5, 10], "linear")],
)
def test_axis_is_logarithmic_where_the_values_call_for_it(values, scale):
    assert plot_sweep(build_summary(size=values), "share", "size", ax=figure().add_subplot()).get_xscale() == scale


def test_heat_map_has_each_mean_in_the_cell_of_its_values():
    summary = build_summary(["share"], rewire=[0.1, 0.001, 0.01], size=[20, 10])
    ax = plot_heatmap(summary.iloc[:-1], "share", "rewire", "size", ax=figure().add_subplot())
    assert ax.collections[0].get_array().tolist() == [[3, None, 1], [2, 4, 0]]
    edges = ax.collections[0].get_coordinates()
    assert np.log10(edges[0, :, 0].tolist()) == pytest.approx([-3.5, -2.5, -1.5, -0.5])
    assert edges[:, 0, 1].tolist() == [5, 15, 25]


def test_heat_map_overview_needs_two_numeric_parameters_and_gives_others_a_common_color_scale():
    overview = heatmap_overview(build_summary(rule=["$\\bad$", "map"], a=[1, 2], b=[1, 2, 3]))
    overview.savefig(io.BytesIO(), dpi=20)
    first_ax, second_ax, _ = overview.axes
    assert (first_ax.get_xlabel(), first_ax.get_ylabel(), second_ax.get_title()) == ("b", "a", "share\nrule = map")
    assert first_ax.collections[0].get_clim() == second_ax.collections[0].get_clim() == (0, 22)
    with pytest.raises(InputError, match="two parameters that vary over numbers"):
        heatmap_overview(build_summary(rule=["sample", "map"], a=[1, 2]))
