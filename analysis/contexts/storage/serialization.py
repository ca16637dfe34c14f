"""Saving and loading a model as versioned JSON, in which formulas are text.

Loading validates every field, and runs no code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.condition_text import format_condition, mentions_column
from learnscape.analysis.contexts.condition_tree import (
    CategoryMembership,
    LinearThreshold,
    Predicate,
    Split,
    Tree,
    assign_leaves,
    list_leaves,
)
from learnscape.analysis.contexts.fitted_model import Alternative, Context, Event, FittedModel, ReplayBuffer
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.storage.documents import (
    FORMAT_VERSION,
    StoredAlternative,
    StoredColumn,
    StoredContext,
    StoredModel,
    StoredReplayBuffer,
    StoredSplit,
    StoredSummary,
)
from learnscape.analysis.contexts.storage.uncertainty import deserialize_uncertainty, serialize_uncertainty
from learnscape.analysis.contexts.summaries import ContextSummary, ValueSummary
from learnscape.analysis.serialization import open_document

__all__ = ["load_model", "save_model"]

MAX_FILE_BYTES = 200_000_000
MAX_LEAF_COUNT = 2000
#: Replaces the text of an event that has a condition on a column which the model does not use.
OMITTED_TEXT = "(omitted)"


def save_model(path: Path, model: FittedModel, arguments: Mapping[str, Any], *, include_rows: bool) -> None:
    """Write `model`, and the `arguments` of its regressor's constructor, to `path` atomically.

    Without `include_rows`, the file has no training row, and only the name and type of each column that is not used.
    """
    if not include_rows:
        model = _remove_unused_columns(model)
    has_rows = include_rows and model.replay_buffer.rows.row_count > 0
    fields = {
        "format": FORMAT_VERSION,
        **_serialize_alternative(model),
        "target": _serialize_column(model.schema.target),
        "columns": [_serialize_column(column) for column in model.schema.columns],
        "ranges": model.column_ranges.tolist(),
        "arguments": arguments,
        "events": [
            [(event.principle, event.context, event.detail) for event in batch] for batch in model.event_batches
        ],
        "alternatives": [_serialize_alternative(replace(model, **member._asdict())) for member in model.alternatives],
        "memory": _serialize_replay_buffer(model.replay_buffer) if has_rows else None,
    }
    try:
        document = StoredModel.model_validate(fields)
    except ValidationError as error:  # users can edit the contexts and the arguments after fitting
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(f"Cannot save the model, because {location} is invalid: {first_error['msg']}.") from None
    document.write_json(path)


def load_model(path: Path) -> tuple[FittedModel, dict[str, Any]]:
    """Read the model in `path`, and the arguments of its regressor's constructor."""
    with open_document(path, StoredModel, description="model", max_bytes=MAX_FILE_BYTES) as stored:
        return _deserialize_model(stored), stored.arguments.model_dump()


def _remove_unused_columns(model: FittedModel) -> FittedModel:
    """Return a copy without the labels, scaling, ranges and past conditions of unused columns."""
    is_used = np.isin(
        np.arange(len(model.schema.columns)),
        [index for member in model.list_front() for index in member.used_column_indices],
    )
    columns = tuple(
        column if is_used[index] else Column(column.name, column.column_type, value_type=column.value_type)
        for index, column in enumerate(model.schema.columns)
    )
    unused_columns = [column for index, column in enumerate(columns) if not is_used[index]]

    def redact_text(text: str) -> str:
        return OMITTED_TEXT if any(mentions_column(text, column) for column in unused_columns) else text

    return replace(
        model,
        schema=replace(model.schema, columns=columns),
        column_ranges=np.where(is_used, model.column_ranges, 0),
        event_batches=[
            [Event(event.principle, redact_text(event.context), redact_text(event.detail)) for event in batch]
            for batch in model.event_batches
        ],
    )


def _serialize_alternative(model: FittedModel) -> dict[str, Any]:
    return {
        "contexts": [_serialize_context(context) for context in model.contexts],
        "tree": _serialize_tree(model.tree),
        "summaries": [_serialize_summary(summary, model.used_column_indices) for summary in model.context_summaries],
        "uncertainty": serialize_uncertainty(model),
        "rmse": model.rmse,
    }


def _serialize_context(context: Context) -> dict[str, Any]:
    return {
        "condition": context.condition,
        "models": [str(model) for model in context.models],
        "noise": context.noise,
        "share": context.share,
    }


def _serialize_tree(tree: Tree) -> dict[str, Any] | int:
    if not isinstance(tree, Split):
        return tree
    predicate = tree.predicate
    fields: dict[str, Any]
    if isinstance(predicate, LinearThreshold):
        fields = {"columns": predicate.column_indices, "weights": predicate.weights, "bound": predicate.threshold}
    else:
        fields = {"columns": predicate.column_indices, "labels": predicate.label_indices}
    return fields | {"yes": _serialize_tree(tree.if_true), "no": _serialize_tree(tree.if_false)}


def _serialize_column(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.column_type,
        "labels": column.labels,
        "offset": column.offset,
        "scale": column.scale,
        "value_type": column.value_type,
    }


def _serialize_summary(summary: ContextSummary, column_indices: Sequence[int]) -> dict[str, Any]:
    return {
        "rows": summary.row_count,
        "target_mean": summary.target_mean,
        "values": {index: summary.values[index] for index in column_indices if index in summary.values},
        "labels": {index: summary.label_indices[index] for index in column_indices if index in summary.label_indices},
    }


def _serialize_replay_buffer(buffer: ReplayBuffer) -> dict[str, Any]:
    return {
        "table": buffer.rows.table.tolist(),
        "target": buffer.rows.target.tolist(),
        "searched": buffer.row_count_at_last_search,
        "recent": buffer.recent_row_count,
        "synthetic": buffer.is_synthetic,
        "weights": None if (buffer.rows.weights == 1).all() else buffer.rows.weights.tolist(),
    }


def _deserialize_model(stored: StoredModel) -> FittedModel:
    columns = tuple(_deserialize_column(column) for column in stored.columns)
    schema = Schema(columns, _deserialize_column(stored.target))
    _check_array_shapes(stored)
    model = FittedModel(
        schema=schema,
        column_ranges=np.array(stored.ranges),
        replay_buffer=_deserialize_replay_buffer(stored.memory, len(columns)),
        event_batches=[[Event(*fields) for fields in batch] for batch in stored.events],
        alternatives=[_deserialize_alternative(member, schema) for member in stored.alternatives],
        **_deserialize_alternative(stored, schema)._asdict(),
    )
    for member in model.list_front():
        member.validate_contexts()
    if stored.summaries is not None:
        return model
    rows = model.replay_buffer.rows
    if len(set(assign_leaves(model.tree, rows.table))) != len(model.contexts):
        raise InputError('it has no "summaries", and "memory" has no rows for one of the contexts')
    with np.errstate(over="ignore"):
        return model.with_summaries(rows.table, rows.target)


def _deserialize_alternative(stored: StoredModel | StoredAlternative, schema: Schema) -> Alternative:
    tree = _deserialize_tree(stored.tree, schema.columns)
    leaves = list_leaves(tree)
    if len(leaves) > MAX_LEAF_COUNT or set(leaves) != set(range(len(stored.contexts))):
        raise InputError('the leaves of "tree" do not match "contexts"')
    if stored.summaries is not None and len(stored.summaries) != len(stored.contexts):
        raise InputError('"summaries" does not match "contexts"')
    contexts = [
        _deserialize_context(context, format_condition(tree, index, schema.columns))
        for index, context in enumerate(stored.contexts)
    ]
    laws = [context.models[0] for context in contexts]
    return Alternative(
        tree=tree,
        contexts=contexts,
        context_summaries=[_deserialize_summary(summary, schema.columns) for summary in stored.summaries or []],
        uncertainty=deserialize_uncertainty(stored.uncertainty, schema, tree, laws) if stored.uncertainty else None,
        rmse=stored.rmse,
    )


def _check_array_shapes(stored: StoredModel) -> None:
    distinct_name_count = len({column.name for column in stored.columns})
    if {distinct_name_count, *map(len, stored.ranges)} != {len(stored.columns)}:
        raise InputError('the shape of "ranges" does not match "columns"')
    memory = stored.memory
    if memory and list(map(len, memory.table)) != [len(memory.target)] * len(stored.columns):
        raise InputError('the shape of "memory" does not match "columns"')
    if memory and memory.weights is not None and len(memory.weights) != len(memory.target):
        raise InputError('"weights" does not match "target" in "memory"')


def _deserialize_summary(stored: StoredSummary, columns: Sequence[Column]) -> ContextSummary:
    has_valid_values = all(index < len(columns) and columns[index].is_ordered for index in stored.values)
    has_valid_labels = all(
        index < len(columns) and max(labels) < len(columns[index].labels) for index, labels in stored.labels.items()
    )
    if not (has_valid_values and has_valid_labels):
        raise InputError('"summaries" does not match "columns"')
    values = {index: ValueSummary(*fields) for index, fields in stored.values.items()}
    return ContextSummary(stored.rows, stored.target_mean, values, stored.labels)


def _deserialize_context(stored: StoredContext, condition: str) -> Context:
    return Context(condition, [Formula.parse(text) for text in stored.models], stored.noise, stored.share)


def _deserialize_tree(stored: StoredSplit | int, columns: Sequence[Column]) -> Tree:
    if isinstance(stored, int):
        return stored
    predicate = _deserialize_predicate(stored, columns)
    return Split(predicate, _deserialize_tree(stored.yes, columns), _deserialize_tree(stored.no, columns))


def _deserialize_predicate(stored: StoredSplit, columns: Sequence[Column]) -> Predicate:
    if max(stored.columns) < len(columns):
        split_columns = [columns[index] for index in stored.columns]
        is_numeric = all(column.is_ordered for column in split_columns)
        if is_numeric and len(stored.weights) == len(split_columns):
            return LinearThreshold(stored.columns, stored.weights, stored.bound)
        if len(split_columns) == 1 and stored.labels and max(stored.labels) < len(split_columns[0].labels):
            return CategoryMembership((stored.columns[0],), stored.labels)
    raise InputError('a split in "tree" does not match "columns"')


def _deserialize_column(stored: StoredColumn) -> Column:
    return Column(stored.name, stored.kind, stored.labels, stored.offset, stored.scale, stored.value_type)


def _deserialize_replay_buffer(stored: StoredReplayBuffer | None, column_count: int) -> ReplayBuffer:
    if stored is None:
        return ReplayBuffer(
            Observations(np.empty((column_count, 0)), np.empty(0), np.empty(0)), row_count_at_last_search=0
        )
    return ReplayBuffer(
        rows=Observations(
            np.array(stored.table), np.array(stored.target), np.array(stored.weights or np.ones(len(stored.target)))
        ),
        row_count_at_last_search=stored.searched,
        recent_row_count=min(stored.recent, len(stored.target)),
        is_synthetic=stored.synthetic,
    )
