"""Measurement of chains of words or texts."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from learnscape.agents._base.validation import Seed, check_integer, match_choice
from learnscape.analysis.priors.defaults import CHAIN_COLUMN, GENERATION_COLUMN
from learnscape.analysis.seeding import create_rng
from learnscape.analysis.signals import defaults
from learnscape.analysis.signals.attractors import estimate_attractors
from learnscape.analysis.signals.measures import BOUNDS_BY_MEASURE, compute_measures
from learnscape.analysis.signals.messages import describe_estimates, describe_responses, describe_structure
from learnscape.analysis.signals.responses import build_responses
from learnscape.analysis.signals.result import ChainMeasures
from learnscape.analysis.signals.trends import estimate_contrasts, estimate_trends

__all__ = ["measure_chains"]

MAX_CONDITION_COUNT = 200
MAX_PERMUTATIONS = 1_000_000


def measure_chains(
    table: pd.DataFrame,
    chain: Hashable = CHAIN_COLUMN,
    generation: Hashable = GENERATION_COLUMN,
    signal: Hashable = defaults.SIGNAL_COLUMN,
    item: Hashable | Sequence[Hashable] | None = None,
    meaning: Hashable | Sequence[Hashable] | None = None,
    condition: Hashable | None = None,
    *,
    unit: str = defaults.UNIT,
    permutations: int = defaults.PERMUTATIONS,
    seed: Seed = None,
) -> ChainMeasures:
    """Measure how words or texts change along transmission chains, with the chain as the sampling unit.

    The distance between two signals is their edit distance over the longer one's length. The transmission error of a
    generation is its mean distance from the previous one. Structure is Mantel's correlation between the distances of
    signals and those of their meanings.

    Args:
        table: A row for each response, in any order. A generation has any number of rows.
        chain: The column that identifies the chain.
        generation: The column of integer generation numbers.
        signal: The column of words or texts. An empty cell is a missing response.
        item: The column, or columns, that identify what a signal is for. The error is then over the items that two
            generations share. Without it, each signal is matched with the nearest of the next generation.
        meaning: The column, or columns, that describe the item. Numbers are compared by their difference, as a fraction
            of their range, and labels by whether they are equal. Each column has the same weight.
        condition: The column of conditions. By default it is "condition", if `table` has that column. "" selects none.
        unit: Whether edits and lengths count each "character" or each "word".
        permutations: The least number of permutations for each p-value, or 0 for no p-values.
        seed: The seed for the permutations. Only `mantel_p` depends on it.

    Returns:
        The measures of each generation, and their trends, contrasts and attractors with 95% intervals.

    Raises:
        InputError: A column is absent or has an invalid value, a generation has an item twice, or the data exceed a
            size limit.

    Examples:
        >>> table = pd.DataFrame({"chain": 1, "generation": [0, 1, 2], "word": ["night", "light", "lit"]})
        >>> measure_chains(table, signal="word").measures["transmission_error"].tolist()
        [nan, 0.2, 0.4]

    References:
        Kirby, Cornish and Smith (2008), "Cumulative cultural evolution in the laboratory".
        Perez et al. (2024), "When LLMs play the telephone game".
    """
    unit = match_choice("unit", unit, ["character", "word"])
    permutation_count = check_integer("permutations", permutations, 0, MAX_PERMUTATIONS)
    responses = build_responses(
        table,
        chain=chain,
        generation=generation,
        signal=signal,
        items=_list_columns(item),
        meanings=_list_columns(meaning),
        condition=condition,
    )
    has_conditions = "condition" in responses.generations
    if has_conditions:
        check_integer("The number of conditions", responses.generations["condition"].nunique(), 1, MAX_CONDITION_COUNT)
    measures = compute_measures(responses, unit, permutation_count, create_rng(seed))

    values = _stack_measures(measures)
    trends, contrasts, attractors = (
        _convert_categories(estimate(values)) for estimate in (estimate_trends, estimate_contrasts, estimate_attractors)
    )
    notes = [*describe_responses(responses, measures, unit), *describe_structure(responses, measures)]
    if table.attrs.get("is_network"):
        for estimates in (trends, contrasts, attractors):
            estimates[["low", "high"]] = np.nan
        notes.append(
            "The chains are nodes of one network, so they are not independent and give no intervals. The transmission "
            "error is the change at a node."
        )
    else:
        notes += describe_estimates(trends, attractors)
    if not has_conditions:
        trends, attractors = trends.drop(columns="condition"), attractors.drop(columns="condition")
    return ChainMeasures(measures, trends, contrasts, attractors, unit, notes)


def _list_columns(names: Hashable | Sequence[Hashable] | None) -> list[Hashable]:
    if names is None:
        return []
    return list(names) if isinstance(names, list | tuple) else [names]


def _stack_measures(measures: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each value in `measures`, with categories that keep the order of conditions and measures."""
    names = [name for name in BOUNDS_BY_MEASURE if name in measures]
    measures = measures.assign(condition=measures.get("condition", ""))
    values = measures.melt(["condition", "chain", "generation"], names, "measure").dropna()
    conditions = pd.CategoricalDtype(measures["condition"].unique().tolist())
    return values.astype({"condition": conditions, "measure": pd.CategoricalDtype(names)})


def _convert_categories(table: pd.DataFrame) -> pd.DataFrame:
    categorical_columns = table.select_dtypes("category")
    return table.astype({name: column.cat.categories.dtype for name, column in categorical_columns.items()})
