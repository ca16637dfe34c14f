"""The inputs that settle how an uploaded file is read. They are the commands' options of the same names."""

from collections.abc import Mapping
from typing import Any

import solara

from learnscape.runs.app.controls import FormInputs
from learnscape.runs.readers.file_format import DATE_ORDERS, FILE_FORMAT_NAMES

__all__ = ["GRAPH_FILE_OPTIONS", "TABLE_FILE_OPTIONS", "render_file_options", "select_given_options"]

#: The initial value of each option, which leaves it to the reader.
TABLE_FILE_OPTIONS: dict[str, Any] = dict.fromkeys(FILE_FORMAT_NAMES)
GRAPH_FILE_OPTIONS: dict[str, Any] = dict.fromkeys(
    ("directed", "weight", "endpoints", "node_label", *FILE_FORMAT_NAMES)
)

#: Empty text means "detect", so this is typed for the empty string that some options take.
_EMPTY_TEXT = '""'
_SUGGESTIONS = {
    "encoding": ("utf-8", "cp1252", "cp1251", "gb18030"),
    "separator": ("comma", "semicolon", "tab", "space"),
    "decimal": ("point", "comma"),
    "date_order": DATE_ORDERS,
    "missing": (_EMPTY_TEXT,),
    "weight": (_EMPTY_TEXT,),
    "node_label": (_EMPTY_TEXT,),
}
_DIRECTIONS = [{"text": "yes", "value": True}, {"text": "no", "value": False}]


def select_given_options(file_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `file_options` that the user has set, as the keyword arguments of a reader."""
    return {name: "" if value == _EMPTY_TEXT else value for name, value in file_options.items() if value is not None}


def render_file_options(inputs: FormInputs) -> None:
    """Render an input for each of `inputs.values`, in a section that starts closed."""
    with solara.v.Html(tag="details", class_="learnscape-file-options").key("file options"):
        solara.v.Html(tag="summary", children=["File options"])
        with solara.Div(classes=["learnscape-pairs"]):
            for name in inputs.values:
                if name == "directed":
                    inputs.render_select(name, _DIRECTIONS, placeholder="detected", clearable=True)
                else:
                    suggestions = _SUGGESTIONS.get(name, ())
                    inputs.render_text_field(name, suggestions, "detected", parse_text=lambda text: text or None)
