"""Emission probabilities of unknown words, estimated from the rare training words of the same form.

A form is a word's shape and one of its suffixes, such as "lower:ing". Every symbol also has the generic form "".
Following Brants (2000), P(state | form) is estimated from the rare words of that form, and smoothed toward the
estimate for the next shorter suffix.

The names of the forms are keys in saved models, so they must not change.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

__all__ = ["GENERIC_FORM", "OpenVocabulary", "smooth_emission_counts"]

GENERIC_FORM = ""
MAX_SUFFIX_LENGTH = 4
#: A word that occurs at most this many times is rare.
MAX_RARE_WORD_COUNT = 5
#: A form is estimated only if at least this many distinct rare words have it.
MIN_WORDS_PER_FORM = 2
#: The estimate for the next shorter suffix has the weight of this many words.
BACKOFF_WEIGHT = 4


class OpenVocabulary:
    """Maps any symbol to a code. The codes number the known `symbols` first, and then the `forms` of unknown ones."""

    def __init__(self, symbols: list, forms: Iterable[str]) -> None:
        self._codes_by_symbol = {symbol: code for code, symbol in enumerate(symbols)}
        self._codes_by_form = {form: code for code, form in enumerate(forms, start=len(symbols))}

    def look_up_code(self, symbol: Hashable) -> int:
        """Return the code of `symbol`, or else of its lower or title case, or else of its most specific form."""
        spellings = (symbol, symbol.lower(), symbol.title()) if isinstance(symbol, str) else (symbol,)
        for spelling in spellings:
            if spelling in self._codes_by_symbol:
                return self._codes_by_symbol[spelling]
        return self._codes_by_form[_find_most_specific_form(symbol, self._codes_by_form)]


def smooth_emission_counts(counts: NDArray, symbols: list, smoothing: float) -> tuple[NDArray, dict[str, NDArray]]:
    """Smooth the emission counts, and estimate the probability of emitting an unknown symbol.

    Args:
        counts: The training counts, indexed by [symbol, state].
        symbols: The label of each row of `counts`.
        smoothing: The pseudocount of each symbol, which is divided among the states by P(state | form).

    Returns:
        The smoothed counts, and for each form the probability that each state emits an unknown symbol of that form.
    """
    symbol_counts = counts.sum(axis=1)
    distributions_by_form = _estimate_state_distributions(counts, symbol_counts, symbols, smoothing)
    form_count = len(distributions_by_form)
    state_distributions = np.array(list(distributions_by_form.values()))
    indices_by_form = {form: index for index, form in enumerate(distributions_by_form)}
    form_indices = [indices_by_form[_find_most_specific_form(symbol, indices_by_form)] for symbol in symbols]
    smoothed_counts = counts + smoothing * state_distributions[form_indices]

    # The Good–Turing estimate: unknown symbols are as frequent as the symbols that occurred once.
    expected_form_counts = np.bincount(form_indices, symbol_counts == 1, form_count) + smoothing / form_count
    unknown_counts = state_distributions * expected_form_counts[:, None]
    unknown_probabilities = unknown_counts / (unknown_counts.sum(axis=0) + smoothed_counts.sum(axis=0))
    return smoothed_counts, dict(zip(distributions_by_form, unknown_probabilities, strict=True))


def _estimate_state_distributions(
    counts: NDArray, symbol_counts: NDArray, symbols: list, smoothing: float
) -> dict[str, NDArray]:
    """Return P(state | form) for the generic form, and for each form that enough rare words have."""
    rare_codes_by_form = defaultdict(list)
    for code in np.flatnonzero(symbol_counts <= MAX_RARE_WORD_COUNT):
        for form in _list_forms(symbols[code]):
            rare_codes_by_form[form].append(code)
    state_shares = counts / symbol_counts[:, None]
    state_count = counts.shape[1]

    rare_codes = rare_codes_by_form[GENERIC_FORM]
    generic_weights = state_shares[rare_codes].sum(axis=0) + smoothing
    distributions_by_form = {GENERIC_FORM: generic_weights / (len(rare_codes) + smoothing * state_count)}
    for form, codes in rare_codes_by_form.items():  # each form was inserted after its backoff form
        if form == GENERIC_FORM or len(codes) < MIN_WORDS_PER_FORM:
            continue
        shape, _, suffix = form.partition(":")
        backoff_form = f"{shape}:{suffix[1:]}" if suffix else GENERIC_FORM
        weights = state_shares[codes].sum(axis=0) + BACKOFF_WEIGHT * distributions_by_form[backoff_form]
        distributions_by_form[form] = weights / (len(codes) + BACKOFF_WEIGHT)
    return distributions_by_form


def _find_most_specific_form(symbol: object, known_forms: Container[str]) -> str:
    return next(form for form in reversed(_list_forms(symbol)) if form in known_forms)


def _list_forms(symbol: object) -> list[str]:
    """Return the forms of `symbol`, from the generic one to the one with the longest suffix."""
    if not isinstance(symbol, str):
        return [GENERIC_FORM]
    shape = _classify_shape(symbol)
    suffix_lengths = range(min(MAX_SUFFIX_LENGTH + 1, len(symbol)))
    return [GENERIC_FORM, *(f"{shape}:{symbol[len(symbol) - length :].lower()}" for length in suffix_lengths)]


def _classify_shape(word: str) -> str:
    if not any(map(str.isalnum, word)):
        return "mark"
    if any(map(str.isdigit, word)):
        return "code" if any(map(str.isalpha, word)) else "number"
    if word.isupper():
        return "capitals"
    return "capital" if word[0].isupper() else "lower"
