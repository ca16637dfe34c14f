"""Updating a model that has no training rows, by pseudo-rehearsal (Robins, 1995).

Synthetic rows, whose targets are the model's own predictions plus noise, replace the training rows in the replay
buffer. Through them a context keeps its domain and its models unless new rows contradict it.
"""

from dataclasses import replace

import numpy as np

from learnscape.agents._base.errors import InputError
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import assign_leaves
from learnscape.analysis.contexts.fitted_model import FittedModel, ReplayBuffer
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS

__all__ = ["add_synthetic_rows"]

#: A context gets at least this many synthetic rows, unless it had fewer training rows.
_MIN_ROWS_PER_CONTEXT = 80
#: Rows are sampled in at most this many batches, and those outside the context are rejected.
_MAX_BATCH_COUNT = 50


def add_synthetic_rows(model: FittedModel, new_rows: Observations, rng: np.random.Generator) -> FittedModel:
    """Return a copy of `model` whose replay buffer holds synthetic rows.

    A model without rows has no record of the columns that it does not use. Their scaling, their ranges and their
    synthetic values come from `new_rows`, as does their weight.
    """
    new_table = new_rows.table
    columns = list(model.schema.columns)
    column_ranges = model.column_ranges.copy()
    for index in set(range(len(columns))) - set(model.used_column_indices):
        column_ranges[:, index] = new_table[index].min(), new_table[index].max()
        if columns[index].is_ordered:
            columns[index] = columns[index].with_scaling(new_table[index])
    model = replace(model, schema=replace(model.schema, columns=tuple(columns)), column_ranges=column_ranges)

    sampled_fraction = min(
        1, THRESHOLDS.search_row_count / sum(summary.row_count for summary in model.context_summaries)
    )
    tables = []
    targets = []
    for index, (context, summary) in enumerate(zip(model.contexts, model.context_summaries, strict=True)):
        row_count = max(round(sampled_fraction * summary.row_count), min(summary.row_count, _MIN_ROWS_PER_CONTEXT))
        table = _sample_context_rows(model, index, row_count, new_table, rng)
        tables.append(table)
        targets.append(rng.normal(model.evaluate_formula(context.models[0], table), context.noise))
    target = np.concatenate(targets)
    rows = Observations(np.hstack(tables), target, np.full(len(target), new_rows.weights.mean()))
    return replace(model, replay_buffer=ReplayBuffer(rows, rows.row_count, is_synthetic=True))


def _sample_context_rows(
    model: FittedModel, context_index: int, row_count: int, new_table: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Sample up to `row_count` rows that satisfy the condition of a context, and on which its models agree."""
    context = model.contexts[context_index]
    summary = model.context_summaries[context_index]
    accepted = new_table[:, :0]
    for _ in range(_MAX_BATCH_COUNT):
        table = new_table[:, rng.integers(new_table.shape[1], size=THRESHOLDS.search_row_count)]
        for index, value_summary in summary.values.items():
            table[index] = value_summary.sample_values(THRESHOLDS.search_row_count, rng).clip(
                *model.column_ranges[:, index]
            )
        for index, label_indices in summary.label_indices.items():
            table[index] = rng.choice(label_indices, THRESHOLDS.search_row_count)
        table = table[:, assign_leaves(model.tree, table) == context_index]
        # Columns are sampled independently, so a row can be far from the training rows. The models disagree there.
        wrong_counts, _ = model.count_wrong_models(table, model.evaluate_formula(context.models[0], table))
        accepted = np.hstack([accepted, table[:, wrong_counts == 0]])
        if accepted.shape[1] >= row_count:
            break
    if not accepted.size:
        raise InputError(
            f'Cannot update the context "{context.condition}" without its training rows. '
            "Call fit, or load a model that was saved with include_rows=True."
        )
    return accepted[:, :row_count]
