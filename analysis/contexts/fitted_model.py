"""A fitted model in the user's units, with prediction and diagnosis. It imports neither scikit-learn nor Mesa."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from learnscape.agents._base.errors import InputError
from learnscape.agents.formulas.formula import Formula
from learnscape.analysis.contexts.array_types import BoolArray, FloatArray, IndexArray
from learnscape.analysis.contexts.condition_tree import (
    NO_CONTEXT,
    Tree,
    assign_leaves,
    count_nodes,
    evaluate_laws,
    list_used_columns,
)
from learnscape.analysis.contexts.observations import Observations
from learnscape.analysis.contexts.schema import UNSEEN_LABEL, Schema
from learnscape.analysis.contexts.summaries import ContextSummary, summarize_contexts
from learnscape.analysis.contexts.uncertainty.estimates import Uncertainty

__all__ = [
    "FALLBACK_STEP_COUNT",
    "RESIDUAL_Z_THRESHOLD",
    "VERDICTS",
    "Alternative",
    "Context",
    "Event",
    "FittedModel",
    "ReplayBuffer",
]

VERDICTS = ("ok", "content", "context", "outside")
#: A model is wrong on a row if its residual exceeds this many standard deviations of its context's noise.
RESIDUAL_Z_THRESHOLD = 4
#: A value is out of range if it lies outside its column's training range by over this fraction of that range.
_RANGE_MARGIN = 0.2
#: If several columns of a row have unseen labels, at most this many combinations of known labels are averaged.
_MAX_LABEL_COMBINATIONS = 1000
#: Where a formula is undefined, the row moves towards the mean of its context in this many steps.
FALLBACK_STEP_COUNT = 20


class Event(NamedTuple):
    """One application of a principle to a context.

    Attributes:
        principle: The name of the principle, such as "formation".
        context: The condition of the context at that time.
        detail: A description of the change.
    """

    principle: str
    context: str
    detail: str


@dataclass
class Context:
    """A condition, and several different models that fit the rows that satisfy it.

    Attributes:
        condition: An expression for `DataFrame.query`, or "always".
        models: The formulas, best first. Prediction uses the first, and diagnosis uses all of them.
        noise: The standard deviation of the first model's residuals, excluding outliers.
        share: The fraction of the training rows that are in this context.
    """

    condition: str
    models: list[Formula]
    noise: float
    share: float


@dataclass
class ReplayBuffer:
    """The training rows that are retained for `partial_fit`, oldest first.

    Attributes:
        rows: The rows.
        row_count_at_last_search: The size of the buffer after the last search for contexts.
        recent_row_count: The number of rows, at the end of the buffer, that were added after the first fit.
        is_synthetic: Whether the rows before those were sampled from a model that had no training rows.
    """

    rows: Observations
    row_count_at_last_search: int
    recent_row_count: int = 0
    is_synthetic: bool = False

    @property
    def observed_rows(self) -> Observations:
        """The rows that the user supplied."""
        first_index = self.rows.row_count - self.recent_row_count if self.is_synthetic else 0
        return self.rows.select_rows(slice(first_index, None))


class Alternative(NamedTuple):
    """The fields of `FittedModel` in which the models on a Pareto front differ."""

    tree: Tree
    contexts: list[Context]
    context_summaries: list[ContextSummary]
    uncertainty: Uncertainty | None
    rmse: float | None


@dataclass
class FittedModel:
    """The result of fitting. Every `table` argument is an array that `Schema.encode_table` returned.

    Attributes:
        schema: The input columns and the target column.
        tree: The decision tree whose leaves are indices into `contexts`.
        contexts: The contexts.
        column_ranges: The minimum and maximum training value of each column, with shape (2, column_count).
        replay_buffer: The retained training rows. It is empty if the model was saved without them.
        event_batches: The events of each call to `fit` or `partial_fit`.
        context_summaries: The statistics of each context's training rows.
        uncertainty: The intervals. A model from an earlier release has none.
        rmse: The root mean square error on the training rows. A model from an earlier release has none.
        alternatives: The other models on the Pareto front of the search.
    """

    schema: Schema
    tree: Tree
    contexts: list[Context]
    column_ranges: FloatArray
    replay_buffer: ReplayBuffer
    event_batches: list[list[Event]]
    context_summaries: list[ContextSummary] = field(default_factory=list)
    uncertainty: Uncertainty | None = None
    rmse: float | None = None
    alternatives: list[Alternative] = field(default_factory=list)

    @property
    def row_count(self) -> int:
        """The number of training rows, after copies were merged."""
        return sum(summary.row_count for summary in self.context_summaries)

    @property
    def complexity(self) -> int:
        """The number of nodes in the conditions and the first models."""
        return count_nodes(self.tree, self.laws)

    @property
    def has_current_uncertainty(self) -> bool:
        """Whether `uncertainty` describes the present first models, which users may edit."""
        return self.uncertainty is not None and [estimate.law for estimate in self.uncertainty.laws] == self.laws

    def tabulate_contexts(self) -> pd.DataFrame:
        """Return a row for each context, with its condition, its first model, its share of the rows and its noise."""
        rows = [(context.condition, str(context.models[0]), context.share, context.noise) for context in self.contexts]
        return pd.DataFrame(rows, columns=["when", "formula", "share", "noise"]).rename_axis("context")

    def format_expression(self) -> str:
        """Format the conditions and the first models on one line."""
        if len(self.contexts) == 1:
            return str(self.laws[0])
        return "; ".join(f"when {context.condition}: {context.models[0]}" for context in self.contexts)

    def list_front(self) -> list["FittedModel"]:
        """List this model and its alternatives as complete models, simplest first. Each keeps the whole front."""
        members = [Alternative(*(getattr(self, name) for name in Alternative._fields)), *self.alternatives]
        models = [
            replace(self, **member._asdict(), alternatives=[other for other in members if other is not member])
            for member in members
        ]
        return sorted(models, key=lambda model: model.complexity)

    @property
    def laws(self) -> list[Formula]:
        """The first model of each context."""
        return [context.models[0] for context in self.contexts]

    @property
    def used_column_indices(self) -> list[int]:
        """The sorted indices of the columns that any condition or model reads."""
        return list_used_columns(
            self.schema, self.tree, (model for context in self.contexts for model in context.models)
        )

    def with_summaries(self, table: FloatArray, target: FloatArray) -> Self:
        """Return a copy whose `context_summaries` describe `table` and `target`, which have rows in every context."""
        summaries = summarize_contexts(self.schema, self.tree, self.used_column_indices, table, target)
        return replace(self, context_summaries=summaries)

    def validate_contexts(self) -> None:
        """Raise `InputError` if a context has no model, or if a model reads an unknown variable."""
        known_variables = {source.user_variable for source in self.schema.variable_sources.values()}
        for context in self.contexts:
            if not context.models or not all(isinstance(model, Formula) for model in context.models):
                raise InputError(f'The context "{context.condition}" needs a list of at least one Formula.')
            for model in context.models:
                for variable in model.variables:
                    if variable not in known_variables:
                        raise InputError(f"A model reads {Formula((variable,))}, which is not one of the inputs.")

    def evaluate_formula(self, formula: Formula, table: FloatArray) -> FloatArray:
        """Evaluate `formula`, which has the user's names and units, on each row of `table`."""
        return self.schema.evaluate_formulas([formula], table)[0]

    def predict(self, table: FloatArray) -> FloatArray:
        """Evaluate the first model of each row's context on `table`.

        A row with an unseen label gets the mean of its predictions under all known labels.
        """
        category_indices = np.array(
            [index for index in self.used_column_indices if not self.schema.columns[index].is_ordered], np.intp
        )
        is_unseen = table[category_indices] == UNSEEN_LABEL
        predictions = self._predict_with_known_labels(table)
        unseen_rows = np.flatnonzero(is_unseen.any(axis=0))
        if len(unseen_rows):
            column_masks, mask_indices = np.unique(is_unseen[:, unseen_rows].T, axis=0, return_inverse=True)
            for mask_index, column_mask in enumerate(column_masks):
                rows = unseen_rows[mask_indices == mask_index]
                predictions[rows] = self._average_over_labels(table[:, rows], category_indices[column_mask])
        return predictions

    def _average_over_labels(self, table: FloatArray, column_indices: IndexArray) -> FloatArray:
        """Average the predictions for `table`, which is overwritten, over the labels of `column_indices`."""
        label_counts = [len(self.schema.columns[index].labels) for index in column_indices]
        combination_count = min(math.prod(label_counts), _MAX_LABEL_COMBINATIONS)
        combinations: Iterable = itertools.product(*map(range, label_counts))
        if combination_count < math.prod(label_counts):
            combinations = np.random.default_rng(0).integers(label_counts, size=(combination_count, len(label_counts)))
        total = np.zeros(table.shape[1])
        for label_indices in combinations:
            table[column_indices] = np.array(label_indices)[:, None]
            total += self._predict_with_known_labels(table)
        return total / combination_count

    def _predict_with_known_labels(self, table: FloatArray) -> FloatArray:
        context_indices = assign_leaves(self.tree, table)
        predictions = evaluate_laws(self.schema, self.tree, self.laws, table)
        for context_index in np.unique(context_indices[~np.isfinite(predictions)]):
            is_undefined = (context_indices == context_index) & ~np.isfinite(predictions)
            predictions[is_undefined] = self._predict_nearby(context_index, table[:, is_undefined])
        return predictions

    def _predict_nearby(self, context_index: int, table: FloatArray) -> FloatArray:
        """Predict rows on which the first model of their context is undefined.

        Each row is clipped to the context's training range, and then moved towards its mean until the model is defined.
        If it never is, the prediction is the context's mean target.
        """
        summary = self.context_summaries[context_index]
        origins = table.copy()
        destinations = table.copy()
        for index, values in summary.values.items():
            origins[index] = table[index].clip(values.minimum, values.maximum).clip(*self.column_ranges[:, index])
            destinations[index] = values.mean
        predictions = np.full(table.shape[1], np.nan)
        for fraction in np.linspace(0, 1, FALLBACK_STEP_COUNT + 1):
            is_undefined = ~np.isfinite(predictions)
            moved_rows = (origins + fraction * (destinations - origins))[:, is_undefined]
            predictions[is_undefined] = self.evaluate_formula(self.contexts[context_index].models[0], moved_rows)
        return np.where(np.isfinite(predictions), predictions, summary.target_mean)

    def flag_undefined_rows(self, table: FloatArray) -> BoolArray:
        """Return a mask of the rows of `table` on which the first model of their context is undefined."""
        return ~np.isfinite(evaluate_laws(self.schema, self.tree, self.laws, table))

    def count_wrong_models(self, table: FloatArray, target: FloatArray) -> tuple[IndexArray, BoolArray]:
        """Count the models of each row's context that are wrong about `target`, and flag where at least half are."""
        context_indices = assign_leaves(self.tree, table)
        wrong_counts = np.zeros(len(target), np.intp)
        for context_index, context in enumerate(self.contexts):
            in_context = context_indices == context_index
            for model in context.models:
                residuals = target[in_context] - self.evaluate_formula(model, table[:, in_context])
                is_correct = abs(residuals) <= RESIDUAL_Z_THRESHOLD * context.noise  # False for NaN
                wrong_counts[in_context] += ~is_correct
        model_counts = np.array([len(context.models) for context in self.contexts])[context_indices]
        return wrong_counts, (2 * wrong_counts >= model_counts) & (context_indices != NO_CONTEXT)

    def flag_out_of_range_by_column(self, table: FloatArray) -> dict[str, BoolArray]:
        """Map each used column's name to a mask of the rows of `table` with a new label or an out-of-range value."""
        masks = {}
        for index in self.used_column_indices:
            column = self.schema.columns[index]
            minimum, maximum = self.column_ranges[:, index]
            margin = 0 if column.column_type == "category" else _RANGE_MARGIN * (maximum - minimum)
            masks[column.name] = (table[index] < minimum - margin) | (table[index] > maximum + margin)
        return masks

    def flag_out_of_range_rows(self, table: FloatArray) -> BoolArray:
        """Return a mask of the rows of `table` with a new label or an out-of-range value in any used column."""
        is_out_of_range = np.zeros(table.shape[1], np.bool_)
        for column_mask in self.flag_out_of_range_by_column(table).values():
            is_out_of_range |= column_mask
        return is_out_of_range

    def diagnose_rows(self, table: FloatArray, target: FloatArray, index: pd.Index | None) -> pd.DataFrame:
        """Return the result of `ContextRegressor.diagnose` for `table` and `target`, with the row labels `index`.

        If a minority of a context's models is wrong, those models are at fault. Otherwise the condition is.
        """
        wrong_counts, is_context_wrong = self.count_wrong_models(table, target)
        verdicts = np.select(
            [self.flag_out_of_range_rows(table), is_context_wrong, wrong_counts > 0],
            ["outside", "context", "content"],
            default="ok",
        )
        predictions = self.predict(table)
        columns = {
            "context": assign_leaves(self.tree, table),
            "verdict": verdicts,
            "prediction": predictions,
            "residual": target - predictions,
            "models_wrong": wrong_counts,
        }
        return pd.DataFrame(columns, index=index)
