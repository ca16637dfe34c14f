"""Validation and sorting of a table with a row for each response."""

import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.chain_tables import find_condition_column, match_column, parse_generations, prepare_frame

__all__ = ["Responses", "build_responses"]


@dataclass(frozen=True)
class Responses:
    """The responses of an experiment, sorted by generation and item. A missing response has no row.

    Attributes:
        generations: The columns `condition` (if there is one), `chain` and `generation`, with a row for each generation
            of each chain, sorted.
        generation_indices: For each response, its row in `generations`.
        texts: The distinct signals.
        text_indices: For each response, its index in `texts`.
        item_indices: For each response, a number that identifies its item, or None if there are no items.
        meanings: For each response, the columns of its meaning.
        missing_count: The number of rows that had no signal.
    """

    generations: pd.DataFrame
    generation_indices: NDArray
    texts: list[str]
    text_indices: NDArray
    item_indices: NDArray | None
    meanings: pd.DataFrame
    missing_count: int

    @cached_property
    def row_slices(self) -> list[slice]:
        """The responses of each row of `generations`."""
        boundaries = np.searchsorted(self.generation_indices, np.arange(len(self.generations) + 1)).tolist()
        return list(map(slice, boundaries[:-1], boundaries[1:]))

    @cached_property
    def generation_differences(self) -> NDArray:
        """The number of generations since the previous row of `generations`, and 0 at the start of a chain."""
        is_first = ~self.generations.drop(columns="generation").duplicated()
        return np.where(is_first, 0, np.diff(self.generations["generation"], prepend=0))

    @cached_property
    def stride(self) -> int:
        """The most frequent number of generations between consecutive rows of a chain."""
        differences = self.generation_differences
        values, frequencies = np.unique(differences[differences > 0], return_counts=True)
        return int(values[frequencies.argmax()]) if len(values) else 1

    @property
    def has_previous(self) -> NDArray[np.bool_]:
        """Whether the row before each row of `generations` is the previous generation of its chain."""
        return self.generation_differences == self.stride


def build_responses(
    table: pd.DataFrame,
    *,
    chain: Hashable,
    generation: Hashable,
    signal: Hashable,
    items: Sequence[Hashable],
    meanings: Sequence[Hashable],
    condition: Hashable | None,
) -> Responses:
    """Validate `table`. The other arguments name its columns, as in `measure_chains`."""
    table = prepare_frame(table, "table").reset_index(drop=True)
    columns = {"chain": match_column(table, chain), "generation": match_column(table, generation)}
    if (condition_column := find_condition_column(table, condition)) is not None:
        columns = {"condition": condition_column, **columns}
    signal_column = match_column(table, signal)
    item_columns = list(dict.fromkeys(match_column(table, name) for name in items))
    meaning_columns = list(dict.fromkeys(match_column(table, name) for name in meanings))
    _check_distinct_columns([*columns.values(), signal_column, *dict.fromkeys(item_columns + meaning_columns)])

    text_indices, texts = _factorize_signals(table[signal_column])
    has_signal = text_indices >= 0
    identifiers = table[[*columns.values(), *item_columns]]
    _check_identifiers(identifiers[has_signal], table[signal_column])
    if item_columns:
        _check_unique_items(identifiers[has_signal], item_columns, has_condition=condition_column is not None)

    keys = table[list(columns.values())].set_axis(list(columns), axis=1).dropna()
    keys["generation"] = parse_generations(keys["generation"], columns["generation"])
    groups = keys.groupby(list(columns), observed=True)
    generation_indices = groups.ngroup().reindex(table.index).to_numpy()[has_signal].astype(int)
    item_indices = None
    if item_columns:
        item_indices = table[has_signal].groupby(item_columns, observed=True).ngroup().to_numpy()
    # A canonical order makes the permutations, and so the p-values, independent of the order of the rows.
    text_indices = text_indices[has_signal]
    order = np.lexsort((text_indices if item_indices is None else item_indices, generation_indices))
    return Responses(
        generations=groups.size().index.to_frame(index=False),
        generation_indices=generation_indices[order],
        texts=texts,
        text_indices=text_indices[order],
        item_indices=None if item_indices is None else item_indices[order],
        meanings=table.loc[has_signal, meaning_columns].iloc[order],
        missing_count=int((~has_signal).sum()),
    )


def _check_distinct_columns(names: list[Hashable]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'The column "{name}" is given for two parameters. Only item and meaning can share one.')


def _factorize_signals(column: pd.Series) -> tuple[NDArray, list[str]]:
    """Return the index of each signal among the sorted, distinct ones, or −1 for a missing one; and those signals."""
    values = column.astype(object).where(column.notna(), "").tolist()
    texts = pd.Series([_normalize_signal(value, column.name) for value in values], dtype=object)
    text_indices, distinct_texts = pd.factorize(texts.where(texts != ""), sort=True)
    if distinct_texts.empty:
        raise InputError(f'The column "{column.name}" contains no signals.', parameter="signal")
    return text_indices, distinct_texts.tolist()


def _normalize_signal(value: object, column_name: Hashable) -> str:
    """Return `value` without outer spaces, and with each accented letter in its one composed form."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, int | float | np.number) and float(value).is_integer():  # such as a code of digits
        return str(int(value))
    raise InputError(f'The column "{column_name}" must contain text, but it has {value!r:.60}.', parameter="signal")


def _check_identifiers(identifiers: pd.DataFrame, signals: pd.Series) -> None:
    for name, column in identifiers.items():
        if column.isna().any():
            row_index = column.isna().idxmax()
            raise InputError(
                f"The row with {_format_row(identifiers.loc[row_index].dropna())} and the signal "
                f'"{signals[row_index]!s:.40}" has no "{name}". Add the missing value.'
            )


def _check_unique_items(identifiers: pd.DataFrame, item_columns: list[Hashable], *, has_condition: bool) -> None:
    is_repeated = identifiers.duplicated()
    if is_repeated.any():
        row = identifiers[is_repeated].astype(object).iloc[0]
        raise InputError(
            f"The item with {_format_row(row[item_columns])} is repeated in {_format_row(row.drop(item_columns))}. "
            "Keep one response for each item.",
            parameter="item",
            remedy=""
            if has_condition
            else "If chain names restart in each condition, name that column with {condition}.",
        )


def _format_row(row: pd.Series) -> str:
    return ", ".join(f'{name} "{str(value).removesuffix(".0")}"' for name, value in row.items())
