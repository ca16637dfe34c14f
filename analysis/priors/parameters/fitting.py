"""Fitting any parameters of a finite task to a table of transmission chains."""

import itertools
import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from learnscape.agents._base.validation import Seed
from learnscape.agents.rules import Rule
from learnscape.analysis.chain_tables import prepare_frame
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.histories import History, build_histories
from learnscape.analysis.priors.messages import describe_data
from learnscape.analysis.priors.parameters.messages import describe_goodness_of_fit, describe_model, describe_profile
from learnscape.analysis.priors.parameters.optimization import Optimizer
from learnscape.analysis.priors.parameters.profiles import Profile, compute_difference_interval, compute_profiles
from learnscape.analysis.priors.parameters.result import ParameterFit
from learnscape.analysis.priors.parameters.task_family import TaskFamily, TaskFamilyLike
from learnscape.analysis.priors.transition_counts import TransitionCounts, encode_hypotheses
from learnscape.analysis.seeding import create_rng

__all__ = ["fit_parameters"]

#: The table of transitions omits one that was not observed, if its expected count is below this.
MIN_EXPECTED_COUNT = 0.01
_INTERVAL_COLUMNS = ["estimate", "low", "high"]


class _ConditionFit(NamedTuple):
    fit: ParameterFit
    profiles: dict[str, Profile]


def fit_parameters(
    task: TaskFamilyLike,
    table: pd.DataFrame,
    chain: Hashable = defaults.CHAIN_COLUMN,
    generation: Hashable = defaults.GENERATION_COLUMN,
    state: Hashable = defaults.STATE_COLUMN,
    *,
    bounds: Mapping[str, tuple[float, float]],
    condition: Hashable | None = None,
    bottleneck: int | None = None,
    rule: str | float | Rule = defaults.FIT_RULE,
    seed: Seed = None,
) -> ParameterFit:
    """Estimate parameters of a finite task from transmission chains, with 95% profile-likelihood intervals.

    The likelihood is that of the transitions from each generation to the next, so the chains may start anywhere and
    need not have mixed. Each condition is fitted separately.

    Args:
        task: A function from parameters to a finite task, whose hypotheses are the states. It may also be a catalogue
            name, with any fixed parameters: "two-languages(ambiguity=0)".
        table: A row for each generation of each chain, as for `estimate_prior`.
        chain: The column that identifies the chain.
        generation: The column of integer generation numbers.
        state: The column of states.
        bounds: The lowest and the highest value of each parameter to fit. The others keep their defaults. The name
            "rule" fits the exponent on the posterior.
        condition: A column whose values are fitted separately, and compared. By default it is "condition", if `table`
            has that column. "" selects none.
        bottleneck: The number of utterances that each learner received. By default, the task's.
        rule: "sample", "map", or an exponent on the posterior.
        seed: The seed of the goodness-of-fit test. The estimates and intervals do not depend on it.

    Returns:
        The fit. Its `notes` name any parameter that is not identified or is on a bound, and say if the model does not
        fit the transitions.

    Raises:
        InputError: An argument or a column is invalid, a state is not a hypothesis, or the task exceeds a size limit.

    Examples:
        >>> from learnscape.agents import catalogue
        >>> chains = pd.DataFrame({"chain": 1, "generation": range(41), "state": [0, 0, 0, 0, 0, 0, 1, 1] * 5 + [0]})
        >>> fit = fit_parameters(catalogue.two_languages, chains, bounds={"prior": (0.01, 0.99), "error": (0, 0.4)})
        >>> fit.table["estimate"].round(2).to_dict()["prior"]
        0.75
    """
    family = TaskFamily(task, bounds, bottleneck=bottleneck, rule=rule)
    histories = build_histories(
        prepare_frame(table, "table"),
        chain_column=chain,
        generation_column=generation,
        state_columns=[state],
        condition_column=condition,
    )
    rng = create_rng(seed)
    results = {name: _fit_history(history, family, rng) for name, history in histories.items()}
    fit = results[None].fit if None in results else _combine_conditions(results)
    fit.notes.insert(0, describe_model(family))
    return fit


def _fit_history(history: History, family: TaskFamily, rng: np.random.Generator) -> _ConditionFit:
    labels = family.example_task.features
    counts = history.count_transitions(encode_hypotheses(history, family.example_task), len(labels))
    data = TransitionCounts(counts, stride=history.stride)

    def compute_log_likelihood(coordinates: NDArray) -> float:
        matrix = family.compute_generation_matrix(family.convert_to_values(coordinates), data.active_indices)
        return float(data.compute_log_likelihood(data.apply_stride(matrix)))

    is_smooth = family.rule is None or math.isfinite(family.rule.exponent)
    optimizer = Optimizer(
        compute_log_likelihood, len(family.bounds), observation_count=counts.sum(), is_smooth=is_smooth
    )
    profiles = dict(zip(family.bounds, compute_profiles(optimizer, list(family.bounds.values())), strict=True))

    best_values = {name: profile.best_value for name, profile in profiles.items()}
    generation_matrix = family.compute_generation_matrix(best_values, np.arange(len(labels)))
    transitions = _tabulate_transitions(counts, np.linalg.matrix_power(generation_matrix, history.stride), labels)
    log_likelihood = float(xlogy(transitions["count"], transitions["fitted"]).sum())
    p_value = data.compute_goodness_of_fit(generation_matrix, rng)
    is_saturated = len(profiles) >= np.count_nonzero(counts.any(axis=1)) * (len(labels) - 1)
    notes = [
        describe_data(history),
        describe_goodness_of_fit(transitions, p_value, log_likelihood, is_saturated=bool(is_saturated)),
    ]
    notes += [note for name, profile in profiles.items() for note in describe_profile(name, profile)]
    intervals = [(profile.estimate, profile.low, profile.high) for profile in profiles.values()]
    fit = ParameterFit(
        table=pd.DataFrame(intervals, pd.Index(list(profiles), name="parameter"), _INTERVAL_COLUMNS, dtype=float),
        log_likelihood=log_likelihood,
        parameter_count=len(profiles),
        p_value=p_value,
        unidentified=[name for name, profile in profiles.items() if not profile.is_identified],
        at_bound=[name for name, profile in profiles.items() if profile.is_at_bound],
        profiles=_tabulate_profiles(profiles),
        transitions=transitions,
        notes=notes,
        task=family.create_task(best_values),
    )
    return _ConditionFit(fit, profiles)


def _tabulate_profiles(profiles: Mapping[str, Profile]) -> pd.DataFrame:
    rows = [
        (name, value, deviance)
        for name, profile in profiles.items()
        for value, deviance in zip(profile.values, profile.deviances, strict=True)
    ]
    return pd.DataFrame(rows, columns=["parameter", "value", "deviance"]).set_index("parameter")


def _tabulate_transitions(counts: NDArray, probabilities: NDArray, labels: tuple[str, ...]) -> pd.DataFrame:
    totals = counts.sum(axis=1)
    sources, targets = np.nonzero((counts > 0) | (totals[:, None] * probabilities >= MIN_EXPECTED_COUNT))
    names = np.array(labels, object)
    columns = {
        "count": counts[sources, targets],
        "total": totals[sources],
        "observed": counts[sources, targets] / totals[sources],
        "fitted": probabilities[sources, targets],
    }
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays([names[sources], names[targets]], names=["from", "to"]))


def _combine_conditions(results: Mapping[Hashable, _ConditionFit]) -> ParameterFit:
    fits = {condition: result.fit for condition, result in results.items()}

    def concatenate_tables(attribute: str) -> pd.DataFrame:
        return pd.concat({condition: getattr(fit, attribute) for condition, fit in fits.items()}, names=["condition"])

    return ParameterFit(
        table=concatenate_tables("table"),
        log_likelihood=sum(fit.log_likelihood for fit in fits.values()),
        parameter_count=sum(fit.parameter_count for fit in fits.values()),
        p_value=min(fit.p_value for fit in fits.values()),
        unidentified=[(condition, name) for condition, fit in fits.items() for name in fit.unidentified],
        at_bound=[(condition, name) for condition, fit in fits.items() for name in fit.at_bound],
        profiles=concatenate_tables("profiles"),
        transitions=concatenate_tables("transitions"),
        notes=[f"{condition}: {note}" for condition, fit in fits.items() for note in fit.notes],
        differences=_tabulate_differences(results),
        conditions=fits,
    )


def _tabulate_differences(results: Mapping[Hashable, _ConditionFit]) -> pd.DataFrame:
    rows = []
    for reference, condition in itertools.combinations(results, 2):
        for name, first in results[reference].profiles.items():
            second = results[condition].profiles[name]
            limits = compute_difference_interval(first, second)
            rows.append((condition, reference, name, second.estimate - first.estimate, *limits))
    index_names = ["condition", "reference", "parameter"]
    return pd.DataFrame(rows, columns=[*index_names, *_INTERVAL_COLUMNS]).set_index(index_names)
