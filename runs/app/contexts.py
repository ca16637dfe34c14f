"""The page that finds the contexts in a table. It displays the report of `learnscape contexts`, and adds nothing."""

import dataclasses
from typing import Any, NamedTuple, get_args, get_type_hints

import reacton.ipyvuetify as v
import solara

from learnscape.agents._base.errors import InputError
from learnscape.runs.app import examples
from learnscape.runs.app.archive import archive_report
from learnscape.runs.app.controls import FormInputs, get_option_help, parse_input
from learnscape.runs.app.file_inputs import TABLE_FILE_OPTIONS, select_given_options
from learnscape.runs.app.labels import format_label, format_option
from learnscape.runs.app.page_state import PageState
from learnscape.runs.app.page_view import PageView
from learnscape.runs.app.report_view import DrawnReport, ReportView
from learnscape.runs.app.scripts import RecordedCall, ScriptVariable, format_literal, format_script
from learnscape.runs.app.table_inputs import (
    TABLE_TOOLTIPS,
    Columns,
    get_table_name,
    read_columns,
    render_table_inputs,
)
from learnscape.runs.options.contexts import ContextsOptions
from learnscape.runs.readers.files import Upload
from learnscape.runs.readers.notes import collect_reader_notes
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.runs.reports.contexts import build_contexts_report
from learnscape.worlds.niche.arguments import parse_list

__all__ = ["ContextSearch", "ContextsPageState", "Page", "create_page_state", "find_contexts"]

EXAMPLES = {"piecewise": examples.PIECEWISE, "regions": examples.REGIONS, "sunspots": examples.LAGGED_SUNSPOTS}
#: The options that are lists of columns, with what an empty list means.
_COLUMN_PLACEHOLDERS = {"inputs": "all other columns", "over": "all inputs", "categories": "the columns of text"}
#: The default of every other option of the command, each of which has an input.
_SETTING_DEFAULTS = {
    field.name: field.default
    for field in dataclasses.fields(ContextsOptions)
    if field.name not in ("table", "target", *_COLUMN_PLACEHOLDERS, *TABLE_FILE_OPTIONS)
}
_TOOLTIPS = {
    **get_option_help(ContextsOptions),
    **TABLE_TOOLTIPS,
    "inputs": "The columns to predict from. By default, all but the target.",
    "functions": "The functions that formulas may use, such as add,multiply,exp.",
    "include_rows": "Whether the downloaded model stores rows of your table, so that it can be trained further.",
}
_INTRODUCTION = "Find contexts searches for the conditions under which different formulas predict the target."


class ContextSearch(NamedTuple):
    """A finished search: the input `values`, the `options` that they stand for, and the command's report."""

    values: dict[str, Any]
    options: ScriptVariable
    drawn_report: DrawnReport

    def format_script(self) -> str:
        """Return a Python script that prints the same report, and writes the same files."""
        statements = [
            "report = build_contexts_report(options)",
            "report.print_text()",
            'report.save_files("context-results")',
        ]
        return format_script(self.options, statements, ["from learnscape.runs import build_contexts_report"])

    def build_archive(self) -> bytes:
        """Return a zip archive of the files that `--out` writes, with every figure that could be drawn."""
        report, images, _ = self.drawn_report
        return archive_report(dataclasses.replace(report, figures={name: report.figures[name] for name in images}))


def find_contexts(values: dict[str, Any]) -> ContextSearch:
    """Run `learnscape contexts` with the options that the input `values` stand for."""
    if not values["target"]:
        raise InputError("There is no column to predict.", parameter="target", remedy="Name one with {target}.")
    for name in _SETTING_DEFAULTS:
        if any(map(is_code_spec, [values[name], *parse_list(values[name])])):  # the command would run that file
            raise InputError(f"{format_label(name)} cannot name a Python file in the app. Use the command line.")
    data = values["data"]
    arguments = {"table": data if isinstance(data, Upload) else _upload_example(data), "target": values["target"]}
    arguments |= {name: values[name] for name in _COLUMN_PLACEHOLDERS if values[name]}
    arguments |= {
        name: values[name] for name, default in _SETTING_DEFAULTS.items() if values[name] not in (None, default)
    }
    call = RecordedCall("learnscape.runs", ContextsOptions, arguments | select_given_options(values["file_options"]))
    options = call()
    with collect_reader_notes(format_option):
        report = build_contexts_report(options)
    report.parameters = {**report.parameters, "table": options.table.name}
    call.arguments["seed"] = report.parameters["seed"]  # which was generated if the input is empty
    return ContextSearch(values, call.assign_variable("options", options), DrawnReport.from_report(report))


def _upload_example(name: str) -> ScriptVariable:
    """Return an example as a CSV file in memory, because the command reads files."""
    data = EXAMPLES[name].load_table()
    upload = Upload(f"{name}.csv", data.value.to_csv(index=False).encode())
    code = f"{data.code}\ntable = Upload({format_literal(upload)}, data.to_csv(index=False).encode())"
    return ScriptVariable("table", upload, code, (*data.imports, "from learnscape.runs import Upload"))


class ContextsPageState(PageState[ContextSearch]):
    """The state of this page. A search starts only on request."""

    def __init__(self) -> None:
        data = next(iter(EXAMPLES))
        columns = Columns.from_table(EXAMPLES[data].build_table())
        values: dict[str, Any] = {"data": data, "file_options": TABLE_FILE_OPTIONS, "columns": columns}
        values |= {"target": columns.select_target(None), **{name: [] for name in _COLUMN_PLACEHOLDERS}}
        super().__init__("contexts", values | _SETTING_DEFAULTS | {"seed": 1})

    def select_table(self, data: str | Upload, file_options: dict[str, Any], target: str | None = None) -> None:
        """Select a table, and fill the menus with its columns. Columns stay selected if only `file_options` change."""
        self.jobs.cancel_jobs()
        if data != self.values.peek()["data"] or target:
            self.set_values(target=target, **{name: [] for name in _COLUMN_PLACEHOLDERS})
        self.apply_changes(data=data, file_options=file_options, columns=Columns())

        def list_columns() -> Columns:
            if isinstance(data, Upload):
                return read_columns(data, file_options)
            return Columns.from_table(EXAMPLES[data].build_table())

        def show_columns(columns: Columns) -> None:
            values = self.values.peek()
            selections = {name: columns.filter_names(values[name]) for name in _COLUMN_PLACEHOLDERS}
            self.set_values(columns=columns, target=columns.select_target(values["target"]), **selections)

        self.jobs.submit_job("Reading the table", list_columns, show_columns)

    def select_target(self, target: str | None) -> None:
        """Select the column to predict, which then has no other role."""
        values = self.values.peek()
        selections = {role: [name for name in values[role] if name != target] for role in _COLUMN_PLACEHOLDERS}
        self.apply_changes(target=target, **selections)

    def start_search(self) -> None:
        """Search with the input values, once the table has been read."""
        self.message.set("")
        self.jobs.submit_job("Finding contexts", lambda: find_contexts(self.values.peek()), self.result.set)


@solara.lab.computed
def create_page_state() -> ContextsPageState:
    """Solara computes this once for each tab."""
    return ContextsPageState()


def _render_setting(inputs: FormInputs, name: str) -> None:
    """Render the input that suits the type of the command's option `name`."""
    option_type = get_type_hints(ContextsOptions)[name]
    if option_type is bool:
        inputs.render_switch(name)
    else:
        is_text = str in (option_type, *get_args(option_type))
        parse_text = (lambda text: text.strip() or None) if is_text else parse_input
        inputs.render_text_field(name, placeholder="default", parse_text=parse_text)


@solara.component
def _SearchButton(page_state: ContextsPageState) -> None:
    solara.Button(
        "Find contexts",
        on_click=page_state.start_search,
        color="primary",
        disabled=page_state.jobs.activity.value is not None,
        attributes={"title": _INTRODUCTION},
    )


@solara.component
def _Inputs(page_state: ContextsPageState) -> None:
    inputs = FormInputs(page_state.values.value, _TOOLTIPS, page_state.apply_changes)
    columns = inputs.values["columns"]
    other_names = [name for name in columns.names if name != inputs.values["target"]]
    with solara.Div(classes=["learnscape-inputs"]):
        _SearchButton(page_state)
        render_table_inputs(page_state, inputs, EXAMPLES, page_state.select_table)
        target_input = dataclasses.replace(inputs, on_change=page_state.select_target)
        target_input.render_text_field("target", columns.names, parse_text=lambda text: text.strip() or None)
        for name, placeholder in _COLUMN_PLACEHOLDERS.items():
            inputs.render_select(name, other_names, multiple=True, placeholder=placeholder)
        with solara.Div(classes=["learnscape-pairs"]).key("settings"):
            for name in _SETTING_DEFAULTS:
                _render_setting(inputs, name)


def _describe_table(values: dict[str, Any]) -> str:
    data = values["data"]
    if isinstance(data, Upload):
        return f"{data.name} has {len(values['columns'].names):,} columns." if values["columns"].names else ""
    return EXAMPLES[data].description


@solara.component
def _SearchView(page_state: ContextsPageState) -> None:
    values = page_state.values.value
    search = page_state.result.value
    with solara.Div(classes=["learnscape-contexts"]):
        if search is None:
            solara.Text(f"{_describe_table(values)} {_INTRODUCTION}", classes=["learnscape-description"])
        else:
            if search.values == values:
                solara.Text(_describe_table(values), classes=["learnscape-description"])
            else:
                table_name = get_table_name(search.values["data"])
                message = f"This result, for {table_name}, is from earlier inputs. Find contexts replaces it."
                v.Alert(type="info", text=True, dense=True, children=[message])
            ReportView(search.drawn_report, input_names=[*values, *TABLE_FILE_OPTIONS]).key("report")


@solara.component
def Page() -> Any:
    """The contexts in a table."""
    page_state = create_page_state.value
    # Mesa puts these on the other pages. The switch is hidden, and makes the theme follow the system's.
    bar = solara.AppBar(children=[solara.AppBarTitle("learnscape"), solara.lab.ThemeToggle()])
    return solara.Div(children=[bar, PageView(page_state, _Inputs(page_state), _SearchView(page_state))])
