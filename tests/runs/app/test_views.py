"""Components, rendered without a browser."""

import ipyvuetify
import pandas as pd
import solara

from learnscape.runs.app import transmission
from learnscape.runs.app.page_state import WorldPageState
from learnscape.runs.app.report_view import DrawnReport, ReportView
from learnscape.runs.app.widgets import TextTable
from learnscape.runs.app.world_view import WorldView
from learnscape.runs.reports.report import Report
from learnscape.viz.style import figure


def test_any_report_is_displayed_even_if_a_figure_fails():
    tables = {"first": pd.DataFrame({"name": ["<b>"], "low": [0.5]}), "pareto_front": pd.DataFrame({"n": range(150)})}
    figures = {"blank": figure, "broken": lambda: 1 / 0}
    report = Report("any", {}, "Title", "Text", tables, hidden_columns=("low",), notes=["A note."], figures=figures)
    _, page = solara.render(ReportView(DrawnReport.from_report(report)), handle_error=False)
    first, front = page.find(TextTable).widgets
    assert (first.caption, first.headings, first.rows) == ("First", ["name"], [["<b>"]])
    assert front.caption == "Pareto front (the first 100 of 150 rows)" and len(front.rows) == 100
    notes = [item.children[0] for item in page.find(ipyvuetify.Html, tag="li").widgets]
    assert notes == ["A note.", "The figure broken cannot be drawn (ZeroDivisionError: division by zero)."]
    page.find(ipyvuetify.Html, tag="img").assert_single()
    page.close()


def test_failing_panel_shows_a_message_and_the_page_recovers():
    @solara.component
    def Panels(run):
        solara.Button(f"{1 / (run.world.seed - 1)}")

    page_state = WorldPageState("transmission", transmission.start_run, transmission.INITIAL_VALUES)
    page_state.restart_run()
    page_state.jobs.wait_until_idle()
    _, page = solara.render(WorldView(page_state, solara.Div(), Panels), handle_error=False)
    assert "ZeroDivisionError" in page.find(ipyvuetify.Alert).widget.children[0]
    page_state.apply_changes(seed=3)
    page_state.jobs.wait_until_idle()
    page.find(ipyvuetify.Alert).assert_empty()
    page.find(ipyvuetify.Btn, children=["0.5"]).assert_single()
    page.close()
