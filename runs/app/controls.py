"""The inputs of a page's sidebar."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_type_hints

import reacton.ipyvuetify as v

from learnscape.runs.app.labels import format_label, replace_option_names
from learnscape.runs.app.page_state import PageState
from learnscape.runs.app.server import MAX_UPLOAD_BYTES
from learnscape.runs.app.widgets import FileChooser, SuggestionField
from learnscape.runs.readers.files import Upload

__all__ = ["FormInputs", "get_option_help", "parse_input", "render_upload_button"]


def get_option_help(options_class: type) -> dict[str, str]:
    """Return the command line's help on each field of `options_class`, with options spelled as labels."""
    hints = get_type_hints(options_class, include_extras=True)
    return {name: replace_option_names(hint.__metadata__[0].help, hints) for name, hint in hints.items()}


def parse_input(text: str) -> int | float | str | None:
    """Convert `text` to a number if it is one, so that the script shows a number. Empty text is None."""
    text = text.strip()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){1,6}", text):
        return int(text.replace(",", ""))
    if text[-1:].isdigit():  # excludes "inf" and "nan"
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(text)
    return text or None


@dataclass(frozen=True)
class FormInputs:
    """Renders inputs by name.

    Attributes:
        values: The value of each input.
        tooltips: The tooltip of each input.
        on_change: Is called with the name of an input as a keyword, and its new value.
    """

    values: Mapping[str, Any]
    tooltips: Mapping[str, str]
    on_change: Callable[..., None]

    def render_select(self, name: str, options: Sequence[object], **select_options: Any) -> None:
        """Render a menu for one of `options` or, with multiple=True, several."""
        with v.Html(tag="div", attributes={"title": self.tooltips[name]}).key(name):
            v.Select(
                label=format_label(name),
                v_model=self.values[name],
                on_v_model=lambda value: self._report_change(name, value),
                items=list(options),
                dense=True,
                outlined=True,
                hide_details=True,
                menu_props={"offsetY": True, "maxHeight": 500},
                **select_options,
            )

    def render_switch(self, name: str) -> None:
        """Render a menu for False or True."""
        self.render_select(name, [{"text": "off", "value": False}, {"text": "on", "value": True}])

    def render_text_field(
        self,
        name: str,
        suggestions: Sequence[object] = (),
        placeholder: str = "",
        *,
        parse_text: Callable[[str], object] = parse_input,
        disabled: bool = False,
    ) -> None:
        """Render a text field with a menu of `suggestions`. Its value is validated when it is used."""
        value = self.values[name]
        SuggestionField.element(  # type: ignore[attr-defined]
            label=format_label(name),
            text="" if value is None else str(value),
            on_text=lambda text: self._report_change(name, parse_text(text)),
            suggestions=[str(suggestion) for suggestion in suggestions],
            placeholder=placeholder,
            tooltip=self.tooltips[name],
            disabled=disabled,
        ).key(name)

    def _report_change(self, name: str, value: object) -> None:
        if value != self.values[name]:
            self.on_change(**{name: value})


def render_upload_button(page_state: PageState, tooltip: str, on_upload: Callable[[Upload], None]) -> None:
    """Render a button that adds the chosen file to the page's uploads, and passes it to `on_upload`."""

    def receive_file(name: str, buffers: Sequence[memoryview]) -> None:
        if buffers:
            page_state.uploads[name] = Upload(name, bytes(buffers[0]))
            on_upload(page_state.uploads[name])
        else:
            limit = f"{MAX_UPLOAD_BYTES // 10**6} MB"
            page_state.message.set(f"{name} is larger than {limit}, the app's limit. Use the command line.")

    FileChooser.element(tooltip=tooltip, receive_file=receive_file).key("upload")  # type: ignore[attr-defined]
