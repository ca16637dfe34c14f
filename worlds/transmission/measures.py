"""The measures of a transmission world. Both classes take observed populations as an array [step, node, …]."""

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.jit import as_unsigned, jit_no_refcount
from learnscape.worlds.transmission.batch_sums import BatchAccumulator
from learnscape.worlds.transmission.population import Population

__all__ = ["Measures", "MomentMeasures", "ShareMeasures", "create_measures"]

#: The maximum number of hypotheses, groups or features that get columns in the collector.
MAX_TRACKED_LABELS = 16


class ShareMeasures:
    """The measures of a `population` whose task is finite.

    They are the share of each tracked hypothesis or group; the total variation `distance` from the prior; and, if the
    graph has neighbors, their `agreement`: the fraction of pairs that have the same hypothesis.
    """

    def __init__(self, population: Population) -> None:
        task = population.tasks[0]
        network = population.network
        prior, _ = population.compute_prior_moments()
        self.label_type = "group" if task.groups else "hypothesis"
        labels = task.groups or task.features
        label_indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
        groups = np.array([label_indices[label] for label in labels])
        tracked_indices = np.sort(np.argsort(-np.bincount(groups, prior), kind="stable")[:MAX_TRACKED_LABELS])
        #: The hypotheses or groups that have columns.
        self.tracked_labels = [label for label, index in label_indices.items() if index in tracked_indices]
        #: The column of each hypothesis, or −1.
        self.column_indices = np.where(np.isin(groups, tracked_indices), np.searchsorted(tracked_indices, groups), -1)
        self._prior = np.array(prior)
        self._neighbor_pairs = network.neighbor_pairs
        agreement = ["agreement"] if self._neighbor_pairs.size else []
        self.names = [*(f"share {label}" for label in self.tracked_labels), "distance", *agreement]

    def select_tracked(self, values: NDArray) -> NDArray:
        """Sum `values`, one for each hypothesis, for each tracked hypothesis or group."""
        return np.bincount(self.column_indices + 1, values)[1:]

    def create_accumulator(self, node_count: int, hypotheses: NDArray) -> BatchAccumulator:
        """Create an accumulator that counts hypotheses at `node_count` nodes."""
        return BatchAccumulator(node_count, len(self._prior), origin=None)

    def __call__(self, populations: NDArray) -> NDArray[np.float64]:
        """Return a row of measures for each of `populations`."""
        rows = np.zeros((len(populations), len(self.tracked_labels) + 2))
        _compute_shares(
            populations,
            self.column_indices,
            self._prior,
            self._neighbor_pairs,
            np.zeros(len(self._prior), np.int64),
            rows,
        )
        return rows[:, : len(self.names)]


class MomentMeasures:
    """The `mean` of each feature over a `population`, and its `spread` (standard deviation)."""

    label_type = "feature"

    def __init__(self, population: Population) -> None:
        task = population.tasks[0]
        self._task = task
        self.tracked_labels = list(task.features[:MAX_TRACKED_LABELS])
        self.names = [f"{moment} {feature}" for moment in ("mean", "spread") for feature in self.tracked_labels]

    def select_tracked(self, values: NDArray) -> NDArray:
        """Select the tracked ones of `values`, which has one for each feature."""
        return values[: len(self.tracked_labels)]

    def create_accumulator(self, node_count: int, hypotheses: NDArray) -> BatchAccumulator:
        """Create an accumulator of moments about the first of `hypotheses`, which avoids cancellation."""
        observations = np.asarray(self._task.describe(hypotheses[:1]), float)
        if observations.shape != (1, len(self._task.features)):
            raise InputError(
                f"{type(self._task).__name__}.describe returned the shape {observations.shape} for one hypothesis, "
                f"expected (1, {len(self._task.features)}): a column for each of features.",
                parameter="task",
            )
        origin = observations[0].copy()
        return BatchAccumulator(node_count, len(self._task.features), origin)

    def __call__(self, populations: NDArray) -> NDArray[np.float64]:
        """Return a row of measures for each of `populations`."""
        rows = np.empty((len(populations), len(self.names)))
        _compute_moments(populations, rows)
        return rows


Measures = ShareMeasures | MomentMeasures
_MEASURES_BY_STATISTIC: dict[str, type[Measures]] = {"share": ShareMeasures, "mean": MomentMeasures}


def create_measures(population: Population) -> Measures:
    """Create the measures for the statistic that the task of `population` reports."""
    return _MEASURES_BY_STATISTIC[population.tasks[0].statistic](population)


@jit_no_refcount
def _compute_shares(
    populations: NDArray,
    column_indices: NDArray,
    prior: NDArray,
    neighbor_pairs: NDArray,
    counts: NDArray,
    rows: NDArray,
) -> None:
    node_count = populations.shape[1]
    pair_count = neighbor_pairs.shape[1]
    for step in range(as_unsigned(len(populations))):
        hypotheses = populations[step]
        for node_index in range(as_unsigned(node_count)):
            counts[as_unsigned(hypotheses[node_index])] += 1
        agreeing_count = 0
        distance = 0.0
        for index in range(as_unsigned(min(node_count, len(prior)))):  # over hypotheses or nodes, whichever are fewer
            h = index if len(prior) <= node_count else as_unsigned(hypotheses[index])
            count = counts[h]
            counts[h] = 0
            agreeing_count += count * (count - 1) // 2
            distance += max(count / node_count - prior[h], 0.0)
            if column_indices[h] >= 0:
                rows[step, as_unsigned(column_indices[h])] += count
        if (
            pair_count < node_count * (node_count - 1) // 2
        ):  # for a complete graph, the counts above give the number of agreeing pairs
            agreeing_count = 0
            for edge in range(as_unsigned(pair_count)):
                agreeing_count += (
                    hypotheses[as_unsigned(neighbor_pairs[0, edge])] == hypotheses[as_unsigned(neighbor_pairs[1, edge])]
                )
        for column in range(rows.shape[1] - 2):
            rows[step, column] /= node_count
        rows[step, -2] = distance
        rows[step, -1] = agreeing_count / pair_count


@jit_no_refcount
def _compute_moments(populations: NDArray, rows: NDArray) -> None:
    node_count = populations.shape[1]
    feature_count = rows.shape[1] // 2
    for step in range(len(populations)):
        for feature in range(feature_count):
            origin = populations[step, 0, feature]
            total = 0.0
            squared_total = 0.0
            for node_index in range(node_count):
                deviation = populations[step, node_index, feature] - origin
                total += deviation
                squared_total += deviation * deviation
            mean_deviation = total / node_count
            rows[step, feature] = origin + mean_deviation
            rows[step, feature_count + feature] = np.sqrt(
                max(squared_total / node_count - mean_deviation * mean_deviation, 0.0)
            )
