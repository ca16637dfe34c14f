"""Reading and validating an experiment, which describes a grid of conditions."""

import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, match_choice, normalize_choice
from learnscape.runs.readers.files import decode_text, load_file
from learnscape.runs.sweeps.dotted_keys import flatten_section
from learnscape.runs.sweeps.parameters import Parameter, ValueType
from learnscape.runs.sweeps.simulations import SIMULATIONS, Simulation

__all__ = ["Experiment", "read_experiment_file"]

EXPERIMENT_FORMAT_VERSION = 1
TOP_LEVEL_KEYS = ("world", "steps", "replicates", "seed", "series", "exact", "fixed", "vary", "format")
DEFAULT_WORLD = "transmission"
DEFAULT_REPLICATE_COUNT = 10
DEFAULT_SEED = 1

MAX_FILE_BYTES = 1_000_000
MAX_STEP_COUNT = 10_000_000
MAX_RUN_COUNT = 10_000_000
MAX_CONDITION_COUNT = 100_000
MAX_SERIES_ROW_COUNT = 100_000_000
#: A float represents every integer below this limit exactly.
_EXACT_INTEGER_LIMIT = 2**53
#: The usual spelling of a number, as opposed to a code such as 011 or 1e3.
_NUMBER_PATTERN = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")
#: Matches a dotted key of over 20 parts. tomllib needs time and memory quadratic in the number of parts.
_LONG_KEY_PATTERN = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){20}""")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """An experiment whose keys and sizes are valid. `SweepPlan` checks whether the world accepts its values.

    A condition is one combination of `varied_values`, together with all `fixed_values`.

    Attributes:
        world: A key of `SIMULATIONS`.
        step_count: The number of steps in each run.
        replicate_count: The number of runs in each condition.
        seed: The seed from which the seed of each run is derived.
        series_interval: The number of steps between rows of a run's time series, or 0 for no series.
        include_exact: Whether to compute exact values of the measures.
        fixed_values: The value of each parameter under [fixed].
        varied_values: The values of each parameter under [vary].
    """

    world: str
    step_count: int
    replicate_count: int
    seed: int
    series_interval: int
    include_exact: bool
    fixed_values: dict[str, Any]
    varied_values: dict[str, list[Any]]

    def __post_init__(self) -> None:
        if self.include_exact and not self.simulation.has_exact_theory:
            raise InputError("Only transmission has exact theory. Remove the key exact.", parameter="exact")
        check_integer("The number of conditions", self.condition_count, 1, MAX_CONDITION_COUNT)
        check_integer("The number of runs", self.run_count, 1, MAX_RUN_COUNT)
        if self.series_interval:
            description = f"The number of rows with series = {self.series_interval}"
            check_integer(description, self.run_count * self.series_rows_per_run, 1, MAX_SERIES_ROW_COUNT)

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Validate `document`, the keys and values of an experiment file, and fill in the defaults."""
        _check_unique_keys(document)
        document = {str(key).strip().casefold(): value for key, value in document.items()}
        _check_format_version(document.get("format", 1))
        world = match_choice("world", document.get("world", DEFAULT_WORLD), SIMULATIONS)
        simulation = SIMULATIONS[world]
        for key in document:
            if key in simulation.parameters:
                raise InputError(f'"{key}" is a parameter of the world. Move it under [fixed] or [vary].')
            match_choice("key", key, TOP_LEVEL_KEYS)

        fixed_section = _parse_section("fixed", document.get("fixed", {}), simulation)
        varied_section = _parse_section("vary", document.get("vary", {}), simulation)
        for parameter in fixed_section:
            if parameter in varied_section:
                raise InputError(f'"{parameter.name}" is under both [fixed] and [vary]. Keep one.')
        for parameter in varied_section:
            if parameter.value_type is ValueType.REPORTERS:
                raise InputError(f"{parameter.name} adds measures to every run. Move it under [fixed].")

        series_interval = document.get("series", 0)
        if isinstance(series_interval, bool):
            series_interval = int(series_interval)
        replicate_count = document.get("replicates", DEFAULT_REPLICATE_COUNT)
        return cls(
            world=world,
            step_count=check_integer("steps", document.get("steps", simulation.default_step_count), 1, MAX_STEP_COUNT),
            replicate_count=check_integer("replicates", replicate_count, 1, MAX_RUN_COUNT),
            seed=check_integer("seed", document.get("seed", DEFAULT_SEED), 0),
            series_interval=check_integer("series", series_interval, 0, MAX_STEP_COUNT),
            include_exact=match_choice("value of exact", document.get("exact", False), ["true", "false"]) == "true",
            fixed_values={
                parameter.name: _normalize_value(parameter, value) for parameter, value in fixed_section.items()
            },
            varied_values={
                parameter.name: _normalize_varied_values(parameter, values)
                for parameter, values in varied_section.items()
            },
        )

    def to_document(self) -> dict[str, Any]:
        """Return the experiment under the keys of an experiment file, as run.json stores it."""
        return {
            "world": self.world,
            "steps": self.step_count,
            "replicates": self.replicate_count,
            "seed": self.seed,
            "series": self.series_interval,
            "exact": self.include_exact,
            "fixed": self.fixed_values,
            "vary": self.varied_values,
        }

    @property
    def simulation(self) -> Simulation:
        """The simulation of this experiment's world."""
        return SIMULATIONS[self.world]

    @property
    def condition_count(self) -> int:
        """The number of conditions in the grid."""
        return math.prod(map(len, self.varied_values.values()))

    @property
    def run_count(self) -> int:
        """The number of runs in all conditions."""
        return self.condition_count * self.replicate_count

    @property
    def series_rows_per_run(self) -> int:
        """The number of multiples of `series_interval` from 0 to `step_count`. It requires a time series."""
        return self.step_count // self.series_interval + 1

    def get_value_indices(self, condition_index: int) -> dict[str, int]:
        """Return the index of each varied parameter's value in a condition. The last parameter changes fastest."""
        value_indices = {}
        quotient = condition_index
        for name, values in reversed(self.varied_values.items()):
            quotient, value_indices[name] = divmod(quotient, len(values))
        return dict(reversed(value_indices.items()))

    def select_values(self, value_indices: Mapping[str, int]) -> dict[str, Any]:
        """Return the varied values at `value_indices`, followed by the fixed values."""
        return {name: self.varied_values[name][index] for name, index in value_indices.items()} | self.fixed_values

    def get_condition_values(self, condition_index: int) -> dict[str, Any]:
        """Return the varied values of a condition, followed by the fixed values."""
        return self.select_values(self.get_value_indices(condition_index))


def read_experiment_file(path: Path) -> dict[str, Any]:
    """Parse the TOML file at `path`. The keys are not yet validated."""
    file = load_file(path, MAX_FILE_BYTES)
    try:
        text = decode_text(file.name, file.content)
    except InputError as error:
        raise InputError(error.message) from None  # omits the remedy: no option sets the encoding of this file
    nesting_error = InputError(f"{file.name}: the keys or lists are nested too deeply.")
    if _LONG_KEY_PATTERN.search(text):
        raise nesting_error
    try:
        document = tomllib.loads(text)
        repr(document)  # a hexadecimal integer is parsed at any length, and fails only when it is formatted
    except RecursionError:
        raise nesting_error from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{file.name}: invalid TOML: {error}. Give each key once, like this: graph = "ring", bottleneck = [1, 3], '
            "minority_share = 0.1, exact = true. Use straight quotation marks, and / in paths."
        ) from None
    except ValueError:
        raise InputError(f"{file.name}: an integer has too many digits.") from None
    if not document:
        raise InputError(f"{file.name}: the file is empty. Give a world, and its parameters under [fixed] and [vary].")
    return document


def _check_format_version(value: object) -> None:
    format_version = check_integer("format", value)
    if format_version > EXPERIMENT_FORMAT_VERSION:
        raise InputError(
            f"format is {format_version}, and this release reads up to {EXPERIMENT_FORMAT_VERSION}. "
            "Upgrade learnscape.",
            parameter="format",
        )


def _check_unique_keys(section: Iterable[Any]) -> None:
    """Raise InputError if two keys of `section` are spellings of the same name."""
    names: set[str] = set()
    for key in section:
        name = normalize_choice(key)
        if name in names:
            raise InputError(f'The key "{key}" occurs twice. Keep one.')
        names.add(name)


def _parse_section(title: str, section: object, simulation: Simulation) -> dict[Parameter, Any]:
    """Match the keys of `section`, which is [fixed] or [vary], to the parameters of `simulation`."""
    if not isinstance(section, Mapping):
        raise InputError(f"{title} must be a section: [{title}], and then a line for each parameter.", parameter=title)
    items = flatten_section(section, simulation)
    _check_unique_keys(key for key, _ in items)
    values_by_parameter = {}
    for key, value in items:
        outer_key, dot, inner_name = str(key).partition(".")
        if dot:
            outer_names = [name for name, parameter in simulation.parameters.items() if parameter.accepts_dotted_keys]
            outer_name = match_choice(f'first part of "{key}"', outer_key, outer_names)
            if not inner_name.isidentifier():
                raise InputError(f'"{key}" must end with the name of one parameter of {outer_name}.')
            values_by_parameter[simulation.get_parameter(f"{outer_name}.{inner_name}")] = value
            continue
        if key in TOP_LEVEL_KEYS:
            raise InputError(f'"{key}" is not a parameter of the world. Move it to the top, above any [section].')
        accepting_worlds = [world for world, candidate in SIMULATIONS.items() if key in candidate.parameters]
        if accepting_worlds and key not in simulation.parameters:
            raise InputError(
                f'"{key}" is a parameter of another world. To use it, put world = "{accepting_worlds[0]}" at the top.'
            )
        name = match_choice(f"[{title}] parameter", key, simulation.parameters)
        values_by_parameter[simulation.parameters[name]] = value
    return values_by_parameter


def _normalize_varied_values(parameter: Parameter, values: Any) -> list[Any]:
    """Normalize a sequence or a one-dimensional array of `values`. Anything else is a single value."""
    if getattr(values, "ndim", 0) == 1:
        values = np.ravel(values)
    elif not isinstance(values, list | tuple | range):
        values = [values]
    if len(values) == 0:
        raise InputError(f"[vary] {parameter.name} is empty. List its values, or remove it.", parameter=parameter.name)
    return [_normalize_value(parameter, value) for value in values]


def _normalize_value(parameter: Parameter, value: Any, list_depth: int = 0) -> Any:
    """Convert `value`, which is nested in `list_depth` lists, to built-in types."""
    if parameter.is_input_object(value):
        return value
    if isinstance(value, Mapping) and (parameter.accepts_node_mapping or parameter.value_type is ValueType.REPORTERS):
        return {str(key): _normalize_scalar(parameter, item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return _normalize_scalar(parameter, value)
    if list_depth == parameter.max_list_depth:
        raise InputError(
            f"{parameter.name} has a list where one value is expected. To try several, list them under [vary].",
            parameter=parameter.name,
        )
    return [_normalize_value(parameter, item, list_depth + 1) for item in value]


def _normalize_scalar(parameter: Parameter, value: Any) -> Any:
    """Convert `value` so that equivalent spellings, such as 3, 3.0 and "3", have the same identity."""
    name = parameter.name
    if parameter.value_type is ValueType.TEXT and isinstance(value, int | float):
        return str(value)
    if parameter.value_type in (ValueType.GENERAL, ValueType.CHOICE) and isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    if parameter.value_type is ValueType.LABEL and isinstance(value, str) and _NUMBER_PATTERN.fullmatch(value):
        value = float(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{name} must be finite, not {value}.", parameter=name)
        return int(value) if value.is_integer() and abs(value) < _EXACT_INTEGER_LIMIT else value
    if isinstance(value, Path):
        value = str(value)
    if isinstance(value, str) and "\0" in value:
        raise InputError(f"{name} contains a null character: {value!r:.60}. Remove it.", parameter=name)
    if value is None or isinstance(value, str | int) or parameter.is_input_object(value):
        return value
    raise InputError(f"{name} must be a number or text in quotation marks, not {value!r:.60}.", parameter=name)
