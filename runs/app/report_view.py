"""Displaying any command's report."""

import base64
import io
import logging
from collections.abc import Container
from typing import NamedTuple, Self

import reacton.ipyvuetify as v
import solara

from learnscape.runs.app.labels import format_label, replace_option_names
from learnscape.runs.app.widgets import TextTable
from learnscape.runs.reports.report import FIGURE_DPI, Report, format_cell

__all__ = ["DrawnReport", "ReportView"]

MAX_VISIBLE_ROWS = 100


class DrawnReport(NamedTuple):
    """A report, with each figure as the address of an image, and a note on each figure that could not be drawn."""

    report: Report
    images: dict[str, str]
    failures: list[str]

    @classmethod
    def from_report(cls, report: Report) -> Self:
        """Draw the figures of `report`. One that fails does not cost the tables."""
        images = {}
        failures = []
        for name, create_figure in report.figures.items():
            buffer = io.BytesIO()
            try:
                create_figure().savefig(buffer, format="png", dpi=FIGURE_DPI)
            except Exception as error:
                logging.getLogger(__name__).exception("Drawing the figure %s failed", name)
                failures.append(f"The figure {name} cannot be drawn ({type(error).__name__}: {error}).")
            else:
                images[name] = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
        return cls(report, images, failures)


def _render_table(report: Report, name: str) -> None:
    table = report.tables[name]
    visible_part = report.select_visible_part(table, MAX_VISIBLE_ROWS)
    suffix = f" (the first {MAX_VISIBLE_ROWS} of {len(table):,} rows)" if len(table) > MAX_VISIBLE_ROWS else ""
    TextTable.element(  # type: ignore[attr-defined]
        caption=format_label(name) + suffix,
        headings=[str(heading) for heading in visible_part.columns],
        is_numeric=[dtype.kind in "iuf" for dtype in visible_part.dtypes],
        rows=[[format_cell(value) for value in row] for row in visible_part.itertuples(index=False)],
    )


@solara.component
def ReportView(drawn_report: DrawnReport, input_names: Container[str] = ()) -> None:
    """The title, the text and the main table of a report, and then its notes, its other tables and its figures.

    A note that names an option among `input_names` names the page's input instead.
    """
    report, images, failures = drawn_report
    table_names = list(report.tables)
    with solara.Div(classes=["learnscape-report"]):
        v.Html(tag="h2", children=[report.title])
        if report.text:
            v.Html(tag="pre", children=[report.text])
        for name in table_names[:1]:
            _render_table(report, name)
        if notes := [*(replace_option_names(note, input_names) for note in report.notes), *failures]:
            v.Html(tag="ul", children=[v.Html(tag="li", children=[note]) for note in notes])
        with solara.Div(classes=["learnscape-tables"]):
            for name in table_names[1:]:
                _render_table(report, name)
        for name, source in images.items():
            v.Html(tag="img", attributes={"src": source, "alt": f"The figure of {name.replace('_', ' ')}"})
