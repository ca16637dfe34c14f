"""The Mesa agent of a transmission world."""

from collections.abc import Hashable
from typing import Any

import mesa

from learnscape.agents._base.errors import InputError
from learnscape.agents.tasks.base import Task

__all__ = ["Learner"]


class Learner(mesa.Agent):
    """The current learner at one node: a view on the world's arrays.

    A subclass may override `learn`, `speak` or `step` in plain Python. Its attributes belong to the node, and so
    persist across generations. Use `self.rng` or `self.random` for randomness, so that the seed reproduces the run.

    Args:
        model: The `TransmissionWorld`, which creates one agent for each node.

    Raises:
        InputError: Every node of `model` already has a learner.
    """

    def __init__(self, model: Any) -> None:
        model.ensure_agents()
        self.node_index = len(model.simulation_state.learner_runner.agents)
        if self.node_index == model.network.size:
            raise InputError(
                f"Cannot add a Learner: all {model.network.size} nodes have one. "
                "Pass a subclass as TransmissionWorld(learners=...)."
            )
        super().__init__(model)

    @property
    def node(self) -> Hashable:
        """The label of this learner's node in the graph."""
        return self.model.network.nodes[self.node_index]

    @property
    def task(self) -> Task:
        """This learner's task."""
        return self.model.tasks[self.model.simulation_state.task_indices[self.node_index]]

    @property
    def hypothesis(self) -> Any:
        """This learner's hypothesis, which is an index if the task is finite. It can be set."""
        hypotheses = self.model.simulation_state.hypotheses
        return hypotheses.item(self.node_index) if hypotheses.ndim == 1 else hypotheses[self.node_index].copy()

    @hypothesis.setter
    def hypothesis(self, hypothesis: Any) -> None:
        self.model.set_hypothesis(self.node_index, self.task.validate_hypothesis(hypothesis, self.rng))

    @property
    def label(self) -> Any:
        """The name of the hypothesis, or the hypothesis itself if it has none."""
        return self.task.get_label(self.hypothesis)

    def step(self) -> None:
        """Replace the learner at this node: sample teachers, call their `speak`, and adopt the result of `learn`.

        Under the synchronous schedule, the result becomes visible when the generation is complete.
        """
        self.model.update_agent(self.node_index)

    def learn(self, utterances: Any) -> Any:
        """Infer the hypothesis of the next learner at this node.

        Args:
            utterances: What its teachers produced.

        Returns:
            The hypothesis to adopt. An override may instead set `self.hypothesis` and return None.
        """
        return self.task.learn(utterances, self.model.rule, self.rng)

    def speak(self, n: int) -> Any:
        """Sample utterances from this learner's hypothesis.

        Args:
            n: The number of utterances.

        Returns:
            A sequence of `n` utterances.
        """
        return self.task.speak(self.hypothesis, n, self.rng)
