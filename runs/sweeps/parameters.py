"""The parameters that an experiment can set for each world.

The names are keys of experiment files and of stored identities. The defaults of a world's own parameters are not
repeated here: `Simulation.default_values` reads them from the signature of its constructor.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

from learnscape.agents.games.game import Game
from learnscape.agents.tasks.base import Task
from learnscape.agents.tasks.black_box import Regressor
from learnscape.runs.readers.file_format import FILE_FORMAT_NAMES
from learnscape.worlds.niche import defaults as niche_defaults
from learnscape.worlds.transmission.population import MINORITY_PLACEMENTS

__all__ = [
    "INTERACTION_PARAMETERS",
    "NICHE_PARAMETERS",
    "REPORTER_NAMES",
    "TRANSMISSION_PARAMETERS",
    "Parameter",
    "ValueType",
    "has_named_minority_nodes",
]


class ValueType(Enum):
    """How the value of a parameter is normalized and loaded."""

    #: Text that spells a number is converted to that number. Other text is kept.
    GENERAL = auto()
    #: Like GENERAL, but text selects from a fixed list, so its letter case and outer spaces are ignored.
    CHOICE = auto()
    #: Like GENERAL, but text is kept unless it is the usual spelling of its number, so the node "011" is not 11.
    LABEL = auto()
    #: A number is converted to text, such as the column name 2020.
    TEXT = auto()
    #: Text and numbers are not converted, because the label "01" differs from the index 1.
    LITERAL = auto()
    #: A catalogue spec, a path, a `Task`, a regressor, or a class or function that gives one.
    TASK = auto()
    #: A topology spec, a path, a networkx graph, a matrix, or a function of (size, rng).
    GRAPH = auto()
    #: The name of a data set, a path or a DataFrame.
    TABLE = auto()
    #: A catalogue spec, a `Game`, or a class or function that gives one.
    GAME = auto()
    #: A subclass of `Learner`.
    LEARNER = auto()
    #: Functions of a world or of an agent, in a list or by name.
    REPORTERS = auto()
    #: Like GENERAL, but the list may also have a user's functions of formulas.
    FUNCTIONS = auto()


#: The Python objects that each type of input accepts. A callable can also be named as path.py:Name.
_OBJECT_CLASSES: dict[ValueType, tuple[Any, ...]] = {
    ValueType.TASK: (Task, Regressor, Callable),
    ValueType.GRAPH: (nx.Graph, sparse.sparray, sparse.spmatrix, np.ndarray, Callable),
    ValueType.TABLE: (pd.DataFrame,),
    ValueType.GAME: (Game, Callable),
    ValueType.LEARNER: (Callable,),
    ValueType.REPORTERS: (Callable,),
    ValueType.FUNCTIONS: (Callable,),
}


@dataclass(frozen=True)
class Parameter:
    """The declaration of one sweep parameter.

    Attributes:
        name: The key under [fixed] or [vary].
        value_type: How a value is normalized and loaded.
        max_list_depth: How deeply lists may be nested in one value. With 0, a value cannot be a list.
        keywords: The texts whose letter case is ignored, in a parameter that also takes a user's own labels.
        accepts_none: Whether the text "none" means that there is no such input.
        has_derived_default: Whether the default depends on other parameters. The text "default" then selects it.
        is_reader_option: Whether the parameter only controls how a file is read. It is not passed to the world, and
            affects an identity only through the content that was read.
        reader_parameter_names: The other parameters that are needed to load this input.
        default: The default of a parameter that the world's constructor does not have.
        first_default: The default in the first release, if it has changed since. Identities omit this value.
        accepts_dotted_keys: Whether a key such as "graph.rewire" can set one part of the value.
        accepts_node_mapping: Whether the value can be a mapping from node to value.
    """

    name: str
    value_type: ValueType = ValueType.GENERAL
    max_list_depth: int = 0
    keywords: tuple[str, ...] = ()
    accepts_none: bool = False
    has_derived_default: bool = False
    is_reader_option: bool = False
    reader_parameter_names: tuple[str, ...] = ()
    default: Any = None
    first_default: Any = None
    accepts_dotted_keys: bool = False
    accepts_node_mapping: bool = False

    @property
    def is_input(self) -> bool:
        """Whether a value is a task, a graph, a table or code, which must be loaded."""
        return self.value_type in _OBJECT_CLASSES

    def is_input_object(self, value: object) -> bool:
        """Return whether `value` is a Python object, such as a task or a function, that this parameter accepts."""
        return isinstance(value, _OBJECT_CLASSES.get(self.value_type, ()))


def _index_by_name(*parameters: Parameter) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters}


_GRAPH_OPTION_NAMES = ("weight", "endpoints", "node_label")
_FILE_FORMAT_PARAMETERS = [Parameter(name, ValueType.TEXT, is_reader_option=True) for name in FILE_FORMAT_NAMES]
REPORTER_NAMES = ("model_reporters", "agent_reporters")
_REPORTER_PARAMETERS = [Parameter(name, ValueType.REPORTERS, max_list_depth=1) for name in REPORTER_NAMES]
_SCHEDULE = Parameter("schedule", ValueType.CHOICE, first_default="synchronous")
_START = Parameter("start", ValueType.LITERAL, max_list_depth=2)
_MINORITY_AT = Parameter("minority_at", ValueType.LABEL, max_list_depth=1, keywords=tuple(MINORITY_PLACEMENTS))

TRANSMISSION_PARAMETERS = _index_by_name(
    Parameter(
        "task",
        ValueType.TASK,
        max_list_depth=2,
        reader_parameter_names=("words", *FILE_FORMAT_NAMES),
        accepts_dotted_keys=True,
        accepts_node_mapping=True,
    ),
    Parameter(
        "graph",
        ValueType.GRAPH,
        reader_parameter_names=("directed", *_GRAPH_OPTION_NAMES, *FILE_FORMAT_NAMES),
        accepts_dotted_keys=True,
    ),
    Parameter("size"),
    Parameter("bottleneck", has_derived_default=True),
    Parameter("rule", ValueType.CHOICE),
    Parameter("teachers", ValueType.CHOICE),
    _SCHEDULE,
    _START,
    Parameter(
        "minority",
        ValueType.TASK,
        accepts_none=True,
        reader_parameter_names=FILE_FORMAT_NAMES,
        accepts_dotted_keys=True,
    ),
    Parameter("minority_share"),
    _MINORITY_AT,
    Parameter("learners", ValueType.LEARNER, accepts_none=True, accepts_dotted_keys=True, accepts_node_mapping=True),
    *_REPORTER_PARAMETERS,
    Parameter("directed", is_reader_option=True),
    *(Parameter(name, ValueType.TEXT, is_reader_option=True) for name in _GRAPH_OPTION_NAMES),
    Parameter("words", ValueType.TEXT, is_reader_option=True),
    *_FILE_FORMAT_PARAMETERS,
)

INTERACTION_PARAMETERS = _index_by_name(
    Parameter("game", ValueType.GAME, accepts_dotted_keys=True),
    *(TRANSMISSION_PARAMETERS[name] for name in ("graph", "size", "directed", *_GRAPH_OPTION_NAMES)),
    Parameter("schedule", ValueType.CHOICE),
    Parameter("initiator", ValueType.CHOICE),
    Parameter("start", ValueType.LITERAL, accepts_dotted_keys=True),
    Parameter("compiled"),
    Parameter("until_converged", default=False),
    Parameter("check_every"),
    Parameter("average", default=False),
    *_REPORTER_PARAMETERS,
    *_FILE_FORMAT_PARAMETERS,
)

NICHE_PARAMETERS = _index_by_name(
    Parameter("data", ValueType.TABLE, reader_parameter_names=("target", "over", "inputs", "lags", *FILE_FORMAT_NAMES)),
    Parameter("target", ValueType.TEXT),
    Parameter("over", ValueType.TEXT, max_list_depth=1),
    Parameter("lags", max_list_depth=1, has_derived_default=True),
    Parameter("functions", ValueType.FUNCTIONS, max_list_depth=1),
    Parameter("population"),
    Parameter("depth"),
    Parameter("tournament"),
    Parameter("locality"),
    Parameter("neighbourhood", ValueType.CHOICE),
    Parameter("crossover"),
    Parameter("inputs", ValueType.TEXT, max_list_depth=1),
    Parameter("mutation"),
    Parameter("max_size", has_derived_default=True),
    Parameter("parsimony"),
    Parameter("scaling"),
    Parameter("tuning"),
    Parameter("annealing"),
    _START,
    _SCHEDULE,
    Parameter("consolidate", default=niche_defaults.RUN_CONSOLIDATION_STEPS),
    *_REPORTER_PARAMETERS,
    *_FILE_FORMAT_PARAMETERS,
)


def has_named_minority_nodes(arguments: Mapping[str, Any]) -> bool:
    """Return whether `minority_at` in the world's `arguments` names nodes, as opposed to a placement rule."""
    return _MINORITY_AT.name in arguments and arguments[_MINORITY_AT.name] not in _MINORITY_AT.keywords
