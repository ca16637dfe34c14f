"""Long-run averages of a transmission world, with 95% intervals that widen if the run has not converged.

Each batch of steps is averaged over the population, so the variation between batches allows for correlation over time
and between neighbors.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.probabilities import compute_wilson_interval
from learnscape.worlds.transmission.batch_means import TINY, BatchMeans
from learnscape.worlds.transmission.convergence import (
    MIN_STEPS,
    CompletedRun,
    Convergence,
    OverdispersedStart,
    compare_replicates,
    diagnose_convergence,
    select_feature_starts,
    select_hypothesis_starts,
    simulate_replicates,
)
from learnscape.worlds.transmission.defaults import BURN_IN_DIVISOR

__all__ = ["estimate_stationary"]

#: The extreme starts of a continuous task are selected from this many prior samples.
CANDIDATE_COUNT = 1000
#: A share that is this close to 0 or 1 is treated as equal to it.
SHARE_TOLERANCE = 1e-15
MIN_EFFECTIVE_SAMPLE_SIZE = 1e-3


def estimate_stationary(run: CompletedRun, by: str | None) -> pd.DataFrame:
    """Build the table of `TransmissionWorld.stationary`."""
    sums, lengths = run.accumulator.get_batches_after_burn_in()
    estimate_table = _ESTIMATORS_BY_STATISTIC[run.population.tasks[0].statistic]
    table, convergence = estimate_table(run, by, sums / lengths[:, None, None], lengths)
    table.attrs = {
        "mixed": convergence.is_mixed,
        "why": _format_convergence_failure(convergence, run.step_count // BURN_IN_DIVISOR),
        "burn_in": int(run.step_count - lengths.sum()),
    }
    return table


def _estimate_shares(
    run: CompletedRun, by: str | None, node_batches: NDArray, lengths: NDArray
) -> tuple[pd.DataFrame, Convergence]:
    population = run.population
    task = population.tasks[0]
    node_count = population.network.size
    shares = BatchMeans(node_batches.sum(axis=1) / node_count, lengths)
    prior, _ = population.compute_prior_moments()
    is_possible = run.find_possible_hypotheses()
    starts = select_hypothesis_starts(task, shares, prior, is_possible)
    convergence = diagnose_convergence(run, starts, shares.compute_autocorrelation())

    labels = [task.get_label(hypothesis) for hypothesis in range(len(prior))]
    membership = None
    if by == "group":
        group_codes, groups = pd.factorize(np.array(task.groups))
        membership = np.equal.outer(group_codes, np.arange(len(groups)))
        prior = prior @ membership
        is_possible = is_possible @ membership
        labels = list(groups)
    elif by == "node":
        prior, _ = population.compute_node_prior_moments()

    def aggregate_rows(rows: NDArray) -> NDArray:
        """Reduce an array [row, node, hypothesis] to the cells of the table."""
        if by == "node":
            return rows
        overall_rows = rows.sum(axis=1) / node_count
        return overall_rows if membership is None else overall_rows @ membership

    if by:
        shares = BatchMeans(aggregate_rows(node_batches), lengths)
    # Each component of the graph gives at most one independent sample in twice the time to return.
    component_count = 1 if by == "node" else population.network.component_count
    conservative_sample_size = component_count * lengths.sum() / (2 * convergence.max_return_steps)
    share, low, high = _compute_share_intervals(shares, convergence, conservative_sample_size)
    replicates = simulate_replicates(run, starts)
    if len(replicates):
        replicate_width, replicates_disagree = compare_replicates(aggregate_rows(replicates), shares)
        convergence = convergence._replace(replicates_disagree=replicates_disagree)
        low = share - np.hypot(share - low, replicate_width)
        high = share + np.hypot(high - share, replicate_width)
    columns = {
        "share": share,
        "low": np.where(is_possible, np.clip(low, 0, share), 0),
        "high": np.where(is_possible, np.clip(high, share, 1), share),
        "prior": prior,
    }
    return _build_table(run, by, "group" if by == "group" else "hypothesis", labels, columns), convergence


def _compute_share_intervals(
    shares: BatchMeans, convergence: Convergence, conservative_sample_size: float
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the shares, and Wilson intervals for as many independent samples as give the same standard error.

    The standard error is unreliable for a hypothesis that was absent, or universal, during a whole group of batches.
    Its sample size is then at most `conservative_sample_size`.
    """
    share = np.clip(shares.mean, 0, 1)
    sample_size = share * (1 - share) / np.maximum(shares.standard_error**2, TINY)
    was_absent = shares.group_means.min(axis=0) < SHARE_TOLERANCE
    was_universal = shares.group_means.max(axis=0) > 1 - SHARE_TOLERANCE
    is_implausible = (sample_size > conservative_sample_size) | (sample_size < MIN_EFFECTIVE_SAMPLE_SIZE)
    sample_size = np.where(
        (was_absent | was_universal) & is_implausible,
        conservative_sample_size,
        np.maximum(sample_size, MIN_EFFECTIVE_SAMPLE_SIZE),
    )
    low, high = compute_wilson_interval(share, sample_size, shares.t_quantile)
    low = share - np.hypot(share - low, convergence.excursion_bias * share) - convergence.remaining_distance
    high = share + np.hypot(high - share, convergence.excursion_bias * (1 - share)) + convergence.remaining_distance
    return share, low, high


def _estimate_moments(
    run: CompletedRun, by: str | None, node_batches: NDArray, lengths: NDArray
) -> tuple[pd.DataFrame, Convergence]:
    population = run.population
    task = population.tasks[0]
    origin = run.accumulator.origin
    assert origin is not None
    mean, variance = _estimate_mean_and_variance(node_batches.sum(axis=1) / population.network.size, lengths)
    starts, max_offsets = _select_starts(run, origin + mean.mean, mean.margin)
    convergence = diagnose_convergence(run, starts, mean.compute_autocorrelation(np.maximum(variance.mean, 1e-100)))
    if by == "node":
        mean, variance = _estimate_mean_and_variance(node_batches, lengths)

    start_bias = convergence.remaining_distance * max_offsets
    replicates = simulate_replicates(run, starts)
    if len(replicates):
        replicate_means, _ = np.split(replicates, 2, axis=-1)
        if by != "node":
            replicate_means = replicate_means.sum(axis=1) / population.network.size
        replicate_width, replicates_disagree = compare_replicates(replicate_means, mean)
        convergence = convergence._replace(replicates_disagree=replicates_disagree)
        start_bias = start_bias + replicate_width
    center = origin + mean.mean
    excursion_bias = convergence.excursion_bias * max_offsets if convergence.excursion_bias else 0
    half_width = np.hypot(mean.margin, excursion_bias) + start_bias
    columns = {
        "mean": center,
        "low": np.clip(center - half_width, *task.bounds),
        "high": np.clip(center + half_width, *task.bounds),
        "spread": np.sqrt(np.maximum(variance.mean, 0)),
        "spread_low": np.maximum(np.sqrt(np.maximum(variance.mean - variance.margin, 0)) - start_bias, 0),
        "spread_high": np.sqrt(np.maximum(variance.mean + variance.margin, 0)) + start_bias,
    }
    if task.bayesian:
        prior_mean, prior_variance = (
            population.compute_node_prior_moments() if by == "node" else population.compute_prior_moments()
        )
        columns |= {"prior": prior_mean, "prior_spread": np.sqrt(prior_variance)}
    return _build_table(run, by, "feature", task.features, columns), convergence


def _select_starts(run: CompletedRun, mean: NDArray, margin: NDArray) -> tuple[list[OverdispersedStart], NDArray]:
    """Return extreme starts from the prior, and the greatest distance of each feature from its estimated `mean`."""
    task = run.population.tasks[0]
    if run.copy_state is None:  # with no prior either, nothing limits the bias of a run that is too short
        return [], np.full(len(mean), np.inf if run.step_count < MIN_STEPS else 0)
    candidates = task.sample_hypotheses(CANDIDATE_COUNT, np.random.default_rng(run.seed))
    offsets = task.describe(candidates) - mean
    return select_feature_starts(task, candidates, offsets, mean, margin), np.abs(offsets).max(axis=0)


def _estimate_mean_and_variance(batches: NDArray, lengths: NDArray) -> tuple[BatchMeans, BatchMeans]:
    values, squares = np.split(batches, 2, axis=-1)
    mean = BatchMeans(values, lengths)
    return mean, BatchMeans(squares - 2 * mean.mean * values + mean.mean**2, lengths)


def _build_table(
    run: CompletedRun, by: str | None, label_type: str, labels: Sequence[Hashable], columns: Mapping[str, NDArray]
) -> pd.DataFrame:
    index = pd.Index(list(labels), name=label_type, tupleize_cols=False)
    if by == "node":
        nodes = pd.Index(list(run.population.network.nodes), tupleize_cols=False)
        codes = np.indices((len(nodes), len(index))).reshape(2, -1)
        index = pd.MultiIndex([nodes, index], codes, names=["node", label_type])
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index=index)


def _format_convergence_failure(convergence: Convergence, burn_in: int) -> str:
    if convergence.is_mixed:
        return ""
    if convergence.is_too_short:
        return f"The run is too short to assess convergence. Run for at least {MIN_STEPS} steps."
    if convergence.replicates_disagree:
        return (
            "Restarts from the learners' initial attributes settled at other values than this run, so its result "
            "depends on its history. Average over several seeds."
        )
    if convergence.slowest_start:
        return (
            f"A run started from {convergence.slowest_start} had not reached the estimate after {burn_in:,} steps, so "
            "the result depends on the start. Run for longer, unless the world has several stable states."
        )
    return (
        f"The run drifts: successive batches of steps have a correlation of {convergence.autocorrelation:.2f}. "
        "Run for longer."
    )


_ESTIMATORS_BY_STATISTIC = {"share": _estimate_shares, "mean": _estimate_moments}
