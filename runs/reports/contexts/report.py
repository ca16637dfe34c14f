"""The report of `learnscape contexts`: the fitted contexts of a table, and their error on held-out rows."""

from functools import partial

import numpy as np
import pandas as pd

from learnscape import viz
from learnscape.agents._base.errors import InputError
from learnscape.agents._base.validation import check_integer, check_number, format_list
from learnscape.analysis.contexts.defaults import DEFAULT_FUNCTIONS
from learnscape.analysis.contexts.fitted_model import RESIDUAL_Z_THRESHOLD
from learnscape.analysis.contexts.regressor import ContextRegressor
from learnscape.analysis.contexts.search.column_roles import describe_code_columns
from learnscape.analysis.contexts.search.thresholds import THRESHOLDS
from learnscape.runs.options.contexts import ContextsOptions
from learnscape.runs.options.shared import join_repeated
from learnscape.runs.readers.user_code.functions import load_functions
from learnscape.runs.reports.contexts.training_data import TrainingData, load_training_data
from learnscape.runs.reports.contexts.validation import (
    Validation,
    format_context_count,
    ignore_input_warnings,
    validate_model,
)
from learnscape.runs.reports.predict import ROW_COLUMN
from learnscape.runs.reports.progress import show_progress
from learnscape.runs.reports.report import Report

__all__ = ["build_contexts_report"]

MAX_HOLDOUT_FRACTION = 0.9
MAX_LISTED_OUTLIERS = 10
#: The printed Pareto front has this many characters of each model.
MAX_PREVIEW_LENGTH = 90


def build_contexts_report(options: ContextsOptions) -> Report:
    """Fit a model to all rows, and estimate the method's error by fitting again without the held-out rows."""
    holdout_fraction = check_number("holdout", options.holdout, 0, MAX_HOLDOUT_FRACTION)
    if options.template and options.functions:
        raise InputError("A template fixes the form of every law, so it takes no functions.", parameter="functions")
    data = load_training_data(options)
    model = ContextRegressor(
        over=join_repeated(options.over),
        functions=load_functions(options.functions or DEFAULT_FUNCTIONS),
        max_contexts=options.max_contexts,
        effort=options.effort,
        template=options.template or None,
        random_state=options.seed,
    )
    with show_progress("Finding contexts") as update_progress, ignore_input_warnings():
        model.fit(data.X, data.y, data.weights, progress=update_progress)
    if options.select is not None:
        model = model.select_model(check_integer("select", options.select, 0, len(model.pareto_front_) - 1))
    weighted_rows = data.weights > 0
    diagnosis = model.diagnose(data.X[weighted_rows], data.y[weighted_rows]).rename_axis(ROW_COLUMN)
    validation = validate_model(model, data, holdout_fraction, is_selected=options.select is not None)

    tables = {
        "contexts": _tabulate_contexts(model, diagnosis),
        "boundaries": model.boundaries_,
        "constants": _tabulate_constants(model),
        "pareto_front": _tabulate_front(model),
        "held_out": validation.errors,
    }
    notes = [
        *_describe_single_law(model, options, data, validation),
        *data.notes,
        *_describe_fitted_columns(model, data),
        *_describe_fitted_rows(model, data, diagnosis),
        "Intervals are 95% ones, given the forms of the laws. --select takes another row of the Pareto front.",
        *validation.notes,
    ]
    context_count = format_context_count(len(model.contexts_))
    return Report(
        "contexts",
        _collect_parameters(options, model),
        title=f"{options.target} in {len(diagnosis):,} rows: {context_count} (seed {model.seed_})",
        tables={name: table for name, table in tables.items() if table is not None and len(table)},
        hidden_columns=("expression", "form"),
        notes=notes,
        saved_tables={"models": _tabulate_formulas(model), "events": model.events_, "rows": diagnosis},
        figures={"contexts": lambda: viz.context_overview(model)},
        documents={"model": partial(model.save, include_rows=options.include_rows)},
    )


def _describe_single_law(
    model: ContextRegressor, options: ContextsOptions, data: TrainingData, validation: Validation
) -> list[str]:
    """Say what it means that `model` has one context, if the search was free to find more."""
    if len(model.contexts_) > 1 or options.max_contexts == 1 or options.select is not None:
        return []
    has_all_columns = not (data.dropped_names or options.inputs or options.over or _list_unused_names(model))
    if not model.contexts_[0].models[0].variables:
        finding = "No law was found that is better than the mean."
    elif validation.is_no_better_than_mean:
        finding = "One law was found, but on held-out rows it predicted no better than the mean."
    elif has_all_columns:
        finding = "One law is enough: no division into contexts describes the data more briefly."
    else:
        finding = "One law was found."
    return [finding if has_all_columns else f"{finding} A column that was not used may explain more."]


def _list_unused_names(model: ContextRegressor) -> list[str]:
    return [column.name for column in model.fitted_model_.schema.columns if column.column_type == "unused"]


def _describe_fitted_columns(model: ContextRegressor, data: TrainingData) -> list[str]:
    """Return notes on the columns that the fit left out, or read as categories."""
    notes = []
    if unused_names := _list_unused_names(model):
        notes.append(f"Dropped {format_list(unused_names)}: text with too many distinct labels to be a category.")
    return notes + describe_code_columns(model.fitted_model_.schema, data.X)


def _describe_fitted_rows(model: ContextRegressor, data: TrainingData, diagnosis: pd.DataFrame) -> list[str]:
    """Return notes on the rows that the fit left out, merged, sampled or found to be outliers."""
    notes = []
    row_count = model.fitted_model_.row_count
    if len(diagnosis) < len(data.y):
        notes.append(f"Dropped the rows with a weight of 0: {len(data.y) - len(diagnosis):,}.")
    if row_count < len(diagnosis):
        notes.append(f"Rows that repeat another, and so add weight but no evidence: {len(diagnosis) - row_count:,}.")
    if row_count > THRESHOLDS.search_row_count:
        notes.append(
            f"Contexts were found in a random sample of {THRESHOLDS.search_row_count:,} rows, and tested on all. Their "
            f"constants and boundaries were fitted to {min(row_count, THRESHOLDS.refinement_row_count):,} "
            f"of the {row_count:,} rows."
        )
    noise_stds = np.array([context.noise for context in model.contexts_])[diagnosis["context"]]
    outlier_rows = diagnosis.index[diagnosis["residual"].abs() > RESIDUAL_Z_THRESHOLD * noise_stds]
    if len(outlier_rows):
        notes.append(
            f"Outliers, over {RESIDUAL_Z_THRESHOLD} times their context's noise from its formula: "
            f"{len(outlier_rows):,} of {len(diagnosis):,} rows (row {format_list(outlier_rows, MAX_LISTED_OUTLIERS)})."
        )
    return notes


def _tabulate_constants(model: ContextRegressor) -> pd.DataFrame:
    """Return `constants_`. Where a law is short, its form is printed too, to show which constant is which."""
    constants = model.constants_
    return constants.assign(**{"in": constants["form"].where(constants["form"].str.len() <= MAX_PREVIEW_LENGTH, "")})


def _tabulate_front(model: ContextRegressor) -> pd.DataFrame:
    front = model.pareto_front_.rename_axis("front")
    is_long = front["expression"].str.len() > MAX_PREVIEW_LENGTH
    return front.assign(
        preview=front["expression"].mask(is_long, front["expression"].str[: MAX_PREVIEW_LENGTH - 1] + "…")
    )


def _tabulate_contexts(model: ContextRegressor, diagnosis: pd.DataFrame) -> pd.DataFrame:
    table = model.fitted_model_.tabulate_contexts().rename(columns={"share": "rows"})
    return table.assign(rows=np.bincount(diagnosis["context"], minlength=len(table)))


def _tabulate_formulas(model: ContextRegressor) -> pd.DataFrame:
    rows = [
        (context_index, rank, str(formula))
        for context_index, context in enumerate(model.contexts_)
        for rank, formula in enumerate(context.models, 1)
    ]
    return pd.DataFrame(rows, columns=["context", "rank", "formula"])


def _collect_parameters(options: ContextsOptions, model: ContextRegressor) -> dict[str, object]:
    """Return the parameters of run.json, with the functions and the seed that `model` used."""
    return {
        "table": options.table,
        "target": options.target,
        "inputs": join_repeated(options.inputs),
        "over": join_repeated(options.over),
        "functions": options.functions or model.functions,
        "categories": join_repeated(options.categories),
        "max_contexts": options.max_contexts,
        "effort": options.effort,
        "template": options.template,
        "weights": options.weights,
        "select": options.select,
        "holdout": options.holdout,
        "include_rows": options.include_rows,
        "seed": model.seed_,
        **options.file_format,
    }
