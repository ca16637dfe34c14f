"""The error of `learnscape contexts` on rows that were held out: random ones, and the last ones in time."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.analysis.contexts.regressor import ContextInputWarning, ContextRegressor
from learnscape.analysis.contexts.search.column_roles import find_time_column
from learnscape.runs.reports.contexts.training_data import TrainingData
from learnscape.runs.reports.progress import show_progress

__all__ = ["Validation", "format_context_count", "ignore_input_warnings", "validate_model"]

#: With fewer held-out rows, the error is not measured.
MIN_HOLDOUT_COUNT = 5
#: With fewer held-out rows, a note warns that the error depends on the seed.
MIN_RELIABLE_HOLDOUT_COUNT = 50
RANDOM_COLUMN = "held-out error"


class Validation(NamedTuple):
    """The errors of the contexts and of two baselines, if they were measured, with notes on them."""

    errors: pd.DataFrame | None
    notes: list[str]

    @property
    def is_no_better_than_mean(self) -> bool:
        """Whether, on any set of held-out rows, the contexts predicted no better than the mean."""
        return self.errors is not None and bool((self.errors.loc["contexts"] >= self.errors.loc["the mean"]).any())


def validate_model(
    model: ContextRegressor, data: TrainingData, holdout_fraction: float, *, is_selected: bool
) -> Validation:
    """Fit again without `holdout_fraction` of the rows, and measure the error on those.

    If `model` `is_selected` from its Pareto front, the model with the nearest complexity is selected from each new one.
    """
    is_used = data.weights > 0
    data = data._replace(X=data.X[is_used], y=data.y[is_used], weights=data.weights[is_used])
    is_random = _sample_holdout(model, data, holdout_fraction)
    if min(is_random.sum(), (~is_random).sum()) < MIN_HOLDOUT_COUNT:
        return Validation(
            None, ["There are too few rows to hold some out and measure the error."] if holdout_fraction else []
        )

    errors, context_count = _measure_errors(model, data, is_random, is_selected=is_selected)
    columns = {RANDOM_COLUMN: errors}
    notes = [f"Errors are root mean squares on {is_random.sum():,} random rows, after fitting again without them."]
    if is_random.sum() < MIN_RELIABLE_HOLDOUT_COUNT:
        notes.append("With so few rows, another seed can give quite different errors and contexts. Try several seeds.")
    if errors["one global formula"] < errors["contexts"]:
        notes.append("On those rows, one global formula had a lower error than the contexts.")
    if context_count != len(model.contexts_):
        notes.append(f"That fit found {format_context_count(context_count)}, so the number of contexts is uncertain.")

    schema = model.fitted_model_.schema
    table = schema.encode_table(data.X)
    time_column = find_time_column(schema, table)
    if time_column is not None:
        is_last = table[time_column] > np.quantile(table[time_column], 1 - holdout_fraction)
        if min(is_last.sum(), (~is_last).sum()) >= MIN_HOLDOUT_COUNT:
            columns["error on the last rows"], _ = _measure_errors(model, data, is_last, is_selected=is_selected)
            notes.append(
                f"The last rows are the {is_last.sum():,} with the highest {schema.columns[time_column].name}, "
                "after fitting to the others. Their error is that of a forecast."
            )
    return Validation(pd.DataFrame(columns).rename_axis("predicted by"), notes)


def _sample_holdout(model: ContextRegressor, data: TrainingData, holdout_fraction: float) -> NDArray[np.bool_]:
    """Flag random rows. If the fit merged copies of rows, they stay together, or the error would reward memory."""
    groups, distinct_rows = pd.factorize(pd.util.hash_pandas_object(pd.concat([data.X, data.y], axis=1), index=False))
    if model.fitted_model_.row_count > len(distinct_rows):
        groups = np.arange(len(data.y))
    group_count = groups.max() + 1
    return np.random.default_rng(model.seed_).permutation(group_count)[groups] < round(holdout_fraction * group_count)


def _measure_errors(
    model: ContextRegressor, data: TrainingData, is_held_out: NDArray[np.bool_], *, is_selected: bool
) -> tuple[dict[str, float], int]:
    """Return the errors of the contexts and the baselines on the held-out rows, and the number of contexts."""
    X, y, weights = data.X[~is_held_out], data.y[~is_held_out], data.weights[~is_held_out]
    root_weights = np.sqrt(data.weights[is_held_out] / data.weights[is_held_out].mean())

    def measure_error(predictions: NDArray | float) -> float:
        return compute_rmse((data.y[is_held_out] - predictions) * root_weights)

    with show_progress("Measuring the error") as update_progress, ignore_input_warnings():
        refitted = clone(model).set_params(random_state=model.seed_).fit(X, y, weights, progress=update_progress)
        if is_selected:
            differences = refitted.pareto_front_["complexity"] - model.fitted_model_.complexity
            refitted = refitted.select_model(differences.abs().argmin())
        errors = {"contexts": measure_error(refitted.predict(data.X[is_held_out]))}
        context_count = len(refitted.contexts_)
        if context_count > 1:  # otherwise it is already one global formula
            refitted.set_params(max_contexts=1).fit(X, y, weights, progress=update_progress)
        errors["one global formula"] = measure_error(refitted.predict(data.X[is_held_out]))
    errors["the mean"] = measure_error(np.average(y, weights=weights))
    return errors, context_count


def ignore_input_warnings() -> warnings.catch_warnings:
    """Ignore `ContextInputWarning`: the notes name such columns, and a rare label may occur only in held-out rows."""
    return warnings.catch_warnings(action="ignore", category=ContextInputWarning)


def format_context_count(count: int) -> str:
    """Format `count` with its noun."""
    return "1 context" if count == 1 else f"{count} contexts"
