"""Converting a user's objects and code to the arguments of a world, and identifying them."""

import dataclasses
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import parse_spec
from learnscape.agents.games.game import Game
from learnscape.agents.learner import Learner
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.black_box import Regressor
from learnscape.agents.tasks.finite import FiniteTask
from learnscape.agents.tasks.language_models.task import LanguageModelTask
from learnscape.runs.readers.games import create_game
from learnscape.runs.readers.user_code.arguments import create_learner_class, create_task, create_topology
from learnscape.runs.readers.user_code.definitions import Definition, load_definition
from learnscape.runs.readers.user_code.files import is_code_spec
from learnscape.runs.sweeps.identity import format_spec_identity, hash_table, hash_task
from learnscape.runs.sweeps.parameters import Parameter, ValueType
from learnscape.runs.sweeps.provenance.code_hash import hash_user_code, is_built_in, record_side_effects
from learnscape.runs.sweeps.provenance.file_cache import snapshot_graph

if TYPE_CHECKING:
    from learnscape.agents.formulas.user_functions import UserPrimitive

__all__ = ["CodeResolver", "ResolvedInput"]

#: How many digits of its hash distinguish the label of a Python object.
_LABEL_HASH_DIGITS = 6
#: A label, followed by any parameters that dotted keys have added.
_LABEL_PATTERN = re.compile(
    rf"(?P<label>(?P<title>.*?) [0-9a-f]{{{_LABEL_HASH_DIGITS}}})(?P<parameters>\(.*)?", re.DOTALL
)
#: A file that defines one subclass of these needs no name.
_BASE_CLASSES = {ValueType.TASK: Task, ValueType.GAME: Game, ValueType.LEARNER: Learner}


class ResolvedInput(NamedTuple):
    """The world's argument for one value, the identity of that value, and the hash of any user's code in it."""

    argument: Any
    identity: Any
    code_hash: str = ""


class CodeResolver:
    """Resolves the values of an experiment that are Python objects or `path.py:Name`, relative to `base_directory`."""

    def __init__(self, base_directory: str) -> None:
        self._base_directory = base_directory
        self._objects_by_label: dict[str, Any] = {}
        self._inputs_by_label: dict[str, ResolvedInput] = {}
        self._hashed_code: list[tuple[object, str]] = []
        self._formula_functions: dict[str, tuple[UserPrimitive, str]] = {}

    def label_object(self, parameter: Parameter, value: Any) -> str:
        """Return text that stands for `value`, of `parameter`, in an experiment and in its results."""
        if isinstance(value, Task | Game) or not (callable(value) or isinstance(value, Regressor)):
            resolved_input = self.resolve_object(value)
            digest = resolved_input.code_hash or resolved_input.identity
        else:
            resolved_input = None
            digest = hash_user_code([value])  # in a list, so that a library's class counts by its name
        label = f"{_get_title(value) or parameter.name} {digest[-_LABEL_HASH_DIGITS:]}"
        self._objects_by_label[label] = value
        if resolved_input is not None:
            self._inputs_by_label[label] = resolved_input
        return label

    def find_definition(self, parameter: Parameter, spec: str) -> Definition | None:
        """Return what `spec` names if it is a label or `path.py:Name`, and otherwise None."""
        match = _LABEL_PATTERN.fullmatch(spec)
        if match and match["label"] in self._objects_by_label:
            _, parameters = parse_spec(match["parameters"] or "")
            return Definition(match["title"], self._objects_by_label[match["label"]], parameters)
        if is_code_spec(spec) and parameter.value_type is not ValueType.TABLE:
            return load_definition(spec, self._base_directory, _BASE_CLASSES.get(parameter.value_type))
        return None

    def resolve_spec(self, parameter: Parameter, spec: str, *, has_start: bool) -> ResolvedInput | None:
        """Resolve `spec` if it is a label or `path.py:Name`, and otherwise return None."""
        if spec in self._inputs_by_label:
            return self._inputs_by_label[spec]
        definition = self.find_definition(parameter, spec)
        return None if definition is None else self.resolve_definition(parameter, definition, has_start=has_start)

    def resolve_definition(self, parameter: Parameter, definition: Definition, *, has_start: bool) -> ResolvedInput:
        """Resolve `definition` as a task, a graph, a game or a learner, according to `parameter`."""
        if parameter.value_type is ValueType.GAME:
            return self.resolve_object(create_game(definition))
        argument: Any
        if parameter.value_type is ValueType.TASK:
            argument = create_task(definition, has_start=has_start)
        elif parameter.value_type is ValueType.GRAPH:
            argument = create_topology(definition)
        else:
            argument = create_learner_class(definition)
        spec_identity = format_spec_identity(definition.name.replace("_", "-"), definition.parameters)
        if callable(argument) and not isinstance(argument, Task):
            return ResolvedInput(argument, spec_identity, self._hash_code(definition.value))
        # Any edit of a task's factory that matters changes the task.
        resolved_input = self.resolve_object(argument)
        has_content_hash = isinstance(argument, FiniteTask | LanguageModelTask) or not isinstance(argument, Task)
        return resolved_input if has_content_hash else resolved_input._replace(identity=spec_identity)

    def resolve_object(self, content: Any) -> ResolvedInput:
        """Identify a table, game, task or graph by its hash, and by its code unless that hash covers its behavior."""
        if isinstance(content, pd.DataFrame):
            return ResolvedInput(content, hash_table(content))
        if isinstance(content, Game):
            return ResolvedInput(content, _identify_game(content), self._hash_code(content))
        if not isinstance(content, Task):
            snapshot = snapshot_graph(content)
            return ResolvedInput(snapshot.content, snapshot.identity)
        if type(content) is LanguageModelTask:  # a lower concurrency must not make finished runs count as others
            identity = hash_task(content)
            return ResolvedInput(content, identity, self._hash_code([identity, content.feature_functions]))
        is_plain_table = isinstance(content, FiniteTask) and is_built_in(type(content))
        if is_plain_table and not any(map(callable, vars(content).values())):  # no method is replaced on the instance
            return ResolvedInput(content, hash_task(content))
        return ResolvedInput(content, hash_task(content), self._hash_code(content))

    def resolve_reporters(self, parameter: Parameter, value: Any) -> ResolvedInput:
        """Resolve one reporter, a list of them, or a mapping from names. They count as code, so no seed changes."""
        if isinstance(value, Mapping):
            pairs = list(value.items())
        else:
            pairs = [(None, spec) for spec in (value if isinstance(value, list) else [value])]
        argument_name = "world" if parameter.name == "model_reporters" else "agent"
        reporters: dict[str, Any] = {}
        code_hashes = []
        for given_name, spec in pairs:
            definition = self.find_definition(parameter, str(spec))
            if definition is None and not (isinstance(spec, str) and spec.isidentifier()):
                raise InputError(
                    f"{parameter.name} must have functions, path.py:name, or names of attributes, not {spec!r:.60}.",
                    parameter=parameter.name,
                )
            name = given_name or (spec if definition is None else definition.name)
            if name in reporters:
                raise InputError(f'Two reporters are named "{name}". Name them in a mapping.', parameter=parameter.name)
            if definition is None:
                reporters[name] = attrgetter(spec)
                code_hashes.append([name, spec])
            else:
                reporters[name] = definition.bind_parameters(argument_name)
                code_hashes.append([name, definition.parameters, self._hash_code(definition.value)])
        return ResolvedInput(reporters, None, hash_user_code(code_hashes) if reporters else "")

    def resolve_function_names(self, value: Any) -> ResolvedInput:
        """Define the user's functions in `value`, the parameter `functions`, and replace them by their names."""
        from learnscape.runs.readers.user_code.functions import load_functions

        if isinstance(value, list):
            value = [self._objects_by_label.get(item, item) for item in value]
        names = load_functions(self._objects_by_label.get(str(value), value), self._base_directory)
        return ResolvedInput(names, names)

    def hash_formula_functions(self, primitives: "list[UserPrimitive]") -> str:
        """Return the hash of the code of `primitives`, which `register_formula_functions` will define."""
        from learnscape.agents.formulas.user_functions import formula_function

        for primitive in primitives:
            function = primitive.__wrapped__
            if primitive.name not in self._formula_functions:
                # A new definition is compiled with the globals that are hashed, which a notebook may have changed.
                self._formula_functions[primitive.name] = formula_function(primitive), self._hash_code(function)
            elif self._formula_functions[primitive.name][0].__wrapped__ is not function:
                raise InputError(f'Two formula functions are named "{primitive.name}". Rename one.')
        return " ".join(self._formula_functions[name][1] for name in sorted(map(str, primitives)))

    def register_formula_functions(self) -> None:
        """Give the names of formula functions this sweep's meanings, in a worker that may have run another sweep."""
        for primitive, _ in self._formula_functions.values():
            primitive.register_name()

    @contextmanager
    def ignore_side_effects(self) -> Iterator[None]:
        """Keep the next sweep from taking for an edit what the user's code does to its own state in the block."""
        try:
            yield
        finally:
            for root, code_hash in self._hashed_code:
                record_side_effects(root, code_hash)

    def release_objects(self) -> None:
        """Drop the objects that labels stand for, once every condition is resolved. Workers do not need them."""
        self._objects_by_label.clear()
        self._inputs_by_label.clear()

    def _hash_code(self, root: object) -> str:
        code_hash = hash_user_code(root)
        self._hashed_code.append((root, code_hash))
        return code_hash


def _get_title(value: Any) -> str:
    """Return the start of the label of `value`, or "" if it has no name."""
    if isinstance(value, pd.DataFrame):
        return "table"
    if inspect.isclass(value) or inspect.isroutine(value):
        return value.__name__
    if isinstance(value, Game | Regressor):
        return type(value).__name__
    return getattr(value, "name", "")


def _identify_game(game: Game) -> str:
    """Return the name of the class with the parameters that are numbers or text. The hash of its code has the rest."""
    values = {parameter.name: getattr(game, parameter.name, None) for parameter in dataclasses.fields(game)}
    scalars = {name: value for name, value in values.items() if isinstance(value, int | float | str)}
    return format_spec_identity(type(game).__name__, scalars)
