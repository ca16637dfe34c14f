"""The stationary distribution of categorical states, from transition counts and with no model of the learner.

The estimate is the stationary distribution π of the fitted transition matrix P. Unlike pooled frequencies, it does not
depend on where the chains started or when they were stopped. Its variance follows by the delta method: each row of P
is a multinomial sample, and dπ = π · dP · Z, with the fundamental matrix Z = (I − P + 1π)⁻¹.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.analysis.markov.chain import FittedChain
from learnscape.analysis.markov.communicating_classes import find_communicating_classes
from learnscape.analysis.markov.gth import compute_stationary_distribution
from learnscape.analysis.markov.labels import build_label_index, encode_labels, look_up_codes
from learnscape.analysis.priors.diagnostics import (
    WARNING_ALPHA,
    MixingTime,
    Reducibility,
    compute_return_p_value,
    diagnose_reducibility,
)
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.intervals import (
    ALPHA,
    MAX_SHARE_INTERVAL_WIDTH,
    IntervalEstimate,
    compute_critical_value,
    estimate_proportions,
)
from learnscape.analysis.priors.numeric.hidden_state import sample_stationary_moments
from learnscape.analysis.priors.result import PriorEstimate

__all__ = [
    "MIXING_TOLERANCE",
    "IrreducibleCountAnalysis",
    "ReducibleCountAnalysis",
    "StartStateSummary",
    "analyze_counts",
    "build_categorical_estimate",
    "estimate_stationary_shares",
]

MAX_STATE_COUNT = 2000
#: A chain has mixed when its total variation distance from the stationary distribution is at most this.
MIXING_TOLERANCE = 0.05
#: With second-order dependence each state needs a fit of its own, so more states than this are undetermined.
MAX_SECOND_ORDER_STATE_COUNT = 20
#: The assumed limit on the mean holding time of an unobserved state, relative to the longest of an observed state.
MAX_UNSEEN_HOLDING_RATIO = 2
#: The limit on the half-width of an interval in log-odds, which prevents overflow.
MAX_LOG_ODDS_MARGIN = math.log(1e100)
#: Numeric labels are probably measurements if their number exceeds both this count and this fraction of the rows.
MAX_NUMERIC_CATEGORY_COUNT = 12
MAX_NUMERIC_CATEGORY_FRACTION = 0.25


@dataclass(frozen=True)
class StartStateSummary:
    """Statistics of the most frequent start state, which are available even if the chain is reducible.

    Attributes:
        label: The state.
        chain_count: The number of chains that start in it.
        ending_chain_count: The number of those chains that also end in it.
        occurs_only_at_start: Whether no later generation is in it.
        leaving_probability: The probability of leaving it in one transition, and the limits of its interval. None if
            no transition starts in it.
        pooled_share: Its frequency in all rows.
        is_persistent: Whether most of all chains both start and end in it.
    """

    label: Hashable
    chain_count: int
    ending_chain_count: int
    occurs_only_at_start: bool
    leaving_probability: tuple[float, float, float] | None
    pooled_share: float
    is_persistent: bool


@dataclass(frozen=True)
class IrreducibleCountAnalysis:
    """The result for counts that connect every state to every other.

    Attributes:
        estimate: The estimate, without notes.
        mixing_time: The mixing time of the fitted chain. None if chains return to their previous state significantly
            often, which shows second-order dependence.
    """

    estimate: PriorEstimate
    mixing_time: MixingTime | None


@dataclass(frozen=True)
class ReducibleCountAnalysis:
    """The result for counts that leave the stationary distribution undetermined.

    Attributes:
        estimate: The estimate, without notes.
        reducibility: The states that are not connected to all others.
        start_state: Statistics of the most frequent start state.
        has_numeric_labels: Whether the states appear to be measurements rather than categories.
    """

    estimate: PriorEstimate
    reducibility: Reducibility
    start_state: StartStateSummary
    has_numeric_labels: bool


def analyze_counts(
    history: History, states: list | None, rng: np.random.Generator
) -> IrreducibleCountAnalysis | ReducibleCountAnalysis:
    """Estimate the stationary distribution of `history`. `states` lists all possible states, if they are known."""
    codes, labels = _encode_states(history.table["state"], states)
    counts = history.count_transitions(codes, len(labels))
    shares = estimate_stationary_shares(counts)
    if not shares.is_determined:
        estimate = build_categorical_estimate(history, codes, labels, shares)
        start_state = _summarize_start_state(history, codes, labels, counts)
        if start_state.is_persistent:
            estimate.forgotten = False
        reducibility = diagnose_reducibility(counts, codes, labels)
        return ReducibleCountAnalysis(estimate, reducibility, start_state, _has_numeric_labels(labels, len(codes)))

    rows = history.interior_rows
    is_second_order = compute_return_p_value(codes[rows - 1], codes[rows], codes[rows + 1], counts) <= WARNING_ALPHA
    robust_shares = _estimate_second_order_shares(history, codes, len(labels), rng) if is_second_order else shares
    estimate = build_categorical_estimate(history, codes, labels, robust_shares)
    if states is None:
        estimate.unseen = _compute_unseen_share_bound(counts, shares.estimate)
        estimate.table["low"] *= 1 - estimate.unseen
    if is_second_order:  # a first-order fit underestimates the mixing time
        return IrreducibleCountAnalysis(estimate, mixing_time=None)
    mixing_generations = FittedChain(counts, labels).mixing_time(MIXING_TOLERANCE) * history.stride
    mixing_time = MixingTime(mixing_generations, history.median_chain_length)
    estimate.generations_to_forget = mixing_time.generations
    estimate.forgotten = mixing_time.is_reached
    return IrreducibleCountAnalysis(estimate, mixing_time)


def _estimate_second_order_shares(
    history: History, codes: NDArray, state_count: int, rng: np.random.Generator
) -> IntervalEstimate:
    """Estimate each share as the stationary mean of the state's indicator, allowing for a hidden state."""
    if state_count > MAX_SECOND_ORDER_STATE_COUNT:
        return IntervalEstimate.create_undetermined(state_count)
    draws = [sample_stationary_moments(history, 1.0 * (codes == code), rng).means for code in range(state_count)]
    tail_probability = NormalDist().cdf(-compute_critical_value(state_count))
    medians, low, high = np.quantile(draws, [0.5, tail_probability, 1 - tail_probability], axis=1).clip(0, 1)
    if not medians.all():
        return IntervalEstimate.create_undetermined(state_count)
    shares = medians / medians.sum()
    intervals = IntervalEstimate(shares, np.minimum(low, shares), np.maximum(high, shares))
    return intervals.discard_if_wider(MAX_SHARE_INTERVAL_WIDTH)


def estimate_stationary_shares(counts: NDArray) -> IntervalEstimate:
    """Estimate the stationary distribution from transition `counts`. It is undetermined if the chain is reducible."""
    state_count = len(counts)
    if state_count < 2 or len(find_communicating_classes(counts > 0).classes) > 1:
        return IntervalEstimate.create_undetermined(state_count)
    row_totals = counts.sum(axis=1)
    transitions = counts / row_totals[:, None]
    shares = compute_stationary_distribution(transitions)
    fundamental = np.linalg.inv(np.eye(state_count) - transitions + shares)

    # A pseudocount of one, divided among the entries of each row, gives a deterministic row a positive variance.
    smoothed = (counts + 1 / state_count) / (row_totals[:, None] + 1)
    variances = (shares**2 / row_totals) @ (smoothed @ fundamental**2 - (smoothed @ fundamental) ** 2)
    log_odds_margins = compute_critical_value(state_count) * np.sqrt(variances.clip(0)) / (shares * (1 - shares))
    odds_factors = np.exp(np.minimum(log_odds_margins, MAX_LOG_ODDS_MARGIN))
    odds = shares / (1 - shares)
    return IntervalEstimate(shares, low=odds / (odds + odds_factors), high=odds / (odds + 1 / odds_factors))


def build_categorical_estimate(
    history: History, codes: NDArray, labels: pd.Index, shares: IntervalEstimate
) -> PriorEstimate:
    """Tabulate `shares` with the descriptive statistics of `history`. `codes` indexes `labels` for each row."""
    state_count = len(labels)
    table = pd.DataFrame({"share": shares.estimate, "low": shares.low, "high": shares.high}, index=labels)
    table["pooled"] = np.bincount(codes, minlength=state_count) / len(codes)
    table["last"] = np.bincount(codes[history.last_rows], minlength=state_count) / len(history.last_rows)

    counts = history.count_transitions(codes, state_count)
    leaving = _estimate_leaving_probabilities(counts)
    leaving_columns = {
        "steps": counts.sum(axis=1),
        "leaving": leaving.estimate,
        "low": leaving.low,
        "high": leaving.high,
    }
    return PriorEstimate(
        table,
        history.table,
        determined=shares.is_determined,
        leaving=pd.DataFrame(leaving_columns, index=labels),
        counts=pd.DataFrame(counts, index=labels.rename("from"), columns=labels.rename("to")),
    )


def _encode_states(values: pd.Series, states: list | None) -> tuple[NDArray, pd.Index]:
    if states is None:
        codes, labels = encode_labels("state", values)
    else:
        labels = build_label_index("state", states, len(states))
        codes = look_up_codes(values.to_numpy(), labels)
    if len(labels) > MAX_STATE_COUNT:
        raise InputError(
            f"There are {len(labels):,} different states, and the limit is {MAX_STATE_COUNT:,}.",
            parameter="state",
            remedy="Merge them into fewer categories or, if they are measurements, set {numeric}.",
        )
    return codes, labels


def _estimate_leaving_probabilities(counts: NDArray) -> IntervalEstimate:
    row_totals = counts.sum(axis=1)
    return estimate_proportions(row_totals - counts.diagonal(), row_totals)


def _compute_unseen_share_bound(counts: NDArray, shares: NDArray) -> float:
    """Return a 95% upper bound on the total stationary share of the states that were never entered.

    If a fraction u of all transitions led to such states, n transitions would miss them with probability (1 − u)ⁿ.
    Here n is the effective sample size after weighting by the stationary `shares`, since many transitions from a rare
    start state say little. The data cannot show how long such states last, so `MAX_UNSEEN_HOLDING_RATIO` is assumed.
    """
    row_totals = counts.sum(axis=1)
    entry_probability = 1 - ALPHA ** (shares**2 / row_totals).sum()
    longest_holding_time = (row_totals / (row_totals - counts.diagonal())).max()
    unseen_odds = entry_probability * MAX_UNSEEN_HOLDING_RATIO * longest_holding_time
    return float(unseen_odds / (1 + unseen_odds))


def _summarize_start_state(history: History, codes: NDArray, labels: pd.Index, counts: NDArray) -> StartStateSummary:
    start_code = np.bincount(codes[history.first_rows]).argmax()
    is_in_state = codes == start_code
    starts_in_state = is_in_state[history.first_rows]
    ending_chain_count = int((starts_in_state & is_in_state[history.last_rows]).sum())
    leaving_probability = None
    if counts[start_code].any():
        leaving = _estimate_leaving_probabilities(counts)
        leaving_probability = (leaving.estimate[start_code], leaving.low[start_code], leaving.high[start_code])
    return StartStateSummary(
        label=labels[start_code],
        chain_count=int(starts_in_state.sum()),
        ending_chain_count=ending_chain_count,
        occurs_only_at_start=bool(is_in_state.sum() == starts_in_state.sum()),
        leaving_probability=leaving_probability,
        pooled_share=float(is_in_state.mean()),
        is_persistent=ending_chain_count > len(history.first_rows) / 2,
    )


def _has_numeric_labels(labels: pd.Index, row_count: int) -> bool:
    if len(labels) <= max(MAX_NUMERIC_CATEGORY_COUNT, MAX_NUMERIC_CATEGORY_FRACTION * row_count):
        return False
    return bool(pd.to_numeric(labels, errors="coerce").notna().all())
