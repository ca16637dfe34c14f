"""A module that models.py imports."""

from functools import cache

SCALE = 0.5


def halve(x):
    return SCALE * x


@cache
def get_threshold(strength):
    if strength < 0:
        raise ValueError("strength is negative")
    return halve(strength)
