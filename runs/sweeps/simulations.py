"""How a sweep constructs, runs and measures each type of world."""

import copy
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from learnscape import worlds
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, match_choice, normalize_choice
from learnscape.agents.games.game import Game
from learnscape.agents.tasks.base import Task
from learnscape.runs.sweeps.parameters import (
    INTERACTION_PARAMETERS,
    NICHE_PARAMETERS,
    REPORTER_NAMES,
    TRANSMISSION_PARAMETERS,
    Parameter,
    ValueType,
    has_named_minority_nodes,
)
from learnscape.runs.sweeps.provenance.code_hash import is_built_in
from learnscape.runs.sweeps.reporters import average_columns, combine_reporters, get_last_reports
from learnscape.worlds.graphs.metrics import GRAPH_METRICS, compute_graph_metrics
from learnscape.worlds.graphs.network import Network
from learnscape.worlds.interaction import defaults as interaction_defaults
from learnscape.worlds.niche import defaults as niche_defaults
from learnscape.worlds.transmission import defaults as transmission_defaults

if TYPE_CHECKING:
    from learnscape.agents.formulas.user_functions import UserPrimitive

__all__ = [
    "CONVERGED_MEASURE",
    "EXACT_PREFIX",
    "MIXED_MEASURE",
    "RESTRICTED_STEP_MEASURE",
    "SIMULATIONS",
    "RunConfig",
    "RunResult",
    "Simulation",
]

#: Distinguishes the exact value of a measure from the simulated one.
EXACT_PREFIX = "exact "
#: The stored measure that is 1 if a run has mixed, and otherwise 0.
MIXED_MEASURE = "mixed"
CONVERGED_MEASURE = "converged"
#: The step of convergence or else the last step. Its mean is the restricted mean survival time.
RESTRICTED_STEP_MEASURE = "restricted_convergence_step"
MAX_CONSOLIDATION_STEPS = 10_000
#: The columns that a sweep adds to a world's parameters and collected measures.
_RESERVED_COLUMN_NAMES = (
    *("replicate", "seed", "step", "species", "compound_error", *GRAPH_METRICS),
    *(MIXED_MEASURE, CONVERGED_MEASURE, RESTRICTED_STEP_MEASURE, interaction_defaults.CONVERGENCE_STEP_MEASURE),
)


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The settings of one run, apart from the arguments of its world.

    Attributes:
        seed: The world's seed.
        step_count: The number of steps to run.
        series_interval: The number of steps between rows of the time series, or 0 for no series.
        include_exact: Whether to compute exact values of the measures.
        check_mixing: Whether to add `MIXED_MEASURE`, if the world has a stationary distribution.
    """

    seed: int
    step_count: int
    series_interval: int = 0
    include_exact: bool = False
    check_mixing: bool = False


class RunResult(NamedTuple):
    """The output of a finished run.

    Attributes:
        measures: The value of each measure.
        exact_measures: The exact value of each measure that has one, or None if they were not requested.
        series: The column "step" and a column for each collected measure, or None if they were not requested.
    """

    measures: dict[str, float]
    exact_measures: dict[str, float] | None
    series: dict[str, NDArray] | None


class Simulation(ABC):
    """The interface between a sweep and one type of world.

    Attributes:
        parameters: The parameters that an experiment can set, by name.
        default_step_count: The number of steps in a run, unless the experiment sets it.
        has_exact_theory: Whether an experiment can request exact values.
    """

    parameters: ClassVar[Mapping[str, Parameter]]
    default_step_count: ClassVar[int]
    has_exact_theory: ClassVar[bool] = False

    @property
    @abstractmethod
    def world_class(self) -> "type[worlds.World]":
        """The class of the world. It is a property so that only the world in use is imported."""

    @cached_property
    def default_values(self) -> dict[str, Any]:
        """The default of each parameter, by name."""
        constructor_parameters = inspect.signature(self.world_class).parameters
        return {
            name: constructor_parameters.get(name, parameter).default for name, parameter in self.parameters.items()
        }

    def get_parameter(self, key: str) -> Parameter:
        """Return the declaration of `key`, which is a parameter's name or a dotted key."""
        return Parameter(key, ValueType.LITERAL, max_list_depth=2) if "." in key else self.parameters[key]

    @abstractmethod
    def run_world(self, arguments: Mapping[str, Any], config: RunConfig) -> RunResult:
        """Construct a world from `arguments`, run it as `config` specifies, and measure it."""

    def _copy_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return `arguments` for one run, in which what a user's code does to its object cannot affect the next."""
        world_arguments = {name: _copy_user_objects(value) for name, value in arguments.items()}
        reporters = combine_reporters(*(world_arguments.pop(name, None) for name in REPORTER_NAMES))
        for name in reporters:
            if name in (*self.parameters, *_RESERVED_COLUMN_NAMES) or name.startswith(EXACT_PREFIX):
                raise InputError(f'"{name}" is reserved for a column of the results. Give your reporter another name.')
        return world_arguments | {"model_reporters": reporters}

    def derive_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the defaults that follow from `arguments`, and that count the same as explicit values."""
        return {}

    def find_formula_functions(self, arguments: Mapping[str, Any]) -> "list[UserPrimitive]":
        """Return the user's functions of formulas that `arguments` name."""
        return []

    def find_ignored_parameters(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        """Map each of `arguments` that has no effect to a phrase that states the circumstances."""
        return {}


class TransmissionSimulation(Simulation):
    """Runs a `TransmissionWorld`, and measures its long-run averages and its graph."""

    parameters = TRANSMISSION_PARAMETERS
    default_step_count = transmission_defaults.STEPS
    has_exact_theory = True

    @property
    def world_class(self) -> "type[worlds.TransmissionWorld]":
        """The class `TransmissionWorld`."""
        return worlds.TransmissionWorld

    def run_world(self, arguments: Mapping[str, Any], config: RunConfig) -> RunResult:
        """Construct a transmission world from `arguments`, run it as `config` specifies, and measure it."""
        world = self.world_class(**self._copy_arguments(arguments), seed=config.seed).run(config.step_count)
        measures = average_columns(world, world.collector.model_reporters) | world.summary()
        measures |= compute_graph_metrics(world.network)
        if config.check_mixing:
            measures[MIXED_MEASURE] = float(world.stationary().attrs["mixed"])
        exact_measures = _compute_exact_measures(world) if config.include_exact else None
        return RunResult(measures, exact_measures, _extract_series(world, config.series_interval))

    def derive_defaults(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the default schedule for the graph in `arguments`."""
        return {"schedule": transmission_defaults.select_schedule(arguments.get("graph", transmission_defaults.GRAPH))}

    def find_ignored_parameters(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        """Map each of `arguments` that has no effect to a phrase that states the circumstances."""
        circumstances = _find_ignored_size(arguments)
        if "minority" not in arguments:  # an explicit "none" is a control condition, which needs no note
            circumstances["minority_share"] = "without a minority"
            circumstances["minority_at"] = "without a minority"
        elif has_named_minority_nodes(arguments):
            circumstances["minority_share"] = "where minority_at names the nodes"
        return {name: phrase for name, phrase in circumstances.items() if name in arguments}


class NicheSimulation(Simulation):
    """Runs a `NicheWorld`, optionally consolidates it, and measures its last generation."""

    parameters = NICHE_PARAMETERS
    default_step_count = niche_defaults.STEPS

    @property
    def world_class(self) -> "type[worlds.NicheWorld]":
        """The class `NicheWorld`."""
        return worlds.NicheWorld

    def run_world(self, arguments: Mapping[str, Any], config: RunConfig) -> RunResult:
        """Construct a niche world from `arguments`, run it as `config` specifies, and measure it."""
        world_arguments = self._copy_arguments(arguments)
        consolidation_steps = world_arguments.pop("consolidate", self.default_values["consolidate"])
        consolidation_steps = check_integer("consolidate", consolidation_steps, 0, MAX_CONSOLIDATION_STEPS)
        world_arguments["start"] = _list_start_formulas(arguments.get("start"))
        world = self.world_class(**world_arguments, collect_every=config.series_interval, seed=config.seed)
        world.run(config.step_count)
        world.consolidate(consolidation_steps)
        world.datacollector.collect(world)
        return RunResult(
            get_last_reports(world) | world.summary(), None, _extract_series(world, config.series_interval)
        )

    def find_formula_functions(self, arguments: Mapping[str, Any]) -> "list[UserPrimitive]":
        """Return the user's functions that `functions` lists, or that a formula in `start` calls."""
        from learnscape.agents.formulas.user_functions import UserPrimitive
        from learnscape.agents.functions import FUNCTIONS

        names = re.findall(r"[\w-]+", str(arguments.get("functions")))
        names += re.findall(r"(\w+)\s*\(", str(arguments.get("start")))
        keys = set(map(normalize_choice, names))
        user_primitives = [primitive for primitive in FUNCTIONS.values() if isinstance(primitive, UserPrimitive)]
        return [primitive for primitive in user_primitives if normalize_choice(primitive.name) in keys]


class InteractionSimulation(Simulation):
    """Runs an `InteractionWorld`, and measures its last step or averages, its convergence and its final graph."""

    parameters = INTERACTION_PARAMETERS
    default_step_count = interaction_defaults.STEPS

    @property
    def world_class(self) -> "type[worlds.InteractionWorld]":
        """The class `InteractionWorld`."""
        return worlds.InteractionWorld

    def run_world(self, arguments: Mapping[str, Any], config: RunConfig) -> RunResult:
        """Construct an interaction world from `arguments`, run it as `config` specifies, and measure it."""
        world_arguments = self._copy_arguments(arguments)
        stops_early = _parse_boolean("until_converged", world_arguments.pop("until_converged", False))
        is_averaged = _parse_boolean("average", world_arguments.pop("average", False))
        if stops_early and is_averaged:
            raise InputError("average needs every step, and until_converged stops early. Set only one of them.")
        world_arguments["compiled"] = _parse_boolean("compiled", arguments.get("compiled", True))
        collection_interval = 1 if is_averaged else config.series_interval
        world = self.world_class(**world_arguments, collect_every=collection_interval, seed=config.seed)
        restricted_step = world.run(config.step_count, until_converged=True).steps
        if not stops_early:
            world.run(config.step_count - world.steps)
        world.collector.collect(world)
        measures = get_last_reports(world) | world.summary()
        if is_averaged:
            measures |= average_columns(world, world.collector.model_vars)
        measures[CONVERGED_MEASURE] = float(measures.pop(CONVERGED_MEASURE))
        measures[RESTRICTED_STEP_MEASURE] = restricted_step
        defined_measures = {name: float(value) for name, value in measures.items() if not np.isnan(value)}
        graph_metrics = compute_graph_metrics(Network(world.game_graph.to_matrix(), 0, world.rng))
        return RunResult(defined_measures | graph_metrics, None, _extract_series(world, config.series_interval))

    def find_ignored_parameters(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        """Map each of `arguments` that has no effect to a phrase that states the circumstances."""
        return _find_ignored_size(arguments)


#: The simulation for each value of the key `world`.
SIMULATIONS: dict[str, Simulation] = {
    "transmission": TransmissionSimulation(),
    "niche": NicheSimulation(),
    "interaction": InteractionSimulation(),
}


def _copy_user_objects(value: Any) -> Any:
    """Copy each game, and each task of a user's class, in `value`. The runs share the tables of other tasks."""
    if type(value) is dict:
        return {key: _copy_user_objects(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_copy_user_objects, value))
    if isinstance(value, Game) or (isinstance(value, Task) and not is_built_in(type(value))):
        return copy.deepcopy(value)
    return value


def _find_ignored_size(arguments: Mapping[str, Any]) -> dict[str, str]:
    graph = arguments.get("graph", "")
    has_own_size = normalize_choice(graph) == "karate" if isinstance(graph, str) else not callable(graph)
    return {"size": "on a graph that has its own size"} if has_own_size and "size" in arguments else {}


def _parse_boolean(name: str, value: Any) -> bool:
    return match_choice(f"value of {name}", value, ["true", "false"]) == "true"


def _list_start_formulas(start: Any) -> list[str]:
    """Flatten `start` into the texts of formulas. A number is a constant formula."""
    try:
        formulas = np.ravel(start or [])
    except ValueError:  # nested lists of unequal length
        raise InputError(f"start must be a formula or a list of formulas, not {start}.", parameter="start") from None
    return [str(formula) for formula in formulas]


def _extract_series(world: "worlds.World", interval: int) -> dict[str, NDArray] | None:
    """Return the collected measures at each multiple of `interval` and at the last step, or None for 0."""
    if not interval:
        return None
    steps = np.array(world.datacollector.steps)
    is_selected = (steps % interval == 0) | (steps == world.steps)
    columns = {"step": steps, **world.collector.model_vars}
    return {name: np.array(column)[is_selected] for name, column in columns.items()}


def _compute_exact_measures(world: "worlds.TransmissionWorld") -> dict[str, float]:
    from learnscape.analysis.theory.comparison import compute_exact_result

    exact_result = compute_exact_result(world)
    exact_measures: dict[str, float] = {}
    if exact_result.table is not None:
        # Only the shares or the means, which are the first measures. The standard deviation among finitely many
        # related nodes is smaller than the exact standard deviation of one node.
        values = world.measures.select_tracked(exact_result.table.iloc[:, 0].to_numpy())
        exact_measures.update(zip(world.measures.names, values.tolist(), strict=False))
    if exact_result.agreement is not None:
        exact_measures["agreement"] = exact_result.agreement
    return exact_measures
