"""Benchmark `ContextRegressor` on real tables, against linear regression, extra trees and LightGBM.

One seed takes about ten minutes. docs/contexts-accuracy.md lists the options that reproduce its figures.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from real_tables import ENGINEERING_TARGETS, HELD_OUT_TABLES, R_TABLES, load_engineering_table, load_real_table
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from timing import format_duration, print_row, print_table_header

from learnscape.agents.formulas.evaluation import compute_rmse
from learnscape.analysis import ContextRegressor

#: Extrapolation is tested on this many of the most extreme rows, moved this fraction of a column's range beyond it.
EXTREME_ROW_COUNT = 20
EXTRAPOLATION_FRACTION = 0.1
BUILDING_TRAINING_DAYS = 730


def encode_for_peers(X: pd.DataFrame) -> np.ndarray:
    """Convert dates to days, and categories to indicators."""
    dates = {name: (X[name] - pd.Timestamp(0)).dt.days for name in X.select_dtypes("datetime")}
    return pd.get_dummies(X.assign(**dates)).to_numpy(float)


def measure_extrapolation(model: ContextRegressor, X: pd.DataFrame, y: pd.Series) -> float:
    """Return the largest error, in target ranges, of extreme rows that are moved beyond either end of any column."""
    errors = [0.0]
    for name in X.select_dtypes(["number", "datetime"]):
        margin = EXTRAPOLATION_FRACTION * (X[name].max() - X[name].min())
        order = X[name].argsort().to_numpy()
        for rows, value in ((order, X[name].min() - margin), (order[::-1], X[name].max() + margin)):
            rows = rows[:EXTREME_ROW_COUNT]
            errors.append(abs(model.predict(X.iloc[rows].assign(**{name: value})) - y.iloc[rows]).max())
    return max(errors) / np.ptp(y)


def benchmark_table(name: str, X: pd.DataFrame, y: pd.Series, folds: KFold, seeds: range) -> float:
    """Print the cross-validated errors on one table, as means over `seeds`. Return ours over that of the best peer."""
    errors, extrapolation_errors, durations = [], [], []
    for seed in seeds:
        predictions = np.empty(len(y))
        for training_rows, test_rows in folds.split(X):
            start_time = time.process_time()
            model = ContextRegressor(random_state=seed).fit(X.iloc[training_rows], y.iloc[training_rows])
            durations.append(time.process_time() - start_time)
            predictions[test_rows] = model.predict(X.iloc[test_rows])
            extrapolation_errors.append(measure_extrapolation(model, X.iloc[training_rows], y.iloc[training_rows]))
        errors.append(compute_rmse(predictions - y))
    peers = (LinearRegression(), ExtraTreesRegressor(random_state=0), LGBMRegressor(verbose=-1, n_jobs=1))
    peer_errors = [compute_rmse(cross_val_predict(peer, encode_for_peers(X), y, cv=folds) - y) for peer in peers]
    error = np.mean(errors)
    print_row(
        name,
        *(f"{value:.4g}" for value in (error, *peer_errors)),
        f"{error / min(peer_errors):.2f}",
        f"{error / peer_errors[0]:.2f}",
        f"{max(extrapolation_errors):.2f}",
        format_duration(np.median(durations)),
    )
    return error / min(peer_errors)


def benchmark_tables(title: str, tables: dict[str, tuple[pd.DataFrame, pd.Series]], folds: KFold, seeds: range) -> None:
    """Print a row for each of `tables`, and the geometric mean of the ratios to the best peer."""
    columns = ("Table", "learnscape", "Linear", "Extra trees", "LightGBM", "÷ the best", "÷ linear", "Beyond", "Fit")
    print_table_header(f"{title}: root mean square error in {folds.n_splits} folds", *columns)
    ratios = [benchmark_table(name, X, y, folds, seeds) for name, (X, y) in tables.items()]
    print(f"\nGeometric mean of ÷ the best: {np.exp(np.mean(np.log(ratios))):.3f}.")


def benchmark_forecast(directory: Path, seeds: range) -> None:
    """Print the error on the building's third year, after a fit to its first two."""
    X, y = load_engineering_table(directory, "building")
    past, future = slice(BUILDING_TRAINING_DAYS), slice(BUILDING_TRAINING_DAYS, None)
    linear_model = LinearRegression().fit(encode_for_peers(X)[past], y[past])
    print_table_header("The building's third year", "Method", "Error")
    print_row("Linear", f"{compute_rmse(linear_model.predict(encode_for_peers(X)[future]) - y[future]):.0f}")
    for seed in seeds:
        model = ContextRegressor(random_state=seed).fit(X[past], y[past])
        print_row(f"learnscape, seed {seed}", f"{compute_rmse(model.predict(X[future]) - y[future]):.0f}")


def main() -> None:
    """Run the benchmarks that the command line selects."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="the number of seeds")
    parser.add_argument("--first-seed", type=int, default=1, help="the first of the seeds")
    parser.add_argument("--data", type=Path, help="a directory with the engineering tables, to use instead")
    parser.add_argument("--held-out", action="store_true", help="use the held-out R tables instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    if arguments.data:
        tables = {name: load_engineering_table(arguments.data, name) for name in ENGINEERING_TARGETS}
        benchmark_tables("Engineering tables", tables, KFold(4, shuffle=True, random_state=0), seeds)
        benchmark_forecast(arguments.data, range(1, 6))
    else:
        sources = HELD_OUT_TABLES if arguments.held_out else R_TABLES
        tables = {source.name: load_real_table(source) for source in sources}
        benchmark_tables("R tables", tables, KFold(5, shuffle=True, random_state=1), seeds)


if __name__ == "__main__":
    main()
