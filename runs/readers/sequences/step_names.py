"""Recognizing and ordering the names of a wide table's steps, such as t1, 2024-01, jan and Monday."""

import re
from collections.abc import Sequence

import numpy as np

__all__ = ["get_name_form", "order_step_names"]

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
#: For each month and day of the week, in full and in three letters: its position in its cycle, and the cycle's length.
_CYCLE_POSITIONS = {
    spelling: (position, len(cycle))
    for cycle in (_MONTHS.split(), _WEEKDAYS.split())
    for position, name in enumerate(cycle)
    for spelling in (name, name[:3])
} | {"sept": (8, 12)}
_CYCLE_PATTERN = re.compile(rf"(?<![a-z])({'|'.join(_CYCLE_POSITIONS)})(?![a-z])")


def get_name_form(name: str) -> str:
    """Return `name` in lower case, with # for each number, month or day of the week."""
    return re.sub(r"\d+", "#", _CYCLE_PATTERN.sub("#", name.casefold()))


def order_step_names(names: Sequence[str]) -> list[int] | None:
    """Return the indices that put `names`, which have one form, in the order of time. None means that it is unclear."""
    indices = list(range(len(names)))
    numbers = [tuple(map(int, re.findall(r"\d{1,18}", name))) for name in names]
    cycle_names = [match[0] for name in names if (match := _CYCLE_PATTERN.search(name.casefold()))]
    if len(cycle_names) == len(names) and len(set(cycle_names)) > 1:
        # A series may start anywhere in the year or the week, and advances by at most half of it.
        positions, cycle_lengths = np.array([_CYCLE_POSITIONS[name] for name in cycle_names]).T
        increments = np.diff(positions) % cycle_lengths[0]
        if (increments <= cycle_lengths[0] / 2).all() or (np.diff(positions) > 0).all():
            return indices
        return indices[::-1] if (increments > cycle_lengths[0] / 2).all() else None
    varying_count = sum(len(set(field)) > 1 for field in zip(*numbers, strict=False))
    if varying_count > 1 and not all(re.search(r"^\D*\d{4}\D", name) for name in names):
        return indices  # the fields of 31/12/2023 do not sort as numbers
    order = sorted(indices, key=numbers.__getitem__)
    is_rotated = order[0] > 0 and order == indices[order[0] :] + indices[: order[0]]  # as the hours 22, 23, 0 are
    return None if is_rotated and len(names) > 2 else order
