"""Updates that involve a user's subclass of `Learner`. The updates between them stay compiled."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import mesa
import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents.learner import Learner
from learnscape.agents.tasks.base import concatenate_utterances
from learnscape.worlds.graphs.network import Network

__all__ = ["LearnerClasses", "PythonLearnerRunner"]

#: One subclass of `Learner` for all nodes, or one for each of some nodes.
LearnerClasses: TypeAlias = type[Learner] | Mapping[Hashable, type[Learner]] | None


class PythonLearnerRunner:
    """Creates an agent of the class in `learners` for each node of `network`, and calls its `speak` and `learn`.

    Attributes:
        agents: The agent of each node, once they have been created.
        has_overrides: Whether any node's class overrides `speak`, `learn` or `step`.
        overrides_step: Whether any node's class overrides `step`.
        last_assigned_index: The node whose hypothesis a user's code assigned most recently.
    """

    def __init__(self, learners: LearnerClasses, network: Network) -> None:
        self._default_class = Learner
        self._classes_by_index: dict[int, type[Learner]] = {}
        if isinstance(learners, Mapping):
            self._classes_by_index = {network.get_node_index(node): value for node, value in learners.items()}
        elif learners is not None:
            self._default_class = learners
        for learner_class in (self._default_class, *self._classes_by_index.values()):
            _check_learner_class(learner_class)
        self._node_count = network.size
        self._overrides_learn = self._find_overrides("learn")
        self._overrides_speak = self._find_overrides("speak")
        self.overrides_step = bool(self._find_overrides("step").any())
        self.has_overrides = bool(self._overrides_learn.any() or self._overrides_speak.any() or self.overrides_step)
        self.last_assigned_index: int | None = None
        self.agents: list[Learner] = []

    def _find_overrides(self, method_name: str) -> NDArray[np.bool_]:
        base_method = getattr(Learner, method_name)
        is_overridden = np.full(self._node_count, getattr(self._default_class, method_name) is not base_method)
        for node_index, learner_class in self._classes_by_index.items():
            is_overridden[node_index] = getattr(learner_class, method_name) is not base_method
        return is_overridden

    def create_agents(self, world: mesa.Model) -> None:
        """Create an agent of `world` for each node."""
        for node_index in range(self._node_count):
            learner_class = self._classes_by_index.get(node_index, self._default_class)
            self.agents.append(learner_class(world))

    def find_python_updates(self, learner_indices: NDArray, teacher_indices: NDArray) -> NDArray[np.intp]:
        """Return the indices of updates in which the learner overrides `learn`, or a teacher overrides `speak`."""
        needs_python = self._overrides_learn[learner_indices] | self._overrides_speak[teacher_indices].any(axis=1)
        return np.flatnonzero(needs_python)

    def sample_utterances(self, teacher_indices: list[int], bottleneck: int) -> Any:
        """Return `bottleneck` utterances, divided equally among the teachers, or with 0 all of a teacher's data."""
        sequences = [self.agents[index].speak(bottleneck // len(teacher_indices)) for index in teacher_indices]
        return np.asarray(concatenate_utterances(sequences)) if bottleneck else sequences[0]

    def infer_hypothesis(self, node_index: int, utterances: Any) -> Any:
        """Return the hypothesis that the agent's `learn` returns, or else the one that it assigns."""
        learner = self.agents[node_index]
        self.last_assigned_index = None
        hypothesis = learner.learn(utterances)
        if hypothesis is None:
            if self.last_assigned_index != node_index:
                raise InputError(f"{type(learner).__name__}.learn must return a hypothesis, or set self.hypothesis.")
            hypothesis = learner.hypothesis
        return learner.task.validate_hypothesis(hypothesis, learner.rng)


def _check_learner_class(learner_class: object) -> None:
    if not (isinstance(learner_class, type) and issubclass(learner_class, Learner)):
        raise InputError(
            f"learners must be a subclass of Learner, or map nodes to subclasses, not {learner_class!r:.60}.",
            parameter="learners",
        )
