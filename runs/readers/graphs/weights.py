"""Selecting the column or the attribute that holds the weights of edges."""

import re
from collections.abc import Sequence

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.labels import format_labels
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.notes import add_reader_note

__all__ = ["find_weight_name", "is_id_or_time_name", "is_weight_name", "select_weight_attribute"]

#: The normalized names of weights, in order of preference.
_WEIGHT_NAME_PATTERNS = (
    re.compile(r"weight"),
    re.compile(r"(edge|tie|link)?(weights?|strength)(\(.*\))?|w|wt"),
    re.compile(r"counts?|frequency|freq|value|n"),
)
_ID_OR_TIME_PATTERN = re.compile(
    r"(.*[\s_.])?(id|key|index|row|t|ts|time|timestamp|date|datetime|year|month|day|start|end)|edge|rownames|#",
    re.IGNORECASE,
)


def is_id_or_time_name(name: str) -> bool:
    """Return whether a column called `name` identifies or dates an edge, and so is not its weight."""
    return bool(_ID_OR_TIME_PATTERN.fullmatch(name))


def is_weight_name(name: str) -> bool:
    """Return whether `name` is "weight" or a synonym of it."""
    return any(pattern.fullmatch(normalize_name(name)) for pattern in _WEIGHT_NAME_PATTERNS)


def find_weight_name(file_name: str, names: Sequence[str], weight: str | None) -> str | None:
    """Return the one of `names` that `weight` selects or, by default, that means weight. None means there is none."""
    if weight == "":
        return None
    if weight is not None:
        matches = [name for name in names if name == weight]
        matches = matches or [name for name in names if normalize_name(name) == normalize_name(weight)]
        if not matches:
            raise InputError(
                f'The edges of {file_name} have no "{weight}". They have: {format_labels(names) or "nothing else"}.',
                parameter="weight",
            )
        return _get_only_name(file_name, matches)
    for pattern in _WEIGHT_NAME_PATTERNS:
        if matches := [name for name in names if pattern.fullmatch(normalize_name(name))]:
            return _get_only_name(file_name, matches)
    return None


def select_weight_attribute(
    file_name: str, names: Sequence[str], numeric_names: Sequence[str], weight: str | None
) -> str | None:
    """Like `find_weight_name`, for the attributes of edges. A note names the `numeric_names` that are not selected."""
    weight_name = find_weight_name(file_name, names, weight)
    unused_names = [name for name in numeric_names if name != weight_name and not is_id_or_time_name(name)]
    if weight is None and weight_name is not None and normalize_name(weight_name) != "weight":
        add_reader_note(
            f'{file_name}: "{weight_name}" was read as the edge weight.',
            remedy='For none, set {weight} "".',
            should_warn=False,
        )
    if weight is None and unused_names:
        add_reader_note(
            f"{file_name}: the edge attributes {format_labels(unused_names)} are not used.",
            remedy="To weight the edges by one, set {weight}.",
            should_warn=weight_name is None,
        )
    return weight_name


def _get_only_name(file_name: str, matches: Sequence[str]) -> str:
    if len(matches) > 1:
        raise InputError(
            f"{file_name}: each of {format_labels(matches)} could be the edge weight.",
            parameter="weight",
            remedy="Select one with {weight}.",
        )
    return matches[0]
