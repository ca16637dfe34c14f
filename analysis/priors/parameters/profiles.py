"""Profile likelihoods: the maximum log-likelihood at each value of one parameter, over all the others.

The deviance of a value is twice the amount by which its profile is below the maximum. By Wilks' theorem, the values
whose deviance is at most the 95% point of χ² with one degree of freedom are a 95% confidence set. The square root of
the deviance, the z-score, is nearly linear on each side of the maximum, so it is what is interpolated.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from learnscape.agents._base.progress import report_progress
from learnscape.analysis.priors.intervals import compute_critical_value
from learnscape.analysis.priors.parameters.bounds import COORDINATE_SPAN, Bounds
from learnscape.analysis.priors.parameters.optimization import Optimizer, Point

__all__ = ["CRITICAL_DEVIANCE", "Profile", "compute_difference_interval", "compute_profiles"]

CRITICAL_Z_SCORE = compute_critical_value(1)
CRITICAL_DEVIANCE = CRITICAL_Z_SCORE**2

#: A profile is first computed at this many evenly spaced coordinates, which reveal any second mode.
SMOOTH_GRID_SIZE = 9
STEPPED_GRID_SIZE = 25
#: Within the interval, points are added until neighbors differ by at most this z-score, or are this close.
MAX_Z_SCORE_STEP = 0.8
MIN_COORDINATE_STEP = 0.02
#: The precision of a limit, as a fraction of the distance between the points that bracket it.
LIMIT_TOLERANCE = 1e-2
#: Values whose deviance is below this fit equally well, to the precision of the search.
FLAT_DEVIANCE = 2e-3
#: A parameter is not identified if its profile is flat at this fraction of the interval's width from the maximum. A
#: quadratic profile has a deviance of 0.04 there.
PLATEAU_FRACTION = 0.05
#: The most times that a profile can find a higher maximum, from which all profiles are computed again.
MAX_RESTART_COUNT = 5
#: The number of values of each parameter that the interval of a difference is computed from.
DIFFERENCE_GRID_SIZE = 400
_STAGE = "Fitting parameters"


@dataclass(frozen=True)
class Profile:
    """The profile likelihood of one parameter.

    Attributes:
        bounds: The parameter's range.
        values: The values at which it was computed, in ascending order.
        deviances: The deviance at each of `values`.
        best_value: A value that has the maximum likelihood.
        low: The lower limit of the smallest interval that contains the 95% confidence set.
        high: Its upper limit.
        has_ties: Whether values far from `best_value` fit as well, as on a ridge or at a second peak.
    """

    bounds: Bounds
    values: NDArray
    deviances: NDArray
    best_value: float
    low: float
    high: float
    has_ties: bool

    @property
    def reached_bounds(self) -> list[float]:
        """The bounds that are limits of the interval."""
        return [bound for bound in (self.bounds.low, self.bounds.high) if bound in (self.low, self.high)]

    @property
    def is_identified(self) -> bool:
        """Whether one value fits best, and the data exclude at least one of the bounds."""
        return not self.has_ties and len(self.reached_bounds) < 2

    @property
    def is_at_bound(self) -> bool:
        """Whether the estimate is one of the bounds."""
        return self.is_identified and self.best_value in (self.bounds.low, self.bounds.high)

    @property
    def is_disconnected(self) -> bool:
        """Whether the interval contains values that the data exclude, between two modes."""
        is_inside = (self.low < self.values) & (self.values < self.high)
        return bool((self.deviances[is_inside] > (CRITICAL_Z_SCORE + MAX_Z_SCORE_STEP) ** 2).any())

    @property
    def estimate(self) -> float:
        """`best_value`, or NaN if the parameter is not identified."""
        return self.best_value if self.is_identified else math.nan

    def interpolate_interval(self) -> tuple[NDArray, NDArray]:
        """Return closely spaced values from `low` to `high`, and their deviances."""
        convert = self.bounds.convert_to_coordinate
        coordinates = np.linspace(convert(self.low), convert(self.high), DIFFERENCE_GRID_SIZE)
        z_scores = np.interp(coordinates, convert(self.values), np.sqrt(self.deviances))
        return np.array([self.bounds.convert_to_value(coordinate) for coordinate in coordinates]), z_scores**2


def compute_profiles(optimizer: Optimizer, all_bounds: Sequence[Bounds]) -> list[Profile]:
    """Find the maximum of the likelihood that `optimizer` searches, and return the profile of each parameter."""
    report_progress(_STAGE, 0, len(all_bounds) + 1)
    maximum = optimizer.find_maximum()
    for _ in range(MAX_RESTART_COUNT):
        tracers = [_ProfileTracer(optimizer, maximum, index, bounds) for index, bounds in enumerate(all_bounds)]
        profiles = []
        for completed_count, tracer in enumerate(tracers, start=1):
            report_progress(_STAGE, completed_count, len(tracers) + 1)
            profiles.append(tracer.trace_profile())
        points = [maximum, *(point for tracer in tracers for point in tracer.points.values())]
        best_point = max(points, key=lambda point: point.log_likelihood)
        if 2 * (best_point.log_likelihood - maximum.log_likelihood) < FLAT_DEVIANCE:
            break
        maximum = optimizer.improve_point(best_point)
    report_progress(_STAGE, 1, 1)
    return profiles


def compute_difference_interval(first: Profile, second: Profile) -> tuple[float, float]:
    """Return the 95% profile-likelihood interval of `second` minus `first`, which come from independent data.

    The deviance of a pair of values is the sum of their deviances.
    """
    first_values, first_deviances = first.interpolate_interval()
    second_values, second_deviances = second.interpolate_interval()
    is_plausible = np.add.outer(second_deviances, first_deviances) <= CRITICAL_DEVIANCE
    differences = np.subtract.outer(second_values, first_values)[is_plausible]
    return float(differences.min()), float(differences.max())


class _ProfileTracer:
    """Computes the profile of the coordinate at `index`. `points` has the conditional maximum at each coordinate."""

    def __init__(self, optimizer: Optimizer, maximum: Point, index: int, bounds: Bounds) -> None:
        self._optimizer = optimizer
        self._maximum = maximum
        self._index = index
        self._bounds = bounds
        self._best_coordinate = float(maximum.coordinates[index])
        self.points = {self._best_coordinate: maximum}

    def trace_profile(self) -> Profile:
        """Compute the profile over the whole range, and more finely within the interval."""
        grid = np.linspace(0, COORDINATE_SPAN, SMOOTH_GRID_SIZE if self._optimizer.is_smooth else STEPPED_GRID_SIZE)
        for coordinate in sorted(grid.tolist(), key=lambda value: abs(value - self._best_coordinate)):
            self._compute_z_score(coordinate)
        for point in self._list_secondary_modes():  # a peak may be narrower than the grid
            peak = self._optimizer.improve_point(point)
            self.points.setdefault(float(peak.coordinates[self._index]), peak)
        while midpoints := self._list_missing_midpoints():
            for coordinate in midpoints:
                self._compute_z_score(coordinate)

        convert = self._bounds.convert_to_value
        low = convert(self._find_limit(sorted(self.points)))
        high = convert(self._find_limit(sorted(self.points, reverse=True)))
        best_value = convert(self._best_coordinate)
        offset = PLATEAU_FRACTION * (high - low)
        probes = [value for value in (best_value - offset, best_value + offset) if low < value < high]
        probed_coordinates = [float(self._bounds.convert_to_coordinate(value)) for value in probes]
        distant_coordinates = [other for other in self.points if abs(convert(other) - best_value) > offset]
        has_ties = any(map(self._is_flat, probed_coordinates + distant_coordinates))
        if not has_ties:  # a search in logarithms stops short of a bound, where the slope vanishes
            best_value = convert(next(filter(self._is_flat, (0.0, COORDINATE_SPAN, self._best_coordinate))))

        coordinates = sorted(self.points)
        deviances = np.array([self._compute_z_score(coordinate) ** 2 for coordinate in coordinates])
        return Profile(
            self._bounds, np.array(list(map(convert, coordinates))), deviances, best_value, low, high, has_ties
        )

    def _compute_z_score(self, coordinate: float) -> float:
        if coordinate not in self.points:
            below = max((other for other in self.points if other < coordinate), default=self._best_coordinate)
            above = min((other for other in self.points if other > coordinate), default=self._best_coordinate)
            nearby_points = [self.points[below], self.points[above], self._maximum]
            self.points[coordinate] = self._optimizer.find_conditional_maximum(self._index, coordinate, nearby_points)
        return math.sqrt(2 * max(0.0, self._maximum.log_likelihood - self.points[coordinate].log_likelihood))

    def _is_flat(self, coordinate: float) -> bool:
        return self._compute_z_score(coordinate) ** 2 < FLAT_DEVIANCE

    def _list_secondary_modes(self) -> list[Point]:
        """Return the computed points, other than the maximum, that are higher than both their neighbors."""
        points = [self.points[coordinate] for coordinate in sorted(self.points)]
        heights = np.pad([point.log_likelihood for point in points], 1, constant_values=-np.inf)
        is_mode = 2 * (heights[1:-1] - np.maximum(heights[:-2], heights[2:])) > FLAT_DEVIANCE
        return [point for point in itertools.compress(points, is_mode) if point is not self._maximum]

    def _list_missing_midpoints(self) -> list[float]:
        midpoints = []
        for left, right in itertools.pairwise(sorted(self.points)):
            lower_z_score, higher_z_score = sorted(map(self._compute_z_score, (left, right)))
            is_coarse = higher_z_score - lower_z_score > MAX_Z_SCORE_STEP and right - left > MIN_COORDINATE_STEP
            if lower_z_score < CRITICAL_Z_SCORE and is_coarse:
                midpoints.append((left + right) / 2)
        return midpoints

    def _find_limit(self, coordinates: list[float]) -> float:
        """Return where the profile first enters the confidence set, along the computed `coordinates`."""

        def compute_excess(coordinate: float) -> float:
            return self._compute_z_score(coordinate) - CRITICAL_Z_SCORE

        position = next(position for position, coordinate in enumerate(coordinates) if compute_excess(coordinate) <= 0)
        if position == 0:
            return coordinates[0]
        outside, inside = coordinates[position - 1 : position + 1]
        return brentq(compute_excess, outside, inside, xtol=LIMIT_TOLERANCE * abs(outside - inside))
