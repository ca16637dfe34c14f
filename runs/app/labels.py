"""The names that pages give to parameters, in the labels of inputs and in messages."""

import re
from collections.abc import Container

__all__ = ["format_label", "format_option", "quote_label", "replace_option_names"]


def format_label(parameter: str) -> str:
    """Return the label of the input for `parameter`, such as "Date order" for date_order."""
    return parameter.replace("_", " ").capitalize()


def format_option(parameter: str) -> str:
    """Spell `parameter` as the command line does, for the notes of a report that will be downloaded."""
    return "--" + parameter.replace("_", "-")


def quote_label(parameter: str) -> str:
    """Spell `parameter` in a message, where the command line spells it as an option."""
    return f"“{format_label(parameter)}”"


def replace_option_names(text: str, parameters: Container[str]) -> str:
    """Spell as an input each option in `text`, such as --inputs, that stands for one of `parameters`."""

    def replace_option(match: re.Match[str]) -> str:
        parameter = match[1].replace("-", "_")
        return quote_label(parameter) if parameter in parameters else match[0]

    return re.sub(r"--([a-z][a-z-]*)", replace_option, text)
