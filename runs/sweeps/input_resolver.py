"""Converting the values of a condition to the arguments of a world, and to the condition's identity.

Each file is read once and is pickled with the plan, so workers need no access to the user's files.
"""

import json
from collections.abc import Container, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import build_from_spec, match_choice, normalize_choice, parse_spec
from learnscape.agents.catalogue import TASKS
from learnscape.agents.games.registry import GAMES
from learnscape.runs.readers.files import is_file_path
from learnscape.runs.readers.user_code.definitions import Definition
from learnscape.runs.sweeps.code_resolver import CodeResolver, ResolvedInput
from learnscape.runs.sweeps.dotted_keys import merge_dotted_values
from learnscape.runs.sweeps.identity import (
    CODE_KEY_PREFIX,
    format_condition_identity,
    format_spec_identity,
    hash_node_labels,
)
from learnscape.runs.sweeps.language_models import LANGUAGE_MODEL_NAME, define_language_model
from learnscape.runs.sweeps.parameters import Parameter, ValueType, has_named_minority_nodes
from learnscape.runs.sweeps.provenance.baseline import Baseline
from learnscape.runs.sweeps.provenance.code_hash import is_built_in
from learnscape.runs.sweeps.provenance.file_cache import FileCache
from learnscape.runs.sweeps.simulations import Simulation
from learnscape.worlds.graphs.network import Edges
from learnscape.worlds.graphs.topologies import TOPOLOGIES
from learnscape.worlds.niche import defaults as niche_defaults

__all__ = ["InputResolver", "ResolvedCondition"]


class ResolvedCondition(NamedTuple):
    """The world's arguments for one condition, and its identity with and without the hashes of the user's code."""

    arguments: dict[str, Any]
    identity: str
    seed_identity: str


class InputResolver:
    """Loads and caches the tasks, graphs and tables of an experiment.

    Args:
        simulation: The simulation whose parameters are resolved.
        base_directory: The directory that relative paths start from.
        baseline: The defaults and inputs of the runs that have already finished.

    Attributes:
        default_values: The default of each parameter of the world when the sweep began.
    """

    def __init__(self, simulation: Simulation, base_directory: Path, baseline: Baseline) -> None:
        present_defaults = {
            name: json.loads(json.dumps(value))  # as it is stored
            for name, value in simulation.default_values.items()
            if not simulation.parameters[name].is_reader_option
        }
        self.default_values = {
            name: baseline.default_values.get(name, value) for name, value in present_defaults.items()
        }
        self._changed_defaults = {
            name: value for name, value in self.default_values.items() if value != present_defaults[name]
        }
        self._applied_defaults: dict[str, Any] = {}
        self._simulation = simulation
        self._base_directory = str(base_directory)  # a worker on another operating system cannot unpickle a Path
        self._files = FileCache(baseline)
        self._input_cache: dict[str, ResolvedInput] = {}
        self._code = CodeResolver(self._base_directory)

    def replace_objects_with_labels(self, name: str, value: Any) -> Any:
        """Replace each Python object in `value`, of the parameter `name`, by a label that resolves to it."""
        if isinstance(value, list):
            return [self.replace_objects_with_labels(name, item) for item in value]
        if type(value) is dict:
            return {key: self.replace_objects_with_labels(name, item) for key, item in value.items()}
        parameter = self._simulation.get_parameter(name)
        return self._code.label_object(parameter, value) if parameter.is_input_object(value) else value

    def resolve_condition(self, values: Mapping[str, Any]) -> ResolvedCondition:
        """Resolve `values`, by parameter name. The identity omits each value that equals its first default."""
        parameters = self._simulation.parameters
        inputs = self._resolve_inputs(values)
        arguments = _select_arguments(inputs, parameters)
        value_identities = {
            name: resolved_input.identity
            for name, resolved_input in inputs.items()
            if resolved_input.identity != (parameters[name].first_default or self._simulation.default_values[name])
        }
        graph = arguments.get("graph")
        names_nodes = has_named_minority_nodes(arguments) or any(
            parameters[name].accepts_node_mapping and isinstance(value, dict) for name, value in arguments.items()
        )
        if isinstance(graph, Edges) and names_nodes:
            value_identities["nodes"] = hash_node_labels(graph.nodes)
        code_hashes = {CODE_KEY_PREFIX + name: inputs[name].code_hash for name in inputs if inputs[name].code_hash}
        if primitives := self._simulation.find_formula_functions(arguments):
            code_hashes[CODE_KEY_PREFIX + "functions"] = self._code.hash_formula_functions(primitives)
        seed_identity = format_condition_identity(value_identities)
        identity = format_condition_identity(value_identities | code_hashes) if code_hashes else seed_identity
        return ResolvedCondition(arguments, identity, seed_identity)

    def prepare_arguments(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the world's arguments for `values`, which were resolved before, and define the functions they name."""
        self._code.register_formula_functions()
        return _select_arguments(self._resolve_inputs(values), self._simulation.parameters)

    def finish_loading(self) -> tuple[dict[str, bytes], list[str]]:
        """Return the new snapshots and the notes, once every condition is resolved. Workers get neither."""
        files, self._files = self._files, FileCache(Baseline())
        self._code.release_objects()
        default_notes = [
            f"This sweep keeps {name} = {json.dumps(value)}, which was the default when it began."
            for name, value in self._applied_defaults.items()
        ]
        return files.new_snapshots, [*dict.fromkeys(files.notes), *default_notes]

    def ignore_side_effects(self) -> AbstractContextManager[None]:
        """Keep the next sweep from taking for an edit what the user's code does to its own state in the block."""
        return self._code.ignore_side_effects()

    def _resolve_inputs(self, values: Mapping[str, Any]) -> dict[str, ResolvedInput]:
        parameters = self._simulation.parameters
        values = merge_dotted_values(values, self._simulation)
        values = {name: value for name, value in values.items() if not _selects_default(parameters[name], value)}
        if values.get("words"):
            values = {"task": "telephone", **values}
        for name, default_value in self._changed_defaults.items():
            if values.get(name) is None:
                values[name] = self._applied_defaults[name] = default_value

        inputs = {
            name: self._resolve_value(parameters[name], value, values)
            for name, value in values.items()
            if not parameters[name].is_reader_option
        }
        arguments = {name: resolved_input.argument for name, resolved_input in inputs.items()}
        for name, default_value in self._simulation.derive_defaults(arguments).items():
            if arguments.get(name) is None:
                inputs[name] = ResolvedInput(default_value, default_value)
        return inputs

    def _resolve_value(self, parameter: Parameter, value: Any, values: Mapping[str, Any]) -> ResolvedInput:
        if parameter.is_input and value is not None:
            return self._load_cached_input(parameter, value, values)
        keyword = _normalize_keyword(parameter, value)
        return ResolvedInput(keyword, keyword)

    def _load_cached_input(self, parameter: Parameter, value: Any, values: Mapping[str, Any]) -> ResolvedInput:
        reader_options = {name: values.get(name) for name in parameter.reader_parameter_names}
        has_start = parameter.value_type is ValueType.TASK and values.get("start") is not None
        cache_key = repr((parameter.name, value, reader_options, has_start))
        if cache_key in self._input_cache:
            return self._input_cache[cache_key]
        if parameter.value_type is ValueType.REPORTERS:
            resolved_input = self._code.resolve_reporters(parameter, value)
        elif parameter.value_type is ValueType.FUNCTIONS:
            resolved_input = self._code.resolve_function_names(value)
        elif isinstance(value, dict):
            resolved_input = self._load_node_mapping(parameter, value, values)
        elif isinstance(value, list):
            resolved_input = self._load_task_mixture(parameter, value, values)
        else:
            resolved_input = self._load_input(parameter, value, reader_options, has_start=has_start)
        self._input_cache[cache_key] = resolved_input
        return resolved_input

    def _load_node_mapping(self, parameter: Parameter, specs: dict, values: Mapping[str, Any]) -> ResolvedInput:
        inputs = {node: self._load_cached_input(parameter, specs[node], values) for node in sorted(specs)}
        return ResolvedInput(
            argument={node: resolved_input.argument for node, resolved_input in inputs.items()},
            identity={node: resolved_input.identity for node, resolved_input in inputs.items()},
            code_hash=" ".join(dict.fromkeys(item.code_hash for item in inputs.values() if item.code_hash)),
        )

    def _load_task_mixture(self, parameter: Parameter, pairs: list, values: Mapping[str, Any]) -> ResolvedInput:
        if not pairs or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            raise InputError(
                f"{parameter.name}, as a list, must hold pairs of a task and its weight. To try several, use [vary].",
                parameter=parameter.name,
            )
        weighted_tasks = [(self._load_cached_input(parameter, task, values), weight) for task, weight in pairs]
        return ResolvedInput(
            argument=[(task.argument, weight) for task, weight in weighted_tasks],
            identity=[(task.identity, weight) for task, weight in weighted_tasks],
            code_hash="".join(task.code_hash for task, _ in weighted_tasks),
        )

    def _load_input(
        self, parameter: Parameter, value: Any, reader_options: Mapping[str, Any], *, has_start: bool
    ) -> ResolvedInput:
        if not isinstance(value, str):
            raise InputError(
                f"{parameter.name} must be a name or a path, in quotation marks, not {value!r:.60}.",
                parameter=parameter.name,
            )
        if resolved_input := self._code.resolve_spec(parameter, value, has_start=has_start):
            return resolved_input
        if parameter.accepts_none and normalize_choice(value) == "none":
            return ResolvedInput(None, None)
        if parameter.value_type is ValueType.GRAPH:
            return self._load_graph(parameter, value, **reader_options)
        if parameter.value_type is ValueType.TABLE:
            return self._load_table(value, **reader_options)
        if parameter.value_type is ValueType.GAME:
            return self._load_named_input(parameter, "game", value, GAMES)
        if parameter.value_type is ValueType.LEARNER:
            raise InputError(f'learners must be a class, path.py:Name or "none", not "{value}".', parameter="learners")
        return self._load_task(parameter, value, **reader_options)

    def _load_task(
        self, parameter: Parameter, spec: str, *, words: str | None = None, **file_format: Any
    ) -> ResolvedInput:
        if words:
            if not spec.strip().casefold().startswith("telephone"):
                raise InputError(f'words applies to the task "telephone", not "{spec}".', parameter="words")
            frequencies = self._files.load_words(Path(self._base_directory, words), file_format).content
            return self._code.resolve_object(build_from_spec("task", spec, TASKS, frequencies))
        if normalize_choice(spec.partition("(")[0]) == LANGUAGE_MODEL_NAME:
            definition = define_language_model(parse_spec(spec)[1], self._base_directory)
            return self._code.resolve_definition(parameter, definition, has_start=False)
        if path := self._find_file(spec, TASKS):
            snapshot = self._files.load_task(path, file_format)
            return ResolvedInput(snapshot.content, snapshot.identity)
        return self._load_named_input(parameter, "task", spec, TASKS)

    def _load_graph(self, parameter: Parameter, spec: str, *, directed: object, **reader_options: Any) -> ResolvedInput:
        if directed is not None:
            directed = match_choice("value of directed", directed or False, ["true", "false"]) == "true"
        if path := self._find_file(spec, TOPOLOGIES):
            snapshot = self._files.load_graph(path, {"directed": directed, **reader_options})
            return ResolvedInput(snapshot.content, snapshot.identity)
        return self._load_named_input(parameter, "graph", spec, TOPOLOGIES)

    def _load_named_input(
        self, parameter: Parameter, category: str, spec: str, registry: Mapping[str, Any]
    ) -> ResolvedInput:
        """Resolve a name in `registry`. A worker has not registered the user's names, so it gets what they refer to."""
        name, parameters = parse_spec(spec)
        name = match_choice(category, name, registry)
        if is_built_in(registry[name]):
            return ResolvedInput(spec, format_spec_identity(name, parameters))
        return self._code.resolve_definition(parameter, Definition(name, registry[name], parameters), has_start=False)

    def _load_table(self, spec: str, **reader_options: Any) -> ResolvedInput:
        data_sets = [niche_defaults.DATA_SET]
        if path := self._find_file(spec, data_sets):
            snapshot = self._files.load_table(path, reader_options)
            return ResolvedInput(snapshot.content, snapshot.identity)
        match_choice("data set", spec, data_sets)
        return ResolvedInput(None, None)  # the world's default is the only built-in data set

    def _find_file(self, spec: str, registry: Container[str]) -> Path | None:
        """Return the absolute path that `spec` names, or None if it is a spec for `registry`."""
        base_directory = Path(self._base_directory)
        if is_file_path(spec, registry, base_directory):
            return (base_directory / spec).absolute()
        return None


def _selects_default(parameter: Parameter, value: object) -> bool:
    return parameter.has_derived_default and str(value).casefold() == "default"


def _normalize_keyword(parameter: Parameter, value: Any) -> Any:
    """Strip and case-fold `value` if it is a keyword of `parameter`, and not a user's own label."""
    if not isinstance(value, str):
        return value
    keyword = value.strip().casefold()
    if parameter.value_type is ValueType.CHOICE or keyword in parameter.keywords:
        return keyword
    return value


def _select_arguments(inputs: Mapping[str, ResolvedInput], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """Return the argument of each of `inputs`. The keys of a mapping from nodes, which are text, become nodes."""
    arguments = {name: resolved_input.argument for name, resolved_input in inputs.items()}
    graph = arguments.get("graph")
    for name, value in arguments.items():
        if parameters[name].accepts_node_mapping and isinstance(value, dict):
            if isinstance(graph, Edges):
                nodes_by_text = {str(node): node for node in graph.nodes}
            else:
                nodes_by_text = {text: int(text) for text in value if text.isdecimal()}
            arguments[name] = {nodes_by_text.get(text, text): item for text, item in value.items()}
    return arguments
