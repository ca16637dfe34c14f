"""The measures of each generation of each chain."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.progress import report_progress
from learnscape.analysis.signals.distances import (
    Signal,
    compute_distance_matrix,
    compute_meaning_distances,
    compute_paired_distances,
    encode_meanings,
    split_words,
)
from learnscape.analysis.signals.mantel import MantelResult, run_mantel_test
from learnscape.analysis.signals.responses import Responses

__all__ = ["BOUNDS_BY_MEASURE", "compute_measures"]

#: The columns that have trends, contrasts and attractors, each with its least and greatest possible value.
BOUNDS_BY_MEASURE = {
    "transmission_error": (0, 1),
    "distinct_count": (1, np.inf),
    "mean_length": (1, np.inf),
    "mantel_r": (-1, 1),
    "mantel_z": (-np.inf, np.inf),
}
#: The limit on the responses of one generation, where the distances of all pairs are needed.
MAX_PAIRWISE_RESPONSES = 5000


def compute_measures(responses: Responses, unit: str, permutation_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Build the table `ChainMeasures.measures`."""
    signals = np.fromiter(map(split_words, responses.texts) if unit == "word" else responses.texts, object)
    text_indices = pd.Series(responses.text_indices)
    # Texts that differ only in their white space are the same sequence of words.
    signal_indices = pd.Series(pd.factorize(signals)[0][text_indices])
    lengths = pd.Series(np.fromiter(map(len, signals), int)[text_indices])
    response_counts = np.bincount(responses.generation_indices, minlength=len(responses.generations))
    has_meanings = not responses.meanings.columns.empty
    if has_meanings or responses.item_indices is None:
        _check_response_count(response_counts.max())

    match_signals = _match_nearest_signals if responses.item_indices is None else _match_signals_by_item
    errors = match_signals(responses, signals).groupby(level=0)
    table = responses.generations.assign(
        transmission_error=errors.mean(),
        distinct_count=signal_indices.groupby(responses.generation_indices).nunique(),
        mean_length=lengths.groupby(responses.generation_indices).mean(),
    )
    if has_meanings:
        table = table.join(_test_structure(responses, signals, permutation_count, rng).add_prefix("mantel_"))
    return table.assign(response_count=response_counts, matched_count=errors.size().reindex(table.index, fill_value=0))


def _check_response_count(response_count: int) -> None:
    if response_count > MAX_PAIRWISE_RESPONSES:
        raise InputError(
            f"A generation has {response_count:,} responses, and the limit for comparing all pairs is "
            f"{MAX_PAIRWISE_RESPONSES:,}.",
            remedy="Use a sample of the items, or set {item} and omit {meaning}.",
        )


def _match_signals_by_item(responses: Responses, signals: NDArray) -> pd.Series:
    """Return the distance for each item that consecutive generations share, indexed by the later generation's row."""
    current = pd.DataFrame(
        {"row": responses.generation_indices, "item": responses.item_indices, "text": responses.text_indices}
    )
    previous = current.assign(row=current["row"] + 1)
    pairs = current[responses.has_previous[current["row"]]].merge(
        previous, on=["row", "item"], suffixes=("", "_before")
    )
    distances = compute_paired_distances(signals[pairs["text_before"]].tolist(), signals[pairs["text"]].tolist())
    return pd.Series(distances, pairs["row"], float)


def _match_nearest_signals(responses: Responses, signals: NDArray) -> pd.Series:
    """Return the distance from each signal to the nearest in the next generation, indexed by that generation's row."""
    response_signals: list[Signal] = signals[responses.text_indices].tolist()
    rows: list[int] = []
    distances: list[float] = []
    for row in np.flatnonzero(responses.has_previous).tolist():
        previous = response_signals[responses.row_slices[row - 1]]
        current = response_signals[responses.row_slices[row]]
        if previous and current:
            distances += compute_distance_matrix(previous, current).min(axis=1).tolist()
            rows += [row] * len(previous)
    return pd.Series(distances, pd.Index(rows, int), float)


def _test_structure(
    responses: Responses, signals: NDArray, permutation_count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Run Mantel's test on each generation, without the responses whose meaning is incomplete."""
    meanings = encode_meanings(responses.meanings)
    is_complete = ~np.isnan(meanings).any(axis=1)
    results = []
    for rows in responses.row_slices:
        text_indices, positions = np.unique(responses.text_indices[rows][is_complete[rows]], return_inverse=True)
        distinct_signals = signals[text_indices].tolist()
        signal_distances = compute_distance_matrix(distinct_signals, distinct_signals)[np.ix_(positions, positions)]
        meaning_distances = compute_meaning_distances(meanings[rows][is_complete[rows]])
        results.append(run_mantel_test(signal_distances, meaning_distances, permutation_count, rng))
        report_progress("Mantel's test", len(results), len(responses.row_slices))
    return pd.DataFrame(results, columns=MantelResult._fields)
