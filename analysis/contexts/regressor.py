"""A scikit-learn regressor that partitions a table into contexts, each with its own formulas."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from learnscape.agents._base.errors import InputError
from learnscape.agents._base.notebook import display_progress, format_html
from learnscape.agents._base.validation import (
    Seed,
    check_integer,
    check_number,
    format_list,
    match_choice,
    resolve_seed,
)
from learnscape.agents.formulas.notation import quote_name
from learnscape.analysis.contexts.array_types import FloatArray, IndexArray
from learnscape.analysis.contexts.condition_tree import assign_leaves
from learnscape.analysis.contexts.defaults import (
    DEFAULT_CONFIDENCE_LEVEL,
    DEFAULT_EFFORT,
    DEFAULT_FUNCTIONS,
    DEFAULT_MAX_CONTEXTS,
)
from learnscape.analysis.contexts.export.python_source import convert_to_python
from learnscape.analysis.contexts.export.symbolic import convert_to_latex, convert_to_sympy
from learnscape.analysis.contexts.fitted_model import Context, FittedModel
from learnscape.analysis.contexts.input_conversion import (
    TableLike,
    convert_target,
    convert_to_frame,
    has_text_names,
    select_weighted_rows,
)
from learnscape.analysis.contexts.labels import add_new_labels, describe_new_labels, match_spellings
from learnscape.analysis.contexts.observations import Observations, merge_duplicates
from learnscape.analysis.contexts.schema import Column, Schema
from learnscape.analysis.contexts.search.column_roles import describe_code_columns, find_code_columns
from learnscape.analysis.contexts.search.loop import ProgressCallback
from learnscape.analysis.contexts.search.model_building import SearchConfig, fit_model
from learnscape.analysis.contexts.search.templates import parse_template
from learnscape.analysis.contexts.search.updating.incremental import update_model
from learnscape.analysis.contexts.uncertainty.tables import (
    compute_prediction_intervals,
    tabulate_boundaries,
    tabulate_constants,
)
from learnscape.worlds.niche.arguments import parse_functions, parse_list

if TYPE_CHECKING:
    from sympy import Expr

__all__ = ["ContextInputWarning", "ContextRegressor"]

MAX_COLUMN_COUNT = 1000
MAX_CONTEXT_COUNT = 100
MAX_EFFORT = 1000


class ContextInputWarning(UserWarning):
    """A column of X is ignored or read as codes, has a label that is new, or has gained or lost a time zone."""


class ContextRegressor(RegressorMixin, BaseEstimator):
    """Piecewise symbolic regression: find the conditions under which different formulas hold, and the formulas.

    X is a data frame (pandas, polars, Arrow, …) of numbers, dates, durations and categories, or an array, whose columns
    are then named x0, x1, …. As in scikit-learn, the arguments are validated by `fit`.

    Args:
        over: The names or indices of the columns that conditions may use. By default, all columns.
        functions: The names of the functions that evolution may use. Any formula may also be a weighted sum.
        max_contexts: The maximum number of contexts. With 1, this is global genetic programming: the baseline.
        effort: A multiplier on the search budget, which is spent only while the residuals show a pattern.
        template: A formula such as "a + b*temp", in which each name that is not a column is a parameter. Every context
            then has this form, with constants of its own, and `functions` has no part.
        random_state: The seed. The same seed gives the same model.

    Attributes:
        contexts_: The contexts. Each has a `condition`, `models` (best first), `noise` and its `share` of the rows.
        events_: The log of the principles that were applied, by batch. Batch 0 is the first fit.
        seed_: The integer seed that reproduces the fit.
        fitted_model_: The schema, condition tree, contexts and replay buffer.

    Examples:
        >>> X = pd.DataFrame({"x": np.linspace(-3, 3, 200)})
        >>> y = np.where(X["x"] > 0, 2 * X["x"] + 5, -X["x"])
        >>> model = ContextRegressor(effort=0.1, random_state=1).fit(X, y)
        >>> print(model)
        when x <= 0: y = -x
        when x > 0: y = 2*x + 5
        >>> model.predict(pd.DataFrame({"x": [-2, 1]}))
        array([2., 7.])

    References:
        Edmonds (2001), "Learning appropriate contexts", section 4.
    """

    def __init__(
        self,
        *,
        over: str | Sequence[str] | None = None,
        functions: str | Sequence[str] = DEFAULT_FUNCTIONS,
        max_contexts: int = DEFAULT_MAX_CONTEXTS,
        effort: float = DEFAULT_EFFORT,
        template: str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.over = over
        self.functions = functions
        self.max_contexts = max_contexts
        self.effort = effort
        self.template = template
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Find contexts and their formulas, discarding any earlier fit.

        Args:
            X: The inputs, with a row for each observation.
            y: The target of each row.
            sample_weight: The weight of each row, or of all. A weight of k equals k copies of the row, and 0 omits it.
                Weights affect the fit, but each distinct row is one piece of evidence.
            progress: A function that is called with the number of completed generations and their maximum.

        Returns:
            This regressor.

        Raises:
            InputError: If a constructor argument is invalid, a number or date is missing, or the shapes disagree.
        """
        frame = convert_to_frame(X)
        if not 0 < frame.shape[1] <= MAX_COLUMN_COUNT:
            raise InputError(
                f"X has {frame.shape[1]:,} columns, and must have from 1 to {MAX_COLUMN_COUNT:,}.", parameter="X"
            )
        # This sets n_features_in_, and feature_names_in_ only if the column names are the user's.
        validate_data(self, frame if has_text_names(X) else np.empty((0, frame.shape[1])), skip_check_array=True)
        target = convert_target(y, len(frame))
        schema, observations = _encode_training_rows(
            *select_weighted_rows(frame, target, sample_weight), find_codes=self.template is None
        )
        unused_names = [column.name for column in schema.columns if column.column_type == "unused"]
        if unused_names:
            _issue_warnings([f"Ignored {format_list(unused_names)}: too many distinct labels to be a category."])
        _issue_warnings(describe_code_columns(schema, frame))
        self.seed_ = resolve_seed(self.random_state, "random_state")
        with np.errstate(all="ignore"):  # a candidate formula may overflow, which only gives it a bad score
            config = self._build_search_config(schema, batch_index=0, progress=progress)
            self.fitted_model_ = fit_model(schema, observations, config)
        return self

    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        progress: ProgressCallback | None = None,
    ) -> Self:
        """Update the model with new rows, changing only what they contradict. New rows override old rows.

        If the regressor is not fitted, this is the same as `fit`. If it was saved without its training rows, rows that
        are sampled from its own contexts stand in for them.

        Args:
            X: The new inputs. They need every column that the first fit read, because a new context may use any.
            y: The target of each row.
            sample_weight: The weight of each row, or of all. A weight of k equals k copies of the row, and 0 omits it.
                Weights affect the fit, but each distinct row is one piece of evidence.
            progress: A function that is called with the number of completed generations and their maximum.

        Returns:
            This regressor.

        Raises:
            InputError: If X lacks a column, or for any of the reasons in `fit`.
        """
        if not hasattr(self, "fitted_model_"):
            return self.fit(X, y, sample_weight, progress=progress)
        model = self._get_validated_model()
        column_indices = [index for index, column in enumerate(model.schema.columns) if column.column_type != "unused"]
        frame = self._convert_to_fitted_columns(X, column_indices)
        frame, target, weights = select_weighted_rows(frame, convert_target(y, len(frame)), sample_weight)
        table = model.schema.encode_table(frame)
        _issue_warnings(model.schema.describe_time_zone_mismatches(frame, column_indices))
        _issue_warnings(match_spellings(model.schema, frame, table))
        schema = add_new_labels(model.schema, frame, table)
        config = self._build_search_config(schema, batch_index=len(model.event_batches), progress=progress)
        with np.errstate(all="ignore"):
            self.fitted_model_ = update_model(
                replace(model, schema=schema),
                merge_duplicates(Observations(table, target.to_numpy(), weights)),
                config,
            )
        return self

    def predict(self, X: TableLike) -> FloatArray:
        """Evaluate the first model of each row's context.

        Args:
            X: The inputs. A data frame is read by column name, and needs only the columns that the model uses.

        Returns:
            A prediction for each row. Where the formula is undefined, that of a nearby point in the context's training
            range. A row with an unseen label gets the mean of its predictions under all known labels, with a warning.

        Raises:
            InputError: If X lacks a column that the model uses, or has an invalid value in one.
            NotFittedError: If the regressor is not fitted.
        """
        return self._get_validated_model().predict(self.encode_table(X))

    def predict_interval(self, X: TableLike, confidence_level: float = DEFAULT_CONFIDENCE_LEVEL) -> pd.DataFrame:
        """Predict an interval for the target of each row.

        It allows for noise whose size and shape vary between and within contexts, and for the uncertainty of the
        constants. It is conditional on the chosen conditions and forms.

        Args:
            X: The inputs, as for `predict`.
            confidence_level: The probability that a new row's target is in its interval, strictly between 0 and 1.

        Returns:
            The columns `low` and `high`, with the index of X.

        Raises:
            InputError: If X or `confidence_level` is invalid, or the model was saved by a release without intervals.
            NotFittedError: If the regressor is not fitted.
        """
        table = self.encode_table(X)
        low, high = compute_prediction_intervals(self.fitted_model_, table, confidence_level)
        return pd.DataFrame({"low": low, "high": high}, index=X.index if isinstance(X, pd.DataFrame) else None)

    def context_of(self, X: TableLike) -> IndexArray:
        """Find the context of each row.

        Args:
            X: The inputs, as for `predict`.

        Returns:
            An index into `contexts_` for each row, or −1 if the conditions test a label that the model has not seen.

        Raises:
            InputError: If X lacks a column that the model uses, or has an invalid value in one.
            NotFittedError: If the regressor is not fitted.
        """
        return assign_leaves(self._get_validated_model().tree, self.encode_table(X))

    def diagnose(self, X: TableLike, y: ArrayLike) -> pd.DataFrame:
        """Determine for each row whether a prediction error is due to a model or to the context's condition.

        Args:
            X: The inputs, as for `predict`.
            y: The observed target of each row.

        Returns:
            The columns `context`, `verdict`, `prediction`, `residual` and `models_wrong`, with the index of X. The
            verdict is "ok", "content" (a minority of the context's models is wrong), "context" (at least half are), or
            "outside" (the row has a new label, or a value far outside the training range).

        Raises:
            InputError: If X or y is invalid, or their lengths differ.
            NotFittedError: If the regressor is not fitted.
        """
        table = self.encode_table(X)
        target = convert_target(y, table.shape[1]).to_numpy()
        return self.fitted_model_.diagnose_rows(table, target, X.index if isinstance(X, pd.DataFrame) else None)

    def encode_table(self, X: TableLike, extra_column_indices: Iterable[int] = ()) -> FloatArray:
        """Encode inputs for the methods of `fitted_model_`.

        Args:
            X: The inputs, as for `predict`.
            extra_column_indices: Columns to encode besides those that the model uses.

        Returns:
            An array of shape (column_count, row_count), with zeros in all other columns.

        Raises:
            InputError: If X lacks a column that the model uses, or has an invalid value in one.
            NotFittedError: If the regressor is not fitted.
        """
        model = self._get_validated_model()
        column_indices = sorted({*model.used_column_indices, *extra_column_indices})
        frame = self._convert_to_fitted_columns(X, column_indices)
        table = model.schema.encode_table(frame, column_indices)
        _issue_warnings(model.schema.describe_time_zone_mismatches(frame, column_indices))
        _issue_warnings(match_spellings(model.schema, frame, table))
        _issue_warnings(describe_new_labels(model.schema, frame, table))
        return table

    @property
    def contexts_(self) -> list[Context]:
        """The contexts, in the order in which the conditions name them."""
        check_is_fitted(self)
        return self.fitted_model_.contexts

    @property
    def events_(self) -> pd.DataFrame:
        """A row for each application of a principle, with the columns `batch`, `principle`, `context` and `detail`."""
        check_is_fitted(self)
        rows = [
            (batch_index, event.principle, event.context, event.detail)
            for batch_index, events in enumerate(self.fitted_model_.event_batches)
            for event in events
        ]
        return pd.DataFrame(rows, columns=["batch", "principle", "context", "detail"])

    @property
    def boundaries_(self) -> pd.DataFrame:
        """A row for each threshold: `column`, `value`, its 95% interval `low` to `high`, and `is_continuous`.

        The intervals allow for the search for the threshold, and are conditional on the forms of the laws.
        """
        return tabulate_boundaries(self._get_validated_model())

    @property
    def constants_(self) -> pd.DataFrame:
        """A row for each constant of a first model: `context`, `name`, `value`, its 95% interval `low` to `high`.

        `form` is that model with the names in place of the constants. The intervals are conditional on it.
        """
        return tabulate_constants(self._get_validated_model())

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """Complete models from the search, simplest first, each more accurate on the training rows than the last.

        The columns are `complexity` (the number of nodes), `context_count`, `rmse`, `expression` and `is_selected`.
        """
        model = self._get_validated_model()
        rows = [
            (
                member.complexity,
                len(member.contexts),
                member.rmse,
                member.format_expression(),
                member.contexts is model.contexts,
            )
            for member in model.list_front()
        ]
        return pd.DataFrame(rows, columns=["complexity", "context_count", "rmse", "expression", "is_selected"])

    def select_model(self, index: int) -> Self:
        """Select a model from the Pareto front.

        Args:
            index: A row of `pareto_front_`. A negative index counts from the most accurate model.

        Returns:
            A new fitted regressor that is that model. This one is not changed.

        Raises:
            InputError: If there is no such row.
            NotFittedError: If the regressor is not fitted.
        """
        front = self._get_validated_model().list_front()
        selected = copy.copy(self)
        selected.fitted_model_ = copy.deepcopy(front[check_integer("index", index, -len(front), len(front) - 1)])
        return selected

    def to_sympy(self) -> "Expr":
        """Export the conditions and the first models to sympy.

        Returns:
            A `Piecewise` expression, or a plain one for one context. Its symbols are named as in `Formula.to_sympy`.
        """
        return convert_to_sympy(self._get_validated_model())

    def to_latex(self) -> str:
        """Export the conditions and the first models to LaTeX.

        Returns:
            An equation for math mode, which needs the amsmath package. Names and labels are escaped.
        """
        return convert_to_latex(self._get_validated_model())

    def to_python(self) -> str:
        """Export `predict` to Python.

        Returns:
            The source of a function `predict(data)` that needs only numpy. `data` is a data frame, a mapping from
            column names to values, or an array.

        Raises:
            InputError: If the model calls one of the user's own functions.
        """
        return convert_to_python(self._get_validated_model())

    def save(self, path: str | Path, *, include_rows: bool = False) -> None:
        """Write the model as JSON.

        Args:
            path: The file to write. An existing file is replaced atomically.
            include_rows: Whether to store the up to 4,000 training rows that the model retains. Without them the file
                has labels, ranges, means and standard deviations only of the columns that the model uses.

        Raises:
            InputError: If a context or a constructor argument was changed to an invalid value after fitting.
            NotFittedError: If the regressor is not fitted.
            OSError: If the file cannot be written.
        """
        from learnscape.analysis.contexts.storage.serialization import save_model  # pydantic is slow to import

        model = self._get_validated_model()
        over = None
        if self.over is not None:
            over = [model.schema.columns[index].name for index in self._resolve_condition_columns(model.schema)]
        arguments = {
            "over": over,
            "functions": [str(function) for function in parse_list(self.functions)],
            "max_contexts": self.max_contexts,
            "effort": self.effort,
            "template": self.template,
            "random_state": self.seed_,
        }
        save_model(Path(path), model, arguments, include_rows=include_rows)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote.

        Args:
            path: The file to read.

        Returns:
            A fitted regressor, which predicts exactly as the saved one. With its rows, it also updates exactly so.

        Raises:
            InputError: If the file is not a valid model, or has a newer format.
            OSError: If the file cannot be read.
        """
        from learnscape.analysis.contexts.storage.serialization import load_model  # pydantic is slow to import

        model, arguments = load_model(Path(path))
        regressor = cls(**arguments)
        regressor.fitted_model_ = model
        regressor.seed_ = arguments["random_state"]
        regressor.feature_names_in_ = np.array(model.schema.column_names, object)
        regressor.n_features_in_ = len(model.schema.columns)
        return regressor

    def __str__(self) -> str:
        if not hasattr(self, "fitted_model_"):
            return repr(self)
        target = quote_name(self.fitted_model_.schema.target.name)
        if len(self.contexts_) == 1:
            return f"{self._describe_single_law()}: {target} = {self.contexts_[0].models[0]}"
        return "\n".join(f"when {context.condition}: {target} = {context.models[0]}" for context in self.contexts_)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """In a notebook, display a fitted model as tables, in place of scikit-learn's diagram."""
        if not hasattr(self, "fitted_model_"):
            return super()._repr_mimebundle_(**options)
        boundaries = self.boundaries_ if self.fitted_model_.has_current_uncertainty else None
        return {"text/plain": str(self), "text/html": format_html(self.fitted_model_.tabulate_contexts(), boundaries)}

    def _describe_single_law(self) -> str:
        """Claim that one law is enough only if more were tried in vain, it is no constant, and no column is ignored."""
        model = self.fitted_model_
        if not model.laws[0].variables:
            return "One constant"
        has_unused_column = any(column.column_type == "unused" for column in model.schema.columns)
        has_rival = any(
            len(other.contexts) > 1 for other in model.alternatives if (other.rmse or 0) < (model.rmse or 0)
        )
        return "One law" if self.max_contexts == 1 or has_unused_column or has_rival else "One law is enough"

    def _get_validated_model(self) -> FittedModel:
        check_is_fitted(self)
        self.fitted_model_.validate_contexts()  # users may edit `contexts_`
        return self.fitted_model_

    def _resolve_condition_columns(self, schema: Schema) -> list[int]:
        """Convert `over` to distinct column indices, omitting unused columns."""
        names = schema.column_names
        requested_columns = names if self.over is None else parse_list(self.over, names)
        indices = []
        for name_or_index in requested_columns:
            if isinstance(name_or_index, int) and str(name_or_index) not in names:
                indices.append(check_integer("over", name_or_index, 0, len(names) - 1))
            else:
                indices.append(names.index(match_choice("column", name_or_index, names)))
        return [index for index in dict.fromkeys(indices) if schema.columns[index].column_type != "unused"]

    def _build_search_config(
        self, schema: Schema, *, batch_index: int, progress: ProgressCallback | None
    ) -> SearchConfig:
        return SearchConfig(
            condition_column_indices=self._resolve_condition_columns(schema),
            function_names=[function.name for function in parse_functions(self.functions)],
            max_contexts=check_integer("max_contexts", self.max_contexts, maximum=MAX_CONTEXT_COUNT),
            effort=check_number("effort", self.effort, 0, MAX_EFFORT, strict=True),
            rng=np.random.default_rng([self.seed_, batch_index]),
            report_progress=progress or partial(display_progress, "Finding contexts"),
            template=None if self.template is None else parse_template(self.template, schema),
        )

    def _convert_to_fitted_columns(self, X: TableLike, required_indices: Sequence[int]) -> pd.DataFrame:
        """Convert X to a DataFrame with the fitted column names, and check that it has the required columns."""
        names = self.fitted_model_.schema.column_names
        frame = convert_to_frame(X, names)
        for index in required_indices:
            if names[index] not in frame:
                raise InputError(
                    f'The model needs the column "{names[index]}". The columns are: {format_list(frame.columns)}.',
                    parameter="X",
                )
        return frame


def _encode_training_rows(
    frame: pd.DataFrame, target: pd.Series, weights: FloatArray, *, find_codes: bool
) -> tuple[Schema, Observations]:
    """Infer the schema, in which columns of codes are categories, and encode the rows with their copies merged."""

    def encode_rows(schema: Schema) -> Observations:
        return merge_duplicates(Observations(schema.encode_table(frame), target.to_numpy(), weights))

    columns = [Column.from_series(name, frame[name]) for name in frame.columns]
    schema = Schema(tuple(columns), Column.from_series(str(target.name), target))
    observations = encode_rows(schema)
    code_indices = find_code_columns(schema, observations) if find_codes else []
    if not code_indices:
        return schema, observations
    for index in code_indices:
        columns[index] = Column.from_series(columns[index].name, frame.iloc[:, index], is_code=True)
    schema = replace(schema, columns=tuple(columns))
    return schema, encode_rows(schema)


def _issue_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, ContextInputWarning, stacklevel=3)
