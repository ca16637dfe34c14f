"""Solara components that display a world, for the app and for any `SolaraViz` page. They need the `app` extra."""

import base64
import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import ipyvuetify
import numpy as np
import solara
import traitlets
from matplotlib.axes import Axes
from mesa.visualization.utils import update_counter
from reacton.core import get_render_context

from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.theory.comparison import compare, compute_exact_result
from learnscape.viz.canvas import Canvas, PlotFunction
from learnscape.viz.niches import assign_species_colors
from learnscape.viz.style import get_color
from learnscape.viz.transmission.results import plot_long_run
from learnscape.worlds.niche.model import NicheWorld
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["Contexts", "LongRun", "Plot", "Species", "get_world_lock", "make_plot", "use_updates"]

#: The convergence check costs as much as the run, so `LongRun` refreshes when the step count has grown by this factor.
REFRESH_GROWTH_FACTOR = 1.05
#: The wait has a timeout, in case the updating thread holds a lock that rendering needs.
_RENDER_TIMEOUT_SECONDS = 10
_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()


def get_world_lock(world: object) -> threading.RLock:
    """Return the lock under which components read `world`. Hold it to change a world from another thread."""
    return _LOCKS.setdefault(world, threading.RLock())


def use_updates() -> int:
    """Render this component again at each of Mesa's updates, and return the number of updates.

    Mesa's Play button steps from its own thread. Each step restarts a render that another thread has in progress, so a
    page that is slower than the steps would never finish rendering. An update therefore waits for the render.
    """
    render_context = get_render_context()

    def wait_for_render(_: int) -> None:
        if get_render_context(required=False) is not render_context and render_context.thread_lock.acquire(
            timeout=_RENDER_TIMEOUT_SECONDS
        ):
            render_context.thread_lock.release()

    solara.use_effect(lambda: update_counter.subscribe(wait_for_render), [])
    return update_counter.get()


class _ResizableImage(ipyvuetify.VuetifyTemplate):
    """An image that reports its `viewport_size`: its width and height in device pixels, and the pixels per inch."""

    source = traitlets.Unicode().tag(sync=True)
    label = traitlets.Unicode().tag(sync=True)
    height = traitlets.Unicode().tag(sync=True)
    viewport_size: traitlets.List = traitlets.List().tag(sync=True)
    template = traitlets.Unicode("""
        <template>
          <div class="learnscape-plot" :style="{position: 'relative', width: '100%', height}">
            <img v-if="source" :src="source" :alt="label" draggable="false"
                 style="position: absolute; width: 100%; height: 100%; object-fit: contain">
          </div>
        </template>
        <script>
        module.exports = {
          mounted() {
            this.observer = new ResizeObserver(() => {
              clearTimeout(this.timer);
              this.timer = setTimeout(this.measure, this.viewport_size.length ? 200 : 0);
            });
            this.observer.observe(this.$el);
          },
          destroyed() { this.observer.disconnect(); clearTimeout(this.timer); },
          methods: {
            measure() {
              const zoom = Math.max(0.8, Math.min(innerWidth / 1280, innerHeight / 800));
              const size = [this.$el.clientWidth, this.$el.clientHeight, 96 * zoom];
              if (size[0] > 100 && size[1] > 100) this.viewport_size = size.map(n => Math.round(n * devicePixelRatio));
            }
          }
        }
        </script>""").tag(sync=True)


@solara.component
def Plot(
    world: Any, plots: Sequence[PlotFunction], label: str = "", height: str = "380px", frame: object = None
) -> None:
    """Display stacked plots of a world, which are redrawn at each of Mesa's updates.

    Args:
        world: The first argument of each plot function.
        plots: Functions of (world, ax).
        label: The image's text for screen readers.
        height: The CSS height. The image fills the available width.
        frame: If given, the plots are redrawn only when this value changes.
    """
    viewport_size, set_viewport_size = solara.use_state(list[int]())

    def create_canvas() -> Canvas | None:
        if not viewport_size:
            return None
        pixel_width, pixel_height, dpi = viewport_size
        return Canvas(pixel_width / dpi, pixel_height / dpi, dpi, len(plots))

    canvas = solara.use_memo(create_canvas, [world, viewport_size, len(plots)])

    def render_image() -> str:
        with get_world_lock(world):
            return (
                "data:image/png;base64," + base64.b64encode(canvas.render_png(world, plots)).decode() if canvas else ""
            )

    update_count = use_updates()
    source = solara.use_memo(render_image, [canvas, update_count if frame is None else frame])
    _ResizableImage.element(source=source, label=label, height=height, on_viewport_size=set_viewport_size)  # type: ignore[attr-defined]


def make_plot(*plots: PlotFunction) -> Callable[[Any], Any]:
    """Create an entry for the `components` of `SolaraViz`.

    Args:
        *plots: Functions of (world, ax), such as `plot_course`.

    Returns:
        A component that takes the world.
    """
    return partial(
        Plot, plots=plots, label=", ".join(getattr(plot_function, "__name__", "plot") for plot_function in plots)
    )


@solara.component
def LongRun(world: TransmissionWorld, height: str = "290px") -> None:
    """Display long-run estimates with the prior and the exact answer, above notes that explain any difference.

    Args:
        world: A transmission world.
        height: The CSS height of the plot.
    """
    use_updates()
    with get_world_lock(world):
        frame = math.floor(math.log(world.steps + 1, REFRESH_GROWTH_FACTOR))
        theory = solara.use_memo(lambda: compute_exact_result(world), [world])
        comparison = solara.use_memo(lambda: compare(world, theory) if world.steps else None, [world, frame])
    notes = comparison.notes if comparison else [theory.explanation, world.task.caveat]
    with solara.Div(classes=["learnscape-long-run"]):
        Plot(world, [partial(plot_long_run, comparison=comparison, theory=theory)], "The long run", height, frame)
        solara.Div(classes=["learnscape-notes"], children=[solara.Text(f"{note} ") for note in notes])


class _FormulaTable(ipyvuetify.VuetifyTemplate):
    """A table of plain text. The first cell of each row is its color, and the last is a formula."""

    headings: traitlets.List = traitlets.List().tag(sync=True)
    rows: traitlets.List = traitlets.List().tag(sync=True)
    template = traitlets.Unicode("""
        <template>
          <table class="learnscape-formulas">
            <tr><th></th><th v-for="heading in headings">{{ heading }}</th></tr>
            <tr v-for="row in rows">
              <td :style="{color: row[0]}">&#9632;</td><td v-for="cell in row.slice(1)" :title="cell">{{ cell }}</td>
            </tr>
          </table>
        </template>
        <style id="learnscape-formulas">
          .learnscape-formulas { width: 100%; border-collapse: collapse; white-space: nowrap; text-align: right; }
          .learnscape-formulas th { font-weight: 500; border-bottom: 1px solid #A6A6A6; }
          .learnscape-formulas td, .learnscape-formulas th { padding: 0 0.4em; }
          .learnscape-formulas tr > :last-child {
            width: 100%; max-width: 0; text-align: left; overflow: hidden; text-overflow: ellipsis;
          }
        </style>""").tag(sync=True)


def _format_rounded_formula(formula: Formula, world: NicheWorld) -> str:
    """Round constants to the fewest digits (4 or more) that keep 99% of values within 1% of the target's spread."""
    rows = world.problem.columns[:, :: 1 + len(world.problem.observed) // 200]
    table = dict(zip(world.problem.variables, rows, strict=True))
    exact_values = formula(table)
    tolerance = 0.01 * world.problem.observed.std()
    for digits in range(4, 18):
        rounded_formula = Formula(
            tuple(float(f"{node:.{digits}g}") if isinstance(node, float) else node for node in formula.nodes)
        )
        if np.isclose(rounded_formula(table), exact_values, 0, tolerance, equal_nan=True).mean() >= 0.99:
            break
    return str(rounded_formula)


@solara.component
def Species(world: NicheWorld) -> None:
    """Display the most frequent formula of each of the largest species, in that species' color.

    Args:
        world: A niche world.
    """
    use_updates()
    with get_world_lock(world):
        colors = assign_species_colors(world)
        species = world.species(len(colors)).set_index("species")
    rows = [
        [colors[name], f"{size:,}", f"{error:.3g}", _format_rounded_formula(formula, world)]
        for name, size, error, formula in species.loc[list(colors), ["size", "error", "formula"]].itertuples()
    ]
    _FormulaTable.element(headings=["size", "error", "leading formula"], rows=rows)  # type: ignore[attr-defined]


@solara.component
def Contexts(model: Any, height: str = "380px", *, X: Any = None, y: Any = None) -> None:
    """Display the data colored by context, above each context's condition and best formula.

    Args:
        model: A fitted `ContextRegressor`.
        height: The CSS height of the plot.
        X: The inputs to plot. By default, the training rows that the model retains.
        y: The target of each row in `X`.
    """
    from learnscape.viz.contexts import plot_contexts

    def plot_without_legend(model: Any, ax: Axes) -> None:
        plot_contexts(model, X, y, ax).legend_ = None  # the table is the legend

    rows = [
        [get_color(index), f"{context.share:.0%}", f"{context.noise:.3g}", context.condition, str(context.models[0])]
        for index, context in enumerate(model.contexts_)
    ]
    Plot(model, [plot_without_legend], "The data by context", height, frame=rows)
    _FormulaTable.element(headings=["rows", "noise", "condition", "formula"], rows=rows)  # type: ignore[attr-defined]
