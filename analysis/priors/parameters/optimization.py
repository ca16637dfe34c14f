"""Maximization of a log-likelihood over a box of coordinates, some of which may be held fixed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from learnscape.analysis.priors.parameters.bounds import COORDINATE_SPAN

__all__ = ["Optimizer", "Point"]

#: The number of points in the box, for each coordinate, from which the starts of local searches are selected.
SCREENING_POINTS_PER_COORDINATE = 16
LOCAL_SEARCH_COUNT = 3
#: With a gradient, a search with one coordinate fixed screens only this many points for each other coordinate.
SMOOTH_SCREENING_POINTS_PER_COORDINATE = 2

FINITE_DIFFERENCE_STEP = 1e-6
# A gradient search stops at this gain in log-likelihood, or at this slope of it.
GAIN_TOLERANCE = 1e-8
SLOPE_TOLERANCE = 1e-3
# A simplex search starts with this edge, and stops at this edge and this range of log-likelihoods.
INITIAL_SIMPLEX_EDGE = 0.5
SIMPLEX_EDGE_TOLERANCE = 1e-2
SIMPLEX_RANGE_TOLERANCE = 1e-3


class Point(NamedTuple):
    """A value of every coordinate, and the log-likelihood there."""

    coordinates: NDArray
    log_likelihood: float


class Optimizer:
    """Maximizes `compute_log_likelihood`, a function of `coordinate_count` coordinates from 0 to `COORDINATE_SPAN`.

    Args:
        compute_log_likelihood: The function to maximize.
        coordinate_count: The length of its argument.
        observation_count: The number of terms in the log-likelihood, by which the gradient search divides it.
        is_smooth: Whether it has a gradient. Otherwise it may have steps, and is searched by Nelder–Mead.
    """

    def __init__(
        self,
        compute_log_likelihood: Callable[[NDArray], float],
        coordinate_count: int,
        *,
        observation_count: int,
        is_smooth: bool,
    ) -> None:
        self.is_smooth = is_smooth
        self._compute_log_likelihood = compute_log_likelihood
        self._coordinate_count = coordinate_count
        self._observation_count = observation_count
        # A Latin hypercube. Its seed is fixed, so that estimates depend on the data alone.
        point_count = max(1, SCREENING_POINTS_PER_COORDINATE * coordinate_count)
        levels = (np.arange(point_count) + 0.5) * COORDINATE_SPAN / point_count
        self._screening_points = np.random.default_rng(0).permuted(np.tile(levels, (coordinate_count, 1)), axis=1).T

    def find_maximum(self) -> Point:
        """Return the best result of local searches from the best screening points."""
        starts = sorted(map(self._evaluate_point, self._screening_points), key=_get_log_likelihood, reverse=True)
        return max(map(self.improve_point, starts[:LOCAL_SEARCH_COUNT]), key=_get_log_likelihood)

    def find_conditional_maximum(self, index: int, coordinate: float, nearby_points: Sequence[Point]) -> Point:
        """Return the maximum with the coordinate at `index` fixed. `nearby_points` suggest values of the others."""
        free_count = self._coordinate_count - 1
        density = SMOOTH_SCREENING_POINTS_PER_COORDINATE if self.is_smooth else SCREENING_POINTS_PER_COORDINATE
        starts = np.vstack(
            [[point.coordinates for point in nearby_points], self._screening_points[: density * free_count]]
        )
        starts[:, index] = coordinate
        best_start = max(map(self._evaluate_point, np.unique(starts, axis=0)), key=_get_log_likelihood)
        return self.improve_point(best_start, fixed_index=index)

    def improve_point(self, start: Point, fixed_index: int | None = None) -> Point:
        """Return the local maximum near `start`, without changing the coordinate at `fixed_index`."""
        is_free = np.arange(self._coordinate_count) != fixed_index
        if not is_free.any():
            return start
        visited_points = [start]

        def compute_loss(free_coordinates: NDArray) -> float:
            coordinates = start.coordinates.copy()
            coordinates[is_free] = free_coordinates
            visited_points.append(self._evaluate_point(coordinates))
            return -visited_points[-1].log_likelihood

        search = self._run_gradient_search if self.is_smooth else _run_simplex_search
        search(compute_loss, start.coordinates[is_free])
        return max(visited_points, key=_get_log_likelihood)

    def _evaluate_point(self, coordinates: NDArray) -> Point:
        return Point(coordinates, self._compute_log_likelihood(coordinates))

    def _run_gradient_search(self, compute_loss: Callable[[NDArray], float], start: NDArray) -> None:
        scale = 1 / self._observation_count

        def compute_loss_and_gradient(coordinates: NDArray) -> tuple[float, NDArray]:
            loss = compute_loss(coordinates)
            steps = _step_inward(coordinates, FINITE_DIFFERENCE_STEP)
            shifted_losses = np.array([compute_loss(shifted) for shifted in coordinates + np.diag(steps)])
            return scale * loss, scale * (shifted_losses - loss) / steps

        options = {"ftol": scale * GAIN_TOLERANCE, "gtol": scale * SLOPE_TOLERANCE}
        box = [(0, COORDINATE_SPAN)] * len(start)
        minimize(compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=box, options=options)


def _run_simplex_search(compute_loss: Callable[[NDArray], float], start: NDArray) -> None:
    simplex = np.vstack([start, start + np.diag(_step_inward(start, INITIAL_SIMPLEX_EDGE))])
    options = {"initial_simplex": simplex, "xatol": SIMPLEX_EDGE_TOLERANCE, "fatol": SIMPLEX_RANGE_TOLERANCE}
    minimize(compute_loss, start, method="Nelder-Mead", bounds=[(0, COORDINATE_SPAN)] * len(start), options=options)


def _step_inward(coordinates: NDArray, length: float) -> NDArray:
    """Return a step of `length` for each of `coordinates`, toward the middle of the box."""
    return np.where(coordinates < COORDINATE_SPAN / 2, length, -length)


def _get_log_likelihood(point: Point) -> float:
    return point.log_likelihood
