"""The learners of a finite task, and their transition matrix, as a function of some parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.signatures import list_defaults
from learnscape.agents._base.validation import check_integer, match_choice, parse_spec
from learnscape.agents.catalogue import TASKS
from learnscape.agents.rules import Rule
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.data_sets import enumerate_data_sets
from learnscape.agents.tasks.finite import FiniteTask, require_finite_task
from learnscape.analysis.priors import defaults
from learnscape.analysis.priors.likelihood import DATA_SETS_PER_CHUNK, MAX_BOTTLENECK
from learnscape.analysis.priors.parameters.bounds import COORDINATE_SPAN, Bounds
from learnscape.analysis.theory.transitions import estimate_cost, sum_over_data_sets

__all__ = ["TaskFamily", "TaskFamilyLike"]

#: A function from parameters to a task, a catalogue name with any fixed parameters, or a task that has no parameters.
TaskFamilyLike = Callable[..., Task] | str | Task

#: The name under which the exponent of the decision rule is fitted.
RULE_PARAMETER = "rule"
MAX_PARAMETER_COUNT = 12
#: The limit on `estimate_cost` for one matrix, which is about a quarter of a second. A fit needs hundreds of them.
MAX_MATRIX_COST = 3e9


class TaskFamily:
    """A model of learners with free parameters. The arguments are those of `fit_parameters`.

    Attributes:
        bounds: The range of each free parameter, by name.
        fixed_values: The numeric parameters of the task that are not fitted.
        rule: The decision rule, or None if its exponent is fitted.
        example_task: The task in the middle of the bounds, whose hypotheses all the others share.

    Raises:
        InputError: An argument is invalid, the task is not finite, or its matrix exceeds the size limit.
    """

    def __init__(
        self, task: TaskFamilyLike, bounds: Mapping[str, Any], *, bottleneck: int | None, rule: str | float | Rule
    ) -> None:
        if not isinstance(bounds, Mapping):
            raise InputError(f"bounds must map names to (low, high), not {bounds!r:.60}.", parameter="bounds")
        check_integer("The number of fitted parameters", len(bounds), 0, MAX_PARAMETER_COUNT)
        self._factory = _resolve_factory(task)
        task_defaults = list_defaults(self._factory, 0, [name for name in bounds if name != RULE_PARAMETER])
        self.bounds: dict[str, Bounds] = {}
        for key, limits in bounds.items():
            name = match_choice("parameter", key, dict.fromkeys([*task_defaults, RULE_PARAMETER]))
            if name in self.bounds or name in getattr(self._factory, "keywords", ()):
                raise InputError(f"{name} has bounds, and is also set elsewhere. Keep one.", parameter="bounds")
            self.bounds[name] = Bounds(name, limits)
        other_defaults = {name: value for name, value in task_defaults.items() if name not in self.bounds}
        for name, value in other_defaults.items():
            if value is inspect.Parameter.empty:
                raise InputError(f"{name} has no default.", parameter="bounds", remedy="Give its range in {bounds}.")
        self.fixed_values = {name: value for name, value in other_defaults.items() if isinstance(value, int | float)}

        self.rule: Rule | None = Rule.parse(rule)
        if RULE_PARAMETER in self.bounds and RULE_PARAMETER not in task_defaults:
            if str(self.rule) != defaults.FIT_RULE:
                raise InputError(f'rule has bounds, and is also set to "{rule}". Keep one.', parameter="rule")
            self.rule = None

        self.example_task = self._call_factory(self.convert_to_values([COORDINATE_SPAN / 2] * len(self.bounds)))
        self.example_task.check_rule(self.rule or Rule())
        if self.example_task.overrides_kernel:
            raise InputError(
                f"{self.example_task.name} overrides speak or learn, so its prior and emissions do not give its "
                "transitions. Express the change in those tables.",
                parameter="task",
            )
        if bottleneck is None:
            bottleneck = self.example_task.bottleneck
        self.bottleneck = check_integer("bottleneck", bottleneck, 1, MAX_BOTTLENECK)
        self.example_task.check_bottleneck(self.bottleneck)
        hypothesis_count, utterance_count = self.example_task.likelihood.shape
        if estimate_cost(self.example_task, self.bottleneck, hypothesis_count) > MAX_MATRIX_COST:
            raise InputError(
                f"A bottleneck of {self.bottleneck:,} gives {self.example_task.name} too many data sets to fit it.",
                parameter="bottleneck",
            )
        self._data_sets = list(enumerate_data_sets(utterance_count, self.bottleneck, DATA_SETS_PER_CHUNK))

    def convert_to_values(self, coordinates: Sequence[float] | NDArray) -> dict[str, float]:
        """Return the value of each free parameter at `coordinates`."""
        pairs = zip(self.bounds.items(), coordinates, strict=True)
        return {name: bounds.convert_to_value(coordinate) for (name, bounds), coordinate in pairs}

    def create_task(self, values: Mapping[str, float]) -> FiniteTask:
        """Return the task for `values` of the free parameters."""
        task = self._call_factory(values)
        if task.get_compatibility_key() != self.example_task.get_compatibility_key():
            raise InputError(
                f"The hypotheses or utterances of {task.name} change with the fitted parameters, as at "
                f"{_format_values(values)}. Only their probabilities may.",
                parameter="task",
            )
        return task

    def compute_generation_matrix(self, values: Mapping[str, float], hypothesis_indices: NDArray) -> NDArray:
        """Return P(learner's h′ | teacher's h) at `values`, for each h and h′ in `hypothesis_indices`."""
        task = self.create_task(values)
        rule = self.rule or Rule.parse(values[RULE_PARAMETER])
        rows = sum_over_data_sets(self._data_sets, task.likelihood[hypothesis_indices], task, rule)
        return rows[:, hypothesis_indices]

    def _call_factory(self, values: Mapping[str, float]) -> FiniteTask:
        keywords = {name: value for name, value in values.items() if self.rule or name != RULE_PARAMETER}
        try:
            task = self._factory(**keywords)
        except Exception as error:
            error.add_note(f"The task was called with {_format_values(keywords)}. It must accept all values in bounds.")
            raise
        if not isinstance(task, Task):
            raise InputError(f"The function must return a FiniteTask, not {task!r:.60}.", parameter="task")
        return require_finite_task(task, "Fitting parameters")


def _resolve_factory(task: TaskFamilyLike) -> Callable[..., Task]:
    if isinstance(task, Task):
        return lambda: task
    if isinstance(task, str):
        name, parameters = parse_spec(task)
        factory = TASKS[match_choice("task", name, TASKS)]
        names = inspect.signature(factory).parameters
        return partial(
            factory, **{match_choice(f"parameter of {name}", key, names): parameters[key] for key in parameters}
        )
    if not callable(task):
        raise InputError(f"task must be a function that returns a finite task, not {task!r:.60}.", parameter="task")
    return task


def _format_values(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={value:.6g}" for name, value in values.items())
