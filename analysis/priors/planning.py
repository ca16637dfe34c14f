"""Comparison of experimental designs by simulation. Each design is analyzed as the real data will be."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import display_progress
from learnscape.agents._base.validation import Seed, check_integer
from learnscape.agents.catalogue import TaskLike, resolve_task
from learnscape.agents.tasks.base import Task
from learnscape.analysis.markov.labels import count_pairs
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.counts import estimate_stationary_shares
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.intervals import IntervalEstimate
from learnscape.analysis.priors.numeric.autoregression import MAX_VARIABLE_COUNT
from learnscape.analysis.priors.numeric.moments import estimate_moments
from learnscape.analysis.seeding import create_rng
from learnscape.worlds.transmission.model import TransmissionWorld

__all__ = ["MAX_UNDETERMINED_RATE", "plan_experiment"]

DEFAULT_CHAIN_LENGTHS = (2, 3, 5, 10, 20, 50, 100)
MAX_DESIGN_COUNT = 100
#: The limit on participants × replicates.
MAX_LEARNER_COUNT = 20_000_000
#: A design is recommended only if at most this fraction of its results are undetermined.
MAX_UNDETERMINED_RATE = 0.05
#: Widths up to this multiple of the smallest are tied. The design with more chains wins, as chains run in parallel.
MAX_WIDTH_RATIO = 1.1
#: Fewer than in a real analysis, because the Monte Carlo error of the intervals averages out over the replicates.
PARTICLE_COUNT = 300


class _ReplicateResult(NamedTuple):
    """The estimate from the transitions of one simulated experiment, and the estimate from pooling all its rows."""

    interval: IntervalEstimate
    pooled: NDArray


class _Estimator(NamedTuple):
    true_values: NDArray
    #: Analyzes one replicate's trajectory, which has the axes [generation, chain, …].
    analyze_trajectory: Callable[[NDArray], _ReplicateResult]


def plan_experiment(
    task: TaskLike = defaults.PLAN_TASK,
    participants: int = defaults.PARTICIPANT_COUNT,
    *,
    bottleneck: int | None = None,
    start: Any = defaults.PLAN_START,
    generations: Iterable[int] | None = None,
    with_task: bool = False,
    replicates: int = defaults.REPLICATE_COUNT,
    seed: Seed = None,
    progress: Callable[[float, float], None] | None = None,
) -> pd.DataFrame:
    """Compare ways to divide `participants` into chains, by how well each recovers the prior of learners who sample.

    Args:
        task: A task or its name. For a continuous task, the target is the prior mean of its first feature.
        participants: The total number of learners. The start of a chain needs no participant.
        bottleneck: The number of utterances that each learner receives. By default, the task's.
        start: The start of every chain: a hypothesis, "rarest", "prior" for draws from the prior, or "even" for each
            hypothesis in turn.
        generations: The chain lengths to compare. By default, up to seven lengths from 2 to 100.
        with_task: Whether the analysis will be `estimate_prior(task=...)`, instead of the one with no learner model.
        replicates: The number of simulated experiments for each design.
        seed: The seed of the simulations.
        progress: A function that is called with the completed and the total number of simulated experiments.

    Returns:
        A table indexed by `chains` and `generations`. `undetermined` is the fraction of undetermined results, and
        `coverage` the fraction that are undetermined or whose intervals all contain the true value. Over the
        determined results, `bias` is the largest absolute bias, `error` the root mean square error, and `width` the
        mean interval width. `pooled_bias` is the largest absolute bias of pooling all rows.

        `attrs["best"]` is the recommended (chains, generations), or None: the design with the most chains among
        those that are at most 5% undetermined and within 10% of the smallest width.

    Raises:
        InputError: An argument is out of range, or `with_task` or `start="even"` is used with a continuous task.

    Examples:
        >>> plan = plan_experiment(participants=60, generations=[1, 10], replicates=100, seed=1)
        >>> plan.attrs["best"]
        (6, 10)
    """
    task = resolve_task(task)
    rng = create_rng(seed)
    participants = check_integer("participants", participants, 2)
    replicates = check_integer("replicates", replicates, 2)
    check_integer("participants × replicates", participants * replicates, 1, MAX_LEARNER_COUNT)
    chain_lengths = _resolve_chain_lengths(generations, participants)
    estimator = _build_estimator(task, bottleneck=bottleneck, with_task=with_task, rng=rng)

    progress = progress or partial(display_progress, "Simulating designs")
    summaries = {}
    for design_index, chain_length in enumerate(chain_lengths):
        chain_count = participants // chain_length
        trajectories = _simulate_replicates(
            task,
            bottleneck=bottleneck,
            start=start,
            chain_count=chain_count,
            chain_length=chain_length,
            replicate_count=replicates,
            rng=rng,
        )
        results = []
        for trajectory in trajectories:
            results.append(estimator.analyze_trajectory(trajectory))
            progress(design_index * replicates + len(results), len(chain_lengths) * replicates)
        summaries[chain_count, chain_length] = _summarize_results(results, estimator.true_values)

    table = pd.DataFrame.from_dict(summaries, orient="index").rename_axis(["chains", "generations"])
    table.attrs["best"] = _select_best_design(table)
    return table


def _resolve_chain_lengths(generations: Iterable[int] | None, participant_count: int) -> list[int]:
    if generations is None:
        generations = [length for length in DEFAULT_CHAIN_LENGTHS if length <= participant_count]
    chain_lengths = sorted({check_integer("generations", length, 1, participant_count) for length in generations})
    check_integer("The number of designs", len(chain_lengths), 1, MAX_DESIGN_COUNT)
    return chain_lengths


def _simulate_replicates(
    task: Task,
    *,
    bottleneck: int | None,
    start: Any,
    chain_count: int,
    chain_length: int,
    replicate_count: int,
    rng: np.random.Generator,
) -> Iterator[NDArray]:
    """Yield the trajectory of each replicate. The chains of all replicates run in one world."""
    world = TransmissionWorld(
        task,
        size=chain_count * replicate_count,
        bottleneck=bottleneck,
        start=_resolve_start(task, start, chain_count=chain_count, replicate_count=replicate_count),
        record=True,
        collect_every=0,
        rng=rng,
    )
    yield from np.split(world.run(chain_length).trajectory(), replicate_count, axis=1)


def _resolve_start(task: Task, start: Any, *, chain_count: int, replicate_count: int) -> Any:
    """Translate "prior" and "even" to a `start` that `TransmissionWorld` accepts, unless they name hypotheses."""
    if not isinstance(start, str) or start in task.features:
        return start
    strategy = start.strip().lower()
    if strategy == "prior":
        return None
    if strategy != "even":
        return start
    if task.statistic != "share":
        raise InputError(
            f'The start "even" needs a finite task, and {task.name} is continuous. For varied starts, use "prior".',
            parameter="start",
        )
    hypothesis_count = len(task.features)
    indices = np.arange(chain_count) * max(hypothesis_count // chain_count, 1) % hypothesis_count
    return [task.features[index] for index in indices] * replicate_count


def _build_estimator(task: Task, *, bottleneck: int | None, with_task: bool, rng: np.random.Generator) -> _Estimator:
    if with_task:
        return _build_likelihood_estimator(task, bottleneck)
    prior_means, _ = task.compute_prior_moments()
    if task.statistic == "share":
        return _Estimator(prior_means, partial(_analyze_categorical_trajectory, state_count=len(prior_means)))
    return _Estimator(prior_means[:1], partial(_analyze_numeric_trajectory, task=task, rng=rng))


def _build_likelihood_estimator(task: Task, bottleneck: int | None) -> _Estimator:
    # scipy.optimize is slow to import, and the other estimators do not need it.
    from learnscape.analysis.priors.likelihood import LearnerModel, TransitionLikelihood
    from learnscape.analysis.priors.task_fitting import compare_rules

    model = LearnerModel(task, bottleneck)

    def analyze_trajectory(trajectory: NDArray) -> _ReplicateResult:
        likelihood = TransitionLikelihood(model, _count_transitions(trajectory, model.hypothesis_count))
        pooled = model.sum_by_group(_compute_pooled_shares(trajectory, model.hypothesis_count))
        comparison = compare_rules(likelihood)
        return _ReplicateResult(comparison.combine_intervals(comparison.plausible_rules), pooled)

    return _Estimator(model.sum_by_group(model.task.prior), analyze_trajectory)


def _analyze_categorical_trajectory(trajectory: NDArray, *, state_count: int) -> _ReplicateResult:
    pooled = _compute_pooled_shares(trajectory, state_count)
    if not pooled.all():
        return _ReplicateResult(IntervalEstimate.create_undetermined(state_count), pooled)
    return _ReplicateResult(estimate_stationary_shares(_count_transitions(trajectory, state_count)), pooled)


def _analyze_numeric_trajectory(trajectory: NDArray, *, task: Task, rng: np.random.Generator) -> _ReplicateResult:
    """Estimate the stationary mean of the first feature."""
    row_count, chain_count = trajectory.shape[:2]
    hypotheses = trajectory.swapaxes(0, 1).reshape(-1, *trajectory.shape[2:])
    values = task.describe(hypotheses)[:, :MAX_VARIABLE_COUNT]
    first_rows = np.arange(chain_count) * row_count
    table = pd.DataFrame({"generation": np.tile(np.arange(row_count), chain_count)})
    history = History(table, first_rows, last_rows=first_rows + row_count - 1)
    means = estimate_moments(history, values, rng, particle_count=PARTICLE_COUNT).means
    return _ReplicateResult(means.select_first(1), pooled=values[:, :1].mean(axis=0))


def _count_transitions(trajectory: NDArray, state_count: int) -> NDArray:
    return count_pairs(trajectory[:-1].ravel(), trajectory[1:].ravel(), (state_count, state_count))


def _compute_pooled_shares(trajectory: NDArray, state_count: int) -> NDArray:
    return np.bincount(trajectory.ravel(), minlength=state_count) / trajectory.size


def _summarize_results(results: list[_ReplicateResult], true_values: NDArray) -> dict[str, float]:
    """Return one row of the table of `plan_experiment`."""
    estimates, lows, highs = np.array([result.interval for result in results]).swapaxes(0, 1)
    is_determined = ~np.isnan(estimates).any(axis=1)
    is_covered = ((lows <= true_values) & (true_values <= highs)).all(axis=1)
    pooled_means = np.mean([result.pooled for result in results], axis=0)
    summary = {
        "undetermined": 1 - is_determined.mean(),
        "coverage": (is_covered | ~is_determined).mean(),
        "bias": np.nan,
        "error": np.nan,
        "width": np.nan,
        "pooled_bias": np.abs(pooled_means - true_values).max(),
    }
    if is_determined.any():
        errors = estimates[is_determined] - true_values
        summary["bias"] = np.abs(errors.mean(axis=0)).max()
        summary["error"] = np.sqrt((errors**2).mean())
        summary["width"] = (highs - lows)[is_determined].mean()
    return summary


def _select_best_design(table: pd.DataFrame) -> tuple[int, int] | None:
    """Return the first eligible design. The rows of `table` are in descending order of the number of chains."""
    widths = table["width"][table["undetermined"] <= MAX_UNDETERMINED_RATE]
    if widths.empty:
        return None
    chain_count, chain_length = (widths <= widths.min() * MAX_WIDTH_RATIO).idxmax()
    return int(chain_count), int(chain_length)
