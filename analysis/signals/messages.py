"""The notes of `measure_chains`."""

import numpy as np
import pandas as pd

from learnscape.agents._base.validation import format_list
from learnscape.analysis.signals.distances import UNSPACED_SCRIPT_PATTERN, encode_meanings
from learnscape.analysis.signals.responses import Responses

__all__ = ["describe_estimates", "describe_responses", "describe_structure"]


def describe_responses(responses: Responses, measures: pd.DataFrame, unit: str) -> list[str]:
    """Return notes on missing responses, and on how generations were compared."""
    notes = []
    if responses.missing_count:
        notes.append(f"Rows that have no signal, and were excluded: {responses.missing_count:,}.")
    if unit == "word" and any(map(UNSPACED_SCRIPT_PATTERN.search, responses.texts)):
        notes.append("In a script that has no spaces between words, each character was counted as a word.")
    if responses.stride > 1:
        notes.append(f"The transmission error compares generations that are {responses.stride:,} apart.")
    lacks_error = (responses.generation_differences > 0) & measures["transmission_error"].isna()
    if lacks_error.any():
        notes.append(
            "Generations that have no transmission error, because the previous one is absent or they have no "
            f"responses to compare: {_format_generations(measures[lacks_error])}."
        )
    if responses.item_indices is not None:
        unmatched_count = (measures["response_count"] - measures["matched_count"])[responses.has_previous].sum()
        if unmatched_count:
            notes.append(
                "Responses that are not in the transmission error, because the previous generation has none for their "
                f"item: {unmatched_count:,}."
            )
    elif measures["response_count"].max() > 1:
        notes.append("No item column was named, so each signal was matched with the nearest of the next generation.")
    return notes


def describe_structure(responses: Responses, measures: pd.DataFrame) -> list[str]:
    """Return notes on how meanings were compared, and on where Mantel's test is undefined."""
    if responses.meanings.columns.empty:
        return []
    descriptions = [
        f"{name} as {'a number' if pd.api.types.is_numeric_dtype(dtype) else 'a label'}"
        for name, dtype in responses.meanings.dtypes.items()
    ]
    notes = [f"Meanings were compared by {format_list(descriptions)}."]
    if incomplete_count := np.isnan(encode_meanings(responses.meanings)).any(axis=1).sum():
        notes.append(
            f"Responses that are not in Mantel's test, because their meaning is missing: {incomplete_count:,}."
        )
    is_undefined = measures["mantel_r"].isna()
    if is_undefined.any():
        notes.append(
            "Generations that have no Mantel's r, because all their signals or all their meanings are equally far "
            f"apart: {_format_generations(measures[is_undefined])}."
        )
    return notes


def describe_estimates(trends: pd.DataFrame, attractors: pd.DataFrame) -> list[str]:
    """Return notes on the intervals and the attractors that the chains do not determine."""
    notes = []
    if (trends["chain_count"] < 2).any():
        notes.append("An interval needs at least 2 chains, each with 2 generations: the chain is the sampling unit.")
    if attractors["attractor"].isna().any():
        notes.append("A measure has no attractor if it is constant, or if the chains do not show that it converges.")
    return notes


def _format_generations(measures: pd.DataFrame) -> str:
    chains = measures["chain"].astype(str)
    if "condition" in measures:
        chains = chains + " (" + measures["condition"].astype(str) + ")"
    return format_list(measures["generation"].astype(str) + " of chain " + chains, 5)
