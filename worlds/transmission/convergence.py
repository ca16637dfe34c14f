"""A convergence diagnostic for a transmission world, based on overdispersed starts.

The variation within a run cannot reveal a state that the run has never left. So copies of the world restart from
extreme populations, and each must reach the estimate within the burn-in. If one does not, its remaining distance
widens the intervals. If the time to return varies between trials, the world may also make rare excursions to such
states, and the intervals allow for a few excursions that the run did not contain.

A user's learners may have memory, and their run may then settle at a random value, as a Pólya urn does. A restart can
pass that value without staying there. So such a world is also run several times from its initial memory, and the
variation between those replicates widens the intervals, as in Gelman and Rubin's diagnostic.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape.agents.tasks.base import Task
from learnscape.worlds.transmission.batch_means import BatchMeans
from learnscape.worlds.transmission.batch_sums import BatchAccumulator
from learnscape.worlds.transmission.defaults import BURN_IN_DIVISOR
from learnscape.worlds.transmission.population import Population
from learnscape.worlds.transmission.state import TransmissionState

__all__ = [
    "CompletedRun",
    "Convergence",
    "compare_replicates",
    "diagnose_convergence",
    "select_feature_starts",
    "select_hypothesis_starts",
    "simulate_replicates",
]

MIN_STEPS = 25
#: A run whose successive batches have a higher correlation than this is too short for its autocorrelation time.
MAX_AUTOCORRELATION = 0.6
MAX_START_COUNT = 8
#: Each start is tried at least this many times, so that one fast return is not taken as evidence.
MIN_TRIAL_COUNT = 3
#: The number of trials if their return paths differ much.
MAX_TRIAL_COUNT = 12
#: The excursions that a run without any may have missed: three by the rule of three, and one for the few trials.
UNOBSERVED_EXCURSION_COUNT = 4
#: A remaining distance below this is zero.
DISTANCE_TOLERANCE = 1e-12
#: A remaining distance above this makes the intervals as wide as possible, so no further start is tried.
MAX_USEFUL_DISTANCE = 0.99
#: A hypothesis with a larger share than this dominates the run, and a restart must reach its share too.
DOMINANT_SHARE = 0.25
REPLICATE_COUNT = 5
#: Replicates disagree if their mean squared deviation is this many times what the run's standard error predicts. It is
#: the 99% quantile of F with REPLICATE_COUNT and 9 degrees of freedom.
MAX_REPLICATE_VARIANCE_RATIO = 6.06
#: The 97.5% quantile of Student's t with REPLICATE_COUNT degrees of freedom.
REPLICATE_T_QUANTILE = 2.57


class CompletedRun(NamedTuple):
    """The parts of a world that long-run estimates need."""

    population: Population
    accumulator: BatchAccumulator
    step_count: int
    seed: int
    #: None if the world must not be restarted, because each update is a call of a language model.
    copy_state: Callable[[], TransmissionState] | None
    has_memory: bool
    #: For a finite task, a mask that is false for each hypothesis that no node can have in the long run.
    find_possible_hypotheses: Callable[[], NDArray]


class OverdispersedStart(NamedTuple):
    """A population in which every node has the same extreme hypothesis.

    Attributes:
        hypothesis: That hypothesis.
        label: Its description in messages.
        compute_distances: Maps observed populations to the fraction of the distance to the estimate that remains,
            with a row for each step and a column for each criterion.
    """

    hypothesis: Any
    label: str
    compute_distances: Callable[[NDArray], NDArray]


class ReturnPath(NamedTuple):
    """One trial from a start: the distance that remained, the steps until it was zero, and its sum over those steps."""

    remaining_distance: float
    step_count: int
    area: float


class Convergence(NamedTuple):
    """The result of the diagnostic. Distances are fractions of the distance from a start to the estimate.

    Attributes:
        remaining_distance: The largest distance that remained after the burn-in.
        max_return_steps: The number of steps that the slowest trial took.
        excursion_bias: The distance by which unobserved excursions could move the average.
        is_too_short: Whether the run has fewer than MIN_STEPS steps.
        slowest_start: The label of the start with the `remaining_distance`, if that is not zero.
        autocorrelation: The lag-one correlation of the batches.
        replicates_disagree: Whether restarts of a world with memory settled at other values than the run.
    """

    remaining_distance: float
    max_return_steps: int
    excursion_bias: float
    is_too_short: bool = False
    slowest_start: str | None = None
    autocorrelation: float = 0.0
    replicates_disagree: bool = False

    @property
    def is_mixed(self) -> bool:
        """Whether the run passed every check."""
        is_drifting = self.autocorrelation > MAX_AUTOCORRELATION
        return not (self.is_too_short or self.slowest_start or is_drifting or self.replicates_disagree)


def diagnose_convergence(run: CompletedRun, starts: list[OverdispersedStart], autocorrelation: float) -> Convergence:
    """Restart a copy of the world from each of `starts`, and measure its return to the estimate."""
    if run.step_count < MIN_STEPS:
        return Convergence(1.0, run.step_count, 0.0, is_too_short=True)
    if run.copy_state is None:
        return Convergence(0.0, run.step_count, 0.0, autocorrelation=autocorrelation)
    state = run.copy_state()
    burn_in = run.step_count // BURN_IN_DIVISOR
    slowest_start = None
    remaining_distance = 0.0
    max_return_steps = 1
    excursion_std = 0.0
    for start in starts:
        paths: list[ReturnPath] = []
        while _needs_another_trial(paths, burn_in):
            paths.append(_simulate_return(state, start, burn_in))
            if paths[-1].remaining_distance > max(remaining_distance, DISTANCE_TOLERANCE):
                remaining_distance = paths[-1].remaining_distance
                slowest_start = start.label
                break
        max_return_steps = max(max_return_steps, *(path.step_count + 1 for path in paths))
        excursion_std = max(excursion_std, float(np.std([path.area for path in paths])))
        if remaining_distance > MAX_USEFUL_DISTANCE:
            break
    excursion_bias = UNOBSERVED_EXCURSION_COUNT * excursion_std / (run.step_count - burn_in)
    return Convergence(
        remaining_distance,
        max_return_steps,
        excursion_bias,
        slowest_start=slowest_start,
        autocorrelation=autocorrelation,
    )


def simulate_replicates(run: CompletedRun, starts: list[OverdispersedStart]) -> NDArray:
    """Restart a world with memory, and return the accumulator's means [replicate, node, column] after each burn-in.

    Each replicate is averaged over as many steps as its burn-in. A world without memory needs no replicates.
    """
    if not run.has_memory or run.copy_state is None or run.step_count < MIN_STEPS:
        return np.empty((0, 1, 0))
    state = run.copy_state()
    burn_in = run.step_count // BURN_IN_DIVISOR
    means = []
    for start in itertools.islice(itertools.cycle(starts), REPLICATE_COUNT):
        state.reset_state(start.hypothesis)
        for _ in state.simulate_steps(burn_in):
            pass
        accumulator = run.accumulator.create_empty()
        for populations in state.simulate_steps(burn_in):
            accumulator.add_steps(populations)
        means.append(accumulator.compute_means())
    return np.array(means)


def compare_replicates(replicate_means: NDArray, estimate: BatchMeans) -> tuple[NDArray, bool]:
    """Return the half-width that variation between replicates adds to each interval, and whether it is significant."""
    squared_deviations = ((replicate_means - estimate.mean) ** 2).mean(axis=0)
    # A replicate averages 1 / (BURN_IN_DIVISOR − 1) as many steps as the estimate, whose own variance adds to that.
    expected_squares = BURN_IN_DIVISOR * estimate.standard_error**2
    half_width = REPLICATE_T_QUANTILE * np.sqrt(np.maximum(squared_deviations - expected_squares, 0))
    is_significant = (
        squared_deviations.sum() > MAX_REPLICATE_VARIANCE_RATIO * expected_squares.sum() + DISTANCE_TOLERANCE
    )
    return half_width, bool(is_significant)


def _needs_another_trial(paths: list[ReturnPath], burn_in: int) -> bool:
    if len(paths) < MIN_TRIAL_COUNT:
        return True
    areas_differ = np.ptp([path.area for path in paths]) > 1 + burn_in / 100
    return bool(areas_differ) and len(paths) < MAX_TRIAL_COUNT


def _simulate_return(state: TransmissionState, start: OverdispersedStart, max_steps: int) -> ReturnPath:
    state.reset_state(start.hypothesis)
    remaining_distances = 1.0
    step_count = 0
    area = 0.0
    for populations in state.simulate_steps(max_steps):
        distances = start.compute_distances(populations)
        min_distances = np.minimum.accumulate(np.minimum(remaining_distances, distances))
        is_away = min_distances.max(axis=1) > DISTANCE_TOLERANCE
        remaining_distances = min_distances[-1]
        step_count += int(is_away.sum())
        area += distances[is_away].max(axis=1).sum()
        if not is_away[-1]:
            break
    return ReturnPath(float(np.max(remaining_distances)), step_count, area)


def select_hypothesis_starts(
    task: Task, shares: BatchMeans, prior: NDArray, is_possible: NDArray
) -> list[OverdispersedStart]:
    """Select among possible hypotheses the most frequent, the least frequent, and those furthest below their prior.

    The share of the starting hypothesis must fall to its estimate, and that of a dominant one must rise to its own.
    """
    mode = int(shares.mean.argmax())
    min_mode_share = shares.mean[mode] - shares.margin[mode] if shares.mean[mode] > DOMINANT_SHARE else 0.0

    def compute_distances(hypothesis: int, populations: NDArray) -> NDArray:
        excess = (populations == hypothesis).mean(axis=1) - shares.mean[hypothesis] - shares.margin[hypothesis]
        deficit = min_mode_share - (populations == mode).mean(axis=1)
        return np.column_stack([excess, deficit])

    rarest = np.lexsort([prior, shares.mean, ~is_possible])[0]
    by_deficit = np.argsort(shares.mean - prior, kind="stable")
    candidates = [mode, rarest, *by_deficit[is_possible[by_deficit]][:MAX_START_COUNT]]
    return [
        OverdispersedStart(hypothesis, f'"{task.get_label(hypothesis)}"', partial(compute_distances, hypothesis))
        for hypothesis in list(dict.fromkeys(map(int, candidates)))[:MAX_START_COUNT]
    ]


def select_feature_starts(
    task: Task, candidates: NDArray, offsets: NDArray, mean: NDArray, margin: NDArray
) -> list[OverdispersedStart]:
    """Select the `candidates` with the lowest and highest value of each of the first features.

    `offsets` has each candidate's features minus their estimated `mean`. The population's mean must return to within
    `margin` of that.
    """

    def create_start(feature: int, sign: int) -> OverdispersedStart:
        candidate_index = int((sign * offsets[:, feature]).argmax())
        initial_distance = sign * offsets[candidate_index, feature]

        def compute_distances(populations: NDArray) -> NDArray:
            excess = sign * (populations[:, :, feature].mean(axis=1) - mean[feature]) - margin[feature]
            return (excess / initial_distance if initial_distance > margin[feature] else 0 * excess)[:, None]

        label = f"a {'high' if sign > 0 else 'low'} {task.features[feature]}"
        return OverdispersedStart(candidates[candidate_index : candidate_index + 1], label, compute_distances)

    feature_count = min(len(mean), MAX_START_COUNT // 2)
    return [create_start(feature, sign) for feature in range(feature_count) for sign in (-1, 1)]
