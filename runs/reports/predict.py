"""The report of `learnscape predict`. It must not import scikit-learn or Mesa, which are slow to load."""

from dataclasses import asdict

import pandas as pd

from learnscape.agents._base.validation import format_list
from learnscape.agents.formulas.columns import convert_to_finite_numbers
from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.analysis.contexts.array_types import FloatArray
from learnscape.analysis.contexts.condition_tree import NO_CONTEXT, assign_leaves
from learnscape.analysis.contexts.fitted_model import VERDICTS, FittedModel
from learnscape.analysis.contexts.labels import describe_new_labels, match_spellings
from learnscape.analysis.contexts.storage.serialization import load_model
from learnscape.runs.options.predict import PredictOptions
from learnscape.runs.readers.tables import read_table
from learnscape.runs.readers.user_code.functions import load_functions
from learnscape.runs.reports.report import Report

__all__ = ["ROW_COLUMN", "build_predict_report"]

#: The column of row numbers, from 1. It is the only input of a model fitted to a table that has only a target.
ROW_COLUMN = "row"


def build_predict_report(options: PredictOptions) -> Report:
    """Predict each row that has the model's inputs, and diagnose each of those that also has the target."""
    load_functions(options.functions or ())
    model, _ = load_model(options.model)
    target_name = model.schema.target.name
    table = _read_input_table(model, options)
    complete_rows = table.dropna(subset=_list_used_columns(model, "number", "date", "duration"))
    inputs = model.schema.encode_table(complete_rows, model.used_column_indices)

    notes = match_spellings(model.schema, complete_rows, inputs)
    notes += describe_new_labels(model.schema, complete_rows, inputs)
    notes += _describe_unreliable_rows(model, inputs, incomplete_count=len(table) - len(complete_rows))
    verdict_tables = {}
    metadata = {}
    if target_name in complete_rows and complete_rows[target_name].notna().any():
        has_target = complete_rows[target_name].notna()
        predictions = _diagnose_rows(model, inputs, complete_rows[target_name])
        verdict_tables["verdicts"] = _summarize_verdicts(model, predictions[has_target])
        metadata["error"] = compute_rmse(predictions["residual"][has_target])
        notes.append(f"The root mean square error is {metadata['error']:.4g} on {has_target.sum():,} rows.")
    else:
        predictions = _predict_rows(model, inputs, complete_rows.index)
    predictions["context"] = predictions["context"].mask(predictions["context"] == NO_CONTEXT)
    return Report(
        "predict",
        asdict(options),
        title=f"{target_name} for {len(complete_rows):,} rows",
        tables={"predictions": predictions.reindex(table.index).astype({"context": "Int64"}), **verdict_tables},
        metadata=metadata,
        notes=notes,
    )


def _list_used_columns(model: FittedModel, *column_types: str) -> list[str]:
    columns = (model.schema.columns[index] for index in model.used_column_indices)
    return [column.name for column in columns if column.column_type in column_types]


def _read_input_table(model: FittedModel, options: PredictOptions) -> pd.DataFrame:
    """Read the columns that `model` uses and, if it is present, the target. The index is the row number."""
    schema = model.schema
    target_name = schema.target.name
    uses_row_numbers = [column.name for column in schema.columns] == [ROW_COLUMN]
    table = read_table(
        options.table,
        numbers=[*_list_used_columns(model, "number"), target_name],
        columns=_list_used_columns(model, "date", "duration"),
        text=_list_used_columns(model, "category"),
        optional=[target_name, ROW_COLUMN] if uses_row_numbers else [target_name],
        others="dropped" if model.used_column_indices else "text",  # a constant model still needs the row count
        **options.file_format,
    )
    table = table.set_axis(table.index + 1).rename_axis(ROW_COLUMN)
    if uses_row_numbers and ROW_COLUMN not in table:
        table[ROW_COLUMN] = table.index
    return table


def _describe_unreliable_rows(model: FittedModel, inputs: FloatArray, *, incomplete_count: int) -> list[str]:
    """Count the rows that have no prediction, and those whose prediction is an extrapolation."""
    notes = []
    if incomplete_count:
        notes.append(f"Rows with missing input values, and so no prediction: {incomplete_count:,}.")
    flags_by_column = model.flag_out_of_range_by_column(inputs)
    counts = [f"{name} ({flags.sum():,})" for name, flags in flags_by_column.items() if flags.any()]
    if counts:
        notes.append(f"Rows with a new label, or far outside the range of the training data: {format_list(counts)}.")
    undefined_count = model.flag_undefined_rows(inputs).sum()
    if undefined_count:
        notes.append(f"Rows on which the formula is undefined, so that a nearby point is used: {undefined_count:,}.")
    return notes


def _predict_rows(model: FittedModel, inputs: FloatArray, row_numbers: pd.Index) -> pd.DataFrame:
    columns = {
        "context": assign_leaves(model.tree, inputs),
        "prediction": model.predict(inputs),
        "outside": model.flag_out_of_range_rows(inputs),
    }
    return pd.DataFrame(columns, index=row_numbers)


def _diagnose_rows(model: FittedModel, inputs: FloatArray, target: pd.Series) -> pd.DataFrame:
    """Predict every row, and add a residual and a verdict where `target` is not missing."""
    has_target = target.notna()
    observed_values = convert_to_finite_numbers(target[has_target], model.schema.target.name)
    observed = pd.Series(observed_values, target.index[has_target]).reindex(target.index)
    diagnosis = model.diagnose_rows(inputs, observed.to_numpy(), target.index)
    verdicts = diagnosis.loc[has_target, ["verdict", "models_wrong"]].astype({"models_wrong": "Int64"})
    return diagnosis[["context", "prediction", "residual"]].join(verdicts)


def _summarize_verdicts(model: FittedModel, diagnosis: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each context in `diagnosis`, with the count of each verdict and the residuals' statistics."""
    diagnosis = diagnosis[diagnosis["context"] != NO_CONTEXT]
    summary = pd.crosstab(diagnosis["context"], diagnosis["verdict"]).reindex(columns=VERDICTS, fill_value=0)
    contexts = [model.contexts[context_index] for context_index in summary.index]
    residuals = diagnosis.groupby("context")["residual"]
    summary.insert(0, "when", [context.condition for context in contexts])
    summary["bias"] = residuals.mean()
    summary["error"] = residuals.agg(compute_rmse)
    summary["noise"] = [context.noise for context in contexts]
    return summary.rename_axis(index="number", columns=None)
