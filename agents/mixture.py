"""A set of tasks whose learners can teach each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_number
from learnscape.agents.catalogue import TaskLike, resolve_task
from learnscape.agents.tasks.base import Task

__all__ = ["TaskMixture"]


class TaskMixture:
    """Collects distinct, mutually compatible `tasks`. `start` is the first input of a task that is a function."""

    def __init__(self, start: Any = None) -> None:
        self.tasks: list[Task] = []
        self._start = start
        self._indices_by_key: dict[object, int] = {}

    def add_task(self, task: TaskLike) -> int:
        """Add `task` unless it is already present, and return its index."""
        key = task if isinstance(task, str) else id(task)
        if key not in self._indices_by_key:
            resolved_task = resolve_task(task, self._start).prepare_task()
            if self.tasks:
                resolved_task = resolved_task.align_with(self.tasks[0])
                _check_compatible(self.tasks[0], resolved_task)
            self._indices_by_key[key] = len(self.tasks)
            self.tasks.append(resolved_task)
        return self._indices_by_key[key]

    def add_weighted_tasks(self, pairs: Sequence[tuple[TaskLike, float]]) -> NDArray:
        """Add the tasks of (task, weight) `pairs`, and return the normalized weight of each of `tasks`."""
        if not pairs or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
            raise InputError("task, as a list, must contain pairs of a task and its weight.", parameter="task")
        weights = [check_number("The weight of a task", weight, 0) for _, weight in pairs]
        total_weight = check_number("The sum of the tasks' weights", sum(weights), 0, strict=True)
        return np.bincount([self.add_task(task) for task, _ in pairs], weights) / total_weight


def _check_compatible(first: Task, second: Task) -> None:
    utterance_names = {first.utterances, second.utterances} - {None}
    if first.get_compatibility_key() != second.get_compatibility_key() or len(utterance_names) > 1:
        raise InputError(
            f"Learners of {first.name} and of {second.name} cannot teach each other. Tasks in one world need the same "
            "hypotheses and utterances, in the same order unless both name their utterances.",
            parameter="task",
        )
