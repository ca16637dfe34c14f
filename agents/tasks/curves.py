"""Tasks whose hypotheses are functions from x to y, stored as their values on a grid."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from typing_extensions import override

from learnscape.agents._base.validation import match_choice
from learnscape.agents.tasks.base import Task

__all__ = ["INITIAL_CURVES", "X_GRID", "CurveTask"]

#: The values of x at which a function is evaluated.
X_GRID = np.linspace(0, 1, 50)
INITIAL_CURVES = {"positive": X_GRID, "negative": 1 - X_GRID, "u-shaped": (2 * X_GRID - 1) ** 2, "random": X_GRID}

# The least-squares coefficients of x and x², as weights on the values at X_GRID.
_FEATURE_WEIGHTS = np.stack(
    [np.polyfit(X_GRID, np.eye(len(X_GRID)), 1)[0], np.polyfit(X_GRID, np.eye(len(X_GRID)), 2)[0]], axis=1
)


class CurveTask(Task):
    """A hypothesis begins with the values of y at `X_GRID`, and an utterance is a pair (x, y).

    A chain can start "positive" (y = x), "negative" (y = 1 − x), "u-shaped", "random" (the values of y shuffled),
    or from the 50 values of any other function.
    """

    display = "curves"
    features: tuple[str, ...] = ("slope", "curvature")

    def compute_curves(self, hypotheses: NDArray) -> NDArray:
        """Return the values of y at `X_GRID`, along the last axis."""
        return hypotheses[..., : len(X_GRID)]

    @override
    def describe(self, hypotheses: NDArray) -> NDArray:
        """Return the least-squares slope and curvature of each of `hypotheses`."""
        # Unlike a matrix product, einsum rounds a row the same way however many rows there are.
        return np.einsum("hx,fx->hf", self.compute_curves(hypotheses), np.ascontiguousarray(_FEATURE_WEIGHTS.T))

    @override
    def create_initial_hypotheses(self, start: Any, node_count: int, rng: Generator) -> NDArray:
        if not isinstance(start, str):
            return super().create_initial_hypotheses(self._convert_initial_curves(start), node_count, rng)
        name = match_choice("start", start, [*INITIAL_CURVES, "rarest"])
        curves = np.tile(INITIAL_CURVES["random" if name == "rarest" else name], (node_count, 1))
        return self._convert_initial_curves(rng.permuted(curves, axis=1) if name in ("random", "rarest") else curves)

    def _convert_initial_curves(self, curves: Any) -> Any:
        """Convert the values of y that an experimenter supplies to hypotheses."""
        return curves
