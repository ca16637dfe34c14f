"""Learning a straight line from noisy values at fixed points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.tasks.curves import X_GRID
from learnscape.agents.tasks.gaussian import GaussianTask

__all__ = ["LineTask"]


class LineTask(GaussianTask):
    """y = w₀ + w₁ x, with w ~ N(0, spread^2 I). An utterance is y at each of the points `x`, with Gaussian `noise`."""

    display = "curves"

    def __init__(self, x: Sequence[float], spread: float, noise: float) -> None:
        design = np.vander(x, 2, increasing=True)
        super().__init__([0, 0], spread**2 * np.eye(2), noise, design, features=["intercept", "slope"], name="lines")

    def compute_curves(self, hypotheses: NDArray) -> NDArray:
        """Return the values of y at `X_GRID`, along the last axis."""
        return hypotheses[..., :1] + hypotheses[..., 1:] * X_GRID
