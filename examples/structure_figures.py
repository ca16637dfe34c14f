"""Run or resume the two sweeps of docs/structure.md, and draw the figures of that page.

Usage: python examples/structure_figures.py RESULTS_DIRECTORY IMAGES_DIRECTORY
"""

import sys
from pathlib import Path

from learnscape.analysis.theory import mean_field
from learnscape.runs import read_task
from learnscape.runs.sweeps import sweep
from learnscape.viz.style import GREY, INK, figure, legend
from learnscape.viz.sweeps import plot_sweep

EXAMPLES_DIRECTORY = Path(__file__).parent
RULES = ["sample", "map"]
TEACHER_MODES = ["one", "many"]
#: The prior probability of VO in word_order.csv.
VO_PRIOR = 0.6
#: Selects the control conditions. Without a minority, `minority_at` has no effect, so one of its values is enough.
CONTROL_QUERY = "minority == 'none' and minority_at == 'hubs'"
#: The x position just right of the complete graph, which is the last of the eight.
INFINITE_GRAPH_POSITION = 7.5


def create_panel_grid(row_count, column_count):
    """Return a figure and its two-dimensional array of axes."""
    grid_figure = figure(4 * column_count + 1.5, 3 * row_count + 0.5)
    return grid_figure, grid_figure.subplots(row_count, column_count, sharex=True, sharey="row", squeeze=False)


def merge_legends(axes_grid, *extra_handles):
    """Replace the legends of all panels by that of the first, with `extra_handles`, at the top right."""
    first_legend = axes_grid[0, 0].get_legend()
    for ax in axes_grid.flat:
        ax.get_legend().remove()
        ax.label_outer()
    handles = [*first_legend.legend_handles, *extra_handles]
    legend(axes_grid[0, -1], handles=handles, title=first_legend.get_title().get_text())


def plot_control_shares(summary):
    """Plot the share of VO without a minority, with the prior and the limits for an infinite complete graph."""
    grid_figure, axes_grid = create_panel_grid(2, 2)
    for axes_row, rule in zip(axes_grid, RULES, strict=True):
        for ax, teachers in zip(axes_row, TEACHER_MODES, strict=True):
            rows = summary.query(f"{CONTROL_QUERY} and rule == @rule and teachers == @teachers")
            plot_sweep(rows, "share VO", x="graph", by="bottleneck", ax=ax)
            ax.set_title(f"rule = {rule}, teachers = {teachers}")
            prior_line = ax.axhline(VO_PRIOR, color=GREY, linestyle=":", zorder=0, label="prior")
    task = read_task(EXAMPLES_DIRECTORY / "word_order.csv")
    limits = [mean_field(task, bottleneck)["VO"] for bottleneck in summary["bottleneck"].unique()]
    positions = [INFINITE_GRAPH_POSITION] * len(limits)
    (limit_markers,) = axes_grid[0, 1].plot(positions, limits, "<", color=INK, markersize=4, label="infinite complete")
    merge_legends(axes_grid, prior_line, limit_markers)
    return grid_figure


def plot_agreement(summary):
    """Plot the agreement between neighboring samplers, without a minority."""
    grid_figure, axes_grid = create_panel_grid(1, 2)
    chance_agreement = VO_PRIOR**2 + (1 - VO_PRIOR) ** 2
    for ax, teachers in zip(axes_grid[0], TEACHER_MODES, strict=True):
        rows = summary.query(f"{CONTROL_QUERY} and rule == 'sample' and teachers == @teachers")
        plot_sweep(rows, "agreement", x="graph", by="bottleneck", ax=ax)
        ax.set_title(f"teachers = {teachers}")
        chance_line = ax.axhline(chance_agreement, color=GREY, linestyle=":", zorder=0, label="chance, at the prior")
    merge_legends(axes_grid, chance_line)
    return grid_figure


def plot_minority_effect(summary):
    """Plot the share of VO for each placement of the minority, at a bottleneck of 3."""
    summary = summary.query(f"bottleneck == 3 and (minority != 'none' or {CONTROL_QUERY})")
    placements = summary["minority_at"].where(summary["minority"] != "none", "no minority")
    summary = summary.assign(minority_at=placements).drop(columns="minority")
    grid_figure, axes_grid = create_panel_grid(2, 2)
    for axes_row, rule in zip(axes_grid, RULES, strict=True):
        for ax, teachers in zip(axes_row, TEACHER_MODES, strict=True):
            rows = summary.query("rule == @rule and teachers == @teachers")
            plot_sweep(rows, "share VO", x="graph", by="minority_at", ax=ax)
            ax.set_title(f"rule = {rule}, teachers = {teachers}")
    merge_legends(axes_grid)
    return grid_figure


def plot_niche_measures(summary):
    """Plot four measures of the niche world against its locality."""
    grid_figure = figure(9.5, 6)
    axes_grid = grid_figure.subplots(2, 2)
    for ax, measure in zip(axes_grid.flat, ["species", "diversity", "error", "compound_error"], strict=True):
        plot_sweep(summary, measure, x="locality", by="neighbourhood", ax=ax)
        ax.get_legend().set_visible(ax is axes_grid[0, -1])
    return grid_figure


def main(results_directory, images_directory):
    """Run the sweeps in `results_directory`, and save the figures in `images_directory`."""
    structure_summary = sweep(EXAMPLES_DIRECTORY / "structure.toml", results_directory / "structure").summary
    niches_summary = sweep(EXAMPLES_DIRECTORY / "niches.toml", results_directory / "niches").summary
    figures = {
        "structure-beliefs.png": plot_control_shares(structure_summary),
        "structure-agreement.png": plot_agreement(structure_summary),
        "structure-minority.png": plot_minority_effect(structure_summary),
        "structure-niches.png": plot_niche_measures(niches_summary),
    }
    images_directory.mkdir(parents=True, exist_ok=True)
    for file_name, grid_figure in figures.items():
        grid_figure.savefig(images_directory / file_name, dpi=90)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
