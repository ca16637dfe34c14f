"""Estimation of learners' prior from a table of their transmission chains."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import Seed, check_integer, match_choice
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.counts import analyze_counts
from learnscape.analysis.priors.histories import History, build_histories
from learnscape.analysis.priors.messages import (
    describe_count_analysis,
    describe_numeric_analysis,
    describe_task_analysis,
)
from learnscape.analysis.priors.numeric.analysis import analyze_numeric_states
from learnscape.analysis.priors.numeric.autoregression import MAX_VARIABLE_COUNT
from learnscape.analysis.priors.result import PriorEstimate
from learnscape.analysis.seeding import create_rng

if TYPE_CHECKING:
    from learnscape.agents.catalogue import TaskLike

__all__ = ["estimate_prior"]


def estimate_prior(
    frame: pd.DataFrame,
    chain: Hashable = defaults.CHAIN_COLUMN,
    generation: Hashable = defaults.GENERATION_COLUMN,
    state: Hashable | list[Hashable] = defaults.STATE_COLUMN,
    *,
    condition: Hashable | None = None,
    states: Iterable | None = None,
    numeric: bool = False,
    complete_state: bool = False,
    task: "TaskLike | None" = None,
    bottleneck: int | None = None,
    rule: str | None = None,
    by: str = defaults.FIT_BY,
    seed: Seed = None,
) -> PriorEstimate:
    """Estimate the stationary distribution of transmission chains, with 95% confidence intervals.

    For learners who sample from their posteriors, the stationary distribution is their prior. Experimental chains are
    short and start far from it, so pooled generations mostly reflect the start state. This estimate uses only the
    transitions from one generation to the next, which do not.

    By default the states are categories, and a Markov chain is fitted to them. With `task`, the prior of a Bayesian
    learner is fitted by maximum likelihood. With `numeric`, the result is an average over linear models, which allow
    for recording error and for parts of the state that were not recorded.

    Args:
        frame: A row for each generation of each chain, in any order. Include the start if it is a state.
        chain: The column that identifies the chain.
        generation: The column of integer generation numbers.
        state: The column of states. With `numeric`, a list names several variables that are transmitted together.
        condition: A column whose values are analyzed separately. By default it is "condition", if `frame` has that
            column. "" selects none.
        states: All possible states. If they are not listed, the intervals account for unobserved states.
        numeric: Whether the states are measurements, whose stationary mean and standard deviation are estimated.
        complete_state: With `numeric`, whether to assume that the states are all that learners transmit, and have no
            recording error. Intervals are then several times narrower, unless the data reject that assumption.
        task: A finite task or its name. Its hypotheses are the states.
        bottleneck: With `task`, the number of utterances that each learner received. By default, the task's.
        rule: With `task`, "sample" or "map". By default the intervals hold under each that the data do not reject.
        by: With a `task` that has groups, whether to fit a mass for each "group" or for each "hypothesis".
        seed: The seed for Monte Carlo intervals, and for the goodness-of-fit test of a task.

    Returns:
        The estimate. If the data do not determine the stationary distribution, its values are NaN, and its `notes`
        give the reason.

    Raises:
        InputError: A column is absent or has an invalid value, a chain has a generation twice, the options conflict,
            or the data exceed a size limit.

    Examples:
        >>> chains = pd.DataFrame({"chain": 1, "generation": range(9), "state": list("aaabaaaba")})
        >>> estimate_prior(chains).table["share"].round(2).to_dict()
        {'a': 0.75, 'b': 0.25}

    References:
        Griffiths and Kalish (2007). Language evolution by iterated learning with Bayesian agents. Cognitive Science
        31, 441–480.
    """
    state_columns = list(state) if isinstance(state, list | tuple) else [state]
    check_integer("The number of state columns", len(state_columns), 1, MAX_VARIABLE_COUNT)
    if len(state_columns) > 1 and not numeric:
        raise InputError(
            f"{len(state_columns)} state columns were given, but categorical states must be in one column.",
            parameter="state",
            remedy="Join them in one column or, if they are measurements, set {numeric}.",
        )
    if sum([bool(numeric), task is not None, states is not None]) > 1:
        raise InputError(
            "The type of the states is specified more than once.",
            remedy="Set only one of {numeric}, {task} and {states}.",
        )
    if task is None and (bottleneck is not None or rule is not None):
        raise InputError("bottleneck and rule apply only to the learners of a task.", remedy="Set {task} too.")
    if complete_state and not numeric:
        raise InputError("complete_state applies only to numeric states.", remedy="Set {numeric} too.")

    histories = build_histories(
        frame, chain_column=chain, generation_column=generation, state_columns=state_columns, condition_column=condition
    )
    rng = create_rng(seed)

    estimator: Callable[[History], PriorEstimate]
    if numeric:
        estimator = partial(
            _estimate_from_numeric_states, column_names=state_columns, complete_state=complete_state, rng=rng
        )
    elif task is None:
        estimator = partial(_estimate_from_counts, states=None if states is None else list(states), rng=rng)
    else:
        estimator = _build_task_estimator(task, bottleneck=bottleneck, rule=rule, by=by, rng=rng)
    estimates = {name: estimator(history) for name, history in histories.items()}
    if None in estimates:
        return estimates[None]
    return PriorEstimate.from_conditions(estimates)


def _estimate_from_counts(history: History, *, states: list | None, rng: np.random.Generator) -> PriorEstimate:
    analysis = analyze_counts(history, states, rng)
    return replace(analysis.estimate, notes=describe_count_analysis(history, analysis))


def _estimate_from_numeric_states(
    history: History, *, column_names: list[Hashable], complete_state: bool, rng: np.random.Generator
) -> PriorEstimate:
    analysis = analyze_numeric_states(history, column_names, rng, complete_state=complete_state)
    return replace(analysis.estimate, notes=describe_numeric_analysis(history, analysis))


def _build_task_estimator(
    task: "TaskLike", *, bottleneck: int | None, rule: str | None, by: str, rng: np.random.Generator
) -> Callable[[History], PriorEstimate]:
    """Return a function that fits the prior of `task` to a history. All conditions share one `LearnerModel`."""
    # The tasks and scipy.optimize are slow to import, and the other analyses need neither.
    from learnscape.agents.catalogue import resolve_task
    from learnscape.analysis.priors.likelihood import LearnerModel
    from learnscape.analysis.priors.task_fitting import analyze_task

    if rule is not None:
        rule = match_choice("rule", rule, ["sample", "map"])
    task = resolve_task(task)
    if task.statistic != "share":
        raise InputError(
            f"The hypotheses of {task.name} are continuous, so its prior cannot be fitted by likelihood.",
            parameter="task",
            remedy="Set {numeric} instead of {task}.",
        )
    model = LearnerModel(task, bottleneck, by=by)

    def estimate_from_task(history: History) -> PriorEstimate:
        analysis = analyze_task(history, model, rule, rng)
        return replace(analysis.estimate, notes=describe_task_analysis(history, analysis))

    return estimate_from_task
