"""The range of a fitted parameter, and the coordinate in which it is searched."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_number

__all__ = ["COORDINATE_SPAN", "Bounds"]

#: Coordinates run from 0 to this. One unit is then about one unit of log-odds, which suits the optimizer's first step.
COORDINATE_SPAN = 10.0

_TRANSFORMS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "linear": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "logit": (logit, expit),
}


class Bounds:
    """The lowest and the highest value of the parameter `name`, which are the two items of `limits`.

    Attributes:
        scale: The function of the value in which the coordinate is linear: "logit" strictly between 0 and 1, "log"
            above 0, and otherwise "linear". It affects the search, and neither estimates nor intervals.

    Raises:
        InputError: `limits` is not two finite numbers in ascending order.
    """

    def __init__(self, name: str, limits: Any) -> None:
        if not isinstance(limits, list | tuple | np.ndarray) or len(limits) != 2:
            raise InputError(
                f"The bounds of {name} must be a pair (low, high), not {limits!r:.60}.", parameter="bounds"
            )
        self.low = check_number(f"The lower bound of {name}", limits[0])
        self.high = check_number(f"The upper bound of {name}", limits[1], self.low, strict=True)
        self.scale: Literal["linear", "log", "logit"] = "linear"
        if self.low > 0:
            self.scale = "logit" if self.high < 1 else "log"
        transform, self._invert = _TRANSFORMS[self.scale]
        self._origin = transform(self.low)
        self._unit = (transform(self.high) - self._origin) / COORDINATE_SPAN

    def convert_to_value(self, coordinate: float) -> float:
        """Return the parameter's value at `coordinate`. At each end it is exactly the bound."""
        if coordinate <= 0:
            return self.low
        if coordinate >= COORDINATE_SPAN:
            return self.high
        return float(self._invert(self._origin + self._unit * coordinate))

    def convert_to_coordinate(self, value: ArrayLike) -> Any:
        """Return the coordinate of each `value`."""
        transform, _ = _TRANSFORMS[self.scale]
        return (transform(value) - self._origin) / self._unit
