"""Reading an edge list's column of directions, such as Gephi's Type."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.runs.readers.cell_parsing import normalize_name
from learnscape.runs.readers.raw_table import RawTable

__all__ = ["BACKWARD", "BOTH_WAYS", "FORWARD", "find_direction_column", "parse_directions"]

FORWARD = 1
BACKWARD = -1
BOTH_WAYS = 0
_UNKNOWN = 2
_DIRECTIONS_BY_KEY = {
    **dict.fromkeys(("directed", "forward", "oneway", "one-way", "->", "→"), FORWARD),
    **dict.fromkeys(("backward", "reverse", "<-", "←"), BACKWARD),
    **dict.fromkeys(("undirected", "mutual", "both", "bidirectional", "twoway", "two-way", "<->", "↔"), BOTH_WAYS),
}
#: The values of a column called "directed".
_DIRECTIONS_BY_BOOLEAN = {
    **dict.fromkeys(("true", "yes", "1"), FORWARD),
    **dict.fromkeys(("false", "no", "0"), BOTH_WAYS),
}


def find_direction_column(body: RawTable, names: Sequence[str], indices: Sequence[int]) -> int | None:
    """Return the one of the columns `indices` that holds directions. One called "type" may hold something else."""
    for index in indices:
        key = normalize_name(names[index])
        if key in ("direction", "directed", "isdirected") and any(body.get_column(index)):
            return index
        if key in ("type", "edgetype") and {"directed", "undirected"} & set(map(str.lower, {*body.get_column(index)})):
            return index
    return None


def parse_directions(body: RawTable, column_index: int, name: str, *, directed: bool | None) -> NDArray:
    """Return the direction of each edge. An unknown one is refused, unless `directed` overrides the column."""
    directions_by_key = _DIRECTIONS_BY_KEY
    if normalize_name(name).endswith("directed"):
        directions_by_key = directions_by_key | _DIRECTIONS_BY_BOOLEAN
    codes, cells = pd.factorize(body.get_column(column_index))
    directions = np.array([directions_by_key.get(normalize_name(cell), _UNKNOWN) for cell in cells])[codes]
    is_unknown = directions == _UNKNOWN
    if directed is None and is_unknown.any():
        row_index = int(is_unknown.argmax())
        raise InputError(
            f'{body.format_location(row_index)}, column "{name}": "{cells[codes[row_index]][:60]}" is not a direction.',
            parameter="directed",
            remedy="Write directed or undirected there, or set {directed} or {undirected} for all edges.",
        )
    return np.where(is_unknown, FORWARD, directions)
