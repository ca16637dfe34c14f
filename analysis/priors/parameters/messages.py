"""The notes of a `ParameterFit`."""

import math

import pandas as pd
from scipy.special import xlogy

from learnscape.analysis.priors.diagnostics import WARNING_ALPHA
from learnscape.analysis.priors.parameters.profiles import Profile
from learnscape.analysis.priors.parameters.task_family import TaskFamily

__all__ = ["describe_goodness_of_fit", "describe_model", "describe_profile"]


def describe_model(family: TaskFamily) -> str:
    """Return the sentences that state what the fit assumes."""
    rule = "a fitted exponent as their rule" if family.rule is None else f'the rule "{family.rule}"'
    note = f"The learners have a bottleneck of {family.bottleneck:,} and {rule}."
    if family.fixed_values:
        note += f" Not fitted: {', '.join(f'{name} = {value}' for name, value in family.fixed_values.items())}."
    return note


def describe_profile(name: str, profile: Profile) -> list[str]:
    """Return a note for each problem in the `profile` of the parameter `name`."""
    notes = []
    if profile.is_disconnected:
        notes.append(
            f"The likelihood of {name} has several peaks. Its interval spans them, unless you narrow its bounds."
        )
    if not profile.is_identified:
        reason = "different values of it fit equally well" if profile.has_ties else "they exclude neither of its bounds"
        return [f"The data do not identify {name}: {reason}, so it has an interval and no estimate.", *notes]
    for bound in profile.reached_bounds:
        side = "lower" if bound == profile.bounds.low else "upper"
        subject = f"The estimate of {name} is on" if profile.best_value == bound else f"The interval of {name} ends at"
        notes.append(f"{subject} its {side} bound, {bound:g}. If values beyond that are possible, widen the bounds.")
    return notes


def describe_goodness_of_fit(
    transitions: pd.DataFrame, p_value: float, log_likelihood: float, *, is_saturated: bool
) -> str:
    """Return the verdict on the model and, if it is rejected, the row of `transitions` that it fits worst.

    A model `is_saturated` if it has at least as many parameters as the transitions have free probabilities.
    """
    if p_value > WARNING_ALPHA and math.isfinite(log_likelihood):
        verdict = f"A goodness-of-fit test does not reject the model (p = {p_value:.2f})."
        caveat = " That is weak evidence: it has a parameter for each free transition probability."
        return verdict + caveat if is_saturated else verdict
    counts = transitions["count"]
    expected_counts = transitions["total"] * transitions["fitted"]
    deviances = xlogy(counts, counts) - xlogy(counts, expected_counts) - counts + expected_counts
    position = deviances.argmax()
    source, target = transitions.index[position]
    expected_count = expected_counts.iloc[position]
    prediction = f"the model expects {expected_count:.3g}" if expected_count else "the model makes it impossible"
    return (
        f"The model does not fit the observed transitions (p ≤ {WARNING_ALPHA}), so its estimates and intervals are "
        f'unreliable. The transition from "{source}" to "{target}" has a count of {counts.iloc[position]:,}, and '
        f"{prediction}. Check the task, the bottleneck and the rule."
    )
