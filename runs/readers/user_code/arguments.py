"""Converting a user's `Definition` to the argument that a world takes. Commands and sweeps share these functions."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.signatures import list_defaults
from learnscape.agents._base.user_code import report_user_errors
from learnscape.agents.learner import Learner
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.black_box import Regressor, RegressorTask
from learnscape.runs.readers.user_code.definitions import Definition, is_subclass, load_definition

__all__ = [
    "create_learner_class",
    "create_task",
    "create_topology",
    "load_learner_class",
    "load_reporters",
    "replace_fields",
]


def create_task(definition: Definition, *, has_start: bool) -> Task | Callable[..., Any]:
    """Return the task that `definition` is or creates. It may also be, or create, a scikit-learn regressor.

    With `has_start`, a function whose first parameter has no value maps received data to produced data. It is returned
    as a function, which a world combines with its start.
    """
    value = definition.value
    if isinstance(value, Task):
        return definition.get_object()
    if isinstance(value, Regressor) and not inspect.isclass(value):
        return RegressorTask(_set_regressor_parameters(definition))
    if _takes_received_data(definition):
        if not has_start:
            raise InputError(
                f"The first parameter of {definition.name} has no value. Set it or, if it is the data that a learner "
                "receives, give a start.",
                parameter="task",
            )
        takes_rng = "rng" in inspect.signature(value).parameters
        return definition.bind_parameters("data", reserved_names=["rng"] if takes_rng else [])
    task = definition.create_instance()
    if isinstance(task, Regressor):
        return RegressorTask(task)
    if not isinstance(task, Task):
        raise InputError(f"{definition.name} must give a Task or a regressor, not {task!r:.60}.", parameter="task")
    return task


def create_topology(definition: Definition) -> Any:
    """Return the function of (size, rng) in `definition`, with its parameters, or else the graph that it is."""
    return definition.bind_parameters("size", "rng") if callable(definition.value) else definition.get_object()


def replace_fields(definition: Definition) -> Any:
    """Return the dataclass instance in `definition`, or a copy that has its parameters."""
    if not definition.parameters:
        return definition.value
    defaults = {field.name: field.default for field in dataclasses.fields(definition.value)}
    changes = definition.match_parameters(defaults)
    with report_user_errors(f"{definition.name} raised an exception."):
        return dataclasses.replace(definition.value, **changes)


def create_learner_class(definition: Definition) -> type[Learner]:
    """Return the subclass of `Learner` in `definition`. A parameter is a class attribute or a keyword of `__init__`."""
    learner_class = definition.value
    if not is_subclass(learner_class, Learner):
        raise InputError(f"{definition.name} must be a subclass of Learner.", parameter="learners")
    if not definition.parameters:
        return learner_class
    constructor_defaults = list_defaults(learner_class, 1, ())
    values = definition.match_parameters(_list_class_attributes(learner_class) | constructor_defaults)
    keywords = {name: values.pop(name) for name in constructor_defaults if name in values}
    values["__init__"] = partialmethod(learner_class.__init__, **keywords)
    return type(learner_class.__name__, (learner_class,), values | {"__module__": learner_class.__module__})


def load_learner_class(spec: str | None) -> type[Learner] | None:
    """Return the subclass of `Learner` that `spec` names as `path.py:Name`, or None for None."""
    return None if spec is None else create_learner_class(load_definition(spec, base_class=Learner))


def load_reporters(specs: Iterable[str] | None) -> dict[str, Callable[..., Any]]:
    """Return the function of a world that each of `specs` names as `path.py:name`, under that name."""
    reporters = {}
    for definition in map(load_definition, specs or ()):
        if definition.name in reporters:
            raise InputError(f'Two reporters are named "{definition.name}". Keep one.', parameter="model_reporters")
        reporters[definition.name] = definition.bind_parameters("world")
    return reporters


def _takes_received_data(definition: Definition) -> bool:
    if inspect.isclass(definition.value) or not callable(definition.value):
        return False
    first = next(iter(inspect.signature(definition.value).parameters.values()), None)
    return first is not None and first.default is first.empty and first.name not in definition.parameters


def _set_regressor_parameters(definition: Definition) -> Any:
    from sklearn.base import clone

    regressor = definition.value
    return clone(regressor).set_params(**definition.match_parameters(regressor.get_params()))


def _list_class_attributes(learner_class: type[Learner]) -> dict[str, Any]:
    """Return the public data that `learner_class` adds to `Learner`. A name with only an annotation has None."""
    attributes: dict[str, Any] = {}
    for base in reversed(learner_class.__mro__):
        if base not in Learner.__mro__:
            attributes |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    return {name: value for name, value in attributes.items() if name[0] != "_" and not hasattr(value, "__get__")}
