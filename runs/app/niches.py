"""The page of niche worlds."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import solara

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer
from learnscape.runs.app import contexts, examples
from learnscape.runs.app.controls import FormInputs, get_option_help
from learnscape.runs.app.file_inputs import TABLE_FILE_OPTIONS, select_given_options
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.app.recorded_run import RecordedRun
from learnscape.runs.app.scripts import RecordedCall
from learnscape.runs.app.table_inputs import TABLE_TOOLTIPS, Columns, get_table_name, read_columns, render_table_inputs
from learnscape.runs.app.world_view import WorldView, render_advance_button
from learnscape.runs.options.evolve import EvolveOptions
from learnscape.runs.readers.files import Upload
from learnscape.runs.readers.problems import read_problem_table
from learnscape.runs.reports.evolve import summarize_niches
from learnscape.runs.reports.report import Report
from learnscape.viz.canvas import PlotFunction
from learnscape.viz.components import Plot, Species
from learnscape.viz.niches import plot_compound, plot_coverage, plot_domains, plot_fitness, plot_species_map
from learnscape.worlds.niche import defaults
from learnscape.worlds.niche.model import NicheWorld

__all__ = ["EXAMPLES", "NichesPageState", "Page"]

MAX_POPULATION = 20_000
EXAMPLES = {"sunspots": examples.SUNSPOTS, "piecewise": examples.PIECEWISE, "regions": examples.REGIONS}
#: These settings find short formulas with the right constants.
_SHORT_FORMULA_SETTINGS = {"depth": 2, "mutation": 0.1, "parsimony": 0.03, "scaling": True, "tuning": 3}
_UPLOAD_SETTINGS: dict[str, Any] = {"target": None, "over": [], "neighbourhood": 30, **_SHORT_FORMULA_SETTINGS}
_EXAMPLE_SETTINGS: dict[str, dict[str, Any]] = {
    "sunspots": {
        "target": "sunspots",
        "over": [],
        "neighbourhood": defaults.NEIGHBORHOOD,
        "depth": defaults.DEPTH,
        "mutation": defaults.MUTATION,
        "parsimony": defaults.PARSIMONY,
        "scaling": defaults.SCALING,
        "tuning": defaults.TUNING,
    },
    "piecewise": {"target": "y", "over": ["x"], "neighbourhood": 40, **_SHORT_FORMULA_SETTINGS},
    "regions": {"target": "y", "over": ["a", "b"], "neighbourhood": 30, **_SHORT_FORMULA_SETTINGS},
}
_TOOLTIPS = {
    **get_option_help(EvolveOptions),
    **TABLE_TOOLTIPS,
    "over": "One or two columns that span the grid on which formulas live. By default, row order.",
    "locality": "Each entrant of a tournament is the nearest of this many random formulas, so 1 ignores distance.",
}


def _start_run(
    *,
    data: str | Upload,
    file_options: dict[str, Any],
    columns: Columns,
    target: str | None,
    over: list[str],
    inputs: list[str],
    lags: object,
    **settings: Any,
) -> RecordedRun:
    roles: dict[str, Any] = {"target": target, "over": over or None, "inputs": inputs or None, "lags": lags}
    settings["population"] = check_integer("population", settings["population"], 1, MAX_POPULATION)
    settings["seed"] = check_integer("seed", settings["seed"], 0)
    file_options = select_given_options(file_options)
    if isinstance(data, Upload):
        if not columns.numeric_names:
            raise InputError(f"{data.name} has no column of numbers to predict.")
        read_call = RecordedCall("learnscape.runs", read_problem_table, {"source": data, **roles, **file_options})
        table = read_call.assign_variable("data", read_call())
    else:
        table = EXAMPLES[data].load_table()
    arguments = {"data": table, **{role: names for role, names in roles.items() if names is not None}, **settings}
    table_path = None if data == defaults.DATA_SET else Path(get_table_name(data))
    options = EvolveOptions(table_path, **roles, **settings, **file_options)
    summarize = partial(_summarize_run, replace(options, neighbourhood=str(options.neighbourhood)))
    run = RecordedRun(RecordedCall("learnscape.worlds", NicheWorld, arguments), summarize, "")
    run.description = _describe_upload(data, run.world) if isinstance(data, Upload) else EXAMPLES[data].description
    return run


def _describe_upload(upload: Upload, world: NicheWorld) -> str:
    problem = world.problem
    description = f"Formulas predict {problem.target} in {len(problem.observed):,} rows of {upload.name}."
    if problem.lags:
        lag_name = problem.variables[-1]
        description += f" {lag_name} is its value {problem.lags[-1]} rows earlier, and so on."
    return description + ("" if problem.inputs else " x is the row's number.")


def _summarize_run(options: EvolveOptions, run: RecordedRun) -> Report:
    consolidation_step_count = sum(count for method_name, count in run.method_calls if method_name == "consolidate")
    options = replace(options, steps=run.world.steps - consolidation_step_count, consolidate=consolidation_step_count)
    report = summarize_niches(run.world, options)
    if any(method_name == "consolidate" for method_name, _ in run.method_calls[:-1]):
        report.notes.append("The run went on after consolidation. The app's script repeats that; the command cannot.")
    return report


class NichesPageState(WorldPageState):
    """The state of this page."""

    def __init__(self) -> None:
        values = {
            **_get_example_values(defaults.DATA_SET),
            "population": defaults.POPULATION,
            "locality": defaults.LOCALITY,
            "crossover": defaults.CROSSOVER,
            "seed": 1,
        }
        super().__init__("niches", _start_run, values)

    def select_table(self, data: str | Upload, file_options: dict[str, Any]) -> None:
        """Start a run on a table. At first an upload's last column of numbers is predicted over its first other one."""
        if not isinstance(data, Upload):
            self.apply_changes(**_get_example_values(data))
            return
        if data != self.values.peek()["data"]:
            self.set_values(inputs=[], lags=None, **_UPLOAD_SETTINGS)
        self.apply_changes(data=data, file_options=file_options, columns=None)

    def build_run(self, values: dict[str, Any]) -> RecordedRun:
        """Return a new run. Unknown columns are read first, and fill the menus even if no run can then be built."""
        if values["columns"] is not None:
            return super().build_run(values)
        columns = read_columns(values["data"], values["file_options"])
        target = columns.select_target(values["target"])
        over = columns.filter_names(values["over"])
        if target != values["target"]:
            over = [name for name in columns.ordered_names if name != target][:1]
        changes = {"columns": columns, "target": target, "over": over, "inputs": columns.filter_names(values["inputs"])}
        if self.values.peek() is values:
            self.set_values(**changes)
        return super().build_run(values | changes)

    def select_target(self, target: str) -> None:
        """Select the column to predict, which then has no other role."""
        values = self.values.peek()
        selections = {role: [name for name in values[role] if name != target] for role in ("over", "inputs")}
        self.apply_changes(target=target, **selections)


def _get_example_values(name: str) -> dict[str, Any]:
    columns = Columns.from_table(EXAMPLES[name].build_table())
    values: dict[str, Any] = {
        "data": name,
        "file_options": TABLE_FILE_OPTIONS,
        "columns": columns,
        "inputs": [],
        "lags": None,
    }
    return values | _EXAMPLE_SETTINGS[name]


@solara.lab.computed
def _create_page_state() -> NichesPageState:
    """Solara computes this once for each tab."""
    return NichesPageState()


@solara.component
def _ContextsButton(page_state: NichesPageState) -> None:
    router = solara.use_router()

    def open_contexts_page() -> None:
        values = page_state.values.peek()
        contexts_state = contexts.create_page_state.value
        contexts_state.uploads.update(page_state.uploads)
        contexts_state.select_table(values["data"], values["file_options"], values["target"])
        contexts_state.start_search()
        router.push("/contexts")

    tooltip = "Search this table on the Contexts page. The run here is kept."
    solara.Button(
        "Find contexts", on_click=open_contexts_page, outlined=True, color="primary", attributes={"title": tooltip}
    )


@solara.component
def _Inputs(page_state: NichesPageState) -> None:
    inputs = FormInputs(page_state.values.value, _TOOLTIPS, page_state.apply_changes)
    columns = inputs.values["columns"] or Columns()
    other_names = [name for name in columns.ordered_names if name != inputs.values["target"]]
    consolidation_tooltip = "Run ten generations with no variation and short jumps, so that domains become contiguous."
    with solara.Div(classes=["learnscape-inputs"]):
        with solara.Div(classes=["learnscape-pairs"]):
            render_advance_button(page_state, "Run 50", 50)
            render_advance_button(page_state, "Consolidate", 10, "consolidate", consolidation_tooltip)
        _ContextsButton(page_state)
        render_table_inputs(page_state, inputs, EXAMPLES, page_state.select_table)
        with solara.Div(classes=["learnscape-pairs"]).key("settings"):
            replace(inputs, on_change=page_state.select_target).render_select("target", columns.numeric_names)
            inputs.render_select("over", other_names, multiple=True, placeholder="row order")
            inputs.render_select("inputs", other_names, multiple=True, placeholder="numbers")
            inputs.render_text_field("lags", ["none", 1, "1,2,4"], "default", parse_text=lambda text: text or None)
            inputs.render_text_field("neighbourhood", [1, 3, 7, 15, 30, 100, "all"])
            inputs.render_text_field("locality", [1, 3, 10, 30, 100])
            inputs.render_text_field("crossover", [0, 0.1, 0.3, 0.9])
            inputs.render_text_field("mutation", [0, 0.1, 0.3])
            inputs.render_text_field("population", [100, 300, 723, 2000, 7230])
            inputs.render_text_field("depth", [2, 3, 4, 5])
            inputs.render_text_field("parsimony", [0, 0.01, 0.03, 0.1])
            inputs.render_switch("scaling")
            inputs.render_text_field("tuning", [0, 3, 10])
            inputs.render_text_field("seed", range(1, 6))


@solara.component
def _Panels(run: RecordedRun) -> None:
    world = run.world
    with solara.Div(classes=["learnscape-niches"]):
        with solara.Div(classes=["learnscape-data"]):
            if len(world.problem.over) == 2:
                Plot(world, [plot_compound], "The compound model", "100%").key("compound")
                Plot(world, [plot_species_map], "Domains", "100%").key("map")
            else:
                plots: list[PlotFunction] = [plot_compound, partial(plot_domains, by_rank=True)]  # as in the table
                Plot(world, plots, "The compound model and domains", "100%").key("both")
        Plot(world, [plot_fitness, plot_coverage], "Fitness and coverage", "100%")
        Species(world)


@solara.component
def Page() -> Any:
    """Formulas on a grid."""
    page_state = _create_page_state.value
    return WorldView(page_state, _Inputs(page_state), _Panels)
