"""Validation and sorting of a table of chains, generations and states."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer
from learnscape.analysis.chain_tables import find_condition_column, match_column, parse_generations, prepare_frame
from learnscape.analysis.markov.labels import count_pairs

__all__ = ["History", "build_histories"]

MAX_CONDITION_COUNT = 200


@dataclass(frozen=True)
class History:
    """The chains of one condition.

    A transition is a pair of consecutive rows of one chain that are `stride` generations apart.

    Attributes:
        table: The columns chain, generation and state, sorted, with no missing value. A state of several numeric
            variables has the further columns "state 2", "state 3", and so on.
        first_rows: The index of the first row of each chain.
        last_rows: The index of the last row of each chain.
    """

    table: pd.DataFrame
    first_rows: NDArray
    last_rows: NDArray

    @cached_property
    def _generation_differences(self) -> NDArray:
        """The number of generations from each row to the next, and 0 at the end of a chain."""
        differences = np.diff(self.table["generation"].to_numpy(), append=0)
        differences[self.last_rows] = 0
        return differences

    @cached_property
    def stride(self) -> int:
        """The most frequent number of generations between consecutive rows of a chain."""
        differences = self._generation_differences
        values, frequencies = np.unique(differences[differences > 0], return_counts=True)
        return int(values[frequencies.argmax()]) if len(values) else 1

    @cached_property
    def transition_rows(self) -> NDArray:
        """The index of the earlier row of each transition."""
        return np.flatnonzero(self._generation_differences == self.stride)

    @property
    def interior_rows(self) -> NDArray:
        """The indices of the rows that end one transition and begin another."""
        return self.transition_rows[1:][np.diff(self.transition_rows) == 1]

    @property
    def skipped_pair_count(self) -> int:
        """The number of pairs of consecutive rows of a chain that are not `stride` generations apart."""
        return int(np.count_nonzero(self._generation_differences)) - len(self.transition_rows)

    @property
    def median_chain_length(self) -> int:
        """The median number of generations from the first row of a chain to its last."""
        generations = self.table["generation"].to_numpy()
        return int(np.median(generations[self.last_rows] - generations[self.first_rows]))

    def count_transitions(self, codes: NDArray, state_count: int) -> NDArray:
        """Count the transitions from each state (row) to each state (column). `codes` has the state of each row."""
        rows = self.transition_rows
        return count_pairs(codes[rows], codes[rows + 1], (state_count, state_count))


def build_histories(
    frame: pd.DataFrame,
    *,
    chain_column: Hashable,
    generation_column: Hashable,
    state_columns: list[Hashable],
    condition_column: Hashable | None,
) -> dict[Hashable, History]:
    """Split `frame` into a history for each condition. Without a condition column, the only key is None.

    A row with no state is treated as a missing generation. A `condition_column` of None selects the default column if
    `frame` has it, and "" selects none.
    """
    frame = prepare_frame(frame, "frame")
    column_names = _match_columns(frame, chain_column, generation_column, state_columns, condition_column)
    table = pd.DataFrame({role: frame[name] for role, name in column_names.items()}).reset_index(drop=True)

    states = table.filter(like="state")
    table = table[(states.notna() & (states != "")).all(axis=1)]
    if table.empty:
        raise InputError(f'The column "{column_names["state"]}" contains no states.', parameter="state")
    _check_no_missing_values(table, column_names)
    table = table.assign(generation=parse_generations(table["generation"], column_names["generation"]))

    if "condition" not in table:
        return {None: _build_history(table, None)}
    check_integer("The number of conditions", table["condition"].nunique(), 1, MAX_CONDITION_COUNT)
    return {
        condition: _build_history(rows.drop(columns="condition"), condition)
        for condition, rows in table.groupby("condition", observed=True)
    }


def _match_columns(
    frame: pd.DataFrame,
    chain_column: Hashable,
    generation_column: Hashable,
    state_columns: list[Hashable],
    condition_column: Hashable | None,
) -> dict[str, Hashable]:
    """Map each role (chain, generation, state, …) to the name of its column in `frame`."""
    requested_names = {"chain": chain_column, "generation": generation_column, "state": state_columns[0]}
    for number, name in enumerate(state_columns[1:], start=2):
        requested_names[f"state {number}"] = name
    column_names = {role: match_column(frame, name) for role, name in requested_names.items()}
    if (condition_column := find_condition_column(frame, condition_column)) is not None:
        column_names["condition"] = condition_column
    for name in column_names.values():
        roles = [role for role, other_name in column_names.items() if other_name == name]
        if len(roles) > 1:
            raise InputError(f'The column "{name}" is given as {" and ".join(roles)}. Each needs a different column.')
    return column_names


def _check_no_missing_values(table: pd.DataFrame, column_names: dict[str, Hashable]) -> None:
    for role, name in column_names.items():
        is_missing = table[role].isna()
        if is_missing.any():
            row = table[is_missing].iloc[0].dropna()
            cells = [f"{column_names[str(key)]} {str(value).removesuffix('.0')}" for key, value in row.items()]
            raise InputError(f'The row with {", ".join(cells)} has a state but no "{name}". Add the missing value.')


def _build_history(table: pd.DataFrame, condition: Hashable | None) -> History:
    """Sort the rows of one condition by chain and generation, and reject duplicates."""
    chain_codes, _ = pd.factorize(table["chain"])
    generations = table["generation"].to_numpy()
    order = np.lexsort((generations, chain_codes))
    table = table.iloc[order].reset_index(drop=True)

    is_same_chain = np.diff(chain_codes[order]) == 0
    is_duplicate = is_same_chain & (np.diff(generations[order]) == 0)
    if is_duplicate.any():
        chain = table["chain"].iloc[is_duplicate.argmax()]
        generation = table["generation"].iloc[is_duplicate.argmax()]
        problem = f"has generation {generation} twice. Keep one row for each generation."
        if condition is not None:
            raise InputError(f'Chain "{chain}" in condition "{condition}" {problem}')
        raise InputError(
            f'Chain "{chain}" {problem}',
            remedy="If chain numbers restart in each condition, name that column with {condition}.",
        )

    chain_ends = np.flatnonzero(~is_same_chain)
    return History(table, first_rows=np.append(0, chain_ends + 1), last_rows=np.append(chain_ends, len(table) - 1))
