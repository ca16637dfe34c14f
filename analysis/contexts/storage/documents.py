"""The keys of a saved model, in order.

Format 1 always has `memory`, and has no `summaries`, `value_type` or `synthetic`. Format 2 has `memory` on request.
Format 3 adds `uncertainty`, `rmse`, `alternatives`, `template` and the `weights` in `memory`.
"""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from learnscape.analysis.contexts.schema import ColumnType, ValueType
from learnscape.analysis.contexts.uncertainty.estimates import NORMAL_SCORES
from learnscape.analysis.serialization import Document

FORMAT_VERSION = 3
MAX_STORED_MODELS_PER_CONTEXT = 100
MAX_ALTERNATIVE_COUNT = 100


class StoredArguments(Document):
    """The arguments of the regressor's constructor."""

    over: list[str] | None
    functions: list[str]
    max_contexts: int
    effort: float
    template: str | None = None
    random_state: NonNegativeInt


class StoredColumn(Document):
    """A `Column`."""

    name: str
    kind: ColumnType
    labels: tuple[str, ...]
    offset: float
    scale: PositiveFloat
    value_type: ValueType = "native"


class StoredSplit(Document):
    """A `LinearThreshold` has `weights` and `bound`, and a `CategoryMembership` has `labels`, which are indices."""

    columns: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
    weights: tuple[float, ...] = ()
    bound: float = 0
    labels: tuple[NonNegativeInt, ...] = ()
    yes: "StoredSplit | NonNegativeInt"
    no: "StoredSplit | NonNegativeInt"


class StoredContext(Document):
    """A `Context`, whose formulas are text."""

    #: For people who read the file. Loading derives the condition from the tree.
    condition: str
    models: Annotated[list[str], Field(min_length=1, max_length=MAX_STORED_MODELS_PER_CONTEXT)]
    noise: PositiveFloat
    share: float


class StoredSummary(Document):
    """The keys of `values` and `labels` are column indices. `values` holds the fields of `ValueSummary`."""

    rows: PositiveInt
    target_mean: float
    values: dict[NonNegativeInt, tuple[float, float, float, float]]
    labels: dict[NonNegativeInt, Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]]


class StoredReplayBuffer(Document):
    """A `ReplayBuffer`."""

    table: list[list[float]]
    target: Annotated[list[float], Field(min_length=1)]
    searched: NonNegativeInt
    recent: NonNegativeInt
    synthetic: bool = False
    #: Absent if all are 1.
    weights: list[PositiveFloat] | None = None


class StoredNoise(Document):
    """A `NoiseProfile`. Each element of `scales` is a knot and its scale, and of `shapes` a knot and its quantiles."""

    column: NonNegativeInt | None
    scales: Annotated[list[tuple[float, PositiveFloat]], Field(min_length=1)]
    shapes: Annotated[
        list[tuple[float, Annotated[list[float], Field(min_length=len(NORMAL_SCORES), max_length=len(NORMAL_SCORES))]]],
        Field(min_length=1),
    ]


class StoredLawEstimate(Document):
    """`parameters` maps each name in `form` to its value, and the low and the high end of its interval."""

    form: str
    parameters: dict[str, tuple[float, float, float]]
    covariance: list[list[float]]
    noise: StoredNoise


class StoredUncertainty(Document):
    """`boundaries` has the low end, the high end and the continuity of each threshold, in preorder."""

    laws: list[StoredLawEstimate]
    boundaries: list[tuple[float, float, bool]]


class StoredAlternative(Document):
    """Another model on the Pareto front."""

    contexts: list[StoredContext]
    tree: StoredSplit | NonNegativeInt
    summaries: list[StoredSummary]
    uncertainty: StoredUncertainty | None = None
    rmse: NonNegativeFloat | None = None


class StoredModel(Document):
    """The whole file."""

    format: Literal[1, 2, 3]
    contexts: list[StoredContext]
    tree: StoredSplit | NonNegativeInt
    target: StoredColumn
    columns: Annotated[list[StoredColumn], Field(min_length=1)]
    ranges: tuple[list[float], list[float]]
    arguments: StoredArguments
    #: For each batch, the principle, context and detail of each event.
    events: Annotated[list[list[tuple[str, str, str]]], Field(min_length=1)]
    summaries: list[StoredSummary] | None = None
    uncertainty: StoredUncertainty | None = None
    rmse: NonNegativeFloat | None = None
    alternatives: Annotated[list[StoredAlternative], Field(max_length=MAX_ALTERNATIVE_COUNT)] = Field(default=[])
    memory: StoredReplayBuffer | None = None
