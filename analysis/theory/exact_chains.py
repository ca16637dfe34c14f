"""The exact long-run distribution of iterated learning."""

from collections.abc import Sequence
from functools import singledispatch
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError, NoExactSolutionError
from learnscape.agents._base.validation import check_integer
from learnscape.agents.catalogue import TaskLike, resolve_task
from learnscape.agents.mixture import TaskMixture
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.finite import FiniteTask, require_finite_task
from learnscape.agents.tasks.gaussian import GaussianTask
from learnscape.agents.tasks.proportions import ProportionTask
from learnscape.analysis.markov.chain import MarkovChain
from learnscape.analysis.theory.continuous_chains import CountChain, LinearChain
from learnscape.analysis.theory.transitions import compute_transition_matrix
from learnscape.worlds.transmission import defaults

if TYPE_CHECKING:  # these import Mesa, which a chain does not need
    from learnscape.analysis.theory.networks import NetworkTheory
    from learnscape.worlds.transmission.model import TransmissionWorld
    from learnscape.worlds.transmission.population import TaskAssignment

__all__ = ["exact", "mean_field", "solve_chain"]

ExactSolution: TypeAlias = "MarkovChain | CountChain | LinearChain | NetworkTheory"

MEAN_FIELD_MAX_ITERATIONS = 10_000
MEAN_FIELD_TOLERANCE = 1e-13


def exact(
    task: "TaskAssignment | TransmissionWorld",
    bottleneck: int | None = None,
    rule: str | float | Rule = defaults.RULE,
    **world_arguments: Any,
) -> ExactSolution:
    """Solve a chain of learners, or a network, without simulation.

    Args:
        task: A task, its name, or a list of (task, weight) from which each learner samples; or a `TransmissionWorld`.
        bottleneck: The number of utterances that a learner receives. By default, the task's own.
        rule: "sample", "map", "mean", or an exponent on the posterior.
        **world_arguments: `graph`, `schedule` and any other arguments of `TransmissionWorld`.

    Returns:
        For a finite task, the `MarkovChain` over its hypotheses. For proportions a `CountChain`, and for a Gaussian
        task a `LinearChain`; both have `moments`. For a world or `world_arguments`, a `NetworkTheory`, which has
        `shares` by node, `stationary` and `agreement`.

    Raises:
        NoExactSolutionError: Theory does not cover the task or the world, or the computation would be too large.
        InputError: An argument is invalid.

    Examples:
        >>> exact("two-languages", bottleneck=1, rule="map").stationary.round(6).to_dict()
        {'first': 0.905405, 'second': 0.094595}

    References:
        Griffiths and Kalish (2007), "Language evolution by iterated learning with Bayesian agents".
    """
    if world_arguments or hasattr(task, "network"):
        return _solve_network(task, bottleneck, rule, world_arguments)
    mixture = TaskMixture()
    pairs = task if isinstance(task, list | tuple) else [(cast(TaskLike, task), 1)]
    weights = mixture.add_weighted_tasks(pairs)
    return solve_chain(mixture.tasks, weights, bottleneck, Rule.parse(rule))


def solve_chain(
    tasks: Sequence[Task], weights: NDArray, bottleneck: int | None, rule: Rule
) -> MarkovChain | LinearChain:
    """Solve a chain in which each learner has one of `tasks`, with the probabilities `weights`."""
    if any(task.overrides_kernel for task in tasks):
        raise NoExactSolutionError(
            "There is no exact answer for a task that overrides speak or learn.", remedy="Simulate it instead."
        )
    return _build_chain(tasks[0], tasks, weights, _resolve_bottleneck(tasks[0], bottleneck), rule)


def mean_field(
    task: TaskLike, bottleneck: int | None = None, rule: str | float = defaults.RULE, start: str | int | None = None
) -> pd.Series:
    """Find the fixed point of an infinite, fully mixed population in which each learner has many teachers.

    Args:
        task: A finite task, or its name.
        bottleneck: The number of utterances that a learner receives. By default, the task's own.
        rule: "sample", "map", or an exponent on the posterior.
        start: The hypothesis of the first generation. By default, that generation follows the prior.

    Returns:
        The share of each hypothesis.

    Raises:
        NoExactSolutionError: The shares do not converge in 10,000 generations.
        InputError: The task is not finite, or an argument is invalid.
    """
    task = require_finite_task(resolve_task(task), "mean_field")
    bottleneck = _resolve_bottleneck(task, bottleneck)
    decision_rule = Rule.parse(rule)
    shares = task.prior if start is None else task.describe(np.array([task.get_hypothesis_index(start)]))[0]
    for _ in range(MEAN_FIELD_MAX_ITERATIONS):
        previous_shares = shares
        shares = compute_transition_matrix(shares[None] @ task.likelihood, task, bottleneck, decision_rule)[0]
        if np.abs(shares - previous_shares).max() < MEAN_FIELD_TOLERANCE:
            return pd.Series(shares, pd.Index(list(task.hypotheses), name="hypothesis"), name="share")
    raise NoExactSolutionError(f"The shares had not converged after {MEAN_FIELD_MAX_ITERATIONS:,} generations.")


def _resolve_bottleneck(task: Task, bottleneck: int | None) -> int:
    return task.bottleneck if bottleneck is None else check_integer("bottleneck", bottleneck)


def _create_unsupported_error(tasks: Sequence[Task]) -> NoExactSolutionError:
    subject = tasks[0].name if len(tasks) == 1 else "this mix of tasks"
    return NoExactSolutionError(
        f"There is no exact chain for {subject}.", remedy="Simulate it: TransmissionWorld(...).run(steps)."
    )


@singledispatch
def _build_chain(
    first_task: Task, tasks: Sequence[Task], weights: NDArray, bottleneck: int, rule: Rule
) -> MarkovChain | LinearChain:
    """Build the chain for the type of `first_task`, which all `tasks` share."""
    raise _create_unsupported_error(tasks)


@_build_chain.register
def _build_finite_chain(
    first_task: FiniteTask, tasks: Sequence[FiniteTask], weights: NDArray, bottleneck: int, rule: Rule
) -> MarkovChain:
    if not all(np.array_equal(task.likelihood, first_task.likelihood) for task in tasks):
        raise _create_unsupported_error(tasks)
    matrices = [compute_transition_matrix(first_task.likelihood, task, bottleneck, rule) for task in tasks]
    return MarkovChain(np.tensordot(weights, matrices, 1), first_task.hypotheses)


@_build_chain.register
def _build_count_chain(
    first_task: ProportionTask, tasks: Sequence[ProportionTask], weights: NDArray, bottleneck: int, rule: Rule
) -> CountChain:
    return CountChain(tasks, weights, bottleneck, rule)


@_build_chain.register
def _build_linear_chain(
    first_task: GaussianTask, tasks: Sequence[GaussianTask], weights: NDArray, bottleneck: int, rule: Rule
) -> LinearChain:
    if len(tasks) > 1:
        raise _create_unsupported_error(tasks)
    return LinearChain(first_task, bottleneck, rule)


def _solve_network(
    task: "TaskAssignment | TransmissionWorld",
    bottleneck: int | None,
    rule: str | float | Rule,
    world_arguments: dict[str, Any],
) -> "NetworkTheory":
    from learnscape.analysis.theory.networks import NetworkTheory
    from learnscape.worlds.transmission.model import TransmissionWorld

    if not isinstance(task, TransmissionWorld):
        return NetworkTheory(TransmissionWorld(task, bottleneck=bottleneck, rule=rule, **world_arguments))
    if any(value not in (None, defaults.RULE) for value in (bottleneck, rule, *world_arguments.values())):
        raise InputError("A world has its own bottleneck, rule and graph. Pass it to exact with no other argument.")
    return NetworkTheory(task)
