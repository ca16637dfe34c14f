"""Why a world does or does not converge to its prior.

A chain of Bayesian samplers is a Gibbs sampler over hypotheses and data, and so its hypotheses follow the prior in
the long run. Noise only sets the speed. The argument makes seven assumptions about a world.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from learnscape.agents._base.validation import format_list
from learnscape.worlds.transmission.model import TransmissionWorld
from learnscape.worlds.transmission.population import RESAMPLED_TASK

__all__ = ["broken_conditions", "explain", "format_explanation"]

#: The number of fixed sources that a message names.
MAX_NAMED_SOURCES = 5


def broken_conditions(world: TransmissionWorld) -> dict[str, str]:
    """Find the conditions for convergence to the prior that a world violates.

    Args:
        world: A transmission world, which need not have run.

    Returns:
        A sentence for each violated condition. The keys are among "sampling", "shared prior", "one teacher",
        "true likelihood", "reachable", "no source" and "left alone".
    """
    tasks = [task for task, share in zip(world.tasks, world.population.compute_task_shares(), strict=True) if share]
    first_task = tasks[0]
    rule = world.rule
    broken = {}
    if world.has_python_learners or not first_task.bayesian:
        broken["true likelihood"] = "Some learners run custom code, which need not be Bayesian inference."
    elif _has_mismatched_edge(world, [task.get_likelihood_parameters() for task in world.tasks]):
        broken["true likelihood"] = "Some learners assume a likelihood that their teachers do not use."
    if first_task.bayesian and rule.exponent != 1:
        if rule.mean:
            broken["sampling"] = (
                "Learners take the posterior's mean, which reduces the variance that sampling preserves."
            )
        elif math.isinf(rule.exponent):
            broken["sampling"] = (
                "Learners take the most probable hypothesis, so the prior matters only through which one is "
                "selected for each data set. That can amplify the prior or remove its effect."
            )
        else:
            broken["sampling"] = (
                f"Learners sample from the posterior raised to the power {rule}, not from the posterior."
            )
    if (
        first_task.bayesian
        and len(tasks) > 1
        and _has_mismatched_edge(world, [task.compute_prior_moments() for task in world.tasks])
    ):
        broken["shared prior"] = (
            "Learners have different priors, and the stronger prior has a disproportionate influence."
        )
    if world.teacher_count > 1:
        broken["one teacher"] = "Learners have several teachers, but their likelihood assumes one."
    if not all(task.is_irreducible() for task in tasks):
        broken["reachable"] = (
            "Some hypotheses share no utterance with the rest, so the result always depends on the start."
        )
    source_indices = np.flatnonzero(world.network.degrees == 0)
    if len(source_indices):
        broken["no source"] = _format_sources(world, source_indices.tolist())
    if world.intervention_count and not world.has_python_learners:
        broken["left alone"] = "Hypotheses have been assigned directly during the run."
    return broken


def explain(world: TransmissionWorld) -> str:
    """Explain whether a world must converge to the prior.

    Args:
        world: A transmission world, which need not have run.

    Returns:
        A few sentences, which give the reasons if it need not converge.
    """
    return format_explanation(broken_conditions(world))


def format_explanation(broken: dict[str, str]) -> str:
    """Format the text of `explain` for the `broken` conditions."""
    if broken:
        return " ".join(["The long run need not match the prior.", *broken.values()])
    return (
        "The long run must match the prior: learners share it with their teachers, sample from their posteriors, "
        "and have one teacher."
    )


def _format_sources(world: TransmissionWorld, node_indices: list[int]) -> str:
    hypotheses = world.hypotheses
    names = [world.task.format_node(world.network.nodes[index], hypotheses[index]) for index in node_indices]
    return (
        "A node with no teacher biases the others towards its initial hypothesis, which is random unless start gives "
        f"it: here {format_list(names, MAX_NAMED_SOURCES)}."
    )


def _has_mismatched_edge(world: TransmissionWorld, properties: Sequence[Any]) -> bool:
    """Return whether some learner can have a teacher whose task has a different one of `properties`."""
    class_indices = np.full(len(properties), -1)
    for task_index, task_property in enumerate(properties):
        if class_indices[task_index] < 0:
            class_indices[
                [
                    np.shape(other) == np.shape(task_property) and np.allclose(other, task_property, 1e-12, 0)
                    for other in properties
                ]
            ] = task_index
    node_task_indices = world.population.node_task_indices
    resampled_classes = set(class_indices[world.population.resampling_probabilities > 0])
    node_classes = np.where(
        node_task_indices == RESAMPLED_TASK,
        resampled_classes.pop() if len(resampled_classes) == 1 else np.nan,
        class_indices[node_task_indices],
    )  # NaN differs from every class
    return bool((node_classes.repeat(world.network.degrees) != node_classes[world.network.teachers.indices]).any())
