"""The notes of a `PriorEstimate`: sentences that describe the records of each analysis."""

import math
from typing import TYPE_CHECKING

from learnscape.analysis.markov.labels import format_labels
from learnscape.analysis.priors.counts import IrreducibleCountAnalysis, ReducibleCountAnalysis, StartStateSummary
from learnscape.analysis.priors.diagnostics import WARNING_ALPHA, MixingTime, Reducibility
from learnscape.analysis.priors.histories import History
from learnscape.analysis.priors.numeric.analysis import NumericAnalysis, Outlier
from learnscape.analysis.priors.numeric.autoregression import FitFailure, compute_min_transition_count
from learnscape.analysis.priors.numeric.moments import MomentEstimates
from learnscape.analysis.priors.result import MIN_REPORTED_UNSEEN_SHARE

if TYPE_CHECKING:
    from learnscape.analysis.priors.task_fitting import TaskAnalysis

__all__ = ["describe_count_analysis", "describe_data", "describe_numeric_analysis", "describe_task_analysis"]

_SECOND_ORDER_WARNING = (
    "The chains have second-order dependence: states are measured with error, or learners transmit more than the state."
)


def describe_count_analysis(history: History, analysis: IrreducibleCountAnalysis | ReducibleCountAnalysis) -> list[str]:
    """Return the notes for categorical states that were analyzed without a task."""
    notes = [describe_data(history)]
    if isinstance(analysis, ReducibleCountAnalysis):
        notes.append(f"The stationary distribution is undetermined: {_describe_reducibility(analysis.reducibility)}.")
        notes.extend(_describe_start_state(history, analysis.start_state))
        notes.append("Run longer chains, start some in each state, merge rare states, or specify the learners' task.")
        if analysis.has_numeric_labels:
            notes.append("The states appear to be measurements. If they are, analyze them as numeric.")
        return notes

    unseen_share = analysis.estimate.unseen
    if unseen_share is not None and unseen_share >= MIN_REPORTED_UNSEEN_SHARE:
        notes.append(
            f"Unobserved states could have a total share of up to {unseen_share:.1%}, which the intervals account "
            "for. If you know all the possible states, list them."
        )
    if analysis.mixing_time is not None:
        notes.append(_describe_mixing_time(analysis.mixing_time))
    elif analysis.estimate.determined:
        notes.append(f"{_SECOND_ORDER_WARNING} So each share is estimated as the mean of a numeric state.")
    else:
        notes.append(f"{_SECOND_ORDER_WARNING} That leaves the shares undetermined. Run longer chains.")
    return notes


def describe_task_analysis(history: History, analysis: "TaskAnalysis") -> list[str]:
    """Return the notes for a prior that was fitted to a task."""
    model = analysis.learner_model
    notes = [
        describe_data(history),
        _describe_rule_comparison(analysis),
        f"That comparison is for a bottleneck of {model.bottleneck:,}. If the true bottleneck is larger, learners who "
        "sample can appear to use MAP.",
    ]
    if model.group_count < model.hypothesis_count:
        notes.append(f"Within each group, the prior is assumed to be proportional to that of {model.task.name}.")
    if analysis.is_model_rejected:
        consequence = "the estimate is unreliable" if analysis.estimate.determined else "the prior is undetermined"
        notes.append(
            f"A goodness-of-fit test rejects this model with a bottleneck of {model.bottleneck} (p ≤ {WARNING_ALPHA}), "
            f"so {consequence}. Check the task and the bottleneck, or estimate without them."
        )
    if analysis.mixing_time is not None:
        notes.append(_describe_mixing_time(analysis.mixing_time))
    elif not analysis.is_model_rejected:
        notes.append(f"The prior is undetermined: {_describe_undetermined_prior(analysis)}.")
    return notes


def describe_numeric_analysis(history: History, analysis: NumericAnalysis) -> list[str]:
    """Return the notes for numeric states."""
    notes = [describe_data(history)]
    moments = analysis.moments
    if moments.has_second_order_dependence:
        notes.append(_SECOND_ORDER_WARNING)
    notes.extend(_describe_outlier(outlier) for outlier in analysis.outliers)
    if analysis.mixing_time is None:
        notes.append(
            f"The stationary mean and spread are undetermined: {_describe_fit_failure(moments)}. Run more or longer "
            "chains, and name every number that learners transmit."
        )
        return notes

    if moments.is_truncated:
        notes.append("The interval of a mean is truncated at 0, or at 1 for a proportion, which no value crosses.")
    notes.append(f"Each transition retains about {moments.decay_rate:.0%} of a chain's distance from the mean.")
    notes.append(_describe_mixing_time(analysis.mixing_time))
    return notes


def describe_data(history: History) -> str:
    """Return the sentence that counts the transitions and the chains of `history`."""
    transitions = _format_count(len(history.transition_rows), "transition")
    if history.stride > 1:
        transitions += f" of {history.stride} generations"
    note = f"The data are {transitions} in {_format_count(len(history.first_rows), 'chain')}."
    if history.skipped_pair_count:
        skipped_pairs = _format_count(history.skipped_pair_count, "pair")
        note += f" The count excludes {skipped_pairs} of consecutive rows with missing or irregular generations."
    return note


def _describe_reducibility(reducibility: Reducibility) -> str:
    reasons = []
    if reducibility.unobserved_states:
        reasons.append(f"no chain visits {format_labels(reducibility.unobserved_states)}")
    if reducibility.source_states:
        reasons.append(f"no chain enters {format_labels(reducibility.source_states)} from another state")
    if reducibility.absorbing_states:
        reasons.append(f"no chain leaves {format_labels(reducibility.absorbing_states)}")
    reasons.extend(f"no chain leaves the set {format_labels(states)}" for states in reducibility.closed_classes)
    return "; ".join(reasons)


def _describe_start_state(history: History, start: StartStateSummary) -> list[str]:
    label = f'"{start.label}"'
    all_chains = _format_count(len(history.first_rows), "chain")
    notes = [
        f"{start.chain_count:,} of {all_chains} start in {label}, and {start.ending_chain_count:,} of those end in it."
    ]
    if start.occurs_only_at_start:
        notes.append(f"If {label} only marks the start, and is not a possible state of a learner, leave it empty.")
    if start.leaving_probability is not None:
        probability, low, high = start.leaving_probability
        unit = "generation" if history.stride == 1 else "transition"
        notes.append(
            f"The probability of leaving {label} is determined: {probability:.2g} per {unit} ({low:.2g} to {high:.2g})."
        )
    if start.is_persistent:
        notes.append(
            f"Its pooled share of {start.pooled_share:.1%} may only reflect the start state, because the chains have "
            "not mixed."
        )
    return notes


def _describe_mixing_time(mixing_time: MixingTime) -> str:
    if math.isinf(mixing_time.generations):
        return "The chains are periodic, so they never mix. The shares are averages over time."
    if mixing_time.is_reached:
        conclusion = "so the last generation is near stationarity, but pooled values are biased toward the start state"
    else:
        conclusion = "so even the last generation is biased toward the start state"
    return (
        f"The mixing time is about {_format_count(mixing_time.generations, 'generation')}. The median chain length is "
        f"{mixing_time.median_chain_length:,}, {conclusion}."
    )


def _describe_rule_comparison(analysis: "TaskAnalysis") -> str:
    ratio = analysis.log_likelihood_ratio
    ranking = "Sampling fits better than MAP" if ratio > 0 else "MAP fits better than sampling"
    comparison = f"{ranking} by {abs(ratio):.1f} in log-likelihood"
    if len(analysis.assumed_rules) > 1:
        return (
            f"{comparison}, which rejects neither. So low and high hold under both rules, and share assumes sampling. "
            "If you know the rule, specify it."
        )
    return f'{comparison}. The columns share, low and high assume the rule "{analysis.estimate.rule}".'


def _describe_undetermined_prior(analysis: "TaskAnalysis") -> str:
    if analysis.assumed_rules == ["map"]:
        return (
            "under MAP it affects only which hypothesis is most probable for each data set, so the data give "
            "inequalities between its masses and not their values"
        )
    if len(analysis.assumed_rules) > 1:
        return "under one rule or the other, almost any prior fits"
    return "so few transitions change the state that almost any prior fits"


def _describe_outlier(outlier: Outlier) -> str:
    return (
        f'In chain {outlier.chain}, generation {outlier.generation}, "{outlier.column_name}" is {outlier.value:g}, '
        "which is an outlier. If it is an invalid value or a code for a missing value, empty such cells, because they "
        "bias the estimate."
    )


def _describe_fit_failure(moments: MomentEstimates) -> str:
    min_transition_count = compute_min_transition_count(len(moments.means.estimate))
    reasons: dict[FitFailure | None, str] = {
        FitFailure.TOO_FEW_TRANSITIONS: f"there are fewer than {min_transition_count} transitions",
        FitFailure.CONSTANT_PREDICTOR: "every transition starts at the same value",
        FitFailure.NOT_STATIONARY: "the transitions show no significant mean reversion",
        FitFailure.WIDE_INTERVAL: "a slow drift that these chains cannot exclude could end far outside their range",
        FitFailure.BEYOND_BOUND: "the trend of the chains could lead past 0 or 1, which no value crosses",
    }
    return reasons[moments.failure]


def _format_count(count: float, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,.0f} {noun}s"
