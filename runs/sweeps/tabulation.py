"""Writing the stored runs as CSV tables, in chunks so that memory does not grow with the number of runs."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from learnscape.runs.reports.writers import format_csv
from learnscape.runs.sweeps.experiment import Experiment
from learnscape.runs.sweeps.plan import Run, RunFailure, SweepPlan
from learnscape.runs.sweeps.result import convert_to_cells
from learnscape.runs.sweeps.run_store import RunStore
from learnscape.runs.sweeps.simulations import CONVERGED_MEASURE, EXACT_PREFIX, RESTRICTED_STEP_MEASURE
from learnscape.worlds.graphs.metrics import GRAPH_METRICS
from learnscape.worlds.interaction.defaults import CONVERGENCE_STEP_MEASURE

__all__ = ["write_run_tables"]

T = TypeVar("T")

RUNS_PER_CHUNK = 5000
SERIES_ROWS_PER_CHUNK = 20_000
#: The upper quantile of a two-sided 95% interval.
_INTERVAL_QUANTILE = 0.975


def write_run_tables(
    directory: Path, store: RunStore, plan: SweepPlan, failures: Mapping[Run, RunFailure]
) -> pd.DataFrame:
    """Write those of results.csv, series.csv and failures.csv that have rows to `directory`. Return the summary."""
    summary = _write_results(directory / "results.csv", store, plan)
    if plan.experiment.series_interval:
        _write_chunks(directory / "series.csv", _iter_series_chunks(store, plan))
    _write_chunks(directory / "failures.csv", _iter_failure_chunks(plan, failures))
    return summary


def _write_results(path: Path, store: RunStore, plan: SweepPlan) -> pd.DataFrame:
    """Write the results to `path`, and return the summary that is accumulated in the same pass."""
    measure_names = _collect_column_names(store.iter_measures())
    last_names = CONVERGED_MEASURE, RESTRICTED_STEP_MEASURE  # which a short summary prints
    measure_names.sort(key=lambda name: (name.startswith(EXACT_PREFIX), name in GRAPH_METRICS, name in last_names))
    chunk_moments = []

    def iter_result_chunks() -> Iterator[pd.DataFrame]:
        for runs, rows in _split_into_chunks(store.iter_measures(), RUNS_PER_CHUNK):
            measures = pd.DataFrame(rows, columns=measure_names, dtype=float)
            chunk_moments.append(_compute_moments(measures, runs))
            yield _build_run_columns(plan, runs).join(measures)

    _write_chunks(path, iter_result_chunks())
    return _build_summary(plan.experiment, chunk_moments, measure_names)


def _iter_series_chunks(store: RunStore, plan: SweepPlan) -> Iterator[pd.DataFrame]:
    experiment = plan.experiment
    column_names = _collect_column_names(store.iter_series())
    runs_per_chunk = 1 + SERIES_ROWS_PER_CHUNK // experiment.series_rows_per_run
    for runs, run_series in _split_into_chunks(store.iter_series(), runs_per_chunk):
        run_columns = _build_run_columns(plan, runs)[[*experiment.varied_values, "replicate"]]
        row_counts = [len(series["step"]) for series in run_series]
        run_columns = run_columns.loc[run_columns.index.repeat(row_counts)].reset_index(drop=True)
        series_columns = {
            name: np.concatenate([series.get(name, np.full_like(series["step"], np.nan)) for series in run_series])
            for name in column_names
        }
        yield run_columns.join(pd.DataFrame(series_columns).astype({"step": int}))


def _iter_failure_chunks(plan: SweepPlan, failures: Mapping[Run, RunFailure]) -> Iterator[pd.DataFrame]:
    for runs, run_failures in _split_into_chunks(sorted(failures.items()), RUNS_PER_CHUNK):
        yield _build_run_columns(plan, runs).assign(
            error=[failure.message for failure in run_failures],
            traceback=[failure.traceback for failure in run_failures],
        )


def _collect_column_names(rows: Iterable[tuple[Run, Mapping[str, Any]]]) -> list[str]:
    """Return the union of the keys of `rows`, because the measures of a run depend on its task and graph."""
    return list(dict.fromkeys(name for _, row in rows for name in row))


def _split_into_chunks(pairs: Iterable[tuple[Run, T]], chunk_size: int) -> Iterator[tuple[list[Run], list[T]]]:
    """Yield the runs and the values of up to `chunk_size` of `pairs` at a time."""
    iterator = iter(pairs)
    while chunk := list(itertools.islice(iterator, chunk_size)):
        yield [run for run, _ in chunk], [value for _, value in chunk]


def _write_chunks(path: Path, chunks: Iterator[pd.DataFrame]) -> None:
    """Write `chunks` to `path` as one table, unless there are none."""
    first_chunk = next(chunks, None)
    if first_chunk is None:
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(format_csv(first_chunk))
        file.writelines(format_csv(chunk, include_header=False) for chunk in chunks)


def _build_parameter_columns(experiment: Experiment, condition_indices: Sequence[int]) -> pd.DataFrame:
    """Return a row of varied and fixed values for each of `condition_indices`."""
    distinct_indices, row_indices = np.unique(condition_indices, return_inverse=True)
    varied_cells = {name: convert_to_cells(values) for name, values in experiment.varied_values.items()}
    fixed_cells = {name: convert_to_cells([value])[0] for name, value in experiment.fixed_values.items()}
    rows = []
    for condition_index in distinct_indices.tolist():
        value_indices = experiment.get_value_indices(condition_index)
        rows.append({name: varied_cells[name][index] for name, index in value_indices.items()} | fixed_cells)
    return pd.DataFrame(rows, dtype=object).iloc[row_indices].reset_index(drop=True)


def _build_run_columns(plan: SweepPlan, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the parameter values, the replicate and the seed of each of `runs`."""
    table = _build_parameter_columns(plan.experiment, [run.condition_index for run in runs])
    return table.assign(replicate=[run.replicate for run in runs], seed=[plan.derive_seed(run) for run in runs])


def _compute_moments(measures: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the count, the mean and the sum of squared deviations, by condition index and measure index."""
    groups = measures.groupby(np.array([run.condition_index for run in runs]))
    counts = groups.count()
    moments = {"count": counts, "mean": groups.mean(), "sum_of_squares": groups.var(ddof=0) * counts}
    index = pd.MultiIndex.from_product([counts.index, range(measures.shape[1])])
    table = pd.DataFrame({name: moment.to_numpy().ravel() for name, moment in moments.items()}, index)
    return table[table["count"] > 0]


def _pool_moments(chunk_moments: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Combine the moments of all chunks into the mean, its Student's t interval and the number of runs."""

    def sum_over_chunks(values: pd.Series) -> pd.Series:
        return values.groupby(level=[0, 1]).sum(min_count=1)

    chunks = pd.concat(chunk_moments)
    count = sum_over_chunks(chunks["count"])
    mean = sum_over_chunks(chunks["mean"] * (chunks["count"] / count.reindex(chunks.index)))
    between_chunk_squares = chunks["count"] * (chunks["mean"] - mean.reindex(chunks.index)) ** 2
    sum_of_squares = sum_over_chunks(chunks["sum_of_squares"] + between_chunk_squares)
    margin = stdtrit(count - 1, _INTERVAL_QUANTILE) * np.sqrt(sum_of_squares / (count - 1) / count)
    return pd.DataFrame({"mean": mean, "low": mean - margin, "high": mean + margin, "runs": count})


def _build_summary(
    experiment: Experiment, chunk_moments: Sequence[pd.DataFrame], measure_names: Sequence[str]
) -> pd.DataFrame:
    """Return a row for each condition and measure, with the mean over replicates and its 95% interval."""
    varied_names = list(experiment.varied_values)
    if not chunk_moments:
        return pd.DataFrame(columns=[*varied_names, "measure", "mean", "low", "high", "runs"])
    table = _pool_moments(chunk_moments)
    condition_indices = table.index.get_level_values(0)
    measures = pd.Index(measure_names)[table.index.get_level_values(1)]
    table.index = pd.MultiIndex.from_arrays([condition_indices, measures], names=["condition", "measure"])
    if experiment.include_exact:
        exact_rows = table.reindex(pd.MultiIndex.from_arrays([condition_indices, EXACT_PREFIX + measures]))
        is_exact_in_every_run = exact_rows["runs"].to_numpy() == table["runs"]
        table["exact"] = np.where(is_exact_in_every_run, exact_rows["mean"], np.nan)
    converged_rows = table.reindex(pd.MultiIndex.from_product([condition_indices, [CONVERGED_MEASURE]]))
    is_censored = (measures == CONVERGENCE_STEP_MEASURE) & (
        table["runs"].to_numpy() < converged_rows["runs"].to_numpy()
    )
    table = table[~measures.str.startswith(EXACT_PREFIX) & ~is_censored].reset_index()
    return _build_parameter_columns(experiment, table.pop("condition"))[varied_names].join(table)
